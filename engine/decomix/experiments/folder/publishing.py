"""Writing a run folder. Only files that a run wrote are ever replaced or deleted."""

import json
import platform
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from decomix.errors import InputError, listing
from decomix.experiments.execution.executor import Executor
from decomix.experiments.execution.outcome import Outcome, failure_reason
from decomix.experiments.folder.collecting import Collected, collect, job_table
from decomix.experiments.folder.results import FORMAT, FORMAT_VERSION, FRAME_FILES, Results, read_manifest
from decomix.experiments.jobs.graph import code_version
from decomix.experiments.plan import Plan
from decomix.figures.page import write_report
from decomix.files import (
    as_input_errors,
    file_hash,
    folder_record,
    hashes,
    portable_names,
    refuse_file_as_folder,
    refuse_overwrite,
    staged,
)
from decomix.model.table import as_text
from decomix.progress import step
from decomix.threads import meanwhile
from decomix.writing import write_table

FIXED_FILES = ("manifest.json", "report.html", "scores.tsv", "jobs.tsv", "coverage.tsv", *FRAME_FILES.values())
_SINCE_FORMAT_1 = ("estimates.parquet", "tables/jobs.parquet", "tables/leaderboard.parquet")
PACKAGES = ("decomix", "polars", "numpy", "pydantic", "altair")


def claim(folder: Path, plan: Plan) -> None:
    """Refuse, before any work, a folder in which the run would overwrite somebody's files."""
    refuse_file_as_folder(folder)
    refuse_overwrite([folder / name for name in FIXED_FILES], plan.inputs)
    taken = [name for name in FIXED_FILES if (folder / name).exists()]
    if taken and read_manifest(folder) is None and not _was_published(folder):
        raise InputError(f"{folder}: not a run folder, but it has {listing(taken)}; choose another output folder")
    folder.mkdir(parents=True, exist_ok=True)


def _was_published(folder: Path) -> bool:
    """What shows a run folder once its manifest is damaged or gone."""
    return folder_record(folder, "run").is_file() or all((folder / name).is_file() for name in _SINCE_FORMAT_1)


@step("Writing the report")
def publish(folder: Path, plan: Plan, executor: Executor) -> Results:
    """The report job: write every table, then the page, then the manifest that declares them whole."""
    start = time.perf_counter()
    collected = collect(plan, executor)
    manifest = _manifest(plan, collected)
    # Nobody edits these by hand, so one that has changed is damaged.
    own = (*FRAME_FILES.values(), "manifest.json") if _was_published(folder) else ("manifest.json",)
    last = ("report.html", "manifest.json")
    with staged(folder, "run", last=last, inputs=plan.inputs, free=own, earlier=_earlier_files(folder)) as stage:
        _write_logs(stage, plan, executor, collected)
        frames = {name: getattr(collected, name) for name in FRAME_FILES if name != "jobs"}
        with meanwhile(partial(_write_tables, stage, collected, frames)):
            failure = _write_page(stage, plan, executor, collected, manifest)
        outcome = Outcome("failed" if failure else "done", failure, time.perf_counter() - start)
        jobs = job_table(plan.jobs, executor.outcomes | {plan.jobs[-1].key: outcome})
        write_table(jobs, stage / "jobs.tsv")
        _write_frame(jobs, stage / FRAME_FILES["jobs"])
        manifest |= {"complete": True, "files": hashes(stage)}
        (stage / "manifest.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    return Results(folder, manifest, frames | {"jobs": jobs})


def _earlier_files(folder: Path) -> dict[str, str]:
    """For a folder without the hidden record: one by 0.1.0, or a copy."""
    if folder_record(folder, "run").is_file():
        return {}
    if (manifest := read_manifest(folder)) is not None:
        return dict(manifest["files"])
    if not _was_published(folder):
        return {}
    # With no list left, only the names that every run writes are surely its own.
    return {name: file_hash(folder / name) for name in FIXED_FILES if (folder / name).is_file()}


def _manifest(plan: Plan, collected: Collected) -> dict[str, Any]:
    versions = {name: version(name) for name in PACKAGES} | {
        "python": platform.python_version(),
        "build": code_version(),
    }
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "spec": plan.spec.experiment.model_dump(mode="json", exclude_none=True),
        "inputs": {str(path): digest for path, digest in plan.inputs.items()},
        "versions": versions,
        "estimates": collected.provenance,
        "findings": {found.study: found.headline for found in collected.findings},
    }


def _write_tables(stage: Path, collected: Collected, frames: dict[str, pl.DataFrame]) -> None:
    write_table(collected.scores, stage / "scores.tsv")
    write_table(collected.coverage, stage / "coverage.tsv")
    for stem, fetch in zip(portable_names(collected.tables), collected.tables.values(), strict=True):
        write_table(fetch(), stage / "tables" / f"{stem}.tsv")
    for name, frame in frames.items():
        _write_frame(frame, stage / FRAME_FILES[name])


def _write_frame(frame: pl.DataFrame, path: Path) -> None:
    """A few rows at a time, since all of them as text would take several times the memory."""
    with as_input_errors(path):
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as stream:
            as_text(frame.lazy()).sink_parquet(stream, engine="streaming")


def _write_logs(stage: Path, plan: Plan, executor: Executor, collected: Collected) -> None:
    logs = list(collected.logs.items())
    logs += [(job.name, log) for job in plan.jobs[:-1] if (log := executor.outcomes[job.key].log)]
    (stage / "logs").mkdir()
    for stem, (_, log) in zip(portable_names(name for name, _ in logs), logs, strict=True):
        (stage / "logs" / f"{stem}.log").write_text(log, encoding="utf-8")


def _write_page(
    folder: Path, plan: Plan, executor: Executor, collected: Collected, manifest: dict[str, Any]
) -> str | None:
    """Why it failed, if it did: a figure that cannot be drawn must not cost the user the numbers."""
    try:
        write_report(
            folder,
            title=plan.spec.experiment.name,
            findings=collected.findings,
            coverage=collected.coverage,
            jobs=job_table(plan.jobs[:-1], executor.outcomes),
            notes=collected.notes,
            manifest=manifest,
            formats=plan.spec.experiment.figures,
        )
    except Exception as error:
        # A folder that cannot be written would not take the numbers either.
        if isinstance(error, OSError) and not isinstance(error, ChildProcessError):
            raise
        return failure_reason(error)
    return None
