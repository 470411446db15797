import numpy as np
from pydantic import Field, field_validator

from decomix.errors import NotApplicable, listing
from decomix.methods.base import METHODS, Fit, Needs, Options, Problem, method
from decomix.vocabulary import Floats

FEWEST_SAMPLES = 3


class EnsembleOptions(Options):
    methods: tuple[str, ...] = Field(
        default=("logmix", "cibersort", "mcpcounter", "ssgsea"),
        min_length=2,
        description="The members, each with its default options. Those that cannot take the data are left out.",
    )

    @field_validator("methods", mode="before")
    @classmethod
    def _split(cls, methods: object) -> object:
        return [name.strip() for name in methods.split(",")] if isinstance(methods, str) else methods

    @field_validator("methods")
    @classmethod
    def _known(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        names = [METHODS[name].name for name in methods]
        if "ensemble" in names or len(set(names)) < len(names):
            raise ValueError("the members must be different methods, and none of them the ensemble")
        return methods


@method(
    "ensemble",
    needs=Needs(signature="either", scale="any", ratios=True, min_samples=FEWEST_SAMPLES),
    returns="score",
    options=EnsembleOptions,
    random=True,
)
def ensemble(problem: Problem, options: EnsembleOptions) -> Fit:
    """A consensus of other methods: each sample's mean rank for each cell type.

    Each member ranks the samples by each type, ties averaged, on a scale from 0 to 1. Ranks make fractions and scores
    comparable; a member that gives a type the same value in every sample has no say in it. `agreement` is one minus
    the range of the members' ranks.
    """
    ranks, used, notes = [], [], []
    for name in options.methods:
        try:
            ranks.append(_ranks(problem.solve_with(name, {}).estimates))
            used.append(name)
        except NotApplicable as reason:
            notes.append(f"The ensemble left out {name}: {reason}.")
    if len(used) < 2:
        raise NotApplicable(f"the ensemble needs two members that can take the data. {' '.join(notes)}")
    stack = np.stack(ranks)
    with np.errstate(invalid="ignore"):
        consensus = np.nansum(stack, axis=0) / (~np.isnan(stack)).sum(axis=0)
    silent = np.flatnonzero(np.isnan(consensus).all(axis=1)).tolist()
    return Fit(
        consensus,
        failed_types=dict.fromkeys(silent, "no member tells the samples apart by this type"),
        layers={"agreement": 1 - (np.fmax.reduce(stack) - np.fmin.reduce(stack))},
        notes=(f"The ensemble is the mean rank of {listing(used, len(used))}.", *notes),
    )


def _ranks(estimates: Floats) -> Floats:
    ranks = np.full(estimates.shape, np.nan)
    for row, values in zip(ranks, estimates, strict=True):
        present = ~np.isnan(values)
        distinct, places, ties = np.unique(values[present], return_inverse=True, return_counts=True)
        if len(distinct) > 1:
            row[present] = (np.cumsum(ties) - ties / 2)[places] / present.sum()
    return ranks
