"""How much evidence each sample holds, and which samples hold too little."""

import numpy as np

from decomix import _core
from decomix.estimation.alignment import UsedParts
from decomix.genes.levels import usual_levels
from decomix.methods.base import Method
from decomix.model.arrays import column_correlations, correlation, logarithms, varies
from decomix.model.estimates import Evidence
from decomix.model.names import Names, spread_rows
from decomix.model.table import Table, observed_mean, take_rows
from decomix.model.vocabulary import Floats, Indices

UNLIKE = "its values do not follow the levels that genes have in the other samples, so it is probably no sample"
NOISE = "its values do not follow the usual levels of genes, so it is probably no sample"
# Genes that mark no cell type have much the same order in all real samples: r is 0.3 to 0.99. In noise it is 0.
_LIKE = 0.6
_UNLIKE = 0.2
_FEWEST_GENES = 100
COMPARED_GENES = 1000
_GLANCED_GENES = 160


def count_evidence(known: UsedParts, rows: Indices, y: Floats, context: _core.Context) -> Evidence:
    """`rows` says which of the known genes each row of `y` is."""
    samples = y.shape[1]
    # In a joint fit a gene has a row in each omic.
    times = np.bincount(rows, minlength=len(known.genes))
    per_type = known.markers_among(times)
    measured = known.markers_among(times > 0)
    if not np.isnan(y.max(initial=0)):
        observed = np.broadcast_to(per_type[:, None], (len(per_type), samples))
        return Evidence(np.full(samples, len(y)), known.marker_counts, measured, observed)
    sets = [np.arange(len(y)), *(np.flatnonzero(column) for column in known.markers[rows].T)]
    counts = _core.set_means(y, sets, context)["counts"].astype(np.intp)
    return Evidence(counts[0], known.marker_counts, measured, counts[1:])


def unusable_samples(
    tables: list[Table], y: Floats, evidence: Evidence, method: Method, types: int, markers: Names
) -> dict[int, str]:
    """The reason for each sample that the method should not see."""
    reasons = {}
    if method.needs.matrix:
        for column in np.flatnonzero(evidence.genes < types).tolist():
            reasons[column] = f"{evidence.genes[column]} signature genes are too few to tell {types} cell types apart"
    if len(tables) == 1:
        # A glance at a few genes clears nearly every sample.
        for column in np.flatnonzero(~varies(y[:8].T, rounding=0)).tolist():
            if not varies(tables[0].values[:, column], rounding=0):
                reasons[column] = "all its values are equal"
        reasons = dict.fromkeys(_unlike_the_others(tables[0], markers), UNLIKE) | reasons
        if not method.needs.profiles:  # No fit will show it.
            reasons = dict.fromkeys(_unlike_any_tissue(tables[0]), NOISE) | reasons
    return reasons | dict.fromkeys(np.flatnonzero(evidence.genes == 0).tolist(), "no signature gene was observed")


def _unlike_the_others(table: Table, markers: Names) -> list[int]:
    """Columns of noise, coordinates or statistics in a table of abundances."""
    if not table.holds_abundances or len(table.samples) < 3:
        return []
    # A glance at fewer genes clears nearly every table.
    _, r, counts = _likeness(table, spread_rows(table.names, _GLANCED_GENES, without=markers))
    if ((r >= _LIKE) & (counts >= _FEWEST_GENES)).all():
        return []
    logs, r, counts = _likeness(table, spread_rows(table.names, COMPARED_GENES, without=markers))
    if not (judged := np.isfinite(r) & (counts >= _FEWEST_GENES)).any() or np.median(r[judged]) < _LIKE:
        return []
    # In a small cohort a column is a large part of the mean, so the least alike are judged against the others alone.
    doubtful = judged & (r < _LIKE)
    level = observed_mean(logs[:, ~doubtful], axis=1)
    return [
        column
        for column in np.flatnonzero(doubtful).tolist()
        if (both := np.isfinite(logs[:, column] + level)).sum() >= _FEWEST_GENES
        and correlation(logs[both, column], level[both]) < _UNLIKE
    ]


def _likeness(table: Table, rows: Indices) -> tuple[Floats, Floats, Indices]:
    """These rows' logarithms, each sample's correlation with their mean, and over how many genes."""
    logs = take_rows(table.values, rows)
    logs = logarithms(logs) if table.scale == "linear" else logs
    return logs, *column_correlations(logs, observed_mean(logs, axis=1)[:, None])


def _unlike_any_tissue(table: Table) -> list[int]:
    """The same where there are too few columns to compare them with each other."""
    if not table.holds_abundances or len(table.samples) > 2:
        return []
    rows, usual = usual_levels(table.names)
    logs = logarithms(table.values[rows]) if table.scale == "linear" else table.values[rows]
    return [
        column
        for column, (own, seen) in enumerate(zip(logs.T, np.isfinite(logs).T, strict=True))
        if seen.sum() >= 3 * _FEWEST_GENES and all(abs(correlation(own[seen], each[seen])) < 0.12 for each in usual.T)
    ]
