"""Estimates alone."""

from typing import Literal

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.deconvolution.result import Deconvolution
from decomix.errors import listing
from decomix.jobs.graph import Job
from decomix.jobs.grid import Entry, Grid
from decomix.studies.base import Study, study
from decomix.studies.display import described, z_scores
from decomix.studies.findings import Figure, Findings
from decomix.studies.scoring import all_scores

MOST_FIGURES = 24


@study
class Deconvolve(Study):
    """Run every method with every signature on every dataset, and show the composition."""

    kind: Literal["deconvolve"] = "deconvolve"

    def plan(self, grid: Grid) -> Job:
        names, entries = self.own_datasets(grid), grid.entries(self)
        grid.graph.reserve(len(names) * len(entries))
        jobs = [grid.estimates(data, entry) for data in map(grid.data, names) for entry in entries]
        return self.conclude(
            grid,
            findings,
            jobs[:MOST_FIGURES],
            cases=[(name, entry) for name in names for entry in entries][:MOST_FIGURES],
            planned=len(jobs),
        )


def findings(
    context: Context, *results: Deconvolution | None, study: str, cases: list[tuple[str, Entry]], planned: int
) -> Findings:
    done = [(dataset, entry, result) for (dataset, entry), result in zip(cases, results, strict=True) if result]
    figures = [
        composition(result, f"{dataset}: {described(entry)}", f"{dataset}-{entry.signature}-{entry.method}")
        for dataset, entry, result in done
    ]
    notes = (
        (f"The first {MOST_FIGURES} of {planned:,} are drawn; `estimates.parquet` has all.",)
        if planned > len(cases)
        else ()
    )
    headline = summarised(*done[0]) if done else "No method could be run; the reasons are below."
    return Findings(study, "deconvolve", headline, all_scores((), study), tuple(figures), notes=notes)


def summarised(dataset: str, entry: Entry, result: Deconvolution) -> str:
    if result.kind == "score":
        size = f"{len(result.cell_types)} cell types in {len(result.samples):,} samples"
        return f"{described(entry)} scored {size} of {dataset}."
    means = np.nansum(result.values, axis=1) / np.maximum(1, (~np.isnan(result.values)).sum(axis=1))
    largest = (f"{result.cell_types[row]} {means[row]:.0%}" for row in np.argsort(-means)[:3] if means[row] > 0)
    return f"By {described(entry)}, the largest mean {result.kind}s in {dataset} are {listing(largest)}."


def composition(result: Deconvolution, title: str, name: str = "composition") -> Figure:
    """Stacked bars for fractions and shares. Scores do not add up, so they get a heat map."""
    scores = result.kind == "score"
    measure = "z-score" if scores else result.kind
    columns = {
        "sample": pl.Series(result.samples).gather(np.tile(np.arange(len(result.samples)), len(result.cell_types))),
        "cell type": pl.Series(result.cell_types).gather(
            np.repeat(np.arange(len(result.cell_types)), len(result.samples))
        ),
        measure: pl.Series((z_scores(result.values) if scores else result.values).ravel(), nan_to_null=True),
    }
    data, variant = pl.DataFrame(columns), f" {result.method}: {result.variant}." if result.variant else ""
    if scores:
        caption = "Scores compare samples within a cell type, not cell types within a sample." + variant
        return Figure(name, "heatmap", title, caption, data, x="sample", y="cell type", color=measure, diverging=True)
    caption = (
        "Fractions of the whole sample." if result.kind == "fraction" else "Shares among the signature's cell types."
    )
    return Figure(name, "stacked", title, caption + variant, data, x="sample", y=measure, color="cell type")
