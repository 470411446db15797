"""DWLS: dampened weighted least squares, with its own choice of genes from single cells."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from decomix import _core
from decomix.errors import NotApplicable
from decomix.methods._shares import SINGLE_CELLS, counted_content, fit_of_shares, unsettled
from decomix.methods.base import Fit, Needs, Options, method, one_by_one
from decomix.methods.problem import ProfileProblem
from decomix.model.names import positions
from decomix.model.notes import info
from decomix.model.reference import Profiles, Reference
from decomix.model.table import labelled_frame, take_rows
from decomix.model.vocabulary import Floats, Indices

PSEUDOCOUNT = 0.1
LEAST_LOG_FOLD = 0.5
FALSE_DISCOVERIES = 0.01
GENES_A_TYPE = range(50, 201)
# A gene's variance is shrunk toward the typical one as if by this many cells.
PRIOR_CELLS = 4


@lru_cache(maxsize=4)
def _with_own_signature(reference: Reference, _options: Options) -> Reference:
    """Each type's genes by a hurdle test, as many of them as leave the matrix best conditioned.

    A reference that was not built from single cells keeps its matrix.
    """
    sums = reference.cell_sums
    if sums is None or sums.detected is None or sums.log_sums is None or sums.log_squares is None:
        return reference
    cells = sums.cells
    totals = sums.type_sums
    means = totals / cells
    elsewhere = (totals.sum(axis=1, keepdims=True) - totals) / (cells.sum() - cells)
    log_folds = np.log2((means + PSEUDOCOUNT) / (elsewhere + PSEUDOCOUNT))
    moments = np.stack([sums.detected, sums.log_sums, sums.log_squares])
    allowed = ~sums.genes.str.contains("MIR|Mir")
    ranked = []
    for column, log_fold in enumerate(log_folds.T):
        rows = np.flatnonzero(log_fold > LEAST_LOG_FOLD)
        own = moments[:, rows, column]
        every = moments[:, rows].sum(axis=2)
        p_values = _hurdle_test(own, every - own, cells[column], cells.sum() - cells[column]) if rows.size else rows
        rows = rows[_discoveries(np.asarray(p_values, float))]
        rows = rows[allowed.to_numpy()[rows]]
        ranked.append(rows[np.argsort(-log_fold[rows], kind="stable")][: GENES_A_TYPE[-1]])
    if len(_union(ranked)) < 2 * len(cells):
        raise NotApplicable(
            f"DWLS's test finds only {len(_union(ranked))} genes that tell the {len(cells)} cell types of "
            f"{reference.name} apart; it needs more cells, or coarser types"
        )

    number = _best_number(means, ranked)
    ranked = [rows[:number] for rows in ranked]
    rows = _union(ranked)
    sizes = means.sum(axis=0)
    types = pl.Series(reference.cell_types).gather(np.repeat(np.arange(len(cells)), [len(each) for each in ranked]))
    chosen = info(
        "signature-genes-chosen",
        f"DWLS chose {len(rows):,} genes, at most {number} for each cell type. Its test is simpler than the "
        "original's MAST, so a few genes may differ, and with them a sample's `weight_cap` and shares.",
    )
    return replace(
        reference,
        # Times the relative content, these are the mean counts of a cell again.
        matrix=Profiles(sums.genes.gather(rows), means[rows] * (np.median(sizes) / sizes)),
        content=counted_content(reference, sizes),
        markers=pl.DataFrame({"cell_type": types, "gene": sums.genes.gather(np.concatenate(ranked))}),
        notes=(*reference.notes, chosen),
    )


@method(
    "dwls", needs=Needs(), returns="share", published_with=SINGLE_CELLS, adapt=_with_own_signature, in_parts=one_by_one
)
def dwls(problem: ProfileProblem, options: Options) -> Fit:
    """Least squares on relative errors, so that rare types and weak markers count (Tsoucas 2019).

    Repeats a non-negative fit x with weights 1 / (S x)^2, capped at the multiple of the least weight under which fits
    to halves of the genes differ least.
    """
    # The halves are drawn by position, so the signature's own order gives the original's.
    listed = problem.genes if problem.reference.matrix is None else problem.reference.matrix.genes
    order = np.argsort(positions(problem.genes, listed))
    profiles = take_rows(problem.signature, order)
    solved = _core.dwls(profiles, take_rows(problem.y, order), problem.context)
    fit = fit_of_shares(solved)
    return replace(
        fit,
        statistics={**fit.statistics, "weight_cap": solved["weight_cap"], "steps": solved["steps"]},
        tables={"signature": labelled_frame("gene", problem.genes.gather(order), problem.cell_types, profiles)},
        notes=unsettled(problem, fit, solved["steps"]),
    )


def _hurdle_test(own: Floats, others: Floats, cells: float, other_cells: float) -> Floats:
    """P-values of two likelihood ratios added: for how many cells have a gene, and for its mean logarithm in those.

    Each side is the number of such cells, the sum of their logarithms and the sum of the squares.
    """
    both = own + others
    statistic = 2 * (
        _binomial(own[0], cells) + _binomial(others[0], other_cells) - _binomial(both[0], cells + other_cells)
    )
    pooled = _squared_deviations(both)
    apart = _squared_deviations(own) + _squared_deviations(others)
    prior = PRIOR_CELLS * max(float(np.median(pooled / np.maximum(both[0] - 1, 1))), 1e-6)
    statistic = np.maximum(statistic + both[0] * np.log((pooled + prior) / (apart + prior)), 0)
    one_degree = np.array([math.erfc(math.sqrt(each / 2)) for each in statistic.tolist()])
    return np.where((own[0] > 0) & (others[0] > 0), np.exp(-statistic / 2), one_degree)


def _binomial(successes: Floats, trials: float) -> Floats:
    """The highest log-likelihood."""
    outcomes = np.stack([successes, trials - successes])
    return np.asarray((outcomes * np.log(np.maximum(outcomes, 1) / trials)).sum(axis=0))


def _squared_deviations(moments: Floats) -> Floats:
    return np.asarray(np.maximum(moments[2] - moments[1] ** 2 / np.maximum(moments[0], 1), 0))


def _discoveries(p_values: Floats) -> Indices:
    """Benjamini and Hochberg's."""
    limits = FALSE_DISCOVERIES * np.arange(1, len(p_values) + 1) / max(len(p_values), 1)
    ordered = np.sort(p_values)
    return np.flatnonzero(p_values <= ordered[ordered < limits].max(initial=-1))


