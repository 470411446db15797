"""What the user asked to have done to a table before any method sees it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from decomix._core import Context
from decomix.data.table import Table
from decomix.errors import InputError
from decomix.vocabulary import Floats, MissingPolicy


def treat(table: Table, ratios: Literal["exponentiate"] | None, missing: MissingPolicy, context: Context) -> Table:
    """Exponentiate first, then fill gaps on the scale that the table then has."""
    if ratios == "exponentiate":
        if table.scale != "log2-ratio":
            raise InputError(
                f"{table.source}: `ratios: exponentiate` is for log2 ratios, but the scale is {table.scale}"
            )
        table = replace(table, values=np.exp2(table.values), scale="linear", reference=None)
        table = table.noting("Ratios were exponentiated and are treated as abundances, which they are not.")
    if missing == "omit":
        return table
    gaps = np.isnan(table.values)
    if not gaps.any():
        return table
    # A sample with nothing measured stays empty, and is reported as such.
    gaps[:, gaps.all(axis=0)] = False
    if missing == "drop":
        complete = np.flatnonzero(~gaps.any(axis=1))
        return table.take_genes(complete).noting(f"{len(gaps) - len(complete):,} genes with a gap were dropped.")
    filled = np.where(gaps, _fill(table.values, missing), table.values)
    return replace(table, values=filled).noting(f"{gaps.mean():.1%} of values were filled in ({missing}).")


def _fill(values: Floats, missing: MissingPolicy) -> Floats:
    if missing == "zero":
        return np.zeros(1)
    if missing == "minimum":
        return np.asarray(np.fmin.reduce(values, axis=1, keepdims=True))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=1, keepdims=True) / (~np.isnan(values)).sum(axis=1, keepdims=True))
