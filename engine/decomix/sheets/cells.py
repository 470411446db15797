"""What the text in a cell means."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl

from decomix.errors import InputError, Question

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "filtered"})

_NUMBER = re.compile(r"[+\-\u2212]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)?%?|inf(?:inity)?)", re.IGNORECASE)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PROTECTED = r"^'('*[=+\-@\t\r])"
_PADDING = " \t\r\n\0\u00a0\u200b\ufeff"
_COULD_BE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def is_number(cell: str) -> bool:
    """Whether a cell is meant as a number, however it is written."""
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def key(name: str) -> str:
    """A column name without what letter case, spacing and R's rewriting change."""
    return _NOT_ALPHANUMERIC.sub("", name).lower()


def clean_names(names: list[str]) -> list[str]:
    stripped = [name.strip(_PADDING) for name in names]
    if not "".join(stripped).isascii():
        stripped = [unicodedata.normalize("NFC", name).replace("\u00a0", " ") for name in stripped]
    return [re.sub(_PROTECTED, r"\1", name) if name[:1] == "'" else name for name in stripped]


def clean_text(column: pl.Series) -> pl.Series:
    """Trimmed text, null where there is none, without the apostrophe that protects it from spreadsheets."""
    text = column.cast(pl.String).alias("gene")
    # Looking for a character in all the text at once is far quicker than going through the cells.
    joined = text.str.join("").item()
    if any(mark in joined for mark in _PADDING):
        text = text.str.strip_chars(_PADDING)
    lengths = text.str.len_bytes()
    if not joined.isascii() or "'" in joined:
        text = text.str.normalize("NFC").str.replace_all("\u00a0", " ").str.replace(_PROTECTED, "$1")
    return text.set(lengths == 0, None) if lengths.min() == 0 else text


def refuse_undecoded(source: str, text: str) -> None:
    if "\ufffd" in text or "\0" in text:
        raise InputError(f"{source}: it is not UTF-8 text (near {text[:30]!r}); save it with the UTF-8 encoding")


def decimal_mark(cells: pl.Series, separator: str | None) -> str | None:
    """The decimal mark that these cells prove or, failing that, the one that goes with the separator."""
    marked = cells.filter(cells.str.contains(r"^[+-]?[0-9]*[.,][0-9]+([eE][+-]?[0-9]+)?%?$"))
    certain = marked.filter(~marked.str.contains(_COULD_BE_THOUSANDS))
    if len(certain):
        return "comma" if 2 * certain.str.contains(",", literal=True).sum() > len(certain) else "point"
    usual = "comma" if separator == ";" else "point"
    if not marked.str.contains("," if usual == "comma" else ".", literal=True).any():
        return None
    # 1.241 beside 113, and nothing like 0.5 or 1241: just what counts with grouped thousands look like.
    grouped = cells.str.contains(r"^[1-9]\d{0,2}$").any() and not cells.str.contains(r"^\d{4,}$").any()
    return None if grouped and separator not in (";", ",") else usual


def to_numbers(cells: pl.Series, mark: str | None, place: Callable[[int], str], *, percent: bool) -> pl.Series:
    """Numbers from text. `place` says where a cell is, for the message about the first one that is no number."""
    written = cells.str.strip_chars(_PADDING)
    text = written.str.replace_all("\u2212", "-", literal=True)
    if percent:
        text = text.str.replace(r"\s*%$", "e-2")
    if mark == "comma":
        text = text.str.replace_many([",", "."], [".", "?"])
    elif mark is None:
        text = text.str.replace(".", "?", literal=True).zip_with(text.str.contains(_COULD_BE_THOUSANDS), text)
    numbers = text.cast(pl.Float64, strict=False)
    unread = numbers.is_null().arg_true()
    wrong = unread.filter(~written.gather(unread).fill_null("").str.to_lowercase().is_in(MISSING))
    if len(wrong):
        cell = written[wrong[0]]
        said = f"{place(wrong[0])}: {cell[:40]!r}"
        if mark is None and re.match(_COULD_BE_THOUSANDS, cell):
            raise Question(
                f"{said} could hold a decimal mark or a thousands separator; "
                "save the table without thousands separators, or set `decimal` to point or comma",
                "decimal",
                ("point", "comma"),
            )
        raise InputError(f"{said} {_why_no_number(cell, mark)}")
    return numbers


def _why_no_number(cell: str, mark: str | None) -> str:
    if re.fullmatch(r"[+-]?[0-9]+([.,'\s][0-9]+)+", cell):
        return (
            f"is not a number with a decimal {mark or 'point'}; "
            "save the table with one decimal mark and no thousands separators"
        )
    return "is not a number; write a plain number, or leave the cell empty or NA if it is missing"
