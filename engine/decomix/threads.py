"""The thread limit of the work in hand, and that of BLAS."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from threading import Lock

from decomix._core import Context
from decomix.errors import InputError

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
    """Give BLAS one thread, as it rounds differently when it splits a product between more.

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


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do `work` beside the block; with one thread, before it."""
    if current_context().threads == 1:
        work()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        yield
        done.result()
