"""The signature as a method needs it: arrays over its genes, sorted by name."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from decomix.errors import NotApplicable
from decomix.methods.base import Method
from decomix.methods.omic import Omic
from decomix.methods.problem import GeneSet
from decomix.model.names import Names, positions
from decomix.model.reference import Profiles, Reference
from decomix.model.vocabulary import Flags, Indices
from decomix.references.markers import type_markers, type_pairs


@dataclass(frozen=True)
class UsedParts:
    """The parts of a reference that one method uses. Rows are positions in `genes`."""

    genes: pl.Series
    # Genes x all the reference's types, and how many markers each type has in all.
    markers: Flags
    marker_counts: Indices
    profiles: Profiles | None = None
    # Constraints x 3: (row, higher type, lower type).
    pairs: Indices | None = None
    sets: tuple[GeneSet, ...] = ()

    @cached_property
    def names(self) -> Names:
        return Names(self.genes)

    @cached_property
    def marks(self) -> tuple[Indices, Indices]:
        """The row and the type of each marker, of which there are far fewer than flags."""
        return np.divmod(np.flatnonzero(self.markers), self.markers.shape[1])

    @cached_property
    def marker_names(self) -> Names:
        return Names(self.genes[np.unique(self.marks[0])])

    @cached_property
    def members(self) -> tuple[Indices, Indices]:
        """The rows of all the sets, end to end, and where each set ends."""
        return np.concatenate([each.rows for each in self.sets]), np.cumsum([len(each.rows) for each in self.sets])

    def markers_among(self, times: Indices | Flags) -> Indices:
        """How many markers each type has, where each gene counts so many times."""
        rows, types = self.marks
        return np.bincount(types, times[rows], self.markers.shape[1]).astype(np.intp)


def selection(signature: Reference, method: Method, omic: Omic) -> UsedParts:
    wanted = method.needs.signature
    matrix = signature.matrix
    if wanted == "either":
        wanted = "markers" if matrix is None else "matrix"
    if method.needs.matrix and matrix is None:
        raise NotApplicable(f"{method.name} needs a signature matrix, and {signature.name} has markers only")
    if wanted == "sets" and signature.markers is None and matrix is not None:
        return _sets_among(matrix.genes.gather(omic.find(matrix.genes)[0]), signature)
    return _whatever_the_table(signature, wanted)


def _sets_among(measured: pl.Series, signature: Reference) -> UsedParts:
    known = _of_sets(signature, type_markers(signature, measured))
    whole = _whatever_the_table(signature, "markers")
    # Sets chosen among the measured genes are complete, which must not hide the markers that the table lacks.
    lost = whole.markers[positions(whole.genes, measured) < 0].sum(axis=0)
    sets = tuple(replace(each, size=each.size + int(lost[each.cell_type])) for each in known.sets)
    return replace(known, marker_counts=known.marker_counts + lost, sets=sets)


# References are immutable and hash by identity; a run uses each one for many tables.
@lru_cache(maxsize=32)
def _whatever_the_table(signature: Reference, wanted: str) -> UsedParts:
    if wanted == "pairs":
        pairs = type_pairs(signature)
        known = _of_markers(signature, pairs.select(cell_type="up", gene="gene"))
        columns = [positions(pairs["gene"], known.genes), *(_types(signature, pairs[side]) for side in ("up", "down"))]
        return replace(known, pairs=np.column_stack(columns)[np.lexsort(columns[::-1])])
    markers = type_markers(signature)
    if wanted == "sets":
        return _of_sets(signature, markers)
    known = _of_markers(signature, markers)
    profiles = (signature.genome if wanted == "reference" else None) or signature.matrix
    if wanted == "markers" or profiles is None:
        return known
    profiles = profiles.take(profiles.genes.arg_sort().to_numpy().astype(np.intp))
    flags = np.pad(known.markers, ((0, 1), (0, 0)))[positions(profiles.genes, known.genes)]
    # A profile in which no gene stands out can still be fitted, on whatever it expresses.
    plain = known.marker_counts == 0
    flags[:, plain] = profiles.means[:, plain] != 0
    return UsedParts(profiles.genes, flags, np.where(plain, flags.sum(axis=0), known.marker_counts), profiles)


def _types(signature: Reference, names: pl.Series) -> Indices:
    return positions(names, pl.Series(signature.cell_types, dtype=pl.String))


def _of_markers(signature: Reference, markers: pl.DataFrame) -> UsedParts:
    genes = markers["gene"].unique().sort()
    flags = np.zeros((len(genes), len(signature.cell_types)), dtype=bool)
    flags[positions(markers["gene"], genes), _types(signature, markers["cell_type"])] = True
    return UsedParts(genes, flags, flags.sum(axis=0))


def _of_sets(signature: Reference, markers: pl.DataFrame) -> UsedParts:
    known = _of_markers(signature, markers)
    located = pl.DataFrame(
        {
            "type": _types(signature, markers["cell_type"]),
            "set": markers["set" if "set" in markers.columns else "cell_type"],
            "row": positions(markers["gene"], known.genes),
        }
    )
    grouped = located.group_by("type", "set").agg(pl.col("row").unique().sort()).sort("type", "set")
    sets = (GeneSet(name, kind, np.array(rows, np.intp), len(rows)) for kind, name, rows in grouped.iter_rows())
    return replace(known, sets=tuple(sets))


def renumbering(kept: Indices, count: int) -> Indices:
    """The new number of each of `count` things once only `kept` remain; -1 for the others."""
    numbers = np.full(count, -1, dtype=np.intp)
    numbers[kept] = np.arange(len(kept))
    return numbers


def measured_pairs(known: UsedParts, every: Indices, blocks: list[Indices], types: Indices) -> Indices:
    """The constraints on each omic's block of rows, in the problem's numbering."""
    sides = renumbering(types, known.markers.shape[1])[every[:, 1:]]
    found = []
    first = 0
    for block in blocks:
        pairs = np.column_stack([renumbering(block, len(known.genes))[every[:, 0]], sides])
        found.append(pairs[(pairs >= 0).all(axis=1)] + np.array([first, 0, 0]))
        first += len(block)
    return np.concatenate(found)


def measured_sets(known: UsedParts, block: Indices, types: Indices) -> tuple[GeneSet, ...]:
    members, ends = known.members
    rows = renumbering(block, len(known.genes))[members]
    ends = np.cumsum(rows >= 0)[ends - 1].tolist()
    rows = rows[rows >= 0]
    kinds = renumbering(types, known.markers.shape[1]).tolist()
    return tuple(
        GeneSet(each.name, kinds[each.cell_type], rows[start:end], each.size)
        for each, start, end in zip(known.sets, [0, *ends], ends, strict=False)
        if end > start
    )
