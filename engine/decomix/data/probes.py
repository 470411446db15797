"""NanoString's control probes. They are no genes, and the negative ones measure each sample's background."""

from dataclasses import replace

import numpy as np

from decomix.data.matrix import matching_rows
from decomix.errors import InputError
from decomix.model.meaning import OPEN
from decomix.model.notes import guess, info
from decomix.model.table import Table, counted, from_log2, observed_mean
from decomix.model.vocabulary import BASES, LARGEST_LOGARITHM, Floats

# GeoMx's NegProbe-WTX and Negative Probe, and nCounter's NEG_A(0), also as R and pandas make them unique.
_NEGATIVE = r"^(neg(ative)?[\W_]?(probe|prb).*|neg_[a-h]([\W_].*)?)$"
_POSITIVE = r"^pos_[a-f]([\W_].*)?$"
# Genes cannot lie this far below the background, unless it was subtracted before.
_BELOW_BACKGROUND = 0.3


def without_controls(table: Table) -> tuple[Table, Floats | None]:
    """The genes, and the values of the negative probes, if there are any."""
    controls = table.names.matching(f"(?i:{_NEGATIVE}|{_POSITIVE})", b"ne", b"po")
    if not len(controls):
        return table, None
    if len(controls) == len(table.genes):
        raise InputError(f"{table.source}: every row is a control probe")
    negatives = table.values[controls[matching_rows(table.genes.gather(controls), f"(?i){_NEGATIVE}")]]
    note = info("rows-dropped", f"Dropped {counted(len(controls), 'row')} of control probes.")
    genes = counting_molecules(table.drop_genes(controls).noting(note))
    return genes, negatives if len(negatives) else None


def counting_molecules(table: Table) -> Table:
    """A probe's count does not grow with its gene's length."""
    counts = table.meaning.counts == OPEN and not (table.values < 0).any() and (table.values > LARGEST_LOGARITHM).any()
    return table.stating(counts="umis") if counts else table


def above_background(table: Table, negatives: Floats, samples: tuple[str, ...]) -> Table:
    """Less the mean of each sample's negative probes. `negatives` has these `samples`, on the scale of the file."""
    if not table.holds_abundances:
        return table
    if len(table.samples) < len(samples):
        negatives = negatives[:, [samples.index(name) for name in table.samples]]
    if table.scale == "log2":
        negatives = from_log2(negatives * np.log2(BASES[table.meaning.scale.value or "log2"]), table.pseudocount)
    background = np.nan_to_num(observed_mean(negatives, axis=0))
    linear = table.linear()
    if np.nanquantile(observed_mean(linear, axis=1), 0.05) < _BELOW_BACKGROUND * background.mean():
        note = "Many genes lie far below the negative probes, so the background was taken as subtracted already."
        return table.noting(guess("background-kept", note))
    note = (
        f"Subtracted each sample's background, the mean of {counted(len(negatives), 'negative probe')} "
        f"({background.min():.3g} to {background.max():.3g})."
    )
    # What is left within the probes' own scatter is noise, which a method would take for a precise low value.
    scatter = np.sqrt(np.nan_to_num(observed_mean((negatives - background) ** 2, axis=0)))
    table = replace(table, values=np.where(linear - background < scatter, 0, linear - background), scale="linear")
    return table.noting(info("background-subtracted", note))
