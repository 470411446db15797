"""Markers of a signature: its own where it lists them, else derived from its matrix."""

import numpy as np
import polars as pl

from decomix.model.names import positions
from decomix.model.reference import Profiles, Reference
from decomix.model.vocabulary import Flags, Floats

PAIRWISE_FOLD = 3
# Stands for "over 1,000 in LM22" without depending on the signature's units.
CLEARLY_EXPRESSED_QUANTILE = 0.875


def per_type_rule(means: Floats) -> Flags:
    """Genes in a type's top quarter and at over twice their median across types; failing any, its most specific."""
    if not len(means):
        return np.zeros(means.shape, dtype=bool)
    typical = np.median(means, axis=1, keepdims=True)
    chosen: Flags = (means > np.quantile(means, 0.75, axis=0)) & (means > 2 * typical)
    for column in np.flatnonzero(~chosen.any(axis=0)):
        profile = means[:, column]
        candidates = np.flatnonzero(profile > np.median(profile))
        if candidates.size:
            excess = profile[candidates] / np.maximum(typical[candidates, 0], np.finfo(float).eps) - 1
            chosen[candidates[excess >= np.quantile(excess, 0.9)], column] = True
    return chosen


def pairwise_rule(means: Floats) -> Flags:
    """[gene, s, k]: the gene is clearly expressed in s, and over three times its level in k."""
    expressed = means >= np.quantile(means, CLEARLY_EXPRESSED_QUANTILE, axis=0)
    return expressed[:, :, None] & (means[:, :, None] > PAIRWISE_FOLD * means[:, None, :])


def type_markers(signature: Reference, among: pl.Series | None = None) -> pl.DataFrame:
    """`cell_type`, `gene` and perhaps `set`. With `among`, a matrix is cut to those genes before the rule applies."""
    if signature.markers is not None:
        return signature.markers
    if signature.matrix is None:
        return type_pairs(signature).select(cell_type="up", gene="gene").unique(maintain_order=True)
    matrix = signature.matrix
    if among is not None:
        rows = np.flatnonzero(positions(matrix.genes, among) >= 0)
        matrix = Profiles(matrix.genes.gather(rows), matrix.means[rows])
    types, genes = np.nonzero(per_type_rule(matrix.means).T)
    return pl.DataFrame(
        {"cell_type": pl.Series(signature.cell_types).gather(types), "gene": matrix.genes.gather(genes)}
    )


def type_pairs(signature: Reference) -> pl.DataFrame:
    """`up`, `down`, `gene`. A listed marker is up against every type that does not list it too."""
    if signature.pairs is not None:
        return signature.pairs
    labels = pl.Series("down", signature.cell_types)
    if signature.matrix is not None:
        genes, up, down = np.nonzero(pairwise_rule(signature.matrix.means))
        columns = {"up": labels.gather(up), "down": labels.gather(down), "gene": signature.matrix.genes.gather(genes)}
        return pl.DataFrame(columns)
    if signature.markers is None:
        raise ValueError(f"signature {signature.name} has neither a matrix nor markers")
    listed = signature.markers.select(up="cell_type", gene="gene").unique(maintain_order=True)
    against_all = listed.join(labels.to_frame(), how="cross", maintain_order="left_right")
    shared = listed.rename({"up": "down"})
    return against_all.join(shared, on=["down", "gene"], how="anti", maintain_order="left").select("up", "down", "gene")
