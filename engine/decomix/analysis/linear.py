"""One linear model for thousands of rows at once, each with its own gaps.

    y_n = x_n b + a_patient(n) + e_n,   Var(e_n) = v / weight_n

The patients' terms are absent, fixed (pairs) or random. Beside the model's own standard errors there is a sandwich
over the patients, which assumes no equal variances and which one far value cannot shrink.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.threads import in_parallel

# The false discovery rate below which something counts as found.
FDR = 0.05
# A column counts as nothing where the others explain all but this much of it.
_ALIASED = 1e-10
# Values handled at a time, so that they stay in the processor's cache.
_BATCH = 200_000
_GOLDEN = (np.sqrt(5) - 1) / 2
# Enough rows to learn what they all share.
_MOST_LEARNED_FROM = 1500
# A sample's variance is drawn toward the usual one as if by this many rows.
_PRIOR_ROWS = 10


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
        excess = logs.var(ddof=1) - polygamma(1, halves).mean()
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
        margin = self.errors[cells] * stdtrit(self.df[cells], 1 - 0.025 / among)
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
        unknown = self.is_mixed and self.correlation is None
        correlations = self.correlations(responses) if unknown else None
        return self._fit(responses, own_covariate, own_scale, correlations)

    def _fit(self, responses: Floats, *own: Floats | None) -> LinearFit:
        def solved(rows: Indices) -> LinearFit:
            return _Solution(self, responses[rows], *(None if each is None else each[rows] for each in own)).summary()

        parts = self._batches(responses)
        fits = in_parallel(solved, parts) if len(parts) > 2 else list(map(solved, parts))
        return LinearFit.stacked(fits).take(np.argsort(np.concatenate(parts)))

    def _batches(self, responses: Floats) -> list[Indices]:
        """Rows without gaps go together, since they share their algebra."""
        gappy = np.isnan(responses).any(axis=1)
        widths = {False: self.tested.shape[1] + 1, True: self.tested.shape[1] + self.covariates.shape[1] + 1}
        parts = []
        for kind, width in widths.items():
            rows = np.flatnonzero(gappy == kind)
            parts += [rows[batch] for batch in batches(len(rows), width * len(self.tested))]
        return [part for part in parts if len(part)] or parts[:1]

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

    def weighted(self, noise: Floats) -> "Model":
        """Two of a small group may be alike by chance, so no observation is trusted more than the median one."""
        return replace(self, weights=1 / np.maximum(noise, 1))

    def noise(self, responses: Floats) -> Floats:
        """Each observation's variance over the median one, from all the rows, as limma's `arrayWeights` finds it."""
        responses = _most_complete(responses, _MOST_LEARNED_FROM)
        model = replace(self, patients=None) if self.is_mixed else self
        variances = np.ones(len(self.tested))
        for _ in range(6):
            model = replace(model, weights=1 / variances)
            sums = sum(_Solution(model, responses[rows]).squares() for rows in self._batches(responses))
            squares, expected = np.asarray(sums)
            variances = (variances * squares + _PRIOR_ROWS) / (expected + _PRIOR_ROWS)
            variances /= np.median(variances)
        return np.asarray(variances)


class _Span:
    """Some columns (rows x columns x observations), any of which may be aliased. One row may stand for all."""

    def __init__(self, columns: Floats, sizes: Floats) -> None:
        self.columns = columns
        self.gram = columns @ columns.mT
        self.steadied = self.gram + (_ALIASED * sizes + 1e-30)[:, :, None] * np.eye(columns.shape[1])
        self.inverse = 1 / self.steadied if columns.shape[1] == 1 else np.linalg.inv(self.steadied)
        self.rank = np.rint((self.inverse * self.gram).sum(axis=(1, 2)))
        self.duals = self.inverse @ columns
        self.leverage = np.einsum("rcn,rcn->rn", self.duals, columns)

    def removed(self, values: Floats) -> Floats:
        if len(self.columns) != 1:
            return np.asarray(values - values @ self.duals.mT @ self.columns)
        flat = values.reshape(-1, values.shape[2])
        fitted: Floats = flat @ self.duals[0].T @ self.columns[0]
        return values - fitted.reshape(values.shape)


class _Blocks:
    """The span of a covariate's groups. To take out their means costs far less than a column for each."""

    def __init__(self, blocks: Indices, weights: Floats) -> None:
        self.blocks = blocks
        self.order = np.argsort(blocks, kind="stable")
        self.starts = np.flatnonzero(np.diff(blocks[self.order], prepend=-1))
        totals = self._sums(weights)
        self.rank = np.count_nonzero(totals, axis=1)
        self.leverage: Floats = weights / np.where(totals > 0, totals, 1).take(blocks, axis=-1)
        self.units = np.sqrt(self.leverage)[:, None]

    def _sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values.take(self.order, axis=-1), self.starts, axis=-1)

    def removed(self, values: Floats) -> Floats:
        return values - self._sums(values * self.units).take(self.blocks, axis=-1) * self.units


