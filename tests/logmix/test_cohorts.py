"""logmix on real cohorts. benchmarks/accuracy.py has the full figures."""

from functools import cache

import anndata
import numpy as np
import pandas as pd
import pytest

import decomix

TUMOURS = {
    "tcga_adrenal/expression": ("rna", "linear"),
    "tcga_carcinosarcoma/expression": ("rna", "linear"),
    "jimenez2020_ovarian/expression": ("rna", "log2"),
    "cptac_kidney/protein": ("protein", "log2"),
    "tcga_breast/protein": ("protein", "log2-ratio"),
    "cptac_ucec/protein_log2ratio": ("protein", "log2-ratio"),
}


@cache
def read(shared, path):
    return pd.read_csv(shared / "data" / path, sep="\t", index_col=0)


@cache
def result(shared, name):
    assay, scale = TUMOURS[name]
    return decomix.deconvolve(read(shared, f"{name}.tsv.gz"), assay=assay, scale=scale)


def test_real_tumours_fit_and_follow_their_dna(shared):
    correlations = []
    for name in TUMOURS:
        found, truth = result(shared, name), read(shared, f"{name.split('/')[0]}/truth.tsv").loc["Malignant"]
        assert found.signature == "tumour" and found.statistics["converged"].all()
        assert np.isnan(found.values[0]).mean() <= 0.02
        correlations.append(pd.Series(found.values[0], found.samples).corr(truth))
    assert min(correlations) > 0.45 and np.mean(correlations) > 0.67


@pytest.mark.parametrize("name", ["tcga_breast/protein", "cptac_ucec/protein_log2ratio"])
def test_the_reported_types_of_a_proteome_are_distinct(shared, name):
    # Normal endometrium has more of all stromal cells than any tumour.
    tumours = [not sample.endswith(".N") for sample in result(shared, name).samples]
    correlations = pd.DataFrame(result(shared, name).values.T[tumours]).corr().to_numpy()
    assert np.nanmax(np.triu(correlations, 1)) < 0.85


@pytest.mark.parametrize("name", TUMOURS)
def test_shuffled_names_give_no_estimates(shared, name):
    table, (assay, scale) = read(shared, f"{name}.tsv.gz").iloc[:, :12], TUMOURS[name]
    shuffled = table.set_axis(np.random.default_rng(1).permutation(table.index))
    assert np.isnan(decomix.deconvolve(shuffled, assay=assay, scale=scale).values).all()


def test_plasma_and_a_reference_of_another_tissue_give_no_estimates(shared):
    for signature in (None, "tumour"):
        plasma = decomix.deconvolve(
            read(shared, "plasma/protein.tsv.gz"), "logmix", signature, assay="protein", scale="linear"
        )
        assert np.isnan(plasma.values).all()
    shallow = read(shared, "plasma/protein.tsv.gz").iloc[:, 0].nlargest(400)
    cohort = pd.DataFrame(
        shallow.to_numpy()[:, None] * np.random.default_rng(1).lognormal(0, 0.3, (400, 6)), shallow.index
    )
    assert np.isnan(decomix.deconvolve(cohort.add_prefix("s"), assay="protein", scale="linear").values).all()
    labels = read(shared, "zhang2016_brain_cells/samples.tsv").query("~cell_type.str.contains('ortex|GBM|clero|etal')")
    cells = read(shared, "zhang2016_brain_cells/expression.tsv.gz")
    brain = decomix.build_signature(cells, labels[["cell_type"]].reset_index(), assay="rna", scale="linear")
    found = decomix.deconvolve(
        read(shared, "tcga_adrenal/expression.tsv.gz"), signature=brain, assay="rna", scale="linear"
    )
    assert np.isnan(found.values).all() and "another tissue" in found.diagnostics["reason"][0]


