"""Two sets of estimates on their shared cell types and samples, and the scores between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.data.samples import match_samples
from decomix.errors import InputError, listing
from decomix.jobs.tasks import Extension
from decomix.metrics import METRICS, Metric
from decomix.metrics.base import paired_shares
from decomix.plugins.metrics import resolve
from decomix.plugins.model import PluginMetric
from decomix.plugins.packing import Plugin
from decomix.signatures.tree import CellTree
from decomix.vocabulary import Floats, Kind

CORRELATIONS = ("pearson", "spearman")
SCORE_COLUMNS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("study", "dataset", "signature", "method", "metric", "cell_type"), pl.String),
    "value": pl.Float64,
    **dict.fromkeys(("sample", "rna_method", "condition"), pl.String),
    "level": pl.Float64,
    "replicate": pl.Int64,
    "reason": pl.String,
}


class Labelled(Protocol):
    @property
    def cell_types(self) -> Sequence[str]: ...
    @property
    def samples(self) -> Sequence[str]: ...
    @property
    def values(self) -> Floats: ...


@dataclass(frozen=True)
class Rules:
    """How a study compares."""

    metrics: list[str]
    tree: Extension = field(default_factory=dict)
    level: list[str] | None = None
    # Divide each sample by its sum before correlating too.
    normalize: bool = False
    # Take errors on fractions of the whole sample as they are.
    absolute: bool = False
    own_metrics: Mapping[str, Plugin[PluginMetric] | str] = field(default_factory=dict)

    def chosen_metrics(self) -> list[Metric]:
        return [
            resolve(own) if isinstance(own := self.own_metrics.get(name), Plugin) else METRICS[name]
            for name in self.metrics
        ]


@dataclass(frozen=True, eq=False)
class Comparison:
    cell_types: tuple[str, ...]
    samples: tuple[str, ...]
    # Cell types x samples.
    estimate: Floats
    yardstick: Floats
    # `score` if either side is one.
    kind: Kind
    notes: tuple[str, ...] = ()

    def as_shares(self) -> "Comparison":
        """Each sample divided by its sum over the types that both sides have for it."""
        estimate, yardstick = paired_shares(self.estimate, self.yardstick)
        return replace(self, estimate=estimate, yardstick=yardstick)

    def for_metric(self, metric: Metric, rules: Rules) -> "Comparison":
        needs_units = "score" not in metric.kinds
        as_they_are = rules.absolute and self.kind == "fraction" if needs_units else not rules.normalize
        return self if as_they_are else self.as_shares()


def compared(estimate: Labelled, yardstick: Labelled, tree: CellTree, cell_types: Sequence[str]) -> Comparison:
    match = match_samples(estimate.samples, yardstick.samples)
    if not len(match.left):
        raise InputError(
            f"no sample is on both sides: {listing(estimate.samples, 3)} against {listing(yardstick.samples, 3)}"
        )
    # `ks` depends on the order of the types.
    ordered = tuple(sorted(cell_types))
    kind: Kind = "score" if getattr(yardstick, "kind", None) == "score" else getattr(estimate, "kind", "fraction")
    return Comparison(
        ordered,
        tuple(estimate.samples[column] for column in match.left),
        tree.totals(ordered, estimate.cell_types, estimate.values[:, match.left]),
        tree.totals(ordered, yardstick.cell_types, yardstick.values[:, match.right]),
        kind,
        tuple(match.notes),
    )


def overall(comparison: Comparison, metric: Metric, rules: Rules, context: Context) -> float | None:
    """One number: a correlation averaged over types, an error over all values, a distance averaged over samples."""
    if comparison.kind not in metric.kinds:
        return None
    sides = comparison.for_metric(metric, rules)
    a, b = sides.estimate, sides.yardstick
    if metric.by_cell_type:
        a, b = (a.T, b.T) if metric.higher_is_better else (a.reshape(-1, 1), b.reshape(-1, 1))
    values = np.asarray(metric.compute(a, b, context), dtype=float)
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else None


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
    ) -> None:
        """Every metric, for each cell type and each sample. Without `per_sample`, a distance gives its mean."""
        for metric in rules.chosen_metrics():
            if comparison.kind not in metric.kinds:
                self.add(
                    np.array([np.nan]),
                    f"{metric.name} has no meaning for a {comparison.kind}",
                    metric=metric.name,
                    **labels,
                )
                continue
            sides = comparison.for_metric(metric, rules)
            a, b = sides.estimate, sides.yardstick
            if metric.by_cell_type:
                why = _why_null(a.T, b.T)
                self.add(
                    metric.compute(a.T, b.T, context), why, metric=metric.name, cell_type=sides.cell_types, **labels
                )
            if per_sample:
                self.add(
                    metric.compute(a, b, context), _why_null(a, b), metric=metric.name, sample=sides.samples, **labels
                )
            elif not metric.by_cell_type:
                value = np.array([overall(comparison, metric, rules, context)], dtype=float)
                self.add(value, "undefined in every sample", metric=metric.name, **labels)

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._columns, schema=SCORE_COLUMNS)


def _why_null(a: Floats, b: Floats) -> list[str]:
    pairs = (~(np.isnan(a) | np.isnan(b))).sum(axis=0)
    return [
        "one side is constant, negative or all zero" if count > 1 else "too few values on both sides" for count in pairs
    ]


def all_scores(frames: Iterable[pl.DataFrame], study: str) -> pl.DataFrame:
    return pl.concat([ScoreRows().frame(), *frames]).with_columns(study=pl.lit(study))
