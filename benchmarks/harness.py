"""Measuring: calls, whole processes, other interpreters, and the table of results."""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("DECOMIX_SHARED", ROOT.parent / "shared"))
THREADS = int(os.environ.get("DECOMIX_BENCH_THREADS", min(os.cpu_count() or 1, 8)))
RELEASE = "the last release"
DECOMIX = "from decomix.cli import main; main()"
# Reports its own peak memory on the way out; the parent's accounting would include what it had before the fork.
_WITH_PEAK = """
import atexit
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""

if (SHARED / "mirror").is_dir():
    os.environ.setdefault("DECOMIX_DATA", str(SHARED / "mirror"))


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer: str = ""
    peer_value: float = 0
    # The least acceptable peer_value / ours.
    target: float | None = None
    # "s" is shown in the unit that suits it; anything else as it is.
    unit: str = "s"
    # The most that `ours` may be. A row with neither a target nor a limit is only reported.
    limit: float | None = None

    @property
    def met(self) -> bool:
        return self.peer_value >= (self.target or 0) * self.ours and (self.limit is None or self.ours <= self.limit)

    def cells(self) -> tuple[str, ...]:
        """The work, our figure, the peer, its figure and the ratio."""
        if not self.peer:
            return (self.work, self._shown(self.ours), "", "", "")
        ratio = self.peer_value / self.ours
        digits = ",.0f" if ratio >= 20 else ".2g" if ratio < 0.95 else ".1f" if ratio >= 3 else ".2f"
        return (self.work, self._shown(self.ours), self.peer, self._shown(self.peer_value), f"{ratio:{digits}}x")

    def line(self) -> str:
        aim = f"{self.target:g}x" if self.target else f"at most {self._shown(self.limit)}" if self.limit else ""
        return f"| {' | '.join(self.cells())} | {aim} | {aim and ('yes' if self.met else '**no**')} |"

    def _shown(self, value: float) -> str:
        value, unit = (value * 1000, "ms") if self.unit == "s" and value < 1 else (value, self.unit)
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def within(work: str, ours: float, limit: float, unit: str = "s") -> Row:
    """A figure that is held to a limit, and compared with nothing."""
    return Row(work, ours, unit=unit, limit=limit)


HEADER = "| Work | decomix | Against | Theirs | Ratio | Target | Met |\n|---|--:|---|--:|--:|--:|---|"
# A call this long gains nothing from being warm.
_TIMED_ONCE = 3


def _least(seconds_of: Callable[[int], float], budget: float) -> float:
    times = [seconds_of(0)]
    start = time.perf_counter()
    while times[0] < _TIMED_ONCE and (len(times) < 2 or time.perf_counter() - start < budget):
        times.append(seconds_of(len(times)))
    return min(times)


def timed(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def best_time(work: Callable[[], object], budget: float = 0.5) -> float:
    """The least seconds that `work` takes, repeated while `budget` lasts. For a table in memory, use `best_on_new`."""
    return _least(lambda _: timed(work), budget)


def best_on_new(work: Callable[[Any], object], table: Any, budget: float = 0.5) -> float:
    """As `best_time`, where each call gets a pandas or polars table that the process has not seen."""
    return _least(lambda seed: timed(work, unseen(table, seed)), budget)


def unseen(table: Any, seed: int) -> Any:
    """A copy with its rows in another order. Its names are new strings too, since Python keeps a string's hash."""
    order = np.random.default_rng(seed).permutation(len(table))
    if not hasattr(table, "iloc"):
        return table[order]
    return table.iloc[order].set_axis(pickle.loads(pickle.dumps(table.index[order].tolist())))


def output(*command: object, **options: Any) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr}")
    return done.stdout


