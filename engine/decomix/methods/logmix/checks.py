"""Whether a sample is of cells, and the model fits it better than it would fit shuffled gene names."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from decomix.methods.logmix.components import Components
from decomix.methods.logmix.model import Model, Posterior
from decomix.methods.logmix.priors import Priors
from decomix.methods.problem import Problem
from decomix.model.table import median_of_columns
from decomix.model.vocabulary import Flags, Floats

BLANK = "every gene of the signature is zero"
FLUID = "most of its protein is that of blood plasma or of red cells"
# For `marked_share`: how far a marker stands out, and how many it takes.
SPECIFICITY = 3
FEWEST_MARKERS = 10
SAMPLES_AT_ONCE = 256


@dataclass(frozen=True)
class Verdict:
    # The share of the variance of each sample's log values that the model explains beyond chance.
    fit: Floats
    # How far that is above what shuffled gene names would give, in standard deviations.
    evidence: Floats
    # Why a sample, by column, gets no estimates.
    reasons: dict[int, str]

    @property
    def usable(self) -> Flags:
        return ~np.isin(np.arange(len(self.fit)), list(self.reasons))


def explained(model: Model, posterior: Posterior, rows: slice, samples: slice, relative: bool) -> tuple[Floats, Floats]:
    """The fit and its evidence in one table, from the correlation of the observed and the fitted log values."""
    scale = model.offsets[rows, None] if relative else 1
    values = model.values[rows, samples]
    residuals = posterior.residuals[samples, rows]
    observed = np.log((np.abs(values) + model.offsets[rows, None] + posterior.one_count[samples]) / scale).T
    fitted = observed - residuals
    seen = values.T >= 0
    count = seen.sum(axis=1)
    for each in (observed, fitted):
        each[~seen] = 0
        each -= each.sum(axis=1, keepdims=True) / np.maximum(count, 1)[:, None]
        each *= seen
    if relative and len(observed) > 2:
        # Genes that vary a lot for reasons of their own would drown the others.
        noise = np.nansum(residuals**2, axis=0) / np.maximum(seen.sum(axis=0), 1)
        observed, fitted = (each / np.sqrt(noise + np.median(noise) + 1e-12) for each in (observed, fitted))
    product, first, second = (
        np.einsum("ij,ij->i", *pair) for pair in ((observed, fitted), (observed, observed), (fitted, fitted))
    )
    squared = np.minimum(np.maximum(product, 0) ** 2 / np.maximum(first * second, 1e-300), 1 - 1e-12)
    # An amount can only add to a gene's level, so among abundances about half of them go unused.
    used = np.minimum(max((len(model.centre) - 1) / (1 if relative else 2), 1), np.maximum(count - 1, 1) / 2)
    left = np.maximum(count - 1 - used, 1e-9)
    # Under shuffled names this is chi-squared (Bartlett), and its cube root close to normal (Wilson and Hilferty).
    chi_squared = -np.maximum(left + used / 2 - 1, 0) * np.log1p(-squared)
    variance = 2 / (9 * used)
    evidence = (np.cbrt(chi_squared / used) - 1 + variance) / np.sqrt(variance)
    fit = np.maximum(1 - (1 - squared) * np.maximum(count - 1, 1) / left, 0)
    # As many amounts as genes can fit anything.
    return fit * (count >= len(model.centre)), evidence * (count >= len(model.centre))


def _explained_in_parts(model: Model, posterior: Posterior, rows: slice, relative: bool) -> Floats:
    """That takes far less memory. Relative values are weighted by the whole cohort's noise, and stay together."""
    count = model.values.shape[1]
    step = count if relative else SAMPLES_AT_ONCE
    parts = (slice(start, start + step) for start in range(0, count, step))
    return np.hstack([explained(model, posterior, rows, part, relative) for part in parts])


