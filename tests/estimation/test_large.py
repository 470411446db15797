"""A large Parquet file is read in part, and must give all that it gives when read whole."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import decomix
from decomix.data import large
from decomix.estimation import large as in_parts
from decomix.estimation import route
from decomix.genes.levels import FILE
from decomix.methods.base import METHODS
from decomix.model.names import positions, spread_rows
from decomix.model.table import labelled_frame
from decomix.writing import write_table

SAMPLES = 80


def cohort(signature="tumour"):
    """A signature's genes, then others at their usual levels, and two of each a second time."""
    table = decomix.simulate_mixtures(signature, samples=SAMPLES, noise=0.2, assay="rna").table
    usual = pl.read_csv(FILE, separator="\t").filter(~pl.col("gene").is_in(table.genes.implode()))
    noise = np.random.default_rng(0).lognormal(0, 0.3, (len(usual), SAMPLES))
    genes = pl.concat([table.genes, usual["gene"].alias(table.genes.name)])
    values = np.vstack([table.values, np.exp2(usual["rna"].to_numpy())[:, None] * noise])
    twice = [0, 1, len(genes) - 3, len(genes) - 4]
    return pl.concat([genes, genes[twice]]), np.vstack([values, 2 * values[twice]])


def saved(path, genes, values, last="s79"):
    labelled_frame("gene", genes, [*(f"s{number:02}" for number in range(SAMPLES - 1)), last], values).write_parquet(
        path
    )
    return path


def outcome(path, **options):
    try:
        result = decomix.deconvolve(path, **options)
    except decomix.InputError as error:
        return str(error)
    frames = [result.estimates, result.diagnostics, result.coverage, *map(result.layer, result.layers)]
    frames += [*result.tables.values(), *([result.totals, result.states] if result.additive else [])]
    texts = [frame.write_csv(float_scientific=True, float_precision=7) for frame in frames if frame is not None]
    return texts, result.notes, result.provenance


def both_ways(path, monkeypatch, assay="rna", **options):
    """The outcome, which must not depend on the way, and the most values of the table that a method was given."""
    whole = outcome(path, assay=assay, **options)
    monkeypatch.setattr(large, "LARGE_VALUES", 0)
    monkeypatch.setattr(large, "_BATCH_VALUES", 100_000)
    monkeypatch.setattr(in_parts, "PART_VALUES", 150_000)
    shapes, prepare = [], route.prepare
    for module in (route, in_parts):
        monkeypatch.setattr(
            module, "prepare", lambda tables, *rest: shapes.append(tables[0].values.shape) or prepare(tables, *rest)
        )
    assert outcome(path, assay=assay, **options) == whole
    return whole, np.max(shapes or [(0, 0)], axis=0)


ONE_BY_ONE = [name for name in METHODS if getattr(METHODS[name], "in_parts", None)]


@pytest.mark.parametrize("method", ONE_BY_ONE)
@pytest.mark.parametrize("kind", ["tpm", "counts", "gaps"])
def test_a_few_samples_at_a_time_give_the_same_result(tmp_path, monkeypatch, method, kind):
    genes, values = cohort()
    values[:, 40] = np.random.default_rng(1).permutation(values[:, 40])
    if kind == "gaps":
        values[np.random.default_rng(2).random(values.shape) < 0.1] = np.nan
        values[5:200:3, :60], values[6:200:9], values[:, 70] = np.nan, np.nan, np.nan
    counts = {"counts": "umis"} if kind == "counts" else {}
    path = saved(tmp_path / "a.parquet", genes, values.round() if counts else values)
    (texts, _, _), (_, samples) = both_ways(path, monkeypatch, method=method, signature="tumour", **counts)
    assert "probably no sample" in texts[1]
    assert (samples == SAMPLES) == (kind == "gaps" and method in ("quantiseq", "instaprism"))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cibersort", "quantile_normalize": True},
        {"method": "instaprism", "update": True},
        {"method": "mcpcounter", "assay": "other"},
        {"method": "nnls", "missing": "mean"},
    ],
)
def test_what_depends_on_the_cohort_is_fitted_together(tmp_path, monkeypatch, options):
    path = saved(tmp_path / "a.parquet", *cohort())
    assert both_ways(path, monkeypatch, signature="tumour", **options)[1][1] == SAMPLES


@pytest.mark.parametrize("assay", ["rna", None])
def test_a_part_of_the_genes_gives_the_same_result(tmp_path, monkeypatch, assay):
    genes, values = cohort()
    values[:, 40] = np.random.default_rng(1).permutation(values[:, 40])
    values[::7, 41], values[-10, 45] = np.nan, 3e7
    (frames, notes, _), (held, _) = both_ways(saved(tmp_path / "a.parquet", genes, values), monkeypatch, assay)
    assert held < len(genes) - 2500
    assert "probably no sample" in frames[1] and "3e+07" in " ".join(notes) and "Merged" in " ".join(notes)


@pytest.mark.parametrize(("value", "message"), [(np.inf, "infinite"), (-1e9, "do not show their scale")])
def test_a_bad_value_is_refused_in_any_gene_and_sample(tmp_path, monkeypatch, value, message):
    genes, values = cohort()
    unneeded = np.setdiff1d(np.arange(len(genes) - 100, len(genes) - 10), spread_rows(genes, 3000, genes[:0]))[0]
    values[unneeded, 47] = value
    refusal, _ = both_ways(saved(tmp_path / "a.parquet", genes, values), monkeypatch)
    assert message in refusal


def test_the_wrong_assay_is_refused(tmp_path, monkeypatch):
    refusal, _ = both_ways(saved(tmp_path / "a.parquet", *cohort()), monkeypatch, assay="protein")
    assert "contradicts the assay" in refusal


