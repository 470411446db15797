"""Where logmix starts: the cohort's mean composition, and what else than the known types gives each gene its level."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from decomix import _core
from decomix.methods._logmix_cohort import Cohort
from decomix.methods.base import Problem
from decomix.vocabulary import Flags, Floats, Indices

# Squared coefficient of variation, for a signature that gives none.
USUAL_VARIABILITY = 0.1
# A gene's level in the types that a marker list does not name, against 1 in those it does.
UNLISTED_LEVEL = 0.02
MOST_DRIFTING = 12
# Unknown cells are modelled if the anchors show them by this many standard errors, or they fit this much better.
UNKNOWN_ERRORS = 1.6
UNKNOWN_GAIN = 0.05
# In a tissue, residuals of related genes move together, so each gene counts for less.
TISSUE_TEMPER = 0.4
# Standard deviations of a type's log amount between samples: alone, with similar types, and with all the types.
OWN_SPREAD, KIN_SPREAD, COMMON_SPREAD = 0.5, 0.5, 0.7


@dataclass(frozen=True)
class Types:
    """Genes x cell types; `drift` has a column for each of `drifting`. Variability and drift are relative."""

    levels: Floats
    variability: Floats
    drift: Floats
    drifting: Indices


@dataclass(frozen=True)
class Average:
    """The fit of the mean profile; rust_core/src/logmix/average.rs describes the fields."""

    point: Floats
    variances: Floats
    floor: float
    misfit: float
    log_likelihood: float
    baseline_odds: Floats
    baseline_variance: Floats

    @property
    def scale_error(self) -> float:
        """The standard error of the log of the known types' part in a sample."""
        return float(np.sqrt(0.03**2 + 0.35**2 * self.misfit))


@dataclass(frozen=True)
class Start:
    types: Types
    point: Floats
    covariance: Floats
    baseline: Floats
    baseline_variance: Floats
    temper: float


def signature_types(problem: Problem) -> Types:
    levels = np.where(problem.marker_flags, 1, UNLISTED_LEVEL) if problem.profiles is None else problem.profiles
    scale = levels + 1e-3 * levels.max(axis=1, keepdims=True) + np.finfo(float).tiny
    variability = np.full(levels.shape, USUAL_VARIABILITY)
    if problem.deviations is not None:
        variability = np.minimum(problem.deviations / scale, 3) ** 2
    drift = np.zeros(levels.shape) if problem.drift is None else np.clip(problem.drift / scale, -2, 2)
    strength = (drift**2 * levels / scale.sum(axis=1, keepdims=True)).sum(axis=0)
    drifting = np.sort(np.argsort(-strength, kind="stable")[: min(MOST_DRIFTING, np.count_nonzero(strength))])
    variability[:, drifting] = np.maximum(variability - drift**2, 0.3 * variability)[:, drifting]
    return Types(levels, variability, drift[:, drifting], drifting)


@cache
def leukocyte_genes() -> pl.Series:
    lines = Path(__file__).with_name("leukocyte_genes.txt").read_text("utf-8").splitlines()
    return pl.Series([gene for line in lines if not line.startswith("#") for gene in line.split()])


def known_parts(cohort: Cohort, average: Average) -> Floats | None:
    """The part of a sample that a unit amount of each type makes up, by the anchor genes."""
    if cohort.anchors is None:
        return None
    mean, levels = cohort.anchors
    expected = levels @ np.exp(average.point[: levels.shape[1]])
    explained = np.median((expected + average.floor) / mean)
    return np.asarray(explained * (levels / expected[:, None]).mean(axis=0))


def from_abundances(problem: Problem, cohort: Cohort, types: Types) -> tuple[Start, Average]:
    def fitted(restricted: Flags | None) -> Average:
        return Average(**_core.logmix_average(types, cohort.mean, cohort.offset, restricted, problem.context))

    alone, mixed = fitted(None), fitted(_restricted(problem))
    tissue = mixed.log_likelihood > alone.log_likelihood + UNKNOWN_GAIN
    if (parts := known_parts(cohort, mixed)) is not None:
        known = parts @ np.exp(mixed.point[: len(parts)])
        tissue |= bool(np.log(known) < -UNKNOWN_ERRORS * mixed.scale_error)
    average = mixed if tissue else alone
    return _start(cohort, types, average.point, average.baseline_odds, average.baseline_variance, tissue), average


def from_ratios(problem: Problem, cohort: Cohort, types: Types) -> Start:
    """With no levels to go by, the types start in equal amounts, and much of every gene may be from other cells."""
    point = np.zeros(types.levels.shape[1] + len(types.drifting))
    odds = np.where(_restricted(problem), -1.0, 1.0)
    return _start(cohort, types, point, odds, np.full(len(odds), 2.0), True)


def _restricted(problem: Problem) -> Flags:
    return problem.genes.is_in(leukocyte_genes().implode()).to_numpy()


def _start(cohort: Cohort, types: Types, point: Floats, odds: Floats, variance: Floats, tissue: bool) -> Start:
    """Scales each gene so that the mixture at `point`, with the baseline, gives the cohort's mean."""
    count = types.levels.shape[1]
    parts = types.levels * np.exp(point[:count])
    parts[:, types.drifting] *= np.maximum(1 + types.drift * point[count:], 0.05)
    mean = np.maximum(cohort.mean, 1e-3 * cohort.offset)
    response = mean / (1 + np.exp(odds)) / np.maximum(parts.sum(axis=1), 1e-100)
    scaled = replace(types, levels=types.levels * response[:, None])
    # The baseline's levels were summed out one gene at a time, which understates their uncertainty.
    loosened = 0.1 + 3 * variance
    baseline = mean / (1 + np.exp(-odds))
    return Start(scaled, point, _covariance(types.levels), baseline, loosened, TISSUE_TEMPER if tissue else 1.0)


def _covariance(levels: Floats) -> Floats:
    """Types with similar profiles are expected to rise and fall together, as branches of the cell-type tree do."""
    logs = np.log(levels / (levels.max(axis=1, keepdims=True) + np.finfo(float).tiny) + 0.05)
    logs -= logs.mean(axis=1, keepdims=True)
    logs -= logs.mean(axis=0)
    logs /= np.linalg.norm(logs, axis=0) + 1e-12
    sizes, directions = np.linalg.eigh(np.maximum(logs.T @ logs, 0))
    kinship = directions * np.maximum(sizes, 0) @ directions.T
    return np.asarray(OWN_SPREAD**2 * np.eye(len(kinship)) + KIN_SPREAD**2 * kinship + COMMON_SPREAD**2)
