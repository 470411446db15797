"""Running a plan."""

import re
import sys
import threading
from os import PathLike
from pathlib import Path
from typing import Any

import click

from decomix._core import Context
from decomix.api.results import Results
from decomix.api.run_folder import claim, publish
from decomix.data.identifiers import mapping_available
from decomix.errors import InputError
from decomix.planner.cluster import connected
from decomix.planner.executor import Executor
from decomix.planner.plan import Plan, expand, plan
from decomix.planner.store import Store
from decomix.spec.loading import SpecSource


def run(
    spec: Plan | SpecSource,
    output: str | PathLike[str] | None = None,
    *,
    threads: int | None = None,
    scheduler: Any = None,
    store: str | PathLike[str] | None = None,
) -> Results:
    """Run a plan or a spec, and write its run folder: `output`, by default `runs/<name>`.

    Failed jobs do not raise; they are in `Results.jobs`. But if bad input leaves nothing to report, that is an
    `InputError`. `scheduler` is the address of a dask scheduler, or a `distributed.Client`. `store` is a folder
    of results to share between runs.
    """
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    if isinstance(spec, Plan):
        spec.check_inputs()
    planned = spec if isinstance(spec, Plan) else plan(spec)
    # Planning downloads nothing, and whether the table is there enters the jobs' keys.
    if planned.lacks_identifiers and mapping_available():
        planned = expand(planned.spec)
    experiment = planned.spec.experiment
    folder = Path(output) if output is not None else Path("runs", re.sub(r"[^\w-]+", "-", experiment.name))
    shared = Path(store) if store is not None else experiment.store and planned.spec.folder / experiment.store
    jobs = planned.jobs[:-1]
    bar = click.progressbar(
        length=len(jobs), label="jobs", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
    )
    with connected(scheduler) as cluster, bar:
        claim(folder, planned)
        executor = Executor(
            jobs, Store(shared or folder / "store"), Context(threads), cluster, lambda job: bar.update(1)
        )
        warming = threading.Thread(target=_warm_up_report, daemon=True)
        warming.start()
        executor.run()
    warming.join()
    outcomes = executor.outcomes
    bad_input = dict.fromkeys(str(outcomes[job.key].reason) for job in jobs if outcomes[job.key].bad_input)
    if bad_input and not any(outcomes[job.key].reason is None for job in jobs if job.kind in ("deconvolve", "measure")):
        raise InputError("\n".join(bad_input))
    return publish(folder, planned, executor)


def _warm_up_report() -> None:
    """The report's libraries load while the kernels, which do not hold the GIL, are at work."""
    from decomix.report.page import warm_up

    warm_up()
