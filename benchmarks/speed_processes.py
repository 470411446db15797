"""Whole runs, from files to files: commands, specs, scripts in Python, R and the app."""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import decomix
import peers
import tables
from decomix.app.server import create_app, remove_expired
from harness import (
    DECOMIX,
    RELEASE,
    ROOT,
    THREADS,
    Row,
    best_in_turns,
    command,
    output,
    released_python,
    seconds_and_megabytes,
    shared,
)

_FLOOR = "import numpy, polars; from pydantic import BaseModel"
_ASKED = ("--assay", "protein", "--scale", "log2-ratio", "--by", "group", "--survival", "days,died")
_IN_PYTHON = """
import sys, tempfile, decomix
with tempfile.TemporaryDirectory() as folder:
    decomix.analyze(sys.argv[1], sample_sheet=sys.argv[2], assay="protein", scale="log2-ratio", by="group",
                    survival="days,died", threads=int(sys.argv[3]), output=folder + "/out")
"""
# Each in a new session, with the matrix already read.
_IN_R = """
x <- as.matrix(read.delim("bulk.tsv", row.names = 1))
lm22 <- as.matrix(read.delim("LM22.txt", row.names = 1))
markers <- with(read.delim("markers.tsv"), split(gene, cell_type))
cat(system.time({})[["elapsed"]])
"""


def beside_release(work: str, *arguments: object, target: float | None, rounds: int, floor: bool = False) -> Row:
    """With `floor`, both are counted above the time that it takes to import polars, NumPy and pydantic."""
    now, before, imports = best_in_turns(
        command(*arguments),
        command(*arguments, python=released_python()),
        partial(output, sys.executable, "-c", _FLOOR),
        rounds=rounds,
    )
    if floor:
        return Row(
            f"{work}, above {imports * 1000:.0f} ms of imports", now - imports, RELEASE, before - imports, target
        )
    return Row(work, now, RELEASE, before, target)


def analysis(folder: Path, samples: int) -> tuple[object, ...]:
    table, sheet = tables.annotated_proteomes(folder, samples)
    return ("analyze", table, "--sample-sheet", sheet, *_ASKED)


def deconvolve_rows(folder: Path) -> Iterator[Row]:
    arguments = ("deconvolve", tables.proteomes(folder), "--assay", "protein")
    yield beside_release("`deconvolve`, 100 proteomes", *arguments, target=1.5, rounds=8, floor=True)


def analyze_rows(folder: Path) -> Iterator[Row]:
    work = "`analyze`, 10,000 proteins, 120 samples"
    yield beside_release(work, *analysis(folder, 120), target=1.5, rounds=3, floor=True)


def figure_rows(folder: Path) -> Iterator[Row]:
    kidney = shared("data/zhang2023_kidney")
    inputs = ("analyze", kidney / "protein.tsv.gz", "--sample-sheet", kidney / "samples.tsv", "--assay", "protein")
    asked = ("--by", "response", "--survival", "os_time,os_status", "--figures", "png,pdf")
    yield beside_release("`analyze --figures png,pdf`, 66 proteomes", *inputs, *asked, target=2, rounds=2)


def plex_rows(folder: Path) -> Iterator[Row]:
    few, many = ((*analysis(folder, plexes * tables.PLEX), "--adjust", "plex") for plexes in (9, 90))
    yield (small := beside_release("`analyze`, 90 samples in 9 plexes", *few, target=1, rounds=2))
    yield (large := beside_release("`analyze`, 900 samples in 90 plexes", *many, target=None, rounds=1))
    now, before = large.ours / small.ours, large.peer_value / small.peer_value
    yield Row("The second as a multiple of the first", now, RELEASE, before, unit="times", limit=10)


def thread_rows(name: str, target: float, rounds: int, folder: Path) -> Iterator[Row]:
    run = partial(command, "run", tables.example_spec(name, folder))
    two, one, before = best_in_turns(
        run(threads=2), run(threads=1), run(threads=1, python=released_python()), rounds=rounds
    )
    yield Row(f"`{name}` on two threads", two, "one thread", one, target)
    yield Row(f"`{name}` on one thread", one, RELEASE, before, 1)


