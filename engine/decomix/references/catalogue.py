"""The signatures that have a name. Adding one is an entry of `_ENTRIES`, and its papers in analysis/references.toml."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from decomix.model.reference import Reference
from decomix.model.vocabulary import Assay
from decomix.references import builtin, published
from decomix.resources.downloads import RESOURCES


@dataclass(frozen=True)
class NamedSignature:
    name: str
    assay: Assay | None
    # One line for `decomix signature list`.
    summary: str
    terms: str
    # Called with whether whole-genome profiles are wanted too.
    loader: Callable[[bool], Reference]
    # As `Reference.counts`.
    counts: Literal["reads", "none"] | None = None
    built_in: bool = False

    def load(self, genome: bool) -> Reference:
        return replace(
            self.loader(genome), name=self.name, catalogue_name=self.name, assay=self.assay, counts=self.counts
        )


def _built_in(
    name: str,
    assay: Assay | None,
    summary: str,
    terms: str,
    read: Callable[[str], Reference] = builtin.read_built,
    counts: Literal["reads", "none"] | None = None,
) -> NamedSignature:
    return NamedSignature(name, assay, summary, f"built in; {terms}", lambda _: read(name), counts, built_in=True)


def _published(
    name: str, assay: Assay | None, summary: str, file: str, read: Callable[[str, bool], Reference] = published.table
) -> NamedSignature:
    """Published profiles hold TPM or its like, and so do not grow with gene length."""
    return NamedSignature(name, assay, summary, RESOURCES[file].terms, partial(read, file), counts="none")


_ENTRIES = (
    _built_in(
        builtin.BLOOD["protein"],
        "protein",
        "9 blood cell types, from the proteomes of sorted cells (Rieckmann 2017, PXD004352)",
        "cite Rieckmann et al. 2017",
    ),
    _built_in(
        builtin.BLOOD["rna"],
        "rna",
        "6 blood cell types, from RNA-seq of sorted cells (Linsley 2014, GSE60424) and 10x Genomics' pbmc3k",
        "cite Linsley et al. 2014 and 10x Genomics",
        counts="reads",
    ),
    _built_in(
        builtin.TUMOUR,
        None,
        "12 malignant, stromal and immune cell types of solid tissue, for protein or RNA, trained on many studies",
        "docs/science/logmix.md lists the studies to cite",
    ),
    _built_in(
        "tme-markers",
        None,
        "Well-known markers of immune, stromal, endothelial and epithelial cells (model-labelled)",
        "MIT",
        builtin.read_listed,
        counts="none",
    ),
    _published("LM22", "rna", "22 immune cell types, from microarrays (CIBERSORT)", "LM22.txt"),
    _published("PBMC", "rna", "8 blood cell types, from single-cell RNA", "PBMC.txt"),
    _published("AML", "rna", "14 leukaemic and normal cell types, from single-cell RNA", "AML.txt", published.aml),
    _published("LM7c", "protein", "7 immune cell types, from the proteomes of sorted cells", "LM7c.txt"),
    _published(
        "LM9",
        "protein",
        "9 immune cell types, from standardised proteomes: a source of markers only",
        "LM9.txt",
        published.standardised_table,
    ),
    _published("Matrisome", None, "6 classes of extracellular matrix genes, as memberships", "Matrisome.txt"),
    _published(
        "mcpcounter", "rna", "Markers of 10 immune and stromal populations (MCP-counter)", "mcpcounter_genes.txt"
    ),
    _published(
        "xcell",
        "rna",
        "489 gene sets for 64 cell types, with their calibration (xCell)",
        "xCell.data.rda",
        published.xcell,
    ),
    _published(
        "estimate", "rna", "141 stromal and 141 immune genes (ESTIMATE)", "estimate_genes.rds", published.estimate
    ),
    _published(
        "TIL10",
        "rna",
        "10 immune cell types, from RNA-seq of sorted cells, with their RNA content (quanTIseq)",
        "TIL10_signature.txt",
        published.til10,
    ),
    *(
        _published(name, "rna", f"{summary}, with whole-genome profiles (EPIC)", f"{name}.rda", published.epic)
        for name, summary in (("TRef", "7 immune and stromal cell types of tumours"), ("BRef", "6 cell types of blood"))
    ),
    *(
        _published(
            f"instaprism-{cancer.lower()}",
            "rna",
            f"{summary} ({study}, as prepared for InstaPrism)",
            f"{cancer}_refPhi.RDS",
            published.instaprism,
        )
        for cancer, summary, study in (
            ("BRCA", "76 states of 8 cell types in breast cancer", "Wu 2021"),
            ("LUAD", "77 states of 13 cell types in lung adenocarcinoma", "Xing 2021"),
            ("RCC", "106 states of 11 cell types in kidney cancer", "Li 2022"),
            ("SKCM", "23 states of 8 cell types in melanoma", "Tirosh 2016"),
        )
    ),
)
SIGNATURES = {entry.name: entry for entry in sorted(_ENTRIES, key=lambda entry: entry.name)}


def find_named(name: str) -> NamedSignature | None:
    """The signature of this name, in any letter case."""
    return next((entry for entry in _ENTRIES if entry.name.lower() == name.lower()), None)