def test_no_sample_of_another_tissue_passes_by_chance_but_the_organs_own_stand_among_them(shared):
    folder = shared / "data/zhang2016_brain_cells"
    brain = decomix.build_signature(folder / "expression.tsv.gz", folder / "samples.tsv", assay="rna", scale="linear")
    colon, glioma = (read(shared, f"tcga_{name}/expression.tsv.gz") for name in ("colorectal", "glioblastoma"))
    options = {"signature": brain, "assay": "rna", "scale": "linear"}
    assert np.isnan(decomix.deconvolve(colon.iloc[:, :12], **options).values).all()
    mixed = decomix.deconvolve(colon.iloc[:, :12].join(glioma.iloc[:, :3], how="inner"), **options)
    assert "failed" not in mixed.diagnostics["status"][12:]


def test_there_is_no_cliff_between_blood_and_tumour(shared):
    ends = [read(shared, f"{name}/expression.tsv.gz").iloc[:, 0] for name in ("finotello2019_pbmc", "tcga_adrenal")]
    ends = pd.concat([end[~end.index.duplicated()] for end in ends], axis=1).dropna()
    tumour = np.linspace(0, 1, 201)
    series = pd.DataFrame((ends / ends.sum() * 1e6).to_numpy() @ [1 - tumour, tumour], ends.index).add_prefix("s")

    def totals(table):
        found = decomix.deconvolve(table, assay="rna", scale="linear")
        names, values = found.total_values()
        return found.signature, pd.DataFrame(values, names, found.samples).loc[["leukocyte", "T cell", "lymphocyte"]]

    together = totals(series)[1]
    assert together.diff(axis=1).abs().max().max() < 0.02
    # Run alone, the first samples get the blood signature, and the others what they got beside them.
    alone = {name: totals(series[[name]]) for name in series.columns[:100:5]}
    assert {signature for signature, _ in alone.values()} == {"immune-rna", "tumour"}
    for name, (signature, values) in alone.items():
        if signature == "tumour":
            assert values[name].to_numpy() == pytest.approx(together[name].to_numpy(), abs=0.005)
        assert values[name]["leukocyte"] == pytest.approx(together[name]["leukocyte"], abs=0.1)


def case(shared, name, method="logmix"):
    folder = shared / "cases" / name
    found = decomix.deconvolve(folder / "bulk.tsv", method, decomix.build_signature(folder / "cells.h5ad"), assay="rna")
    return found, pd.read_csv(folder / "truth.tsv", sep="\t", index_col=0)


def test_a_sparse_reference_is_no_worse_than_under_nnls(shared):
    (ours, truth), (theirs, _) = (case(shared, "sparse-reference-markers", method) for method in ("logmix", "nnls"))
    errors = [np.sqrt(np.mean((each.values[:4] - truth.to_numpy()) ** 2)) for each in (ours, theirs)]
    assert errors[0] <= errors[1]


@pytest.mark.parametrize(("name", "lacking"), [("subtypes-only-reference", "AB"), ("type-with-three-cells", "D")])
def test_types_that_a_reference_lacks_end_up_in_other(shared, name, lacking):
    found, truth = case(shared, name)
    true = truth.loc[list(lacking)].sum().to_numpy()
    assert found.cell_types[-1] == "other" and found.values[-1].mean() == pytest.approx(true.mean(), abs=0.06)
    assert ((found.layers["lower"][-1] <= true) & (true <= found.layers["upper"][-1])).all()


def test_a_signature_of_the_other_assay_gives_no_unknown_part(shared):
    table = read(shared, "proteodeconv/mixtures.tsv.gz")
    found = decomix.deconvolve(table, signature="immune-rna", assay="protein", scale="linear")
    assert found.kind == "share" and "other" not in found.cell_types
    assert "it holds rna and the table protein" in " ".join(found.notes)


