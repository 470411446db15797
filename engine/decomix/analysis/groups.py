"""Which cell types differ between groups of samples, or follow a number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from decomix.analysis import sentences
from decomix.analysis.depth import Equalise, at_equal_depth
from decomix.analysis.design import Design, groups_design
from decomix.analysis.linear import FDR, Tests, q_values
from decomix.analysis.options import GroupOptions
from decomix.analysis.ranks import friedman, kruskal_wallis, rank_sum_p, signed_rank_p
from decomix.analysis.relatives import down_the_tree
from decomix.analysis.sentences import Citations
from decomix.analysis.unfitted import with_sensitivity
from decomix.estimates import Estimates
from decomix.figures.composition import box_caption, shown
from decomix.figures.findings import Figure, Findings
from decomix.model.arrays import varies
from decomix.model.notes import guess
from decomix.model.table import observed_mean
from decomix.model.validation import amended
from decomix.model.vocabulary import Floats


@dataclass(frozen=True, eq=False)
class Groups:
    """How the cell types differ between groups.

    Attributes:
        table: One row a type, total or state: `effect`, `p`, `q`, `lower`, `upper` and `contrast`, against all other
            cells; `relative_p` and `relative_q`, `against` its relatives; whether it is a `finding`; `model_p`, which
            assumes equal variances and exact estimates; `rank_p`, `samples`, each group's mean, `total`, `state` and
            `reason`.
        pairwise: For more than two groups, every pair of them, and for a formula's term its contrasts; otherwise None.
        design: The samples, groups and covariates.
    """

    table: pl.DataFrame
    pairwise: pl.DataFrame | None
    design: Design

    def methods(self, cite: Citations) -> str:
        design = self.design
        return (
            f"A linear model related {sentences.tested_value(design, cite)} to {sentences.terms(design, cite)}. Each "
            f"variance was a leverage-corrected sandwich estimate over {sentences.independent(design)}, but at least "
            f"half of the model's own, with Satterthwaite's degrees of freedom{cite('sandwich')}."
            f"{sentences.safeguards(design)}"
        )


def compare_groups(estimates: Estimates, by: str | None = None, **options: object) -> Groups:
    """Test each cell type, total and state for a difference between groups.

    Fractions and shares are tested as the log2 ratio of a type to the other cells, and again to its relatives, by a
    linear model that assumes no equal variances. Scores are tested in standard deviations.

    Args:
        estimates: With the samples' annotations.
        by: The annotation that gives the groups. If it is a measurement, the effect is the slope per SD.
        **options: Further keys of `GroupOptions`, such as `patient`, `adjust`, or `design` and `test`.

    Raises:
        InputError: A column is unknown, a group has one patient, or a covariate is confounded with the groups.
    """
    return groups_of(estimates, amended(GroupOptions, None, {"by": by, **options}, "compare_groups"))


def groups_of(estimates: Estimates, options: GroupOptions, equalised: Equalise = at_equal_depth) -> Groups:
    return with_sensitivity(estimates, lambda each: _compared(equalised(groups_design(each, options))))


def _compared(design: Design) -> Groups:
    rows = design.rows
    names, weights = design.every_contrast
    model = replace(design.model, contrasts=weights)

    def test(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        fit = design.model.fit(design.averaged(values)).at_least(design.least_variance(errors))
        return fit.coefficients @ model.tested.T, design.model.welch_tests(fit).p

    responses = design.averaged(rows.transformed())
    fit = model.fit(responses)
    tests = model.welch_tests(fit.at_least(design.least_variance(rows.errors)))
    p = tests.p
    contrast = tests.clearest(len(design.contrasts))
    effect, lower, upper = tests.interval(contrast, len(design.contrasts))
    values = design.averaged(rows.values)
    means = {
        f"mean: {level}": observed_mean(values[:, design.sides == index], axis=1)
        for index, level in enumerate(design.by.levels)
    }
    table = rows.frame(
        effect=effect,
        p=p,
        q=q_values(p),
        lower=lower,
        upper=upper,
        contrast=pl.Series(names).gather(contrast).set(pl.Series(np.isnan(p)), None),
        **down_the_tree(rows, fit.coefficients @ model.tested.T, p, test),
        plain_q=q_values(p),
        model_p=model.tests(fit).p,
        rank_p=np.array([rank_test(each, design) for each in values]) + 0 * p,
        samples=pl.Series((~np.isnan(rows.values)).sum(axis=1)),
        **means,
    )
    pairwise = _pairwise(design, tests, names) if len(names) > 1 else None
    outliers = design.outliers(model.noise(responses[~rows.is_total]), "cell types")
    design = replace(design, notes=(*design.notes, *outliers))
    return Groups(table.with_columns(rows.reasons(p)), pairwise, design)


def _pairwise(design: Design, tests: Tests, names: Sequence[str]) -> pl.DataFrame:
    frames = []
    for index, name in enumerate(names):
        effect, lower, upper = tests.interval(index)
        frame = design.rows.frame(effect=effect, p=tests.contrast_p[:, index], lower=lower, upper=upper)
        frames.append(frame.insert_column(1, pl.lit(name).alias("contrast")))
    table = pl.concat(frames)
    return table.insert_column(4, pl.Series("q", q_values(table["p"].to_numpy()), nan_to_null=True))


def epsilon_squared(groups: Sequence[Floats]) -> float:
    """The share of the variance in rank that lies between groups: Kruskal and Wallis's H over n - 1."""
    if len(groups) < 2 or not varies(values := np.concatenate(groups), rounding=0):
        return np.nan
    return kruskal_wallis(groups) / (len(values) - 1)


