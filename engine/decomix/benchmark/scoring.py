"""The scores of a comparison. Every table, figure and ranking takes its numbers from here.

A competitor gains nothing by not answering. Where it has gaps, it gets the worse of two scores: that of its answers,
discounted by the share that is missing; and that of its answers completed. They are completed with what it fitted and
withheld, or else with the most harmful values.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.benchmark.comparison import COMPARTMENTS, Comparison
from decomix.metrics import METRICS, Metric
from decomix.model.arrays import varies
from decomix.model.table import observed_mean
from decomix.model.tree import Extension
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.plugins.metrics import resolve
from decomix.plugins.model import PluginMetric
from decomix.plugins.packing import Plugin

NORMALISED = ", normalised"
# A study can have millions of rows, and a category takes a quarter of the room of a text. `as_text` turns them back.
SCORE_COLUMNS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("study", "dataset", "signature", "method", "metric", "cell_type"), pl.Categorical),
    "value": pl.Float64,
    **dict.fromkeys(("sample", "rna_method", "condition"), pl.Categorical),
    "level": pl.Float64,
    "replicate": pl.Int64,
    "reason": pl.Categorical,
}
WORST_CORRELATION = -1.0


@dataclass(frozen=True)
class Rules:
    """How a study compares."""

    metrics: list[str]
    tree: Extension = field(default_factory=dict)
    level: list[str] | None = None
    # Remove each sample's overall level before correlating.
    normalize: bool = False
    # Take errors on fractions of the whole sample as they are; None does so for purity and other partial evidence.
    absolute: bool | None = None
    own_metrics: Mapping[str, Plugin[PluginMetric] | str] = field(default_factory=dict)

    def chosen_metrics(self) -> list[Metric]:
        return [
            resolve(own) if isinstance(own := self.own_metrics.get(name), Plugin) else METRICS[name]
            for name in self.metrics
        ]

    def unscaled(self, comparison: Comparison) -> bool:
        if self.absolute is not None:
            return self.absolute
        return len(comparison.cell_types) == 1 or any(name in COMPARTMENTS for name in comparison.cell_types)

    def why_no_errors(self, comparison: Comparison) -> str | None:
        """Why the sides are not on one scale, so that their differences mean nothing."""
        if comparison.kind == "score":
            return "scores have no scale in common with fractions"
        if comparison.kind == "share" and self.unscaled(comparison):
            return "the truth holds fractions of the whole sample, and these are shares among the signature's types"
        return comparison.mismatch

    def why_undefined(self, comparison: Comparison, metric: Metric) -> str | None:
        if comparison.kind not in metric.kinds:
            return f"{metric.name} has no meaning for a {comparison.kind}"
        return None if "score" in metric.kinds else self.why_no_errors(comparison)

    def on_shares(self, comparison: Comparison, metric: Metric) -> bool:
        return metric.needs_shares or ("score" not in metric.kinds and not self.unscaled(comparison))

    def normalises(self, metric: Metric) -> bool:
        return self.normalize and "score" in metric.kinds and not metric.needs_shares

    def prepared(self, comparison: Comparison, metric: Metric) -> Comparison:
        """Both sides as the metric takes them."""
        if self.on_shares(comparison, metric):
            return comparison.as_shares()
        return comparison.normalised() if self.normalises(metric) else comparison

    def measure(self, metric: Metric) -> str:
        """The metric's title, and whether each sample's overall level is removed first."""
        return metric.title + NORMALISED if self.normalises(metric) else metric.title


@lru_cache
def worst_value(metric: Metric) -> float:
    """What no answer counts as: the score of a sample that is all of the wrong type."""
    if metric.higher_is_better:
        return WORST_CORRELATION
    value = metric.compute(np.array([[1.0], [0.0]]), np.array([[0.0], [1.0]]), Context(1))[0]
    return 1.0 if np.isnan(value) else float(value)


def discounted(values: Floats, share: Floats, higher_is_better: bool) -> Floats:
    """Scores on `share` of what was asked. The rest counts as a correlation of -1, or multiplies an error."""
    if higher_is_better:
        return np.asarray(share * values + (1 - share) * np.minimum(values, WORST_CORRELATION))
    return np.asarray(values / np.where(share > 0, share, np.nan))


def _worse(first: Floats, second: Floats, metric: Metric) -> Floats:
    return np.fmin(first, second) if metric.higher_is_better else np.fmax(first, second)


def mean_over_runs(values: Floats, metric: Metric) -> Floats:
    """The mean over the first axis, of datasets or replicates. NaN is a run that was not answered."""
    mean = observed_mean(values, axis=0)
    missing = np.isnan(values)
    if not missing.any():
        return mean
    given = discounted(mean, 1 - missing.mean(axis=0), metric.higher_is_better)
    completed = np.where(missing, worst_value(metric), values).mean(axis=0)
    return np.where(np.isnan(mean), np.nan, _worse(given, completed, metric))


def mean_over_types(values: Floats, sides: Comparison) -> Floats:
    """Types whose measured truth is constant do not count. NaN if nothing was answered."""
    counts = varies(sides.truth) | (sides.asked & np.isnan(sides.truth)).any(axis=1) | (not sides.measured)
    return observed_mean(values[counts & sides.answered.any()], axis=0)


class Scorer:
    """One comparison by one metric. `draws` has one resample of the samples in each row."""

    def __init__(self, comparison: Comparison, metric: Metric, rules: Rules, context: Context) -> None:
        self.sides = rules.prepared(comparison, metric)
        self._metric = metric
        self._context = context
        self._completed = _completed(comparison, metric, rules) if comparison.gaps.any() else None

    @cached_property
    def by_sample(self) -> Floats:
        """Over the types that were answered."""
        return self._metric.compute(self.sides.estimate, self.sides.truth, self._context)

    def by_type(self) -> Floats:
        """NaN for a type that is null or constant, whatever it counts as in the overall score."""
        if not self._metric.by_cell_type:
            return np.full(len(self.sides.cell_types), np.nan)
        given, counted = self._of_types
        return np.where(np.isnan(given), np.nan, counted)[:, 0]

    @cached_property
    def _of_types(self) -> tuple[Floats, Floats]:
        """Each type's score as it was answered, and as it counts."""
        given = self._across_samples(self.sides, None)
        return given, self._counted_types(given, None)

    def number(self) -> float | None:
        """The one number of a summary or a leaderboard."""
        value = float(self.overall()[0])
        return None if np.isnan(value) else value

    def overall(self, draws: Indices | None = None) -> Floats:
        """For each draw: a correlation averaged over types, an error over all values, a distance over samples."""
        metric = self._metric
        if metric.averaged_over_types and draws is None:
            return mean_over_types(self._of_types[1], self.sides)
        if metric.averaged_over_types:
            return mean_over_types(self._counted_types(self._across_samples(self.sides, draws), draws), self.sides)
        if draws is None:
            draws = np.arange(len(self.sides.samples))[None]
        given = self._over_all(self.sides, draws)
        scores = discounted(given, self.sides.share_answered(), metric.higher_is_better)
        if self._completed is None or not self.sides.answered.any():
            return scores
        return _worse(scores, self._over_all(self._completed, draws, gaps_are_worst=True), metric)

    def _across_samples(self, sides: Comparison, draws: Indices | None) -> Floats:
        """Cell types x draws."""
        compute = self._metric.compute
        if draws is None:
            values = compute(sides.estimate.T, sides.truth.T, self._context)[:, None]
        else:
            pairs = zip(sides.estimate, sides.truth, strict=True)
            values = np.stack([compute(mine[draws].T, theirs[draws].T, self._context) for mine, theirs in pairs])
        if self._metric.correlation:
            return np.where((varies(sides.estimate) & varies(sides.truth))[:, None], values, np.nan)
        return values

    def _counted_types(self, given: Floats, draws: Indices | None) -> Floats:
        metric = self._metric
        if metric.higher_is_better:
            # A constant answer has no correlation.
            given = np.nan_to_num(given)
        scores = discounted(given, self.sides.share_answered(axis=1)[:, None], metric.higher_is_better)
        if self._completed is None:
            return scores
        if metric.higher_is_better:
            scores = np.fmin(scores, _most_negative(given, self.sides, self._completed.truth))
        return _worse(scores, self._across_samples(self._completed, draws), metric)

    def _over_all(self, sides: Comparison, draws: Indices, gaps_are_worst: bool = False) -> Floats:
        compute = self._metric.compute
        if self._metric.by_cell_type:
            pairs = ((sides.estimate[:, draw], sides.truth[:, draw]) for draw in draws)
            return np.concatenate([compute(a.reshape(-1, 1), b.reshape(-1, 1), self._context) for a, b in pairs])
        values = self.by_sample if sides is self.sides else compute(sides.estimate, sides.truth, self._context)
        if gaps_are_worst:
            values = np.where(sides.gaps.any(axis=0), worst_value(self._metric), values)
        return observed_mean(values[draws].T, axis=0)


