"""One linear model for thousands of rows at once, each with its own gaps.

    y_n = x_n b + a_patient(n) + e_n,   Var(e_n) = v / weight_n

The patients' terms are absent, fixed (pairs) or random. Beside the model's own standard errors there is a sandwich
over the patients, which assumes no equal variances and which one far value cannot shrink.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from decomix._core import linear_fit, residual_squares
from decomix.model.vocabulary import Floats, Indices
from decomix.threads import current_context

# The false discovery rate below which something counts as found.
FDR = 0.05
# Values handled at a time, so that they stay in the processor's cache.
_BATCH = 200_000
_GOLDEN = (np.sqrt(5) - 1) / 2
# Enough rows to learn what they all share.
_MOST_LEARNED_FROM = 1500
# A sample's variance is drawn toward the usual one as if by this many rows.
_PRIOR_ROWS = 10
# The group that a sample is in may raise its variance at most this many times.
_MOST_BY_GROUP = 1.25


@dataclass(frozen=True, eq=False)
class LinearFit:
    """For each row, what the tested columns explain once all the others have explained what they can."""

    # Rows x tested, with 0 in directions that the values do not fix; and rows x tested x tested, their precision.
    coefficients: Floats
    information: Floats
    tested_df: Floats
    # Of the residuals; NaN where there is none to test against.
    variance: Floats
    residual_df: Floats
    # The observations, less the columns. A mixed model, or a moderated one, tests with other degrees of freedom.
    free: Floats
    # Rows x contrasts: each one's variance, in units of the residuals'. NaN where the values do not fix it.
    unscaled: Floats
    # Rows x (contrasts, then all at once): the sandwich variance over the model's, and Satterthwaite's degrees of
    # freedom for it. The first is NaN where one patient alone stands on one side.
    sandwich: Floats
    sandwich_df: Floats
    # Twice the restricted log likelihood, but for a constant.
    likelihood: Floats

    @property
    def explained(self) -> Floats:
        return np.asarray(np.einsum("ri,rij,rj->r", self.coefficients, self.information, self.coefficients))

    def moderated(self) -> "LinearFit":
        """With each variance shrunk toward those of the other rows (Smyth 2004), as limma's `eBayes` does."""
        from scipy.special import digamma, polygamma

        known = np.isfinite(self.variance)
        if known.sum() < 2:
            return self
        halves = self.residual_df[known] / 2
        variances = self.variance[known]
        logs = np.log(np.maximum(variances, 1e-5 * np.median(variances))) - digamma(halves) + np.log(halves)
        distinct, counts = np.unique(halves, return_counts=True)
        excess = logs.var(ddof=1) - np.average(polygamma(1, distinct), weights=counts)
        if excess > 0:
            half = _inverse_trigamma(excess)
            prior = np.exp(logs.mean() + digamma(half) - np.log(half))
            variance = (2 * half * prior + self.residual_df * self.variance) / (2 * half + self.residual_df)
        else:
            half = np.inf
            variance = np.where(known, variances.mean(), np.nan)
        df = np.minimum(self.residual_df + 2 * half, 2 * halves.sum())
        return replace(self, variance=variance, residual_df=df)

    def at_least(self, variance: Floats) -> "LinearFit":
        """With no smaller a variance, by the model or by the sandwich."""
        raised = np.maximum(self.variance, variance)
        sandwich = np.maximum(self.sandwich * self.variance[:, None], variance[:, None]) / raised[:, None]
        return replace(self, variance=raised, sandwich=sandwich)

    def of_effects_seen_as(self, parts: Floats) -> "LinearFit":
        """Where only this part of each row's effect showed: larger effects and errors, and the same tests."""
        return replace(
            self,
            coefficients=self.coefficients / parts[:, None],
            information=self.information * parts[:, None, None] ** 2,
            unscaled=self.unscaled / parts[:, None] ** 2,
        )

    def take(self, rows: Indices) -> "LinearFit":
        return LinearFit(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def stacked(cls, fits: Sequence["LinearFit"]) -> "LinearFit":
        return cls(*(np.concatenate([getattr(each, field.name) for each in fits]) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Tests:
    # Of all the tested columns at once, which for one column is the two-sided t test.
    p: Floats
    # Rows x contrasts: as estimated, and less any bias that was allowed for.
    effects: Floats
    least_effects: Floats
    errors: Floats
    df: Floats

    @cached_property
    def contrast_p(self) -> Floats:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.df, -np.abs(self.least_effects / self.errors)))

    def clearest(self, among: int) -> Indices:
        """For each row, which of the first contrasts has the strongest evidence."""
        return np.asarray(np.nan_to_num(np.abs(self.least_effects / self.errors)[:, :among]).argmax(axis=1))

    def interval(self, chosen: Indices | int, among: int = 1) -> tuple[Floats, Floats, Floats]:
        """One contrast's effect in each row, and the ends of a 95% interval that holds for `among` effects at once."""
        from scipy.special import stdtrit

        cells = np.arange(len(self.p)), chosen
        effect = self.effects[cells]
        distinct, own = np.unique(self.df[cells], return_inverse=True)
        margin = self.errors[cells] * stdtrit(distinct, 1 - 0.025 / among)[own]
        least = self.least_effects[cells]
        return effect, np.minimum(effect, least) - margin, np.maximum(effect, least) + margin


@dataclass(frozen=True, eq=False)
class Model:
    # Observations x columns. The covariates need no intercept.
    tested: Floats
    covariates: Floats
    # Contrasts x tested.
    contrasts: Floats
    # Each observation's patient, from 0 and in rising order; None where no patient has two.
    patients: Indices | None = None
    # Between a patient's observations: 1 gives each patient a fixed term. None estimates it for each row, by REML.
    correlation: float | None = None
    weights: Floats | None = None
    # Where there are no patients: each observation's group, from 0, of a further covariate such as the plex.
    blocks: Indices | None = None

    @property
    def is_mixed(self) -> bool:
        return self.patients is not None and self.correlation != 1

    def fit(self, responses: Floats, own_covariate: Floats | None = None, own_scale: Floats | None = None) -> LinearFit:
        """Regress each row of `responses` (rows x observations; NaN is a gap).

        `own_covariate` has the same shape, and gives every row a further covariate. `own_scale` has too, and
        multiplies the tested columns.
        """
        correlations = None
        if self.is_mixed:
            known = self.correlation is not None
            correlations = np.full(len(responses), self.correlation, float) if known else self.correlations(responses)
        return self._fit(responses, own_covariate, own_scale, correlations)

    def _fit(
        self, responses: Floats, covariate: Floats | None, scale: Floats | None, correlations: Floats | None
    ) -> LinearFit:
        arrays = linear_fit(self._arrays, responses, covariate, scale, correlations, current_context())
        found = {name: each.T for name, each in arrays.items()}
        count = self.tested.shape[1]
        return LinearFit(information=found.pop("information").reshape(-1, count, count), **found)

    @property
    def _arrays(self) -> dict[str, object]:
        count = len(self.tested)
        groups = self.blocks if self.patients is None else self.patients
        return {
            "tested": self.tested,
            "covariates": self.covariates,
            "contrasts": self.contrasts,
            "weights": np.ones(count) if self.weights is None else self.weights,
            "groups": np.zeros(count, np.intp) if groups is None else groups,
            "patients": self.patients is not None,
        }

    def tests(self, fit: LinearFit, inflation: Floats | float = 1, df: Floats | None = None) -> Tests:
        """By the model's own errors, unless their variances are inflated or given other degrees of freedom.

        Both are shaped like the fit's `sandwich`.
        """
        from scipy.special import fdtrc

        variances = np.broadcast_to(fit.variance[:, None] * inflation, fit.sandwich.shape)
        df = np.broadcast_to(fit.residual_df[:, None] if df is None else df, fit.sandwich.shape)
        with np.errstate(invalid="ignore", divide="ignore"):
            p = fdtrc(fit.tested_df, df[:, -1], fit.explained / fit.tested_df / variances[:, -1])
        errors = np.sqrt(variances[:, :-1] * fit.unscaled)
        effects = np.where(np.isnan(errors), np.nan, fit.coefficients @ self.contrasts.T)
        return Tests(p, effects, effects, errors, df[:, :-1])

    def weighted_tests(self, fit: LinearFit, bias: Floats) -> Tests:
        """For thousands of rows, which have shown how noisy each observation is: the sandwich only raises an error.

        The tests allow for as much of a possible `bias` (rows x tested) as brings each effect nearest to zero.
        """
        weighted = np.einsum("rij,rj->ri", fit.information, bias)
        part = (weighted * fit.coefficients).sum(axis=1) / ((weighted * bias).sum(axis=1) + 1e-300)
        allowed = part.clip(0, 1)[:, None] * bias
        tests = self.tests(replace(fit, coefficients=fit.coefficients - allowed), np.maximum(fit.sandwich, 1))
        return replace(tests, effects=tests.effects + allowed @ self.contrasts.T)

    def welch_tests(self, fit: LinearFit) -> Tests:
        """For a few rows: by the sandwich and its degrees of freedom, as in Welch's test.

        It may at most halve the model's variance, since a few values can be alike by chance.
        """
        return self.tests(fit, np.maximum(fit.sandwich, 0.5), np.minimum(fit.sandwich_df, fit.residual_df[:, None]))

    def correlations(self, responses: Floats) -> Floats:
        """Each row's correlation within patients, by a golden-section search of the restricted likelihood."""

        def likelihood(correlations: Floats) -> Floats:
            return self._fit(responses, None, None, correlations).likelihood

        low = np.zeros(len(responses))
        high = np.full(len(responses), 0.999)
        best = high * _GOLDEN
        reached = likelihood(best)
        for _ in range(16):
            mirrored = low + high - best
            found = likelihood(mirrored)
            better = found > reached
            best, worse = np.where(better, [mirrored, best], [best, mirrored])
            reached = np.fmax(found, reached)
            low = np.where(worse < best, worse, low)
            high = np.where(worse > best, worse, high)
        return np.asarray(best)

    def with_shared_correlation(self, responses: Floats) -> "Model":
        """One correlation for all the rows, as limma's `duplicateCorrelation` takes it."""
        if not self.is_mixed:
            return self
        found = np.sort(np.arctanh(self.correlations(_most_complete(responses, _MOST_LEARNED_FROM // 5))))
        cut = int(0.15 * len(found))
        return replace(self, correlation=float(np.tanh(found[cut : len(found) - cut].mean())) if len(found) else 0)

    def weighted(self, responses: Floats) -> "Model":
        """An observation counts less if it is unlike both the whole cohort and its own group.

        By the group alone, each group would shed whichever kind of sample it has fewer of, and so differ from the
        next. By the cohort alone, a small group would count less for a true effect.
        Two of a small group may be alike by chance, so no observation is trusted more than the median one.
        """
        in_cohort = replace(self, tested=np.zeros_like(self.tested)).noise(responses).clip(1)
        in_group = self.noise(responses, in_cohort, rounds=1).clip(1)
        return replace(self, weights=1 / np.minimum(_MOST_BY_GROUP * in_cohort, in_group))

    def noise(self, responses: Floats, start: Floats | None = None, rounds: int = 6) -> Floats:
        """Each observation's variance over the median one, from all the rows, as limma's `arrayWeights` finds it."""
        responses = _most_complete(responses, _MOST_LEARNED_FROM)
        model = replace(self, patients=None) if self.is_mixed else self
        variances = np.ones(len(self.tested)) if start is None else start
        for _ in range(rounds):
            model = replace(model, weights=1 / variances)
            found = residual_squares(model._arrays, responses, current_context())
            squares, expected = found["squares"].sum(axis=1), found["expected"].sum(axis=1)
            variances = (variances * squares + _PRIOR_ROWS) / (expected + _PRIOR_ROWS)
            variances /= np.median(variances)
        return np.asarray(variances)


def _most_complete(responses: Floats, most: int) -> Floats:
    counts = (~np.isnan(responses)).sum(axis=1)
    rows = np.flatnonzero(counts >= np.median(counts[counts > 0])) if counts.any() else counts[:0]
    return np.asarray(responses[rows[:: len(rows) // most + 1]])


def _inverse_trigamma(value: float) -> float:
    from scipy.special import polygamma

    # Newton's method on 1 / trigamma, which is nearly straight.
    root = 0.5 + 1 / value
    for _ in range(20):
        reached = polygamma(1, root)
        root += reached * (1 - reached / value) / polygamma(2, root)
    return float(root)


def batches(rows: int, width: int) -> Iterator[slice]:
    size = max(_BATCH // width, 32)
    return (slice(start, start + size) for start in range(0, max(rows, 1), size))


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's false discovery rates, among the tests that could be made."""
    q = np.full(p.size, np.nan)
    tested = np.count_nonzero(~np.isnan(p))
    largest_first = np.argsort(p, axis=None)[:tested][::-1]
    q[largest_first] = np.minimum.accumulate(p.flat[largest_first] * (tested / np.arange(tested, 0, -1)))
    return q.reshape(p.shape)
