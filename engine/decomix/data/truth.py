"""Measured cell composition: the truth that estimates are scored against."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from decomix.data.about import about_file, read_about
from decomix.data.matrix import Matrix, distinct_cell_types, read_matrix, refuse_repeats
from decomix.errors import InputError, listing
from decomix.files import file_hash
from decomix.inference.columns import ANNOTATION
from decomix.model.dataset import Composition
from decomix.model.names import positions
from decomix.model.notes import guess, info
from decomix.model.tree import CellTree
from decomix.model.units import UNIT_NAMES
from decomix.model.vocabulary import Source, Unit
from decomix.sheets.cells import key
from decomix.sheets.opening import as_path, open_sheet
from decomix.sheets.sheet import Sheet

_CELL_TYPE = re.compile(
    r"cells?\b|cyte|phil|phage|blast|stroma|purity|malignant|\b(nk|dc|mono|tregs?|cd[48]\b.*|[bt])\b(?![-. ]?\d)",
    re.IGNORECASE,
)
_PART = re.compile(r"other|unknown|rest\b|tumou?r$|purity|malignant|cancer|immune|epitheli|endotheli", re.IGNORECASE)
# Rounding and gating can take a fraction a little past 1.
_LARGEST_FRACTION = 1.05


def load_composition(source: Source | Composition, unit: Unit | None = None) -> Composition:
    """Read fractions or percentages: cell types in rows or in columns, or a long table.

    They are of `unit`; by default of what the label beside a file of ours says, and otherwise of cells.
    """
    if isinstance(source, Composition):
        return source
    sheet = open_sheet(source, "the truth table")
    sheet.percent = True
    matrix = (
        _from_long(sheet)
        if sheet.has("sample", "sample id") and sheet.has("cell type")
        else read_matrix(sheet, of_genes=False)
    )
    notes = matrix.notes
    if _types_in_columns(matrix):
        matrix = matrix.transposed()
        notes += (info("types-in-columns", "Cell types are in columns."),)
    if described := _annotations(matrix):
        ignored = listing(map(repr, matrix.rows.gather(described)))
        notes += (guess("rows-ignored", f"Ignored {ignored}, which are no cell types."),)
        kept = np.delete(np.arange(len(matrix.rows)), described)
        matrix = replace(matrix, rows=matrix.rows.gather(kept), values=matrix.values[kept])
    cell_types = matrix.transposed().columns
    refuse_repeats(matrix.source, cell_types, "cell type")
    refuse_repeats(matrix.source, matrix.columns, "sample")
    values = matrix.values
    if np.isnan(values).all():
        raise InputError(f"{matrix.source}: every value is missing")
    for row, column in np.argwhere((values < 0) | (values > 100 * _LARGEST_FRACTION))[:1]:
        raise InputError(
            f"{matrix.source}, cell type {cell_types[row]!r}, sample {matrix.columns[column]!r}: "
            f"{values[row, column]:g} is neither a fraction nor a percentage"
        )
    in_percent = np.fmax.reduce(values, axis=0) > _LARGEST_FRACTION
    if in_percent.any():
        largest = np.fmax.reduce(values, axis=1)
        too_large = values > _LARGEST_FRACTION
        if too_large.sum() == 1 and np.nansum(values, axis=0)[~in_percent].max(initial=0) > 0.5:
            row, column = np.argwhere(too_large)[0]
            raise InputError(
                f"{matrix.source}, cell type {cell_types[row]!r}, sample {matrix.columns[column]!r}: "
                f"{values[row, column]:g} stands among fractions; use one unit"
            )
        tree = CellTree()
        for name, value in zip(cell_types, largest, strict=True):
            # No cohort has under 1% of these in every sample.
            if tree.node(name) in ("tumour", "leukocyte") and 0 < value <= _LARGEST_FRACTION:
                raise InputError(
                    f"{matrix.source}: {name!r} holds fractions, but {cell_types[np.nanargmax(largest)]!r} holds "
                    "percentages; use one unit"
                )
        sums = np.nansum(values, axis=0)
        for column in np.flatnonzero(~in_percent & (abs(sums - 1) < 0.02))[: int(len(values) > 1)]:
            raise InputError(
                f"{matrix.source}: sample {matrix.columns[column]!r} holds fractions, but "
                f"{matrix.columns[in_percent.argmax()]!r} holds percentages; use one unit"
            )
        values = values / 100
        notes += (guess("percentages", "Took the values as percentages."),)
    unit = unit or _labelled_unit(as_path(source))
    return Composition(matrix.source, tuple(cell_types), tuple(matrix.columns), values, unit, notes)


def _annotations(matrix: Matrix) -> list[int]:
    """Rows such as a batch or an age, which would pass for percentages and shrink all the fractions."""
    names = [(name or "").replace("_", " ") for name in matrix.rows]
    values = matrix.values
    typed = np.array([bool(_CELL_TYPE.search(name) or _PART.search(name)) for name in names])
    described = np.array([bool(ANNOTATION.fullmatch(key(name))) for name in names]) & ~typed
    large = np.fmax.reduce(values, axis=1) > _LARGEST_FRACTION
    others = values[~described]
    if not (abs(np.nansum(others, axis=0) - 100) < 2).all():
        sure = typed if typed.any() else ~large & ~described
        # Beside fractions that make up most of a sample, nothing larger than 1 is a part of it.
        if sure.any() and not large[sure].any() and (typed.any() or np.nansum(values[sure], axis=0).mean() > 0.5):
            # A row that is mostly fractions is a cell type with a slip, which deserves a message.
            fractional = ((values > 0) & (values < 1)).sum(axis=1)
            described |= large & ~sure & (fractional <= (values > _LARGEST_FRACTION).sum(axis=1))
    return [] if described.all() else np.flatnonzero(described).tolist()


def _labelled_unit(path: Path | None) -> Unit | None:
    if path is None or "unit" not in (about := read_about(path)):
        return "cells"
    if about.get("sha256") != file_hash(path) or about["unit"] not in UNIT_NAMES:
        raise InputError(
            f"{path}: it has changed since {about_file(path).name} was written, so its unit is not known; "
            "give `truth_unit` as cells, rna or protein"
        )
    unit: Unit | None = about["unit"]
    return unit


def _types_in_columns(matrix: Matrix) -> bool:
    corner = key(matrix.corner)
    if corner.startswith(("cell", "population")):
        return False

    def share(names: list[str | None]) -> float:
        some = names[:100]
        return sum(bool(_CELL_TYPE.search((name or "").replace("_", " "))) for name in some) / len(some)

    across = share(list(matrix.columns))
    down = share(matrix.rows.to_list())
    if corner.startswith(("sample", "patient", "mixture", "donor")):
        return across >= down
    return across >= 0.5 and across > down


def _from_long(sheet: Sheet) -> Matrix:
    sample = sheet.require("sample", "sample id")
    cell_type = sheet.require("cell type")
    value = sheet.require("fraction", "value", "proportion", "percent", "percentage", "frequency")
    cells = sheet.read([sample, cell_type], [value])
    samples = cells.text[sample]
    types = cells.text[cell_type]
    if samples.has_nulls() or types.has_nulls():
        row = (samples.is_null() | types.is_null()).arg_true()[0] + 1
        raise InputError(f"{sheet.source}, row {row} below the header: the sample or the cell type is empty")
    refuse_repeats(sheet.source, (samples + " / " + types).to_list(), "sample and cell type")
    rows = pl.Series(distinct_cell_types(sheet.source, types))
    columns = samples.unique(maintain_order=True)
    values = np.full((len(rows), len(columns)), np.nan)
    values[positions(types, rows), positions(samples, columns)] = cells.values[:, 0]
    return Matrix(sheet.source, "cell_type", rows, columns.to_list(), values, sheet.notes)
