"""Cox's model and the log-rank test, as R's survival makes them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from decomix.analysis.ranks import ranks_of
from decomix.model.vocabulary import Floats, Indices

# A log hazard ratio per SD beyond this is on its way to infinity.
_UNBOUNDED = 8
_MOST_STEPS = 30
_SETTLED = 1e-5


@dataclass(frozen=True, eq=False)
class Outcome:
    times: Floats
    happened: Floats
    strata: Indices
    # Where some patient has samples with different outcomes.
    patients: Indices | None

    def cox(self, values: Floats, covariates: Floats) -> tuple[float, float, float, float]:
        """The log hazard ratio of `values`, its error and degrees of freedom, and p for proportional hazards."""
        failed = np.nan, np.nan, np.nan, np.nan
        order = np.lexsort((self.happened, -self.times, self.strata))
        known = order[~np.isnan(values[order])]
        if self.happened[known].sum() < 2:
            return failed
        sets = _RiskSets.of(self.times[known], self.happened[known], self.strata[known])
        spreads = covariates.std(axis=0)
        columns = np.column_stack([covariates / np.where(spreads > 0, spreads, 1), values])[known]
        # This changes no effect, and leaves nothing of a column that the strata explain.
        for stratum in sets.strata:
            columns[stratum] -= columns[stratum].mean(axis=0)
        independent = np.abs(np.diagonal(np.linalg.qr(columns, mode="r"))) > 1e-7
        if len(independent) < columns.shape[1] or not independent[-1]:
            return failed
        with np.errstate(all="ignore"):
            try:
                fit = _maximum(sets, columns[:, independent])
                effect = float(fit.effects[-1])
                covariance = fit.covariance()[-1]
                error = float(np.sqrt(covariance[-1]))
                freedom = np.inf
                if self.patients is not None:
                    patients = self.patients[known]
                    error = fit.clustered_error(covariance, patients)
                    freedom = len(np.unique(patients[sets.events])) - len(covariance)
                if not (abs(effect) < _UNBOUNDED and 0 < error < _UNBOUNDED and freedom > 0):
                    return failed
                return effect, error, freedom, fit.proportional_p(self.times[known])
            except np.linalg.LinAlgError:
                return failed


@dataclass(frozen=True, eq=False)
class _RiskSets:
    """Who is at risk at each event. Observations are sorted by stratum, then latest first, then censored first."""

    strata: list[slice]
    events: Indices
    # The first and the last of the events at the same time.
    first: Indices
    last: Indices
    # Efron: each of several events at one time finds a further part of them gone.
    gone: Floats

    @classmethod
    def of(cls, times: Floats, happened: Floats, strata: Indices) -> "_RiskSets":
        edges = np.flatnonzero(np.diff(strata, prepend=-1, append=-1))
        events = np.flatnonzero(happened)
        moments = np.r_[0, np.cumsum((np.diff(times[events]) != 0) | (np.diff(strata[events]) != 0))]
        first = events[moments.searchsorted(moments)]
        tied = np.bincount(moments)[moments]
        return cls([slice(*ends) for ends in pairwise(edges)], events, first, first + tied - 1, (events - first) / tied)

    def sums(self, values: Floats) -> Floats:
        """Events x columns: the sums over those at risk, from observations x columns."""
        running = np.concatenate([values[stratum].cumsum(axis=0) for stratum in self.strata])
        gone = self.gone[:, None]
        return np.asarray((1 - gone) * running[self.last] + gone * (running[self.first] - values[self.first]))

    def while_at_risk(self, values: Floats) -> Floats:
        """For each observation, the sum of the `values` of the events at which it is at risk."""
        count = self.strata[-1].stop
        spared = np.bincount(self.first, self.gone * values, count)
        ending = np.bincount(self.last, (1 - self.gone) * values, count) + spared
        return np.asarray(np.concatenate([ending[stratum][::-1].cumsum()[::-1] for stratum in self.strata]) - spared)


class _Fit:
    """The partial likelihood's derivatives at these `effects` of the columns (observations x terms)."""

    def __init__(self, sets: _RiskSets, columns: Floats, effects: Floats) -> None:
        self.sets = sets
        self.columns = columns
        self.effects = effects
        logs = columns @ effects
        logs -= logs.max()
        self.risks: Floats = np.exp(logs)
        self.totals = sets.sums(self.risks[:, None])[:, 0]
        self.likelihood = float(logs[sets.events].sum() - np.log(self.totals).sum())
        self.means: Floats = sets.sums(self.risks[:, None] * columns) / self.totals[:, None]
        self.schoenfeld: Floats = columns[sets.events] - self.means

    def _expected(self, weights: Floats | float) -> Floats:
        """Each observation's share of the events, if these are weighted."""
        return self.risks * self.sets.while_at_risk(weights / self.totals)

    def information(self, weights: Floats | float = 1) -> Floats:
        columns = self.columns
        return np.asarray((columns.T * self._expected(weights)) @ columns - (self.means.T * weights) @ self.means)

    def covariance(self) -> Floats:
        """The ridge is for a covariate that tells nothing, such as a group that left before the first event."""
        ridge = 1e-10 * np.eye(len(self.effects))
        return np.asarray(np.linalg.inv(self.information() + ridge))

    def clustered_error(self, covariance: Floats, patients: Indices) -> float:
        """The sandwich estimate over patients, of the effect that has this row of the `covariance`.

        A fit leans towards the patients who inform it most, which hides their influence, so that few patients would
        give far too small an error. Each influence is therefore raised to about that of leaving the patient out.
        """
        sets = self.sets
        own = self.columns @ covariance
        means = self.means @ covariance
        expected, of_means = self._expected(1), self._expected(means)
        influence = of_means - own * expected
        tied_means = np.bincount(sets.first, means)[sets.first] / (sets.last - sets.first + 1)
        influence[sets.events] += own[sets.events] - tied_means
        information = np.bincount(patients, own**2 * expected - 2 * own * of_means + self._expected(means**2))
        return float(np.linalg.norm(np.bincount(patients, influence) / (1 - information / information.sum())))

    def proportional_p(self, times: Floats) -> float:
        """The score test of a last effect that changes with the rank of time, as R's `cox.zph` makes it."""
        from scipy.special import chdtrc

        ranks = ranks_of(times)[self.sets.events]
        ranks -= ranks.mean()
        crossed = self.information(ranks)[-1]
        variance = self.information(ranks**2)[-1, -1] - crossed @ self.covariance() @ crossed
        return float(chdtrc(1, (ranks @ self.schoenfeld[:, -1]) ** 2 / variance))


