"""Estimates from protein against estimates from RNA, on the same samples."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import polars as pl
from pydantic import Field

from decomix._core import Context
from decomix.benchmark.baseline import ImmuneLevel
from decomix.benchmark.comparison import Side, Standard
from decomix.benchmark.competitors import Entry
from decomix.benchmark.evaluation import (
    Scored,
    averaged,
    leaderboard_findings,
    like_for_like,
    ranked,
)
from decomix.benchmark.scoring import NORMALISED, Rules, ScoreRows, overall
from decomix.errors import NotApplicable
from decomix.estimates import Estimates
from decomix.experiments.jobs.graph import Job, derived_seed
from decomix.experiments.jobs.grid import Grid
from decomix.experiments.spec.base import MethodName
from decomix.experiments.studies.base import Comparing, Metrics, Pair, level_job, paired, study
from decomix.figures.findings import Figure, Findings
from decomix.model.estimates import shared_tree
from decomix.model.notes import info
from decomix.model.table import as_text
from decomix.model.vocabulary import Tissue

NOTES = (
    info(
        "agreement-partner",
        "A method is ranked against itself on RNA, or against the first RNA method if it was not run on RNA.",
    ),
    info(
        "normalised",
        "Normalised: each sample was first divided by its sum over the compared types or, for scores with a sign, "
        "centred. That removes the overall immune level, on which scores agree easily.",
    ),
)


@study
class Agreement(Comparing):
    """Compare every method on protein with every method on RNA, for matched samples."""

    kind: Literal["agreement"] = "agreement"
    pairs: list[Pair] | None = None
    """`{rna, protein}` for each cohort; found from the assays where that leaves no doubt."""
    metrics: Metrics = Field(default=["spearman", "js"])
    """The first that is defined decides the ranking."""
    tissues: list[Tissue] = Field(default_factory=list)
    """Repeat for each of `tumor`, `normal` and `both`; by default the datasets are taken as they are."""
    rna_methods: list[MethodName] | None = None
    """The methods for RNA, where they differ from those for protein."""

    def plan(self, grid: Grid) -> Job:
        entries = grid.entries(self)
        rules = self.rules(grid)
        jobs = []
        rna_entries = grid.entries(self.model_copy(update={"methods": self.rna_methods or self.methods}))
        common: dict[str, Any] = {"entries": entries, "rules": rules}
        for pair in paired(grid, self.pairs, self.own_datasets(grid)):
            for tissue in dict.fromkeys(self.tissues) or [None]:
                ending = f" ({tissue})" if len(self.tissues) > 1 else ""
                protein = replace(grid.data(pair.protein, tissue), label=pair.protein + ending)
                rna = replace(grid.data(pair.rna, tissue), label=pair.rna + ending)
                needs = [level_job(grid, protein, entries), level_job(grid, rna, rna_entries)]
                needs += [grid.estimates(protein, entry) for entry in entries]
                needs += [grid.estimates(rna, entry) for entry in rna_entries]
                cohort = pair.label + ending
                seed = derived_seed(grid.experiment.seed, pair.label)
                which: dict[str, Any] = common | {"cohort": cohort, "rna_entries": rna_entries, "seed": seed}
                jobs.append(grid.graph.add("score", f"agreement in {cohort}", agree, needs, tolerant=True, **which))
        return self.conclude(grid, findings, jobs, **common)


def agree(
    context: Context,
    protein_level: ImmuneLevel | None,
    rna_level: ImmuneLevel | None,
    *results: Estimates | None,
    cohort: str,
    entries: list[Entry],
    rna_entries: list[Entry],
    rules: Rules,
    seed: int,
) -> Scored:
    proteins = {entry: result for entry, result in zip(entries, results, strict=False) if result}
    rnas = {entry: result for entry, result in zip(rna_entries, results[len(entries) :], strict=True) if result}
    crossed = [(entry, other) for entry in proteins for other in rnas if other.signature == entry.signature]
    if not (crossed and protein_level and rna_level):
        raise NotApplicable("no signature gave estimates from both protein and RNA")
    partners = {entry: entry if entry in rnas else other for entry, other in reversed(crossed)}
    pairs: dict[Entry, tuple[Estimates, Standard]] = {
        entry: (proteins[entry], rnas[partners[entry]]) for entry, _ in crossed
    }
    comparisons, scored = like_for_like(pairs, rules, cohort)
    first = next(iter(comparisons.values()))
    tree = shared_tree(rules.tree, *results)
    rows = ScoreRows()
    summary = []
    sides = {result: Side(result, tree, first.cell_types) for result in filter(None, results)}
    for entry, other in crossed:
        comparison = sides[proteins[entry]].against(sides[rnas[other]]).on(first.samples)
        labels = {"dataset": cohort, **entry._asdict(), "rna_method": other.method}
        values = rows.compare(comparison, rules, context, **labels)
        for metric in (each for each in rules.chosen_metrics() if each.correlation):
            both = {
                rules.normalize: values[metric.name],
                not rules.normalize: overall(
                    comparison, metric, replace(rules, normalize=not rules.normalize), context
                ),
            }
            values |= {metric.name: both[False], metric.name + NORMALISED: both[True]}
        summary.append(labels | values)
    scored = replace(scored, rows=rows.frame(), summary=summary)
    return ranked(scored, cohort, comparisons, [protein_level, rna_level], rules, seed, context)


def findings(context: Context, *results: Scored | None, study: str, entries: list[Entry], rules: Rules) -> Findings:
    scored = Scored.pooled(results, study)
    summary = scored.table
    figures = [*_method_maps(summary, rules), *_same_method(scored.rows, summary, rules)] if len(summary) else []
    return leaderboard_findings(
        scored, study, "agreement", "agreement", entries, rules, figures=figures, summary=summary, notes=NOTES
    )


def _method_maps(summary: pl.DataFrame, rules: Rules) -> Iterator[Figure]:
    means = averaged(summary, ["signature", "method", "rna_method"], pl.col("dataset").n_unique(), rules)
    means = means.rename({"method": "protein method", "rna_method": "RNA method"})
    cohorts = " and cohorts" if summary["dataset"].n_unique() > 1 else ""
    for metric in rules.chosen_metrics():
        over = "cell types" if metric.by_cell_type else "samples"
        caption = f"Averaged over {over}{cohorts}. {'Higher' if metric.higher_is_better else 'Lower'} is closer."
        for ending in (NORMALISED, "") if rules.normalize else ("", NORMALISED):
            if (column := metric.name + ending) in means.columns and means[column].is_not_null().any():
                heading = f"Protein against RNA: {metric.title}{ending}"
                roles = ("RNA method", "protein method", column)
                yield Figure(
                    column, "heatmap", heading, caption, means, *roles, "signature", diverging=metric.correlation
                )


def _same_method(scores: pl.DataFrame, summary: pl.DataFrame, rules: Rules) -> Iterator[Figure]:
    same = pl.col("method") == pl.col("rna_method")
    metrics = rules.chosen_metrics()
    caption = "The same method on protein and on RNA."
    if summary["dataset"].n_unique() > 1:
        first = metrics[0]
        ending = NORMALISED if rules.normalize and first.correlation else ""
        cohorts = summary.filter(same).rename({"dataset": "cohort"})
        heading = f"{first.title}{ending} by cohort"
        roles = ("cohort", first.name + ending, "method", "signature")
        yield Figure("by-cohort", "bars", heading, caption, cohorts, *roles, diverging=first.correlation)
    for metric in metrics[:2]:
        name = metric.name
        heading = f"{metric.title} for each sample, across cell types"
        axes = ("method", name, "signature")
        rows = scores.filter(same, pl.col("sample").is_not_null(), metric=name)
        samples = as_text(rows.rename({"value": name}).select(axes))
        yield Figure(f"{name}-by-sample", "box", heading, caption, samples, *axes, diverging=metric.correlation)
