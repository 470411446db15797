"""The manual's examples run, its links lead somewhere, and its generated parts are current."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import decomix

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# `sh` and `python` blocks are run; a block with a title is saved under that name; `console` blocks are only shown.
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


# Just above a block that needs a published file. No other block may need one, or depend on such a block.
DOWNLOADS = "<!-- needs downloads -->"


def steps(page, downloads=True):
    text = page.read_text("utf-8")
    blocks = (m for m in BLOCK.finditer(text) if downloads or not text[: m.start()].rstrip().endswith(DOWNLOADS))
    return [block.groups() for block in blocks if block[2] or block[1] in ("sh", "python")]


def write_stand_ins(folder):
    """The files that the manual takes its reader to have: the same simulated tumours in both assays."""
    protein, rna = (
        decomix.simulate_mixtures("tumour", realistic=True, samples=16, assay=assay).table
        for assay in ("protein", "rna")
    )
    logs = np.log2(protein.values)
    replace(protein, values=logs - logs.mean(axis=1, keepdims=True)).to_frame().write_csv(
        folder / "protein.tsv", separator="\t"
    )
    replace(rna, values=np.log2(rna.values)).to_frame().write_csv(folder / "rna.tsv", separator="\t")
    count = len(rna.samples)
    sheet = {
        "MSI": np.resize(["MSI-H", "MSS"], count),
        "days": 90 * np.arange(1, count + 1),
        "died": np.arange(count) % 3 > 0,
    }
    pl.DataFrame({"sample": rna.samples, **sheet}).cast({"died": int}).write_csv(folder / "samples.tsv", separator="\t")
    groups = protein.to_frame().select(
        pl.format("P{}", pl.int_range(10000, 10000 + pl.len())).alias("Protein IDs"),
        pl.col("gene").alias("Gene names"),
        pl.exclude("gene").name.prefix("LFQ intensity "),
        Reverse=None,
    )
    groups.with_columns(pl.col("Protein IDs").alias("Majority protein IDs")).write_csv(
        folder / "proteinGroups.txt", separator="\t"
    )


@pytest.mark.parametrize("page", list(filter(steps, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run_offline(page, tmp_path, monkeypatch):
    run_examples(page, False, tmp_path, monkeypatch)


@pytest.mark.parametrize("page", [page for page in PAGES if steps(page) != steps(page, False)], ids=lambda p: p.stem)
def test_the_examples_with_downloads_run(page, shared, tmp_path, monkeypatch):
    run_examples(page, True, tmp_path, monkeypatch)


def run_examples(page, downloads, tmp_path, monkeypatch):
    if "Rscript" in page.read_text("utf-8") and not shutil.which("Rscript"):
        pytest.skip("needs Rscript")
    write_stand_ins(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    program = []
    for language, title, text in steps(page, downloads):
        if title:
            program.append(f"__import__('pathlib').Path({title!r}).write_text({text!r})")
        elif language == "sh":
            program.append(f"__import__('subprocess').run(['sh', '-ec', {text!r}], check=True)")
        else:
            program.append(text)
    # In a process of its own: an example may register a method.
    done = subprocess.run([sys.executable, "-c", "\n".join(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_files_are_current():
    code = "import runpy; made = runpy.run_path('scripts/generate.py')['generated'](); "
    code += "print(*(path.name for path, text in made.items() if path.read_text('utf-8') != text))"
    stale = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert stale.split() == [], "run python scripts/generate.py"


def test_the_api_page_has_every_export():
    listed = re.findall(r"^::: decomix\.(\w+)$", (ROOT / "docs/reference/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(decomix.__all__)
