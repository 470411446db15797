"""The generator of docs/science/accuracy.md, on one small cohort."""

import importlib
import json
from dataclasses import replace
from pathlib import Path

import pytest

import decomix
from decomix.experiments.jobs import graph
from decomix.references.stored import write_signature


@pytest.fixture
def cohorts(shared, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    module = importlib.import_module("cohorts")
    folder = "../shared/data/hoek2015_pbmc"
    hoek = {"path": f"{folder}/expression.tsv.gz", "truth": f"{folder}/truth.tsv", "assay": "rna", "scale": "linear"}
    spec = {
        "version": 2,
        "datasets": {"first": hoek, "second": hoek},
        "signatures": ["immune-rna"],
        "methods": ["logmix", "nnls"],
        "studies": [{"kind": "truth", "name": "blood"}],
    }
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    monkeypatch.setitem(module.SPECS, "small", tmp_path / "spec.yaml")
    return module


def test_a_figure_is_that_of_the_plain_spec(cohorts, tmp_path):
    board = decomix.run(cohorts.located("small"), tmp_path / "plain").leaderboard
    scores = cohorts.Runner(tmp_path).scores("small")
    assert len(board) == 3
    for method, value in board.select("method", "value").rows():
        assert scores.mean(method)[0] == pytest.approx(value, abs=1e-5)


def test_a_signature_of_its_own_reaches_one_method_on_one_dataset(cohorts, tmp_path):
    signature = decomix.load_signature("immune-rna")
    write_signature(replace(signature, cell_types=signature.cell_types[::-1]), tmp_path / "mislabelled.json")
    scores = cohorts.Runner(tmp_path, {"second": tmp_path / "mislabelled.json"}).scores("small")
    assert scores.mean("logmix", dataset="second")[0] < 0.5 < scores.mean("logmix", dataset="first")[0]
    assert scores.mean("nnls", dataset="second") == scores.mean("nnls", dataset="first")


def test_peers_outlast_a_change_of_code_only_on_request(cohorts, tmp_path, monkeypatch):
    def computed(version, reuse_peers):
        monkeypatch.setattr(graph, "code_version", lambda: version)
        cohorts.Runner(tmp_path, reuse_peers=reuse_peers).scores("small")
        jobs = decomix.open_run(tmp_path / "small").jobs.filter(kind="deconvolve", status="done")
        return {name.split(" / ")[-1] for name in jobs["job"]}

    assert computed("first", True) == {"logmix", "nnls"}
    assert computed("second", True) == {"logmix"}
    assert computed("third", False) == {"logmix", "nnls"}
    monkeypatch.setattr(cohorts, "file_hash", lambda path: "the built-in signature has changed")
    assert computed("fourth", True) == {"logmix", "nnls"}
