"""A table's genes as the analyses use them: in log2, level across samples, and with their gaps kept."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import Field

from decomix.analysis.options import BaseOptions
from decomix.data.load import load_table
from decomix.errors import InputError, listing
from decomix.estimates import Estimates
from decomix.inference.sample_names import match_samples
from decomix.model.notes import Note, info, warning
from decomix.model.table import Table, from_log2
from decomix.model.vocabulary import Flags, Floats, Indices, Source

# Enough to find a sample's level.
_LEVELLING_GENES = 3000
# With this many counts added, the bias of a logarithm is at most a tenth of its noise.
_COUNTS_ADDED = 5
_UNEQUAL_DEPTH = 1.5


class GeneOptions(BaseOptions):
    """How a table's genes are prepared."""

    normalize: bool = Field(default=True, description="Centre each sample on its median log ratio to the cohort.")


@dataclass(frozen=True, eq=False)
class LogExpression:
    table: Table
    # Genes x samples; NaN is a gap.
    logs: Floats
    # Added to linear values that include zeros.
    offset: float
    # At least two samples are above the gene's lowest value. Otherwise it is all gaps in `logs`.
    varies: Flags
    # Each gene's number of values.
    measured: Indices
    notes: tuple[Note, ...]

    @property
    def genes(self) -> pl.Series:
        return self.table.genes.alias("gene")


def log_expression(
    estimates: Estimates, source: Source | Table, samples: Indices, normalize: bool, sides: Indices | None = None
) -> LogExpression:
    """For these columns of the estimates, which may be on several `sides`. One that the table lacks is all gaps."""
    table = source if isinstance(source, Table) else load_table(source)
    table.refuse_ranks("an analysis of genes")
    names = [estimates.samples[column] for column in samples]
    match = match_samples(names, table.samples)
    if len(match.left) < 3:
        raise InputError(
            f"{table.source}: its samples ({listing(table.samples, 3)}) are not those of the estimates "
            f"({listing(names, 3)})"
        )
    columns = np.full(len(names), -1)
    columns[match.left] = match.right
    values = table.values.take(columns, axis=1)
    values[:, columns < 0] = np.nan
    varies = _above_lowest(values) >= 2
    # Zeros must stay zeros when a sample is centred, so log2(x + 1) is undone first.
    linear = table.scale == "linear" or table.pseudocount > 0
    offset = table.pseudocount
    notes = []
    if offset:
        from_log2(values, offset, out=values)
    if normalize:
        levels = _levels(values[varies], linear)
        values = np.divide(values, 2**levels, out=values) if linear else np.subtract(values, levels, out=values)
        notes.append(info("samples-centred", "Each sample was centred on its median log ratio to the cohort."))
    if linear:
        if not offset and (values <= 0).any():
            some = values[:: max(values.size // 200_000, 1)]
            offset = float(np.quantile(some[some > 0], 0.1)) if (some > 0).any() else 1.0
        if offset and sides is not None and (needed := _offset_for_depth(values, sides)) > offset:
            offset = needed
            said = "The groups were counted to unequal depths, so more was added before taking logarithms."
            notes.append(warning("depth-differs", said))
        if offset != table.pseudocount:
            said = f"The table has zeros, so {offset:.2g} was added before taking logarithms."
            notes.append(info("offset-added", said))
        values = np.log2(np.add(values.clip(0, out=values), offset, out=values), out=values)
    measured = (~np.isnan(values)).sum(axis=1)
    values[~varies] = np.nan
    return LogExpression(table, values, offset, varies, measured, tuple(notes))


def _offset_for_depth(values: Floats, sides: Indices) -> float:
    """A sample's least positive value is what one count is worth. 0 if that is much the same on all sides."""
    least = np.min(values, axis=0, where=values > 0, initial=np.inf)
    known = np.isfinite(least)
    worth = [np.median(least[known & (sides == side)]) for side in np.unique(sides[known])]
    return float(_COUNTS_ADDED * max(worth)) if max(worth) > _UNEQUAL_DEPTH * min(worth) else 0


def _above_lowest(values: Floats) -> Indices:
    return np.asarray((values > np.fmin.reduce(values, axis=1, keepdims=True)).sum(axis=1))


def _levels(values: Floats, linear: bool) -> Floats:
    """Each sample's median log ratio to the cohort, among the genes that are most often above their lowest value."""
    present = _above_lowest(values)
    rows = np.flatnonzero(present >= np.median(present)) if len(values) else present
    chosen = values[rows[:: len(rows) // _LEVELLING_GENES + 1]]
    logs = np.log2(np.where(chosen > 0, chosen, np.nan)) if linear else chosen
    ratios = logs - np.nanmean(logs, axis=1, keepdims=True)
    measured = ~np.isnan(ratios).all(axis=0)
    levels = np.zeros(values.shape[1])
    levels[measured] = np.nanmedian(ratios[:, measured], axis=0)
    return levels
