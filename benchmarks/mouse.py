"""The tables of docs/how-to/mouse.md: `python benchmarks/mouse.py [--write]`."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

import decomix
from decomix.genes.mouse import published_orthologues
from decomix.model.tree import CellTree
from harness import shared
from pages import markdown, rewrite

HUMAN = {
    "Blood, RNA-seq (Finotello)": ("finotello2019_pbmc/expression.tsv.gz", "rna", "linear"),
    "Blood, arrays (Newman)": ("newman2015_pbmc/expression.tsv.gz", "rna", "linear"),
    "Colorectal tumours, RNA-seq (TCGA)": ("tcga_colorectal/expression.tsv.gz", "rna", "linear"),
    "Ovarian tumours, arrays (Jiménez-Sánchez)": ("jimenez2020_ovarian/expression.tsv.gz", "rna", "log2"),
    "Endometrial tumours, TMT (CPTAC)": ("cptac_ucec/protein_log2ratio.tsv.gz", "protein", "log2-ratio"),
    "Kidney tumours, label-free (Zhang)": ("zhang2023_kidney/protein.tsv.gz", "protein", "linear"),
}
CYTOMETRY = {
    "B cell": "B cell",
    "T cell": "T cell",
    "CD8 T cell": "T cell CD8+",
    "NK cell": "NK cell",
    "monocyte": "Monocyte",
    "neutrophil": "Neutrophil",
}
METHODS = (("logmix", None), ("cibersort", "LM22"), ("quantiseq", None))


def correlations(ones: np.ndarray, others: np.ndarray) -> list[float]:
    """For each row that both give in most samples."""
    rows = zip(ones, others, np.isfinite(ones + others), strict=True)
    return [np.corrcoef(one[both], other[both])[0, 1] for one, other, both in rows if both.mean() > 0.5]


def renamed() -> str:
    pairs = published_orthologues().unique("human", keep="first", maintain_order=True)
    rows = []
    for label, (file, assay, scale) in HUMAN.items():
        table = decomix.load_table(shared(f"data/{file}"), assay=assay, scale=scale)
        names = table.genes.replace_strict(pairs["human"], pairs["mouse"], default=None)
        mice = replace(table, genes=names).to_frame().drop_nulls("gene")
        human, mouse = (decomix.deconvolve(each, assay=assay, scale=scale).values for each in (table, mice))
        by_type = correlations(human, mouse)
        both = np.isfinite(human + mouse)
        rows.append((label, np.corrcoef(human[both], mouse[both])[0, 1], np.mean(by_type), min(by_type)))
    return markdown("Cohort | r of all values | Mean r of a type | Lowest", rows)


def against_cytometry() -> str:
    table = decomix.load_table(shared("data/petitprez2020_mouse/expression.tsv.gz"), assay="rna", scale="linear")
    flow = pl.read_csv(shared("data/petitprez2020_mouse/truth.tsv"), separator="\t")
    truth = np.array([flow.filter(cell_type=label).select(table.samples).row(0) for label in CYTOMETRY.values()])
    rows = []
    for method, signature in METHODS:
        result = decomix.deconvolve(table, method, signature)
        values = result.summed(list(CYTOMETRY), CellTree())
        # A type that is zero in every sample follows nothing.
        by_type = np.nan_to_num(correlations(values, truth)).tolist()
        error = np.sqrt(np.mean((values - truth) ** 2))
        rows.append((f"`{method}`, {result.signature}", *by_type, np.mean(by_type), error))
    return markdown(" | ".join(["Method", *CYTOMETRY, "Mean r", "RMSE"]), rows, 2)


if __name__ == "__main__":
    tables = {"renamed": renamed(), "cytometry": against_cytometry()}
    print(*tables.values(), sep="\n\n")
    if "--write" in sys.argv:
        rewrite("how-to/mouse.md", tables)
