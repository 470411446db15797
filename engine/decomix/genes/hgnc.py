"""The HGNC table, as an index from every name of a gene to its approved symbol."""

import functools
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decomix.model.names import Names, positions
from decomix.resources.downloads import fetch
from decomix.resources.frames import derived

HGNC_FILE = "hgnc.tsv.gz"

# Where a name has several uses, the earliest of these kinds wins.
APPROVED, IDENTIFIER, PREVIOUS, RESPELLED, ALIAS = range(5)
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Index:
    approved: Names
    # Every other name, sorted: `name`, `kind`, and `symbol_row` in `approved`, which is null if the name is ambiguous.
    others: pl.DataFrame

    def look_up(self, names: pl.Series) -> tuple[pl.Series, NDArray[np.int8]]:
        """The approved symbol of each name (null if none), and the kind of name that it is."""
        kinds = np.full(len(names), APPROVED, np.int8)
        if not len(rest := np.flatnonzero(positions(names, self.approved) < 0)):
            return names.clone(), kinds
        # Most names are approved, so few are left to seek in a list five times as long.
        wanted = names[rest]
        nearest = self.others[self.others["name"].search_sorted(wanted).clip(upper_bound=len(self.others) - 1)]
        unknown = nearest["name"].ne_missing(wanted)
        kinds[rest] = np.where(unknown.to_numpy(), UNKNOWN, nearest["kind"].to_numpy())
        return names.clone().scatter(rest, self.approved.series.gather(nearest["symbol_row"].set(unknown, None))), kinds


def index() -> Index:
    """Raises Unavailable if the table is not at hand."""
    return _index(fetch(HGNC_FILE))


@functools.cache
def _index(_file: Path) -> Index:
    frame = derived(HGNC_FILE, "hgnc-5", _build)
    approved = int((frame["kind"] == APPROVED).sum())
    return Index(Names(frame["name"].head(approved)), frame.slice(approved))


def _build() -> pl.DataFrame:
    lists = {"prev_symbol": PREVIOUS, "alias_symbol": ALIAS, "uniprot_ids": IDENTIFIER}
    single = {"symbol": APPROVED, "hgnc_id": IDENTIFIER, "entrez_id": IDENTIFIER, "ensembl_gene_id": IDENTIFIER}
    text = gzip.decompress(fetch(HGNC_FILE).read_bytes())
    genes = pl.read_csv(text, separator="\t", columns=[*lists, *single], infer_schema=False).lazy()

    def names(name: pl.Expr, kind: int) -> pl.LazyFrame:
        return genes.select("symbol", name=name, kind=pl.lit(kind, pl.Int8))

    symbol = pl.col("symbol")
    kind = pl.col("kind")
    parts = [names(pl.col(column), its_kind) for column, its_kind in single.items()]
    parts += [names(pl.col(column).str.split("|"), its_kind).explode("name") for column, its_kind in lists.items()]
    # C1ORF54 in capitals, and HLA.DRA as R writes a column name.
    for respelled in (symbol.str.to_uppercase(), symbol.str.replace_all("-", ".", literal=True)):
        parts.append(names(respelled, RESPELLED).filter(pl.col("name") != symbol))
    best = pl.concat(parts).drop_nulls().unique().filter(kind == kind.min().over("name"))
    once = best.group_by("name").agg(kind.first(), symbol.first(), uses=pl.len())
    known = once.sort(kind != APPROVED, "name").collect()
    row = pl.Series(positions(known["symbol"], known["name"])).cast(pl.UInt32)
    return known.select("name", "kind", symbol_row=pl.when(pl.col("uses") == 1).then(row))
