"""The statistics that decomix computes itself, against those of scipy and statsmodels."""

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from decomix.analysis import ranks
from decomix.analysis.cox import Outcome, log_rank_p
from decomix.analysis.linear import Model, q_values
from decomix.figures.forms.survival import kaplan_meier

RANDOM = st.integers(0, 10_000).map(np.random.default_rng)
# With one digit most values are tied, and with twelve none.
DIGITS = st.sampled_from([1, 12])
SIZES = st.integers(2, 70)


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0, nan_ok=True)


def method(values, *sizes):
    return "exact" if max(sizes) < 50 and len(set(values)) == len(values) else "asymptotic"


@given(RANDOM, DIGITS, SIZES)
def test_ranks_and_false_discovery_rates(random, digits, size):
    p = random.random(size).round(digits)
    p[1::3] = np.nan
    assert ranks.ranks_of(p) == close(stats.rankdata(p, nan_policy="omit"))
    expected = p.copy()
    expected[~np.isnan(p)] = stats.false_discovery_control(p[~np.isnan(p)])
    assert q_values(p) == close(expected)


@given(RANDOM, DIGITS, SIZES, SIZES, st.sampled_from([0, 1, 9]))
def test_rank_tests_of_groups(random, digits, size, other, shift):
    groups = [random.normal(mean, 1, count).round(digits) for mean, count in ((0, size), (shift, other), (0, 5))]
    theirs = stats.mannwhitneyu(*groups[:2], method=method(np.concatenate(groups[:2]), size, other))
    assert ranks.rank_sum_p(*groups[:2]) == close(theirs.pvalue)
    assert ranks.kruskal_wallis(groups) == pytest.approx(stats.kruskal(*groups).statistic)


@given(RANDOM, DIGITS, st.integers(5, 70), st.sampled_from([0, 0.5]))
def test_rank_tests_within_patients(random, digits, size, shift):
    matched = random.normal(shift, 1, (4, size)).round(digits)
    theirs = stats.wilcoxon(matched[0], correction=True, method=method([0, *abs(matched[0])], size))
    assert ranks.signed_rank_p(matched[0]) == close(theirs.pvalue, 1e-6)
    assert ranks.friedman(matched) == pytest.approx(stats.friedmanchisquare(*matched).statistic)


@given(RANDOM)
def test_fishers_test(random):
    sizes = random.integers(1, 300, (2, 20))
    cases = random.integers(sizes + 1)
    expected = stats.hypergeom.sf(cases[0] - 1, sizes.sum(axis=0), cases.sum(axis=0), sizes[0])
    assert ranks.fisher_p(*cases, *sizes) == close(expected)


def clustered_error(fit, times, happened, strata, patients, columns):
    """By its definition, one event at a time. statsmodels has neither Efron's residuals nor the correction."""
    own = columns @ fit.cov_params()[-1]
    influence, information = np.zeros((2, len(times)))
    for event in np.flatnonzero(happened):
        together = strata == strata[event]
        tied = together & (times == times[event]) & (happened > 0)
        risks = ((together & (times >= times[event])) - tied * tied[:event].sum() / tied.sum()) * np.exp(
            columns @ fit.params
        )
        risks /= risks.sum()
        influence += (tied / tied.sum() - risks) * (own - risks @ own)
        information += risks * (own - risks @ own) ** 2
    return np.linalg.norm(
        np.bincount(patients, influence) / (1 - np.bincount(patients, information) / information.sum())
    )


def follow_up(random, digits, size=80):
    return random.exponential(1, size).round(digits), (random.random(size) < 0.6) * 1.0


@given(RANDOM, DIGITS, st.integers(1, 5), st.integers(0, 3), st.booleans())
def test_cox_models(random, digits, strata, covariates, clustered):
    times, happened = follow_up(random, digits)
    columns = random.normal(size=(80, covariates + 1))
    stratum = random.integers(strata, size=80)
    patients = np.arange(80) // 2 if clustered else None
    known = random.random(80) < 0.9
    effect, error, *_ = Outcome(times, happened, stratum, patients).cox(
        np.where(known, columns[:, -1], np.nan), columns[:, :-1]
    )
    model = PHReg(times[known], columns[known], happened[known], strata=stratum[known], ties="efron")
    fit = model.fit()
    expected = fit.bse[-1]
    if clustered:
        expected = clustered_error(fit, *(each[known] for each in (times, happened, stratum, patients, columns)))
    assert (effect, error) == pytest.approx((fit.params[-1], expected), abs=1e-7)


