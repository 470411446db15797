"""Which signature a method gets when none is named."""

from collections.abc import Mapping

from decomix.errors import InputError, Question
from decomix.model.dataset import Dataset
from decomix.model.vocabulary import Assay
from decomix.references.blood import is_all_blood
from decomix.references.builtin import BLOOD, TUMOUR


def signature_for(dataset: Dataset, own: str | Mapping[Assay, str] | None, exact_genes: bool) -> str:
    """The method's `own`, where it has one for this assay, and otherwise the built-in one that suits the data."""
    if isinstance(own, str):
        return own
    assay = dataset.tables[0].assay
    return own[assay] if own and assay and assay in own else default_signature(dataset, exact_genes)


def default_signature(dataset: Dataset, exact_genes: bool = False) -> str:
    """The blood signature of the assay if every sample is blood, and otherwise `tumour`.

    Ratios cannot show the difference, and only `tumour` serves both assays of a joint fit.
    """
    for table in dataset.tables:
        if table.assay is None:
            raise Question(
                f"{table.source}: its values do not show whether it holds RNA or protein, which the default signature "
                "depends on; give `assay` (--assay) as rna or protein, or a `signature`",
                "assay",
                ("rna", "protein"),
            )
        if table.assay not in BLOOD:
            raise InputError(f"there is no built-in signature for the assay {table.assay!r}; give a `signature`")
    assays = {table.assay for table in dataset.tables}
    if len(assays) > 1 or not all(is_all_blood(table, exact_genes) for table in dataset.tables):
        return TUMOUR
    return BLOOD[assays.pop()]
