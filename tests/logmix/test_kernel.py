"""The kernel against the model of docs/science/logmix.md, stated in NumPy and minimised by SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from decomix._core import Context
from decomix.methods.logmix.model import Model, solve
from decomix.methods.logmix.priors import PRIORS

GENES, STATES = 150, 4


def made_up(seed, kind):
    random = np.random.default_rng(seed)
    levels = random.lognormal(0, 2, (GENES, STATES))
    directions = random.normal(0, 0.3, (GENES, 2))
    y = levels @ random.lognormal(0, 1, STATES) * np.exp(directions @ [1, -1] + 0.3 * random.standard_t(4, GENES))
    if kind == "counts":
        y = random.poisson(y / 5) * 5.0
    if kind == "gaps":
        y = np.where(y < (limit := np.quantile(y, 0.3)), -limit, np.where(random.random(GENES) < 0.1, np.nan, y))
    noise, offsets, weights = random.uniform(0.1, 0.5, (3, GENES))
    precision = np.linalg.inv(np.eye(STATES) + 0.5)
    arrays = levels, (0.4 * levels) ** 2, directions, noise, offsets, weights, np.zeros(STATES), precision
    return Model(*arrays, y[:, None], np.ones((1, 1)), ((slice(GENES), False),))


def stated(model):
    y, tails = model.values[:, 0], PRIORS.error_tails
    seen, low = y >= 0, y < 0
    count = y[y > 0].min() if (y == 0).any() else 0

    def terms(point):
        amounts, response = np.exp(point[:STATES]), np.exp(model.directions @ point[STATES:])
        mixture = model.levels @ amounts
        expected = mixture * response + model.offsets + count
        residuals = np.log((np.abs(y) + model.offsets + count) / expected)
        slope = (response / expected) ** 2
        return (
            residuals,
            model.noise + model.variances @ amounts**2 * slope,
            count * mixture * slope,
            mixture * response,
        )

    def objective(point, variance, scale):
        residuals, *_, level = terms(point)
        errors = (tails + 1) / 2 * np.log1p(residuals**2 / (tails * variance))
        gaps = -np.log(PRIORS.random_gaps + (1 - PRIORS.random_gaps) / (1 + (level[low] / y[low]) ** 2))
        away = point[:STATES] - model.centre
        prior = away @ model.precision @ away / 2 + point[STATES:] @ point[STATES:] / (2 * scale)
        return model.weights[seen] @ errors[seen] + model.weights[low] @ gaps / max(scale, 1) + prior

    point, scale = np.zeros(STATES + 2), 1.0
    for _ in range(12):
        residuals, scaled, counting, _ = terms(point)
        variance = scale * scaled + counting
        squares = ((tails + 1) * residuals**2 / (tails * variance + residuals**2))[seen].sum()
        point = minimize(objective, point, (variance, scale)).x
        scale = (scale * squares + PRIORS.noise_genes) / (seen.sum() - STATES + PRIORS.noise_genes)
    return point, scale


@pytest.mark.parametrize("kind", ["plain", "counts", "gaps"])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_kernel_minimises_the_stated_objective(seed, kind):
    model = made_up(seed, kind)
    found, (point, scale) = solve(model, PRIORS, Context()), stated(model)
    assert found.converged.all() and found.steps[0] < 30
    errors = np.sqrt(np.diag(found.covariance[0]))
    assert (np.abs(np.log(found.amounts[0]) - point[:STATES]) < 0.1 * errors).all()
    assert found.noise_factor[0] == pytest.approx(scale, rel=0.05)


def test_the_covariance_is_the_spread_of_the_estimates():
    model, random = replace(made_up(3, "plain"), weights=np.ones(GENES)), np.random.default_rng(0)
    model = replace(model, variances=0 * model.variances, offsets=model.offsets / 100)
    errors = np.sqrt(model.noise)[:, None] * random.standard_t(PRIORS.error_tails, (GENES, 400))
    found = solve(replace(model, values=model.levels.sum(axis=1, keepdims=True) * np.exp(errors)), PRIORS, Context())
    expected = np.sqrt(np.diag(found.covariance.mean(axis=0)))
    assert np.log(found.amounts).std(axis=0) == pytest.approx(expected, rel=0.2)


def test_arrays_that_do_not_fit_together_are_refused():
    with pytest.raises(ValueError, match="do not fit together"):
        solve(replace(made_up(1, "plain"), noise=np.ones(3)), PRIORS, Context())
