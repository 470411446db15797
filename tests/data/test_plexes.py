"""TMT plexes: made-up ones with known effects, and real tumours with effects added."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import decomix
from decomix import load_table
from decomix.cli import main
from decomix.errors import InputError
from decomix.genes import levels

USUAL = pl.read_csv(Path(levels.__file__).with_suffix(".tsv"), separator="\t", comment_prefix="#").drop_nulls()[::4]
GENES = USUAL[:, 0]
LABELS = ["126", "127N", "127C", "128N", "128C", "129N", "129C", "130N", "130C", "131"]
PLEXES = ["a", "b", "c"]
PLANTED = 30


def made(effect=0.8, shifted=()):
    """The log2 values by plex and channel, and the samples' true ones. Channel 9 is the pool, and 10 is empty."""
    rng = np.random.default_rng(1)
    spreads = rng.uniform(0.25, 0.9, (len(GENES), 1))
    truth = 18 + USUAL["protein"].to_numpy()[:, None] + spreads * rng.normal(size=(len(GENES), 24))
    truth[:PLANTED, list(shifted)] += 1
    pool = np.log2(np.exp2(truth).mean(axis=1))
    logs = {}
    for index, plex in enumerate(PLEXES):
        block = np.column_stack([truth[:, 8 * index : 8 * index + 8], pool, pool - 6])
        block += rng.normal(0, effect, (len(GENES), 1)) + rng.normal(0, 0.1, block.shape)
        logs |= {(plex, channel): column for channel, column in enumerate(block.T, 1)}
    return logs, truth


def frame(logs, name, first=("Gene",), without=()):
    kept = {name(*place): np.exp2(column) for place, column in logs.items() if place[1] not in without}
    return pl.DataFrame(dict.fromkeys(first, GENES) | kept)


def maxquant(logs, title="Reporter intensity corrected {1} {0}", without=()):
    return frame(logs, title.format, ("Protein IDs", "Gene names"), without)


def sheet(name="{1} {0}", channels=10, **columns):
    places = [(plex, channel) for plex in PLEXES for channel in range(1, channels + 1)]
    rules = {"sample": name.format} | columns
    return pl.DataFrame({column: [rule(*place) for place in places] for column, rule in rules.items()})


def left_of_the_plexes(table, truth):
    """The spread of a protein's error over the plexes."""
    logs = np.log2(table.values) if table.scale == "linear" else table.values
    return (logs - truth).reshape(-1, 3, 8).mean(axis=2).std(axis=1, ddof=1).mean()


def codes(table):
    return {note.code for note in table.notes}


def discoverer(plex, channel):
    return f"Abundance: F{PLEXES.index(plex) + 1}: {LABELS[channel - 1]}, {'Control' if channel == 9 else 'Sample'}"