def _maximum(sets: _RiskSets, columns: Floats) -> _Fit:
    """By Newton's method. A covariate's group without events never converges, and does no harm to the other terms."""
    fit = _Fit(sets, columns, np.zeros(columns.shape[1]))
    for _ in range(_MOST_STEPS):
        step = fit.covariance() @ fit.schoenfeld.sum(axis=0)
        # A few far values, as of a type that most samples lack, make a whole step overshoot.
        while _SETTLED < np.abs(step).max() < np.inf:
            tried = _Fit(sets, columns, fit.effects + step)
            if fit.likelihood < tried.likelihood < np.inf:
                fit = tried
                break
            step /= 2
        else:
            return _Fit(sets, columns, fit.effects + step)
    return fit


def log_rank_p(times: Floats, happened: Floats, groups: Floats) -> float:
    """Of a difference between the groups; one that left before the first event does not count."""
    from scipy.special import chdtrc

    moments, events = np.unique(times[happened > 0], return_counts=True)
    members = groups == np.unique(groups)[:, None]
    at_risk = np.array([own.sum() - np.sort(times[own]).searchsorted(moments) for own in members])
    everyone = at_risk.sum(axis=0)
    shares = at_risk[1:] / everyone
    excess = members[1:] @ happened - shares @ events
    spread = shares * events * (everyone - events) / np.maximum(everyone - 1, 1)
    covariance = np.diag(spread.sum(axis=1)) - spread @ shares.T
    variances, directions = np.linalg.eigh(covariance)
    told = variances > 1e-9
    statistic = ((excess @ directions)[told] ** 2 / variances[told]).sum()
    return float(chdtrc(told.sum(), statistic)) if told.any() else np.nan
