"""Estimates from protein against estimates from RNA, on the same samples."""

from dataclasses import replace
from typing import Any, Literal

import polars as pl
from pydantic import Field

from decomix._core import Context
from decomix.deconvolution.result import Deconvolution
from decomix.jobs.graph import Job, derived_seed
from decomix.jobs.grid import Entry, Grid
from decomix.signatures.tree import CellTree
from decomix.spec.base import MethodName
from decomix.spec.datasets import Tissue
from decomix.studies.base import Comparing, Metrics, entry_names, study
from decomix.studies.benchmark import Marked, distinct_notes, summary_frame, variant_notes
from decomix.studies.findings import Figure, Findings
from decomix.studies.pairs import Pair, paired
from decomix.studies.ranking import ranking, standing
from decomix.studies.scoring import (
    CORRELATIONS,
    Labelled,
    Rules,
    ScoreRows,
    all_scores,
    by_type,
    compared,
    overall,
    with_competitor,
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
        rules, marked = self.rules(grid), []
        entries = grid.entries(self)
        rna_entries = grid.entries(self.model_copy(update={"methods": self.rna_methods or self.methods}))
        for pair in paired(grid, self.pairs, self.own_datasets(grid)):
            for tissue in dict.fromkeys(self.tissues) or [None]:
                ending = f" ({tissue})" if len(self.tissues) > 1 else ""
                protein, rna = (
                    replace(grid.data(name, tissue), label=name + ending) for name in (pair.protein, pair.rna)
                )
                needs = [grid.estimates(protein, entry) for entry in entries]
                needs += [grid.estimates(rna, entry) for entry in rna_entries]
                cohort, seed = pair.label + ending, derived_seed(grid.experiment.seed, pair.label)
                arguments: dict[str, Any] = {
                    "entries": entries,
                    "rna_entries": rna_entries,
                    "rules": rules,
                    "seed": seed,
                }
                marked.append(
                    grid.graph.add(
                        "score", f"agreement in {cohort}", agree, needs, tolerant=True, cohort=cohort, **arguments
                    )
                )
        return self.conclude(grid, findings, marked, entries=entries, rules=rules)


def agree(
    context: Context,
    *results: Deconvolution | None,
    cohort: str,
    entries: list[Entry],
    rna_entries: list[Entry],
    rules: Rules,
    seed: int,
) -> Marked:
    proteins = {entry: result for entry, result in zip(entries, results, strict=False) if result}
    rnas = {entry: result for entry, result in zip(rna_entries, results[len(entries) :], strict=True) if result}
    tree, rows, summary = CellTree(rules.tree), ScoreRows(), []
    notes = dict.fromkeys(variant_notes(proteins | rnas))
    ranked: dict[Entry, tuple[Labelled, Labelled]] = {}
    for entry, protein in proteins.items():
        for rna_entry, rna in rnas.items():
            if rna_entry.signature != entry.signature:
                continue
            if not (cell_types := tree.meet(protein.cell_types, rna.cell_types, level=rules.level)):
                notes[
                    f"With {entry.signature}, {entry.method} and {rna_entry.method} have no cell type to compare."
                ] = None
                continue
            comparison = compared(protein, rna, tree, cell_types)
            notes |= dict.fromkeys(f"{cohort}: {note}" for note in comparison.notes)
            labels = {"dataset": cohort, **entry._asdict(), "rna_method": rna_entry.method}
            rows.compare(comparison, rules, context, **labels)
            values = {}
            for metric in rules.chosen_metrics():
                values[metric.name] = overall(comparison, metric, replace(rules, normalize=False), context)
                if metric.name in CORRELATIONS:
                    values[f"{metric.name}, normalised"] = overall(
                        comparison, metric, replace(rules, normalize=True), context
                    )
            summary.append(labels | values)
            if rna_entry == entry or entry not in ranked:
                ranked[entry] = (protein, rna)
    return Marked(rows.frame(), summary, standing(ranked, rules, seed, context), {}, tuple(notes))


def findings(context: Context, *results: Marked | None, study: str, entries: list[Entry], rules: Rules) -> Findings:
    marked = [each for each in results if each is not None]
    scores, summary = all_scores((each.rows for each in marked), study), summary_frame(marked)
    ranked = ranking([each.standing for each in marked if each.standing], rules, "its estimates from RNA")
    notes = (
        "A method is ranked against itself on RNA, or against the first RNA method if it was not run on RNA.",
        "Normalised: each sample was first divided by its sum over the compared types. That removes the overall "
        "immune level, on which scores agree easily.",
        *ranked.notes,
        *distinct_notes(marked),
    )
    figures = _figures(scores, summary, entries, rules) if len(summary) else []
    return Findings(
        study,
        "agreement",
        ranked.headline,
        scores,
        tuple(figures),
        ranked.board,
        ranked.measure,
        "agreement",
        {"summary": summary},
        notes=notes,
    )


def _figures(scores: pl.DataFrame, summary: pl.DataFrame, entries: list[Entry], rules: Rules) -> list[Figure]:
    measures = [name for name in summary.columns[4:] if summary[name].is_not_null().any()]
    means = summary.group_by("signature", "method", "rna_method", maintain_order=True).agg(pl.col(measures).mean())
    means = means.rename({"method": "protein method", "rna_method": "RNA method"})
    several = summary["dataset"].n_unique() > 1
    figures = [
        Figure(
            name,
            "heatmap",
            f"Protein against RNA: {name}",
            (
                "Across samples, averaged over cell types"
                if name.split(",")[0] in CORRELATIONS
                else "Averaged over samples"
            )
            + (" and cohorts." if several else "."),
            means,
            x="RNA method",
            y="protein method",
            color=name,
            panels="signature",
            diverging=name.split(",")[0] in CORRELATIONS,
        )
        for name in measures
    ]
    same = (
        pl.col("method") == pl.col("rna_method") if (summary["method"] == summary["rna_method"]).any() else pl.lit(True)
    )
    metric, names, caption = rules.metrics[0], entry_names(entries), "The same method on protein and on RNA."
    shown = f"{metric}, normalised" if rules.normalize and metric in CORRELATIONS else metric
    cohorts = summary.filter(same).rename({"dataset": "cohort"})
    figures.append(
        Figure(
            "by-cohort",
            "bars",
            f"{shown} in each cohort",
            caption,
            cohorts,
            "cohort",
            shown,
            "method",
            panels="signature",
        )
    )
    if len(types := by_type(scores.filter(same), metric, names)):
        types = types.group_by("competitor", "cell type", maintain_order=True).agg(pl.col(metric).mean())
        title = f"{metric} for each cell type"
        figures.append(
            Figure(
                "by-cell-type",
                "heatmap",
                title,
                caption,
                types,
                "cell type",
                "competitor",
                metric,
                diverging=metric in CORRELATIONS,
            )
        )
    for name in rules.metrics[:2]:
        samples = with_competitor(scores.filter(same, pl.col("sample").is_not_null(), metric=name), names).rename(
            {"value": name}
        )
        title = f"{name} for each sample, across cell types"
        figures.append(Figure(f"{name}-by-sample", "box", title, caption, samples, "method", name, "signature"))
    return figures
