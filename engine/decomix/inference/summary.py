"""The one look at a table's values, from which everything about it is inferred.

It rests on a few genes in every sample and on every gene in a few samples. Neither the order of the rows and columns
nor the samples' names decide which those are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomix.genes.levels import FEWEST_GENES, usual_levels
from decomix.model.arrays import correlation, logarithms
from decomix.model.names import Names, spread_rows
from decomix.model.table import Table, observed_mean, take_rows
from decomix.model.vocabulary import Assay, Floats, Indices

SOME_GENES = 1000
SOME_SAMPLES = 8
# Real abundances correlate with the usual levels of their assay at 0.5 to 0.9, and ratios at under 0.35.
FOLLOWS = 0.35
SURELY_FOLLOWS = 0.45
_FEWEST_FOR_THE_ASSAY = 100
# The RNA of a liver, or of a choice of genes, can follow the levels of proteins too, but only up to about 0.5.
_FOLLOWS_PROTEIN = 0.55
# No tissue and no choice of genes makes this many follow the other assay's levels so closely.
_FEWEST_BEYOND_DOUBT = 200
_FOLLOWS_BEYOND_DOUBT = 0.7


@dataclass(frozen=True)
class KnownGenes:
    """The genes of a table whose usual levels are known."""

    # Their mean logarithms in the table, and their usual log2 levels.
    means: Floats
    rna: Floats
    protein: Floats

    @classmethod
    def of(cls, means: Floats, usual: Floats) -> "KnownGenes":
        seen = np.isfinite(means)
        return cls(means[seen], usual[seen, 0], usual[seen, 1])

    def __len__(self) -> int:
        return len(self.means)

    @cached_property
    def agreement(self) -> float:
        """The correlation of the means with the levels of the assay that suits them better; 0 with too few genes."""
        if len(self) < FEWEST_GENES:
            return 0
        return max(correlation(self.means, self.rna), correlation(self.means, self.protein), key=abs)

    @property
    def show_levels(self) -> bool:
        return len(self) >= _FEWEST_FOR_THE_ASSAY and self.agreement >= SURELY_FOLLOWS

    @cached_property
    def assay(self) -> Assay | None:
        """The assay whose levels explain the means while those of the other add little, if there is one."""
        if not self.show_levels:
            return None
        levels = np.column_stack([self.rna, self.protein, np.ones(len(self))])
        rna, protein, _ = np.linalg.lstsq(levels, self.means)[0]
        if rna > 3 * protein:
            return "rna"
        return "protein" if protein > 2 * rna and self.agreement >= _FOLLOWS_PROTEIN else None

    @property
    def leave_no_doubt(self) -> bool:
        """Whether `assay` outweighs what the user says."""
        return len(self) >= _FEWEST_BEYOND_DOUBT and self.agreement >= _FOLLOWS_BEYOND_DOUBT


@dataclass(frozen=True, eq=False)
class Summary:
    """The extremes of all the values, and two slices of them."""

    low: float
    high: float
    # Every gene in a few samples, and a few genes in every sample.
    some_samples: Floats
    some_genes: Floats
    # Which samples the few are.
    columns: Indices
    # The rows of `some_samples` with known genes, and their usual levels as RNA and as protein.
    known_rows: Indices
    usual: Floats

    def converted(self, convert: Callable[[Floats], Floats]) -> "Summary":
        """That of the table after a rising function was applied to each value."""
        low, high = convert(np.array([self.low, self.high])).tolist()
        return replace(
            self, low=low, high=high, some_samples=convert(self.some_samples), some_genes=convert(self.some_genes)
        )

    @property
    def genes(self) -> int:
        return len(self.some_samples)

    @cached_property
    def positive(self) -> Floats:
        """Some of the values above zero."""
        values = self.some_genes[:, self.columns]
        return np.asarray(values[values > 0])

    @cached_property
    def known_if_linear(self) -> KnownGenes:
        return KnownGenes.of(observed_mean(logarithms(self.some_samples[self.known_rows]), axis=1), self.usual)

    @cached_property
    def known_if_logged(self) -> KnownGenes:
        """Zeros are left out, since they may be gaps."""
        values = self.some_samples[self.known_rows]
        return KnownGenes.of(observed_mean(np.where(values == 0, np.nan, values), axis=1), self.usual)


def summarise(table: Table, low: float, high: float) -> Summary:
    some_genes = take_rows(table.values, summary_rows(table.names))
    columns = summary_columns(some_genes)
    return Summary(low, high, table.values[:, columns], some_genes, columns, *usual_levels(table.names))


def summary_rows(genes: Names) -> Indices:
    return spread_rows(genes, SOME_GENES)


def summary_columns(some_genes: Floats, count: int = SOME_SAMPLES) -> Indices:
    """Samples from all over the range of their sizes, but for the very ends, where empty ones and noise lie."""
    # Roots, since normalised samples have equal sums.
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN.
        order = np.argsort(np.nansum(np.sqrt(abs(some_genes)), axis=0), kind="stable")
    if len(order) <= count:
        return order
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]


def typical_samples(table: Table, count: int = SOME_SAMPLES) -> Floats:
    """The samples of the summary, for comparing the table with a signature."""
    return table.values[:, summary_columns(take_rows(table.values, summary_rows(table.names)), count)]
