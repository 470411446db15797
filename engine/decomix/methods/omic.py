"""One table as a method sees it: on the scale that the method declared, and over the problem's samples."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from decomix.model.names import Names, positions
from decomix.model.table import Table, from_log2, take_rows
from decomix.model.vocabulary import Flags, Floats, Indices


@dataclass(frozen=True)
class Measured:
    """Those of some genes that a table has: which of them, their rows in the table, and their values."""

    found: Indices
    rows: Indices
    values: Floats


@dataclass(frozen=True)
class WholeTable:
    values: Floats
    # Where this omic's rows of `Problem.y` stand in it.
    rows: Indices
    genes: pl.Series


@dataclass(frozen=True, eq=False)
class Omic:
    table: Table
    # The values are relative to a reference sample, and the signature's are not.
    ratios: bool
    # Added to ratios to restore abundances.
    pool: Floats | None
    exponentiate: bool
    # c, where linear input becomes log2(x + c); None where no logarithm is taken.
    pseudocount: float | None
    # Only genes without a gap count as measured.
    complete: bool
    # The table's column for each of the problem's samples, -1 where it lacks one; None if they are the same.
    columns: Indices | None = None
    # This omic's rows of `Problem.y`, and where those genes stand in the table.
    rows: slice = field(default_factory=lambda: slice(0))
    table_rows: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    def values(self, rows: Indices | None = None) -> Floats:
        """These rows of the table, or all."""
        source = self.table.values
        values = source if rows is None else take_rows(source, rows)
        if self.columns is not None:
            values = values[:, self.columns]
            values[:, self.columns < 0] = np.nan
        if self.pool is not None or self.pseudocount is not None:
            shift = self.pseudocount if self.pool is None else self.pool[slice(None) if rows is None else rows, None]
            values = np.add(values, np.asarray(shift), out=None if values is source else values)
        if self.exponentiate or self.pseudocount is not None:
            # The table's own array may be the user's; any other is ours to overwrite.
            out = None if values is source else values
            values = from_log2(values, self.table.pseudocount, out) if self.exponentiate else np.log2(values, out=out)
        return values

    def measured(self, genes: pl.Series | Names) -> Measured:
        found, rows = self.find(genes)
        return Measured(found, rows, self.values(rows))

    def find(self, genes: pl.Series | Names) -> tuple[Indices, Indices]:
        """Which of the genes count as measured, and their rows in the table."""
        rows = positions(genes, self.table.names)
        found = np.flatnonzero(rows >= 0)
        found = found[self._is_observed(rows[found])]
        return found, rows[found]

    def whole(self, background: pl.Series | None = None) -> WholeTable:
        """Every gene of the table; with a `background`, only those and the problem's own."""
        if background is None:
            return WholeTable(self.values(), self.table_rows, self.table.genes)
        inside = np.zeros(len(self.table.genes), dtype=bool)
        inside[self.find(background)[1]] = inside[self.table_rows] = True
        chosen = np.flatnonzero(inside)
        return WholeTable(self.values(chosen), (inside.cumsum() - 1)[self.table_rows], self.table.genes.gather(chosen))

    def _is_observed(self, rows: Indices) -> Flags:
        values = self.table.values
        if self.complete:
            gaps = np.isnan(take_rows(values, rows))
            observed: Flags = np.count_nonzero(gaps[:, ~gaps.all(axis=0)], axis=1) == 0
        elif self.table.observed is not None:
            observed = self.table.observed[rows]
        else:
            # Most genes are settled by the first few samples.
            observed = ~np.isnan(values[rows, 0])
            for samples in (slice(1, 16), slice(16, None)):
                if (doubtful := np.flatnonzero(~observed)).size:
                    observed[doubtful] = ~np.isnan(take_rows(values[:, samples], rows[doubtful])).all(axis=1)
        return observed if self.pool is None else observed & ~np.isnan(self.pool[rows])