FILES = {
    "maxquant": lambda logs: maxquant(logs),
    "maxquant, saved by R": lambda logs: maxquant(logs, "Reporter.intensity.corrected.{1}.{0}"),
    "maxquant, uncorrected": lambda logs: maxquant(logs, "Reporter intensity {1} {0}"),
    "maxquant, cut down": lambda logs: frame(logs, "Reporter intensity corrected {1} {0}".format),
    "proteome discoverer": lambda logs: frame(logs, discoverer, ("Accession", "Gene Symbol")),
    "signal to noise": lambda logs: frame(logs, lambda plex, at: f"{plex}_{LABELS[at - 1].lower()}_sn_sum"),
    "patient first": lambda logs: frame(logs, lambda plex, at: f"T{plex}{at}_{LABELS[at - 1]}_set{ord(plex)}"),
    "numbered channels": lambda logs: frame(logs, lambda plex, at: f"plex{ord(plex)}_ch{at}"),
    "label first": lambda logs: frame(logs, lambda plex, at: f"X{LABELS[at - 1]}_{plex}"),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_report_is_bridged_without_any_option(kind):
    logs, truth = made()
    table = load_table(FILES[kind](logs))
    assert table.annotations["plex"].value_counts()["count"].to_list() == [8, 8, 8]
    assert left_of_the_plexes(table, truth) < 0.12
    assert {"plexes-bridged", "pools-guessed", "empty-channels"} <= codes(table)
    assert "depends on the others" in " ".join(table.notes)


def test_the_batches_beside_a_sheets_tmt_labels_are_its_plexes():
    logs, truth = made()
    design = sheet("T{0}{1}", batch=lambda plex, _: plex, channel=lambda _, at: LABELS[at - 1])
    table = load_table(frame(logs, "T{0}{1}".format), assay="protein", sample_sheet=design)
    assert left_of_the_plexes(table, truth) < 0.12


def test_plexes_that_are_named_after_groups_are_not_bridged_by_their_means():
    names = {"a": "Tumor1", "b": "Tumor2", "c": "Normal1"}
    title = "Reporter intensity corrected {} {}"
    report = frame(made()[0], lambda plex, at: title.format(at, names[plex]), without=[9])
    with pytest.raises(InputError, match="the plexes follow the groups of 'plex'"):
        load_table(report)


def test_the_denominator_of_ratios_is_a_pool():
    logs = made()[0]
    ratios = {f"{plex}_{LABELS[at - 1]}": own - logs[plex, 9] for (plex, at), own in logs.items() if at < 10}
    assert len(load_table(pl.DataFrame({"Gene": GENES} | ratios), assay="protein").samples) == 24


def test_each_protein_keeps_its_level():
    logs, truth = made()
    raw = load_table(maxquant(logs, without=[9]), bridge="none")
    assert left_of_the_plexes(raw, truth) > 0.6
    assert np.allclose(np.log2(load_table(maxquant(logs)).values).mean(axis=1), np.log2(raw.values).mean(axis=1))


@pytest.mark.parametrize(
    "pattern", ["9", "9,12", "130c", "9 *", "Reporter intensity corrected 9 *", "^9 ", "mix", "role=MIX"]
)
def test_bridge_names_the_pools(pattern):
    roles = sheet(role=lambda _, at: "mix" if at == 9 else "biopsy")
    table = load_table(maxquant(made()[0]), sample_sheet=roles, bridge=pattern)
    assert [name for name in table.samples if name[0] == "9"] == []
    assert table.bridging.how == "their pools"
    assert "pools-guessed" not in codes(table)


@pytest.mark.parametrize(
    ("pattern", "cause"), [("pool", "matches no channel"), ("*", "most of a plex"), ("(", "no ch")]
)
def test_a_pattern_that_does_not_name_pools_is_refused(pattern, cause):
    with pytest.raises(InputError, match=cause):
        load_table(maxquant(made()[0]), bridge=pattern)


def test_a_plain_table_takes_its_plexes_from_the_sheet():
    logs, truth = made()
    plain = frame(logs, "s{0}{1}".format).with_columns(pl.exclude("Gene").log(2))
    runs = sheet("s{0}{1}", run=lambda plex, _: plex, kind=lambda _, at: "Pooled reference" if at == 9 else "tumour")
    table = load_table(plain, scale="log2", sample_sheet=runs, plex="run")
    assert left_of_the_plexes(table, truth) < 0.12
    assert table.annotations["plex"].equals(table.annotations["run"])
    guessed = load_table(plain, scale="log2", sample_sheet=runs.rename({"run": "TMT plex"}))
    assert np.array_equal(guessed.values, table.values)
    with pytest.raises(InputError, match="--plex COLUMN"):
        load_table(plain, scale="log2", bridge="9")
    with pytest.raises(InputError, match="sa1 have no plex"):
        load_table(plain, scale="log2", sample_sheet=runs[1:], plex="run")


def test_the_sheets_labels_name_the_plexes_though_it_lacks_the_pools():
    numbered = sheet(channels=8, plex=lambda plex, _: str(PLEXES.index(plex)))
    table = load_table(maxquant(made()[0]), sample_sheet=numbered, keep={"plex": "2"})
    assert table.samples == tuple(f"{channel} c" for channel in range(1, 9))
    assert np.array_equal(table.values, load_table(maxquant(made()[0])).values[:, 16:])


@pytest.mark.parametrize(
    "ids",
    [
        {"title": "Reporter intensity corrected {1} {0}".format},
        {"title": "{1}_{0}".format},
        {"Experiment": lambda plex, _: plex.upper(), "Channel": lambda _, at: at},
        {"mixture": lambda plex, _: plex, "TMT label": lambda _, at: f"TMT10-{LABELS[at - 1]}"},
    ],
)
def test_a_sheet_names_channels_by_their_titles_or_by_plex_and_channel(ids):
    design = sheet(channels=8, tube="t{0}{1}".format, **ids).drop("sample").reverse()
    annotations = load_table(maxquant(made()[0]), sample_sheet=design).annotations
    assert annotations["tube"].to_list() == [f"t{plex}{at}" for plex in PLEXES for at in range(1, 9)]


def test_channels_that_are_counted_from_0_and_from_1_are_not_joined():
    report = maxquant({(plex, at - 1): column for (plex, at), column in made()[0].items()})
    design = sheet("t{0}{1}", 8, plex=lambda plex, _: plex, channel=lambda _, at: at)
    with pytest.raises(InputError, match="none of its samples"):
        load_table(report, sample_sheet=design)


@pytest.mark.parametrize("title", ["immune_profile", "platelets", "experiment group"])
def test_a_group_is_not_taken_for_a_column_on_the_run(title):
    groups = sheet(channels=8, **{title: lambda plex, _: "xy"[plex == "c"]})
    with pytest.raises(InputError, match=f"follow the groups of '{title}'"):
        load_table(maxquant(made()[0], without=[9, 10]), sample_sheet=groups)


def test_a_reference_group_is_no_pool_and_patients_are_no_groups():
    design = sheet(
        channels=8, arm=lambda _, at: "reference" if at < 3 else "drug", patient=lambda plex, at: f"{plex}{at % 2}"
    )
    assert len(load_table(maxquant(made()[0], without=[9, 10]), sample_sheet=design).samples) == 24


def test_scaled_abundances_lose_their_pools_and_empty_channels_but_are_not_bridged():
    report = frame(
        made()[0], lambda *place: discoverer(*place).replace(":", "s (Scaled):", 1), ("Accession", "Gene Symbol")
    )
    values = pl.col("^Abundance.*$")
    table = load_table(report.with_columns(values * 100 / pl.mean_horizontal(values)))
    assert (len(table.samples), table.scale, table.bridging) == (24, "log2-ratio", None)
    assert "not-bridged" in codes(table)


def renamed(effect=0.8, *, gaps, without=(9, 10)):
    """A table whose names hide its plexes, in each of which some proteins may be missing; and its true values."""
    logs, truth = made(effect)
    for (plex, _), column in logs.items():
        column[PLEXES.index(plex) :: 9] += np.nan if gaps else 0
    return frame(logs, lambda plex, at: f"Pool_{plex}" if at == 9 else f"t{plex}{at}", without=without), truth


def test_a_column_of_runs_that_the_gaps_follow_holds_the_plexes():
    plain, truth = renamed(gaps=True)
    table = load_table(plain, assay="protein", sample_sheet=sheet("t{0}{1}", 8, set=lambda plex, _: plex))
    assert "plexes-guessed" in codes(table)
    whole = np.flatnonzero(~np.isnan(table.values).any(axis=1))
    assert left_of_the_plexes(table.take_genes(whole), truth[whole]) < 0.25


@pytest.mark.parametrize(
    ("shape", "columns", "sign"),
    [
        ({"gaps": True}, {}, "lack the same proteins"),
        ({"gaps": True}, {"arm": lambda plex, _: plex}, "lack the same proteins"),
        ({"gaps": False}, {"set": lambda plex, _: plex}, "column 'set'"),
        ({"gaps": False, "without": [10]}, {}, "named like pools"),
    ],
)
def test_plexes_that_nothing_names_are_asked_about_unless_they_agree(shape, columns, sign):
    options = {"assay": "protein", "sample_sheet": sheet("t{0}{1}", 8, **columns) if columns else None}
    plain, _ = renamed(**shape)
    with pytest.raises(InputError, match=f"{sign}.*--plex.*--bridge none"):
        load_table(plain, **options)
    assert load_table(plain, bridge="none", **options).bridging is None
    agreeing = load_table(renamed(0, **shape)[0], **options)
    assert agreeing.bridging is None
    assert "plex" not in agreeing.sample_sheet


def test_sorted_fractions_that_differ_are_not_taken_for_plexes():
    kinds = dict(zip(PLEXES, ["T cells", "B cells", "monocytes"], strict=True))
    described = sheet("t{0}{1}", 8, fraction=lambda plex, _: kinds[plex])
    assert load_table(renamed(gaps=False)[0], assay="protein", sample_sheet=described).bridging is None


@pytest.mark.parametrize(
    ("title", "labels"),
    [("batch", ["Jan", "Feb", "Mar"]), ("run_date", ["3 Jan", "9 Feb", "1 May"]), ("set", ["1a", "2b", "3c"])],
)
def test_runs_that_differ_are_asked_about_under_other_labels(title, labels):
    names = dict(zip(PLEXES, labels, strict=True))
    described = sheet("t{0}{1}", 8, **{title: lambda plex, _: names[plex]})
    with pytest.raises(InputError, match=f"the column '{title}'"):
        load_table(renamed(gaps=False)[0], assay="protein", sample_sheet=described)


def test_without_a_pool_the_means_serve_unless_the_plexes_follow_the_groups():
    logs, truth = made()
    report = maxquant(logs, without=[9, 10])
    mixed = sheet(channels=8, arm=lambda _, at: "xy"[at % 2], run_date=lambda plex, _: f"{plex} May")
    table = load_table(report, sample_sheet=mixed)
    assert table.bridging.how == "their means"
    assert left_of_the_plexes(table, truth) < 0.25
    unmixed = sheet(channels=8, arm=lambda plex, _: "xy"[plex == "c"])
    for source in (report, load_table(report)):
        with pytest.raises(InputError, match="follow the groups of 'arm'"):
            load_table(source, sample_sheet=unmixed)
    assert np.array_equal(load_table(report, sample_sheet=unmixed, bridge="means").values, table.values)


@pytest.mark.parametrize("with_sheet", [True, False])
def test_pools_keep_an_effect_that_fills_a_plex(with_sheet):
    logs, truth = made(shifted=range(16, 24))
    groups = sheet(channels=8, arm=lambda plex, _: "xy"[plex == "c"]) if with_sheet else None
    errors = (np.log2(load_table(maxquant(logs), sample_sheet=groups).values) - truth)[:PLANTED]
    assert abs(errors[:, 16:].mean() - errors[:, :16].mean()) < (0.05 if with_sheet else 0.15)


def test_a_plex_that_lacks_its_pool_is_bridged_by_its_mean():
    logs, truth = made()
    del logs["b", 9]
    table = load_table(maxquant(logs), bridge="9")
    assert "by the mean in 1" in table.bridging.how
    assert left_of_the_plexes(table, truth) < 0.2


def test_gaps_stay_gaps_and_a_pools_gap_loses_nothing():
    logs, _ = made()
    for channel in range(1, 11):
        logs["a", channel][:5] = -np.inf
    logs["b", 9][5] = -np.inf
    gaps = np.isnan(load_table(maxquant(logs)).values)
    assert gaps[:5, :8].all()
    assert gaps.sum() == 40


@pytest.mark.parametrize("without", [[10], [9, 10]])
def test_a_table_that_was_bridged_elsewhere_is_left_alone(without):
    logs, _ = made()
    scaled = {(plex, at): column - logs[plex, 9] + logs["a", 9] for (plex, at), column in logs.items()}
    report = maxquant(scaled, without=without)
    table = load_table(report)
    assert np.array_equal(table.values, report.select(pl.col(r"^.* [1-8] .$")).to_numpy())
    assert "not-bridged" in codes(table)


def test_bridging_happens_once():
    table = load_table(maxquant(made()[0]))
    assert np.array_equal(load_table(table, plex="plex", bridge="9").values, table.values)
    saved = load_table(table.to_frame(), sample_sheet=table.annotations, plex="plex")
    assert np.array_equal(saved.values, table.values)


def test_ratios_and_tmt_integrators_abundances_are_never_bridged():
    logs, _ = made()
    runs = sheet("s{0}{1}", 8, run=lambda plex, _: plex)
    values = frame(logs, "s{0}{1}".format, without=[9, 10]).with_columns(pl.exclude("Gene").log(2))
    ratios = values.with_columns(pl.exclude("Gene") - pl.mean_horizontal(pl.exclude("Gene")))
    report = values.select(Index="Gene", ReferenceIntensity=20.0).hstack(values.drop("Gene"))
    for source, scale in ((ratios, "log2-ratio"), (report, None)):
        table = load_table(source, scale=scale, sample_sheet=runs, plex="run", bridge="pool")
        assert np.array_equal(table.values, source[:, -24:].to_numpy())
        assert table.annotations["plex"].n_unique() == 3
        assert "not-bridged" in codes(table)


def test_one_plex_loses_its_empty_channel_and_its_named_pool():
    logs = {place: column for place, column in made()[0].items() if place[0] == "a"}
    assert len(load_table(maxquant(logs, "Reporter intensity corrected {1}")).samples) == 9
    first = ("Protein", "Gene")
    report = frame(logs, lambda _, at: "Pool_1" if at == 9 else f"T{at}", first)
    described = report.select(*first, **{"Razor Intensity": 1e6, "Indistinguishable Proteins": pl.lit("")})
    assert load_table(described.hstack(report.drop(first))).samples == tuple(f"T{at}" for at in range(1, 9))


def test_numbered_patients_are_no_channels():
    logs = made()[0]
    table = load_table(
        frame(logs, lambda plex, at: f"{plex}_{125 + 3 * PLEXES.index(plex) + at}", without=range(4, 11))
    )
    assert table.annotations is None


def test_the_order_of_the_columns_changes_nothing():
    report = maxquant(made()[0])
    table = load_table(report).to_frame()
    other = load_table(report.select(*report.columns[:2], *report.columns[:1:-1])).to_frame()
    assert np.allclose(table.drop("gene"), other.select(table.columns[1:]))


def test_a_spec_takes_the_options(tmp_path):
    frame(made()[0], "s{0}{1}".format).write_csv(tmp_path / "table.csv")
    sheet("s{0}{1}", run=lambda plex, _: plex, tag=lambda _, at: at).write_csv(tmp_path / "sheet.csv")
    dataset = {"path": "table.csv", "sample_sheet": "sheet.csv", "plex": "run", "bridge": "tag=9"}
    spec = {"version": 2, "name": "tmt", "datasets": {"tmt": dataset}, "studies": [{"kind": "deconvolve"}]}
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    result = CliRunner().invoke(main, ["run", str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "run")])
    assert result.exit_code == 0, result.output
    assert "Bridged 3 plexes by their pools" in result.output


