"""A Parquet file that is too large to hold: some genes in all its samples, or all genes in some samples at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from decomix.data.matrix import read_matrix
from decomix.data.probes import without_controls
from decomix.data.readers import read_sheet
from decomix.data.readers.plain import without_tallies
from decomix.genes.identifiers import best_rows
from decomix.genes.levels import usual_levels
from decomix.inference.columns import stray_columns
from decomix.inference.gene_names import rows_by_header
from decomix.inference.summary import Summary, summarise, summary_rows
from decomix.inference.table import as_inferred, is_clean
from decomix.model.names import positions
from decomix.model.options import TableOptions
from decomix.model.table import Table
from decomix.model.vocabulary import Floats, Indices
from decomix.sheets.frames import FrameSheet
from decomix.sheets.parquet import scanning
from decomix.sheets.sheet import HEAD_ROWS

# A smaller table is read whole.
LARGE_VALUES = 50_000_000
# A longer one is a search engine's report, or has a row for each gene in each sample.
_MOST_GENES = 200_000
_BATCH_VALUES = 4_000_000
# Numbers that describe the genes, such as their lengths, are looked for in this many columns at each end.
_OUTER_COLUMNS = 10


@dataclass(frozen=True, eq=False)
class LargeFile:
    """What one pass over the file found."""

    path: Path
    # The samples, and their columns in the file.
    samples: tuple[str, ...]
    columns: Indices
    summary: Summary
    # The file's rows that count, which are one for each gene once the table is `understood`, and their names.
    rows: Indices
    genes: pl.Series
    # Of each of those, its least value, or NaN if it has a gap; and its greatest, or NaN if it has nothing else.
    lowest: Floats
    highest: Floats

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.lowest).any())

    def understood(self, table: Table, held: Indices) -> "LargeFile":
        """As `table` is, which has the `held` rows as they were inferred, before they are merged."""
        best = best_rows(table.names, table.values)
        kept = np.arange(len(self.rows))
        kept = kept if best is None else np.delete(kept, np.delete(held, best))
        lowest, highest = (as_inferred(each[kept], table.meaning, self.summary) for each in (self.lowest, self.highest))
        return replace(self, rows=self.rows[kept], genes=self.genes[kept], lowest=lowest, highest=highest)

    def among(self, table: Table) -> "LargeFile":
        """With the gaps that it has in the samples of `table`."""
        if len(table.samples) == len(self.samples) or not self.has_gaps:
            return self
        with scanning(self.path) as (scan, _):
            _, _, lowest, highest = _read(self._values(scan, table), len(table.samples), len(self.rows), self.rows[:0])
        return replace(self, lowest=lowest, highest=highest)

    def with_all_genes(self, table: Table) -> Table:
        """The same samples as `table`, which has only some of the rows."""
        values = np.empty((len(self.rows), len(table.samples)), order="F")
        with scanning(self.path) as (scan, _):
            for own, column in zip(values.T, self._values(scan, table), strict=True):
                own[:] = column
        return replace(table, genes=self.genes, values=values, observed=~np.isnan(self.highest))

    def _values(self, scan: pl.LazyFrame, table: Table) -> Iterator[Floats]:
        columns = self.columns[positions(pl.Series(table.samples), pl.Series(self.samples))]
        return (as_inferred(column, table.meaning, self.summary) for column in _columns(scan, self.rows, columns))


def read_large(
    path: Path, options: TableOptions, name: Callable[[Table], Table], choose: Callable[[Table], Indices | None]
) -> tuple[Table, LargeFile, Indices] | None:
    """Some rows, the file, and which of its genes those are. None unless it is a large, plain table of clean values."""
    source = str(path)
    with scanning(path) as (scan, height):
        schema = scan.collect_schema()
        titles = schema.names()
        numeric = [place for place, kind in enumerate(schema.dtypes()) if kind.is_numeric()]
        if height * len(numeric) < LARGE_VALUES or height > _MOST_GENES:
            return None
        inner = numeric[_OUTER_COLUMNS:-_OUTER_COLUMNS]
        outer = scan.select(pl.nth(np.delete(np.arange(len(titles)), inner).tolist())).collect()
        matrix = read_matrix(sheet := FrameSheet(source, outer, outer.columns), options.gene_column)
        kind = rows_by_header(sheet, matrix.corner, matrix.rows, matrix.others)
        columns = np.array(
            [place for place in numeric if titles[place] in matrix.columns or titles[place] not in outer]
        )

        # Each row has its number for a value, which shows the rows that are dropped.
        numbered = Table(source, matrix.rows, ("",), np.arange(height, dtype=float)[:, None]).answering(rows=kind)
        if without_controls(numbered)[0] is not numbered:
            return None
        named = name(without_tallies(numbered))
        if named.meaning.rows.value not in ("genes", "entrez") or (held := choose(named)) is None:
            return None
        rows = named.values[:, 0].astype(np.intp)
        # Readers look at the first rows, and of a gene's rows any may be the one that is kept.
        head = rows[:HEAD_ROWS]
        held = np.unique(np.r_[held, summary_rows(named.names), named.names.repeated()[0], : len(head)])
        values, low, lowest, highest = _read(_columns(scan, rows, columns), len(columns), len(rows), held)
        high = float(np.fmax.reduce(highest))

        first = {titles[place]: own for place, own in zip(columns.tolist(), values[: len(head)].T, strict=True)}
        frame = pl.DataFrame({title: first[title] if title in first else outer[title][head] for title in titles})
        table = read_sheet(FrameSheet(source, frame, titles), options)
        is_plain = table.format == "plain" and table.meaning.rows == kind and table.genes.equals(matrix.rows[head])
        as_read = np.array_equal(table.values, values[: len(head)], equal_nan=True)
        if not (is_plain and as_read and len(set(table.samples)) == len(columns)):
            return None
        table = replace(table, genes=named.genes[held], values=values).noting(*named.notes)
        table = table.answering(rows=named.meaning.rows, species=named.meaning.species)
        if stray_columns(table).any() or not is_clean(table, options, low, high):
            return None
        summary = summarise(table, low, high)
        whole = np.array(list(_columns(scan, rows, columns[summary.columns]))).T
    known_rows, usual = usual_levels(named.names)
    summary = replace(summary, some_samples=whole, known_rows=known_rows, usual=usual)
    return table, LargeFile(path, table.samples, columns, summary, rows, named.genes, lowest, highest), held


def _read(columns: Iterable[Floats], samples: int, genes: int, held: Indices) -> tuple[Floats, float, Floats, Floats]:
    """The `held` rows of every sample, the least value of all, and `lowest` and `highest` as `LargeFile` has them."""
    values = np.empty((len(held), samples), order="F")
    low = np.nan
    lowest = np.full(genes, np.inf)
    highest = np.full(genes, np.nan)
    for own, column in zip(values.T, columns, strict=True):
        own[:] = column[held]
        low = np.fmin.reduce(column, initial=low)
        np.minimum(lowest, column, out=lowest)
        np.fmax(highest, column, out=highest)
    return values, float(low), lowest, highest


def _columns(scan: pl.LazyFrame, rows: Indices, columns: Indices) -> Iterator[Floats]:
    """These rows of each. A few are held at a time, and the next are read meanwhile."""

    def batch(start: int) -> pl.DataFrame:
        chosen = pl.nth(columns[start : start + width].tolist())
        return scan.select(chosen.cast(pl.Float64)).collect(engine="in-memory")

    width = max(1, _BATCH_VALUES // len(rows))
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(batch, 0)
        for start in range(width, len(columns) + width, width):
            ready = coming.result()
            if start < len(columns):
                coming = reader.submit(batch, start)
            wanted = slice(None) if ready.height == len(rows) else rows
            yield from (series.to_numpy()[wanted] for series in ready)
