import json
import pickle

import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import decomix
from decomix.experiments.execution.store import decode
from decomix.experiments.folder import publishing
from decomix.experiments.jobs import tasks
from decomix.threads import current_context
from experiments import BULK, statuses, write_spec


def test_shared_work_is_one_job_and_planning_computes_nothing(tmp_path):
    spec = write_spec(tmp_path, datasets={"a": BULK, "b": BULK}, studies=["truth", "deconvolve"])
    (tmp_path / "bulk.tsv").write_text("not a table")
    kinds = [job.kind for job in decomix.plan(spec).jobs]
    assert [kinds.count(kind) for kind in ("load", "signature", "deconvolve")] == [1, 1, 2]


def test_a_run_folder_has_its_files_and_reopens_without_its_inputs(tmp_path):
    results = decomix.run(decomix.plan(write_spec(tmp_path)), tmp_path / "out")
    scores = pl.read_csv(tmp_path / "out/scores.tsv", separator="\t", infer_schema_length=None)
    assert scores.columns[:7] == ["study", "dataset", "signature", "method", "metric", "cell_type", "value"]
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert (manifest["format_version"], manifest["spec"]["seed"], len(manifest["inputs"])) == (1, 3, 3)
    for file in tmp_path.glob("*.*"):
        file.unlink()
    (tmp_path / "out").rename(tmp_path / "moved")
    reopened = decomix.open_run(tmp_path / "moved")
    for name in ("scores", "estimates", "jobs", "diagnostics", "leaderboard"):
        assert getattr(reopened, name).equals(getattr(results, name))
    written = [pl.read_parquet(file) for file in (tmp_path / "moved").rglob("*.parquet")]
    for frame in (results.scores, results.estimates, results.totals, *written):
        assert not frame.select(pl.col(pl.Categorical)).width
    assert reopened.figures
    assert all(chart.to_dict() for chart in reopened.figures.values())


def test_a_spec_gives_what_deconvolve_gives(tmp_path):
    options = {"iterations": 300, "chains": 2}
    results = decomix.run(write_spec(tmp_path, methods=[{"name": "bayesdebulk", **options}]), tmp_path / "out")
    direct = decomix.deconvolve(
        tmp_path / "bulk.tsv", "bayesdebulk", tmp_path / "signature.tsv", assay="rna", scale="linear", seed=3, **options
    )
    assert results.estimates["value"].to_list() == direct.values.ravel().tolist()


def test_a_rerun_is_cached_and_a_new_method_computes_only_itself(tmp_path):
    first = decomix.run(write_spec(tmp_path), tmp_path / "out")
    again = decomix.run(write_spec(tmp_path), tmp_path / "out")
    assert again.jobs.filter(pl.col("status") != "cached")["job"].to_list() == ["report"]
    assert again.scores.equals(first.scores)
    more = decomix.run(write_spec(tmp_path, methods=["nnls", "mcpcounter", "cibersort"]), tmp_path / "out")
    computed = more.jobs.filter(status="done")["job"].to_list()
    assert computed == ["deconvolve bulk / mine / cibersort", "score bulk (truth)", "study truth", "report"]


def test_changed_content_is_computed_again_and_a_stale_plan_is_refused(tmp_path):
    plan = decomix.plan(spec := write_spec(tmp_path))
    decomix.run(plan, tmp_path / "out")
    (tmp_path / "bulk.tsv").write_text((tmp_path / "protein.tsv").read_text())
    with pytest.raises(decomix.InputError, match="changed since the plan"):
        decomix.run(plan, tmp_path / "out")
    after = statuses(decomix.run(spec, tmp_path / "out"))
    assert (after["deconvolve bulk / mine / nnls"], after["signature mine"]) == ("done", "cached")


