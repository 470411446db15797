"""A table of the cells' annotations, matched to their barcodes."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from decomix.data.matrix import refuse_damaged_names
from decomix.errors import InputError, listing
from decomix.inference.join import Join, best_join, column_titled, no_match
from decomix.inference.sample_names import match_samples
from decomix.model.names import positions
from decomix.model.notes import warning
from decomix.model.single_cells import SingleCells
from decomix.model.vocabulary import Indices, Source
from decomix.sheets.cells import key
from decomix.sheets.opening import open_sheet


def with_labels(
    cells: SingleCells, labels: Source, titles: Collection[str], id_column: str | None = None
) -> SingleCells:
    """Add a table's columns to the annotations. One of the `titles` is expected in its header."""
    sheet = open_sheet(labels, "the labels")
    sheet.seek_header(lambda keys: not keys.isdisjoint(map(key, titles)))
    barcodes = cells.barcodes().fill_null("")
    if barcodes.n_unique() < len(barcodes):
        repeated = barcodes.filter(barcodes.is_duplicated()).unique(maintain_order=True)
        raise InputError(
            f"{cells.source}: barcodes repeat ({listing(repeated, 3)}), so labels cannot be matched to them"
        )

    # Found by its content, since a column called `sample` usually holds the specimen.
    def matches(column: int) -> int:
        return int(_plain(pl.Series(list(set(sheet.first_cells(column))), dtype=pl.String)).is_in(known).sum())

    known = _plain(barcodes).implode()

    def joined(column: int) -> Join:
        ids = sheet.read([column]).text[column]
        first_rows = (ids.is_first_distinct() & ids.is_not_null()).arg_true().cast(pl.Int64)
        rows = first_rows.clone().extend_constant(-1, 1).to_numpy()[_rows_of(barcodes, ids.gather(first_rows))]
        return Join(column, sheet.header[column], ids, rows, int((rows >= 0).sum()))

    if id_column is not None:
        join = joined(column_titled(sheet.source, sheet.header, id_column))
    else:
        usual = sheet.find("barcode", "sample") or 0
        joins = [joined(column) for column in range(len(sheet.header)) if column == usual or matches(column)]
        join = best_join(sheet.source, joins) or next(each for each in joins if each.column == usual)
    if not (matched := join.matched):
        raise InputError(no_match(sheet.source, join.ids, cells.source, barcodes))
    first = join.column
    listed = join.ids.drop_nulls().unique()
    # Among the rows that have an id, since only those are the same in every reading of the sheet.
    rows = np.append(join.ids.is_not_null().to_numpy().cumsum() - 1, -1)[join.rows]

    def read(column: int) -> pl.Series:
        text = sheet.read([first, column]).text
        refuse_damaged_names(sheet.source, text[column])
        labels = text[column].filter(text[first].is_not_null())
        if len(listed) < len(labels):
            labels = _agreed(sheet.source, sheet.header[column], text[first].drop_nulls(), labels)
        return labels.extend_constant(None, 1).gather(rows)

    added = {name: partial(read, column) for column, name in enumerate(sheet.header) if name and column != first}
    replaced = set(map(key, added))
    earlier = {name: column for name, column in cells.annotations.items() if key(name) not in replaced}
    notes = cells.notes
    if matched < len(listed):
        absent = f"{len(listed) - matched:,} of the {len(listed):,} cells of {sheet.source} are not in the matrix."
        notes += (warning("cells-unmatched", absent),)
    return replace(cells, annotations=added | earlier, notes=notes)


def _agreed(source: str, title: str, ids: pl.Series, labels: pl.Series) -> pl.Series:
    """In each row of a cell, the label that its rows agree on."""
    frame = pl.DataFrame({"id": ids, "label": labels})
    given = pl.col("label").drop_nulls()
    if len(disputed := frame.filter(given.n_unique().over("id") > 1)["id"].unique(maintain_order=True)):
        raise InputError(f"{source}: it lists some cells twice, with another {title} ({listing(disputed, 3)})")
    return frame.select(given.first().over("id")).to_series()


def _plain(barcodes: pl.Series) -> pl.Series:
    """Seurat may drop the -1 that ends every barcode of a single library."""
    return barcodes.str.head(-2) if barcodes.str.contains(r"^[ACGT]{8,}[-.]1$").all() else barcodes


def _rows_of(wanted: pl.Series, among: pl.Series) -> Indices:
    """Where each name stands among the others, or -1."""
    rows = positions(_plain(wanted), _plain(among)).copy()
    lost = np.flatnonzero(rows < 0)
    # Other spellings are tried one name at a time, which is slow, and needless where most were found as written.
    if 2 * (len(rows) - len(lost)) <= min(len(wanted), len(among)):
        free = np.delete(np.arange(len(among)), rows[rows >= 0])
        match = match_samples(wanted.gather(lost).to_list(), among.gather(free).to_list())
        rows[lost[match.left]] = free[match.right]
    return rows