def _completed(comparison: Comparison, metric: Metric, rules: Rules) -> Comparison:
    """Prepared sides with the withheld values, and the other gaps at their most harmful. A distance's stay gaps."""
    known = comparison.disclosed or comparison
    sides = rules.prepared(known, metric)
    if not metric.by_cell_type:
        return sides
    gaps = known.gaps
    if rules.on_shares(comparison, metric) or rules.normalises(metric):
        # One missing amount leaves every share of its sample unknown.
        gaps = known.asked & gaps.any(axis=0)
    if not metric.higher_is_better:
        return replace(sides, estimate=np.where(gaps, 1.0, sides.estimate), truth=np.where(gaps, 0.0, sides.truth))
    truth = _opposing(sides.truth, sides.estimate, gaps & np.isnan(sides.truth))
    return replace(sides, estimate=_opposing(sides.estimate, truth, gaps), truth=truth)


def _most_negative(given: Floats, sides: Comparison, truth: Floats) -> Floats:
    """The lowest that any values in the gaps could make a negative correlation; NaN for a positive one."""
    with np.errstate(invalid="ignore", divide="ignore"):
        answered = _squares(np.where(sides.answered, truth, np.nan)) / _squares(truth)
        return np.where(given < 0, -np.sqrt(1 - answered * (1 - given**2)), np.nan)