def _union(ranked: list[Indices]) -> Indices:
    """In order of first appearance."""
    listed = np.concatenate(ranked)
    return listed[np.sort(np.unique(listed, return_index=True)[1])]


def _best_number(means: Floats, ranked: list[Indices]) -> int:
    joins_at = np.full(len(means), GENES_A_TYPE[-1] + 1)
    for rows in ranked:
        joins_at[rows] = np.minimum(joins_at[rows], np.maximum(np.arange(1, len(rows) + 1), GENES_A_TYPE[0]))
    additions = (means[joins_at == number] for number in GENES_A_TYPE)
    grams = np.cumsum([added.T @ added for added in additions], axis=0)
    # Types that no gene tells apart would leave no factor at all.
    grams += 1e-12 * grams[-1].trace() * np.eye(means.shape[1])
    return GENES_A_TYPE[int(np.argmin(_estimated_conditions(np.linalg.cholesky(grams).swapaxes(1, 2))))]


def _estimated_conditions(factors: Floats) -> Floats:
    """Of upper triangular matrices T, in the 1-norm, as R's `kappa` estimates them (Cline et al. 1979).

    Signs e are chosen one by one to make the solution of T' y = e large; |inverse T| is about |z| / |y| for T z = y.
    The exact number is least at another size of signature, so it would not do.
    """
    y = np.zeros_like(factors[:, 0])
    each = np.arange(len(factors))
    for k in range(y.shape[1]):
        # Entries from k on hold the sums so far of the equations that are still open.
        sign = np.where(y[:, k] > 0, -1, 1)
        numerators = np.stack([sign, -sign]) - y[:, k]
        values = numerators / factors[:, k, k]
        sums = y[:, k + 1 :] + values[:, :, None] * factors[:, k, k + 1 :]
        better = (np.abs(numerators) + np.abs(sums).sum(axis=2)).argmax(axis=0)
        y[:, k] = values[better, each]
        y[:, k + 1 :] = sums[better, each]
    z = np.linalg.solve(factors, y[:, :, None])[:, :, 0]
    return np.asarray(np.abs(factors).sum(axis=1).max(axis=1) * np.abs(z).sum(axis=1) / np.abs(y).sum(axis=1))
