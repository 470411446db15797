"""What every benchmark shares: timing, the peer's own environment, and the table of results.

A topic is a file `bench_<topic>.py` with a function `rows()` that yields `Row`s.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("DECOMIX_SHARED", ROOT.parent / "shared"))
THREADS = int(os.environ.get("DECOMIX_BENCH_THREADS", min(os.cpu_count() or 1, 8)))
PEER_REQUIREMENT = "iobrx"

if (SHARED / "mirror").is_dir():
    os.environ.setdefault("DECOMIX_DATA", str(SHARED / "mirror"))


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer: str
    peer_value: float
    # The least acceptable peer_value / ours. For a limit, make the limit the peer and this 1. None: only reported.
    target: float | None = 2
    # "s" is shown in the unit that suits it; anything else as it is.
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.peer_value / self.ours

    @property
    def met(self) -> bool:
        return self.target is None or self.ratio >= self.target

    def line(self) -> str:
        target = "" if self.target is None else f"{self.target:g}x"
        verdict = "" if self.target is None else "yes" if self.met else "**no**"
        ratio = (
            f"{self.ratio:,.0f}x"
            if self.ratio >= 20
            else f"{self.ratio:.2g}x"
            if self.ratio < 1
            else f"{self.ratio:.1f}x"
        )
        cells = (self.work, self._shown(self.ours), self.peer, self._shown(self.peer_value), ratio, target, verdict)
        return f"| {' | '.join(cells)} |"

    def _shown(self, value: float) -> str:
        value, unit = (value * 1000, "ms") if self.unit == "s" and value < 1 else (value, self.unit)
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


HEADER = "| Work | decomix | Against | Theirs | Ratio | Target | Met |\n|---|--:|---|--:|--:|--:|---|"


def best_time(work: Callable[[], object], budget: float = 0.5) -> float:
    """The least seconds that `work` takes when warm: it runs at least twice, and again while `budget` lasts."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < budget and len(times) < 200):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, ru_maxrss would start from the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def shared(path: str) -> Path:
    """A file of the real cohorts, such as `data/newman2015_pbmc/expression.tsv.gz`."""
    if not (SHARED / path).exists():
        raise FileNotFoundError(f"this benchmark needs {SHARED / path}; set DECOMIX_SHARED to the folder of cohorts")
    return SHARED / path


@cache
def peer_python() -> str:
    """The interpreter that has iobrx, whose pinned dependencies need an environment of their own."""
    if given := os.environ.get("DECOMIX_PEER_PYTHON"):
        return given
    home = ROOT / ".venv-peer"
    python, ready = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python"), home / "ready"
    if not ready.exists():
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER_REQUIREMENT], check=True)
        ready.touch()
    return str(python)


def peer_times(setup: str, calls: list[str], data: dict[str, Any], budget: float = 0.5) -> list[float]:
    """`best_time` of each expression in the peer's environment, after `setup`, with `data` and THREADS as globals.

    `data` may hold NumPy arrays and plain Python values. Imports and `setup` are not timed.
    """
    # The two environments may have different major versions of NumPy, whose pickles differ but whose files do not.
    import numpy as np

    with tempfile.TemporaryDirectory() as folder:
        arrays = {name: value for name, value in data.items() if isinstance(value, np.ndarray)}
        np.savez(Path(folder, "arrays.npz"), **arrays)
        plain = {name: value for name, value in data.items() if name not in arrays} | {"THREADS": THREADS}
        Path(folder, "job").write_bytes(pickle.dumps((setup, calls, plain, budget)))
        if (peer := subprocess.run([peer_python(), __file__, folder], capture_output=True, text=True)).returncode:
            raise RuntimeError(f"the peer failed:\n{peer.stderr}")
        return pickle.loads(Path(folder, "times").read_bytes())


def _serve_as_peer(folder: Path) -> None:
    import numpy as np

    setup, calls, names, budget = pickle.loads((folder / "job").read_bytes())
    names |= np.load(folder / "arrays.npz")
    exec(setup, names)
    times = [best_time(eval(f"lambda: {call}", names), budget) for call in calls]
    (folder / "times").write_bytes(pickle.dumps(times))


def show(rows: Iterable[Row]) -> list[Row]:
    """Print each row as it is measured."""
    print(HEADER)
    measured = []
    for row in rows:
        print(row.line(), flush=True)
        measured.append(row)
    return measured


def main(rows: Callable[[], Iterable[Row]]) -> None:
    """Run one topic as a script; the exit status is 1 if a target was missed."""
    sys.exit(not all(row.met for row in show(rows())))


if __name__ == "__main__":
    _serve_as_peer(Path(sys.argv[1]))
