"""From the scale that a table has to the one that a method declares."""

from dataclasses import dataclass
from heapq import nsmallest

import numpy as np
import polars as pl

from decomix.data.table import Table, positions, take_rows
from decomix.errors import InputError, NotApplicable
from decomix.methods.base import METHODS, Method
from decomix.signatures.signature import Profiles, Signature
from decomix.vocabulary import Flags, Floats, Indices

# Counts and TPM sum to far more than this in a sample; proportions to far less.
LEAST_LIBRARY_SIZE = 1e4
# The units of a table are judged from this many samples.
SAMPLES_FOR_UNITS = 5


@dataclass(frozen=True)
class Measured:
    """Those of some genes that a table has: which of them, their rows in the table, and their converted values."""

    found: Indices
    rows: Indices
    values: Floats


@dataclass(frozen=True)
class Conversion:
    table: Table
    # Added to ratios to restore abundances.
    reference: Floats | None
    exponentiate: bool
    pseudocount: float | None
    ratios: bool
    # Only genes without a gap count as measured.
    complete: bool

    def values(self, rows: Indices | None = None) -> Floats:
        source = self.table.values
        values = source if rows is None else take_rows(source, rows)
        if self.reference is not None or self.pseudocount is not None:
            shift = (
                self.pseudocount
                if self.reference is None
                else self.reference[slice(None) if rows is None else rows, None]
            )
            values = np.add(values, np.asarray(shift), out=None if values is source else values)
        if self.exponentiate or self.pseudocount is not None:
            # The table's own array may be the user's; any other is ours to overwrite.
            values = (np.exp2 if self.exponentiate else np.log2)(values, out=None if values is source else values)
        return values

    def observed(self, rows: Indices) -> Indices:
        """Those of `rows` that count as measured."""
        return rows[self._is_observed(rows)]

    def _is_observed(self, rows: Indices) -> Flags:
        values = self.table.values
        if self.complete:
            gaps = np.isnan(take_rows(values, rows))
            observed: Flags = np.count_nonzero(gaps[:, ~gaps.all(axis=0)], axis=1) == 0
        else:
            # Most genes are settled by the first few samples.
            observed = ~np.isnan(values[rows, 0])
            for samples in (slice(1, 16), slice(16, None)):
                if (doubtful := np.flatnonzero(~observed)).size:
                    observed[doubtful] = ~np.isnan(take_rows(values[:, samples], rows[doubtful])).all(axis=1)
        return observed if self.reference is None else observed & ~np.isnan(self.reference[rows])

    def measured(self, genes: pl.Series) -> Measured:
        rows = positions(genes, self.table.genes)
        found = np.flatnonzero(rows >= 0)
        found = found[self._is_observed(rows[found])]
        return Measured(found, rows[found], self.values(rows[found]))

    def measured_genes(self, matrix: Profiles | None) -> pl.Series:
        """Those of a matrix's genes that count as measured."""
        rows = np.empty(0, np.intp) if matrix is None else positions(matrix.genes, self.table.genes)
        return self.table.genes.gather(self.observed(rows[rows >= 0]))

    @property
    def notes(self) -> tuple[str, ...]:
        if self.reference is not None:
            return (f"The reference intensities of {self.table.source} turned its ratios back into abundances.",)
        return () if self.pseudocount is None else (f"Linear values became log2(x + {self.pseudocount:.3g}).",)


def conversion(table: Table, signature: Signature, method: Method) -> Conversion:
    """Refuses ratios where the method fits absolute profiles."""
    if table.scale is None:
        raise InputError(f"{table.source}: the scale is not known; give `scale` as linear, log2 or log2-ratio")
    needs, table_of_ratios = method.needs, table.scale == "log2-ratio"
    signature_of_ratios = signature.values == "ratio"
    fits_profiles = needs.signature in ("matrix", "reference", "either") and signature.matrix is not None
    if signature_of_ratios and not table_of_ratios and fits_profiles:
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
    linear, reference = table.scale == "linear", table.reference if restorable else None
    exponentiate = not linear and needs.scale == "linear"
    if exponentiate and reference is not None and np.nanmax(table.values) + np.nanmax(reference) >= 1024:
        raise InputError(f"{table.source}: the reference intensities are too large to be logarithms")
    offset = pseudocount(table) if linear and needs.scale == "log2" else None
    return Conversion(table, reference, exponentiate, offset, ratios, not needs.missing)


def pseudocount(table: Table) -> float:
    """1 for counts and TPM; otherwise the first percentile of the positive values, so that units do not matter."""
    # Choosing by name keeps the order of the samples out of the result.
    chosen = nsmallest(SAMPLES_FOR_UNITS, range(len(table.samples)), key=table.samples.__getitem__)
    for values in (table.values[:, chosen], table.values):
        if (size := np.nansum(values, axis=0).max()) > 0:
            is_tpm = table.assay is None and abs(size / 1e6 - 1) < 0.2
            if is_tpm or (table.assay == "rna" and size >= LEAST_LIBRARY_SIZE):
                return 1.0
            positive = values[values > 0]
            return float(np.partition(positive, len(positive) // 100)[len(positive) // 100])
    return 1.0