def test_unknown_cells_appear_gradually_on_arrays(shared):
    blood, tumour = (
        read(shared, f"{name}/expression.tsv.gz").iloc[:, 0] for name in ("sdy420_pbmc", "jimenez2020_ovarian")
    )
    ends, share = 2 ** pd.concat([blood, tumour], axis=1).dropna(), np.linspace(0, 0.7, 141)
    series = pd.DataFrame((ends / ends.sum() * 1e6).to_numpy() @ [1 - share, share], ends.index).add_prefix("s")
    found = decomix.deconvolve(series, signature="immune-rna", assay="rna", scale="linear")
    assert np.abs(np.diff(found.fitted)).max() < 0.02


@cache
def atlas(shared, name, columns=None):
    table = read(shared, f"{name}/expression.tsv.gz")
    table = table[list(columns)] if columns else table
    labels = pd.DataFrame({"sample": table.columns, "cell_type": table.columns})
    return decomix.build_signature(table, labels, assay="rna", scale="linear")


def test_an_ovarian_atlas_gives_the_purity_of_ovarian_tumours_on_arrays(shared):
    table = read(shared, "jimenez2020_ovarian/expression.tsv.gz")
    truth = read(shared, "jimenez2020_ovarian/truth.tsv").loc["Malignant"]
    options = {"signature": atlas(shared, "hippen2023_reference"), "assay": "rna", "scale": "log2"}
    found, plain = (decomix.deconvolve(table, calibrate=calibrate, **options) for calibrate in (True, False))
    row = found.cell_types.index("Epithelial cells")
    assert (found.kind, found.unit, plain.kind, plain.unit) == ("fraction", "cells", "share", "rna")
    assert found.values[row].mean() == pytest.approx(truth.mean(), abs=0.1)
    assert (found.layers["lower"] <= found.fitted + 1e-9).all() and (found.fitted <= found.layers["upper"] + 1e-9).all()
    # One factor for the cohort leaves the atlas's own contrasts of RNA between the samples.
    found = found.in_unit("rna")
    contrast = [
        np.log(each.values[row] / each.values[found.cell_types.index("Fibroblasts")]) for each in (found, plain)
    ]
    assert np.ptp(contrast[0] - contrast[1]) < 1e-6
    assert "of the way to that of the signature tumour" in " ".join(found.notes)


def test_an_atlas_of_nuclei_fits_its_own_tissue_and_no_other(shared):
    types = ("Excitatory neurons", "Inhibitory neurons", "Astrocytes", "Oligodendrocytes", "Microglial cells")
    options = {"signature": atlas(shared, "hpa_cell_types", types), "assay": "rna"}
    brain = decomix.deconvolve(read(shared, "eraslan2019_tissues/rna.tsv.gz")[["Brain"]], scale="log10", **options)
    assert brain.values[:4].sum() > 0.7
    colon = decomix.deconvolve(
        read(shared, "tcga_colorectal/expression.tsv.gz").iloc[:, :10], scale="linear", **options
    )
    assert np.isnan(colon.values).all()


def test_monocytes_that_a_reference_of_blood_lacks_are_measured_as_other(shared):
    cells = anndata.read_h5ad(shared / "data/pbmc3k/pbmc3k.h5ad")
    signature = decomix.build_signature(cells[~cells.obs.cell_type.astype(str).str.contains("Mono")].copy())
    table, truth = (read(shared, f"hoek2015_pbmc/{name}") for name in ("expression.tsv.gz", "truth.tsv"))
    found = decomix.deconvolve(table, signature=signature, assay="rna", scale="linear")
    assert found.cell_types[-1] == "other"
    assert found.values[-1] == pytest.approx((truth.loc["Mono"] / truth.sum())[list(found.samples)], abs=0.075)


@pytest.mark.parametrize(("name", "kept"), [("hoek2015_pbmc", 8000), ("newman2015_pbmc", 10000)])
def test_blood_that_was_filtered_to_its_expressed_genes_is_still_blood(shared, name, kept):
    table = read(shared, f"{name}/expression.tsv.gz").iloc[:, :4]
    table = table.loc[table.mean(axis=1).nlargest(kept).index]
    assert decomix.deconvolve(table, assay="rna", scale="linear").signature == "immune-rna"


