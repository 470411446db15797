"""InstaPrism, BayesPrism, DWLS, MuSiC, quanTIseq and ESTIMATE against frozen output of their R originals."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import decomix

FINOTELLO, RACLE = "finotello2019_pbmc/expression.tsv.gz", "racle2017_melanoma/expression.tsv.gz"


def read(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None, null_values="NA")


@cache
def pbmc3k(shared):
    labels = shared / "expected/inputs/pbmc3k.labels.tsv"
    return decomix.build_signature(shared / "data/pbmc3k/pbmc3k.h5ad", labels, exact_genes=True, assay="rna")


def run(shared, table, method, signature=None, scale="linear", **options):
    table = shared / "data" / table if isinstance(table, str) else table
    return decomix.deconvolve(table, method, signature, scale=scale, assay="rna", exact_genes=True, **options)


def largest_error(shared, name, ours):
    theirs = read(shared / "expected" / f"{name}.tsv")
    ours, theirs = (frame.sort(frame.columns[0]) for frame in (ours, theirs))
    assert ours[:, 0].to_list() == theirs[:, 0].to_list()
    ours, theirs = (frame.select(theirs.columns[1:]).to_numpy() for frame in (ours, theirs))
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
    return np.nanmax(np.abs(ours - theirs))


def test_instaprism_with_single_cells(shared):
    result = run(shared, FINOTELLO, "instaprism", pbmc3k(shared), update=True, clean_genes=True)
    assert (result.kind, result.unit) == ("share", "rna")
    assert largest_error(shared, "instaprism.finotello.pbmc3k", result.layer("first_pass")) < 1e-5
    assert largest_error(shared, "instaprism.finotello.pbmc3k.updated", result.estimates) < 1e-5


def test_instaprism_keeps_all_genes_as_the_original_does(shared):
    usual, whole, cleaned = (
        run(shared, FINOTELLO, "instaprism", pbmc3k(shared), **options)
        for options in ({}, {"clean_genes": False}, {"clean_genes": True})
    )
    np.testing.assert_array_equal(usual.values, whole.values)
    assert np.abs(usual.values - cleaned.values).max() > 0.1
    assert (usual.variant, cleaned.variant) == (None, "on cleaned genes")


def test_instaprism_with_its_melanoma_reference(shared):
    result = run(shared, RACLE, "instaprism", "instaprism-skcm")
    assert largest_error(shared, "instaprism.racle.SKCM", result.estimates) < 1e-5
    assert largest_error(shared, "instaprism.racle.SKCM.states", result.tables["states"].drop("cell_type")) < 1e-5
    updated = run(shared, RACLE, "instaprism", "instaprism-skcm", update=True)
    assert largest_error(shared, "instaprism.racle.SKCM.updated", updated.estimates) < 1e-5


def test_bayesprism(shared):
    result = run(shared, read(shared / "data" / FINOTELLO)[:, :3], "bayesprism", pbmc3k(shared))
    assert result.variant == "on cleaned genes"
    assert largest_error(shared, "bayesprism.finotello_first2.pbmc3k.first", result.layer("first_pass")) < 0.01
    assert largest_error(shared, "bayesprism.finotello_first2.pbmc3k", result.estimates) < 0.01


def test_the_solver_of_dwls(shared):
    result = run(shared, FINOTELLO, "dwls", shared / "expected/inputs/dwls.pbmc3k.signature.tsv")
    assert largest_error(shared, "dwls.finotello.pbmc3k", result.estimates) < 1e-9


def test_the_builder_of_dwls(shared):
    result = run(shared, FINOTELLO, "dwls", pbmc3k(shared))
    saved = shared / "expected/inputs/dwls.pbmc3k.signature.tsv"
    ours = result.tables["signature"]
    theirs = read(saved).filter(pl.col("gene").is_in(read(shared / "data" / FINOTELLO)[:, 0].implode()))
    both = ours.join(theirs, on="gene")
    assert len(both) == len(theirs) > 0.99 * len(ours)
    np.testing.assert_allclose(both[:, 1:8].to_numpy(), both[:, 8:].to_numpy(), rtol=1e-9)
    assert result.unit == "cells"
    # Other genes give other halves, which may choose another cap. Where it is R's, so is the result.
    original = run(shared, FINOTELLO, "dwls", saved)
    same_cap = result.statistics["weight_cap"] == original.statistics["weight_cap"]
    assert same_cap.sum() >= 7
    np.testing.assert_allclose(result.values[:, same_cap], original.values[:, same_cap], atol=0.001)


def test_music(shared):
    result = run(shared, FINOTELLO, "music", pbmc3k(shared))
    assert (result.unit, result.variant) == ("cells", None)
    assert largest_error(shared, "music.finotello.pbmc3k", result.estimates) < 1e-5
    assert largest_error(shared, "music.finotello.pbmc3k.nnls", result.layer("unweighted")) < 1e-5


@pytest.mark.parametrize(
    ("name", "table", "options"),
    [
        ("finotello", FINOTELLO, {}),
        ("racle.tumour", RACLE, {"tumour": True}),
        ("racle.tumour", RACLE, {}),
        ("newman2015.array", "newman2015_pbmc/expression.tsv.gz", {"platform": "array"}),
    ],
)
def test_quantiseq(shared, name, table, options):
    result = run(shared, table, "quantiseq", **options)
    assert (result.kind, result.unit) == ("fraction", "cells")
    assert result.variant == ("tumour mode" if (table, options) == (RACLE, {}) else None)
    assert largest_error(shared, f"quantiseq.{name}", result.estimates) < 0.002


@pytest.mark.parametrize(
    ("name", "table", "scale"), [("racle", RACLE, "linear"), ("cptac_ucec_rna", "cptac_ucec/rna_log2.tsv.gz", "log2")]
)
def test_estimate(shared, name, table, scale):
    assert largest_error(shared, f"estimate.{name}", run(shared, table, "estimate", scale=scale).estimates) < 1e-6


def test_epic_with_its_tumour_reference(shared):
    file = Path(os.environ.get("DECOMIX_TEST_TREF", shared / "mirror/TRef.rda"))
    if not file.is_file():
        pytest.skip("EPIC's licence keeps TRef.rda out of the mirror; set DECOMIX_TEST_TREF to your copy")
    result = run(shared, RACLE, "epic", file)
    assert largest_error(shared, "epic.racle.TRef.mrna", result.estimates) < 0.01
    assert largest_error(shared, "epic.racle.TRef", result.layer("cell_fractions")) < 0.01


def test_epic_makes_up_no_other_cells_from_a_matrix_of_markers(shared):
    case = shared / "cases/epic-matrix-as-reference"
    epic, nnls = (run(shared, case / "bulk.tsv", method, case / "sig.tsv") for method in ("epic", "nnls"))
    assert (epic.kind, epic.cell_types) == ("share", ("A", "B", "C"))
    np.testing.assert_allclose(epic.values, nnls.values, atol=0.01)
