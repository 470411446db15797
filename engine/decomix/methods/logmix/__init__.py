"""The default method. docs/science/logmix.md states its model; `priors` holds every number that it assumes."""

from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import Field

from decomix.errors import NotApplicable
from decomix.methods.base import Fit, Needs, Options, Parts, method
from decomix.methods.logmix.calibration import Guide, calibrated, guide_for
from decomix.methods.logmix.checks import BLANK, fluid_samples
from decomix.methods.logmix.components import OTHER
from decomix.methods.logmix.fractions import Fractions, fractions
from decomix.methods.logmix.markers import marked_in_vain, silent
from decomix.methods.logmix.mixture import SMALLEST_COHORT, Mixture, fit_problem, of_another_assay
from decomix.methods.logmix.priors import PRIORS, Priors
from decomix.methods.logmix.support import errors, lacks_genes_of_every_cell
from decomix.methods.logmix.tables import centred, strong_genes
from decomix.methods.logmix.unknown import is_immune
from decomix.methods.problem import Problem
from decomix.model.estimates import Withheld
from decomix.model.notes import MODEL, Note, info
from decomix.model.reference import Reference
from decomix.model.states import StateEstimates
from decomix.model.vocabulary import Flags, Floats, Indices

UNSUPPORTED = "types that the measured genes cannot tell from their relatives are null, and count in the totals"
NOT_SHOWN = "types that this assay does not show are null, and count in the totals"
NOT_MARKED = "types with no marker observed in a table that can show them are null, and count in the totals"
NO_PURITY = "the tumour is null, and the level of the other types rough, since few genes of every cell were measured"
NO_GUIDE = "the cells that the signature lacks are measured by {}, which could not be fitted to these samples"


class LogmixOptions(Options):
    cells: bool = Field(
        default=True,
        description="Give fractions of cells if the signature knows each type's content; false: of RNA or protein.",
    )
    calibrate: bool = Field(
        default=True,
        description="With a signature from another platform, take each type's average level from a built-in one.",
    )


def genes_used(reference: Reference) -> pl.Series | None:
    """Those of a trained reference, by all their names. With any other, all of a table's genes count."""
    if reference.states is None:
        return None
    fluids = pl.Series(reference.states.of_assay("protein").fluids, dtype=pl.String)
    return pl.concat([reference.gene_names, fluids])


def _in_parts(parts: Parts, options: LogmixOptions) -> Fit | None:
    """With abundances, and a reference that knows its tissue, each sample stands on its own."""
    problem = parts.first
    reference = problem.reference
    of_blood = reference.typical is not None and is_immune(reference) and not of_another_assay(problem)
    if problem.omics[0].ratios or not (of_blood or reference.states is not None):
        return None
    fit = parts.fitted()
    # Beside shares, each sample's `amount` is relative to the cohort's mean.
    return None if fit.kind == "share" else fit


@method(
    "logmix",
    needs=Needs(signature="either", ratios=True, joint=True, per_cell=False, unmeasured=True),
    returns="fraction",
    options=LogmixOptions,
    judges_fit=True,
    genes_used=genes_used,
    in_parts=_in_parts,
)
def logmix(problem: Problem, options: LogmixOptions) -> Fit:
    """The default: linear mixing of cell states, with multiplicative and heavy-tailed error.

    log(y_g + c) = log(exp(B_g z) sum_k S_gk a_k + c) + e_g, for gene g and state k of one sample. The Student t error
    e_g has the variance s^2 (n_g + sum_k a_k^2 V_gk / m_g^2), where m_g is the expected value. The amounts a have a
    log-normal prior, and z moves the genes along the directions B in which platforms differ.
    """
    return estimate(problem, options, PRIORS)


