"""One table's values beside the components' levels on the same genes."""

from dataclasses import dataclass, replace

import numpy as np

from decomix.methods.logmix.components import Components, GeneModel, plain_genes
from decomix.methods.logmix.priors import Priors
from decomix.methods.omic import Omic
from decomix.methods.problem import Problem
from decomix.model.names import positions
from decomix.model.vocabulary import Assay, Flags, Floats, Indices

# A table is sized by this many of its strongest genes, where the reference has no anchors.
SIZE_GENES = 200
FEWEST_TO_JUDGE_GAPS = 30


@dataclass(frozen=True, eq=False)
class Block:
    """`values` is genes x samples: linear, not negative, NaN for a gap."""

    values: Floats
    genes: GeneModel
    assay: Assay | None
    # The level of the reference's median gene in a typical sample, whichever genes the table has.
    median_level: float
    # The values are relative to an unknown level of each gene.
    relative: bool
    # A gap may be a value below the limit of detection.
    censored: bool = False
    # The values are ratios to a pooled sample.
    ratios: bool = False

    def of_components(self, kept: Indices) -> "Block":
        return replace(self, genes=self.genes.of_components(kept))


def block(problem: Problem, omic: Omic, known: Components, relative: bool) -> Block:
    rows = positions(problem.genes[omic.rows], known.genes)
    values = problem.y[omic.rows]
    if known.first_anchor < len(known.genes):
        anchors = omic.measured(known.genes[known.first_anchor :])
        rows = np.r_[rows, known.first_anchor + anchors.found]
        values = np.vstack([values, anchors.values])
    own = on_genes(known, rows, values, omic.table.assay or problem.reference.assay, relative)
    return replace(own, ratios=omic.ratios)


def on_genes(known: Components, rows: Indices, values: Floats, assay: Assay | None, relative: bool) -> Block:
    """`rows` says which of the known genes each row of `values` is."""
    genes = known.measured_by(assay)
    used = (genes.weights > 0) & (genes.levels.max(axis=1) > 0)
    if not (usable := used[rows]).all():
        rows = rows[usable]
        values = values[usable]
    levels = genes.levels @ known.typical
    of_proteins = assay == "protein" or (assay is None and known.states is None)
    # A gene that the table lacks is then a gap like any other, whether or not another sample had it.
    if censored := not relative and (
        of_proteins or _lacks_low_genes(rows[~np.isnan(values).all(axis=1)], used, levels)
    ):
        every = np.flatnonzero(used)
        with_gaps = np.full((len(every), values.shape[1]), np.nan)
        with_gaps[np.searchsorted(every, rows)] = values
        rows = every
        values = with_gaps
    median_level = float(np.median(levels[used]))
    genes = genes.of_genes(rows)
    if relative:
        genes = replace(genes, directions=genes.directions[:, :0])
    else:
        genes = replace(genes, noise=genes.noise + genes.platform_noise)
    return Block(np.maximum(values, 0), genes, assay, median_level, relative, censored)


def _lacks_low_genes(measured: Indices, used: Flags, levels: Floats) -> bool:
    """Whether the table was filtered to its expressed genes."""
    every = np.flatnonzero(used)
    lacked = ~np.isin(every[np.argsort(levels[every], kind="stable")], measured)
    weakest, _, strongest = (part.sum() / max(len(part), 1) for part in np.array_split(lacked, 3))
    return bool(weakest > 0.5 and strongest < weakest / 4)


def with_detection_limits(values: Floats, levels: Floats, quantile: float) -> Floats:
    """The gaps of samples that lack mostly the genes with low `levels` become minus their limit of detection."""
    gaps = np.isnan(values)
    if len(values) < FEWEST_TO_JUDGE_GAPS or not gaps.any():
        return values
    weakest, _, strongest = (part.mean(axis=0) for part in np.array_split(gaps[np.argsort(levels, kind="stable")], 3))
    # The difference must be clear of chance, which matters where few genes are gaps at all.
    censored = weakest - strongest > 2 * np.sqrt(6 * gaps.mean(axis=0) * (1 - gaps.mean(axis=0)) / len(values))
    ranks = (quantile * (~gaps).sum(axis=0)).astype(np.intp)
    limits = np.take_along_axis(np.sort(values, axis=0), ranks[None], axis=0)
    return np.where(gaps & censored & (limits > 0), -limits, values)


def strong_genes(omic: Omic) -> Floats:
    """The values of the table's most abundant or most complete genes, which tell each sample's size."""
    values = omic.whole().values
    strength = np.isfinite(values).sum(axis=1) if omic.ratios else np.nansum(np.sqrt(np.maximum(values, 0)), axis=1)
    most = np.sort(np.argsort(-strength, kind="stable")[: max(4 * len(values) // 5, 1)])
    return np.maximum(values[most[:: max(len(most) // SIZE_GENES, 1)]], 0)


def with_size_genes(own: Block, omic: Omic, priors: Priors) -> Block:
    """Relative values of markers alone cannot tell more cells from more material; genes of every cell can."""
    values = strong_genes(omic)
    values = values[(values > 0).any(axis=1)]
    ones = np.ones((len(values), own.genes.levels.shape[1]))
    genes = plain_genes(np.vstack([own.genes.levels, ones]), np.vstack([own.genes.variances, 0 * ones]), priors)
    return replace(own, values=np.vstack([own.values, values]), genes=genes)


def sizes(values: Floats, levels: Floats) -> Floats:
    """The factor by which each sample exceeds `levels`; roots keep a few large genes from deciding it. 0 if blank."""
    roots = np.sqrt(values)
    gaps = np.isnan(roots)
    roots[gaps] = 0
    return np.asarray((roots.sum(axis=0) / np.maximum(np.sqrt(levels) @ ~gaps, np.finfo(float).tiny)) ** 2)


def centred(values: Floats, share: float) -> Floats:
    """Each gene over its typical value in the cohort, raised to `share`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = values / _positive(sizes(values, _root_mean(values)))
        return np.asarray(values / _positive(_root_mean(values, robust=True))[:, None] ** share)


def _root_mean(values: Floats, robust: bool = False) -> Floats:
    """Near the geometric mean of each row, but defined where some values are zero."""
    counts = np.maximum((~np.isnan(values)).sum(axis=1), 1)
    power = 0.25 if robust else 0.5
    return np.asarray((np.nansum(values**power, axis=1) / counts) ** (1 / power))


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
