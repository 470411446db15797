"""Running out of memory, as a plain message.

Python raises MemoryError. But under a limit such as `ulimit -v`, which clusters set, a library may also fail to load
or to start a thread, and one in Rust aborts the process. So there the work is done in a child process, and watched.
"""

import os
import re
import signal
import sys
from pathlib import Path
from typing import NoReturn

# The most that a library reserves at once, for its code or for its threads.
_LARGEST_RESERVATION = 512 * 2**20
_PR_SET_PDEATHSIG = 1


def limit() -> int | None:
    """The bytes that this process may use, if that is limited."""
    if sys.platform != "linux":
        return None
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((each for each in limits if each != resource.RLIM_INFINITY), default=None)


def ran_out(error: BaseException) -> bool:
    """Whether the lack of memory explains an error that nothing expected."""
    if isinstance(error, MemoryError):
        return True
    if (most := limit()) is None:
        return False
    peak = re.search(r"VmPeak:\s*(\d+) kB", Path("/proc/self/status").read_text("utf-8"))
    return peak is not None and 1024 * int(peak[1]) > most - _LARGEST_RESERVATION


def stop(sign: str | None) -> NoReturn:
    """`sign` is what happened, where that only points to the lack of memory."""
    most = limit()
    allowed = "" if most is None else f", of which it may use {most / 2**20:,.0f} MB"
    cause = f"stopped ({sign}), most likely for lack of memory" if sign else "ran out of memory"
    advice = "Give it more, use fewer threads, or split the table by samples."
    print(f"Error: decomix {cause}{allowed}. {advice}", file=sys.stderr)
    sys.exit(2)


def continue_in_child() -> None:
    """Fork, and return only in the child. The parent passes signals on, and ends as the child does."""
    if sys.platform != "linux":
        return
    import ctypes

    # Otherwise polars' allocator reports each thread that it cannot start, many thousand times.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:false")
    # If it was inherited as ignored, no end of the child would be reported.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    awaited = {signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (child := os.fork()):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return
    # OpenBLAS interrupts its own process when it cannot start a thread, and Vega's engine ends at a trap.
    signs = {signal.SIGABRT, signal.SIGSEGV, signal.SIGKILL, signal.SIGINT, signal.SIGTRAP}
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        received = signal.sigwaitinfo(awaited)
        signs -= {received.si_signo}
        # What the terminal sends has no sender, and has reached the child too.
        if received.si_signo != signal.SIGCHLD and received.si_pid:
            os.kill(child, received.si_signo)
    status = os.waitstatus_to_exitcode(ended[1])
    status = status if status >= 0 else 128 - status
    if status - 128 in signs:
        stop(signal.Signals(status - 128).name)
    sys.exit(status)