def estimate(problem: Problem, options: LogmixOptions, priors: Priors) -> Fit:
    reference = problem.reference
    mixture = fit_problem(problem, priors)
    blank = np.flatnonzero(~(np.fmax.reduce(problem.y) > 0)).tolist()
    if len(blank) == len(problem.samples):
        raise NotApplicable(f"{problem.omics[0].table.source}: {BLANK}")
    guide = (
        guide_for(problem, mixture, priors)
        if options.calibrate and mixture.difference and not mixture.relative
        else None
    )
    only_shares = None if mixture.relative or reference.states else _why_only_shares(problem, mixture, guide)
    has_other = reference.states is None and not only_shares
    rows = np.r_[problem.types, [OTHER] * has_other].astype(np.intp)
    knows_content = reference.content is not None or (guide is not None and guide.sizes_cells)
    of_cells = options.cells and knows_content and (reference.states is not None or not mixture.relative)
    found = fractions(mixture, rows, of_cells and guide is None, priors)
    found = found if guide is None else calibrated(found, guide, reference, of_cells)
    found = found.without(silent(problem), mixture.groups(problem.types))
    withheld, vague_states = _unsupported(problem, mixture, rows, priors)
    if guide is not None and has_other and OTHER not in mixture.known.rows[mixture.kept]:
        withheld += (Withheld(_other(problem), ~guide.usable, NO_GUIDE.format(guide.name)),)
    fit = Fit(
        found.values,
        (_other(problem),) if has_other else (),
        failed_samples=mixture.verdict.reasons
        | fluid_samples(problem, mixture.known, priors)
        | dict.fromkeys(blank, BLANK),
        withheld=withheld,
        statistics=_statistics(mixture),
        layers={"lower": found.lower, "upper": found.upper},
        unit="cells" if of_cells else None,
        content=found.content if knows_content else None,
        notes=(_model_in_words(reference, mixture, guide),),
        states=_states(reference, mixture, found, vague_states),
    )
    if mixture.relative:
        return _as_scores(problem, fit, priors)
    return _as_shares(problem, mixture, fit, only_shares) if only_shares else fit


def _model_in_words(reference: Reference, mixture: Mixture, guide: Guide | None) -> Note:
    """Two sentences for a methods paragraph."""
    first = (
        "logmix fits each sample as a sum of cell profiles, with a multiplicative, heavy-tailed error and a weak "
        "log-normal prior on each amount."
    )
    second = "Each gene's level and noise came from the signature"
    if reference.states is not None:
        second = (
            "Each gene's response and noise, and the size of the cells, were learned beforehand from public cohorts"
        )
    elif mixture.difference and mixture.verdict.usable.sum() >= SMALLEST_COHORT:
        second = "Each gene's response and noise on this platform were learned from the cohort"
    if guide is not None and guide.sets_levels:
        second += (
            f", and each type's average was moved {guide.trust:.0%} of the way to that of the signature {guide.name}"
        )
    return info(MODEL, f"{first} {second}.")


def _why_only_shares(problem: Problem, mixture: Mixture, guide: Guide | None) -> str | None:
    if of_another_assay(problem):
        return f"it holds {problem.reference.assay} and the table {problem.omics[0].table.assay}"
    if OTHER in mixture.known.rows[mixture.kept]:
        return None
    if problem.reference.anchors is None:
        return "it has no anchor genes"
    if guide is not None and guide.all_placed:
        return None
    return "too few of its anchor genes were measured, or on too different a platform, to tell how many cells it lacks"


def _other(problem: Problem) -> str:
    name = "other"
    while name in (label.casefold() for label in problem.reference.cell_types):
        name += " (not in the signature)"
    return name


def _statistics(mixture: Mixture) -> dict[str, Floats]:
    posterior = mixture.posterior
    seen = ~np.isnan(posterior.residuals)
    squares = np.square(posterior.residuals).sum(axis=1, where=seen)
    return {
        "fit": mixture.verdict.fit,
        "evidence": mixture.verdict.evidence,
        "residual": np.sqrt(squares / np.where(seen.any(axis=1), seen.sum(axis=1), np.nan)) / np.log(2),
        "steps": posterior.steps,
        "converged": posterior.converged.astype(float),
    }


