"""Whether a table is of blood. It takes positive evidence: lacking the genes of tissue is none."""

import numpy as np

from decomix.model.names import positions
from decomix.model.reference import Reference
from decomix.model.table import Table, from_log2, median_of_columns, take_rows
from decomix.model.vocabulary import Flags, Floats

# A type of tissue is measured by this many of its most telling genes, and nothing by fewer than the second number.
TELLING_GENES = 8
FEWEST_GENES = 3
# A gene tells of some cells if they give it this many times the level that the others do.
SPECIFICITY = 5
# A table with more than this share of the genes that every cell has is no panel. Proteomes are shallower.
WIDE = {"rna": 0.15, "protein": 0.02}
# The least share of the signal that leukocytes give, and the most that any type of tissue gives for each part of
# theirs: in the median sample of blood, and in any one sample, which may be of sorted cells or of poor quality.
IN_THE_MEDIAN = (0.3, 0.06)
IN_ANY_SAMPLE = (0.15, 0.3)
SAMPLES_AT_ONCE = 64


def is_blood(table: Table, tissue: Reference) -> bool:
    """For a table of abundances, by the genes of a reference with states. Blank samples have no say."""
    usual: list[bool] = []
    # One sample of tissue settles it, so a large table of tumours is hardly read.
    for start in range(0, len(table.samples), SAMPLES_AT_ONCE):
        signals = _signals(table, slice(start, start + SAMPLES_AT_ONCE), tissue)
        if not _within(IN_ANY_SAMPLE, *signals).all():
            return False
        usual += _within(IN_THE_MEDIAN, *signals).tolist()
    return bool(usual) and 2 * sum(usual) >= len(usual)


def _within(limits: tuple[float, float], leukocytes: Floats, residents: Floats) -> Flags:
    """A panel without genes of every cell can show only that it has no tissue."""
    return ~(leukocytes <= limits[0]) & (residents < limits[1])


def _signals(table: Table, samples: slice, tissue: Reference) -> tuple[Floats, Floats]:
    """Of each sample: leukocytes over all cells, and the commonest type of tissue over leukocytes."""
    assert tissue.states is not None and tissue.matrix is not None
    states = tissue.states
    assay = "protein" if table.assay == "protein" else "rna"
    rows = positions(tissue.matrix.genes, table.names)
    used = tissue.matrix.annotations[f"{assay} weight"] > 0
    levels = tissue.matrix.annotations[f"{assay} means"]
    measured = take_rows(table.values[:, samples], rows[used & (rows >= 0)])
    measured = measured if table.scale == "linear" else from_log2(measured, table.pseudocount)
    filled = (measured > 0).any(axis=0)
    values = np.full((len(rows), filled.sum()), np.nan)
    values[used & (rows >= 0)] = measured[:, filled]

    types = np.array(states.cell_types)
    circulating = levels[:, states.in_blood > 0]
    in_blood = circulating.mean(axis=1)
    malignant = levels[:, states.malignant]
    in_any_cell = used & (in_blood > malignant.max(axis=1) / 2) & (in_blood < 2 * malignant.min(axis=1))
    of_leukocytes = used & (np.median(circulating, axis=1) > SPECIFICITY * malignant.max(axis=1))
    cells, leukocytes = (
        median_of_columns(values[genes] / in_blood[genes, None], FEWEST_GENES) for genes in (in_any_cell, of_leukocytes)
    )
    # A wide table lacks the genes that are low or constant. A panel lacks those that were not asked for.
    wide = (rows[in_any_cell] >= 0).mean() > WIDE[assay]
    asked = used & (wide | (rows >= 0))
    # A proteome's gaps are the proteins that are low.
    values = np.nan_to_num(values) if assay == "protein" else values
    residents = np.full(len(cells), 0 if wide else np.nan)
    for name in np.unique(types[states.compartments[:, -1] == 0]):
        own = levels[:, types == name].max(axis=1)
        telling = np.flatnonzero(asked & (own > SPECIFICITY * circulating.max(axis=1)))
        telling = telling[np.argsort(-own[telling], kind="stable")[:TELLING_GENES]]
        residents = np.fmax(residents, median_of_columns(values[telling] / own[telling, None], FEWEST_GENES))
    with np.errstate(divide="ignore", invalid="ignore"):
        return leukocytes / cells, residents / leukocytes
