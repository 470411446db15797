"""Each of `analyze`'s analyses as a study: made of each dataset, with each method and signature."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field

from decomix._core import Context
from decomix.analysis.clusters import ClusterOptions, clusters_section, find_clusters
from decomix.analysis.correlations import correlate, correlations_section
from decomix.analysis.differential import DifferentialOptions, differential_expression, differential_section
from decomix.analysis.expression import expression_by_type, expression_section
from decomix.analysis.genes import GeneOptions
from decomix.analysis.groups import compare_groups, groups_section
from decomix.analysis.options import DesignOptions, GroupOptions
from decomix.analysis.survival import SurvivalOptions, cox_survival, survival_section
from decomix.benchmark.competitors import Entry, described
from decomix.benchmark.scoring import all_scores
from decomix.data.annotations import variable
from decomix.estimates import Estimates
from decomix.experiments.jobs.graph import Job
from decomix.experiments.jobs.grid import Grid
from decomix.experiments.studies.base import Study, study
from decomix.figures.findings import Findings
from decomix.model.dataset import Dataset
from decomix.model.notes import info
from decomix.model.reference import Reference

MOST_SHOWN = 6


class Analysing(Study):
    def analyses(
        self, grid: Grid, task: Callable[..., Findings], *, genes: bool = False, signature: bool = False, **more: Any
    ) -> Job:
        """`task` gets the estimates, if asked the dataset with its gaps and the signature, and the study's keys."""
        # Now, and not by several jobs at once: its packages import each other.
        import_module("scipy.cluster.hierarchy")
        keys = {name: value for name, value in self if name not in Study.model_fields} | more
        cases = [(name, entry) for name in self.own_datasets(grid) for entry in grid.entries(self)]
        jobs = []
        for name, entry in cases:
            needs = [grid.estimates(grid.data(name), entry)]
            if genes:
                needs.append(grid.main_table(grid.data(name, missing="omit")))
            if signature:
                needs.append(grid.signature_for(grid.data(name), *entry))
            label = f"{self.label} of {name} / {entry.signature} / {entry.method}"
            jobs.append(grid.graph.add("analyse", label, task, needs, **keys))
        return self.conclude(grid, gathered, jobs, kind=self.kind, cases=cases)


@study
class GroupsStudy(GroupOptions, Analysing):
    """Test each cell type and total for a difference between groups of samples."""

    kind: Literal["groups"] = "groups"

    def plan(self, grid: Grid) -> Job:
        return self.analyses(grid, groups)


def groups(context: Context, estimates: Estimates, **keys: Any) -> Findings:
    return groups_section(compare_groups(estimates, **keys))


@study
class CorrelationsStudy(DesignOptions, Analysing):
    """Correlate each cell type and total with measurements, such as purity."""

    kind: Literal["correlations"] = "correlations"
    columns: Annotated[list[str], Field(min_length=1)]
    """The annotations that hold the measurements."""

    def plan(self, grid: Grid) -> Job:
        return self.analyses(grid, correlations)


def correlations(context: Context, estimates: Estimates, *, columns: list[str], **keys: Any) -> Findings:
    return correlations_section([correlate(estimates, column, **keys) for column in dict.fromkeys(columns)])


@study
class ClustersStudy(ClusterOptions, Analysing):
    """Cluster the samples by their cell types, or say that they form no clusters."""

    kind: Literal["clusters"] = "clusters"
    tracks: list[str] = Field(default_factory=list)
    """Annotations to show above the heat map."""

    def plan(self, grid: Grid) -> Job:
        return self.analyses(grid, clusters, seed=grid.experiment.seed)


def clusters(context: Context, estimates: Estimates, *, tracks: list[str], **keys: Any) -> Findings:
    return clusters_section(estimates, find_clusters(estimates, **keys), [variable(estimates, name) for name in tracks])


@study
class SurvivalStudy(SurvivalOptions, Analysing):
    """Fit a Cox model to each cell type and total, and draw Kaplan-Meier curves."""

    kind: Literal["survival"] = "survival"

    def plan(self, grid: Grid) -> Job:
        return self.analyses(grid, survival)


def survival(context: Context, estimates: Estimates, **keys: Any) -> Findings:
    return survival_section(cox_survival(estimates, **keys))


@study
class DifferentialStudy(DifferentialOptions, Analysing):
    """Test every gene between groups, before and after adjusting for composition."""

    kind: Literal["differential"] = "differential"

    def plan(self, grid: Grid) -> Job:
        return self.analyses(grid, differential, genes=True)


def differential(context: Context, estimates: Estimates, dataset: Dataset, **keys: Any) -> Findings:
    return differential_section(differential_expression(estimates, dataset.table, **keys))


@study
class ExpressionStudy(GeneOptions, Analysing):
    """Find each gene's cell of origin, and the cell types' own profiles."""

    kind: Literal["expression"] = "expression"

    def plan(self, grid: Grid) -> Job:
        return self.analyses(grid, expression, genes=True, signature=True)


def expression(context: Context, estimates: Estimates, dataset: Dataset, signature: Reference, **keys: Any) -> Findings:
    return expression_section(expression_by_type(estimates, dataset.table, signature=signature, **keys))


def gathered(
    context: Context, *found: Findings | None, study: str, kind: str, cases: list[tuple[str, Entry]]
) -> Findings:
    done = {f"{dataset}, {described(entry)}": each for (dataset, entry), each in zip(cases, found, strict=True) if each}
    scores = all_scores((), study)
    if not done:
        return Findings(study, kind, "The analysis could not be made; the reasons are below.", scores)
    first, leading = next(iter(done.items()))
    if len(cases) == 1:
        return replace(leading, study=study, kind=kind, scores=scores)
    shown = dict(list(done.items())[:MOST_SHOWN])
    notes = list(dict.fromkeys(note for each in shown.values() for note in each.notes))
    tables = {f"{name} ({case})": table for case, each in shown.items() for name, table in each.tables.items()}
    headlines = pl.DataFrame({"analysis": list(done), "finding": [each.headline for each in done.values()]})
    if len(done) > MOST_SHOWN:
        cut = f"The first {MOST_SHOWN} of {len(done):,} analyses are shown; the folder `tables` has all."
        notes.append(info("analyses-not-shown", cut))
    return Findings(
        study,
        kind,
        f"{first}: {leading.headline}",
        scores,
        tuple(
            replace(figure, name=f"{case}-{figure.name}", title=f"{figure.title} ({case})")
            for case, each in shown.items()
            for figure in each.figures
        ),
        tables={"findings": headlines, **tables},
        files={f"{case}.{name}": table for case, each in done.items() for name, table in each.files.items()},
        notes=tuple(notes),
    )
