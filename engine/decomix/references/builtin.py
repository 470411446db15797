"""The signatures inside the package. signatures/ at the top of the repository has their recipes."""

from functools import cache

import polars as pl

from decomix.model.reference import Reference
from decomix.model.vocabulary import Assay
from decomix.references.stored import FOLDER, read_signature

TUMOUR = "tumour"
BLOOD: dict[Assay | None, str] = {"protein": "immune-protein", "rna": "immune-rna"}


@cache
def read_built(name: str) -> Reference:
    return read_signature(FOLDER / f"{name}.json")


@cache
def read_listed(name: str) -> Reference:
    listed = pl.read_csv(FOLDER / f"{name}.tsv", separator="\t", infer_schema=False)
    markers = listed.select("cell_type", "gene")
    aliases = listed.select("gene", alias=pl.col("aliases").str.split(" ")).explode("alias").drop_nulls()
    return Reference(name, tuple(markers["cell_type"].unique(maintain_order=True)), markers=markers, aliases=aliases)
