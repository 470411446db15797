"""The signature: profiles or markers of a set of cell types."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from decomix.vocabulary import Assay, Floats


@dataclass(frozen=True, eq=False)
class Profiles:
    """Genes x cell types on a linear scale, with unique genes and no gaps."""

    genes: pl.Series
    means: Floats
    # Standard deviations between replicates, on the same scale.
    deviations: Floats | None = None
    # The main direction in which a type's replicates differ (naive to memory, say):
    # the change of `means` for one standard deviation.
    drift: Floats | None = None


@dataclass(frozen=True, eq=False)
class Signature:
    """At least one of `matrix`, `markers` and `pairs` is there; `signatures.markers` derives the others."""

    name: str
    cell_types: tuple[str, ...]
    matrix: Profiles | None = None
    # Whole-genome profiles, for methods that scale by them.
    reference: Profiles | None = None
    # Genes that all the types express alike, outside `matrix`: they tell how much of a sample the types make up.
    anchors: Profiles | None = None
    # Columns `cell_type`, `gene`, and `set` where a type has several gene sets.
    markers: pl.DataFrame | None = None
    # Columns `up`, `down`, `gene`.
    pairs: pl.DataFrame | None = None
    # Genes to rank within, where the signature fixes them.
    background: pl.Series | None = None
    # Method-specific constants whose first axis is the cell types, such as xCell's calibration.
    constants: Mapping[str, Floats] | None = None
    values: Literal["abundance", "ratio", "standardised"] = "abundance"
    assay: Assay | None = None
    # Columns `alias`, `gene`: other identifiers of the genes, for matching without the HGNC table.
    aliases: pl.DataFrame | None = None
    # Where the profiles came from (`donors`, `accession`, `credit`, ...).
    provenance: Mapping[str, object] | None = None
    notes: tuple[str, ...] = ()
