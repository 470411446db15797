"""How the cell types follow a measurement, such as purity or a count of CD3 cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from decomix.analysis import sentences
from decomix.analysis.depth import Equalise, at_equal_depth
from decomix.analysis.design import Design, comparison_of
from decomix.analysis.linear import LinearFit, q_values
from decomix.analysis.options import DesignOptions
from decomix.analysis.ranks import ranks_of
from decomix.analysis.relatives import down_the_tree
from decomix.analysis.sentences import Citations
from decomix.analysis.unfitted import with_sensitivity
from decomix.data.annotations import Variable, numbers
from decomix.estimates import Estimates
from decomix.figures.composition import shown
from decomix.figures.findings import Figure, Findings
from decomix.model.arrays import varies
from decomix.model.composition import CONSTANT
from decomix.model.notes import info
from decomix.model.validation import amended
from decomix.model.vocabulary import Floats

# Up to this many samples, the t distribution is too rough.
_MOST_EXACT = 8
_SHOWN = ("cell_type", "annotation", "spearman", "lower", "upper", "p", "q", "relative_q", "pearson", "samples")


@dataclass(frozen=True, eq=False)
class Correlations:
    """How the cell types follow one annotation.

    Attributes:
        table: One row a type, total or state: `annotation`, `spearman`, `p`, `q`, `lower`, `upper`, `pearson`; the
            test against its relatives and `finding`, as in `Groups`; `samples`, `total`, `state` and `reason`.
        design: The samples, the annotation and the covariates.
    """

    table: pl.DataFrame
    design: Design

    def methods(self, cite: Citations) -> str:
        design = self.design
        clustered = design.model.patients is not None
        errors = f", with sandwich standard errors over {sentences.independent(design)}" if clustered else ""
        return (
            f"Estimates were compared by Spearman's {_partial(design)}correlation with "
            f"{sentences.terms(design, cite)}{errors}.{sentences.safeguards(design)}"
        )


def correlate(estimates: Estimates, column: str, **options: object) -> Correlations:
    """Spearman's correlation of each cell type and total with an annotation.

    Args:
        estimates: With the samples' annotations.
        column: An annotation that holds numbers.
        **options: Keys of `DesignOptions`. With patients, batches or covariates, it is a partial correlation.
    """
    return correlations_of(estimates, amended(DesignOptions, None, options, "correlate"), column)


def correlations_of(
    estimates: Estimates, options: DesignOptions, column: str, equalised: Equalise = at_equal_depth
) -> Correlations:
    measured = numbers(estimates, column)
    return with_sensitivity(estimates, lambda each: _correlated(equalised(comparison_of(each, options, measured))))


def _correlated(design: Design) -> Correlations:
    rows = design.rows

    def test(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        spearman, p, _ = _spearmans(values, design.doubt(values, errors), design)
        return spearman[:, None], p

    spearman, p, df = _spearmans(rows.values, design.doubt(rows.transformed(), rows.errors), design)
    pearson = _partial_correlation(design.model.fit(design.averaged(rows.values))) + 0 * p
    with np.errstate(divide="ignore", invalid="ignore"):
        # Bonett and Wright's standard error of Fisher's z.
        centre = np.arctanh(spearman)
        margin = 1.96 * np.sqrt((1 + spearman**2 / 2) / (df - 1))
        lower = np.tanh(centre - margin)
        upper = np.tanh(centre + margin)
    table = rows.frame(
        annotation=pl.Series([design.by.name] * len(p)),
        spearman=spearman,
        p=p,
        q=q_values(p),
        lower=lower,
        upper=upper,
        pearson=pearson,
        **down_the_tree(rows, spearman[:, None], p, test),
        samples=pl.Series((~np.isnan(rows.values)).sum(axis=1)),
    )
    return Correlations(table.with_columns(rows.reasons(p)), design)


def _spearmans(values: Floats, doubts: Floats, design: Design) -> Floats:
    """For each row the correlation, its p-value and its degrees of freedom."""
    return np.array([_spearman(*each, design) for each in zip(design.averaged(values), doubts, strict=True)]).T


def _spearman(values: Floats, doubt: float, design: Design) -> tuple[float, float, float]:
    if not varies(values, beyond=CONSTANT):
        return np.nan, np.nan, np.nan
    known = ~np.isnan(values)

    def ranks(of: Floats) -> Floats:
        return ranks_of(np.where(known, of, np.nan))

    def ranked(each: Variable) -> Variable:
        if each.levels:
            return each
        return Variable(each.name, np.nan_to_num(ranks(design.averaged(each.values[None])[0]))[design.units])

    by = ranked(design.by)
    model = replace(design, tested=by.columns(), adjusted=tuple(map(ranked, design.adjusted))).model
    fit = model.fit(ranks(values)[None])
    spearman = float(_partial_correlation(fit)[0])
    df = fit.residual_df[0]
    if np.isnan(spearman):
        return np.nan, np.nan, df
    least = np.array([doubt * np.nanvar(ranks(values))])
    doubted = least[0] > np.nan_to_num(fit.variance[0])
    fit = replace(fit, variance=np.fmax(fit.variance, least), sandwich=np.fmax(fit.sandwich, doubted))
    # Ranks bound what one sample can do, so the sandwich is needed only for a patient's several.
    p = (model.tests(fit) if model.patients is None else model.welch_tests(fit)).p[0]
    if known.sum() <= _MOST_EXACT and not _partial(design):
        exact = _exact_p(ranks(values)[known], by.values[design.firsts][known])
        return spearman, np.fmax(exact, p) if doubted else exact, df
    # No order is less likely than any other, however perfect the correlation.
    return spearman, np.fmax(p, 2 * math.exp(-math.lgamma(df + 3))), df


def _partial(design: Design) -> str:
    return "partial " if design.covariates or design.model.patients is not None else ""


def _partial_correlation(fit: LinearFit) -> Floats:
    total = fit.explained + np.nan_to_num(fit.variance) * fit.free
    known = (fit.tested_df > 0) & (fit.free > 0) & (total > 0)
    return np.asarray(np.sign(fit.coefficients[:, 0]) * np.sqrt(fit.explained / np.where(known, total, np.nan)))


def _exact_p(first: Floats, second: Floats) -> float:
    """Over every order of the samples. The first order is the one observed."""
    products = np.abs(np.array(list(permutations(first - first.mean()))) @ second)
    return float((products >= products[0] - 1e-9).mean())


def correlations_section(results: Sequence[Correlations]) -> Findings:
    table = pl.concat((each.table for each in results), how="diagonal")
    notes = [note for each in results for note in (*each.design.notes, *sentences.untested(each.table))]
    if results[0].design.rows.parts:
        caution = "The parts of a sample sum to one, so whatever follows the largest part must run against the rest."
        notes.append(info("parts-sum-to-one", caution))
    return Findings(
        "correlations",
        "correlations",
        " ".join(map(_sentence, results)),
        figures=tuple(map(_scatter, results)),
        tables={"tests": sentences.by_evidence(table).select(_SHOWN)},
        files={"correlations": table} | sentences.tested_estimates(results[0].design),
        notes=tuple(dict.fromkeys(notes)),
    )


def _sentence(result: Correlations) -> str:
    name = result.design.by.name

    def clause(row: dict[str, Any]) -> sentences.Clause:
        amount = sentences.amount(result.design, row["cell_type"], row["spearman"])
        return (
            f"higher {name} goes with",
            f"{amount} (Spearman {row['spearman']:.2f}, {sentences.chance(row['q'])})",
            "",
        )

    return sentences.headline(result.table, f"correlates with {name}", clause)


def _scatter(result: Correlations) -> Figure:
    design = result.design
    annotation = shown(result.design.by)
    evidence = [
        "" if q is None else f"\N{GREEK SMALL LETTER RHO} = {value:.2f}, {sentences.chance(q)}"
        for value, q in result.table.select("spearman", "q").iter_rows()
    ]
    data, leading = sentences.panel_rows(design, result.table, evidence, annotation)
    partial = _partial(design)
    return Figure(
        design.by.name,
        "scatter",
        f"Cell types against {design.by.name}",
        f"Each point is a sample; \N{GREEK SMALL LETTER RHO} is Spearman's {partial}correlation.",
        data,
        annotation.name,
        design.estimates.measure,
        "cell type",
        panels="cell type",
        axis="plain" if design.estimates.kind == "score" else "percent",
        note="evidence",
        leading=leading,
    )
