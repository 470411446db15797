"""Calls of vl-convert. It holds Python's lock while it works, so only other processes let anything overlap with it."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from queue import LifoQueue
from subprocess import DEVNULL, PIPE, Popen
from threading import Semaphore
from typing import Any

from decomix.threads import current_context

# One process lays the charts out, and cannot keep more than these busy with painting them.
MOST_PAINTERS = 3


class _Process:
    """Not of multiprocessing, which would run the user's script again."""

    def __init__(self, libraries: Path, *arguments: str) -> None:
        program = Path(__file__).with_name("converter_process.py")
        # -S: whatever a site's start-up code prints would be taken for an answer.
        self._command = [sys.executable, "-S", "-P", str(program), str(libraries), *arguments]
        self._child: Any = None

    def start(self) -> None:
        self._child = self._child or Popen(self._command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    def call(self, *request: object) -> Any:
        self.start()
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            answer = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise ChildProcessError(
                f"the process that draws figures ended with status {self._child.wait()}, most likely for lack of "
                "memory. It reserves far more than it uses, so lift any limit such as `ulimit -v`"
            ) from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        if self._child:
            # Part of a request may be left, which nobody reads any more.
            with suppress(OSError), self._child:
                self._child.kill()


class _Team:
    def __init__(self, threads: int, libraries: Path, ending: ExitStack) -> None:
        self._working = Semaphore(threads)
        self._with_vega: LifoQueue[_Process] = LifoQueue()
        self._painters: LifoQueue[_Process] = LifoQueue()
        vega = _Process(libraries, "vega")
        painters = [_Process(libraries) for _ in range(min(threads, MOST_PAINTERS))]
        for process in (vega, *painters):
            ending.callback(process.stop)
            (self._with_vega if process is vega else self._painters).put(process)
        vega.start()

    def call(self, name: str, source: str, options: dict[str, Any]) -> Any:
        idle = self._with_vega if name.startswith("vega") else self._painters
        process = idle.get()
        try:
            with self._working:
                return process.call(name, source, options)
        finally:
            idle.put(process)


_team: ContextVar[_Team | None] = ContextVar("converters", default=None)


@contextmanager
def converting_apart(wanted: bool = True) -> Iterator[None]:
    """Convert in other processes, unless there is only one thread. Vega takes most of a second to start, from now."""
    threads = current_context().threads
    with ExitStack() as ending:
        if wanted and threads > 1 and not _team.get() and (libraries := _libraries_for_children()):
            ending.callback(_team.reset, _team.set(_Team(threads, libraries, ending)))
        yield


def _libraries_for_children() -> Path | None:
    """The folder that holds vl-convert, if another process would draw what this one does."""
    # Once it is imported here, it may have been given fonts. A frozen program has no Python to start.
    if "vl_convert" in sys.modules or not sys.executable or hasattr(sys, "frozen"):
        return None
    found = find_spec("vl_convert")
    return Path(found.origin).parents[1] if found and found.origin else None


def convert(name: str, source: str, **options: Any) -> Any:
    """What vl-convert's function of this name makes of Vega-Lite or SVG."""
    if team := _team.get():
        return team.call(name, source, options)
    import vl_convert

    return getattr(vl_convert, name)(source, **options)
