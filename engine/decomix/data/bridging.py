"""Bridging: each protein is scaled in each plex so that the plexes agree, and keeps its mean level over them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomix.inference.plexes import FEWEST_PROTEINS, column_medians, plex_means, variance_between, variance_within
from decomix.model.names import spread_rows
from decomix.model.notes import guess, warning
from decomix.model.table import Bridging, Table, counted, observed_mean
from decomix.model.vocabulary import Floats, Indices

# A channel's noise is no larger than the variance of the steadiest proteins, which are this share of all.
_STEADIEST = 0.1
# No channel is more precise than this, in log2.
_LEAST_NOISE = 0.1
# The typical size of a true difference between the samples of two plexes, in log2.
_REAL_DIFFERENCE = 1
_ROUNDS = 20
_LEVELS = 5
_AXES = 30
_DRAWN_PROTEINS = 2000


def bridged(table: Table, logs: Floats, samples: Sequence[Indices], pools: Sequence[Indices], *, alike: bool) -> Table:
    """The table with its plexes bridged.

    Args:
        table: With the annotation `plex`.
        logs: Its log2 values, evenly loaded.
        samples: The columns of each plex's samples.
        pools: Those of its pools, which may be none.
        alike: The plexes hold samples of the same kinds, so that their means say something of the plexes' effects.
    """
    means, counts = plex_means(logs, samples)
    anchors, pooled = plex_means(logs, pools)
    if alike:
        typical = means - _of_the_samples(logs, samples, means, anchors)
        anchors = _with_the_means(anchors, pooled, typical, counts, variance_within(logs, samples))
    shifts = observed_mean(anchors, axis=1)[:, None] - anchors
    # A protein of one plex has nothing to agree with.
    shifts[(counts > 0).sum(axis=1) < 2] = 0
    moved = np.zeros_like(logs)
    for plex, columns in enumerate(map(np.concatenate, zip(samples, pools, strict=True))):
        moved[:, columns] = shifts[:, [plex]]
    values = table.values * np.exp2(moved) if table.scale == "linear" else table.values + moved

    unpooled = sum(not len(columns) for columns in pools)
    how = "their means" if unpooled == len(pools) else "their pools"
    how += f", or by the mean in {unpooled} without one" if 0 < unpooled < len(pools) else ""
    note = f"Bridged {len(samples)} plexes by {how}, so each sample's result depends on the others in the table"
    if unpooled:
        told = warning("plexes-bridged", f"{note}. Means serve only if samples were assigned to the plexes at random.")
    else:
        told = guess("plexes-bridged", f"{note}; `bridge: none` overrides that.")
    table = replace(table, values=values).noting(told)
    if lost := (np.isnan(shifts) & (counts > 0)).any(axis=1).sum():
        note = f"{counted(lost, 'protein')} had no value in some plex's pool, and are missing in that plex."
        table = table.noting(warning("pool-gaps", note))

    columns = np.sort(np.concatenate(samples))
    rows = np.flatnonzero(~np.isnan((logs + moved)[:, columns]).any(axis=1))
    cells = np.ix_(rows[spread_rows(table.genes.gather(rows), _DRAWN_PROTEINS)], columns)
    drawn = table.sample_sheet[columns].select("sample", "plex")
    return replace(table, bridging=Bridging(how, bool(unpooled), drawn, logs[cells], (logs + moved)[cells]))


def _of_the_samples(logs: Floats, samples: Sequence[Indices], means: Floats, anchors: Floats) -> Floats:
    """The part of each plex's means that comes from which samples it happens to hold, such as purer tumours.

    That part lies along the axes on which the samples of a plex differ. A plex's own effect on one protein says little
    of that on another, so it has almost no part along them.
    """
    residuals = np.nan_to_num(np.hstack([logs[:, own] - means[:, [plex]] for plex, own in enumerate(samples)]))
    variances, directions = np.linalg.eigh(residuals.T @ residuals)
    count = min(_AXES, len(logs) // FEWEST_PROTEINS, int((variances > 1e-9 * variances[-1]).sum()))
    # Scaled so that a sample's score on each has the variance 1.
    axes = residuals @ directions[:, ::-1][:, :count] / np.sqrt(max(residuals.shape[1] - len(samples), 1))
    # Pools, where all plexes have them, take the plexes' effects out of the comparison.
    deviations = means if np.isnan(anchors).all(axis=0).any() else means - anchors
    unexplained = variance_between(deviations)
    deviations = deviations - observed_mean(deviations, axis=1)[:, None]
    deviations -= column_medians(deviations)
    parts = np.zeros_like(means)
    for plex, columns in enumerate(samples if count and unexplained > 0 else ()):
        seen = ~np.isnan(deviations[:, plex])
        information = axes[seen].T @ axes[seen] + unexplained * len(columns) * np.eye(count)
        parts[:, plex] = axes @ np.linalg.solve(information, axes[seen].T @ deviations[seen, plex])
    return parts


def _with_the_means(anchors: Floats, pooled: Floats, means: Floats, counts: Floats, within: Floats) -> Floats:
    """The pools' values, without the part of their noise that the samples' means show; those means where there is none.

    A pool is one measurement, whose error would pass to every sample of its plex and look like a difference between
    the plexes. So the pool and the mean are weighted by their precision, unless they disagree by more than noise.
    """
    apart = means - anchors
    usual = np.nan_to_num(observed_mean(apart, axis=1))[:, None]
    apart -= usual
    judged = np.flatnonzero(((~np.isnan(apart)).sum(axis=1) > 1) & (within > 0))
    anchors = anchors.copy()
    if len(judged) >= 4 * FEWEST_PROTEINS:
        # Weak signals are noisier, so proteins are judged beside others of their level.
        by_level = judged[np.argsort(observed_mean(means[judged], axis=1), kind="stable")]
        for rows in np.array_split(by_level, min(1 + len(judged) // 1000, _LEVELS)):
            anchors[rows] += _pools_errors(apart[rows], within[rows], counts[rows], pooled[rows])
    return np.where(np.isnan(anchors), means - usual, anchors)


def _pools_errors(apart: Floats, within: Floats, counts: Floats, pooled: Floats) -> Floats:
    """Of how far the samples' means lie `apart` from their pools, the part that the pools' noise explains."""
    apart = apart - column_medians(apart)
    of_mean = within[:, None] / np.maximum(counts, 1)
    # What the samples' own variation does not explain is the pools' noise, as far as it can be, and else is real.
    steady = within <= np.median(within)
    excess = max(variance_between(apart[steady]) - np.median(of_mean[steady]), _LEAST_NOISE**2)
    noise = np.minimum(excess, np.quantile(within, _STEADIEST) / np.maximum(pooled, 1))
    total = of_mean + excess
    return np.asarray((1 - _chance_real(apart, total))[:, None] * np.nan_to_num(apart) * noise / total)


def _chance_real(apart: Floats, variance: Floats) -> Floats:
    """That a protein's samples truly differ between the plexes, given how many of the proteins seem to."""
    plexes = (~np.isnan(apart)).sum(axis=1)
    wider = variance + _REAL_DIFFERENCE**2
    fit = np.nansum(apart**2 * (1 / variance - 1 / wider), axis=1)
    cost = np.nansum(np.where(np.isnan(apart), 0, np.log(wider / variance)), axis=1) * (plexes - 1) / plexes
    odds = np.exp(np.minimum((fit - cost) / 2, 50))
    real = np.full(len(apart), 0.01)
    for _ in range(_ROUNDS):
        share = real.mean()
        real = share * odds / (share * odds + 1 - share)
    return real
