"""Spectronaut's pivot and long reports."""

from dataclasses import replace

import numpy as np
import polars as pl

from decomix.data.readers import reader
from decomix.data.readers.columns import Proteins, Quantities, families, intensities, read_intensities, run_names
from decomix.errors import InputError
from decomix.model.names import positions
from decomix.model.notes import info
from decomix.model.options import TableOptions
from decomix.model.table import Table
from decomix.sheets import limits
from decomix.sheets.sheet import Cells, Sheet

_COLUMNS = {"quantity": "PG.Quantity", "ms2": "PG.MS2Quantity", "ms1": "PG.MS1Quantity"}
# `[1] run`, which R rewrites as `X.1..run`.
_RUN = r"(?:\[\d+\]\s*|X\.\d+\.\.)?(.+)\."
_GROUP = ("PG.ProteinGroups", "PG.ProteinAccessions")


def _recognises(sheet: Sheet) -> bool:
    named = any(sheet.mentions(name) for name in ("PG.Genes", *_GROUP))
    return named and any(name.endswith("quantity") or name == "rfilename" for name in sheet.keys)


@reader("spectronaut", _recognises, families=True)
def read_spectronaut(sheet: Sheet, options: TableOptions) -> Table:
    proteins = Proteins(sheet.find("PG.Genes"), accessions=sheet.find(*_GROUP))
    if sheet.has("R.FileName", "R.Label"):
        return _read_long(sheet, options, proteins.chosen(sheet, options))
    choices = families(sheet, options, {name: _RUN + column for name, column in _COLUMNS.items()})
    return read_intensities(sheet, options, proteins, [replace(one, samples=run_names(one.samples)) for one in choices])


def _read_long(sheet: Sheet, options: TableOptions, proteins: Proteins) -> Table:
    """A protein's quantity is repeated on the row of each of its fragments."""
    family = families(sheet, options, {name: f"({column})" for name, column in _COLUMNS.items()})[0]
    run = sheet.require("R.FileName", "R.Label")
    group = sheet.require(*_GROUP, "PG.Genes")
    decoy = sheet.find("EG.IsDecoy")
    text = sorted({run, group, *proteins.columns(), *([] if decoy is None else [decoy])})
    cells = sheet.read(text, family.columns[:1], distinct=True)
    notes = family.notes
    if cells.text[run].has_nulls():
        raise InputError(f"{sheet.source}: some rows have no run in the column {sheet.header[run]!r}")
    runs = cells.text[run].unique(maintain_order=True)
    if decoy is not None and (decoys := cells.text[decoy].str.to_lowercase().eq_missing("true")).any():
        cells = cells.take(~decoys.to_numpy())
        notes = (*notes, info("rows-dropped", "Dropped the rows of decoys."))
    cells = cells.take((cells.text[group].is_not_null().to_numpy()) & ~np.isnan(cells.values[:, 0]))
    first = cells.text[group].is_first_distinct()
    groups = cells.text[group].filter(first)
    if groups.is_empty():
        raise InputError(f"{sheet.source}: no protein group has a quantity")
    limits.check_shape(sheet.source, len(groups), len(runs))
    rows = positions(cells.text[group], groups)
    columns = positions(cells.text[run], runs)
    quantity = cells.values[:, 0]
    values = np.full((len(groups), len(runs)), np.nan)
    values[rows, columns] = quantity
    for row in pl.Series(values[rows, columns] != quantity).arg_true().head(1):
        raise InputError(
            f"{sheet.source}: the protein group {cells.text[group][row]!r} has different values of "
            f"{family.samples[0]} in the run {cells.text[run][row]!r}"
        )
    wide = Cells({column: cells.text[column].filter(first) for column in text}, values)
    return intensities(proteins.table(sheet, options, wide, Quantities([], run_names(runs.to_list()), notes)))
