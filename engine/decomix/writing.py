"""Tables as files, in which no text turns into a formula and no number into text."""

import os
from pathlib import Path
from typing import IO

import polars as pl

from decomix.errors import InputError
from decomix.files import as_input_errors, refuse_overwrite, replacing

# A spreadsheet shows text after an apostrophe as it is. The readers take one apostrophe off again.
_FORMULA = r"^('*[=+\-@\t\r])"
_SIGNED_NUMBER = r"^(?i)[+\-](([0-9][0-9.,]*|[.,][0-9]+)(e[+\-]?[0-9]+)?%?|inf|infinity)$"
# Not 007 or 1E5, which are names, nor a whole number of more digits than a spreadsheet keeps.
_QUANTITY = r"^[+\-]?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+\-][0-9]{1,2})?$"
_TEXT = (pl.String, pl.Categorical, pl.Enum)
_WORKSHEET_SHAPE = (1_048_576, 16_384)


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write all of a frame or nothing: as .csv, .xlsx or .parquet by the ending, else with tabs; .gz compresses."""
    path = Path(path)
    with as_input_errors(path):
        if path.exists() and not path.is_file():  # A device or a pipe is written to, never replaced.
            with path.open("wb") as stream:
                _write(frame, path, stream)
            return
        refuse_overwrite([path])
        with replacing(path) as scratch, scratch.open("wb") as stream:
            _write(frame, path, stream)


def check_table_name(path: Path) -> None:
    """Refuse a name that promises a format which is not written, before any work is done."""
    name = path.name.lower()
    if name.endswith((".xls", ".ods", ".xlsx.gz", ".parquet.gz", ".h5ad", ".rds", ".json", ".zip", ".bz2", ".xz")):
        raise InputError(f"{path}: a table is written as .tsv, .csv (either may add .gz), .xlsx or .parquet")


def _write(frame: pl.DataFrame, path: Path, stream: IO[bytes]) -> None:
    check_table_name(path)
    name = path.name.lower()
    if name.endswith(".parquet"):
        frame.write_parquet(stream)
    elif name.endswith(".xlsx"):
        _write_workbook(frame, path, stream)
    else:
        safe = frame.with_columns([_protected(frame[name]) for name, kind in frame.schema.items() if kind in _TEXT])
        safe.columns = _protected(pl.Series(frame.columns, dtype=pl.String)).to_list()
        separator = "," if name.endswith((".csv", ".csv.gz")) else "\t"
        safe.write_csv(stream, separator=separator, compression="gzip" if name.endswith(".gz") else "uncompressed")


def _protected(column: pl.Series) -> pl.Series:
    labels = column if column.dtype == pl.String else column.unique().cast(pl.String)
    if not labels.str.contains(_FORMULA).any():
        return column
    text = column.cast(pl.String)
    return text.zip_with(text.str.contains(_SIGNED_NUMBER), text.str.replace(_FORMULA, "'$1"))


def _with_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns of text that hold only numbers, such as annotations, as numbers. The first column holds names."""
    converted = []
    for column in frame[:, 1:].select(pl.col(_TEXT).cast(pl.String)):
        numbers = column.cast(pl.Float64, strict=False)
        # 1.1 and 1.10 in one column are labels.
        if column.str.contains(_QUANTITY).all() and numbers.n_unique() == column.n_unique():
            converted.append(numbers)
    return frame.with_columns(converted)


def _write_workbook(frame: pl.DataFrame, path: Path, stream: IO[bytes]) -> None:
    import xlsxwriter

    if frame.height >= _WORKSHEET_SHAPE[0] or frame.width > _WORKSHEET_SHAPE[1]:
        raise InputError(f"{path.name}: {frame.height:,} x {frame.width:,} cells do not fit a worksheet; use .parquet")
    as_text = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(stream, as_text | {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)  # Even {=A1}, which the options above let through.
        for index, row in enumerate([frame.columns, *_with_numbers(frame).iter_rows()]):
            sheet.write_row(index, 0, row)
