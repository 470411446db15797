"""From the values that a table has to those that a method declares: their scale, their unit and their gaps."""

from dataclasses import replace

import numpy as np

from decomix.errors import InputError, NotApplicable
from decomix.inference.signature import lengths_to_divide_by
from decomix.methods.base import METHODS, Method
from decomix.methods.omic import Omic
from decomix.model.notes import guess, info
from decomix.model.reference import Reference
from decomix.model.table import Table

# Counts and TPM sum to far more than this in a sample; proportions to far less.
LEAST_LIBRARY_SIZE = 1e4


def on_scale(table: Table, reference: Reference, method: Method) -> Omic:
    """Refuses ratios where the method fits absolute profiles."""
    if method.needs.scale != "any" and table.holds_ranks:
        ranking = ", ".join(name for name in METHODS if METHODS[name].needs.scale == "any")
        table.refuse_ranks(method.name, f"; methods that take ranks: {ranking}")
    needs = method.needs
    table_of_ratios = table.scale == "log2-ratio"
    reference_of_ratios = reference.values == "ratio"
    fits_profiles = needs.profiles and reference.matrix is not None
    if reference_of_ratios and not table_of_ratios and fits_profiles:
        raise NotApplicable(
            f"signature {reference.name} was built from ratios, so {method.name} can fit it only to ratios "
            f"against the same reference, and {table.source} holds abundances"
        )
    restorable = table_of_ratios and table.pool is not None and not reference_of_ratios
    ratios = table_of_ratios and not restorable and not reference_of_ratios
    if ratios and not needs.ratios:
        fitting = ", ".join(name for name in METHODS if METHODS[name].needs.ratios)
        raise NotApplicable(
            f"{table.source} holds ratios, which have lost the abundances that {method.name} fits; "
            f"methods that take ratios: {fitting}"
        )
    table = _normalised(table, reference, method)
    table = _with_undetected_lowest(table, ranked=needs.scale == "any") if needs.undetected else table
    linear = table.scale == "linear"
    pool = table.pool if restorable else None
    exponentiate = not linear and needs.scale == "linear"
    if exponentiate and pool is not None and np.nanmax(table.values) + np.nanmax(pool) >= 1024:
        raise InputError(f"{table.source}: the reference intensities are too large to be logarithms")
    offset = log_offset(table) if linear and needs.scale == "log2" else None
    if pool is not None:
        table = table.noting(info("pool-used", "The reference intensities turned the ratios back into abundances."))
    elif offset is not None:
        table = table.noting(info("logarithms-taken", f"Linear values became log2(x + {offset:.3g})."))
    return Omic(table, ratios, pool, exponentiate, offset, not needs.missing)


def log_offset(table: Table) -> float:
    """1 for counts and TPM; otherwise the first percentile of the positive values, so that units do not matter."""
    sizes = (np.nansum(column) for column in table.values.T)
    if table.assay == "rna" and any(size >= LEAST_LIBRARY_SIZE for size in sizes):
        return 1.0
    if table.assay is None and abs(max(sizes) / 1e6 - 1) < 0.2:
        return 1.0
    values = table.values.ravel("K")
    positive = values[values > 0]
    if not positive.size:
        return 1.0
    positive.partition(place := len(positive) // 100)
    return float(positive[place])


def _normalised(table: Table, reference: Reference, method: Method) -> Table:
    """Counts as TPM for the methods that assume it, and per million for those that compare logarithms."""
    if table.counts is None:
        return table
    lengths = None
    if method.needs.tpm and table.counts == "reads":
        table, lengths = lengths_to_divide_by(table, reference, method.name, fitted=method.needs.profiles)
    if lengths is not None:
        values = table.linear() / lengths[:, None]
        unit = "TPM by their genes' lengths"
    elif method.needs.scale == "log2":
        values = table.linear()
        unit = "counts per million"
    else:
        return table
    totals = np.nansum(values, axis=0)
    values = values * (1e6 / np.where(totals > 0, totals, 1))
    note = f"Turned the counts into {unit} for {method.name}; `counts: none` leaves them as they are."
    return replace(table, values=values, scale="linear").noting(info("counts-normalised", note))


def _with_undetected_lowest(table: Table, *, ranked: bool) -> Table:
    """Below every value if they are `ranked`; otherwise at the detection limit, which an outlier does not move."""
    if table.meaning.gaps.value != "undetected":
        return table
    missing = np.isnan(table.values)
    # Neither a sample nor a gene without any value was looked for and found absent.
    observed = np.asarray(~missing.all(axis=1)) if table.observed is None else table.observed
    gaps = missing & ~missing.all(axis=0) & observed[:, None]
    if not gaps.any():
        return table
    lowest = 0.0
    if table.scale != "linear":
        lowest = np.nanmin(table.values) - 1 if ranked else np.nanquantile(table.values, 0.01)
    note = "Gaps were taken as the lowest value, too little to detect; `missing: omit` leaves them out."
    return replace(table, values=np.where(gaps, lowest, table.values)).noting(guess("gaps-guessed", note))
