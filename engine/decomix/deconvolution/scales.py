"""From the scale that a table has to the one that a method declares."""

from dataclasses import dataclass

import numpy as np

from decomix.data.table import Table, take_rows
from decomix.errors import InputError, NotApplicable
from decomix.methods.base import METHODS, Method
from decomix.signatures.signature import Signature
from decomix.vocabulary import Floats, Indices

# Counts and TPM sum to far more than this in a sample; proportions to far less.
LEAST_LIBRARY_SIZE = 1e4


@dataclass(frozen=True)
class Conversion:
    table: Table
    add_reference: bool
    exponentiate: bool
    pseudocount: float | None
    ratios: bool

    def values(self, rows: Indices | None = None) -> Floats:
        values = self.table.values if rows is None else take_rows(self.table.values, rows)
        if self.add_reference and (reference := self.table.reference) is not None:
            values = values + (reference if rows is None else reference[rows])[:, None]
        if self.exponentiate:
            return np.exp2(values)
        return values if self.pseudocount is None else np.log2(values + self.pseudocount)


def conversion(table: Table, signature: Signature, method: Method) -> Conversion:
    """Refuses ratios where the method fits absolute profiles."""
    if table.scale is None:
        raise InputError(f"{table.source}: the scale is not known; give `scale` as linear, log2 or log2-ratio")
    needs, table_of_ratios = method.needs, table.scale == "log2-ratio"
    signature_of_ratios = signature.values == "ratio"
    if signature_of_ratios and not table_of_ratios and needs.signature in ("matrix", "reference"):
        raise NotApplicable(
            f"signature {signature.name} was built from ratios, so {method.name} can fit it only to ratios "
            f"against the same reference, and {table.source} holds abundances"
        )
    restorable = table_of_ratios and table.reference is not None and not signature_of_ratios
    ratios = table_of_ratios and not restorable and not signature_of_ratios
    if ratios and not needs.ratios:
        fitting = ", ".join(name for name in METHODS if METHODS[name].needs.ratios)
        raise NotApplicable(
            f"{table.source} holds ratios, which have lost the abundances that {method.name} fits; "
            f"methods that take ratios: {fitting}"
        )
    linear = table.scale == "linear"
    pseudocount = _pseudocount(table) if linear and needs.scale == "log2" else None
    return Conversion(table, restorable, not linear and needs.scale == "linear", pseudocount, ratios)


def _pseudocount(table: Table) -> float:
    """1 for counts and TPM; otherwise the first percentile of the positive values, so that units do not matter."""
    if table.assay == "rna" and np.nansum(table.values) >= LEAST_LIBRARY_SIZE * len(table.samples):
        return 1.0
    positive = table.values[table.values > 0]
    return float(np.quantile(positive, 0.01)) if positive.size else 1.0
