"""The signature as a method needs it, on the genes that a table has measured."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from decomix.data.table import Table, positions, take_rows
from decomix.errors import NotApplicable
from decomix.methods.base import Method
from decomix.signatures.markers import type_markers, type_pairs
from decomix.signatures.signature import Profiles, Signature
from decomix.vocabulary import Flags, Indices


@dataclass(frozen=True)
class Knowledge:
    """The parts of a signature that one method uses, before they are cut to a table."""

    genes: pl.Series
    markers: pl.DataFrame
    profiles: Profiles | None = None
    pairs: pl.DataFrame | None = None


def knowledge(signature: Signature, method: Method, tables: list[Table]) -> Knowledge:
    wanted = method.needs.signature
    if wanted in ("matrix", "reference"):
        profiles = (signature.reference if wanted == "reference" else None) or signature.matrix
        if profiles is None:
            raise NotApplicable(f"{method.name} needs a signature matrix, and {signature.name} has markers only")
        return Knowledge(profiles.genes, type_markers(signature), profiles)
    if wanted == "pairs":
        pairs = type_pairs(signature)
        markers = pairs.select(cell_type="up", gene="gene").unique(maintain_order=True)
        return Knowledge(markers["gene"].unique(), markers, pairs=pairs)
    markers = type_markers(signature, among=tables[0].genes if wanted == "sets" else None)
    return Knowledge(markers["gene"].unique(), markers)


def measured_rows(table: Table, genes: pl.Series) -> Indices:
    """The table's rows for those of `genes` that some sample has, in order of name."""
    rows = positions(genes.sort(), table.genes)
    rows = rows[rows >= 0]
    doubtful = np.flatnonzero(np.isnan(table.values[rows, 0]))
    return np.delete(rows, doubtful[np.isnan(take_rows(table.values, rows[doubtful])).all(axis=1)])


def located(frame: pl.DataFrame, genes: pl.Series, cell_types: tuple[str, ...]) -> pl.DataFrame:
    """The rows of a marker or pair list that concern these genes and types, with names turned into indices."""
    by_name = {name: index for index, name in enumerate(cell_types)}
    type_columns = [column for column in ("cell_type", "up", "down") if column in frame.columns]
    return (
        frame.filter(pl.col(column).is_in(cell_types) for column in type_columns)
        .with_columns(pl.col(type_columns).replace_strict(by_name, return_dtype=pl.Int64))
        .join(pl.DataFrame({"gene": genes, "row": np.arange(len(genes))}), on="gene")
        .sort("row", *type_columns)
    )


def marker_flags(markers: pl.DataFrame, genes: pl.Series, cell_types: tuple[str, ...]) -> Flags:
    found = located(markers, genes, cell_types)
    flags = np.zeros((len(genes), len(cell_types)), dtype=bool)
    flags[found["row"].to_numpy(), found["cell_type"].to_numpy()] = True
    return flags
