"""Genes that one group has and another lacks, which have no fold change to test."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from decomix.analysis.depth import seen_shares
from decomix.analysis.design import Design
from decomix.analysis.linear import q_values
from decomix.analysis.ranks import fisher_p
from decomix.model.table import observed_mean
from decomix.model.vocabulary import Floats

# The parts of a group's observations from which a gene is present there, and up to which it is absent.
PRESENT = 0.75
ABSENT = 0.1
# The genes of most nearly the same level, which show whether a group's depth reaches it.
_PEERS = 51


def on_and_off(genes: pl.Series, logs: Floats, design: Design) -> pl.DataFrame | None:
    """One row for each such gene, with Fisher's exact test; None without groups or gaps. `logs` are by observation.

    A gene counts only where the group that lacks it has most genes of its level, and where the covariates leave most of
    the difference. The false discovery rate is among the genes with enough gaps, and enough values, to count.
    """
    seen = ~np.isnan(logs)
    if not (design.is_plain and design.by.levels) or seen.all():
        return None
    shares = seen_shares(seen, design.sides)
    sizes = np.bincount(design.sides)
    rows = np.arange(len(logs))
    have = shares.argmax(axis=1)
    lack = shares.argmin(axis=1)
    measured = np.flatnonzero(shares[rows, have] >= PRESENT)
    by_level = measured[np.argsort(observed_mean(logs[measured], axis=1), kind="stable")]
    reached = np.zeros(shares.shape, bool)
    if len(by_level):
        peers = np.pad(shares[by_level] >= PRESENT, ((_PEERS // 2, _PEERS // 2), (0, 0)), "reflect")
        reached[by_level] = sliding_window_view(peers, _PEERS, axis=0).mean(axis=2) > 0.5
    found = np.flatnonzero((shares[rows, lack] <= ABSENT) & reached[rows, lack])
    means = np.pad(design.model.fit(seen[found] * 1.0).coefficients, ((0, 0), (1, 0)))
    found = found[means[rows[: len(found)], have[found]] - means[rows[: len(found)], lack[found]] > 0.5]
    have = have[found]
    lack = lack[found]
    first, second = (np.rint(shares[found, side] * sizes[side]).astype(np.intp) for side in (have, lack))
    p = np.minimum(2 * fisher_p(first, second, sizes[have], sizes[lack]), 1)
    possible = (seen.sum(axis=1) >= PRESENT * sizes.min()) & ((~seen).sum(axis=1) >= (1 - ABSENT) * sizes.min())
    # The most different of several groups were picked.
    p = np.minimum(p * len(sizes) * (len(sizes) - 1) / 2, 1)
    levels = pl.Series(design.by.levels)
    columns = {
        "gene": genes.gather(found),
        "present_in": levels.gather(have),
        "absent_in": levels.gather(lack),
        "p": p,
        "q": q_values(np.pad(p, (0, max(possible.sum() - len(p), 0)), constant_values=1))[: len(p)],
    }
    columns |= {f"measured: {level}": shares[found, side] for side, level in enumerate(design.by.levels)}
    return pl.DataFrame(columns)
