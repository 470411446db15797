"""Samples that were measured to unequal depths. Low values go missing first, which moves means and estimates."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from decomix.analysis.design import Design, confounding
from decomix.analysis.linear import Model
from decomix.data.annotations import Variable
from decomix.errors import NotApplicable
from decomix.estimates import Estimates
from decomix.model.names import positions
from decomix.model.notes import warning
from decomix.model.table import Table
from decomix.model.vocabulary import Flags, Floats, Indices

# The depth counts as unequal from this difference in its logarithm; for the cell types, at this p-value.
_UNEQUAL = 0.02
_SURE = 0.05
# A covariate that goes with the groups costs much of the power, which a smaller difference is not worth.
_WORTH_A_COVARIATE = 0.05
# A gene is common if each group has it in this part of its samples.
_COMMON = 0.95
# Makes the estimates again, from these rows of the table alone.
Refit = Callable[[Indices], Estimates]
Equalise = Callable[[Design], Design]


def at_equal_depth(design: Design, table: Table | None = None, refit: Refit | None = None) -> Design:
    """For tests of the cell types, where the number of genes in a sample goes with what is tested.

    The estimates are made again from the common genes. Where they cannot be, the depth becomes a covariate.
    """
    seen = None if table is None else _seen(design, table)
    genes = design.estimates.evidence.genes[design.samples] if seen is None else seen.sum(axis=0)
    logs = np.log(genes.clip(1))
    depths = design.averaged(logs[None])
    means = np.bincount(design.sides, depths[0]) / np.bincount(design.sides)
    if np.ptp(means) < _UNEQUAL:
        return design
    fit = design.model.fit(depths)
    # A depth that the design explains exactly has no p-value.
    if design.model.tests(fit).p[0] > _SURE or fit.explained[0] < 1e-9:
        return design
    names = design.by.levels
    where = f"{names[means.argmin()]} than in {names[means.argmax()]}" if names else "one half of the samples"
    said = (
        f"The depth goes with {design.by.name}: {-np.expm1(-np.ptp(means)):.0%} fewer genes were measured in {where}."
    )
    if seen is not None and refit is not None:
        common = np.flatnonzero(seen_shares(seen, design.sides[design.units]).min(axis=1) >= _COMMON)
        with suppress(NotApplicable):
            again = replace(refit(common), annotations=design.estimates.annotations)
            if not np.isnan(again.fitted[:, design.samples]).all(axis=0).any():
                said += f" The cell types were estimated again for the tests, from the {len(common):,} common genes."
                notes = (*design.notes, warning("depth-differs", said))
                return replace(design, estimates=again, common_genes=len(common), notes=notes)
    if np.ptp(means) < _WORTH_A_COVARIATE:
        return replace(design, notes=(*design.notes, warning("depth-differs", said)))
    design = replace(design, depth=Variable("depth", logs))
    notes = (*design.notes, warning("depth-differs", f"{said} The tests allow for it."), *confounding(design))
    return replace(design, notes=tuple(dict.fromkeys(notes)))


def _seen(design: Design, table: Table) -> Flags | None:
    """Genes x the design's samples. None in a joint fit that has samples which the main table lacks."""
    columns = positions(pl.Series(design.estimates.samples).gather(design.samples), pl.Series(table.samples))
    return None if (columns < 0).any() else ~np.isnan(table.values)[:, columns]


def seen_shares(seen: Flags, sides: Indices) -> Floats:
    """Genes x sides: the part of each side's observations that have the gene."""
    members = sides[:, None] == np.arange(sides.max() + 1)
    return np.asarray(seen @ (members / members.sum(axis=0)))


def bias_of_gaps(logs: Floats, model: Model, sides: Indices, coefficients: Floats) -> Floats:
    """Genes x tested: how much of each effect would be bias, if the gaps were the gene's lowest values (Lee 2009).

    Each side loses its lowest values until all have the same part left, and the gene is fitted again. At equal
    depths, a gene has more gaps on one side by chance, or because it is lower there.
    """
    seen = ~np.isnan(logs)
    shares = seen_shares(seen, sides)
    bias = np.zeros(coefficients.shape)
    if np.ptp(np.log(shares.sum(axis=0) + 1)) < _UNEQUAL:
        return bias
    least = np.where(shares > 0, shares, 1).min(axis=1)
    genes = np.flatnonzero(least < shares.max(axis=1))
    trimmed = logs[genes]
    for side in range(shares.shape[1]):
        own = trimmed[:, sides == side]
        places = np.argsort(np.argsort(-own, axis=1, kind="stable"), axis=1)
        kept = np.rint(least[genes] * own.shape[1]).clip(1)
        trimmed[:, sides == side] = np.where(places < kept[:, None], own, np.nan)
    bias[genes] = coefficients[genes] - model.fit(trimmed).coefficients
    return bias
