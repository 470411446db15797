"""What a method's answer is worth where the table and the signature do not belong together."""

from dataclasses import replace

import numpy as np

from decomix import _core
from decomix.genes.levels import FEWEST_GENES, usual_levels
from decomix.methods.base import Fit, Method
from decomix.methods.problem import Problem, ProfileProblem
from decomix.model.arrays import column_correlations, logarithms
from decomix.model.estimates import Withheld
from decomix.model.notes import warning
from decomix.model.table import take_rows
from decomix.model.vocabulary import ASSAY_NAMES, Flags, Floats, Indices

NO_FIT = "nothing fits: the best mixture of the cell types resembles it no more than it would by chance"
_NOISE = "nothing fits: its values follow neither the signature nor the usual levels of genes"
# A correlation over fewer genes shows nothing.
_FEWEST_FITTED = 50
_MOST_GENES = 1000


def doubted(problem: Problem, fit: Fit, method: Method) -> tuple[Fit, dict[int, str]]:
    """The fit without what cannot be trusted at all, and the samples whose published result stands but fits nothing."""
    if not isinstance(problem, ProfileProblem) or problem.omics[0].ratios or method.needs.scale != "linear":
        return fit, {}
    fit = _across_assays(problem, fit, method)
    if problem.reference.values == "standardised":
        reason = f"nothing fits: {problem.reference.name} holds standardised values, and is a source of markers only"
        return fit, {column: reason for column in range(len(problem.samples)) if column not in fit.failed_samples}
    if method.judges_fit:
        return fit, {}
    genes = np.count_nonzero(~np.isnan(problem.y), axis=0)
    reported = fit.statistics.get("correlation")
    chance = np.where(genes < _FEWEST_FITTED, np.nan, 1 / np.sqrt(np.maximum(genes, 1)))
    suspects = np.flatnonzero(chance > 0 if reported is None else reported < 3.5 * chance)
    failed = dict.fromkeys(_noise(problem, suspects), _NOISE) | dict(fit.failed_samples)
    # With a row for unknown cells, few known ones are an answer in itself.
    poor = [] if reported is None or fit.extra_types else np.flatnonzero(reported < 1.65 * chance).tolist()
    return replace(fit, failed_samples=failed), {column: NO_FIT for column in poor if column not in failed}


def _across_assays(problem: ProfileProblem, fit: Fit, method: Method) -> Fit:
    ours = problem.omics[0].table.assay
    theirs = problem.reference.assay
    kind = fit.kind or method.returns
    if {ours, theirs} != set(ASSAY_NAMES) or kind == "score":
        return fit
    cause = f"{problem.reference.name} is of {ASSAY_NAMES[theirs]} and the table of {ASSAY_NAMES[ours]}"
    note = f"{cause}, so the types' levels are biased: compare each type between samples only."
    fit = replace(fit, notes=(warning("assays-differ", note), *fit.notes))
    if kind != "fraction":
        return fit
    # All that differs between the assays would count as unknown cells.
    every = np.ones(len(problem.samples), dtype=bool)
    reason = f"{cause}, so the unknown part cannot be told"
    withheld = (*fit.withheld, *(Withheld(name, every, reason) for name in fit.extra_types))
    return replace(fit, kind="score", additive=True, withheld=withheld)


def _noise(problem: ProfileProblem, suspects: Indices) -> list[int]:
    """Real tissue that holds few of the signature's cells fits badly too, but has the usual levels of genes."""
    table = problem.omics[0].table
    if not suspects.size or (table.scale == "linear" and not table.holds_abundances):
        return []
    rows = np.arange(0, len(problem.y), 1 + len(problem.y) // _MOST_GENES)
    profiles = problem.signature[rows]
    y = take_rows(problem.y, rows)[:, suspects]
    # A fit of our own, since a poor method must not make a sound sample look like noise.
    fitted = profiles @ np.nan_to_num(_core.nnls(profiles, y, problem.context)["coefficients"])
    suspects = suspects[_by_chance(y, fitted) & _by_chance(logarithms(y), logarithms(fitted))]
    if not suspects.size or len((known := usual_levels(table.names))[0]) < FEWEST_GENES:
        return list(suspects.tolist())
    logs = logarithms(problem.omics[0].values(known[0])[:, suspects])
    return list(suspects[_by_chance(logs, known[1][:, :1]) & _by_chance(logs, known[1][:, 1:])].tolist())


def _by_chance(x: Floats, y: Floats) -> Flags:
    """For each column: there are enough values to tell, they vary, and their correlation is within reach of noise."""
    r, counts = column_correlations(x, y)
    return np.asarray((counts >= FEWEST_GENES) & (r < np.minimum(3.3 / np.sqrt(counts.clip(1)), 0.4)))
