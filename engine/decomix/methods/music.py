from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from decomix import _core
from decomix.errors import listing
from decomix.methods._shares import SINGLE_CELLS, counted_content, fit_of_shares, unsettled
from decomix.methods.base import Fit, Needs, Options, method, one_by_one
from decomix.methods.problem import ProfileProblem
from decomix.model.notes import warning
from decomix.model.reference import Profiles, Reference


@lru_cache(maxsize=4)
def _basis(reference: Reference, _options: Options) -> Reference:
    """Each gene's share of a type's total, as its mean and its spread over donors, and the mean size of a cell."""
    if (sums := reference.cell_sums) is None:
        return reference
    size = (pl.col("total") / pl.col("cells")).mean()
    donors = {name: row for name, *row in sums.donors.group_by("cell_type").agg(size, pl.len()).iter_rows()}
    sizes, counts = np.array([donors[name] for name in reference.cell_types]).T
    notes = []
    if sums.made_up_donors:
        sentence = "The cells have no donors, so MuSiC weighs genes by how they vary between random parts of them."
        notes.append(warning("music-without-donors", sentence))
    elif lone := [name for name, count in zip(reference.cell_types, counts, strict=True) if count < 2]:
        sentence = (
            f"MuSiC knows no variation between donors for {listing(lone)}, which only one donor has. "
            "Its own program would drop these, and here they are kept."
        )
        notes.append(warning("music-single-donor", sentence))
    return replace(
        reference,
        genome=Profiles(sums.genes, sums.donor_means, np.sqrt(sums.donor_variances)),
        content=counted_content(reference, sizes),
        notes=(*reference.notes, *notes),
    )


@method(
    "music",
    needs=Needs(signature="reference"),
    returns="share",
    published_with=SINGLE_CELLS,
    adapt=_basis,
    in_parts=one_by_one,
)
def music(problem: ProfileProblem, options: Options) -> Fit:
    """Least squares on all genes, trusting those that vary little between donors (Wang 2019).

    With the sample scaled to 100, repeats a non-negative fit q with weights 1 / (0.0001 + r^2 + sum_k q_k^2 V_k),
    where r is the last weighted residual and V a profile's variance between donors, until the shares settle.
    """
    profiles = problem.profiles
    variances = np.zeros_like(profiles.means) if profiles.deviations is None else profiles.deviations**2
    solved = _core.music(profiles.means, variances, problem.y, problem.context)
    fit = fit_of_shares(solved)
    unweighted = solved["unweighted"]
    steps = solved["steps"]
    return replace(
        fit,
        statistics={**fit.statistics, "steps": steps},
        layers={"unweighted": unweighted / unweighted.sum(axis=0)},
        notes=unsettled(problem, fit, steps),
        variant=None if variances.any() else "MuSiC without variation between donors",
    )
