"""Timing whole `decomix` processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# Reports its own peak memory on the way out; the parent's accounting would include what it had before the fork.
_WITH_PEAK = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from decomix.cli import main
main()
"""


def _run(start: list[str], arguments: tuple[object, ...], environment: dict[str, str]) -> str:
    command = [sys.executable, *start, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"decomix {' '.join(map(str, arguments))} failed: {done.stderr}")
    return done.stdout


def seconds(*arguments: object, **environment: str) -> float:
    start = time.perf_counter()
    _run(["-m", "decomix"], arguments, environment)
    return time.perf_counter() - start


def peak_megabytes(*arguments: object) -> float:
    """On Linux."""
    return int(_run(["-c", _WITH_PEAK], arguments, {}).split()[-1]) / 1000


def best_in_new_folder(work: Callable[[Path], float], repeats: int = 3) -> float:
    """The least of several times, each with an empty folder, so that nothing is cached."""
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            times.append(work(Path(folder)))
    return min(times)
