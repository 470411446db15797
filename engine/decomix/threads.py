"""The thread limit of the work in hand, for the readers, which are called from too many places to be handed it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from decomix._core import Context

_current: ContextVar[Context | None] = ContextVar("context", default=None)


def current_context() -> Context:
    return _current.get() or Context()


@contextmanager
def working_in(context: Context) -> Iterator[Context]:
    token = _current.set(context)
    try:
        yield context
    finally:
        _current.reset(token)
