"""The expression table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, SupportsInt, TypeVar

import numpy as np
import polars as pl

from decomix.errors import InputError, NotApplicable
from decomix.model.meaning import Answer, Meaning
from decomix.model.names import Names
from decomix.model.notes import Note
from decomix.model.vocabulary import Assay, Flags, Floats, Indices, Scale, Species

_NO_NAMES = Names(pl.Series(dtype=pl.String))
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


@dataclass(frozen=True, eq=False)
class Bridging:
    """How a table's TMT plexes were bridged, and what that did to some of its proteins."""

    # Ends the sentence "The plexes were bridged by".
    how: str
    # Some plex had no pool.
    by_means: bool
    # `sample` and `plex` of the columns below, which are log2 values without gaps.
    samples: pl.DataFrame
    before: Floats
    after: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Genes x samples on the scale that they came in. Names are unique; NaN is missing; nothing is infinite."""

    source: str
    genes: pl.Series
    samples: tuple[str, ...]
    # Any memory order; may be a view of the user's own array, so never written to.
    values: Floats
    assay: Assay | None = None
    scale: Scale | None = None
    # log2 intensity of the pooled reference, one a gene: added to ratios, it restores abundances.
    pool: Floats | None = None
    # `sample`, then the columns of a sample sheet, in the order of `samples`.
    annotations: pl.DataFrame | None = None
    # Genes dropped as contaminants, so that a lost marker can be named.
    contaminants: tuple[str, ...] = ()
    # What was understood, assumed and dropped, as sentences for the user.
    notes: tuple[Note, ...] = ()
    # The reader that read it, for messages.
    format: str = "plain"
    # The genes' names in their own species, where `genes` has those of their orthologues.
    native_genes: pl.Series | None = None
    # What it was understood to be, and how each part of that is known.
    meaning: Meaning = field(default_factory=Meaning)
    # Its plexes need no more bridging; and the record of it, if decomix did that.
    bridged: bool = False
    bridging: Bridging | None = None
    # The genes with a value in any sample of the cohort, where this table holds only some of its samples.
    observed: Flags | None = None
    # `genes`, for searching. It is passed on to a changed table that has the same ones.
    names: Names = _NO_NAMES

    def __post_init__(self) -> None:
        if self.names.series is not self.genes:
            object.__setattr__(self, "names", Names(self.genes))

    def __repr__(self) -> str:
        size = f"{len(self.genes):,} genes x {len(self.samples):,} samples"
        return f"<Table {self.source}: {size}, {self.assay or 'unknown assay'}, {self.scale or 'unknown scale'}>"

    @property
    def species(self) -> Species | None:
        """None where the names do not show it, or were taken as written."""
        return self.meaning.species.value

    @property
    def counts(self) -> Literal["reads", "umis"] | None:
        """What the values count, if they are counts or their logarithms."""
        counts = self.meaning.counts.value
        return None if counts == "none" else counts

    @property
    def pseudocount(self) -> float:
        """c, where the values are log2(x + c)."""
        return (self.meaning.pseudocount.value or 0) if self.scale == "log2" else 0

    @property
    def holds_abundances(self) -> bool:
        """Its genes have their own levels, as they do not in ranks, or in ratios even once those are exponentiated."""
        return self.scale in ("linear", "log2") and self.meaning.scale.value not in ("ratio", "log2-ratio", "rank")

    @property
    def holds_ranks(self) -> bool:
        return self.meaning.scale.value == "rank"

    def refuse_ranks(self, user: str, remedy: str = "") -> None:
        """`user` is what needs more than the order of the genes."""
        if self.holds_ranks:
            raise NotApplicable(f"{self.source} holds ranks, which have lost the abundances that {user} needs{remedy}")

    def answering(self, **answers: Answer[Any]) -> "Table":
        return replace(self, meaning=replace(self.meaning, **answers))

    def stating(self, **facts: object) -> "Table":
        """With what its format says of it, by the names in `Meaning`; None says nothing."""
        return self.answering(**{name: Answer(fact, "format") for name, fact in facts.items() if fact is not None})

    def place(self, where: Flags) -> str:
        """The first of these cells, for a message."""
        row, column = np.unravel_index(where.argmax(), where.shape)
        return f"{self.source}, gene {self.genes[int(row)]!r}, sample {self.samples[column]!r}"

    @property
    def sample_sheet(self) -> pl.DataFrame:
        """`annotations`, or only the column `sample` where there are none."""
        return pl.Series("sample", self.samples, pl.String).to_frame() if self.annotations is None else self.annotations

    def take_genes(self, rows: Indices, *, in_place: bool = False) -> "Table":
        """`in_place` spoils this table to spare a copy of it, and needs the rows in order."""
        pool = None if self.pool is None else self.pool[rows]
        native = None if self.native_genes is None else self.native_genes.gather(rows)
        values = (_moved_up if in_place else take_rows)(self.values, rows)
        observed = None if self.observed is None else self.observed[rows]
        genes = self.genes.gather(rows)
        return replace(self, genes=genes, values=values, pool=pool, native_genes=native, observed=observed)

    def drop_genes(self, rows: Indices) -> "Table":
        return self.take_genes(np.delete(np.arange(len(self.genes)), rows))

    def take_samples(self, columns: Sequence[int]) -> "Table":
        annotations = None if self.annotations is None else self.annotations[list(columns)]
        samples = tuple(self.samples[column] for column in columns)
        return replace(self, samples=samples, values=self.values[:, list(columns)], annotations=annotations)

    def linear(self) -> Floats:
        """The values as abundances or plain ratios, without what was added before logarithms were taken."""
        return self.values if self.scale == "linear" else from_log2(self.values, self.pseudocount)

    def noting(self, *notes: Note) -> "Table":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def to_frame(self) -> pl.DataFrame:
        return labelled_frame("gene", self.genes, self.samples, self.values)


def from_log2(values: Floats, pseudocount: float, out: Floats | None = None) -> Floats:
    linear: Floats = np.exp2(values, out=out)
    if pseudocount:
        np.maximum(np.subtract(linear, pseudocount, out=linear), 0, out=linear)
    return linear


def counted(number: SupportsInt, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def as_text(frame: Frame) -> Frame:
    """With its categories as plain text."""
    return frame.with_columns(pl.col(pl.Categorical).cast(pl.String))


def observed_mean(values: Floats, axis: int) -> Floats:
    """As `np.nanmean`, but without its warning where nothing was observed."""
    with np.errstate(invalid="ignore"):
        if not np.isnan(sums := values.sum(axis=axis)).any():
            return np.asarray(sums / values.shape[axis])
        return np.asarray(np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis))


def median_of_columns(values: Floats, fewest: int) -> Floats:
    """Without the gaps, and the upper one of an even number; NaN where fewer than `fewest` values are left."""
    counts = (~np.isnan(values)).sum(axis=0)
    ordered = np.sort(np.pad(values, ((0, 1), (0, 0)), constant_values=np.nan), axis=0)
    return np.where(counts >= fewest, np.take_along_axis(ordered, (counts // 2)[None], axis=0)[0], np.nan)


def take_rows(values: Floats, rows: Indices) -> Floats:
    """Copy rows, keeping the memory order: gathering across the grain is several times slower."""
    if values.flags.f_contiguous:
        return values.T.take(rows, axis=1).T
    return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]


def _moved_up(values: Floats, rows: Indices) -> Floats:
    """The rows, at the start of the array's own memory. Each block lands before any that is still to be read."""
    if not (values.flags.forc and values.flags.writeable):
        return take_rows(values, rows)
    order: Literal["C", "F"] = "C" if values.flags.c_contiguous else "F"
    kept = values.ravel(order)[: len(rows) * values.shape[1]].reshape((len(rows), -1), order=order)
    count = len(rows) if order == "C" else values.shape[1]
    for start in range(0, count, step := 1 + 2**15 * count // kept.size):
        block = slice(start, start + step)
        if order == "C":
            kept[block] = values[rows[block]]
        else:
            kept[:, block] = take_rows(values[:, block], rows)
    return kept


def labelled_frame(label: str, rows: Sequence[str] | pl.Series, columns: Sequence[str], values: Floats) -> pl.DataFrame:
    """A matrix as a frame with its row names first, and null for NaN."""
    if label in columns:
        raise InputError(f"a sample or cell type is called {label!r}, as the first column of the result is; rename it")
    if len(columns) > len(rows) > 0:  # polars builds thousands of columns far faster by transposing than from NumPy.
        tall = pl.DataFrame([pl.Series(str(index), row, nan_to_null=True) for index, row in enumerate(values)])
        frame = tall.transpose(column_names=columns)
    else:
        series = zip(columns, np.asfortranarray(values).T, strict=True)
        frame = pl.DataFrame([pl.Series(name, column, nan_to_null=True) for name, column in series])
    return frame.insert_column(0, pl.Series(label, rows, dtype=pl.String))
