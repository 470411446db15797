from dataclasses import replace

import numpy as np
from pydantic import Field

from decomix import _core
from decomix.methods._shares import goodness, unsolved
from decomix.methods.base import Fit, Needs, Options, Parts, method
from decomix.methods.omic import WholeTable
from decomix.methods.problem import ProfileProblem
from decomix.model.vocabulary import Floats

# Samples share a null distribution while they have at most this many times the genes that it was drawn for.
SIMILAR_COVERAGE = 1.25
PERMUTATIONS_AT_ONCE = 2000


class CibersortOptions(Options):
    quantile_normalize: bool = Field(False, description="Give all samples one distribution first; meant for arrays.")
    absolute: bool = Field(
        False, description="Multiply the shares by the sample's level of signature genes, which makes them scores."
    )
    permutations: int = Field(0, ge=0, le=100_000, description="Random samples behind the p-value of each fit.")

    @property
    def use_whole_table(self) -> bool:
        return self.quantile_normalize or self.absolute or self.permutations > 0


def _in_parts(parts: Parts, options: CibersortOptions) -> Fit | None:
    return None if options.use_whole_table else parts.fitted()


@method(
    "cibersort",
    needs=Needs(tpm=True),
    returns="share",
    options=CibersortOptions,
    published_with="the signature LM22",
    random=True,
    in_parts=_in_parts,
)
def cibersort(problem: ProfileProblem, options: CibersortOptions) -> Fit:
    """Linear nu-support-vector regression on standardised values (Newman 2015).

    For nu in 0.25, 0.5 and 0.75, minimises |w|^2 / 2 + nu n eps + sum max(0, |y - X w - b| - eps), turns the
    positive weights into shares, and keeps the shares with the least RMSE.
    """
    y = problem.y
    whole = None
    if options.use_whole_table:
        whole = problem.whole_table()
        if options.quantile_normalize:
            whole = replace(whole, values=_core.quantile_normalise(whole.values, problem.context))
            y = whole.values[whole.rows]
    solved = _core.cibersort(problem.signature, y, problem.context)
    shares = solved["shares"]
    p_values = np.full(len(problem.samples), np.nan)
    if whole is not None and options.permutations:
        p_values = _p_values(problem, whole, solved["correlation"], options.permutations)
    fit = Fit(
        shares,
        failed_samples=unsolved(shares, "its values are constant, or rise with those of no cell type"),
        statistics={**goodness(solved), "p_value": p_values, "nu": solved["nu"]},
    )
    if not options.quantile_normalize:
        fit = fit.departing(
            "no quantile normalisation",
            "CIBERSORT's program normalises quantiles by default, which its authors advise for arrays only. "
            "This run did not; `quantile_normalize: true` does.",
        )
    if whole is None or not options.absolute:
        return fit
    level = _medians(y) / max(float(np.nanmedian(whole.values)), 1.0)
    return replace(
        fit, estimates=shares * level, statistics={**fit.statistics, "absolute": level}, kind="score", additive=True
    )


def _medians(y: Floats) -> Floats:
    """Of each column's observed values."""
    ordered = np.sort(y, axis=0)
    counts = np.count_nonzero(~np.isnan(y), axis=0)
    columns = np.arange(y.shape[1])
    medians: Floats = (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2
    return medians


def _p_values(problem: ProfileProblem, whole: WholeTable, correlation: Floats, permutations: int) -> Floats:
    """How often values drawn at random from the table fit as well. Fewer genes fit better by chance, so each group
    of samples is compared with draws on the genes of its least complete member."""
    observed = ~np.isnan(problem.y)
    counts = observed.sum(axis=0)
    p_values = np.full(len(correlation), np.nan)
    waiting = np.flatnonzero(~np.isnan(correlation))
    while waiting.size:
        sparsest = waiting[counts[waiting].argmin()]
        similar = counts[waiting] <= SIMILAR_COVERAGE * counts[sparsest]
        group = waiting[similar]
        waiting = waiting[~similar]
        null = _null_correlations(problem, whole, problem.signature[observed[:, sparsest]], permutations)
        p_values[group] = (1 + len(null) - np.searchsorted(null, correlation[group])) / (1 + permutations)
    return p_values


def _null_correlations(problem: ProfileProblem, whole: WholeTable, profiles: Floats, permutations: int) -> Floats:
    """Sorted, and without the draws that no cell type fits."""
    generator = np.random.default_rng(problem.seed)
    # Drawing by name keeps the order of the table's rows out of the result.
    by_name = whole.genes.arg_sort().to_numpy()
    found = []
    for done in range(0, permutations, PERMUTATIONS_AT_ONCE):
        needed = len(profiles) * min(PERMUTATIONS_AT_ONCE, permutations - done)
        draws = np.empty(0)
        while len(draws) < needed:
            genes, samples = (generator.integers(size, size=needed) for size in whole.values.shape)
            values = whole.values[by_name[genes], samples]
            draws = np.concatenate([draws, values[~np.isnan(values)]])
        random_samples = draws[:needed].reshape(-1, len(profiles)).T
        found.append(_core.cibersort(profiles, random_samples, problem.context)["correlation"])
    null = np.concatenate(found)
    return np.sort(null[~np.isnan(null)])
