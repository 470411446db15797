import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial import distance

from decomix.errors import InputError
from decomix.metrics import METRICS, compare, metric


def on_shares(function):
    return lambda a, b: function(a / a.sum(), b / b.sum())


SCIPY = {
    "pearson": lambda a, b: stats.pearsonr(a, b).statistic,
    "spearman": lambda a, b: stats.spearmanr(a, b).statistic,
    "ccc": lambda a, b: 2 * np.cov(a, b, bias=True)[0, 1] / (a.var() + b.var() + (a.mean() - b.mean()) ** 2),
    "rmse": lambda a, b: distance.euclidean(a, b) / len(a) ** 0.5,
    "mse": lambda a, b: distance.sqeuclidean(a, b) / len(a),
    "mae": lambda a, b: distance.cityblock(a, b) / len(a),
    "euclidean": on_shares(distance.euclidean),
    "js": distance.jensenshannon,
    "symmetric_kl": lambda a, b: ((stats.entropy(a, b) + stats.entropy(b, a)) / 2) ** 0.5,
    "ks": on_shares(lambda p, q: distance.chebyshev(p.cumsum(), q.cumsum())),
    "total_variation": on_shares(lambda p, q: distance.cityblock(p, q) / 2),
}
CORRELATIONS = ("pearson", "spearman", "ccc")
DISTANCES = ("euclidean", "js", "symmetric_kl", "ks", "total_variation")
BOUNDS = dict.fromkeys(CORRELATIONS, (-1, 1)) | {
    "euclidean": (0, 2**0.5),
    "js": (0, np.log(2) ** 0.5),
    "ks": (0, 1),
    "total_variation": (0, 1),
}
LAYOUTS = {"rows": np.ascontiguousarray, "columns": np.asfortranarray, "strided": lambda x: x.repeat(2, axis=1)[:, ::2]}

amounts = st.one_of(st.sampled_from([0.0, 0.5]), st.integers(1, 10**6).map(lambda n: n / 1000))
# Three matrices of one shape.
triples = arrays(
    float, st.tuples(st.just(3), st.integers(1, 7), st.integers(1, 10)), elements=amounts, fill=st.nothing()
)


def close(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("name", SCIPY)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("height", [22, 300])
def test_agrees_with_scipy_with_ties_zeros_and_gaps(name, layout, height):
    generator = np.random.default_rng(height)
    a, b = generator.random((2, height, 19)).round(2)
    a[:, 8:][generator.random((height, 11)) < 0.2] = np.nan
    b[:, 12:][generator.random((height, 7)) < 0.2] = np.nan
    complete = ~np.isnan(a + b)
    expected = [SCIPY[name](a[rows, j], b[rows, j]) for j, rows in enumerate(complete.T)]
    np.testing.assert_allclose(compare(LAYOUTS[layout](a), LAYOUTS[layout](b), name), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", SCIPY)
def test_a_column_does_not_depend_on_its_neighbours_or_the_threads(name):
    a, b = np.random.default_rng(0).random((2, 5, 3001))
    whole = compare(a, b, name, threads=3)
    np.testing.assert_array_equal(whole[2045:], compare(a[:, 2045:], b[:, 2045:], name, threads=1))


@given(triples)
def test_identity_symmetry_and_bounds(matrices):
    a, b, _ = matrices
    for name in SCIPY:
        itself, values = compare(a, a, name), compare(a, b, name)
        undefined = np.ptp(a, axis=0) == 0 if name in CORRELATIONS else (a.sum(axis=0) == 0) & (name in DISTANCES)
        close(itself, np.where(undefined, np.nan, name in CORRELATIONS))
        close(values, compare(b, a, name))
        low, high = BOUNDS.get(name, (0, np.inf))
        assert not ((values < low) | (values > high + 1e-12)).any()


@given(triples)
def test_triangle_inequality(matrices):
    a, b, c = matrices
    for name in ("rmse", "mae", "euclidean", "js", "ks", "total_variation"):
        assert not (compare(a, c, name) > compare(a, b, name) + compare(b, c, name) + 1e-7).any()
    assert not (compare(a, b, "ks") > compare(a, b, "total_variation") + 1e-12).any()


@given(triples, st.randoms(), st.sampled_from([2.0**-30, 3.0, 2.0**40]))
def test_invariance_to_order_and_scale(matrices, random, factor):
    a, b, _ = matrices
    order = random.sample(range(len(a)), len(a))
    for name in SCIPY.keys() - {"ks"}:
        close(compare(a[order], b[order], name), compare(a, b, name))
    for name in ("pearson", "spearman", *DISTANCES):
        close(compare(a * factor, b, name), compare(a, b, name))


@given(triples)
def test_a_null_pair_is_left_out(matrices):
    a, b, _ = matrices
    for name in SCIPY:
        gapped = compare(np.insert(a, 0, np.nan, axis=0), np.insert(b, 0, -7.0, axis=0), name)
        close(gapped, compare(a, b, name))
        assert np.isnan(compare(a, np.full_like(a, np.nan), name)).all()


def test_undefined_is_null_not_zero():
    constant, varied = np.full((3, 1), 0.1), np.array([[1.0], [2.0], [0.0]])
    assert all(np.isnan(compare(constant, varied, name)) for name in CORRELATIONS)
    assert all(np.isnan(compare(varied - 0.5, varied, name)) for name in DISTANCES)
    assert all(np.isnan(compare(np.empty((0, 1)), np.empty((0, 1)), name)) for name in SCIPY)
    assert compare(constant, varied, "symmetric_kl") == np.inf


def test_by_cell_type_compares_rows():
    a, b = np.random.default_rng(0).random((2, 3, 8))
    close(compare(a, b, "pearson", by="cell_type"), [np.corrcoef(x, y)[0, 1] for x, y in zip(a, b, strict=True)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1]], [[1]], "js", "cell_type"), "no value by cell type"),
        (([[1]], [[1, 2]], "mae"), "one shape"),
        (([["x"]], [[1]], "mae"), "arrays of numbers"),
        (([[1]], [[1]], "person"), "did you mean 'pearson'"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(*arguments)


def test_a_registered_metric_is_given_shares(monkeypatch):
    monkeypatch.setattr(METRICS, "_entries", {name: METRICS[name] for name in METRICS})

    @metric("largest_gap", higher_is_better=False, needs_shares=True)
    def largest_gap(a, b, context):
        return np.nanmax(np.abs(a - b), axis=0)

    close(compare([[1], [3], [np.nan]], [[5], [5], [9]], "largest_gap"), [0.25])
