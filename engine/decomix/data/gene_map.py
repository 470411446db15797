"""A user's table of which gene each transcript or probe belongs to."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from decomix.errors import InputError, listing
from decomix.genes.transcripts import are_transcripts
from decomix.inference.gene_names import best_column
from decomix.model.meaning import OPEN, Answer
from decomix.model.names import positions
from decomix.model.notes import info
from decomix.model.table import Table, counted
from decomix.model.vocabulary import Source
from decomix.sheets.opening import open_sheet


def through_map(table: Table, gene_map: Source) -> Table:
    """Rows under their genes' names. An id matches with or without its version; a row that the map lacks is dropped."""
    sheet = open_sheet(gene_map, "the gene map")
    if len(sheet.header) < 2:
        raise InputError(f"{sheet.source}: a gene map needs a column of transcripts or probes and a column of genes")
    text = sheet.read(range(len(sheet.header))).text
    # Such files often have no header. If there is one, it matches no row.
    columns = [pl.concat([pl.Series([name]), text[column]]) for column, name in enumerate(sheet.header)]
    ours = _without_version(table.genes)
    found = [ours.is_in(_without_version(column).implode()).sum() for column in columns]
    ids = found.index(max(found))
    if not found[ids]:
        raise InputError(
            f"{sheet.source}: it lists none of the rows of {table.source} ({listing(table.genes.head(3))})"
        )
    genes = best_column(sheet, [column for column in range(len(columns)) if column != ids])
    pairs = pl.DataFrame({"id": _without_version(columns[ids]), "gene": columns[genes]})
    pairs = pairs.drop_nulls().unique("id", keep="first", maintain_order=True)
    rows = positions(ours, pairs["id"])
    names = pairs["gene"].gather(pl.Series(rows).replace(-1, None))
    additive = table.meaning.rows.value == "transcripts" or are_transcripts(table.genes)
    additive |= sheet.keys[ids].startswith(("tx", "tran"))
    note = f"Named {counted((rows >= 0).sum(), 'row')} of {len(rows):,} by {Path(sheet.source).name}."
    table = replace(table, genes=names).noting(info("gene-map-used", note))
    return table.answering(rows=Answer("transcripts", "declared") if additive else OPEN)


def _without_version(ids: pl.Series) -> pl.Series:
    return ids.str.replace(r"^(ENS[A-Z]*T\d+|[NX][MR]_\d+)[.|].*", "$1")
