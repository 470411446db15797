import json
import re
import subprocess
import sys
from typing import get_args

import polars as pl
import pytest
from click.testing import CliRunner

import decomix
from decomix.cli import main
from decomix.methods.base import METHODS
from decomix.model.vocabulary import DeclaredScale
from experiments import BULK, SAMPLES, TYPES, write_inputs, write_spec

DECONVOLVE = "deconvolve bulk.tsv --signature signature.tsv --scale linear"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def test_deconvolve_writes_what_python_returns_with_diagnostics_and_a_figure(cli, tmp_path):
    assert (
        cli(f"{DECONVOLVE} -o out.tsv --method cibersort --set permutations=20 --threads 1 --figure f.svg").exit_code
        == 0
    )
    written = pl.read_csv("out.tsv", separator="\t")
    assert (written.columns, written["cell_type"].to_list()) == (["cell_type", *SAMPLES], TYPES)
    assert written.equals(decomix.deconvolve("bulk.tsv", "cibersort", "signature.tsv", scale="linear").estimates)
    assert pl.read_csv("out.diagnostics.tsv", separator="\t")["p_value"].max() < 0.1
    assert "monocyte" in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o out.tsv --method nnsl", "did you mean 'nnls'"),
        ("-o out.tsv --method cibersort --set permutation=5", "did you mean 'permutations'"),
        ("-o out.tsv --method cibersort --set permutations", "OPTION=VALUE"),
        ("-o bulk.tsv", "would overwrite the input"),
        ("-o signature.tsv", "would overwrite the input"),
        ("-o out.tsv --figure f.doc", "f.doc"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, tmp_path, arguments, words):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(f"{DECONVOLVE} {arguments}")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_another_method_leaves_no_stale_intervals(cli, tmp_path):
    cli(f"{DECONVOLVE} -o out.tsv")
    (tmp_path / "out.upper.tsv").write_text("edited")
    assert (tmp_path / "out.lower.tsv").exists()
    cli(f"{DECONVOLVE} -o out.tsv --method MCPcounter --assay RNA")
    assert not (tmp_path / "out.lower.tsv").exists()
    assert (tmp_path / "out.upper.tsv").read_text() == "edited"
    assert json.loads((tmp_path / "out.about.json").read_text())["kind"] == "score"


def test_run_exits_with_0_1_or_2(cli, tmp_path):
    write_spec(tmp_path)
    assert "deconvolve bulk / mine / nnls" in cli("plan spec.yaml").stdout
    assert cli("run spec.yaml").exit_code == 0
    assert (tmp_path / "runs/experiment/report.html").exists()
    write_spec(tmp_path, datasets={"bulk": BULK, "wrong": BULK | {"scale": "log2"}})
    failed = cli("run spec.yaml")
    assert (failed.exit_code, "failed: load wrong" in failed.stderr) == (1, True)
    assert cli("run absent.yaml").exit_code == 2


def test_simulated_files_can_be_deconvolved(cli):
    assert cli("simulate sorted.tsv --labels samples.tsv --scale linear --samples 8 -o made").exit_code == 0
    found = decomix.deconvolve("made/mixtures.tsv", "nnls", "signature.tsv", scale="linear").values
    assert abs(found - pl.read_csv("made/truth.tsv", separator="\t").drop("cell_type").to_numpy()).max() < 0.1
    assert cli("simulate sorted.tsv --labels samples.tsv --scale linear --samples 0 -o made").exit_code == 2


@pytest.mark.parametrize(
    "command",
    [
        "deconvolve whole.tsv --assay rna --signature signature.tsv --missing mean -o out.tsv",
        "analyze whole.tsv --assay rna --signature signature.tsv --missing mean -o out",
        "simulate whole.tsv --assay rna --labels samples.tsv -o out",
        "signature build whole.tsv --assay rna --labels samples.tsv -o out.json",
        "run spec.yaml",
    ],
)
def test_a_command_prints_its_result_then_warnings_then_guesses(cli, tmp_path, command):
    pl.read_csv("sorted.tsv", separator="\t").write_csv("whole.tsv", separator="\t", float_precision=0)
    write_spec(tmp_path, datasets={"bulk": {"path": "whole.tsv", "assay": "rna"}}, studies=["deconvolve"])
    quiet = cli(command).output.splitlines()
    verbose = cli(f"{command} --verbose").output.splitlines()
    marks = "".join(line[0] if re.match("(Warning|Guess|Note): ", line) else "r" for line in verbose)
    assert re.fullmatch("r+W*G*N*", marks), verbose
    assert ("G" in marks, "N" in marks) == (True, True), verbose
    assert len(quiet) == len(marks.rstrip("N"))


def test_the_command_and_the_schema_offer_every_scale(cli):
    for scale in get_args(DeclaredScale):
        assert f'"{scale}"' in cli("schema").stdout
    assert "|".join(get_args(DeclaredScale)) in cli("deconvolve --help").stdout


def test_every_export_is_there():
    assert all(getattr(decomix, name) for name in decomix.__all__)
    assert {"deconvolve", "plan", "run", "__version__"} <= set(dir(decomix))


def test_methods_lists_the_registry(cli):
    assert [line.split()[0] for line in cli("methods").stdout.splitlines()[1:]] == list(METHODS)
    assert "burn_in" in cli("methods bayesdebulk").stdout


def test_help_loads_no_heavy_library():
    code = "import sys; from decomix.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "deconvolve" in words
    assert not {"polars", "numpy", "pydantic", "altair"} & set(words)


def test_a_missing_r_package_is_an_error_and_no_path(tmp_path, monkeypatch):
    monkeypatch.setattr("decomix.cli.r_package._FOLDER", tmp_path)
    run = CliRunner().invoke(main, ["r-package"])
    assert (run.exit_code, run.stdout) == (2, "") and "install the folder `r`" in run.stderr
