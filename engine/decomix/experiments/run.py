"""Running a plan."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from decomix.errors import InputError
from decomix.experiments.execution.cluster import connected
from decomix.experiments.execution.executor import Executor
from decomix.experiments.execution.outcome import Outcome
from decomix.experiments.execution.store import Store
from decomix.experiments.folder.publishing import claim, publish
from decomix.experiments.folder.results import Results
from decomix.experiments.jobs.graph import Job
from decomix.experiments.plan import Plan, expand, plan
from decomix.experiments.spec.loading import SpecSource
from decomix.figures.converter import converting_apart
from decomix.figures.page import load_report_tools
from decomix.genes.identifiers import mapping_available
from decomix.progress import step
from decomix.threads import limited_to, meanwhile, serial_blas

if TYPE_CHECKING:
    from distributed import Client


def run(
    spec: Plan | SpecSource,
    output: str | PathLike[str] | None = None,
    *,
    threads: int | None = None,
    scheduler: "str | Client | None" = None,
    store: str | PathLike[str] | None = None,
) -> Results:
    """Run a plan or a spec, and write its run folder.

    Failed jobs do not raise; they are in `Results.jobs`.

    Args:
        spec: A `Plan`, a YAML file, a mapping or an `Experiment`.
        output: The run folder; `runs/<name>` by default.
        threads: All cores by default.
        scheduler: The address of a dask scheduler, or a `distributed.Client`.
        store: A folder of results to share between runs.

    Raises:
        InputError: The spec is bad, or bad input leaves nothing to report.
    """
    limit = limited_to(threads)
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
    with limit as context, converting_apart(bool(experiment.figures)):
        # The jobs keep every thread busy, and BLAS's own would compete with them.
        with connected(scheduler) as cluster, serial_blas():
            claim(folder, planned)
            executor = Executor(jobs, Store(shared or folder / "store"), context, cluster)
            running = step(f"Running {len(jobs):,} jobs", lambda: (len(executor.outcomes), len(jobs)))
            with running, meanwhile(load_report_tools):
                executor.run()
        _refuse_only_bad_input(jobs, executor.outcomes)
        return publish(folder, planned, executor)


def _refuse_only_bad_input(jobs: Sequence[Job], outcomes: Mapping[str, Outcome]) -> None:
    bad_input = dict.fromkeys(str(outcomes[job.key].reason) for job in jobs if outcomes[job.key].bad_input)
    if bad_input and not any(outcomes[job.key].reason is None for job in jobs if job.kind in ("deconvolve", "measure")):
        raise InputError("\n".join(bad_input))
