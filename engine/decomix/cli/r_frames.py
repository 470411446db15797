"""Tables inside a call from R: the text is in the JSON, and the columns of numbers are in a file of doubles."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from decomix.data.cells.features import named_genes
from decomix.data.labels import as_factor
from decomix.data.matrix import refuse_repeats
from decomix.model.options import TableOptions
from decomix.model.single_cells import SingleCells, compressed

KEY = "$frame"
# Ids that R holds as numbers stand before the samples.
_ID_COLUMNS = 3


def received(item: dict[str, Any]) -> Any:
    """A JSON object, or the frame that it stands for. Text columns are keyed by their place, from 1."""
    if KEY not in item:
        return item
    names = item[KEY]["names"]
    rows = item[KEY]["rows"]
    text = item[KEY]["text"] or {}
    levels = item[KEY].get("levels") or {}
    names = [name or " " * place for place, name in enumerate(names)]
    refuse_repeats("the table", names, "column")
    numbers = iter(np.fromfile(item[KEY]["numbers"], "<f8").reshape(len(names) - len(text), rows))
    columns = []
    for place, name in enumerate(names, 1):
        if str(place) in text:
            columns.append(as_factor(pl.Series(name, text[str(place)], pl.String), levels.get(str(place))))
            continue
        column = pl.Series(name, next(numbers), nan_to_null=True)
        whole = place <= _ID_COLUMNS and ((column % 1 == 0) & (column.abs() < 2**53)).all()
        columns.append(column.cast(pl.Int64) if whole else column)
    return pl.DataFrame(columns)


def received_cells(sparse: dict[str, Any], exact_genes: bool) -> SingleCells:
    """The three arrays of a dgCMatrix, each in a file, with frames that describe its `genes` and its `cells`."""
    source = "the single cells"
    barcodes, *annotations = sparse["cells"]
    names, *symbols = sparse["genes"]
    kinds = {"pointers": "<i4", "indices": "<i4", "values": "<f8"}
    pointers, indices, values = (np.memmap(sparse[name], kind, "r") for name, kind in kinds.items())
    matrix = compressed(source, (len(barcodes), len(names)), pointers, indices, values, by_cell=True)
    described = {column.name: column.clone for column in symbols}
    genes, ids, notes = named_genes(source, names, described, TableOptions(exact_genes=exact_genes))
    labels = {column.name: column.clone for column in annotations}
    return SingleCells(source, matrix, genes, barcodes.clone, labels, gene_ids=ids, notes=notes)


def sent(frame: pl.DataFrame, folder: Path) -> dict[str, Any]:
    others = {str(place): column for place, column in enumerate(frame, 1) if not column.dtype.is_numeric()}
    logical = [place for place, column in others.items() if column.dtype == pl.Boolean]
    text = {place: column.cast(pl.String).to_list() for place, column in others.items()}
    levels = {
        place: kind.categories.to_list()
        for place, column in others.items()
        if isinstance(kind := column.dtype, pl.Enum)
    }
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(frame.select(pl.selectors.numeric()).to_numpy().astype("<f8").tobytes("F"))
    return {
        KEY: {
            "names": frame.columns,
            "rows": len(frame),
            "text": text,
            "logical": logical,
            "levels": levels,
            "numbers": file.name,
        }
    }
