"""The command, the Python function and the studies."""

import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import decomix
from analysis.cohort import MARKERS, TYPES, arms, cohort, estimates_of, fractions, names, profiles
from decomix.analysis.sentences import Citations
from decomix.cli import main
from decomix.figures.charts import draw
from decomix.figures.composition import composition
from decomix.model.estimates import Withheld
from decomix.model.notes import guess, info, warning
from decomix.model.table import labelled_frame

SCRIPT = "</script><script>window.ran=1</script>"
READING = ["--assay", "rna", "--scale", "linear", "--exact-genes", "--method", "nnls"]
EVERYTHING = ["--by", "arm", "--adjust", "age", "--survival", "months,died", "--correlate", "purity"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, made, random = tmp_path_factory.mktemp("cohort"), cohort(40, 400), np.random.default_rng(0)
    made.table.values[random.random(made.table.values.shape) < 0.02] = np.nan
    made.table.to_frame().write_csv(folder / "bulk.tsv", separator="\t")
    signature = labelled_frame("gene", made.table.genes, TYPES, profiles(400)).head(MARKERS * len(TYPES))
    signature.write_csv(folder / "signature.tsv", separator="\t")
    sheet = {
        "sample": names(40),
        "arm": arms(40),
        "pair": np.arange(40) // 2,
        "age": random.normal(60, 9, 40).round(),
        "purity": made.estimates.fitted[0],
        "months": random.exponential(20, 40),
        "died": random.integers(0, 2, 40),
        SCRIPT: [SCRIPT, "=1+1"] * 20,
    }
    pl.DataFrame(sheet).reverse().write_csv(folder / "samples.csv")
    return folder


def command(files, output, *arguments):
    inputs = [files / "bulk.tsv", "--signature", files / "signature.tsv", "--sample-sheet", files / "samples.csv"]
    return CliRunner().invoke(
        main, list(map(str, ["analyze", *inputs, *READING, "-o", output, *arguments])), catch_exceptions=False
    )


def read(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None)


@pytest.fixture(scope="module")
def written(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    done = command(files, folder, *EVERYTHING, "--missing", "zero")
    assert done.exit_code == 0, done.output
    return folder, done.stdout


def test_the_command_writes_every_table_and_says_what_it_found(written):
    folder, said = written
    wanted = {
        "groups": ["cell_type", "effect", "p", "q"],
        "clusters": ["sample", "cluster"],
        "survival": ["cell_type", "hazard_ratio", "p", "q"],
        "differential": ["gene", "p", "q", "adjusted_p", "adjusted_q"],
        "origin": ["gene", *TYPES],
        "correlations": ["cell_type", "annotation", "spearman", "p", "q"],
        "expression.tumour": ["gene", "S000"],
    }
    for name, columns in wanted.items():
        assert read(folder / f"{name}.tsv").columns[: len(columns)] == columns
    assert "b samples have more leukocytes (median" in said
    page = (folder / "report.html").read_text("utf-8")
    assert page.index("b samples have more") < page.index("<h2>Quality of the fit") < page.index('class="chart"')
    assert "adjusted for age" in page
    assert "Smyth GK" in page


def test_gaps_that_were_filled_for_the_method_stay_gaps_for_the_genes(written, files):
    measured = read(files / "bulk.tsv").select(pl.sum_horizontal(pl.exclude("gene").is_not_null())).to_series()
    assert read(written[0] / "differential.tsv")["samples"].to_list() == measured.to_list()


def test_python_and_a_spec_give_the_commands_numbers(written, files, tmp_path):
    reading = {"assay": "rna", "scale": "linear", "exact_genes": True, "missing": "zero"}
    reading["sample_sheet"] = str(files / "samples.csv")
    result = decomix.analyze(
        files / "bulk.tsv",
        "nnls",
        files / "signature.tsv",
        by="arm",
        adjust="age",
        survival=("months", "died"),
        **reading,
    )
    studies = [
        {"kind": "groups", "by": "arm", "adjust": ["age"]},
        {"kind": "differential", "by": "arm", "adjust": ["age"]},
        {"kind": "survival", "time": "months", "event": "died", "adjust": ["age"]},
        {"kind": "clusters", "tracks": ["arm"]},
        {"kind": "correlations", "columns": ["purity"], "methods": ["nnls", "mcpcounter"]},
        {"kind": "expression", "methods": ["nnls", "mcpcounter"]},
    ]
    spec = {
        "version": 1,
        "datasets": {"bulk": {"path": str(files / "bulk.tsv"), **reading}},
        "signatures": [{"name": "mine", "path": str(files / "signature.tsv")}],
        "methods": ["nnls", "mcpcounter"],
        "studies": [{"methods": ["nnls"]} | study for study in studies],
    }
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    run = decomix.run(tmp_path / "spec.yaml", tmp_path / "run")
    assert run.jobs.filter(pl.col("status") != "done").select("job", "status").rows() == [
        ("analyse expression of bulk / mine / mcpcounter", "skipped")
    ]
    for name in "groups", "differential", "survival", "clusters":
        expected = read(written[0] / f"{name}.tsv")
        assert_frame_equal(read(tmp_path / "run" / "tables" / f"{name}.{name}.tsv"), expected)
        assert_frame_equal(getattr(result, name).table[:, :2], expected[:, :2])
    origin = next((tmp_path / "run" / "tables").glob("expression.*.origin.tsv"))
    assert read(origin)["basis"].equals(result.expression.origin["basis"])
    assert len(list((tmp_path / "run" / "tables").glob("correlations.*.correlations.tsv"))) == 2


def test_figures_are_exported_and_a_later_analysis_leaves_none_of_them(files, tmp_path):
    assert command(files, tmp_path, "--clusters", "2", "--figures", "svg,pdf", "--figures", "PNG").exit_code == 0
    for ending, start in {"pdf": b"%PDF", "png": b"\x89PNG"}.items():
        assert (tmp_path / "figures" / f"clusters-heatmap.{ending}").read_bytes().startswith(start)
    assert "S000" in ElementTree.parse(tmp_path / "figures" / "clusters-heatmap.svg").getroot().itertext()
    assert "do not show that many" in json.loads((tmp_path / "analysis.json").read_text())["findings"]["clusters"]
    (tmp_path / "notes.txt").write_text("mine")
    assert command(files, tmp_path).exit_code == 0
    assert not list(tmp_path.glob("figures/*.pdf"))
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_somebodys_file_is_never_replaced(files, tmp_path):
    (tmp_path / "groups.tsv").write_text("mine")
    done = command(files, tmp_path, "--by", "arm")
    assert (done.exit_code, (tmp_path / "groups.tsv").read_text()) == (2, "mine")
    assert [path.name for path in tmp_path.iterdir()] == ["groups.tsv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "arms"], "samples.csv: unknown sample annotation 'arms'"),
        (["--by", "arm", "--adjust", SCRIPT], "is confounded with 'arm'"),
        (["--survival", "months"], "as TIME,EVENT"),
        (["--adjust", "age"], "need something to test"),
        (["--figures", "tiff"], "unknown format of figure"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(files, tmp_path, arguments, message):
    done = command(files, tmp_path / "out", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_sample_sheet_may_be_a_frame_and_a_sample_that_nothing_fits_stays():
    estimates = replace(estimates_of(fractions(12)), unfitted_samples={0: "nothing fits it"})
    result = decomix.analyze(estimates, sample_sheet=pl.DataFrame({"sample": names(12), "arm": arms(12)}), by="arm")
    assert result.groups.design.by.sizes == [6, 6]
    assert result.clusters.table["cluster"][0] == 1


def test_a_small_cohort_says_which_analyses_do_not_apply(tmp_path):
    result = decomix.analyze(estimates_of(fractions(4), arm=arms(4)), by="arm", output=tmp_path)
    assert result.groups.table["p"].null_count() == 0
    assert "needs at least 10 samples" in (tmp_path / "report.html").read_text("utf-8")
    assert read(tmp_path / "clusters.tsv")["cluster"].count() == 0


def test_every_figure_draws_in_a_browser_and_text_stays_text(files, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    assert command(files, tmp_path, *EVERYTHING, "--by", SCRIPT, "--paired-by", "pair").exit_code == 0
    assert "\t=1+1" not in (tmp_path / "groups.tsv").read_text()
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_context(offline=True).new_page()
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        page.evaluate("charts.forEach(draw)")
        page.wait_for_function("() => !document.querySelector('[data-state=drawing]')")
        assert page.locator("[data-state=drawn]").count() == len(list(tmp_path.glob("figures/*.json"))) >= 10
        assert page.evaluate("window.ran") is None
        assert SCRIPT in page.inner_text("#findings")
    assert complaints == []


def test_withheld_types_are_drawn_under_their_total_in_every_sample_and_count_as_immune():
    withheld = (Withheld("CD4 T cell", np.ones(20, bool), "alike"), Withheld("CD8 T cell", np.arange(20) < 9, "alike"))
    estimates = estimates_of(fractions(20), withheld=withheld)
    bars = pl.DataFrame(
        [row for row in draw(composition(estimates, "")).rows if row["part"] == "bar"], infer_schema_length=None
    )
    t_cells = bars.filter(pl.col("color").str.contains("T cell")).sort("x")
    assert t_cells["color"].to_list() == ["T cell (not split)"] * 20
    np.testing.assert_allclose(t_cells["y"], estimates.fitted[-2:].sum(axis=0), rtol=1e-4)
    np.testing.assert_allclose(t_cells["immune"], estimates.fitted[2:].sum(axis=0), rtol=1e-4)
    scores = composition(replace(estimates, kind="score", unit=None), "")
    assert {"T cell", "CD8 T cell"} <= set(scores.data["cell type"]) - {"CD4 T cell"}


def test_a_users_signature_is_not_taken_for_ours_of_the_same_name(tmp_path):
    ours = decomix.load_signature("tumour")
    parts = np.random.default_rng(0).dirichlet(np.ones(len(ours.cell_types)), 10).T
    bulk = labelled_frame("gene", ours.matrix.genes, names(10), ours.matrix.means @ parts)
    table = decomix.load_table(bulk, assay="rna", scale="linear")

    def bases_and_papers(signature):
        estimates = decomix.deconvolve(table, "nnls", signature)
        cite = Citations()
        cite.of_estimates(estimates)
        return set(decomix.expression_by_type(estimates, table).origin["basis"]), cite.listed

    for name in "tumour.tsv", "LM22.tsv", "cox.tsv":
        frame = labelled_frame("gene", ours.matrix.genes, ours.cell_types, ours.matrix.means)
        frame.write_csv(tmp_path / name, separator="\t")
        bases, papers = bases_and_papers(tmp_path / name)
        assert bases <= {None, "cohort"} and not papers
    assert bases_and_papers(decomix.load_signature("tumour", name="renamed"))[0] & {"signature", "both"}


def test_warnings_stand_out_and_routine_notes_are_folded_away(tmp_path):
    notes = info("a", "Routine <b>."), guess("b", "Guessed."), warning("c", "Beware.")
    estimates = replace(estimates_of(fractions(12), arm=[None, *arms(12)[1:]]), notes=notes)
    analysis = decomix.analyze(estimates, by="arm", output=tmp_path)
    assert [note.code for note in analysis.groups.design.notes] == ["annotation-missing", "column-read"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Left out 1 sample with no arm" in page.partition("</header>")[0]
    for html in page, estimates._repr_html_():
        folded = "".join(re.findall(r'<details class="routine">.*?</details>', html, re.DOTALL))
        assert '<p class="warning"><strong>Warning.</strong> Beware.</p>' in html
        assert "Routine &lt;b&gt;." in folded
        assert "Guessed." in html and "Guessed." not in folded


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(decomix.compare_groups, ["arm"]), (decomix.correlate, ["age"]), (decomix.cox_survival, ["age", "died"])],
)
def test_the_tests_take_the_same_options(function, arguments):
    random = np.random.default_rng(0)
    columns = {"age": random.uniform(40, 80, 40), "died": [0, 1, 1, 1] * 10, "dose": [0.5, 1.5, 4, 9.5, 20] * 8}
    estimates = estimates_of(fractions(40), arm=arms(40), **columns)
    result = function(estimates, *arguments, adjust=("dose", "dose"), categorical="dose")
    assert [len(each.levels) for each in result.design.adjusted] == [5]
    with pytest.raises(decomix.InputError, match="unknown option 'ajust'"):
        function(estimates, *arguments, ajust="dose")


def test_an_annotation_called_cluster_is_not_taken_for_the_clusters():
    analysis = decomix.analyze(estimates_of(fractions(30), cluster=arms(30)), by="cluster", clusters=3)
    (heatmap,) = next(section.figures for section in analysis.sections if section.kind == "clusters")
    assert heatmap.data[heatmap.panels].n_unique() == 3
    assert [heatmap.data[track].n_unique() for track in heatmap.tracks] == [3, 2]


def test_write_takes_one_format_as_analyze_does(tmp_path):
    decomix.analyze(cohort(6, 400).estimates).write(tmp_path, "svg")
    assert list(tmp_path.glob("figures/*.svg"))
