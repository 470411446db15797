"""The results of a plan's jobs, gathered into the run's tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl

from decomix.benchmark.ranking import BOARD_COLUMNS
from decomix.benchmark.scoring import ScoreRows
from decomix.data.about import recorded_notes
from decomix.errors import listing
from decomix.estimates import Estimates
from decomix.experiments.execution.executor import Executor
from decomix.experiments.execution.outcome import Outcome
from decomix.experiments.folder.results import LABELS, LONG
from decomix.experiments.jobs.graph import Job
from decomix.experiments.plan import Plan
from decomix.figures.findings import Findings
from decomix.model.notes import Note, info
from decomix.model.vocabulary import Floats

JOB_COLUMNS = {
    **dict.fromkeys(("job", "kind", "status", "reason"), pl.String),
    "seconds": pl.Float64,
    "key": pl.String,
}


@dataclass(frozen=True, eq=False)
class Collected:
    findings: list[Findings]
    estimates: pl.DataFrame
    totals: pl.DataFrame
    diagnostics: pl.DataFrame
    coverage: pl.DataFrame
    scores: pl.DataFrame
    leaderboard: pl.DataFrame
    # By file name: the studies' tables, and the methods' further outputs. Together those can be larger than all
    # else, so each is fetched only to be written.
    tables: dict[str, Callable[[], pl.DataFrame]]
    notes: dict[str, list[Note]]
    # The options, seed, tables and notes of each published result.
    provenance: list[dict[str, Any]]
    # What each command printed.
    logs: dict[str, str]


def collect(plan: Plan, executor: Executor) -> Collected:
    findings: list[Findings] = [found for key in plan.findings if (found := executor.result(key, keep=False))]
    tables: dict[str, Callable[[], pl.DataFrame]] = {
        f"{found.study}.{name}": table.clone
        for found in findings
        for name, table in (found.tables | found.files).items()
    }
    results: dict[tuple[str, ...], Estimates] = {}
    logs = {}
    for published in plan.published:
        if result := executor.result(published.key, keep=False):
            labels = (published.dataset, *(published.entry or (result.signature, result.method)))
            results[labels] = replace(result, tables={})
            for name, table in result.further_tables.items():
                if name == "log":
                    logs[" ".join(["deconvolve", *labels])] = "\n".join(table["line"])
                else:
                    tables[".".join([*labels, name])] = partial(_further_table, executor, published.key, name)
    tables |= {
        f"{labels[0]}.annotations": each.annotations.clone
        for labels, each in results.items()
        if each.annotations.width > 1
    }
    boards = [
        found.leaderboard.with_columns(study=pl.lit(found.study), measure=pl.lit(found.measure))
        for found in findings
        if found.leaderboard is not None
    ]
    no_board = pl.DataFrame(schema={"study": pl.String, **BOARD_COLUMNS, "measure": pl.String})
    counts = {"markers": pl.Int64, "measured": pl.Int64}
    return Collected(
        findings,
        _long(results, lambda each: (each.cell_types, each.values, each.layers)),
        _long(results, lambda each: (*each.total_values(), {})),
        _stack(
            results,
            (each.diagnostics for each in results.values()),
            sample=pl.String,
            status=pl.String,
            reason=pl.String,
        ),
        _stack(results, (each.coverage for each in results.values()), cell_type=pl.String, **counts),
        pl.concat([ScoreRows().frame(), *(found.scores for found in findings)], how="diagonal_relaxed"),
        pl.concat([no_board, *boards], how="diagonal_relaxed"),
        tables,
        _notes(results),
        [
            {**dict(zip(LABELS, labels, strict=True)), **each.provenance, **recorded_notes(each.notes)}
            for labels, each in results.items()
        ],
        logs,
    )


def _further_table(executor: Executor, key: str, name: str) -> pl.DataFrame:
    result: Estimates = executor.result(key, keep=False)
    return result.further_tables[name]


def _long(
    results: Mapping[tuple[str, ...], Estimates],
    part: Callable[[Estimates], tuple[Sequence[str], Floats, Mapping[str, Floats]]],
) -> pl.DataFrame:
    """One row a value. `part` gives a result's cell types, their values, and further layers of those."""
    if not results:
        return pl.DataFrame(schema={**dict.fromkeys(LABELS, pl.String), **LONG})
    cell_types, values, layers = zip(*map(part, results.values()), strict=True)
    samples = [each.samples for each in results.values()]
    about = pl.DataFrame(
        [(*labels, each.kind, each.unit) for labels, each in results.items()],
        schema=dict.fromkeys((*LABELS, "kind", "unit"), pl.Categorical),
        orient="row",
    )

    def along(axis: int, names: Sequence[Sequence[str]]) -> pl.Series:
        starts = accumulate(map(len, names), initial=0)
        places = [start + np.indices(each.shape)[axis].ravel() for each, start in zip(values, starts, strict=False)]
        return pl.Series(list(chain(*names)), dtype=pl.Categorical).gather(np.concatenate(places))

    def numbers(arrays: Iterable[Floats | None]) -> pl.Series:
        filled = (np.full(each.size, np.nan) if own is None else own for own, each in zip(arrays, values, strict=True))
        return pl.Series(np.concatenate([each.ravel() for each in filled]), nan_to_null=True)

    further = {name: numbers(own.get(name) for own in layers) for name in dict.fromkeys(chain(*layers))}
    rows = about[np.repeat(np.arange(len(results)), [each.size for each in values])]
    rows = rows.with_columns(cell_type=along(0, cell_types), sample=along(1, samples), value=numbers(values))
    return rows.select(*LABELS, *LONG, **further)


def _stack(labels: Iterable[tuple[str, ...]], frames: Iterable[pl.DataFrame], **first_columns: Any) -> pl.DataFrame:
    parts = list(frames)
    stacked = pl.concat([pl.DataFrame(schema=first_columns), *parts], how="diagonal_relaxed", rechunk=True)
    names = pl.DataFrame(list(labels), schema=dict.fromkeys(LABELS, pl.String), orient="row")
    return names[np.repeat(np.arange(len(parts)), [len(part) for part in parts])].hstack(stacked)


def _notes(results: Mapping[tuple[str, ...], Estimates]) -> dict[str, list[Note]]:
    """Each note once, under the datasets, signatures or methods that it holds for."""
    holders: dict[Note, list[tuple[str, ...]]] = {}
    for labels, result in results.items():
        said = list(result.notes)
        if result.variant:
            said.append(info("method-variant", f"{result.method}: {result.variant}."))
        for note in said:
            holders.setdefault(note, []).append(labels)
    every = [set(axis) for axis in zip(*results, strict=True)]
    notes: dict[str, list[Note]] = {}
    for note, held in holders.items():
        axes = [dict.fromkeys(axis) for axis in zip(*held, strict=True)]
        some = [listing(axis) for axis, whole in zip(axes, every, strict=True) if set(axis) != whole]
        notes.setdefault(" / ".join(some) or listing(axes[0]), []).append(note)
    return notes


def job_table(jobs: Iterable[Job], outcomes: Mapping[str, Outcome]) -> pl.DataFrame:
    rows = []
    for job in jobs:
        outcome = outcomes[job.key]
        rows.append((job.name, job.kind, outcome.status, outcome.reason, round(outcome.seconds, 4), job.key))
    return pl.DataFrame(rows, schema=JOB_COLUMNS, orient="row")
