import numpy as np
import pytest
from scipy import stats

from decomix import _core


def test_subsamples_are_sorted_nested_and_uniform():
    small, large = _core.subsample(100, 10, 3), _core.subsample(100, 60, 3)
    assert (np.diff(large) > 0).all()
    assert set(small) < set(large)
    counts = np.bincount(np.concatenate([_core.subsample(10, 3, seed) for seed in range(2000)]))
    assert stats.chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("alpha", [(1.0, 1.0, 1.0), (0.2, 3.0, 0.5)])
def test_dirichlet_has_beta_margins(alpha):
    draws = _core.dirichlet(np.array(alpha), 4000, 1)
    for column, a in zip(draws.T, alpha, strict=True):
        assert stats.kstest(column, stats.beta(a, sum(alpha) - a).cdf).pvalue > 0.001


def test_a_tiny_alpha_still_gives_compositions():
    np.testing.assert_allclose(_core.dirichlet(np.full(3, 1e-5), 100, 1).sum(axis=1), 1)


def test_each_mixture_takes_one_replicate_of_each_type_at_any_thread_count():
    labels, fractions = np.array([0, 1, 0, 1, 1]), _core.dirichlet(np.ones(2), 300, 1)
    mixed = _core.mix(np.eye(5), labels, fractions, 1, _core.Context(1))
    np.testing.assert_array_equal(mixed, _core.mix(np.eye(5), labels, fractions, 1, _core.Context(3)))
    for kind in (0, 1):
        np.testing.assert_array_equal(mixed[:, labels == kind].max(axis=1), fractions[:, kind])
    assert ((mixed > 0).sum(axis=1) == 2).all()
    assert ((mixed > 0).sum(axis=0) > 70).all()
