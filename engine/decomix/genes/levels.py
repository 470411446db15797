"""How abundant genes usually are, as RNA and as protein. signatures/gene_levels.py computes the table.

Real abundances follow these levels in every tissue and on every platform. Ratios, and made-up numbers, do not.
"""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from decomix.model.names import Names, indexed, positions
from decomix.model.vocabulary import Floats, Indices

FILE = Path(__file__).with_name("levels.tsv")
# With fewer of the known genes, nothing is concluded.
FEWEST_GENES = 30


@cache
def _levels() -> tuple[Names, Floats]:
    frame = pl.read_csv(FILE.read_bytes(), separator="\t")
    return Names(frame["gene"]), frame.select("rna", "protein").to_numpy()


def usual_levels(genes: pl.Series | Names) -> tuple[Indices, Floats]:
    """Which of these genes are known, and their levels as RNA and as protein. A mouse's symbols count too."""
    names, levels = _levels()
    genes = indexed(genes)
    # A sorted list starts with clones, as 0610007P14Rik.
    some = list(filter(None, genes.series.gather_every(1 + len(genes) // 50).to_list()))
    if 2 * sum(name[1:2].islower() for name in some) > len(some):
        genes = genes.series.str.to_uppercase()
    places = positions(genes, names)
    rows = np.flatnonzero(places >= 0)
    return rows, levels.take(places[rows], axis=0)


def are_made_up(genes: pl.Series) -> bool:
    """Whether these are not the symbols of genes, but for the few that any scheme of names hits by chance."""
    return len(usual_levels(genes)[0]) < min(10, len(genes) / 50)
