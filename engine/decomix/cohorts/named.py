"""Cohorts that load by name. A plug-in adds its own with `cohort`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from decomix.cohorts.endometrial import endometrial
from decomix.data.annotating import annotate
from decomix.data.load import load_table
from decomix.data.truth import load_composition
from decomix.errors import NotApplicable
from decomix.model.dataset import Composition
from decomix.model.options import TableOptions
from decomix.model.table import Table
from decomix.model.vocabulary import Assay, Scale
from decomix.registry import Registry, summary_of
from decomix.resources.downloads import fetch
from decomix.resources.frames import r_frame

# Returns anything that `load_table` or `load_composition` takes.
Loader = Callable[[], Any]


@dataclass(frozen=True)
class Cohort:
    name: str
    load: Loader
    assay: Assay | None
    scale: Scale | None
    truth: Loader | None
    summary: str


COHORTS: Registry[Cohort] = Registry("cohort", __name__, group="decomix.cohorts")


def cohort(
    name: str, *, assay: Assay | None = None, scale: Scale | None = None, truth: Loader | None = None
) -> Callable[[Loader], Loader]:
    """Register a function that returns a path, frame or Table. The first line of its docstring is its summary.

    Args:
        name: What a spec calls it.
        assay: What was measured.
        scale: The scale of its values.
        truth: A function that returns its measured composition, in cells.
    """

    def register(load: Loader) -> Loader:
        COHORTS.declare(load, name, Cohort(name, load, assay, scale, truth, summary_of(load)))
        return load

    return register


def load_cohort(name: str, options: TableOptions | None = None) -> Table:
    known = COHORTS[name]
    options = options or TableOptions()
    declared = options.model_copy(update={"assay": options.assay or known.assay, "scale": options.scale or known.scale})
    return replace(load_table(known.load(), declared), source=name)


def cohort_truth(name: str) -> Composition:
    if (truth := COHORTS[name].truth) is None:
        raise NotApplicable(f"the cohort {name} has no measured composition")
    return replace(load_composition(truth()), source=name)


@cohort("newman", assay="rna", scale="linear", truth=lambda: r_frame("pbmc_data_mix.rda", "pi", "sample"))
def _newman() -> pl.DataFrame:
    """20 blood samples on microarrays, with flow cytometry (Newman 2015)."""
    return r_frame("pbmc_data_mix.rda", "data.mix", "gene")


@cohort("sdy420", assay="rna", scale="log2", truth=lambda: r_frame("sdy420.rds", "fcs", "cell_type"))
def _sdy420() -> pl.DataFrame:
    """104 blood samples on microarrays, with mass cytometry of nested cell types (ImmPort SDY420)."""
    return r_frame("sdy420.rds", "expr", "gene")


@cohort("linsley", assay="rna", scale="linear")
def _linsley() -> Table:
    """Six sorted immune cell types and whole blood, as normalised RNA-seq counts (Linsley 2014)."""
    counts = fetch("GSE60424_GEOSubmit_FC1to11_normalized_counts.txt.gz")
    table = load_table(counts, TableOptions(scale="linear", exact_genes=True))
    donor = pl.col("donorid:ch1")
    disease = pl.col("diseasestatus:ch1")
    # Each patient with multiple sclerosis gave blood before and after treatment, under two donor numbers.
    patient = donor.min().over("age:ch1", "gender:ch1", disease.str.starts_with("MS "))
    sheet = pl.read_csv(fetch("GSE60424_pheno.csv").read_bytes(), infer_schema=False).select(
        sample="title",
        cell_type="celltype:ch1",
        donor=pl.when(disease.str.starts_with("MS ")).then(patient).otherwise(donor),
        disease=disease,
    )
    return annotate(table, sheet, what="GSE60424").stating(counts="reads")


@cohort("ucec-protein", assay="protein", scale="log2-ratio", truth=lambda: endometrial("truth"))
def _ucec_protein() -> Path | pl.DataFrame:
    """95 endometrial tumours and 49 normals by TMT, with the study's purity, leukocytes and stroma."""
    return endometrial("protein")


@cohort("ucec-rna", assay="rna", scale="log2", truth=lambda: endometrial("truth"))
def _ucec_rna() -> Path | pl.DataFrame:
    """The same tumours, and 14 normals, by RNA-seq."""
    return endometrial("rna")
