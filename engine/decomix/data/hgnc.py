"""The HGNC table, as an index from every name of a gene to its approved symbol."""

import functools
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decomix.data.cache import derived
from decomix.data.downloads import fetch
from decomix.vocabulary import Indices

HGNC_FILE = "hgnc.tsv.gz"

# Where a name has several uses, the earliest of these kinds wins.
APPROVED, IDENTIFIER, PREVIOUS, RESPELLED, ALIAS = range(5)
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Index:
    """Sorted by the hash of the name, which makes it small and ready to search as soon as it is read."""

    hashes: NDArray[np.uint64]
    kinds: NDArray[np.int8]
    # Null where the name is ambiguous.
    symbols: pl.Series

    def look_up(self, names: pl.Series) -> tuple[pl.Series, NDArray[np.int8]]:
        """The approved symbol of each name (null if none), and the kind of name that it is."""
        hashes = names.hash().to_numpy()
        order = hashes.argsort()  # Searching in order keeps to the processor's cache.
        rows: Indices = np.empty(len(names), dtype=np.intp)
        rows[order] = self.hashes[:-1].searchsorted(hashes[order])
        rows[self.hashes[rows] != hashes] = len(self.hashes) - 1
        return self.symbols.gather(rows), self.kinds[rows]


def index() -> Index:
    """Raises Unavailable if the table is not at hand."""
    return _index(fetch(HGNC_FILE))


@functools.cache
def _index(_file: Path) -> Index:
    # polars may change its hash function, so a sample of it is part of the label.
    probe = pl.Series(["ENSG00000010610", "CD4"]).hash().to_numpy().sum()
    frame = derived(HGNC_FILE, f"hgnc-1-{probe:x}", _build)
    return Index(frame["hash"].to_numpy(), frame["kind"].to_numpy(), frame["symbol"])


def _build() -> pl.DataFrame:
    lists = {"prev_symbol": PREVIOUS, "alias_symbol": ALIAS, "uniprot_ids": IDENTIFIER}
    single = {"symbol": APPROVED, "hgnc_id": IDENTIFIER, "entrez_id": IDENTIFIER, "ensembl_gene_id": IDENTIFIER}
    text = gzip.decompress(fetch(HGNC_FILE).read_bytes())
    genes = pl.read_csv(text, separator="\t", columns=[*lists, *single], infer_schema=False).lazy()

    def names(name: pl.Expr, kind: int) -> pl.LazyFrame:
        return genes.select("symbol", name=name, kind=pl.lit(kind, pl.Int8))

    symbol = pl.col("symbol")
    parts = [names(pl.col(column), kind) for column, kind in single.items()]
    parts += [names(pl.col(column).str.split("|"), kind).explode("name") for column, kind in lists.items()]
    # C1ORF54 in capitals, and HLA.DRA as R writes a column name.
    for respelled in (symbol.str.to_uppercase(), symbol.str.replace_all("-", ".", literal=True)):
        parts.append(names(respelled, RESPELLED).filter(pl.col("name") != symbol))
    every = pl.concat(parts).drop_nulls().select("symbol", "kind", hash=pl.col("name").hash()).sort("hash", "kind")
    same = [pl.col(column) == pl.col(column).shift(-1) for column in ("hash", "kind")]
    ambiguous = (same[0] & same[1] & (symbol != symbol.shift(-1))).fill_null(False)
    best = every.with_columns(symbol=pl.when(~ambiguous).then(symbol)).filter(
        pl.col("hash").ne_missing(pl.col("hash").shift(1))
    )
    frame = best.collect()
    # The last row answers for every name that is not there.
    return pl.concat([frame, pl.DataFrame([(None, UNKNOWN, 0)], schema=frame.schema, orient="row")])
