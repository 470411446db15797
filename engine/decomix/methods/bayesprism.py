from dataclasses import replace

import numpy as np
from pydantic import Field

from decomix import _core
from decomix.methods._prism import (
    Division,
    PrismOptions,
    StateCohort,
    answer,
    cohort_of,
    floored,
    malignant_row,
    outlying_genes,
    table_totals,
    weights,
    with_states,
)
from decomix.methods._shares import SINGLE_CELLS
from decomix.methods.base import Fit, Needs, method
from decomix.methods.problem import ProfileProblem
from decomix.model.notes import info
from decomix.model.vocabulary import Floats

# The original's sweeps, those of them that it averages, and its Dirichlet prior.
SCHEDULE = (1000, 500, 1.0)
LEAST_READS = 1e6
NO_SAMPLING = info(
    "differs-from-original",
    "BayesPrism's random draws were replaced by their expectations, and values were not cut to whole numbers.",
)


class BayesprismOptions(PrismOptions):
    update: bool = Field(True, description="Fit again, with the profiles moved toward what the first pass finds.")


@method(
    "bayesprism",
    needs=Needs(signature="reference", per_cell=False),
    returns="share",
    options=BayesprismOptions,
    published_with=SINGLE_CELLS,
    adapt=with_states,
)
def bayesprism(problem: ProfileProblem, options: BayesprismOptions) -> Fit:
    """Divides the reads among a single-cell reference's states, then adapts its profiles to the cohort (Chu 2022).

    Follows the original's two Gibbs samplers with each draw replaced by its expectation. Between them, a type's profile
    is multiplied by exp(gamma), where gamma maximises the likelihood of its reads under a normal prior.
    """
    cohort = cohort_of(problem, outlying_genes([problem]))
    scales = _to_reads(cohort)
    y = cohort.y if (scales == 1).all() else cohort.y * scales
    first = weights(cohort.states, y, SCHEDULE, problem.context)
    division = Division(cohort, first.shares)
    malignant = malignant_row(problem, options)
    if not options.update:
        return answer(first, None, division, options, NO_SAMPLING)
    reads = division.type_reads if y is cohort.y else Division(replace(cohort, y=y), first.shares).type_reads
    profiles = _core.updated_profiles(floored(problem.signature[cohort.rows]), reads, problem.context)
    own = None if malignant is None else (malignant, floored(division.sample_profiles(malignant)))
    return answer(first, weights(profiles, y, SCHEDULE, problem.context, own), division, options, NO_SAMPLING)


def _to_reads(cohort: StateCohort) -> Floats:
    """Each sample's factor. The priors weigh as much as a few reads, so they would swamp values in small units."""
    totals = table_totals(cohort.problem)
    small = (totals > 0) & (totals < LEAST_READS)
    small[small] = (cohort.y[:, small] % 1 > 0).any(axis=0)
    return np.asarray(LEAST_READS / np.where(small, totals, LEAST_READS))
