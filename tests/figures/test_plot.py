"""`decomix plot`, `decomix panels` and their functions: the choices, and the figures as they are printed."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import altair as alt
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import decomix
from analysis.cohort import INFLAMED, estimates_of, fractions
from decomix.analysis.sentences import chance
from decomix.cli import main
from decomix.data.saved import read_estimates
from decomix.estimation.files import write_estimates
from decomix.figures.charts import draw
from decomix.figures.export import save_drawing
from decomix.model.estimates import Withheld
from figures import gallery
from figures.measure import measured

ROOT = Path(__file__).parents[2]
ARM = "treatment arm as randomised in the second amendment of the protocol"
ARMS = ("Untreated at baseline", "Neoadjuvant chemo-immunotherapy, responder", "MISMATCH_REPAIR_DEFICIENT_WWW")
DAYS = "days from randomisation to death or to the last contact"


def cohort(count, arms=ARMS):
    """With long names throughout."""
    random = np.random.default_rng(count)
    values = fractions(count, INFLAMED)
    sheet = {ARM: np.resize(arms, count), DAYS: random.integers(1, 4000, count), "died": np.resize([1, 1, 1, 0], count)}
    found = estimates_of(values, **sheet, age=random.normal(60, 9, count))
    samples = tuple(f"Patient_{index:03}_primary_tumour_FFPE_replicate_A" for index in range(count))
    annotations = found.annotations.with_columns(sample=pl.Series(samples))
    layers = {"lower": values * 0.5, "upper": values**0.7}
    return replace(found, samples=samples, annotations=annotations, layers=layers)


def analysed(count, arms=ARMS, **more):
    return decomix.analyze(cohort(count, arms), by=ARM, survival=(DAYS, "died"), correlate="age", **more)


@pytest.fixture(scope="module")
def analyses():
    return {8: analysed(8, ARMS[:2]), 500: analysed(500, clusters=2)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    analysed(30, output=(path := tmp_path_factory.mktemp("analysis")))
    return path


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def part(chart, name):
    return pl.DataFrame([row for row in chart.data["values"] if row.get("part") == name])


def texts(path):
    return [text for text in ElementTree.parse(path).getroot().itertext() if text.strip()]


@pytest.mark.parametrize(("count", "width"), [(8, 89), (8, 183), (500, 89), (500, 183)])
@pytest.mark.parametrize(
    "kind", ["composition", "intervals", "boxes", "heatmap", "effects", "correlations", "survival", "hazards"]
)
def test_in_print_no_text_is_small_cut_or_overlapping(analyses, page, tmp_path, count, width, kind):
    by = ARM if kind == "survival" and count == 500 else None
    analyses[count].plot(kind, width=width, by=by, brackets=kind == "boxes").save(tmp_path / "a.svg")
    wide, _, faults = measured(page, tmp_path / "a.svg")
    assert (wide, faults) == (pytest.approx(width, abs=0.05), [])


@pytest.mark.parametrize("form", gallery.FORMS)
def test_every_form_fits_a_page_with_its_title(page, tmp_path, form):
    figure = gallery.figures(gallery.estimates([f"{name} of the invasive margin" for name in gallery.TYPES]))[form]
    for width in (None, 89) if form == "volcano" else (None,):
        save_drawing(draw(replace(figure, width=width)), tmp_path / "a.svg")
        wide, _, faults = measured(page, tmp_path / "a.svg")
        assert wide <= (width or 183) + 0.05 and faults == []


def test_a_saved_analysis_gives_the_figures_of_the_one_in_memory(folder, tmp_path):
    found = analysed(30)
    for kind in "composition", "boxes", "heatmap", "survival":
        assert command("plot", folder, "--kind", kind, "--width", "120mm", "-o", tmp_path / "a.svg").exit_code == 0
        found.plot(kind, width=120).save(tmp_path / "b.svg")
        saved, held = (re.sub(r"gradient_\d+", "", (tmp_path / f"{name}.svg").read_text("utf-8")) for name in "ab")
        assert saved == held


@pytest.mark.parametrize("name", ["cells.tsv", "cells.csv.gz", "cells.parquet", "cells.xlsx"])
def test_saved_estimates_come_back_with_their_totals_and_without_what_was_withheld(tmp_path, name):
    every = np.ones(12, bool)
    result = cohort(12)
    result.fitted[:, 3] = np.nan
    withheld = (Withheld("CD4 T cell", every, "alike"), Withheld("CD8 T cell", np.arange(12) < 5, "alike"))
    sheet = result.annotations.cast({ARM: pl.Enum(ARMS[::-1])})
    result = replace(result, withheld=(*withheld, Withheld("B cell", every, "faint")), annotations=sheet)
    write_estimates(result, tmp_path / name, ())
    back = read_estimates(tmp_path / name)
    np.testing.assert_allclose(back.values, result.values)
    np.testing.assert_allclose(back.total_values()[1], result.total_values()[1])
    assert back.annotations.equals(sheet) and back.diagnostics["status"].equals(result.diagnostics["status"])
    assert decomix.plot(tmp_path / name, by=ARM).data == result.plot(by=ARM).data


def test_brackets_carry_the_analysis_q_values_to_the_groups_wherever_they_stand(folder, analyses):
    order = [ARMS[1], ARMS[0], ARMS[2]]
    chart = decomix.plot(folder, "boxes", types="T cell,macrophage", groups=order[:2], brackets=True)
    table = pl.read_csv(folder / "pairwise.tsv", separator="\t")
    brackets = part(chart, "bracket").select("panel", "first", "second", "text").rows()
    assert len(brackets) == 6
    for panel, first, second, text in brackets:
        ends = (pl.col("contrast").str.contains(order[int(end)], literal=True) for end in (first, second))
        assert text == chance(table.filter(*ends, cell_type=["T cell", "macrophage"][panel])["q"].item())
    assert part(chart, "box").filter(panel=0).sort("at")["x"].to_list() == order
    two = analyses[8]
    q = two.groups.table.filter(cell_type="B cell")["q"].item()
    assert part(two.plot("boxes", types="B cells", brackets=True), "bracket")["text"].to_list() == [chance(q)]


def test_among_brackets_a_type_that_was_not_tested_says_so():
    result = cohort(12, ARMS[:2])
    result.fitted[result.cell_types.index("B cell")] = 0
    chart = decomix.analyze(result, by=ARM).plot("boxes", types="macrophage,B cell", brackets=True)
    assert part(chart, "bracket")["panel"].to_list() == [0]
    assert part(chart, "note").select("panel", "note").rows() == [(1, "not tested")]


def test_a_group_keeps_its_colour_when_it_is_moved_unless_it_is_given_one(folder):
    chart = decomix.plot(folder, "boxes", types="tumour", groups=ARMS[0], colours=f"{ARMS[1]}=Teal")
    scale = chart.to_dict()["hconcat"][0]["spec"]["layer"][0]["encoding"]["color"]["scale"]
    assert (scale["domain"], scale["range"]) == ([ARMS[0], ARMS[2], ARMS[1]], ["#009e73", "#0072b2", "teal"])


def test_types_totals_and_states_are_drawn_in_the_order_given(tmp_path):
    table = decomix.simulate_mixtures("tumour", samples=12, assay="rna").table
    sheet = pl.DataFrame({"sample": table.samples, "arm": ["a", "b"] * 6})
    found = decomix.analyze(decomix.deconvolve(table), sample_sheet=sheet, by="arm", output=tmp_path)
    result = found.estimates
    names = ["fibroblast", "regulatory T cell", "myeloid cell"]
    expected = pl.concat([result.estimates, result.states, result.totals]).unique("cell_type", keep="first")
    bars = part(decomix.plot(tmp_path, types=names), "bar").filter(x=result.samples[0]).sort("top")
    assert bars["color"].to_list() == names
    values = [expected.filter(cell_type=name)[result.samples[0]].item() for name in names]
    assert bars["y"].to_list() == pytest.approx(values, rel=1e-4)
    assert part(decomix.plot(tmp_path, "heatmap", types=names), "row")["text"].to_list()[-3:] == names
    assert part(decomix.plot(tmp_path, "boxes", types="Tregs"), "dot").height == 12
    with pytest.raises(decomix.InputError, match="regulatory T cell lies within T cell"):
        result.plot(types=["T cell", "Tregs"])


def test_the_interval_of_the_tumour_is_under_the_bars_and_opens_the_page(folder):
    result = cohort(30)
    spans = part(result.plot(), "span").sort("x")
    assert set(spans["color"]) == {"tumour"}
    np.testing.assert_allclose(
        spans["lower", "upper"], np.c_[result.layers["lower"][0], result.layers["upper"][0]], 1e-4
    )
    middle = np.sort(result.values[0])[15]
    said = f"tumour is {middle:.0%}, with a 95% interval from {50 * middle:.0f} to {middle**0.7:.0%}"
    page = (folder / "report.html").read_text("utf-8")
    assert page.index(said) < page.index("cell types and totals")


def test_scores_are_never_stacked_and_warnings_stay_out_of_the_picture(tmp_path):
    result = replace(cohort(12), kind="score", unit=None, failed_samples={0: "nothing fits it"})
    result.fitted[:, 0] = np.nan
    write_estimates(result, tmp_path / "a.tsv", ())
    assert part(result.plot(types="B cell,T cell"), "bar").is_empty()
    run = command("plot", tmp_path / "a.tsv", "-o", tmp_path / "a.svg")
    assert "nothing fits it" in run.stderr and "heat map" in run.stderr
    drawn = " ".join(texts(tmp_path / "a.svg"))
    assert "z-score" in drawn and "%" not in drawn and "nothing fits" not in drawn


def test_joined_charts_keep_their_looks_and_colours(folder, tmp_path):
    bars = decomix.plot(folder, width=89)
    boxes = decomix.plot(folder, "boxes", types="B cell", colours=["#111111", "#222222", "#333333"], width=89)
    own = alt.Chart(pl.DataFrame({"g": ["u"]})).mark_bar(fontSize=11).encode(color=alt.Color("g", legend=None))
    for joined in alt.vconcat(bars, boxes), bars | boxes, bars & (boxes | own):
        joined.to_dict(validate=True)
        joined.save(tmp_path / "a.pdf")
        joined.save(tmp_path / "a.svg")
        svg = (tmp_path / "a.svg").read_text("utf-8")
        assert "#333333" in svg and "#cc4e27" in svg
        assert set(re.findall(r'font-size="(\d+)px"', svg)) == {"11"}


def test_the_three_panels_joined_by_altair_make_a_pdf(folder, tmp_path):
    boxes = decomix.plot(folder, "boxes", types="B cell,T cell", width=89)
    alt.vconcat(decomix.plot(folder), boxes | decomix.plot(folder, "survival", by=ARM)).save(tmp_path / "a.pdf")
    assert {"fibroblast", "log-rank"} <= set(printed(tmp_path / "a.pdf")[1])


def test_no_name_ends_the_script_of_a_notebook_or_of_altairs_page():
    found = decomix.analyze(cohort(12, ("</ScRiPt><b>", "<!--<script>")), by=ARM)
    chart = found.plot("boxes", types="B cell", brackets=True, title="</script><i>", colours={"<!--<script>": "red"})
    assert part(chart, "bracket").height == 1
    for html in alt.vconcat(chart, found.plot()).to_html(), chart._repr_mimebundle_()["text/html"]:
        assert '"red"' in html and not re.search("</script><[bi]>|<!--<", html, re.IGNORECASE)


@pytest.mark.parametrize(("low", "high"), [(0.0005, 0.15), (0.52, 0.56)])
def test_a_root_scale_has_values_on_both_sides_of_the_median(tmp_path, low, high):
    result = cohort(30, ("u", "v"))
    result.fitted[0] = np.geomspace(low, high, 30)
    result.plot("boxes", types="tumour", by=ARM).save(tmp_path / "a.svg")
    ticks = [float(text[:-1]) / 100 for text in texts(tmp_path / "a.svg") if re.fullmatch(r"[\d.]+%", text)]
    assert 0 < sum(0 < tick < np.median(result.fitted[0]) for tick in ticks) < len(ticks)


def test_panels_are_lettered_and_a_pdf_keeps_its_size_and_its_text(folder, page, tmp_path):
    files = [tmp_path / f"{name}.json" for name in "abc"]
    for file, kind, width in zip(files, ("composition", "hazards", "effects"), (183, 89, 89), strict=True):
        assert command("plot", folder, "--kind", kind, "--width", width, "-o", file).exit_code == 0
    for name in "all.svg", "all.pdf":
        assert command("panels", *files, "-o", tmp_path / name).exit_code == 0
    wide, _, faults = measured(page, tmp_path / "all.svg")
    assert (wide, faults) == (pytest.approx(183, abs=0.05), [])
    assert "panel a is 183 mm wide" in command("panels", *files, "--width", "89mm", "-o", tmp_path / "x.svg").stderr
    width, words = printed(tmp_path / "all.pdf")
    assert width == pytest.approx(183, abs=0.05)
    assert words["a"][1] < words["b"][1] == words["c"][1] and words["a"][0] == words["b"][0] < words["c"][0]
    assert "macrophage" in words


def printed(pdf):
    """Its width in millimetres, and the corner of each word."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    root = ElementTree.fromstring(subprocess.run(["pdftotext", "-bbox", pdf, "-"], capture_output=True).stdout)
    words = {word.text: (float(word.get("xMin")), float(word.get("yMin"))) for word in root.iterfind(".//{*}word")}
    return float(root.find(".//{*}page").get("width")) * 25.4 / 72, words


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--kind", "pie"], "'composition'"),
        (["--kind", "volcano"], "needs the result of `analyze`, with --by and the table of genes"),
        (["--types", "macrophge"], "did you mean 'macrophage'"),
        (["--groups", "placebo"], "unknown group 'placebo'"),
        (["--colours", "tumour=sky"], "'sky' is not a colour"),
        (["--colours", "red"], "one for each group"),
        (["--width", "wide"], "such as 89mm"),
        (["--width", "3"], "40"),
        (["--brackets"], "over boxes"),
        (["--kind", "boxes", "--by", "died", "--brackets"], "an analysis's q-values"),
        (["--kind", "survival", "--by", "died"], "no figure of the kind survival by 'died'"),
    ],
)
def test_a_bad_choice_is_named(folder, tmp_path, words, message):
    run = command("plot", folder, *words, "-o", tmp_path / "a.svg")
    assert run.exit_code == 2 and message in run.stderr
    assert not (tmp_path / "a.svg").exists()