def fluid_samples(problem: Problem, known: Components, priors: Priors) -> dict[int, str]:
    """Why a sample, by column, gets no estimates although the few cells in it may fit."""
    reasons: dict[int, str] = {}
    for omic in problem.omics:
        if known.states is not None and not omic.ratios and (fluids := known.states.of_assay(omic.table.assay).fluids):
            fitted = known.genes.filter(known.measured_by(omic.table.assay).weights > 0)
            fitted = fitted.filter(~fitted.is_in(fluids))
            in_fluids, in_cells = (
                np.nansum(omic.measured(each).values, axis=0) for each in (pl.Series(fluids), fitted)
            )
            reasons |= dict.fromkeys(np.flatnonzero(in_fluids > priors.most_fluid * in_cells).tolist(), FLUID)
    return reasons


def marked_share(model: Model, types: Floats, parenchyma: Flags) -> Floats:
    """Types of `parenchyma` x samples: the share that its median marker gives each; NaN if it has too few.

    This holds where single genes' levels are far off, as those of nuclei are. `types` is types x components.
    """
    levels = model.levels[:, : types.shape[1]] @ (types.T / types.sum(axis=1))
    second, highest = np.sort(np.pad(levels, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    values = np.maximum(model.values, 0)
    common = highest < SPECIFICITY * levels.min(axis=1)
    shares = np.empty((parenchyma.sum(), values.shape[1]))
    for row, column in enumerate(np.flatnonzero(parenchyma)):
        own = levels[:, column] > SPECIFICITY * second
        shares[row] = median_of_columns(values[own] / levels[own, column, None], FEWEST_MARKERS)
    with np.errstate(divide="ignore", invalid="ignore"):
        return shares / median_of_columns(values[common] / levels[common].mean(axis=1, keepdims=True), FEWEST_MARKERS)


def judge(
    model: Model, posterior: Posterior, lacking: float, marked: Floats, signature: str, priors: Priors
) -> Verdict:
    """`lacking` is the usual share of cells that the signature lacks, and `marked` the `marked_share`."""
    present = model.sizes > 0
    measures = np.array([_explained_in_parts(model, posterior, *table) for table in model.tables])
    fits, evidence = (np.where(present, measures[:, part], np.nan) for part in (0, 1))
    own_tissue = (marked > priors.least_marked).any(axis=0)
    # Among samples of another tissue a few reach that by chance, so a minority must be mostly of the organ's cells.
    if 2 * own_tissue.sum() < present.any(axis=0).sum():
        own_tissue = (marked > 0.5).any(axis=0)
    # Vessels and leukocytes are in every organ, and can give a fair fit where none of the organ's own cells are.
    unmarked = (marked < priors.faintest_marked).all(axis=0) & (len(marked) > 0)
    elsewhere = lacking > priors.most_lacking or (lacking > 0.5 and 2 * unmarked.sum() > present.any(axis=0).sum())
    passes = ((fits >= priors.least_fit) | own_tissue) & (evidence >= priors.least_evidence) | (
        fits >= priors.close_fit
    )
    fit = np.fmax.reduce(fits)
    strength = np.fmax.reduce(evidence)
    for index, (_, relative) in enumerate(model.tables):
        # An ordinary tumour's ratios are all near 1, so the cohort is judged together, and a sample only loosely.
        if relative and present[index].any():
            passes[index] = (strength > 0) & (np.nanmedian(evidence[index]) >= priors.least_evidence / 2)
    unfit = f"{signature} does not fit:"
    # Of several faults, the last is given.
    faults = {
        f"{unfit} it explains little more than it would of shuffled gene names; check the tissue, the assay and the "
        "gene names": (present & ~passes).any(axis=0),
        f"too few genes were measured to tell the cell types of {signature} apart": (
            (model.values >= 0).sum(axis=0) < len(model.centre)
        ),
        f"{unfit} its cell types make up only {1 - lacking:.0%} of the typical sample, so it is probably of another "
        "tissue": elsewhere & (np.fmax(fit, np.median(np.nan_to_num(fit))) < 0.5) & ~own_tissue,
        BLANK: ~present.any(axis=0),
    }
    reasons = {column: fault for fault, found in faults.items() for column in np.flatnonzero(found).tolist()}
    return Verdict(fit, strength, reasons)
