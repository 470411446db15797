"""The lengths of genes, which turn read counts into TPM."""

import numpy as np
import polars as pl

from decomix.genes.identifiers import map_names, mapping_available
from decomix.model.names import positions
from decomix.model.vocabulary import Floats
from decomix.resources.frames import derived, read_r

LENGTHS_FILE = "gene_lengths.RData"


def _parse() -> pl.DataFrame:
    parts = (
        pl.DataFrame({"gene": list(map(str, held.coords["dim_0"].values)), "length": held.values.astype(float)})
        for held in map(read_r(LENGTHS_FILE).get, ("human_lengths", "mouse_lengths"))
    )
    human, mouse = (part.filter(pl.col("length") > 0) for part in parts)
    approved = human.with_columns(gene=map_names(human["gene"]).names)
    # A mouse's symbols differ from ours in letter case, so one table holds both.
    return pl.concat([human, approved, mouse]).unique("gene", keep="first", maintain_order=True)


def gene_lengths(genes: pl.Series) -> Floats:
    """In bases; NaN where it is not known. Raises Unavailable if the table is not at hand."""
    known = derived(LENGTHS_FILE, "lengths-1" if mapping_available() else "lengths-as-written-1", _parse)
    return np.append(known["length"].to_numpy(), np.nan)[positions(genes, known["gene"])]