def ovarian(shared, labels=None, genes=str, **options):
    """Each row's estimates and upper limits in eight tumours, from Hippen's cells with some other labels."""
    cells = read(shared, "hippen2023_reference/expression.tsv.gz").rename(columns=labels or {}, index=genes)
    sheet = pd.DataFrame({"sample": cells.columns, "cell_type": cells.columns})
    signature = decomix.build_signature(cells, sheet, assay="rna", scale="linear")
    table = read(shared, "tcga_ovarian/expression.tsv.gz").iloc[:, :8].rename(index=genes)
    found = decomix.deconvolve(table, signature=signature, assay="rna", scale="linear", **options)
    return tuple(pd.DataFrame(each, found.cell_types) for each in (found.values, found.layers["upper"]))


@pytest.mark.parametrize(("label", "parent"), [("Stromal 2", {}), ("cluster 7", {"cluster 7": "stromal cell"})])
def test_cells_under_a_vague_label_are_not_counted_again_as_other(shared, label, parent):
    named, vague = ovarian(shared)[0], ovarian(shared, {"Fibroblasts": label}, parent=parent)[0]
    assert vague.to_numpy() == pytest.approx(named.to_numpy(), abs=0.05)


def test_other_keeps_an_interval_where_the_atlas_lacks_nothing(shared):
    values, upper = ovarian(shared, {"Monocytes": "Myeloid"})
    assert (values.loc["other"] == 0).all() and (upper.loc["other"] > 0).all()


def test_a_mouse_atlas_is_calibrated_too(shared):
    human, mouse = ovarian(shared)[0], ovarian(shared, genes=str.capitalize)[0]
    assert mouse.to_numpy() == pytest.approx(human.to_numpy(), abs=0.05)


def test_other_is_null_in_a_sample_that_the_built_in_signature_did_not_fit(shared):
    rna = read(shared, "cptac_ucec/rna_log2.tsv.gz").iloc[:, :8]
    tables = {"rna": rna.iloc[:, 2:], "protein": read(shared, "cptac_ucec/protein_log2ratio.tsv.gz")[rna.columns]}
    signature = decomix.build_signature(shared / "data/kim2020_lung_cells/cells.h5ad")
    found = decomix.deconvolve(tables, signature=signature, scale={"rna": "log2", "protein": "log2-ratio"})
    other = pd.Series(found.values[found.cell_types.index("other")], found.samples)
    assert other[rna.columns].isna().tolist() == [True] * 2 + [False] * 6


def test_an_organs_atlas_is_refused_where_only_its_vessels_and_leukocytes_fit(shared):
    types = ("Hepatocytes", "Cholangiocytes", "Kupffer cells", "Endothelial cells", "Fibroblasts", "T-cells")
    options = {"signature": atlas(shared, "hpa_cell_types", types), "assay": "rna", "scale": "linear"}
    brain, liver = (
        decomix.deconvolve(read(shared, f"{name}/expression.tsv.gz").iloc[:, :8], **options)
        for name in ("tcga_glioblastoma", "tcga_partial_liver")
    )
    assert np.isnan(brain.values).all() and "another tissue" in brain.diagnostics["reason"][0]
    assert liver.values[0].mean() > 0.5


def test_purity_is_null_where_only_variable_genes_are_left(shared):
    whole, variable = (
        decomix.deconvolve(shared / "cases/most-variable-genes" / name, assay="rna")
        for name in ("all.tsv", "variable.tsv")
    )
    assert not np.isnan(whole.values[0]).any() and np.isnan(variable.values[0]).all()
    assert "few genes of every cell" in variable.diagnostics["reason"][0] and not np.isnan(variable.values[3]).any()