@pytest.mark.parametrize("kind", ["blood", "a control probe"])
def test_other_tables_are_read_with_all_their_genes(tmp_path, monkeypatch, kind):
    genes, values = cohort("immune-rna" if kind == "blood" else "tumour")
    if kind == "a control probe":
        genes[len(genes) - 20] = "POS_A"
    assert both_ways(saved(tmp_path / "a.parquet", genes, values), monkeypatch)[1][0] >= len(genes) - 10


def test_blood_is_fitted_in_parts(tmp_path, monkeypatch):
    (texts, _, _), (_, samples) = both_ways(saved(tmp_path / "a.parquet", *cohort("immune-rna")), monkeypatch)
    assert samples < SAMPLES and "fibroblast" not in texts[0]


@pytest.mark.parametrize("method", ["logmix", "nnls"])
def test_names_as_written_are_fitted_in_parts(tmp_path, monkeypatch, method):
    path = saved(tmp_path / "a.parquet", *cohort())
    assert 0 < both_ways(path, monkeypatch, method=method, exact_genes=True)[1][1] < SAMPLES


def test_names_of_no_species_are_fitted_in_parts(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    genes, profiles = pl.Series([f"g_{number}" for number in range(4000)]), random.lognormal(3, 2, (4000, 3))
    path = saved(tmp_path / "a.parquet", genes, profiles @ random.random((3, SAMPLES)))
    signature = labelled_frame("gene", genes[:300], ["a", "b", "c"], profiles[:300])
    assert 0 < both_ways(path, monkeypatch, method="nnls", signature=signature, scale="linear")[1][1] < SAMPLES


@pytest.mark.parametrize("method", ["logmix", "ssgsea"])
@pytest.mark.parametrize("layout", ["as pandas saves it", "with descriptions", "with rows that are no genes"])
def test_other_layouts_are_read_in_parts_too(tmp_path, monkeypatch, method, layout):
    genes, values = cohort()
    if layout == "with rows that are no genes":
        genes[0], genes[700], genes[len(genes) - 20] = "N_unmapped", None, "__no_feature"
        values[[0, 700, -20]] = 1e9
    frame = pl.read_parquet(path := saved(tmp_path / "a.parquet", genes, values))
    if layout == "as pandas saves it":
        frame = frame.select(pl.exclude("gene"), __index_level_0__="gene")
    elif layout == "with descriptions":
        frame = frame.select(
            pl.col("gene").alias("gene_id"),
            pl.lit("coding").alias("type"),
            pl.lit(10**9).alias("Length"),
            pl.exclude("gene"),
        )
    frame.write_parquet(path)
    assert both_ways(path, monkeypatch, method=method, signature="tumour")[1][1] < SAMPLES


def test_a_gene_that_the_kept_samples_lack_is_not_measured(tmp_path, monkeypatch):
    genes, values = cohort()
    values[5:200:3, :60] = np.nan
    sheet = pl.DataFrame({"sample": [f"s{number:02}" for number in range(SAMPLES)], "arm": ["a"] * 60 + ["b"] * 20})
    options = {"method": "nnls", "signature": "tumour", "sample_sheet": sheet, "keep": {"arm": "a"}}
    assert both_ways(saved(tmp_path / "a.parquet", genes, values), monkeypatch, **options)[1][1] < 60


@pytest.mark.parametrize("kind", ["scaled rows", "natural logarithms"])
def test_values_that_are_converted_give_the_same_result(tmp_path, monkeypatch, kind):
    genes, values = cohort()
    if kind == "scaled rows":
        values = 1e4 * (values + 1) / (values + 1).sum(axis=1, keepdims=True)
    else:
        values = np.log(values / values.sum(axis=0) * 1e6)
    (_, notes, _), (held, _) = both_ways(saved(tmp_path / "a.parquet", genes, values), monkeypatch)
    assert held < len(genes) and ("as ratio" if kind == "scaled rows" else "as ln") in " ".join(notes)


def test_a_last_column_that_describes_the_genes_is_left_out(tmp_path, monkeypatch):
    genes, values = cohort()
    values[:, -1] = np.random.default_rng(1).integers(5, 90, len(genes))
    (_, notes, _), _ = both_ways(saved(tmp_path / "a.parquet", genes, values, last="zone"), monkeypatch)
    assert "Ignored 'zone'" in " ".join(notes)


def test_positions_finds_the_first_equal_name():
    among = pl.Series(["CD4", "a name of more than twelve bytes", "CD4", "cd4"])
    assert positions(pl.Series(["cd4", "CD8A", None, "CD4", among[1]]), among).tolist() == [3, -1, -1, 0, 1]
    assert positions(among, among[:0]).tolist() == [-1] * 4


def test_spread_rows_go_by_the_names_alone():
    genes = pl.Series([f"ENSG{number:011}" for number in range(5000)])
    rows = spread_rows(genes, 500, genes[:50])
    assert set(genes.reverse()[spread_rows(genes.reverse(), 500, genes[:50])]) == set(genes[rows])
    assert np.bincount(rows // 1000).min() > 70 and rows[0] >= 50


@pytest.mark.parametrize("name", ["a.tsv", "a.parquet"])
def test_repeated_genes_are_merged_alike_in_a_file_and_in_a_frame_which_stays_as_it_was(tmp_path, name):
    genes, values = cohort()
    frame = pd.DataFrame(values, genes.to_list(), [f"s{number}" for number in range(SAMPLES)], copy=False)
    write_table(labelled_frame("gene", genes, list(frame), values), tmp_path / name)
    before, (read, given) = values.copy(), map(decomix.load_table, (tmp_path / name, frame))
    assert read.genes.equals(given.genes) and len(read.genes) == len(genes) - 4
    np.testing.assert_array_equal(read.values, given.values)
    np.testing.assert_array_equal(values, before)
