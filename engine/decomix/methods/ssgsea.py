import numpy as np
import polars as pl

from decomix import _core
from decomix.methods._shares import unsolved
from decomix.methods.base import Fit, Needs, Options, Parts, method
from decomix.methods.problem import SetProblem
from decomix.model.vocabulary import Floats


def ssgsea_in_parts(parts: Parts, options: Options) -> Fit:
    return _of_types(parts.first, parts.fitted(_of_sets))


@method(
    "ssgsea",
    needs=Needs(signature="sets", scale="any", ratios=True, min_samples=2, tpm=True, undetected=True),
    returns="score",
    in_parts=ssgsea_in_parts,
)
def ssgsea(problem: SetProblem, options: Options) -> Fit:
    """Single-sample enrichment of each cell type's gene sets among the ranked genes (Barbie 2009).

    With ranks R among N genes, a set of m scores sum R^1.25 / sum R^0.25 - (N (N + 1) / 2 - sum R) / (N - m).
    A cell type's score is the mean over its sets.
    """
    return _of_types(problem, _of_sets(problem, options))


def _of_sets(problem: SetProblem, options: Options) -> Fit:
    whole = problem.whole_table()
    return Fit(_core.enrichment(whole.values, [whole.rows[each.rows] for each in problem.sets], problem.context).T)


def _of_types(problem: SetProblem, of_sets: Fit) -> Fit:
    scores = of_sets.estimates.T
    if len(problem.sets) > len(problem.cell_types):
        scores = _by_type(problem, scores)
    coverage = {
        "set": [each.name for each in problem.sets],
        "cell_type": [problem.cell_types[each.cell_type] for each in problem.sets],
        "genes": [each.size for each in problem.sets],
        "measured": [len(each.rows) for each in problem.sets],
    }
    reason = "its values are constant, or it has no genes but the markers"
    return Fit(
        scores.T,
        failed_samples=unsolved(scores.T, reason),
        tables={"sets": pl.DataFrame(coverage)},
    )


def _by_type(problem: SetProblem, scores: Floats) -> Floats:
    """Samples x types. Sets are centred first, so that a sample does not gain or lose by lacking one."""
    owners = np.array([each.cell_type for each in problem.sets])
    groups = [np.flatnonzero(owners == index) for index in range(len(problem.cell_types))]
    centres = _core.set_means(scores, [np.arange(len(scores))], problem.context)["means"].T
    centred = _core.set_means(scores.T - centres, groups, problem.context)["means"]
    return np.asarray(centred + _core.set_means(centres, groups, problem.context)["means"]).T