def rank_test(values: Floats, design: Design) -> float:
    """The p-value of Wilcoxon's, Kruskal and Wallis's or Friedman's test, as R gives it, from one value an observation.

    Covariates play no part.
    """
    from scipy.special import chdtrc

    known = ~np.isnan(values)
    count = len(design.by.levels)
    partly_paired = design.patients_recur and not design.paired
    if not (count and design.is_plain) or partly_paired or not varies(values, rounding=0):
        return np.nan
    groups = [values[known & (design.sides == level)] for level in range(count)]
    if not design.paired:
        groups = [group for group in groups if len(group)]
        if len(groups) != 2:
            return float(chdtrc(len(groups) - 1, kruskal_wallis(groups))) if len(groups) > 2 else np.nan
        return rank_sum_p(*groups)
    matched = np.full((count, design.unit_patients.max() + 1), np.nan)
    matched[design.sides, design.unit_patients] = values
    matched = matched[:, ~np.isnan(matched).any(axis=0)]
    if not varies(matched.T, rounding=0).any():
        return np.nan
    return float(chdtrc(count - 1, friedman(matched))) if count > 2 else signed_rank_p(matched[1] - matched[0])


def groups_section(groups: Groups) -> Findings:
    table = groups.table
    design = groups.design
    by = design.by
    if by.levels:
        sizes = sentences.in_prose(f"{level} ({size:,})" for level, size in zip(by.levels, by.sizes, strict=True))
        paired = f", paired by {design.pairs.name}" if design.pairs else ""
        notes = [guess("groups-read", f"The groups are {sizes}{paired}.")]
    else:
        notes = [guess("measurement-read", f"{by.name} was taken as a measurement, and not as the names of groups.")]
    verb = "differs by" if by.levels or not design.is_plain else "follows"
    headline = sentences.headline(table, f"{verb} {sentences.subject(design)}", lambda row: _clause(row, groups))
    columns = "cell_type", "contrast", "effect", "lower", "upper", "p", "q", "relative_q", "^mean: .*$"
    files = {"groups": table} | ({} if groups.pairwise is None else {"pairwise": groups.pairwise})
    return Findings(
        "groups",
        "groups",
        headline,
        figures=(_boxes(groups), _forest(groups)) if by.levels else (_forest(groups),),
        tables={"tests": sentences.by_evidence(table).select(columns)},
        files=files | sentences.tested_estimates(design),
        notes=(*notes, *design.notes, *sentences.untested(table)),
    )