def test_no_gene_differs_by_plex_and_the_page_shows_why(shared, tmp_path):
    case = shared / "cases/tmt-plexes-not-bridged"
    options = {"sample_sheet": case / "samples.tsv", "keep": {"kind": "tumour"}, "by": "plex"}
    result = decomix.analyze(case / "proteinGroups.txt", output=tmp_path, **options)
    assert (result.differential.table["q"] < 0.05).sum() == 0
    assert "Plexes before and after bridging" in (tmp_path / "report.html").read_text()
    unbridged = decomix.analyze(case / "proteinGroups.txt", bridge="none", **options)
    assert (unbridged.differential.table["q"] < 0.05).sum() > 300
    assert decomix.deconvolve(case / "proteinGroups.txt").samples == result.estimates.samples


def test_real_tumours_in_made_up_plexes(shared, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    monkeypatch.delitem(sys.modules, "plexes", raising=False)
    import plexes

    tumours = plexes.tumours()["Endometrium, TMT"]
    purity, genes, mixed, unmixed = plexes.measured(tumours, "pools", 0)
    assert purity <= 0.03
    assert genes == 0
    assert min(mixed, unmixed) > 0.9


def test_pools_and_empty_channels_need_no_row_in_a_sheet():
    channels = sheet(channels=8, patient="P{0}{1}".format)
    clinical = channels.select("patient", age=pl.int_range(24))
    table = load_table(maxquant(made()[0]), sample_sheet=[channels, clinical])
    assert [note.code for note in table.notes if note.level == "warning"] == ["empty-channels"]
    assert "Took channel 9 of every plex for pools" in " ".join(table.notes)

    table = load_table(maxquant(made()[0]), sample_sheet=[channels[1:], clinical[1:]])
    (unmatched,) = (note for note in table.notes if note.code == "samples-unmatched")
    assert unmatched.level == "warning" and unmatched.endswith("1 sample of the table stayed unmatched: 1 a.")


def test_pools_that_were_named_are_listed_and_bridging_by_means_is_a_warning():
    named = {note.code: note.level for note in load_table(maxquant(made()[0]), bridge="9").notes}
    assert (named["pools-dropped"], named["plexes-bridged"]) == ("guess", "guess")
    by_means = {note.code: note.level for note in load_table(maxquant(made()[0], without=[9])).notes}
    assert by_means["plexes-bridged"] == "warning"