class _Solution:
    """Least squares for a batch of rows: the covariates are taken out first, then each row's own, then the rest."""

    def __init__(
        self,
        model: Model,
        responses: Floats,
        own_covariate: Floats | None = None,
        own_scale: Floats | None = None,
        correlations: Floats | None = None,
    ) -> None:
        self.model = model
        gaps = np.isnan(responses)
        self.seen: Flags = ~gaps if gaps.any() else np.ones((1, gaps.shape[1]), bool)
        self.weights: Floats = np.where(self.seen, 1.0 if model.weights is None else model.weights, 0.0)
        self.determinant: Floats | float = 0
        if model.patients is not None:
            self.starts = np.flatnonzero(np.diff(model.patients, prepend=-1))
            self._pool(np.array([model.correlation]) if correlations is None else correlations)
        self.spans: list[_Span] = []
        self.blocks: list[_Blocks | _Span] = [] if model.blocks is None else [_Blocks(model.blocks, self.weights)]
        if not self.blocks:
            self._add(np.column_stack([np.ones(gaps.shape[1]), model.covariates]).T[None])
        elif model.covariates.size:
            self._add(model.covariates.T[None])
        if own_covariate is not None:
            self._add(self._centred(own_covariate))
        tested = model.tested.T[None] if own_scale is None else model.tested.T * own_scale[:, None]
        self._add(tested)
        values = self._centred(responses)
        self.size = np.einsum("rcn,rcn->r", values, values)
        self.adjusted = self._remainder(values, self.spans[:-1])
        self.residuals = self.spans[-1].removed(self.adjusted)[:, 0]
        self.df = self.seen.sum(axis=1) - sum(span.rank for span in self.blocks + self.spans)
        if model.patients is not None and not model.is_mixed:
            self.df -= (self.totals > 0).sum(axis=1)
        self.left = np.einsum("rn,rn->r", self.residuals, self.residuals)
        varies = (self.df > 0) & (self.left > 1e-9 * self.size + 1e-20)
        self.variance = np.where(varies, self.left / np.maximum(self.df, 1), np.nan)

    @cached_property
    def coefficients(self) -> Floats:
        return np.asarray((self.adjusted @ self.spans[-1].duals.mT)[:, 0])

    def _by_patient(self, values: Floats) -> Floats:
        return values if self.model.patients is None else np.add.reduceat(values, self.starts, axis=-1)

    def _pool(self, correlations: Floats) -> None:
        """The part of each patient's mean to take from its observations, so that what is left is independent."""
        self.totals = self._by_patient(self.weights)
        kept = np.zeros(self.totals.shape)
        if self.model.is_mixed:
            growth = 1 + (correlations / (1 - correlations))[:, None] * self.totals
            self.determinant = np.log(growth).sum(axis=1)
            kept = growth**-0.5
        self.pooling = (1 - kept) / np.where(self.totals > 0, self.totals, 1)

    def _centred(self, values: Floats) -> Floats:
        values = np.where(self.seen, values, 0)
        means: Floats = values.sum(axis=1, keepdims=True) / self.seen.sum(axis=1, keepdims=True).clip(1)
        return (values - means)[:, None]

    def _remainder(self, values: Floats, spans: list[_Span]) -> Floats:
        weights = self.weights[:, None]
        if self.model.patients is not None:
            values = values - (self._by_patient(values * weights) * self.pooling[:, None])[:, :, self.model.patients]
        values = values * np.sqrt(weights)
        for span in self.blocks + spans:
            values = span.removed(values)
        return values

    def _add(self, columns: Floats) -> None:
        self.spans.append(_Span(self._remainder(columns, self.spans), (columns**2).sum(axis=2)))

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(sum(span.leverage for span in self.blocks + self.spans))

    def squares(self) -> Floats:
        """For each observation, its squared residuals over the rows' variances, and what they should add up to."""
        free = self.seen - self.leverage
        if self.model.patients is not None:
            free -= self.weights * self.pooling[:, self.model.patients]
        known = ~np.isnan(self.variance)
        expected = np.broadcast_to(free, self.residuals.shape)[known]
        return np.array([(1 / self.variance[known]) @ self.residuals[known] ** 2, expected.sum(axis=0)])

    def _sandwich(self, influence: Floats) -> tuple[Floats, Floats]:
        """Of the estimate `influence @ y`. Each patient's term is scaled to be unbiased under the model, as in HC2."""
        shares = self._by_patient(influence**2)
        if self.model.patients is None:
            kept = 1 - self.leverage
        else:
            sums = [(self._by_patient(span.columns * influence[:, None]), span.inverse) for span in self.spans]
            kept = 1 - sum((inverse @ each * each).sum(axis=1) for each, inverse in sums) / (shares + 1e-300)
        total = shares.sum(axis=1) + 1e-300
        # A patient who is fitted exactly has no residual to show.
        exact = kept < 1e-5
        scale = np.where(exact, 0, 1 / kept.clip(1e-5))
        alone = (shares * exact).sum(axis=1) / total
        scores = self._by_patient(influence * self.residuals)
        ratio = (scores**2 * scale).sum(axis=1) / total / self.variance + alone
        df = 1 / (((shares / total[:, None]) ** 2 * scale).sum(axis=1) + alone**2 + 1e-300)
        return np.where(alone > 0.49, np.nan, ratio), np.broadcast_to(df, ratio.shape)

    def summary(self) -> LinearFit:
        tested = self.spans[-1]
        contrasts = self.model.contrasts
        solved = contrasts @ tested.inverse
        estimable = np.isclose(solved @ tested.gram, contrasts, atol=1e-3).all(axis=2)
        sandwiches = [self._sandwich(each @ tested.duals) for each in contrasts]
        if contrasts.shape == (1, 1):
            sandwiches *= 2
        else:  # All the columns at once are judged along the effect that was found.
            sandwiches.append(self._sandwich((self.coefficients[:, None] @ tested.columns)[:, 0]))
        ratios, degrees = np.array(sandwiches).transpose(1, 2, 0)
        df = self.df
        likelihood = np.zeros(1)
        if self.model.is_mixed:
            df = np.minimum(df, (self.totals > 0).sum(axis=1) - 1)
            volume = sum(np.linalg.slogdet(span.steadied)[1] for span in self.spans)
            likelihood = -self.df * np.log(self.left + 1e-300) - self.determinant - volume

        def of_rows(values: Floats) -> Floats:
            return np.broadcast_to(values, (len(self.left), *values.shape[1:]))

        return LinearFit(
            coefficients=self.coefficients,
            information=of_rows(tested.gram),
            tested_df=of_rows(tested.rank),
            variance=self.variance,
            residual_df=of_rows(df),
            free=of_rows(self.df),
            unscaled=of_rows(np.where(estimable, (solved * contrasts).sum(axis=2), np.nan)),
            sandwich=ratios,
            sandwich_df=degrees,
            likelihood=of_rows(likelihood),
        )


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