def command(*arguments: object, python: str = sys.executable, threads: int = THREADS) -> Callable[[], object]:
    """A whole process of `decomix`. Each time it writes into an empty folder, so that nothing is found done."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            output(python, "-m", "decomix", *arguments, "--threads", threads, "-o", "out", cwd=folder)

    return run


def best_in_turns(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """The least seconds of each. They take turns, so that a change in the machine's speed reaches them all."""
    return np.min([[timed(work) for work in works] for _ in range(rounds)], axis=0).tolist()


def seconds_and_megabytes(script: str, *arguments: object, python: str = sys.executable) -> tuple[float, float]:
    """Of a whole process, in an empty folder. On Linux."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        peak = int(output(python, "-c", _WITH_PEAK + script, *arguments, cwd=folder).split()[-1])
        return time.perf_counter() - start, peak * 1024 / 1e6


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
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    ready = home / "ready"
    if not ready.exists():
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "iobrx"], check=True)
        ready.touch()
    return str(python)


def released_python() -> str:
    if given := os.environ.get("DECOMIX_RELEASED_PYTHON"):
        return given
    raise FileNotFoundError("this benchmark needs DECOMIX_RELEASED_PYTHON, an interpreter with the last release")


def time_in(python: str, setup: str, call: str, table: Any, **data: Any) -> float:
    """`best_on_new` of an expression in `table`, a pandas frame, in a process of that interpreter.

    `setup` runs first and is not timed; seconds that it has the call add to the list `untimed` do not count. Both see
    THREADS and `data`, which may hold arrays and plain Python values.
    """
    with tempfile.TemporaryDirectory() as folder:
        # The two environments may have different major versions of NumPy, whose pickles differ but whose files do not.
        arrays = {name: value for name, value in data.items() if isinstance(value, np.ndarray)}
        np.savez(Path(folder, "arrays.npz"), table=table.to_numpy(), **arrays)
        plain = {name: value for name, value in data.items() if name not in arrays} | {"THREADS": THREADS}
        Path(folder, "job").write_bytes(pickle.dumps((setup, call, plain, table.index.tolist(), list(table))))
        return float(output(python, __file__, folder).split()[-1])


def _time_job(folder: Path) -> float:
    import pandas as pd

    setup, call, names, genes, samples = pickle.loads((folder / "job").read_bytes())
    names |= np.load(folder / "arrays.npz")
    table = pd.DataFrame(names.pop("table"), genes, samples)
    exec(setup, names)
    work = eval(f"lambda table: {call}", names)

    def seconds_of(seed: int) -> float:
        names["untimed"] = []
        return timed(work, unseen(table, seed)) - sum(names["untimed"])

    return _least(seconds_of, 1)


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


def run_topics(topics: Mapping[str, Callable[[Path], Iterable[Row]]], chosen: list[str]) -> dict[str, list[Row] | None]:
    """Each topic gets a folder for its inputs. None stands for one that lacks something it needs."""
    measured: dict[str, list[Row] | None] = {}
    for topic in chosen or topics:
        print(f"\n## {topic} ({THREADS} threads)\n")
        with tempfile.TemporaryDirectory() as folder:
            try:
                measured[topic] = show(topics[topic](Path(folder)))
            except FileNotFoundError as error:
                print(f"Not measured: {error}")
                measured[topic] = None
    return measured


def topic_parser(topics: Iterable[str], description: str) -> argparse.ArgumentParser:
    def known(topic: str) -> str:
        if topic not in topics:
            raise argparse.ArgumentTypeError(f"no topic is called {topic}")
        return topic

    parser = argparse.ArgumentParser(
        description=description, epilog="The exit status is 1 if a target was missed or a topic could not run."
    )
    parser.add_argument("topics", nargs="*", type=known, help=f"any of {', '.join(topics)}; all by default")
    return parser


def all_met(measured: Mapping[str, list[Row] | None]) -> bool:
    return all(rows is not None and all(row.met for row in rows) for rows in measured.values())


if __name__ == "__main__":
    print(_time_job(Path(sys.argv[1])))
