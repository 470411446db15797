"""Whether a table is of blood or of solid tissue, by the genes of the built-in signature for tissue."""

from decomix.errors import InputError
from decomix.inference.blood import is_blood
from decomix.model.table import Table
from decomix.references.builtin import TUMOUR
from decomix.references.load import find_reference
from decomix.references.matching import match_genes


def is_all_blood(table: Table, exact_genes: bool) -> bool:
    if table.scale == "log2-ratio" or table.holds_ranks:
        return False
    reference = find_reference(TUMOUR, exact_genes=exact_genes)
    try:
        return is_blood(match_genes(table, reference, exact_genes), reference)
    except InputError:  # The fit itself says what is wrong with the table.
        return False
