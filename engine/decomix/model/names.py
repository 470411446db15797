"""Finding names among others."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from decomix import _core
from decomix.model.vocabulary import Indices

_NULL = "\0"


@dataclass(eq=False, repr=False)
class Names:
    """A list of names that is indexed on first use, for several searches. The list must not change meanwhile."""

    series: pl.Series

    def __len__(self) -> int:
        return len(self.series)

    def __reduce__(self) -> tuple[type["Names"], tuple[pl.Series]]:
        return Names, (self.series,)

    @cached_property
    def index(self) -> _core.Names:
        names = self.series if self.series.dtype == pl.String else self.series.cast(pl.String)
        names = names.fill_null(_NULL) if names.has_nulls() else names
        return _core.Names(names.str.join("").item(), names.str.len_bytes().to_numpy())

    def matching(self, pattern: str, *starts: bytes) -> Indices:
        """The rows that match a pattern. Each match begins with one of these pairs of characters, in lower case."""
        if not len(rows := self.index.starting_with(starts)):
            return rows
        return rows[list(map(bool, map(re.compile(pattern).match, self.series[rows].to_list())))]

    def repeated(self) -> tuple[Indices, Indices]:
        """The rows whose name is not unique, and a number for each of those names."""
        firsts = self.index.firsts()
        rows = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
        return rows, firsts[rows]


def indexed(names: pl.Series | Names) -> Names:
    return names if isinstance(names, Names) else Names(names)


def positions(wanted: pl.Series | Names, among: pl.Series | Names) -> Indices:
    """Where each wanted name first stands among the others; -1 where it does not."""
    return indexed(among).index.find(indexed(wanted).index)


def spread_rows(genes: pl.Series | Names, count: int, without: pl.Series | Names | None = None) -> Indices:
    """The rows of at most this many genes, as if drawn at random. Only the names decide, and not their order."""
    genes = indexed(genes)
    rows = np.arange(len(genes)) if without is None else np.flatnonzero(positions(genes, without) < 0)
    if len(rows) <= count:
        return rows
    return np.sort(rows[np.argpartition(genes.index.checksums()[rows], count)[:count]])
