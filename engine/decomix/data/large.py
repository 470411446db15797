"""A Parquet file that is too large to hold: some genes in all its samples, or all genes in some samples at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from decomix.data.readers import read_sheet
from decomix.data.readers.plain import without_tallies
from decomix.genes.identifiers import best_rows
from decomix.genes.levels import usual_levels
from decomix.inference.columns import stray_columns
from decomix.inference.summary import Summary, summarise, summary_rows
from decomix.inference.table import as_inferred, is_clean
from decomix.model.meaning import OPEN
from decomix.model.names import positions
from decomix.model.options import TableOptions
from decomix.model.table import Table
from decomix.model.vocabulary import Floats, Indices
from decomix.sheets.cells import clean_text
from decomix.sheets.frames import ArraySheet
from decomix.sheets.parquet import scanning
from decomix.sheets.sheet import HEAD_ROWS

# A smaller table is read whole.
LARGE_VALUES = 50_000_000
_BATCH_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class LargeFile:
    """What one pass over the file found."""

    path: Path
    samples: tuple[str, ...]
    summary: Summary
    # The rows that count, which are one for each gene once the table is `understood`, and their names.
    rows: Indices
    genes: pl.Series
    # Of each of those, its least value, or NaN if it has a gap; and its greatest, or NaN if it has nothing else.
    lowest: Floats
    highest: Floats
    # The rows of which every value was read.
    held: Indices

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.lowest).any())

    def understood(self, table: Table) -> "LargeFile":
        """As `table` is, which has the held rows as they were inferred, before they are merged."""
        best = best_rows(table.names, table.values)
        rows = self.rows if best is None else np.delete(self.rows, np.delete(self.held, best))
        lowest, highest = (as_inferred(each[rows], table.meaning, self.summary) for each in (self.lowest, self.highest))
        return replace(self, rows=rows, genes=self.genes[rows], lowest=lowest, highest=highest)

    def with_all_genes(self, table: Table) -> Table:
        """The same samples as `table`, which has only the held rows."""
        columns = positions(pl.Series(table.samples), pl.Series(self.samples))
        values = np.empty((len(self.rows), len(columns)), order="F")
        with scanning(self.path) as (scan, height):
            for own, column in zip(values.T, _columns(scan, height, columns), strict=True):
                own[:] = as_inferred(column[self.rows], table.meaning, self.summary)
        return replace(table, genes=self.genes, values=values, observed=~np.isnan(self.highest))


def read_large(
    path: Path, options: TableOptions, name: Callable[[Table], Table], choose: Callable[[Table], Indices | None]
) -> tuple[Table, LargeFile] | None:
    """None unless this is a large, plain table whose rows, columns and values all stand as they are."""
    with scanning(path) as (scan, height):
        schema = scan.collect_schema()
        first, *others = schema.dtypes()
        if height * len(others) < LARGE_VALUES or first != pl.String or not all(kind.is_numeric() for kind in others):
            return None
        written = clean_text(scan.select(pl.nth(0)).collect().to_series())
        named = name(without_tallies(Table(str(path), written, ("",), np.zeros((height, 1)))))
        if len(named.genes) < height or named.meaning.rows.value != "genes" or (rows := choose(named)) is None:
            return None
        # Readers look at the first rows, and of a gene's rows any may be the one that is kept.
        rows = np.unique(np.r_[rows, summary_rows(named.names), named.names.repeated()[0], : min(HEAD_ROWS, height)])
        values, low, lowest, highest = _read(scan, len(others), height, rows)
        high = float(np.fmax.reduce(highest))

        table = read_sheet(ArraySheet(str(path), schema.names(), written[rows], values), options)
        if table.values is not values or table.meaning.rows != OPEN or len(set(table.samples)) < len(others):
            return None
        table = replace(table, genes=named.genes[rows]).noting(*named.notes)
        table = table.answering(rows=named.meaning.rows, species=named.meaning.species)
        if stray_columns(table).any() or not is_clean(table, options, low, high):
            return None
        summary = summarise(table, low, high)
        whole = scan.select(pl.nth((summary.columns + 1).tolist()).cast(pl.Float64)).collect().to_numpy()
    known_rows, usual = usual_levels(named.names)
    summary = replace(summary, some_samples=whole, known_rows=known_rows, usual=usual)
    return table, LargeFile(path, table.samples, summary, np.arange(height), named.genes, lowest, highest, rows)


def _read(scan: pl.LazyFrame, samples: int, height: int, rows: Indices) -> tuple[Floats, float, Floats, Floats]:
    """These rows of every sample, the least value of all, and `lowest` and `highest` as `LargeFile` has them."""
    values = np.empty((len(rows), samples), order="F")
    low = np.nan
    lowest = np.full(height, np.inf)
    highest = np.full(height, np.nan)
    for own, column in zip(values.T, _columns(scan, height, np.arange(samples)), strict=True):
        own[:] = column[rows]
        low = np.fmin.reduce(column, initial=low)
        np.minimum(lowest, column, out=lowest)
        np.fmax(highest, column, out=highest)
    return values, float(low), lowest, highest


def _columns(scan: pl.LazyFrame, height: int, samples: Indices) -> Iterator[Floats]:
    """A few are held at a time, and the next are read meanwhile."""

    def batch(start: int) -> pl.DataFrame:
        chosen = pl.nth((samples[start : start + width] + 1).tolist())
        return scan.select(chosen.cast(pl.Float64)).collect(engine="in-memory")

    width = max(1, _BATCH_VALUES // height)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(batch, 0)
        for start in range(width, len(samples) + width, width):
            ready = coming.result()
            if start < len(samples):
                coming = reader.submit(batch, start)
            yield from (series.to_numpy() for series in ready)
