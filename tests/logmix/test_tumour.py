"""The signature `tumour` on samples mixed from its own states."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import decomix
from decomix.cli import main
from logmix.cells import GENES, least_correlation, noisy, profiles, rmse
from logmix.tumours import KNOWN, STATES, TUMOUR, amounts, cells, fit, frame, levels, ratios, total

RNA, PROTEIN, TRUTH = levels(amounts()), levels(amounts(), "protein"), cells(amounts())


@pytest.mark.parametrize(("assay", "values"), [("rna", RNA), ("protein", PROTEIN)])
def test_it_is_the_default_for_tissue_and_finds_the_cells(assay, values):
    result = fit(values, assay)
    assert (result.signature, result.kind, result.unit) == ("tumour", "fraction", "cells")
    assert result.cell_types[:3] == ("tumour or parenchyma", "fibroblast", "endothelial cell")
    assert result.fitted.sum(axis=0) == pytest.approx(1) and result.statistics["converged"].all()
    assert rmse(total(result, "leukocyte"), TRUTH[3:].sum(axis=0)) < 0.03
    assert rmse(result.values[0], TRUTH[0]) < 0.07
    assert total(result, "stromal cell") == pytest.approx(result.values[1:3].sum(axis=0))


def test_a_sample_stands_on_its_own_whatever_is_beside_it():
    values = RNA.copy()
    values[:, 1] = np.random.default_rng(1).permutation(values[:, 1])
    values[::2, 2] = np.nan
    together = fit(values)
    assert together.diagnostics["status"][1] == "failed" and np.isnan(together.values[:, 1]).all()
    assert together.values[:, 3:] == pytest.approx(fit(RNA).values[:, 3:], abs=1e-9)
    for column in (0, 2):
        assert fit(values[:, [column]]).fitted[:, 0] == pytest.approx(together.fitted[:, column], abs=1e-3)


def test_a_label_free_proteome_alone_has_the_estimates_that_it_has_in_its_cohort():
    values = np.where(noisy(PROTEIN, 0.5) < np.nanquantile(PROTEIN, 0.4), np.nan, PROTEIN)
    alone = fit(frame(values[:, :1]).drop_nulls(), "protein")
    assert np.nan_to_num(alone.fitted[:, 0]) == pytest.approx(
        np.nan_to_num(fit(values, "protein").fitted[:, 0]), abs=0.02
    )


@pytest.mark.parametrize("assay", ["rna", "protein"])
@pytest.mark.parametrize("state", ["other tumour", "mast cell", "endothelial cell", "matrix fibroblast", "monocyte"])
def test_pure_cells_get_their_own_type(assay, state):
    column = STATES.names.index(state)
    result = fit(levels(1e-5 + np.eye(len(STATES.names))[:, [column]], assay), assay, signature="tumour")
    assert result.values[result.cell_types.index(STATES.cell_types[column]), 0] > 0.85


def test_proteomes_leave_out_the_types_that_they_cannot_show_even_in_a_joint_fit():
    tables = {"protein": frame(PROTEIN), "rna": frame(RNA[:, :20])}
    result = decomix.deconvolve(tables, scale="linear")
    for name in ("dendritic cell", "B cell", "NK cell"):
        assert np.isnan(result.values[result.cell_types.index(name)]).tolist() == [False] * 20 + [True] * 10
    assert np.isnan(result.state_estimates.values[:, 20:]).all() and not np.isnan(total(result, "lymphocyte")).any()
    assert "does not show" in result.diagnostics["reason"][25]
    assert fit(PROTEIN, "protein").states is None


def test_a_joint_fit_leaves_out_a_type_whose_markers_only_the_proteome_has():
    markers = TUMOUR.matrix.genes.is_in(TUMOUR.markers.filter(cell_type="NK cell")["gene"].implode()).to_numpy()
    rna = np.where(markers[:, None] & (np.arange(RNA.shape[1]) < 5), np.nan, RNA)
    protein = np.where(markers[:, None], np.nan_to_num(PROTEIN, nan=1), PROTEIN)
    result = decomix.deconvolve({"protein": frame(protein), "rna": frame(rna)}, scale="linear")
    assert np.isnan(result.values[result.cell_types.index("NK cell")]).tolist() == [True] * 5 + [False] * 25


def test_a_type_whose_markers_are_all_zero_is_zero_with_an_upper_limit():
    markers = TUMOUR.matrix.genes.is_in(TUMOUR.markers.filter(cell_type="CD8 T cell")["gene"].implode()).to_numpy()
    result = fit(np.where(markers[:, None] & (np.arange(RNA.shape[1]) < 5), 0, RNA))
    row = result.cell_types.index("CD8 T cell")
    assert (result.values[row] == 0).tolist() == [True] * 5 + [False] * 25
    assert (result.layers["upper"][row] > 0).all() and result.fitted.sum(axis=0) == pytest.approx(1)
    assert (result.state_estimates.values[-1, :5] == 0).all()


def test_states_are_written_beside_the_types_and_lie_within_them(tmp_path):
    frame(RNA).drop_nulls().write_csv(tmp_path / "bulk.tsv", separator="\t")
    command = ["deconvolve", str(tmp_path / "bulk.tsv"), "-o", str(tmp_path / "out.tsv"), "--assay", "rna"]
    assert CliRunner().invoke(main, [*command, "--scale", "linear"]).exit_code == 0
    types, states = (pl.read_csv(tmp_path / name, separator="\t") for name in ("out.tsv", "out.states.tsv"))
    types, states = (dict(zip(each["cell_type"], each[:, 1:].to_numpy(), strict=True)) for each in (types, states))
    assert (states["regulatory T cell"] < types["CD4 T cell"]).all()
    assert (states["matrix fibroblast"] + states["mural cell"] < types["fibroblast"] + 1e-5).all()
    counts = amounts() / STATES.content[:, None]
    truth = dict(zip(STATES.names, counts / counts.sum(axis=0), strict=True))
    assert least_correlation(states.values(), [truth[name] for name in states]) > 0.85


def test_states_follow_a_change_of_unit():
    result = fit(RNA)
    of_rna = fit(RNA, cells=False).state_estimates.values
    assert result.in_unit("rna").state_estimates.values == pytest.approx(of_rna, rel=0.4)
    assert result.state_estimates.values[0] != pytest.approx(of_rna[0], rel=0.4)


def test_ratios_are_relative_and_matched_rna_makes_them_fractions():
    shifted = amounts() * np.where(STATES.in_blood, 3, 1)[:, None]
    rna, protein, leukocytes = levels(shifted), ratios(levels(shifted, "protein")), cells(shifted)[3:].sum(axis=0)
    alone = fit(protein, "protein", "log2-ratio")
    assert (alone.signature, alone.kind) == ("tumour", "score") and "typical tumour" in " ".join(alone.notes)
    assert least_correlation([total(alone, "leukocyte")], [leukocytes]) > 0.85
    # Only some of the samples have RNA.
    tables = {"protein": frame(protein), "rna": frame(rna[:, :20])}
    joint = decomix.deconvolve(tables, scale={"protein": "log2-ratio", "rna": "linear"})
    assert (joint.kind, joint.unit) == ("fraction", "cells")
    errors = [rmse(total(result, "leukocyte")[20:], leukocytes[20:]) for result in (joint, alone)]
    assert errors[0] < min(0.07, errors[1] / 2)


def test_a_single_ratio_sample_is_its_own_result_or_null():
    rich = STATES.typical * np.where(STATES.in_blood, 5, 1)
    typical = levels(STATES.typical[:, None], "protein")
    found = fit(np.log2(noisy(levels(rich[:, None], "protein") / typical)), "protein", "log2-ratio")
    assert total(found, "leukocyte")[0] > 1.5 * cells(STATES.typical[:, None])[3:].sum()
    flat = fit(np.log2(noisy(typical / typical)), "protein", "log2-ratio")
    assert np.isnan(flat.values).all() and "does not fit" in flat.diagnostics["reason"][0]


def test_a_split_that_the_genes_cannot_make_is_null_and_its_total_stands():
    in_t_cells = np.log(KNOWN["rna means"][:, np.char.endswith(STATES.cell_types, "T cell")] + 1)
    result = fit(frame(noisy(RNA, 0.8, seed=4)).filter(np.ptp(in_t_cells, axis=1) < 0.7))
    null = dict(zip(result.cell_types, np.isnan(result.values).all(axis=1), strict=True))
    assert null["CD4 T cell"] and null["CD8 T cell"] and not null["fibroblast"]
    assert set(result.diagnostics["status"]) == {"partial"} and "relatives" in result.diagnostics["reason"][0]
    assert not np.isnan(total(result, "T cell")).any()


FLUIDS = pl.Series("gene", STATES.assays["protein"].fluids)
PLASMA = pl.concat([frame(PROTEIN), frame(noisy(np.full((len(FLUIDS), 30), 5 * np.nansum(PROTEIN[:, 0]))), FLUIDS)])
RANDOM = np.random.default_rng(5)


@pytest.mark.parametrize(
    ("table", "assay", "scale"),
    [
        (frame(RANDOM.permutation(RNA)), "rna", "linear"),
        (frame(RANDOM.permutation(PROTEIN)), "protein", "linear"),
        (frame(ratios(RANDOM.permutation(PROTEIN))), "protein", "log2-ratio"),
        (frame(RANDOM.lognormal(3, 2, RNA.shape)), "rna", "linear"),
        (frame(RANDOM.poisson(0.1, RNA.shape).astype(float)), "rna", "linear"),
        (frame(RANDOM.normal(0, 0.5, RNA.shape)), "protein", "log2-ratio"),
        (frame(RNA).filter(pl.col("gene").is_in(["CD3E", "COL1A1", "VWF", "EPCAM", "CD163"])), "rna", "linear"),
        (PLASMA.unique("gene", keep="last", maintain_order=True), "protein", "linear"),
    ],
)
@pytest.mark.parametrize("signature", [None, "tumour"])
def test_nonsense_gives_no_estimates_and_says_why(table, assay, scale, signature):
    try:
        result = fit(table, assay, scale, signature=signature)
    except decomix.InputError as refusal:
        assert "gene" in str(refusal)
    else:
        assert np.isnan(result.values).all() and not result.diagnostics["reason"].has_nulls()


def test_the_console_and_the_figure_say_that_nothing_fits(tmp_path):
    frame(RANDOM.permutation(RNA[:, :3])).write_csv(tmp_path / "bulk.tsv", separator="\t")
    files = [str(tmp_path / "bulk.tsv"), "-o", str(tmp_path / "out.tsv"), "--figure", str(tmp_path / "out.html")]
    run = CliRunner().invoke(
        main, ["deconvolve", *files, "--assay", "rna", "--scale", "linear", "--signature", "tumour"]
    )
    assert run.exit_code == 2 and "shuffled gene names" in run.output
    assert "does not fit" in (tmp_path / "out.html").read_text("utf-8")


def test_a_table_with_blood_and_tissue_gets_the_tumour_signature():
    blood = STATES.typical * np.where(STATES.in_blood, 1, 1e-5)
    assert fit(levels(np.column_stack([blood, blood, blood, STATES.typical]))).signature == "tumour"
    assert fit(levels(np.column_stack([blood] * 3))).signature == "immune-rna"


def test_a_tumour_is_not_taken_for_blood_because_its_table_lacks_the_genes_of_tissue():
    means = KNOWN["rna means"]
    of_tissue = means[:, STATES.compartments[:, -1] == 0].max(axis=1) > 2 * means[:, STATES.in_blood > 0].mean(axis=1)
    result = fit(frame(noisy(RNA, 0.8, seed=4)).filter(~of_tissue))
    assert result.signature == "tumour" and np.isnan(result.values[1:3]).all()


def test_a_panel_of_leukocytes_proteins_is_not_taken_for_blood():
    means = KNOWN["protein means"]
    of_leukocytes = means[:, STATES.in_blood > 0].max(axis=1) > 10 * means[:, STATES.compartments[:, -1] == 0].max(1)
    of_leukocytes &= means[:, STATES.in_blood > 0].mean(axis=1) > 2 * means[:, :2].max(axis=1)
    assert fit(frame(PROTEIN).filter(of_leukocytes), "protein").signature == "tumour"


def test_a_stored_signature_of_version_2_opens_with_its_states(tmp_path):
    states = {"names": ["tumour", "resting", "active", "plasma"], "cell_types": ["tumour", "T cell", "T cell", None]}
    states |= {
        "typical": [0.7, 0.1, 0.1, 0.1],
        "content": [1] * 4,
        "in_blood": [0, 1, 1, 0],
        "covariance": np.eye(4).tolist(),
    }
    means = profiles()
    ones = np.ones(len(means))
    known = {"state means": means, "state deviations": means / 5, "protein response": ones}
    known |= {
        f"{assay} {name}": array
        for assay in ("rna", "protein")
        for name, array in (("weight", ones), ("directions", 0 * ones[:, None]))
    }
    matrix = {
        "genes": GENES,
        "means": means[:, :2].T.tolist(),
        "annotations": {name: each.tolist() for name, each in known.items()},
    }
    document = {
        "format": "decomix-signature",
        "version": 2,
        "name": "old",
        "cell_types": ["tumour", "T cell"],
        "values": "abundance",
    }
    document |= dict.fromkeys(("assay", "species", "provenance")) | {"content": [1, 1], "counted": False, "aliases": {}}
    document |= {
        "markers": {"tumour": GENES[:1], "T cell": GENES[1:2]},
        "typical": [0.8, 0.2],
        "matrix": matrix,
        "states": states,
    }
    (tmp_path / "old.json").write_text(json.dumps(document))
    table = frame(noisy(means @ np.array([[0.6], [0.3], [0.1], [0]])), pl.Series("gene", GENES))
    assert fit(table, signature=tmp_path / "old.json", exact_genes=True).values[:, 0] == pytest.approx(
        [0.6, 0.4], abs=0.03
    )
    albumin = pl.DataFrame([["ALB"], [100 * table[:, 1].sum()]], table.schema)
    plasma = fit(pl.concat([table, albumin]), "protein", signature=tmp_path / "old.json", exact_genes=True)
    assert np.isnan(plasma.values).all() and "plasma" in plasma.diagnostics["reason"][0]


@pytest.mark.parametrize("identifier", ["^ENSG", r"^[OPQ]\d\w{3}\d$"])
def test_accessions_match_offline(identifier):
    ids = TUMOUR.aliases.filter(pl.col("alias").str.contains(identifier)).unique("gene", maintain_order=True)
    result = fit(ids.join(frame(RNA), on="gene").drop("gene"))
    assert result.signature == "tumour" and result.fitted == pytest.approx(fit(RNA).fitted, abs=0.03)
