"""Rebuild the built-in signatures from the recipes beside this file: `python signatures/build.py [FOLDER]`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import polars as pl
import yaml
from scipy.sparse import csr_matrix
from train import Material, train

from decomix.cohorts.named import load_cohort
from decomix.data.load import load_table
from decomix.model.names import positions
from decomix.model.options import TableOptions
from decomix.model.reference import Profiles, Reference
from decomix.references.build.builder import build_signature
from decomix.references.build.options import BuildOptions
from decomix.references.stored import FOLDER, write_signature
from decomix.resources.frames import read_r
from decomix.writing import write_table
from studies import INPUTS, aliases, hgnc_table

RECIPES = Path(__file__).resolve().parent


def recipe(name: str) -> dict[str, Any]:
    return dict(yaml.safe_load((RECIPES / f"{name}.yaml").read_text("utf-8")))


def leukocyte_genes() -> list[str]:
    lines = (RECIPES / "leukocyte_genes.txt").read_text("utf-8").splitlines()
    return [gene for line in lines if not line.startswith("#") for gene in line.split()]


def single_cells(platform: dict[str, Any]) -> anndata.AnnData:
    """Seurat published log(1 + counts in 10,000), which each cell's total turns back into counts."""
    (matrix,) = read_r(platform["matrix"]).values()
    (cells,) = read_r(platform["cells"]).values()
    totals = np.repeat(cells["nCount_RNA"].to_numpy(), np.diff(matrix.p))
    counts = csr_matrix((np.rint(np.expm1(matrix.x) * totals / 1e4), matrix.i, matrix.p), shape=matrix.Dim[::-1])
    data = anndata.AnnData(counts)
    data.var_names, data.obs_names = (list(map(str, names)) for names in matrix.Dimnames)
    data.obs["cell_type"] = cells["classified"].astype(str).map(platform["labels"]).to_numpy()
    return data


def toward_platform(signature: Reference, platform: dict[str, Any], weight: float) -> Reference:
    """Move each gene's overall level toward another platform's, leaving the contrasts between types alone."""
    other = build_signature(single_cells(platform))
    assert other.genome and signature.matrix and signature.anchors
    theirs = (other.genome.means / other.genome.means.sum(axis=0) * 1e6).sum(axis=1)
    columns = [signature.cell_types.index(cell_type) for cell_type in other.cell_types]

    def difference(profiles: Profiles, genes: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        ours = profiles.means[:, columns].sum(axis=1)
        rows = positions(profiles.genes, genes)
        # A gene that the shared types hardly express, such as a neutrophil's, shows nothing about the platform.
        return np.log((theirs[rows] + 2) / (ours + 2)), np.where(rows < 0, 0, ours / (ours + 20))

    parts = {"matrix": signature.matrix, "anchors": signature.anchors}
    differences = {name: difference(profiles, other.genome.genes) for name, profiles in parts.items()}
    usual = np.median(np.concatenate([logs[trust > 0] for logs, trust in differences.values()]))
    for name, (logs, trust) in differences.items():
        factor = np.exp(weight * trust * (logs - usual))[:, None]
        old = parts[name]
        arrays = (None if array is None else array * factor for array in (old.deviations, old.drift))
        parts[name] = Profiles(old.genes, old.means * factor, *arrays)
    return replace(signature, matrix=parts["matrix"], anchors=parts["anchors"])


def built(name: str, markers: int | None = None, platform_weight: float = 0.5) -> Reference:
    steps = recipe(name)
    if "cohort" in steps:
        table = load_cohort(steps["cohort"])
        table = table.take_genes(np.flatnonzero(table.values.any(axis=1)))
    else:
        reading = TableOptions(**steps["reading"], sample_sheet=INPUTS / steps["samples"])
        table = load_table(INPUTS / steps["table"], reading)
    if steps.get("protein_coding"):
        coding = pl.Series(hgnc_table().query("locus_group == 'protein-coding gene'").symbol.tolist())
        table = table.take_genes(np.flatnonzero(table.genes.is_in(coding.implode())))
    if "without_genes" in steps:
        table = table.take_genes(np.flatnonzero(~table.genes.str.contains(steps["without_genes"])))
    labels = (
        table.sample_sheet.filter(
            True, *(pl.col(column) != value for column, value in steps.get("without", {}).items())
        )
        .select(
            "sample",
            cell_type=pl.col(steps["label_column"]).replace_strict(steps["labels"], default=None),
            donor=steps["donor_column"],
        )
        .drop_nulls()
        .sort(pl.col("cell_type").cast(pl.Enum(list(steps["labels"].values()))), maintain_order=True)
    )
    table = table.take_samples([table.samples.index(sample) for sample in labels["sample"]])
    markers = markers or steps.get("markers")
    options = BuildOptions(include=tuple(leukocyte_genes()), content=steps.get("content"), markers=markers)
    signature = build_signature(table, labels, options, name=name)
    if "second_platform" in steps:
        signature = toward_platform(signature, steps["second_platform"], platform_weight)
    provenance = {key: steps[key] for key in ("accession", "credit")} | dict(signature.provenance or {})
    # Only statistics of the chosen genes ship, not the whole-genome profiles.
    assert signature.matrix is not None
    flags = {"leukocytes only": signature.matrix.genes.is_in(leukocyte_genes()).to_numpy().astype(float)}
    signature = replace(signature, matrix=replace(signature.matrix, annotations=flags))
    typical = np.array([steps.get("typical", {}).get(cell_type, 1.0) for cell_type in signature.cell_types])
    signature = replace(signature, genome=None, cell_sums=None, typical=typical / typical.sum())
    return replace(signature, provenance=provenance, aliases=aliases(signature.genes), notes=())


def marker_list() -> pl.DataFrame:
    rows = [(cell_type, gene) for cell_type, genes in recipe("tme-markers").items() for gene in genes.split()]
    markers = pl.DataFrame(rows, schema=["cell_type", "gene"], orient="row")
    known = aliases(markers["gene"]).group_by("gene").agg(aliases=pl.col("alias").str.join(" "))
    return markers.join(known, on="gene", how="left", maintain_order="left")


def main(folder: Path) -> None:
    for name in ("immune-protein", "immune-rna"):
        write_signature(built(name), folder / f"{name}.json")
    write_signature(train(Material(recipe("tumour"))), folder / "tumour.json")
    write_table(marker_list(), folder / "tme-markers.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
    if not sys.argv[1:]:  # In a new process, which reads the signatures that were just written.
        subprocess.run([sys.executable, RECIPES / "mouse.py"], check=True)