def r_session(folder: Path) -> Callable[[str], str]:
    """Installs the package in `folder`, and gives a function that runs R code there."""
    if not shutil.which("Rscript"):
        raise FileNotFoundError("this benchmark needs R")
    places = {"R_LIBS": str(folder), "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    run = partial(output, cwd=folder, env=os.environ | places)
    run("R", "CMD", "INSTALL", "-l", folder, ROOT / "r")
    return partial(run, "Rscript", "-e")


def in_the_app(table: Path, sheet: Path, folder: Path) -> None:
    """From opening the page to the findings, by a user who needs no time to choose."""
    spaces = {}
    client = create_app(spaces, folder, 80).test_client()
    page = re.search(r'data-address="(.*?)"', client.get("/").text)[1]

    def wait() -> None:
        while client.get(f"{page}state").json["progress"]:
            time.sleep(0.05)

    for card, path in {"table": table, "sheet": sheet}.items():
        client.post(f"{page}add/{card}", query_string={"name": path.name}, data=path.read_bytes())
    for key, value in {"table.assay": "protein", "table.scale": "log2-ratio"}.items():
        client.post(f"{page}choose/{key}", json=[value])
    wait()
    for key, value in {"design.by": "group", "design.time": "days", "design.event": "died"}.items():
        client.post(f"{page}choose/{key}", json=[value])
    client.post(f"{page}run")
    wait()
    found = client.get(f"{page}findings/report.html").status_code == 200
    remove_expired(spaces, float("inf"))
    if not found:
        raise RuntimeError("the app gave no findings")


def one_analysis_rows(folder: Path) -> Iterator[Row]:
    """The same analysis of a small and a large table by each route, beside the command."""
    r = r_session(folder)
    for samples in (20, 500):
        _, table, _, sheet, *_ = arguments = analysis(folder, samples)
        dataset = {"path": table.name, "sample_sheet": sheet.name, "assay": "protein", "scale": "log2-ratio"}
        studies = [
            *({"kind": kind, "by": "group"} for kind in ("groups", "differential")),
            {"kind": "survival", "time": "days", "event": "died"},
            *("clusters", "expression"),
        ]
        (spec := folder / "spec.yaml").write_text(json.dumps({"datasets": {"d": dataset}, "studies": studies}))
        in_r = f"""found <- decomix::analyze("{table.name}", sample_sheet = "{sheet.name}", assay = "protein",
            scale = "log2-ratio", by = "group", survival = c("days", "died"), threads = {THREADS},
            output = tempfile())"""
        routes = {
            "A spec": command("run", spec),
            "A script in Python": partial(output, sys.executable, "-c", _IN_PYTHON, table, sheet, THREADS),
            "A script in R": partial(r, in_r),
            "The app, once it has started": partial(in_the_app, table, sheet, folder),
        }
        by_command, *times = best_in_turns(command(*arguments), *routes.values(), rounds=2)
        for route, seconds in zip(routes, times, strict=True):
            yield Row(f"{route}: the analysis of {samples} proteomes", seconds, "the command", by_command)


def command_and_spec_rows(folder: Path) -> Iterator[Row]:
    table = tables.proteomes(folder)
    estimate = peers.iobrx_script(peers.IOBRX_ESTIMATE.replace("table", "table.dropna()"), table)
    ours, theirs = best_in_turns(command("deconvolve", table, "--assay", "protein"), estimate)
    yield Row("Command line: the default method, 100 proteomes", ours, "iobrx's ESTIMATE in a script", theirs)
    for samples in (100, 1000):
        tables.cohort("sdy420_pbmc", samples).round(4).to_csv(table := folder / "blood.tsv", sep="\t")
        spec = {"datasets": {"d": {"path": table.name, "scale": "log2"}}, "signatures": ["mcpcounter"]}
        (folder / "spec.yaml").write_text(json.dumps(spec | {"methods": ["mcpcounter"]}))
        by_command, by_spec, theirs = best_in_turns(
            command("deconvolve", table, "--method", "mcpcounter", "--scale", "log2"),
            command("run", folder / "spec.yaml"),
            peers.iobrx_script(peers.IOBRX_MCPCOUNTER, table),
        )
        work = f"MCP-counter, {samples:,} samples"
        yield Row(f"Command line: {work}", by_command, "iobrx in a script", theirs)
        yield Row(f"Spec, with its report: {work}", by_spec, "iobrx in a script, with no report", theirs)


def parquet_rows(folder: Path) -> Iterator[Row]:
    table = tables.large_parquet(folder)
    arguments = ("deconvolve", table, "--assay", "rna", "--threads", THREADS, "-o", "cells.tsv")
    taken, peak = min(seconds_and_megabytes(DECOMIX, *arguments) for _ in range(2))
    theirs, their_peak = seconds_and_megabytes("import sys, pandas; pandas.read_parquet(sys.argv[1])", table)
    peer = "pandas, only reading the file"
    yield Row("Command line: the default method, 10,000 transcriptomes in Parquet", taken, peer, theirs)
    yield Row("Peak memory of that run", peak, peer, their_peak, unit="MB")


def r_rows(folder: Path) -> Iterator[Row]:
    r = r_session(folder)
    tables.read("data/newman2015_pbmc/expression.tsv.gz").to_csv(folder / "bulk.tsv", sep="\t")
    decomix.load_signature("mcpcounter").markers.write_csv(folder / "markers.tsv", separator="\t")
    shutil.copyfile(shared("mirror/LM22.txt"), folder / "LM22.txt")
    for name, chosen, peer, code in (
        ("CIBERSORT with LM22", '"cibersort", "LM22"', "its regressions in e1071", peers.R_REGRESSIONS),
        ("MCP-counter", '"mcpcounter"', "its means in base R", peers.R_MEANS),
    ):
        call = f'decomix::deconvolve(x, {chosen}, scale = "linear", threads = {THREADS})'
        ours, theirs = (min(float(r(_IN_R.format(each))) for _ in range(2)) for each in (call, code))
        yield Row(f"R: {name}, 20 arrays", ours, peer, theirs)


def route_rows(folder: Path) -> Iterator[Row]:
    for rows in (command_and_spec_rows, parquet_rows, r_rows):
        yield from rows(folder)
