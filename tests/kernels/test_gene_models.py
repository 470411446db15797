"""The kernels that fit each gene."""

from dataclasses import fields

import numpy as np
import pytest
from scipy.optimize import minimize

from decomix.analysis.linear import Model
from decomix.analysis.mixture import LOOSE, fit_mixture
from decomix.threads import limited_to

RANDOM = np.random.default_rng(0)
PARTS = RANDOM.dirichlet([4, 2, 1], 50).T
LOGS = np.log2(RANDOM.lognormal(0, 1, (400, 3)) @ PARTS) + RANDOM.normal(0, 0.2, (400, 50))
LOGS[RANDOM.random(LOGS.shape) < 0.02] = np.nan
TESTED, COVARIATES = RANDOM.normal(size=(2, 50, 2))


@pytest.mark.parametrize(
    "fit",
    [
        lambda logs: fit_mixture(logs, PARTS),
        Model(TESTED, COVARIATES, np.eye(2), blocks=np.arange(50) % 7).fit,
        Model(TESTED, COVARIATES, np.eye(2), np.arange(50) // 2, 0.4).fit,
        Model(TESTED, COVARIATES, np.eye(2), np.arange(50) // 2).fit,
    ],
)
def test_a_gene_has_one_fit_whatever_the_threads_its_neighbours_and_the_memory_order(fit):
    with limited_to(1):
        first = fit(LOGS)
    with limited_to(3):
        second = fit(np.asfortranarray(LOGS[::-1]))
    for name in {field.name for field in fields(first)} - {"relative"}:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name)[::-1], name)


def test_a_mixture_is_the_mode_that_an_optimiser_finds():
    mixture = fit_mixture(LOGS[:10], PARTS)
    expected = PARTS.mean(axis=1)
    for logs, found in zip(LOGS, mixture.contributions, strict=False):
        y = (logs - np.nanmean(logs)) * np.log(2)

        def squares(b, y=y):
            return (y - np.log(b @ mixture.relative)) ** 2

        noise = (np.nansum(squares(found)) + 2 * np.nanvar(y)) / np.isfinite(y).sum() + 1e-4

        def cost(b, noise=noise, squares=squares):
            return np.nansum(squares(b)) / 2 / noise + LOOSE * (b / b.sum()) @ np.log(b / b.sum() / expected)

        assert found == pytest.approx(minimize(cost, expected, bounds=[(1e-6, 9)] * 3).x, abs=0.005)


def test_arrays_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="must match"):
        fit_mixture(LOGS[:, 1:], PARTS)
    with pytest.raises(ValueError, match="must match"):
        Model(TESTED, COVARIATES, np.eye(2)).fit(LOGS, LOGS[1:])
