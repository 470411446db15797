"""The thread limit of the work in hand, and NumPy on several threads with the same result on any number of them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

from decomix._core import Context
from decomix.errors import InputError

Batch = TypeVar("Batch")
Result = TypeVar("Result")

MOST_THREADS = 1024

_current: ContextVar[Context | None] = ContextVar("context", default=None)
_blas_lock = Lock()
_blas_limit = ExitStack()
_blas_users = 0


def current_context() -> Context:
    return _current.get() or Context()


@contextmanager
def working_in(context: Context) -> Iterator[Context]:
    token = _current.set(context)
    try:
        yield context
    finally:
        _current.reset(token)


def limited_to(threads: int | None) -> AbstractContextManager[Context]:
    """Work on this many threads; with None, on those of the work in hand."""
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
        raise InputError(f"threads must be at least 1 and at most {MOST_THREADS}, not {threads!r}")
    return working_in(current_context() if threads is None else Context(threads))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Give BLAS one thread, as it rounds differently when it splits a product between more. Ours take whole batches.

    The limit is the whole process's, so it is lifted only by the last of a run's jobs that wanted it.
    """
    from threadpoolctl import threadpool_limits

    global _blas_users
    with _blas_lock:
        # Each time, since SciPy may have loaded a BLAS of its own meanwhile.
        _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def in_parallel(work: Callable[[Batch], Result], batches: Iterable[Batch]) -> list[Result]:
    with ThreadPoolExecutor(current_context().threads) as pool:
        return list(pool.map(work, batches))