def _unsupported(
    problem: Problem, mixture: Mixture, rows: Indices, priors: Priors
) -> tuple[tuple[Withheld, ...], Flags]:
    """The types and totals that samples do not support, and the same for the components, as components x samples."""
    groups = mixture.groups(rows)
    groups = groups[groups.any(axis=1)]
    types = [problem.reference.cell_types[row] for row in rows if row != OTHER]
    tree = problem.reference.tree
    totals = {name: members for name in tree.branches(types) if len(members := tree.members(name, types)) > 1}
    asked = np.vstack([groups[: len(types)], *(groups[members].sum(axis=0) for members in totals.values())])
    each_alone = np.eye(groups.shape[1])
    questions = [(groups, asked), *[(each_alone, each_alone)] * (mixture.known.states is not None)]
    vague = [each > priors.largest_error for each in errors(mixture, questions)]
    withheld = [Withheld(name, flags, UNSUPPORTED) for name, flags in zip([*types, *totals], vague[0], strict=True)]
    for name in types:
        shown = _shown(problem.reference, mixture, name)
        withheld.append(Withheld(name, ~shown, NOT_SHOWN))
        withheld.append(Withheld(name, shown & marked_in_vain(problem, name), NOT_MARKED))
    if mixture.known.states is not None:
        few = lacks_genes_of_every_cell(mixture, priors)
        withheld += [Withheld(name, few, NO_PURITY) for name in types if tree.is_malignant(name)]
    return tuple(withheld), vague[-1]


def _shown(reference: Reference, mixture: Mixture, name: str) -> Flags:
    """The samples that are in a table whose assay can show this type or state."""
    showing = [reference.shows(name, assay) for assay in mixture.assays]
    present = mixture.model.sizes > 0
    return np.asarray(present[showing].any(axis=0) | ~present.any(axis=0))


def _states(reference: Reference, mixture: Mixture, found: Fractions, vague: Flags) -> StateEstimates | None:
    if (states := mixture.known.states) is None:
        return None
    shown = {name for assay in mixture.assays for name in states.of_assay(assay).shown}
    kept = [row for row, name in enumerate(states.names) if name in shown and name not in states.cell_types]
    values = [
        np.where(_shown(reference, mixture, states.names[row]) & ~vague[row], found.components[row], np.nan)
        for row in kept
    ]
    own = states.take(np.array(kept, dtype=np.intp))
    return StateEstimates(own.names, own.cell_types, np.array(values)) if kept else None


def _as_scores(problem: Problem, fit: Fit, priors: Priors) -> Fit:
    cause = "Ratios do not" if problem.omics[0].ratios else "A marker list does not"
    if not problem.omics[0].ratios and problem.reference.matrix is not None:
        cause = f"The table's levels are not those of {problem.reference.name}, so they do not"
    assumed = f"equal amounts of the types, {priors.assumed_known:.0%} in all"
    remedy = ""
    if problem.reference.states is not None:
        assumed = "that it is a typical tumour"
        remedy = " Matched RNA (`rna`) would make them fractions."
    note = (
        f"{cause} tell what the average sample is made of. These fractions assume {assumed}: "
        f"compare a type between samples, not with another type or cohort.{remedy}"
    )
    return replace(fit, notes=(note, *fit.notes), kind="score", additive=True, variant="relative to an assumed average")


def _as_shares(problem: Problem, mixture: Mixture, fit: Fit, cause: str) -> Fit:
    note = (
        f"Estimates are shares among the signature's types, because {cause}. "
        "The diagnostic `amount` compares the types' total between samples."
    )
    strong = strong_genes(problem.omics[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.nansum(strong, axis=0) / np.nansum(centred(strong, 0), axis=0)
        amount = mixture.amounts @ mixture.groups(problem.types).sum(axis=0) * mixture.model.sizes[0] / size
    amount[~mixture.verdict.usable | ~np.isfinite(amount)] = np.nan
    mean = np.nansum(amount) / max(np.count_nonzero(amount > 0), 1) or 1
    return replace(fit, statistics={**fit.statistics, "amount": amount / mean}, notes=(note, *fit.notes), kind="share")