def test_figures_are_saved_on_request(tmp_path):
    results = decomix.run(write_spec(tmp_path, figures=["svg", "png"]), tmp_path / "out")
    for name in results.figures:
        assert (tmp_path / f"out/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "B cell" in (tmp_path / f"out/figures/{name}.svg").read_text()
    assert len(results.figures) == 5


def test_runs_share_a_named_store(tmp_path):
    spec = write_spec(tmp_path, store="shared-store")
    decomix.run(spec, tmp_path / "one")
    assert statuses(decomix.run(spec, tmp_path / "two"))["load bulk"] == "cached"
    assert not (tmp_path / "two/store").exists()


def test_the_limit_of_threads_holds_for_blas_and_for_the_report(tmp_path, monkeypatch):
    seen = {}

    def blas():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def estimate(*arguments, original=tasks.estimate, **options):
        seen["blas"] = blas()
        return original(*arguments, **options)

    monkeypatch.setattr(tasks, "estimate", estimate)
    monkeypatch.setattr(publishing, "write_report", lambda *_, **__: seen.update(report=current_context().threads))
    with threadpool_limits(2, "blas"):
        before = blas()
        decomix.run(write_spec(tmp_path), tmp_path / "out", threads=7)
        assert before <= blas()
    assert seen["report"] == 7
    assert seen["blas"] <= {1}


def test_a_killed_converter_does_not_cost_the_numbers(tmp_path, monkeypatch):
    def die(*arguments, **options):
        raise ChildProcessError("the process that draws figures ended")

    monkeypatch.setattr(publishing, "write_report", die)
    results = decomix.run(write_spec(tmp_path), tmp_path / "out")
    assert results.estimates.height
    assert "the process that draws figures ended" in results.jobs.filter(status="failed")["reason"].item()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_table_that_cannot_be_written_stops_the_run(tmp_path, monkeypatch, threads):
    def refuse(*arguments):
        raise OSError("no space left")

    monkeypatch.setattr(publishing, "_write_tables", refuse)
    with pytest.raises(OSError, match="no space left"):
        decomix.run(write_spec(tmp_path), tmp_path / "out", threads=threads)
    assert not (tmp_path / "out/manifest.json").exists()


def test_threads_change_no_score(tmp_path):
    study = {
        "kind": "simulation",
        "profiles": "mine",
        "samples": 12,
        "replicates": 2,
        "percentages": [50, 100],
        "repeats": 2,
    }
    spec = write_spec(
        tmp_path, methods=["nnls", "cibersort", {"name": "bayesdebulk", "iterations": 100}], studies=["truth", study]
    )
    one, three = (decomix.run(spec, tmp_path / f"out{threads}", threads=threads) for threads in (1, 3))
    assert one.scores.equals(three.scores)
    assert one.leaderboard.equals(three.leaderboard)


def test_a_job_fails_alone_and_is_tried_again(tmp_path):
    (tmp_path / "flaky.py").write_text(
        f"import os\ndef solve(y, signature):\n    if not os.path.exists({str(tmp_path / 'mended')!r}):\n"
        "        raise ZeroDivisionError('no luck')\n    return signature.T @ y\n"
    )
    spec = write_spec(tmp_path, methods=["nnls", {"name": "flaky", "function": "flaky.py:solve"}])
    results = decomix.run(spec, tmp_path / "out")
    assert results.jobs.filter(status="failed")["reason"].to_list() == ["ZeroDivisionError: no luck"]
    assert set(results.scores["method"]) == set(results.estimates["method"]) == {"nnls"}
    assert "flaky.py" in next((tmp_path / "out/logs").iterdir()).read_text()
    (tmp_path / "mended").touch()
    assert set(decomix.run(spec, tmp_path / "out").scores["method"]) == {"nnls", "flaky"}
    assert not list((tmp_path / "out/logs").iterdir())


def test_a_bad_table_fails_alone_unless_it_is_the_only_one(tmp_path):
    (tmp_path / "bad.tsv").write_text("gene\ta\tb\nG000\t1\toops\nG001\t1\t2\n")
    bad = BULK | {"path": "bad.tsv"}
    found = statuses(decomix.run(write_spec(tmp_path, datasets={"bulk": BULK, "bad": bad}), tmp_path / "out"))
    assert [found[job] for job in ("load bad", "deconvolve bad / mine / nnls", "study truth")] == [
        "failed",
        "skipped",
        "done",
    ]
    with pytest.raises(decomix.InputError, match=r"bad\.tsv.*oops"):
        decomix.run(write_spec(tmp_path, datasets={"bad": bad}), tmp_path / "other")
    assert not (tmp_path / "other/report.html").exists()


def test_an_inapplicable_job_is_skipped_with_its_reason_every_time(tmp_path):
    (tmp_path / "markers.tsv").write_text("cell_type\tgene\nB cell\tG000\nCD4 T cell\tG020\n")
    spec = write_spec(tmp_path, signatures=[{"name": "listed", "path": "markers.tsv"}])
    for _ in range(2):
        skipped = decomix.run(spec, tmp_path / "out").jobs.filter(status="skipped")
        assert skipped["job"].to_list() == ["deconvolve bulk / listed / nnls"]
        assert "needs a signature matrix" in skipped["reason"][0]


def test_a_run_touches_only_its_own_files(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "scores.tsv").write_text("mine")
    with pytest.raises(decomix.InputError, match="not a run folder"):
        decomix.run(write_spec(tmp_path), out)
    (out / "scores.tsv").rename(out / "notes.txt")
    decomix.run(write_spec(tmp_path), out)
    edited, *stale = sorted((out / "figures").glob("truth*"))
    edited.write_text("mine")
    (out / "figures/own.svg").write_text("mine")
    decomix.run(write_spec(tmp_path, studies=["deconvolve"]), out)
    assert [path.read_text() for path in (out / "notes.txt", edited, out / "figures/own.svg")] == ["mine"] * 3
    assert stale
    assert not any(path.exists() for path in stale)


def test_a_newer_or_unfinished_run_folder_is_not_misread(tmp_path):
    manifest = decomix.run(write_spec(tmp_path), tmp_path / "out").manifest
    for change, words in (({"format_version": 2}, "newer decomix"), ({"complete": False}, "run it again")):
        (tmp_path / "out/manifest.json").write_text(json.dumps(manifest | change))
        with pytest.raises(decomix.InputError, match=words):
            decomix.open_run(tmp_path / "out")


def test_a_stored_entry_cannot_name_a_function():
    with pytest.raises(pickle.UnpicklingError):
        decode(pickle.dumps(decomix.run))
