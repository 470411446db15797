"""Plug-ins as users reach them: through a spec and the command line."""

import sys

import polars as pl
import pytest
import yaml
from click.testing import CliRunner

import decomix
from decomix.cli import main
from plugins.mixing import write, write_tables

SOUND = """
    import numpy as np
    def f(y, signature, floor=0):
        amounts = np.linalg.lstsq(signature, y)[0].clip(floor)
        return amounts / amounts.sum(axis=0)
    def unsound(y, signature):
        return np.random.default_rng().random((signature.shape[1], y.shape[1]))
"""


def spec(folder, **keys):
    write(folder / "spec.yaml", yaml.safe_dump(write_tables(folder) | keys))
    return folder / "spec.yaml"


def statuses(results, kind):
    return dict(results.jobs.filter(kind=kind).select(pl.col("job").str.split(" ").list.last(), "status").iter_rows())


def test_editing_a_plugin_recomputes_it_alone(tmp_path):
    write(tmp_path / "mine.py", SOUND)
    path = spec(tmp_path, methods=["nnls", {"name": "mine", "function": "mine.py:f", "returns": "share", "floor": 0}])
    for edit, expected in [("", ("done", "done")), ("", ("cached", "cached")), ("    # edited", ("cached", "done"))]:
        write(tmp_path / "mine.py", SOUND + edit)
        assert statuses(decomix.run(path, tmp_path / "out"), "deconvolve") == dict(
            zip(("nnls", "mine"), expected, strict=True)
        )


def test_a_failing_command_fails_its_own_job_and_leaves_its_log(tmp_path):
    failing = {"name": "broken", "command": [sys.executable, "-c", "print('last words'); raise SystemExit(4)"]}
    results = decomix.run(spec(tmp_path, methods=["nnls", failing]), tmp_path / "out")
    assert statuses(results, "deconvolve") == {"nnls": "done", "broken": "failed"}
    assert [log.read_text().strip() for log in (tmp_path / "out/logs").iterdir()] == ["last words"]
    assert "ended with status 4" in results.report.read_text(encoding="utf-8")


def test_a_study_takes_a_plugin_metric_and_a_plugin_dataset(tmp_path):
    source = """
        def worst(a, b, plus): return abs(a - b).max() + plus
        def load(spec_dir): return spec_dir / "data/table.tsv"
    """
    write(tmp_path / "own.py", source)
    path = spec(
        tmp_path,
        datasets={"mixed": {"function": "own:load", "truth": "data/truth.tsv", "scale": "linear", "exact_genes": True}},
        methods=["nnls"],
        metrics=[{"name": "worst", "function": "own:worst", "higher_is_better": False, "plus": 5}],
        studies=[{"kind": "truth", "metrics": ["worst"]}],
    )
    scores = decomix.run(path, tmp_path / "out").scores
    assert scores["value"].to_list() == pytest.approx([5] * 7)


def test_plan_runs_no_plugin(tmp_path):
    write(tmp_path / "own.py", "raise SystemExit('it ran')\ndef f(): ...")
    path = spec(
        tmp_path,
        datasets={"mixed": {"function": "own:f", "truth": "data/truth.tsv", "exact_genes": True}},
        methods=[{"name": "mine", "function": "own:f"}],
        metrics=[{"name": "worst", "function": "own:f"}],
        studies=[{"kind": "truth", "metrics": ["worst"]}],
    )
    assert {"load", "deconvolve"} <= {job.kind for job in decomix.plan(path).jobs}


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("nnls", 0, "nnls: 9 of 9"),
        ("mine.py:f --returns share --set floor=0", 0, "mine.py:f: 9 of 9"),
        ("mine:unsound", 1, "FAIL  known mixture"),
        ("mine.py:f --set flor=0", 1, "unexpected keyword argument 'flor'"),
        ("spec.yaml", 0, "mine: 9 of 9"),
        ("spec.yaml nnls", 0, "nnls: 9 of 9"),
        ("spec.yaml mien", 2, "did you mean 'mine'"),
        ("spec.yaml --returns share", 2, "plain function"),
        ("mine.py:g", 2, "unknown function 'g'"),
        ("mine.py", 2, "file.py:function"),
        ("mine.py:f --needs scale=log3", 2, "needs.scale"),
    ],
)
def test_check(tmp_path, monkeypatch, arguments, status, said):
    write(tmp_path / "mine.py", SOUND)
    spec(tmp_path, methods=["nnls", {"name": "mine", "function": "mine.py:f", "returns": "share"}])
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["check", *arguments.split()])
    assert (result.exit_code, said in result.output) == (status, True), result.output