def _squares(values: Floats) -> Floats:
    """Each row's sum of squares about its mean, as a column."""
    return np.asarray(np.nansum((values - observed_mean(values, axis=1)[:, None]) ** 2, axis=1, keepdims=True))


def _opposing(side: Floats, other: Floats, gaps: Flags) -> Floats:
    """Each gap a standard deviation below the type's lowest value where the other side is high, and the reverse."""
    deviation = np.sqrt(_squares(side) / np.maximum((~np.isnan(side)).sum(axis=1, keepdims=True), 1))
    low = np.fmin.reduce(side, axis=1, keepdims=True) - deviation
    high = np.fmax.reduce(side, axis=1, keepdims=True) + deviation
    return np.where(gaps, np.where(other > observed_mean(other, axis=1)[:, None], low, high), side)


def overall(comparison: Comparison, metric: Metric, rules: Rules, context: Context) -> float | None:
    """None where the metric is undefined."""
    return None if rules.why_undefined(comparison, metric) else Scorer(comparison, metric, rules, context).number()


def interval_coverage(comparison: Comparison, rules: Rules) -> dict[str, float] | None:
    """How many intervals there are, the share that hold the truth, and their median width."""
    if not comparison.limits or rules.why_no_errors(comparison):
        return None
    lower, upper = comparison.limits
    truth = comparison.truth
    if not rules.unscaled(comparison):
        # Gates leave out different cells in each study, so the truth is given the estimates' total.
        truth = comparison.as_shares().truth * np.where(comparison.answered, comparison.estimate, 0).sum(axis=0)
    given = ~np.isnan(lower + upper + truth)
    if not given.any():
        return None
    return {
        "intervals": int(given.sum()),
        "covered": float(((lower <= truth) & (truth <= upper))[given].mean()),
        "median width": float(np.median((upper - lower)[given])),
    }


class ScoreRows:
    """Collects the rows of `scores.tsv`."""

    def __init__(self) -> None:
        self._columns: dict[str, list[Any]] = {name: [] for name in SCORE_COLUMNS}

    def add(self, values: Floats, why_null: str | Sequence[str], **labels: Any) -> None:
        """A label is one value for all the rows, or a tuple with one for each."""
        numbers = [None if value != value else value for value in values.tolist()]
        reasons = [why_null] * len(numbers) if isinstance(why_null, str) else why_null
        labels["value"] = tuple(numbers)
        labels["reason"] = tuple(
            None if value is not None else why for value, why in zip(numbers, reasons, strict=True)
        )
        for name, column in self._columns.items():
            label = labels.get(name)
            column.extend(label if isinstance(label, tuple) else [label] * len(numbers))

    def compare(
        self, comparison: Comparison, rules: Rules, context: Context, per_sample: bool = True, **labels: Any
    ) -> dict[str, float | None]:
        """Add every metric for each type and each sample, and return its overall value.

        Without `per_sample`, a distance adds its mean.
        """
        summary: dict[str, float | None] = {}
        for metric in rules.chosen_metrics():
            where = labels | {"metric": metric.name}
            if reason := rules.why_undefined(comparison, metric):
                summary[metric.name] = None
                self.add(np.array([np.nan]), reason, **where)
                continue
            scorer = Scorer(comparison, metric, rules, context)
            summary[metric.name] = scorer.number()
            sides = scorer.sides
            if metric.by_cell_type:
                self.add(scorer.by_type(), _why_null(sides, axis=1), cell_type=sides.cell_types, **where)
            if per_sample:
                self.add(scorer.by_sample, _why_null(sides, axis=0), sample=sides.samples, **where)
            elif not metric.by_cell_type:
                self.add(np.array([summary[metric.name]], dtype=float), "undefined in every sample", **where)
        return summary

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._columns, schema=SCORE_COLUMNS)


def _why_null(sides: Comparison, axis: int) -> list[str]:
    reasons = ("the method gave no estimate, or nothing was measured", "too few values", "one side is constant")
    return [reasons[count] for count in np.minimum(sides.answered.sum(axis=axis), 2).tolist()]


def all_scores(frames: Iterable[pl.DataFrame], study: str) -> pl.DataFrame:
    return pl.concat([ScoreRows().frame(), *frames]).with_columns(study=pl.lit(study, pl.Categorical))
