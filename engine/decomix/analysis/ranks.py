"""Tests of ranks and counts, as R makes them. Importing scipy.stats for them would take a fifth of an analysis."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from decomix.model.vocabulary import Floats, Indices

# R's wilcox.test is exact below this many values, if none are tied.
_EXACT_BELOW = 50


def ranks_of(values: Floats) -> Floats:
    """From 1. Tied values share their mean rank, and NaN stays."""
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
    return np.where(np.isnan(values), np.nan, ranks)


def _tied(values: Floats) -> bool:
    return len(np.unique(values)) < len(values)


def rank_sum_p(first: Floats, second: Floats) -> float:
    """Wilcoxon's, or Mann and Whitney's, two-sided test."""
    ranks = ranks_of(np.r_[first, second])
    total = ranks[: len(first)].sum()
    if max(len(first), len(second)) < _EXACT_BELOW and not _tied(ranks):
        return _exact_p(_subsets(len(ranks))[len(first)], total)
    return _normal_p(total - len(first) * ranks.mean(), len(first) * len(second) * ranks.var() / (len(ranks) - 1))


def signed_rank_p(differences: Floats) -> float:
    """Wilcoxon's two-sided test of pairs. Those that do not differ are left out."""
    changes = differences[differences != 0]
    ranks = ranks_of(np.abs(changes))
    total = ranks[changes > 0].sum()
    if len(changes) == len(differences) < _EXACT_BELOW and not _tied(ranks):
        return _exact_p(_subsets(len(ranks)).sum(axis=0), total)
    return _normal_p(total - ranks.sum() / 2, (ranks**2).sum() / 4)


@cache
def _subsets(count: int) -> Floats:
    """Sizes x sums: how many sets of the ranks from 1 to `count` have each size and sum."""
    ways = np.zeros((min(count + 1, _EXACT_BELOW), count * (count + 1) // 2 + 1))
    ways[0, 0] = 1
    for rank in range(1, count + 1):
        ways[1:, rank:] += ways[:-1, :-rank]
    return ways


def _exact_p(ways: Floats, total: float) -> float:
    return float(min(2 * min(ways[: int(total) + 1].sum(), ways[int(total) :].sum()) / ways.sum(), 1))


def _normal_p(excess: float, variance: float) -> float:
    """With the correction for continuity."""
    from scipy.special import ndtr

    return float(2 * ndtr(-max(abs(excess) - 0.5, 0) / np.sqrt(variance)))


def kruskal_wallis(groups: Sequence[Floats]) -> float:
    """Their statistic H, corrected for ties."""
    ranks = ranks_of(np.concatenate(groups))
    ranks -= ranks.mean()
    parted = np.split(ranks, np.cumsum([len(group) for group in groups])[:-1])
    return float(sum(each.sum() ** 2 / len(each) for each in parted) / ranks.var(ddof=1))


def friedman(matched: Floats) -> float:
    """His statistic, corrected for ties, from groups x patients."""
    ranks = np.apply_along_axis(ranks_of, 0, matched) - (len(matched) + 1) / 2
    return float((len(matched) - 1) * (ranks.sum(axis=1) ** 2).sum() / (ranks**2).sum())


def fisher_p(first: Indices, second: Indices, first_size: Indices, second_size: Indices) -> Floats:
    """One-sided, for several tables: the chance that the first group has at least this many of the cases in both."""
    from scipy.special import gammaln

    def log_choose(size: Indices, chosen: Indices) -> Floats:
        return np.asarray(gammaln(size + 1) - gammaln(chosen + 1) - gammaln(size - chosen + 1))

    moved = np.arange(second.max(initial=0) + 1)[:, None]
    ways = log_choose(first_size, first + moved) + log_choose(second_size, second - moved)
    return np.asarray(np.exp(ways - log_choose(first_size + second_size, first + second)).sum(axis=0))
