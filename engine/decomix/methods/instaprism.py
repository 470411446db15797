from dataclasses import replace

import numpy as np
from pydantic import Field

from decomix.errors import listing
from decomix.methods._prism import (
    Division,
    MixtureWeights,
    PrismOptions,
    StateCohort,
    answer,
    cohort_of,
    expression_table,
    malignant_row,
    outlying_genes,
    weights,
    with_states,
)
from decomix.methods._shares import SINGLE_CELLS
from decomix.methods.base import Fit, Needs, Parts, method
from decomix.methods.problem import ProfileProblem
from decomix.model.notes import warning
from decomix.model.vocabulary import Floats

FEWEST_STEPS = 100
# A type whose share moved by more in the last step is reported.
SETTLED = 0.01
# Real references have far smaller entries. A matrix of markers may not, and more would blur its types.
LARGEST_OFFSET = 1e-6


class InstaprismOptions(PrismOptions):
    clean_genes: bool | None = Field(
        False, description="Leave out ribosomal, mitochondrial, sex-linked and rare genes."
    )
    update: bool = Field(False, description="Fit again, with the profiles that the first pass finds in the cohort.")
    iterations: int | None = Field(
        None, ge=1, le=100_000, description="Steps of the first pass; by default twice the states, and at least 100."
    )


def _in_parts(parts: Parts, options: InstaprismOptions) -> Fit | None:
    """The outlying genes and the types' expression are the cohort's, and add up over its parts."""
    if options.update or options.expression or parts.has_gaps:
        return None
    outlying = outlying_genes(parts)
    reads = []

    def solve(problem: ProfileProblem, options: InstaprismOptions) -> Fit:
        fit, division = _fitted(cohort_of(problem, outlying), options)
        reads.append(division.type_reads)
        return fit

    fit = parts.fitted(solve)
    expression = expression_table(cohort_of(parts.first, outlying), np.sum(reads, axis=0))
    return replace(fit, tables={**fit.tables, "expression": expression})


@method(
    "instaprism",
    needs=Needs(signature="reference", per_cell=False),
    returns="share",
    options=InstaprismOptions,
    published_with=SINGLE_CELLS,
    adapt=with_states,
    in_parts=_in_parts,
)
def instaprism(problem: ProfileProblem, options: InstaprismOptions) -> Fit:
    """Divides every gene's reads among the states of a single-cell reference (Hu 2024).

    From equal shares, repeats theta_s <- theta_s sum_g (y_g A_gs / sum_t A_gt theta_t) / sum_g y_g a fixed number of
    times. Stopping early shrinks similar states toward equal shares, and is part of the method.
    """
    return _fitted(cohort_of(problem, outlying_genes([problem])), options)[0]


def _fitted(cohort: StateCohort, options: InstaprismOptions) -> tuple[Fit, Division]:
    problem = cohort.problem
    steps = options.iterations or max(FEWEST_STEPS, 2 * len(cohort.state_names))
    first = weights(_raised(cohort.states), cohort.y, (steps, 1, 0), problem.context)
    moving = (cohort.members @ first.last_changes > SETTLED).any(axis=0)
    names = [problem.samples[column] for column in np.flatnonzero(moving).tolist()]
    notes = []
    if names:
        sentence = f"The shares of {listing(names)} were still changing; more `iterations` may help."
        notes.append(warning("fit-unsettled", sentence))
    division = Division(cohort, first.shares)
    malignant = malignant_row(problem, options)
    final = _second_pass(division, malignant) if options.update else None
    return answer(first, final, division, options, *notes), division


def _raised(profiles: Floats) -> Floats:
    """By their least positive value, so that no gene is impossible."""
    return np.asarray(profiles + profiles.min(where=profiles > 0, initial=LARGEST_OFFSET))


def _second_pass(division: Division, malignant: int | None) -> MixtureWeights:
    reads = division.type_reads
    cohort = division.cohort
    own = None if malignant is None else (malignant, _raised(division.sample_profiles(malignant)))
    with np.errstate(invalid="ignore"):
        profiles = _raised(reads / reads.sum(axis=0))
    return weights(profiles, cohort.y, (FEWEST_STEPS, 1, 0), cohort.problem.context, own)
