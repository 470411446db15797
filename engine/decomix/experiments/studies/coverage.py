"""How much of each cell type's markers a dataset lacks."""

from typing import Literal

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.benchmark.scoring import ScoreRows, all_scores
from decomix.experiments.jobs.graph import Job
from decomix.experiments.jobs.grid import Grid
from decomix.experiments.studies.base import Study, study
from decomix.figures.findings import Figure, Findings
from decomix.model.dataset import Dataset
from decomix.model.names import positions
from decomix.model.reference import Reference
from decomix.model.table import as_text, take_rows
from decomix.references.markers import type_markers
from decomix.references.matching import match_genes

SHOWN = "share of markers missing"


@study
class Coverage(Study):
    """Find the share of each cell type's markers that each dataset lacks."""

    kind: Literal["coverage"] = "coverage"

    def plan(self, grid: Grid) -> Job:
        jobs = [
            grid.graph.add(
                "measure",
                f"coverage of {name} in {data.label}",
                measure,
                [data.tables[0], grid.signature_for(data, name)],
                exact_genes=data.exact_genes,
                labels={"dataset": data.label, "signature": name},
            )
            for data in (grid.data(name, missing="auto") for name in self.own_datasets(grid))
            for name in grid.signatures(self)
            if len(data.tables) == 1
        ]
        return self.conclude(grid, findings, jobs)


def measure(
    context: Context, dataset: Dataset, signature: Reference, *, exact_genes: bool, labels: dict[str, str]
) -> pl.DataFrame:
    """`markers_missing`: markers that no sample has. `marker_values_missing`: those, and the gaps in the others."""
    table = match_genes(dataset.table, signature, exact_genes)
    markers = type_markers(signature).unique(["cell_type", "gene"], maintain_order=True)
    rows = positions(markers["gene"], table.names)
    gaps = np.where(rows < 0, 1.0, np.isnan(take_rows(table.values, rows)).mean(axis=1))
    of_type = [(markers["cell_type"] == name).to_numpy() for name in signature.cell_types]
    scores = ScoreRows()
    for metric, values in (("markers_missing", gaps == 1), ("marker_values_missing", gaps)):
        shares = np.array([values[chosen].mean() if chosen.any() else np.nan for chosen in of_type])
        scores.add(
            shares,
            "the type has no markers",
            metric=metric,
            cell_type=signature.cell_types,
            condition=table.assay,
            **labels,
        )
    return scores.frame()


def findings(context: Context, *frames: pl.DataFrame | None, study: str) -> Findings:
    scores = all_scores((frame for frame in frames if frame is not None), study)
    missing = as_text(scores.filter(metric="markers_missing")).drop_nulls("value")
    if missing.is_empty():
        return Findings(study, "coverage", "No coverage could be measured.", scores)
    missing = missing.rename({"value": SHOWN, "cell_type": "cell type", "condition": "assay"})
    worst = missing.sort(SHOWN, descending=True, maintain_order=True).row(0, named=True)
    headline = (
        f"A cell type lacks {missing[SHOWN].to_numpy().mean():.0%} of its markers on average; the worst is "
        f"{worst['cell type']} of {worst['signature']} in {worst['dataset']}, at {worst[SHOWN]:.0%}."
    )
    caption = "A marker is missing if no sample of the dataset has it."
    figures = [
        Figure("by-dataset", "box", "Markers missing, over cell types", caption, missing, "dataset", SHOWN, "signature")
    ]
    for (name,), part in missing.group_by("signature", maintain_order=True):
        title = f"{name}: markers missing for each cell type"
        figures.append(Figure(f"{name}-by-cell-type", "heatmap", title, caption, part, "cell type", "dataset", SHOWN))
    return Findings(study, "coverage", headline, scores, tuple(figures))