def _clause(row: dict[str, Any], groups: Groups) -> sentences.Clause:
    design = groups.design
    by = design.by
    name = row["cell_type"]
    evidence = sentences.chance(row["q"])
    if not design.is_plain:
        found = f"{sentences.cells(design, name)} ({row['contrast']}: {row['effect']:+.2f}, {evidence})"
        return f"there is an effect of {sentences.subject(design)} on", found, ""
    if not by.levels:
        return f"higher {by.name} goes with", f"{sentences.amount(design, name, row['effect'])} ({evidence})", ""
    level, others, direction = _standing_out(row, groups)
    if design.estimates.kind != "score":
        values = design.averaged(design.rows.values)[design.rows.names.index(name)]
        sides = (values[np.isin(design.sides, side) & ~np.isnan(values)] for side in ([level], others))
        own, rest = (float(np.median(side)) for side in sides)
        # With covariates or pairs, the plain medians can point the other way.
        if (own - rest) * direction > 0 and sentences.percent(own) != sentences.percent(rest):
            evidence = f"median {sentences.percent(own)} against {sentences.percent(rest)}, {evidence}"
    named = sentences.in_prose(by.levels[other] for other in others)
    than = "all the others" if len(others) == len(by.levels) - 1 > 2 else named
    return (
        f"{by.levels[level]} samples have",
        f"{sentences.amount(design, name, direction)} ({evidence})",
        f"than {than}",
    )


def _standing_out(row: dict[str, Any], groups: Groups) -> tuple[int, list[int], float]:
    """The group that differs from the most others in one direction, those others, and the direction."""
    if groups.pairwise is None:
        return 1, [0], row["effect"]
    count = len(groups.design.by.levels)
    pairs = groups.pairwise.filter(cell_type=row["cell_type"])
    p = pairs["p"].fill_null(1).to_numpy().clip(1e-300)
    evidence = np.zeros((count, count))
    clear = p <= max(FDR, p.min())
    evidence[np.triu_indices(count, 1)] = np.sign(pairs["effect"].fill_null(0).to_numpy()) * np.log(p) * clear
    evidence -= evidence.T
    sides = np.array([evidence.clip(0), (-evidence).clip(0)])
    # Where two do equally well, it is not the baseline that is said to differ.
    scores = sides.sum(axis=2) + 1e-6 * np.arange(count)
    lower, level = np.unravel_index(scores.argmax(), scores.shape)
    return int(level), np.flatnonzero(sides[lower, level]).tolist(), -1 if lower else 1


def _forest(groups: Groups) -> Figure:
    design = groups.design
    effect = "difference in " + ("log2 ratio to other cells" if design.rows.parts else "score, in SD")
    title = f"Effects of {sentences.subject(design)}"
    caption = "With 95% intervals."
    data = groups.table.drop_nulls("p").rename({"cell_type": "cell type", "effect": effect})
    evidence = pl.Series("evidence", map(sentences.chance, data["q"]), pl.String)
    if len(design.contrasts) > 1:
        caption += " Each row names its contrast: the one with the strongest evidence."
        evidence += ", " + data["contrast"]
    else:
        title += f": {design.contrasts[0]}"
    data = data.with_columns(evidence)
    return Figure(
        "effects", "forest", title, caption, data, effect, "cell type", note="evidence", interval=("lower", "upper")
    )


def _boxes(groups: Groups) -> Figure:
    design = groups.design
    fractions = design.estimates.kind != "score"
    group = shown(design.by)
    pairs = [shown(design.pairs)] if design.pairs else []
    evidence = [sentences.chance(q) for q in groups.table["q"]]
    data, leading = sentences.panel_rows(design, groups.table, evidence, group, *pairs)
    return Figure(
        "boxes",
        "points",
        f"Cell types by {design.by.name}",
        box_caption(scores=not fractions),
        data,
        group.name,
        design.estimates.measure,
        panels="cell type",
        axis="percent" if fractions else "plain",
        note="evidence",
        links=pairs[0].name if pairs else None,
        leading=leading,
        pairs=_pairs(groups),
    )


def _pairs(groups: Groups) -> tuple[tuple[str, str, str, str], ...]:
    """For brackets: each type's pairs of groups, with their q-values. An interaction compares no two boxes."""
    if not groups.design.is_plain:
        return ()
    ends = {f"{second} vs {first}": (first, second) for first, second in combinations(groups.design.by.levels, 2)}
    table = groups.table if groups.pairwise is None else groups.pairwise
    rows = sentences.by_evidence(table).select("cell_type", "contrast", "q").iter_rows()
    return tuple((name, *ends[contrast], sentences.chance(q)) for name, contrast, q in rows)
