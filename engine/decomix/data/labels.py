"""When two labels of samples or cells are the same label, and choosing rows by their labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from decomix.errors import InputError, listing, unknown_name
from decomix.model.notes import Note, guess, info
from decomix.model.vocabulary import Indices

# A word that names each allele twice: Aa, AaBb, A1a2, B/b, Ob/ob.
_GENOTYPE = re.compile(r"(?<![^\W_])(?:(?:([a-z])\d*[/|]?\1\d*)+|([a-z][a-z\d]{1,11})[/|]\2)(?![^\W_])", re.IGNORECASE)
# Without these beside it, II is a numeral.
_HETEROZYGOUS_I = re.compile(r"(?<![^\W_])(Ii|iI)(?![^\W_])")


class Spellings:
    """The labels of one column. Letter case, spacing, a final full stop and `tumour` for `tumor` make no difference.

    But a genotype keeps its case, and so do `A` and `a` in a column that has `Aa`.
    """

    def __init__(self, labels: Iterable[str]) -> None:
        self._labels = list(dict.fromkeys(labels))
        self._has_gene_i = any(map(_HETEROZYGOUS_I.search, self._labels))
        letters = {label.casefold() for label in self._labels if len(label) == 1}
        self._alleles = {letter for letter in letters if letter.upper() + letter in self._labels}
        self._first: dict[tuple[str, ...], str] = {}
        for label in self._labels:
            self._first.setdefault(self._identity(label), label)

    def _identity(self, label: str) -> tuple[str, ...]:
        if label.casefold() in self._alleles:
            return (label,)
        words = (found[0] for found in _GENOTYPE.finditer(label))
        return (_plain(label), *(word for word in words if self._has_gene_i or word.lower() != "ii"))

    def find(self, label: str) -> str | None:
        """The column's first spelling of this label, if it has the label."""
        return self._first.get(self._identity(label))

    def merged(self) -> dict[str, str]:
        """The first spelling of each label that is written otherwise."""
        if len(self._first) == len(self._labels):
            return {}
        return {label: first for label in self._labels if (first := self._first[self._identity(label)]) != label}

    def kept_apart(self) -> list[str]:
        """The labels that only their letter case tells from another."""
        alike: dict[str, list[str]] = {}
        for label in self._first.values():
            alike.setdefault(_plain(label), []).append(label)
        return [label for labels in alike.values() if len(labels) > 1 for label in labels]


def _plain(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    return " ".join(folded.replace("tumour", "tumor").rstrip(".").split())


def spellings_of(column: pl.Series) -> Spellings:
    return Spellings(column.drop_nulls().unique(maintain_order=True).cast(pl.String))


def one_spelling(column: pl.Series) -> tuple[pl.Series, list[Note]]:
    """With each label as it was first written. A column in which nothing repeats holds names, and stays as it is."""
    if column.dtype != pl.String or column.drop_nulls().n_unique() == column.count():
        return column, []
    spellings = spellings_of(column)
    notes = []
    if merged := spellings.merged():
        pairs = listing(f"{label!r} as {first!r}" for label, first in merged.items())
        advice = "if they are different groups, give them different names"
        notes.append(guess("labels-merged", f"In the column {column.name!r}, took {pairs}; {advice}."))
    if apart := spellings.kept_apart():
        kept = f"kept {listing(map(repr, apart), 9)} apart, as genotypes"
        advice = "if they are one group, write them alike"
        notes.append(guess("labels-kept-apart", f"In the column {column.name!r}, {kept}; {advice}."))
    return column.replace(merged) if merged else column, notes


def kept_rows(
    source: str, column_of: Callable[[str], pl.Series], count: int, keep: Mapping[str, Sequence[str]], noun: str
) -> tuple[Indices, list[Note]]:
    """Those of `count` rows that have one of the wanted labels in each column that `keep` names."""
    rows = np.arange(count)
    notes = []
    for name, wanted in keep.items():
        column = column_of(name).cast(pl.String)
        spellings = spellings_of(column)
        left = column.gather(rows)
        left = left.replace(merged) if (merged := spellings.merged()) else left
        present = left.drop_nulls().unique(maintain_order=True).to_list()
        for label in wanted or [""]:
            if spellings.find(label) not in present:
                raise InputError(f"{source}, column {name!r}: {unknown_name('value', label, present)}")
        rows = rows[left.is_in([spellings.find(label) for label in wanted]).arg_true().to_numpy()]
        notes.append(info("rows-kept", f"Kept {len(rows):,} of {len(left):,} {noun}, with {name} {listing(wanted)}."))
    return rows, notes


def in_one_spelling(annotations: pl.DataFrame) -> tuple[list[pl.Series], list[Note]]:
    """The columns beside `sample`."""
    spelled = [one_spelling(column) for column in annotations.drop("sample")]
    return [column for column, _ in spelled], [note for _, notes in spelled for note in notes]


def as_factor(column: pl.Series, levels: Sequence[str] | None) -> pl.Series:
    """With any other labels after these levels. Without levels, it stays text."""
    if levels is None:
        return column
    return column.cast(pl.Enum(list(dict.fromkeys([*levels, *column.drop_nulls().unique(maintain_order=True)]))))
