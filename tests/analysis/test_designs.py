"""Designs in which a plain test finds what is not there, and the options that describe a design."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import decomix
from analysis.cohort import INFLAMED, MARKERS, TYPES, arms, estimates_of, fractions, names, profiles, table_of
from decomix.analysis.differential import differential_section
from decomix.model.table import labelled_frame

GENES = 600


def count(table, column="q"):
    return (table[column] < 0.05).sum()


def codes(result):
    return {note.code for note in result.notes}


def bulk_of(parts, spread=0.2, seed=0):
    return profiles(GENES) @ parts * np.random.default_rng(seed).lognormal(0, spread, (GENES, parts.shape[1]))


def analysed(bulk, sheet, **options):
    table = table_of(bulk)
    signature = labelled_frame("gene", table.genes, TYPES, profiles(GENES)).head(MARKERS * len(TYPES))
    sheet = pl.DataFrame({"sample": table.samples, **sheet}) if sheet else None
    return decomix.analyze(table, "nnls", signature, sample_sheet=sheet, exact_genes=True, **options)


def methods(analysis):
    return analysis._methods()[0]


@pytest.fixture(scope="module")
def regions():
    patient = np.repeat(np.arange(12), 5)
    random = np.random.default_rng(1)
    bulk = bulk_of(fractions(12, spread=0.8), 0.4)[:, patient] * random.lognormal(0, 0.05, (GENES, 60))
    own = {"arm": np.array(arms(12)), "bmi": random.normal(25, 3, 12), "t": random.exponential(9, 12), "e": np.ones(12)}
    return bulk, {"donor": patient, **{name: values[patient] for name, values in own.items()}}


EVERY_TEST = {"by": "arm", "correlate": "bmi", "survival": "t,e"}


def test_a_patient_counts_once_in_every_analysis(regions):
    analysis = analysed(*regions, **EVERY_TEST)
    for result in analysis.groups, analysis.correlations[0], analysis.survival, analysis.differential:
        assert count(result.table) == 0
    assert analysis.clusters.count == 1
    assert "60 samples are of 12 patients, by donor" in " ".join(analysis.notes)
    assert methods(analysis).count("averaging the replicates of each donor") == 4
    ignored = analysed(*regions, **EVERY_TEST, ignore="donor")
    assert count(ignored.differential.table) > 100
    assert "donor" not in methods(ignored)


@pytest.mark.parametrize("option", ["patient", "paired_by"])
def test_the_patients_may_be_named_and_lie_within_the_groups(regions, option):
    bulk, sheet = regions
    renamed = analysed(bulk, {"tumour": sheet["donor"]} | sheet, **EVERY_TEST, ignore="donor", **{option: "tumour"})
    assert renamed.groups.table.equals(analysed(*regions, by="arm").groups.table)
    assert count(renamed.correlations[0].table) == 0


def test_pairs_are_found_and_samples_without_a_partner_stay():
    patient = np.arange(24) // 2
    parts = fractions(12, spread=1)[:, patient] * fractions(24, [0, 0, 0.3, 0, 0, 0], spread=0.1)
    estimates = estimates_of(parts / parts.sum(axis=0), arm=arms(24), patient=patient)
    assert decomix.compare_groups(estimates, "arm").design.paired
    sheet = estimates.annotations.with_columns(patient=pl.Series([*patient[:20], None, None, 50, 51]))
    partly = decomix.compare_groups(replace(estimates, annotations=sheet), "arm")
    assert len(partly.design.samples) == 24
    assert count(partly.table) > 0 == count(decomix.compare_groups(estimates, "arm", ignore="patient").table)


def test_groups_that_share_no_patient_are_compared_between_the_patients():
    estimates = estimates_of(fractions(24), site=["a", "b", "c", "d"] * 6, patient=np.arange(24) // 2)
    assert decomix.compare_groups(estimates, "site").table["p"].null_count() == 0
    with pytest.raises(decomix.InputError, match="never share a pair"):
        decomix.compare_groups(estimates, "site", paired_by="patient")


def test_one_far_sample_makes_no_finding_and_is_named():
    parts = fractions(31, spread=0.2)
    parts[:, 0] = [0.01, 0.01, 0.38, 0.2, 0.2, 0.2]
    analysis = analysed(bulk_of(parts), {"arm": ["b"] * 3 + ["a"] * 28}, by="arm")
    assert count(analysis.groups.table, "model_p") > 2
    assert count(analysis.groups.table) == count(analysis.differential.table) == 0
    assert any(note.code == "outliers" and "S000" in note for note in analysis.notes)
    assert analysis.differential.weights["weight"][0] < 0.1


def test_groups_do_not_shed_the_kind_of_sample_that_they_have_fewer_of():
    random = np.random.default_rng(0)
    # Three of twelve against seven of twelve is well within chance (Fisher's p is 0.2).
    of_other_kind = np.repeat([1, 0, 1, 0], [3, 9, 7, 5])
    logs = random.normal(10, 0.3, (GENES, 24)) + np.outer(random.normal(0, 0.7, GENES), of_other_kind)
    analysis = analysed(bulk_of(fractions(24), 0) * 2**logs, {"arm": ["a"] * 12 + ["b"] * 12}, by="arm")
    assert count(analysis.differential.table) == count(analysis.differential.table, "adjusted_q") == 0


def test_a_small_group_does_not_count_less_for_a_true_effect():
    bulk = bulk_of(fractions(34, spread=0.1))
    bulk[:, :4] *= np.random.default_rng(1).lognormal(0, 0.7, (GENES, 1))
    analysis = analysed(bulk, {"arm": ["b"] * 4 + ["a"] * 30}, by="arm")
    assert analysis.differential.weights["weight"][:4].min() > 0.6


@pytest.mark.parametrize(("q", "said"), [(1.0, "composition, 1 does."), (0.0, "1 of them still does.")])
def test_one_gene_that_differs_after_adjusting_is_told_in_the_singular(q, said):
    found = analysed(bulk_of(fractions(12)), {"arm": arms(12)}, by="arm").differential
    table = found.table.with_columns(q=q, adjusted_q=(pl.int_range(GENES) > 0).cast(pl.Float64))
    headline = differential_section(replace(found, table=table)).headline
    assert said in headline
    assert "they change" not in headline


def test_a_small_noisy_group_makes_no_finding():
    spread = np.repeat([0.8, 0.1], [8, 40])
    analysis = analysed(bulk_of(fractions(48, spread=spread), spread), {"arm": ["b"] * 8 + ["a"] * 40}, by="arm")
    assert count(analysis.groups.table) == count(analysis.differential.table) == 0


def shallow(shift=0):
    bulk = bulk_of(fractions(80, shift, spread=0.3), 0.6, seed=10)
    return np.where((bulk < np.quantile(bulk, 0.3, axis=0)) & (np.arange(80) % 2 == 1), np.nan, bulk)


def test_a_shallower_group_differs_in_nothing_but_its_depth():
    analysis = analysed(shallow(), {"arm": arms(80)}, by="arm")
    genes = analysis.differential
    assert count(genes.table, "model_p") > 60
    assert count(analysis.groups.table) == count(genes.table) == count(genes.detection) == 0
    assert "depth-differs" in codes(analysis)
    assert "estimated again" in methods(analysis)
    assert "lowest values" in methods(analysis)


def test_a_true_change_is_still_found_at_unequal_depths():
    analysis = analysed(shallow([0, 0, 1, 0, 0, 0]), {"arm": arms(80)}, by="arm")
    assert analysis.groups.table.filter("finding")["cell_type"].to_list() == ["macrophage"]
    alone = decomix.compare_groups(analysis.estimates, "arm")
    assert alone.design.depth is not None


def test_fewer_reads_in_one_group_change_no_gene():
    counts = np.random.default_rng(0).poisson(bulk_of(fractions(80, spread=0.1)) * ([0.1, 0.01] * 40)).astype(float)
    result = decomix.differential_expression(estimates_of(fractions(80), arm=arms(80)), table_of(counts), "arm")
    assert count(result.table) <= 2
    assert "depth-differs" in codes(result)


def test_genes_that_one_group_lacks_are_a_finding():
    bulk = bulk_of(fractions(24))
    bulk[300:310, 1::2] = np.nan
    analysis = analysed(bulk, {"arm": ["WT", "KO"] * 12}, by="arm")
    found = analysis.differential.detection.filter(pl.col("q") < 0.05, present_in="WT", absent_in="KO")
    assert found["gene"].to_list() == [f"G{index:04}" for index in range(300, 310)]
    assert "10 genes are present in WT and absent in KO" in " ".join(analysis.findings)


def test_a_plex_enters_unasked_and_stops_the_test_only_if_it_is_the_groups():
    plex = np.repeat([1, 2, 1, 2], [16, 4, 4, 16])
    bulk = bulk_of(fractions(40)) * np.random.default_rng(0).lognormal(0, 0.6, (GENES, 3))[:, plex]
    sheet = {"arm": np.repeat(["a", "b"], 20), "TMT plex": plex, "side": plex}
    analysis = analysed(bulk, sheet, by="arm")
    assert count(analysis.differential.table) == count(analysis.groups.table) == 0
    assert "batches-used" in codes(analysis)
    assert "adjusted for TMT plex" in methods(analysis)
    assert "TMT plex regressed out" in methods(analysis)
    assert count(analysed(bulk, sheet, by="arm", ignore="TMT plex").differential.table) > 50
    assert count(analysed(bulk, sheet | {"batch": np.arange(40) // 4}, by="TMT plex").differential.table) > 50
    with pytest.raises(decomix.InputError, match=r"'TMT plex' is confounded with 'side'.*--ignore TMT plex"):
        analysed(bulk, sheet, by="side")


def test_to_ignore_a_batch_is_to_ignore_it_under_every_title():
    estimates = estimates_of(fractions(40), arm=arms(40), plex=arms(40), tmt_plex=[1, 2] * 20)
    for title in "plex", "tmt_plex":
        assert not decomix.compare_groups(estimates, "arm", ignore=title).design.batches


def test_many_small_plexes_lose_no_finding_and_make_none():
    random = np.random.default_rng(0)
    plex = random.permutation(60) // 2
    sheet = {"arm": arms(60), "plex": plex}
    parts = fractions(60, INFLAMED / 2)
    estimates = estimates_of(parts, **sheet)
    plain, allowed, fixed = (
        decomix.compare_groups(estimates, "arm", **options).table
        for options in ({"ignore": "plex"}, {}, {"adjust": "plex"})
    )
    widths = [(table["upper"] - table["lower"]).mean() for table in (plain, allowed, fixed)]
    assert widths[1] < 1.1 * widths[0] < widths[2]
    assert allowed["rank_p"].to_list() == pytest.approx(plain["rank_p"].to_list())
    bulk = bulk_of(fractions(60)) * random.lognormal(0, 0.6, (GENES, 30))[:, plex]
    bulk[-30:, 1::2] *= 2
    analysis = analysed(bulk, sheet, by="arm")
    genes = analysis.differential.table
    assert count(genes.tail(30)) > 25
    assert count(genes.head(-30)) < 5
    assert count(analysis.groups.table) == 0
    assert methods(analysis).count("a random intercept for plex") == 2


def test_two_crossed_batches_lose_no_prognosis():
    random = np.random.default_rng(0)
    parts = fractions(120, spread=0.8)
    sheet = {"t": random.exponential(parts[5] ** -0.7), "e": [1] * 120, "plex": np.arange(120) // 8}
    sheet["batch"] = random.integers(0, 12, 120)
    table = decomix.cox_survival(estimates_of(parts, **sheet), "t", "e").table
    assert table.filter(cell_type="CD8 T cell")["q"].item() < 0.01
    # The second batch alone moves both the estimates and the hazard.
    sheet["batch"] = late = np.arange(120) % 2
    sheet["t"] = random.exponential(1 - 0.7 * late)
    assert count(decomix.cox_survival(estimates_of(fractions(120, 2 * INFLAMED), **sheet), "t", "e").table) == 0


@pytest.mark.parametrize("told_by", ["tissue", "origin", "ending", "barcode"])
def test_normal_tissue_does_not_count_as_its_patients_tumour(told_by):
    rng = np.random.default_rng(0)
    patients = np.r_[np.arange(30), np.arange(12)]
    normal = np.arange(42) >= 30
    sheet = {"t": rng.exponential(1, 30), "e": np.ones(30, int), "stage": np.repeat(["early", "late"], 15)}
    sheet = {name: values[patients] for name, values in sheet.items()} | {"patient": patients, "level": rng.random(42)}
    forms = {"ending": ("P{}", "P{}.N"), "barcode": ("TCGA-AA-{:04}-01", "TCGA-AA-{:04}-11")}
    called = [
        forms.get(told_by, ("a{}", "b{}"))[int(kind)].format(each) for each, kind in zip(patients, normal, strict=True)
    ]
    sheet |= {} if told_by in forms else {told_by: np.where(normal, "Adjacent normal", "Tumour")}
    parts = fractions(42)
    both, tumours = (
        replace(
            made,
            samples=tuple(called[:size]),
            annotations=made.annotations.with_columns(sample=pl.Series(called[:size])),
        )
        for size in (42, 30)
        for made in [estimates_of(parts[:, :size], **{name: values[:size] for name, values in sheet.items()})]
    )
    for analysis, *columns in (
        (decomix.cox_survival, "t", "e"),
        (decomix.compare_groups, "stage"),
        (decomix.correlate, "level"),
    ):
        assert analysis(both, *columns).table["p"].to_list() == pytest.approx(
            analysis(tumours, *columns).table["p"].to_list()
        )
    assert "normals-left-out" in codes(decomix.compare_groups(both, "stage").design)
    column = {"barcode": "tissue", "ending": "sample"}.get(told_by, told_by)
    assert len(decomix.compare_groups(both, "stage", ignore=column).design.samples) == 42
    if told_by != "ending":
        assert len(decomix.compare_groups(both, column).design.samples) == 42
        assert len(decomix.compare_groups(both, "stage", adjust=column).design.samples) == 42


def test_few_patients_with_several_outcomes_each_give_no_more_than_chance():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(8), 4)
    p = []
    for _ in range(25):
        parts = (rng.lognormal(0, 1, (len(TYPES), 8))[:, patients]) * rng.lognormal(0, 0.3, (len(TYPES), 32))
        times = rng.lognormal(0, 1, 8)[patients] * rng.lognormal(0, 0.3, 32)
        sheet = {"t": times, "e": (patients > 0).astype(int), "patient": patients}
        p += decomix.cox_survival(estimates_of(parts / parts.sum(axis=0), **sheet), "t", "e").table["p"].to_list()
    # The plain sandwich estimate gives about a fifth.
    assert 0.01 < (pl.Series(p) < 0.05).mean() < 0.09


def test_curves_by_group_count_no_patient_twice_and_none_in_two_groups():
    rng = np.random.default_rng(0)
    patients = np.arange(40) // 2
    sheet = {"patient": patients, "e": [1] * 40, "site": ["a", "b"] * 4 + ["a"] * 16 + ["b"] * 16}
    for times, tested in (rng.exponential(1, 20)[patients], True), (rng.exponential(1, 40), False):
        found = decomix.analyze(estimates_of(fractions(40), t=times, **sheet), by="site", survival=("t", "e"))
        (curves,) = (figure.data for name, figure in found.figures.items() if name.endswith("by-site"))
        assert len(curves) == (16 if tested else 40)
        assert ("not tested" not in curves["evidence"][0]) == tested


@pytest.mark.parametrize(
    ("endings", "sheet", "options", "used"),
    [
        (("_N", "_HFD"), {}, {}, 24),
        (("", ""), {"treated": ["T", "N"] * 12}, {}, 24),
        (("", ""), {"family history": ["cancer", "N"] * 12}, {}, 24),
        (("", ""), {"Type": ["T", "N"] * 12}, {}, 12),
        (("", ""), {"Sample Type": ["Tumor", "Normal", "Xenograft"] * 8}, {}, 16),
        (("", ""), {"tissue": ["T"] * 18 + ["N"] * 6, "sex": ["M"] * 12 + ["F"] * 12}, {"adjust": "sex"}, 18),
        (("_T", "_N"), {"grown": [1, 0] * 12}, {"adjust": "grown", "continuous": "grown"}, 24),
    ],
)
def test_only_normal_tissue_that_nothing_sets_apart_is_left_out(endings, sheet, options, used):
    made = estimates_of(fractions(24), stage=["early"] * 6 + ["late"] * 12 + ["early"] * 6, **sheet)
    names = [f"m{number}{endings[number % 2]}" for number in range(24)]
    made = replace(made, samples=tuple(names), annotations=made.annotations.with_columns(sample=pl.Series(names)))
    assert len(decomix.compare_groups(made, "stage", **options).design.samples) == used


def test_clustered_hazards_survive_censoring_before_the_first_event():
    times = np.sort(np.random.default_rng(0).exponential(1, 80))
    widths = []
    for seed in (1, 2, 3):
        rng = np.random.default_rng(seed)
        sheet = {"t": times, "e": [0] + [1] * 79, "patient": rng.permutation(80) // 2}
        estimates = estimates_of(fractions(80)[:, rng.permutation(80)], **sheet)
        tables = (decomix.cox_survival(estimates, "t", "e", ignore=ignored).table for ignored in ([], ["patient"]))
        widths.append([(table["upper"] / table["lower"]).log().to_numpy().mean() for table in tables])
    clustered, plain = np.mean(widths, axis=0)
    assert clustered == pytest.approx(plain, rel=0.15)


def test_a_column_in_a_calculation_is_a_measurement():
    estimates = estimates_of(fractions(36), dose=[1, 10, 100] * 12)
    assert decomix.compare_groups(estimates, design="~ log(dose)").design.contrasts == ("per unit of log(dose)",)


@pytest.fixture(scope="module")
def course():
    """Each mouse on three days. Only the treated ones gain macrophages."""
    mouse, day = np.arange(48) // 3, np.tile([0, 3, 7], 16)
    parts = fractions(16)[:, mouse] * np.random.default_rng(0).lognormal(0, 0.15, (6, 48))
    parts[2] *= np.exp(0.15 * day * (mouse % 2))
    sheet = {"mouse": mouse, "day": day, "drug given": np.where(mouse % 2, "anti-PD1", "placebo")}
    return bulk_of(parts / parts.sum(axis=0)), sheet


@pytest.mark.parametrize("design", ["~ `drug given` * day", "~ `drug given` * day + (1 | mouse)"])
def test_an_interaction_in_a_time_course(course, design, tmp_path):
    analysis = analysed(*course, design=design, test="day:`drug given`", output=tmp_path)
    found = analysis.groups.table.filter("finding").select("cell_type", "contrast").rows()
    assert found == [("macrophage", "drug given anti-PD1 vs placebo, day 7 vs 0")]
    assert analysis.groups.design.paired
    assert count(analysis.differential.table) > 20 > count(analysis.differential.table, "adjusted_q")
    assert f"in the design {design}" in methods(analysis)


@pytest.mark.parametrize(
    ("design", "test", "message"),
    [
        ("~ day * mouse", None, "name one with `test`"),
        ("~ day + mouse", "days", "unknown term 'days'"),
        ("~ day + sex", "day", "unknown sample annotation 'sex'"),
        ("y ~ day", "day", "must be written as"),
        ("~ day +", "day", "cannot be read"),
        ("~ day + print(day)", "day", "must be one of"),
        ("~ day + I(day.real)", "day", "must be one of"),
        ("~ log(day)", None, "cannot be built|not finite"),
        (None, "day", "needs `design`"),
    ],
)
def test_a_poor_formula_is_refused(course, design, test, message):
    with pytest.raises(decomix.InputError, match=message):
        analysed(*course, design=design, test=test, continuous="day")


def test_every_by_and_every_outcome_is_analysed(tmp_path):
    random = np.random.default_rng(0)
    sheet = {"arm": arms(36), "site": np.repeat(["x", "y", "z"], 12), "e": [1] * 36}
    sheet |= {"os": random.exponential(9, 36), "pfs": random.exponential(9, 36)}
    asked = {"by": ["arm", "site"], "survival": ["os,e", "pfs,e"], "baseline": "z"}
    analysis = analysed(bulk_of(fractions(36, INFLAMED)), sheet, **asked, output=tmp_path)
    written = {path.stem for path in tmp_path.glob("*.tsv")}
    assert {"groups", "groups.site", "survival", "survival.pfs", "differential", "contrasts.site"} <= written
    volcanoes = [figure for each in analysis.sections for figure in each.figures if figure.form == "volcano"]
    assert {figure.x.removeprefix("log2 fold change, ") for figure in volcanoes} == {"b vs a", "x vs z", "y vs z"}
    sentences = re.split(r"(?<=\.) ", methods(analysis))
    assert len(sentences) == len(set(sentences))


def test_fractions_from_elsewhere_and_a_gene_as_the_measurement(tmp_path):
    parts = fractions(60, spread=0.8)
    percentages = labelled_frame("cell_type", TYPES, names(60), 100 * parts)
    percentages.select("cell_type", *names(60)[:0:-1]).write_csv(tmp_path / "mine.csv")
    marker = f"g{5 * MARKERS:04}"
    analysis = analysed(bulk_of(parts), None, estimates=tmp_path / "mine.csv", correlate=marker, output=tmp_path / "a")
    np.testing.assert_allclose(analysis.estimates.values[:, 1:], parts[:, 1:])
    assert analysis.estimates.diagnostics["status"][0] == "failed"
    assert analysis.correlations[0].table.filter("finding")["cell_type"].to_list() == ["CD8 T cell"]
    assert "taken from mine.csv" in methods(analysis)
    assert "gene-is-marker" in codes(analysed(bulk_of(parts), None, correlate=marker))


def test_the_findings_are_repeated_without_the_samples_that_nothing_fits():
    parts = np.hstack([fractions(20), fractions(60, [0, 0, 1.5, 0, 0, 0], seed=1)])
    estimates = replace(estimates_of(parts, arm=arms(80)), unfitted_samples=dict.fromkeys(range(20, 80), "no fit"))
    groups = decomix.compare_groups(estimates, "arm")
    assert count(groups.table) > 0 == count(groups.table, "fitted_q")
    assert re.search("60 samples marked `no fit`. Without them, .*macrophage.* are lost", groups.design.notes[-1])


def test_a_hazard_that_fades_is_reported():
    parts, random = fractions(200, spread=0.8), np.random.default_rng(0)
    early = random.exponential(2 * (parts[2].mean() / parts[2]) ** 2)
    times = np.where(early < 1, early, 1 + random.exponential(5, 200))
    survival = decomix.cox_survival(estimates_of(parts, t=times, e=[1] * 200), "t", "e")
    assert any(note.code == "hazards-not-proportional" and "macrophage" in note for note in survival.design.notes)
