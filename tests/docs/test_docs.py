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
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
# `sh` and `python` blocks are run; a block with a title is saved under that name; `console` blocks are only shown.
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def steps(page):
    blocks = BLOCK.finditer(page.read_text("utf-8"))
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
        "age": 50 + np.arange(count) * 7 % 23,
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


def write_tmt_cohort(folder):
    """Three plexes of nine tumours and a pool, a sheet of their channels, and cBioPortal's sheet of the patients."""
    table = decomix.simulate_mixtures("tumour", realistic=True, samples=27, assay="protein").table
    genes, generator = table.to_frame()["gene"], np.random.default_rng(0)
    report = {"Protein IDs": [f"P{10000 + number}" for number in range(len(genes))], "Gene names": genes}
    channels = ["plex,channel,PATIENT_ID"]
    clinical = ["#Patient\tSubtype\tStatus\tMonths", "PATIENT_ID\tSUBTYPE\tOS_STATUS\tOS_MONTHS"]
    for plex, numbers in zip(("setA", "setB", "setC"), np.arange(27).reshape(3, 9), strict=True):
        values = np.column_stack([table.values[:, numbers], table.values.mean(axis=1)])
        values *= generator.lognormal(5, 0.6, (len(genes), 1))
        report |= {f"Reporter intensity corrected {at} {plex}": column for at, column in enumerate(values.T, 1)}
        for channel, number in enumerate(numbers, 1):
            channels.append(f"{plex},{channel},P{number + 1:02}")
            status = "1:DECEASED" if number % 3 else "0:LIVING"
            clinical.append(f"P{number + 1:02}\t{('Basal', 'Luminal')[number % 2]}\t{status}\t{number * 7 % 31 + 1.5}")
    (folder / "tmt").mkdir()
    pl.DataFrame(report).write_csv(folder / "tmt/proteinGroups.txt", separator="\t")
    (folder / "channels.csv").write_text("\n".join(channels) + "\n")
    (folder / "data_clinical_patient.txt").write_text("\n".join(clinical) + "\n")


def write_atlas(folder):
    """Counts of single cells in `raw`, their logarithms in `X`, and the columns that CELLxGENE has."""
    anndata, sparse = pytest.importorskip("anndata"), pytest.importorskip("scipy.sparse")
    signature = decomix.load_signature("tumour")
    labels = {"tumour or parenchyma": "malignant cell", "CD8 T cell": "CD8-positive, alpha-beta T cell"}
    labels |= {name: name for name in ("fibroblast", "endothelial cell", "macrophage", "B cell")}
    means = signature.matrix.means[:, [signature.cell_types.index(name) for name in labels]]
    counts = np.random.default_rng(0).poisson(np.repeat(1000 * (means / means.sum(axis=0)).T, 60, axis=0))
    cells = anndata.AnnData(
        sparse.csr_matrix(counts.astype("float32")),
        obs={"cell_type": np.repeat(list(labels.values()), 60), "donor_id": np.resize(["a", "b", "c"], len(counts))},
        var={"feature_name": signature.matrix.genes.to_list()},
    )
    cells.var_names = [f"ENSG9{number:010}" for number in range(cells.n_vars)]
    cells.raw = cells.copy()
    cells.X = cells.X.log1p()
    cells.write_h5ad(folder / "atlas.h5ad")


@pytest.mark.parametrize("page", list(filter(steps, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run_offline(page, tmp_path, monkeypatch):
    if "Rscript" in page.read_text("utf-8") and not shutil.which("Rscript"):
        pytest.skip("needs Rscript")
    write_stand_ins(tmp_path)
    for name, write in ("tmt/proteinGroups.txt", write_tmt_cohort), ("atlas.h5ad", write_atlas):
        if name in page.read_text("utf-8"):
            write(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", PATH)
    program = []
    for language, title, text in steps(page):
        if title:
            program.append(f"__import__('pathlib').Path({title!r}).write_text({text!r})")
        elif language == "sh":
            program.append(f"__import__('subprocess').run(['sh', '-ec', {text!r}], check=True)")
        else:
            program.append(text)
    # In a process of its own: an example may register a method.
    done = subprocess.run([sys.executable, "-c", "\n".join(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs Rscript")
def test_the_examples_in_r_run(tmp_path):
    write_stand_ins(tmp_path)
    write_atlas(tmp_path)
    blocks = BLOCK.findall((ROOT / "docs/how-to/r.md").read_text("utf-8"))
    (tmp_path / "page.R").write_text("\n".join(text for language, _, text in blocks if language == "r"))
    variables = os.environ | {"PATH": PATH, "R_LIBS": str(tmp_path)}
    for words in ["sh", "-c", 'R CMD INSTALL -l . "$(decomix r-package)"'], ["Rscript", "page.R"]:
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    fractions = pl.read_csv(tmp_path / "fractions.csv", null_values="NA")
    assert "malignant cell" in fractions[:, 0]
    assert fractions[:, 1:].sum().row(0) == pytest.approx([1] * 16)


def test_the_pages_that_the_source_names_exist():
    files = [ROOT / "CHANGELOG.md", *(ROOT / "engine").rglob("*.py"), *(ROOT / "spec").glob("*.yaml")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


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
