"""The patients and the batches of a cohort, which enter every analysis without being asked for."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from decomix.analysis.options import SheetOptions
from decomix.data.annotations import Variable, categories, patients, sheet_of
from decomix.estimates import Estimates
from decomix.inference.annotations import batch_columns
from decomix.model.vocabulary import Floats, Indices


def ignored_columns(estimates: Estimates, options: SheetOptions) -> set[str]:
    return {sheet_of(estimates).written(name).name for name in options.ignore}


def patients_of(estimates: Estimates, options: SheetOptions, tested: Collection[str] = ()) -> Variable | None:
    """As named, or else as the sheet shows them, unless they are what is `tested`."""
    if options.patient:
        return categories(estimates, options.patient)
    found = patients(estimates)
    if found is None or found.name in {*tested, *ignored_columns(estimates, options)}:
        return None
    return replace(found, notes=())


def patient_codes(found: Variable | None, samples: Indices) -> Indices:
    """From 0. A sample of no known patient is a patient of its own."""
    if found is None:
        return np.arange(len(samples))
    values = found.values[samples]
    return np.unique(np.where(np.isnan(values), len(found.levels) + samples, values), return_inverse=True)[1]


def batches_of(estimates: Estimates, options: SheetOptions, samples: Indices, used: Collection[str]) -> list[Variable]:
    """Those that part these samples, and are not `used` already. The samples of no known batch are one more.

    Columns that part the samples alike are one batch, so to ignore one is to ignore all.
    """
    ignored = ignored_columns(estimates, options)
    found: list[Variable] = []
    for name in sorted(batch_columns(estimates.annotations), key=lambda name: name not in ignored):
        if name in used or not sheet_of(estimates).text(name).count():
            continue
        batch = categories(estimates, name)
        codes = np.nan_to_num(batch.values, nan=len(batch.levels))
        batch = Variable(name, codes, (*batch.levels, "not given")).take(samples)
        if 1 < len(batch.levels) < len(samples) and not any(_alike(batch, other) for other in found):
            found.append(batch)
    return [batch for batch in found if batch.name not in ignored]


def _alike(first: Variable, second: Variable) -> bool:
    return len(set(zip(first.values, second.values, strict=True))) == len(first.levels) == len(second.levels)


def averaged(values: Floats, units: Indices) -> Floats:
    """Rows x samples as rows x units, each the mean of those of its samples that have a value."""
    if np.array_equal(units, np.arange(len(units))):
        return values
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    values = values[:, order]
    counts = np.add.reduceat(~np.isnan(values), starts, axis=1, dtype=float)
    return np.asarray(np.add.reduceat(np.nan_to_num(values), starts, axis=1) / np.where(counts, counts, np.nan))
