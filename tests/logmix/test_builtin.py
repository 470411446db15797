import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import decomix
from decomix.cli import main
from decomix.errors import InputError
from decomix.genes import hgnc
from decomix.references.stored import FOLDER, read_signature

RECIPES = Path(__file__).resolve().parents[2] / "signatures"


def leukocyte_genes():
    lines = (RECIPES / "leukocyte_genes.txt").read_text("utf-8").splitlines()
    return pl.Series([gene for line in lines if not line.startswith("#") for gene in line.split()])


def test_the_shipped_files_are_what_the_recipes_give(shared, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(RECIPES)
    runpy.run_path(str(RECIPES / "build.py"))["main"](tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(path.name for path in FOLDER.iterdir())
    assert (tmp_path / "tme-markers.tsv").read_text() == (FOLDER / "tme-markers.tsv").read_text()
    for path in tmp_path.glob("*.json"):
        rebuilt, shipped = read_signature(path), read_signature(FOLDER / path.name)
        assert rebuilt.markers.equals(shipped.markers) and rebuilt.aliases.equals(shipped.aliases)
        assert rebuilt.provenance == shipped.provenance and shipped.genome is None
        for ours, theirs in ((rebuilt.matrix, shipped.matrix), (rebuilt.anchors, shipped.anchors)):
            assert ours is theirs is None or ours.genes.equals(theirs.genes)
            for name, array in ({} if ours is None else {**ours.arrays, **ours.annotations}).items():
                np.testing.assert_allclose(array, {**theirs.arrays, **theirs.annotations}[name], rtol=1e-3, atol=1e-6)


def test_the_listed_genes_have_approved_symbols(shared):
    genes = pl.concat([leukocyte_genes(), decomix.load_signature("tme-markers", exact_genes=True).markers["gene"]])
    assert genes.filter(hgnc.index().look_up(genes)[0].ne_missing(genes)).to_list() == []


@pytest.mark.parametrize(("assay", "identifier"), [("rna", "^ENSG"), ("protein", r"^[OPQ]\d\w{3}\d$")])
def test_the_default_follows_the_assay_and_matches_accessions_offline(assay, identifier):
    signature = decomix.load_signature(f"immune-{assay}")
    shares = np.random.default_rng(0).dirichlet(np.ones(len(signature.cell_types)), 3).T
    parts = [signature.matrix, signature.anchors]
    table = pl.concat(pl.from_numpy(part.means @ shares).with_columns(gene=part.genes) for part in parts)
    ids = signature.aliases.filter(pl.col("alias").str.contains(identifier)).unique("gene")
    table = ids.join(table, on="gene").drop("gene")
    result = decomix.deconvolve(table, assay=assay, scale="linear", cells=False)
    assert result.signature == f"immune-{assay}"
    assert result.values[:-1] == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize(("assay", "message"), [(None, "give `assay`"), ("other", "no built-in signature")])
def test_no_default_without_a_known_assay(assay, message):
    with pytest.raises(InputError, match=message):
        decomix.deconvolve(pl.DataFrame({"gene": ["CD4", "CD8A"], "s": [1.0, 2.0]}), assay=assay, scale="linear")


def test_the_list_begins_with_the_built_in_signatures():
    listed = CliRunner().invoke(main, ["signature", "list"]).output
    assert listed.startswith("immune-protein") and "model-labelled" in listed and "LM22" in listed


def test_sorted_cells_of_another_laboratory_are_recognised(shared):
    result = decomix.deconvolve(shared / "data/proteodeconv/pure.tsv.gz", assay="protein", scale="linear")
    assert [result.cell_types[row] for row in np.nanargmax(result.values, axis=0)] == ["CD8 T cell"] * 4 + [
        "monocyte"
    ] * 4
    assert np.nanmax(result.values, axis=0).min() > 0.75


def test_blood_has_no_other_cells_and_tumours_mostly_those(shared):
    def other(path, scale):
        return decomix.deconvolve(shared / "data" / path, signature="immune-rna", assay="rna", scale=scale).values[-1]

    assert other("newman2015_pbmc/expression.tsv.gz", "linear").max() < 0.05
    assert np.nanmedian(other("cptac_ucec/rna_log2.tsv.gz", "log2")) > 0.8


def test_a_shallow_tumour_proteome_is_not_taken_for_immune_cells():
    """It detects the markers that any cell has, and few of those that only leukocytes have."""
    signature, generator = decomix.load_signature("immune-protein"), np.random.default_rng(1)
    genes = pl.concat([signature.matrix.genes, signature.anchors.genes])
    means = np.vstack([signature.matrix.means, signature.anchors.means])
    tumour = np.where(genes.is_in(leukocyte_genes().implode()), 0, means.mean(axis=1))
    level = (0.9 * tumour + 0.1 * means[:, signature.cell_types.index("monocyte")]) * generator.lognormal(
        0, 1, len(genes)
    )
    values = level[:, None] * generator.lognormal(0, 0.3, (len(genes), 10))
    values[values < np.median(values)] = np.nan
    result = decomix.deconvolve(
        genes.to_frame().hstack(pl.from_numpy(values)), signature=signature, assay="protein", scale="linear"
    )
    assert np.nanmean(result.values[-1]) == pytest.approx(0.9, abs=0.12)
