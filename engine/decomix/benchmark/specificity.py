"""Whether an estimate knows its own cell type, or only how inflamed a sample is."""

import numpy as np

from decomix.benchmark.comparison import COMPARTMENTS, Comparison
from decomix.model.arrays import varies
from decomix.model.tree import CellTree
from decomix.model.vocabulary import Floats

# Degrees of freedom that a regression must leave for its residuals to mean anything.
FEWEST_LEFT = 3
# A residual with less of the variance than this is rounding.
NOTHING_LEFT = 1e-12


def specific(comparison: Comparison, baseline: Comparison, tree: CellTree, ranks: bool) -> Floats:
    """For each type, the partial correlation of estimate and truth given the overall immune level.

    That level is the baseline's answer together with the truth's own sum over the immune types, so that neither the
    baseline nor a better measure of the same thing has any specific part. NaN is too few samples.
    """
    immune = [name for name in comparison.cell_types if "leukocyte" in tree.lineage(name)]
    parts = immune or [name for name in comparison.cell_types if name not in COMPARTMENTS]
    total = [np.nansum(comparison.truth[np.isin(comparison.cell_types, parts)], axis=0)] if len(parts) > 1 else []
    levels = [baseline.estimate] if baseline.measured else [baseline.estimate, baseline.truth]
    found = np.full(len(comparison.cell_types), np.nan)
    for row, sides in enumerate(zip(comparison.estimate, comparison.truth, *levels, strict=True)):
        columns = _complete(np.vstack([*sides, *total]))
        if columns.shape[1] > len(columns) - 2 + FEWEST_LEFT:
            left, _ = _residuals(_ranked(columns) if ranks else columns, explained=2)
            variances = (left**2).sum(axis=1)
            found[row] = left[0] @ left[1] / np.sqrt(variances.prod()) if variances.min() > NOTHING_LEFT else 0
    return found


def spillover(comparison: Comparison, ranks: bool) -> Floats:
    """For each type, the share of its estimate's variance that the other types explain beyond its own truth.

    This is a gain in adjusted R squared, which stays defined where the true fractions add up to 1.
    """
    found = np.full(len(comparison.cell_types), np.nan)
    known = np.flatnonzero(2 * (~np.isnan(comparison.truth)).sum(axis=1) > len(comparison.samples))
    if len(known) < 2:
        return found
    for row in known:
        columns = _complete(np.vstack([comparison.estimate[row], comparison.truth[[row, *known[known != row]]]]))
        if columns.shape[1] > len(known) + FEWEST_LEFT and varies(columns[:1])[0]:
            columns = _ranked(columns) if ranks else columns
            found[row] = np.clip(_unexplained(columns[:2]) - _unexplained(columns), 0, 1)
    return found


def _complete(rows: Floats) -> Floats:
    return np.asarray(rows[:, ~np.isnan(rows).any(axis=0)])


def _ranked(rows: Floats) -> Floats:
    """Ties share their mean rank."""
    pairs = zip(np.sort(rows), rows, strict=True)
    twice = [ordered.searchsorted(row, "left") + ordered.searchsorted(row, "right") + 1 for ordered, row in pairs]
    return np.where(varies(rows)[:, None], np.divide(twice, 2), 0)


def _residuals(rows: Floats, explained: int) -> tuple[Floats, int]:
    """The first rows, scaled to a sum of squares of 1, after regression on the others; and the freedom left."""
    centred = (rows - rows.mean(axis=1, keepdims=True)) * varies(rows)[:, None]
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.finfo(float).tiny)
    targets = scaled[:explained].T
    design = scaled[explained:].T
    coefficients, _, rank, _ = np.linalg.lstsq(design, targets, rcond=1e-8)
    return (targets - design @ coefficients).T, len(design) - 1 - int(rank)


def _unexplained(rows: Floats) -> float:
    left, freedom = _residuals(rows, explained=1)
    return float((left**2).sum() * (rows.shape[1] - 1) / freedom)