def test_what_is_no_result_is_refused_and_no_result_is_overwritten(folder, tmp_path):
    shutil.copy(folder / "estimates.tsv", tmp_path)
    (tmp_path / "other.json").write_text(json.dumps([1]))
    for words, message in (
        (["plot", tmp_path / "estimates.tsv", "-o", tmp_path / "a.svg"], "estimates.about.json"),
        (["plot", tmp_path, "-o", tmp_path / "a.svg"], "no analysis.json"),
        (["plot", folder, "-o", folder / "analysis.json"], "would overwrite"),
        (["panels", tmp_path / "other.json", "-o", tmp_path / "a.svg"], "not a figure"),
    ):
        run = command(*words)
        assert run.exit_code == 2 and message in run.stderr


def test_the_manuals_example_makes_one_figure_of_the_real_cohort_in_each_interface(shared, tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("needs Rscript")
    rna, samples, evidence = (
        pl.read_csv(shared / "data/cptac_ucec" / name, separator="\t")
        for name in ("rna_log2.tsv.gz", "samples.tsv", "evidence.tsv")
    )
    sheet = samples.filter(tissue="tumour").join(evidence, "sample")
    sheet = sheet.select("sample", MSI="MSI_status", days="os_days", died="os_event")
    sheet.write_csv(tmp_path / "samples.tsv", separator="\t")
    rna.select(rna.columns[0], *sheet["sample"]).write_csv(tmp_path / "rna.tsv", separator="\t")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/how-to/figures.md").read_text("utf-8"), re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for words in (
        ["sh", "-ec", blocks["sh"]],
        [sys.executable, "-c", blocks["python"]],
        ["R", "CMD", "INSTALL", "-l", ".", ROOT / "r"],
        ["Rscript", "-e", blocks["r"]],
    ):
        variables = os.environ | {"PATH": path, "R_LIBS": str(tmp_path)}
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    q = pl.read_csv(tmp_path / "tumours/groups.tsv", separator="\t").filter(cell_type="CD8 T cell")["q"].item()
    for name in "shell", "python", "r":
        width, words = printed(tmp_path / f"{name}.pdf")
        assert width == pytest.approx(183, abs=0.4)
        assert {
            "a",
            "b",
            "c",
            "MSS",
            chance(q).split()[-1].replace("-", "\N{MINUS SIGN}" if name == "r" else "-"),
        } <= set(words)