@pytest.mark.parametrize("seed", range(8))
def test_a_type_that_few_samples_have_gets_its_hazard_ratio(seed):
    random = np.random.default_rng(seed)
    values = stats.zscore(np.where(np.arange(150) < 10, random.normal(3, 1, 150), 0))
    times, happened = random.exponential(np.exp(-values)), np.ones(150)
    model = PHReg(times, values[:, None], happened, ties="efron")
    best = optimize.minimize_scalar(lambda effect: -model.loglike(np.array([effect])), bounds=(-5, 5)).x
    found = Outcome(times, happened, np.zeros(150, int), None).cox(values, np.empty((150, 0)))
    assert found[0] == pytest.approx(best, abs=1e-4)


@given(RANDOM, DIGITS)
def test_a_covariate_that_tells_nothing_changes_no_cox_model(random, digits):
    times, happened = follow_up(random, digits)
    times[:3], happened[:3] = -1, 0
    plexes = np.arange(80) // 10
    values = random.normal(size=80)
    outcome = Outcome(times, happened, plexes, None)
    expected = outcome.cox(values, np.empty((80, 0)))
    for same_in_a_plex_or_left_early in (plexes % 2, times < 0):
        assert outcome.cox(values, same_in_a_plex_or_left_early[:, None] * 1.0) == pytest.approx(expected, abs=1e-6)
    assert np.isnan(outcome.cox(plexes * 1.0, values[:, None])).all()


@given(RANDOM, DIGITS, st.integers(2, 4))
def test_curves_and_their_test(random, digits, count):
    times, happened = follow_up(random, digits)
    groups = random.integers(count, size=80) * 1.0
    assert log_rank_p(times, happened, groups) == close(survdiff(times, happened, groups)[1])
    theirs = SurvfuncRight(times, happened)
    ours = kaplan_meier(times, happened)[1 + np.unique(times).searchsorted(theirs.surv_times)]
    assert ours["surviving"].to_numpy() == pytest.approx(theirs.surv_prob)
    alive = ours["surviving"].to_numpy() > 0
    spread = np.exp(1.959964 * theirs.surv_prob_se[alive] / theirs.surv_prob[alive])
    assert ours["lower"].to_numpy()[alive] == close(theirs.surv_prob[alive] / spread)


@pytest.mark.parametrize("early", [0, 3])
def test_a_group_that_left_before_any_event_does_not_count_in_a_log_rank_test(early):
    times, happened = np.arange(6.0), np.array([0, 0, 1, 1, 0, 1.0])
    assert np.isnan(log_rank_p(times, happened, np.array([early, early, 1, 1, 1, 1.0])))
    groups = np.array([early, early, 1, 1, 2, 2.0])
    assert log_rank_p(times, happened, groups) == close(survdiff(times[2:], happened[2:], groups[2:])[1])


@given(RANDOM, st.integers(0, 2), st.integers(1, 2))
def test_blocks_are_fitted_as_their_columns_are(random, covariates, count):
    blocks = random.integers(6, size=60)
    assume(len(set(blocks)) == 6)
    responses, own = random.normal(10, 1, (2, 3, 60))
    responses[1, blocks == 2] = responses[2, ::3] = np.nan
    others = random.normal(size=(60, covariates))
    model = Model(random.normal(size=(60, count)), others, np.eye(count), weights=random.uniform(0.3, 1, 60))
    blocked = replace(model, blocks=blocks)
    plain = replace(model, covariates=np.column_stack([others, blocks[:, None] == np.arange(1, 6)]))
    ours, theirs = blocked.fit(responses, own), plain.fit(responses, own)
    for field in fields(ours):
        assert getattr(ours, field.name) == pytest.approx(getattr(theirs, field.name), rel=1e-6, abs=1e-7), field.name
    assert blocked.noise(responses) == close(plain.noise(responses), 1e-6)
