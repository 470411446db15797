"""The same tests as R's, on the inputs and outputs that from_r/make.R wrote."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import decomix
from analysis.cohort import estimates_of, table_of
from decomix.analysis import linear
from decomix.analysis.design import groups_design
from decomix.analysis.options import GroupOptions
from decomix.analysis.survival import log_rank
from decomix.data.annotations import categories
from decomix.figures.forms.survival import kaplan_meier


def frozen(name):
    return pl.read_csv(Path(__file__).with_name("from_r") / f"{name}.tsv", separator="\t")


SAMPLES, TESTS, LIMMA = frozen("samples"), frozen("tests"), frozen("limma")
# Under the title `patient`, the pairs would enter every test.
SHEET = SAMPLES.drop("sample").rename({"patient": "pair"}).to_dict()
SCORES = estimates_of(SAMPLES.select("smooth", "tied").to_numpy().T, ("smooth", "tied"), "score", **SHEET)


def agree(ours, theirs, tolerance=1e-7):
    np.testing.assert_allclose(ours.to_numpy(), theirs.to_numpy(), rtol=tolerance)


@pytest.mark.parametrize(
    ("by", "paired_by", "test"),
    [
        ("arm", None, "wilcox"),
        ("arm", "pair", "signed_rank"),
        ("site", None, "kruskal"),
        ("visit", "trio", "friedman"),
    ],
)
def test_rank_tests(by, paired_by, test):
    agree(decomix.compare_groups(SCORES, by, paired_by=paired_by).table["rank_p"], TESTS[test])


def test_linear_models():
    agree(decomix.compare_groups(SCORES, "arm", paired_by="pair").table["p"], TESTS["paired_t"])
    table = decomix.compare_groups(SCORES, "arm", adjust=["age", "site"]).table
    agree(table["effect"], TESTS["lm_effect"])
    agree(table["model_p"], TESTS["lm_p"])


def test_spearman():
    table = decomix.correlate(SCORES, "age").table
    agree(table["spearman"], TESTS["spearman"])
    agree(table["p"], TESTS["spearman_p"])


def test_cox_models_with_tied_times():
    table = decomix.cox_survival(SCORES, "time", "event").table
    for ours, theirs in ("hazard_ratio", "hazard"), ("lower", "hazard_lower"), ("p", "hazard_p"):
        agree(table[ours], TESTS[theirs], 1e-6)
    adjusted = decomix.cox_survival(SCORES, "time", "event", adjust=["age", "site"]).table
    agree(adjusted["hazard_ratio"], TESTS["adjusted_hazard"], 1e-6)
    agree(adjusted["p"], TESTS["adjusted_hazard_p"], 1e-6)
    clustered = decomix.cox_survival(SCORES, "time", "event", paired_by="pair").table
    agree(clustered["p"], TESTS["clustered_hazard_p"], 1e-5)


def test_kaplan_meier_and_log_rank():
    survival, theirs = decomix.cox_survival(SCORES, "time", "event"), frozen("curve").drop_nulls()
    ours = kaplan_meier(survival.time.values, survival.event.values).slice(1, theirs.height)
    agree(ours.select(theirs.columns), theirs, 1e-6)
    assert log_rank(survival, categories(SCORES, "site").values) == pytest.approx(TESTS["log_rank"][0])


def test_limma_with_gaps_covariates_pairs_and_three_groups():
    def tested(name, **design):
        model = groups_design(SCORES, GroupOptions(**design))
        logs = model.averaged(frozen(name).drop("gene").cast(pl.Float64).to_numpy())
        return model.model.tests(model.model.fit(logs).moderated())

    two, paired = tested("gappy", by="arm", adjust=["age", "site"]), tested("gappy", by="arm", paired_by="pair")
    effect, lower, _ = two.interval(0)
    ours = {"effect": effect, "lower": lower, "p": two.p, "q": linear.q_values(two.p)}
    ours |= {"paired_effect": paired.effects[:, 0], "paired_p": paired.p, "three_p": tested("genes", by="site").p}
    for column, values in ours.items():
        agree(pl.Series(values), LIMMA[column])
    table = table_of(frozen("gappy").drop("gene").cast(pl.Float64).to_numpy(), "log2")
    last = decomix.differential_expression(SCORES, table, "arm").table.row(-1, named=True)
    assert last["reason"] == "it was not measured on both sides of the comparison"


@given(st.integers(0, 10_000), st.booleans(), st.booleans(), st.integers(1, 3))
def test_a_batch_of_rows_is_fitted_as_statsmodels_fits_each(seed, blocked, scaled, count):
    random = np.random.default_rng(seed)
    responses, own, scale = random.normal(10, 1, (3, 3, 40))
    responses[random.random(responses.shape) < [[0], [0.1], [0.3]]] = np.nan
    tested, covariates, blocks = random.normal(size=(40, count)), random.normal(size=(40, 2)), random.integers(0, 8, 40)
    blocks = np.unique(np.sort(blocks), return_inverse=True)[1]
    weights = random.uniform(0.3, 1, 40)
    model = linear.Model(tested, covariates, np.eye(count), blocks if blocked else None, 1, weights)
    fit = model.fit(responses, own, scale if scaled else None)
    tests = model.tests(fit)
    for row, y in enumerate(responses):
        seen = ~np.isnan(y)
        intercepts = blocks[:, None] == np.unique(blocks[seen]) if blocked else np.ones((40, 1))
        columns = np.column_stack([intercepts, covariates, own[row], tested * (scale[row, :, None] if scaled else 1)])
        theirs = sm.WLS(y[seen], columns[seen], weights[seen]).fit()
        assert tests.p[row] == pytest.approx(theirs.f_test(np.eye(columns.shape[1])[-count:]).pvalue, rel=1e-6)
        ours = tests.effects[row, -1], tests.errors[row, -1]
        assert ours == pytest.approx((theirs.params[-1], theirs.bse[-1]), 1e-6, 1e-8)
        if not blocked:
            assert tests.errors[row, -1] * fit.sandwich[row, -2] ** 0.5 == pytest.approx(theirs.HC2_se[-1], rel=1e-6)
