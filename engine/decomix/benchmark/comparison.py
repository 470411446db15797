"""Estimates beside a truth, on the same cell types and samples and in one unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, TypeVar, cast

import numpy as np

from decomix.errors import InputError, NotApplicable, listing
from decomix.estimates import Estimates
from decomix.inference.sample_names import match_samples
from decomix.model.composition import are_parts
from decomix.model.dataset import Composition
from decomix.model.estimates import UNDECIDED
from decomix.model.notes import Note, warning
from decomix.model.table import counted, observed_mean
from decomix.model.tree import REMAINDER, CellTree, why_null
from decomix.model.units import UNIT_NAMES
from decomix.model.vocabulary import Flags, Floats, Kind, Unit

TUMOUR = "tumour"
# What DNA or a pathologist can tell of a tumour. These are parts of the whole sample, and need not add up to it.
COMPARTMENTS = (TUMOUR, "leukocyte", "stromal cell")

# Measured composition, or the estimates from another assay.
Standard: TypeAlias = Estimates | Composition
Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class Comparison:
    cell_types: tuple[str, ...]
    samples: tuple[str, ...]
    # Cell types x samples.
    estimate: Floats
    truth: Floats
    # The values that a competitor must give: those that were measured, or all where the truth is its own estimate.
    asked: Flags
    # `score` if either side is one.
    kind: Kind
    # The samples in which any gene was measured.
    has_data: Flags
    # The truth is a measurement, and not another estimate.
    measured: bool = True
    notes: tuple[Note, ...] = ()
    # Why the two sides are not in one unit.
    mismatch: str | None = None
    # The same with the values that a method fitted and then withheld, if there are any.
    disclosed: "Comparison | None" = None
    # The lower and upper ends of the estimates' intervals, if the method gives them.
    limits: tuple[Floats, ...] = ()

    @cached_property
    def answered(self) -> Flags:
        return np.asarray(~np.isnan(self.estimate) & ~np.isnan(self.truth))

    @property
    def gaps(self) -> Flags:
        return self.asked & ~self.answered

    def share_answered(self, axis: int | None = None) -> Floats:
        return np.asarray(self.answered.sum(axis=axis) / np.maximum(self.asked.sum(axis=axis), 1))

    def on(self, samples: Sequence[str]) -> "Comparison":
        """With exactly these samples. One that it lacks is asked, and not answered."""
        if tuple(samples) == self.samples:
            return self
        places = {name: column for column, name in enumerate(self.samples)}
        columns = np.array([places.get(name, -1) for name in samples], dtype=np.intp)
        lacking = columns < 0

        def taken(values: Floats) -> Floats:
            return np.where(lacking, np.nan, values[:, columns])

        return replace(
            self,
            samples=tuple(samples),
            estimate=taken(self.estimate),
            truth=taken(self.truth),
            asked=self.asked[:, columns] | lacking,
            has_data=self.has_data[columns] & ~lacking,
            disclosed=self.disclosed and self.disclosed.on(samples),
            limits=tuple(map(taken, self.limits)),
        )

    def as_shares(self) -> "Comparison":
        """Each sample divided by its sum over the types that both sides have for it."""
        return replace(self, estimate=_shares(self._paired(self.estimate)), truth=_shares(self._paired(self.truth)))

    def normalised(self) -> "Comparison":
        """Without each sample's overall level: as shares, or, for scores with a sign, less the sample's mean."""
        estimate = _without_level(self._paired(self.estimate))
        return replace(self, estimate=estimate, truth=_without_level(self._paired(self.truth)))

    def _paired(self, side: Floats) -> Floats:
        # One type alone is all of its sample on both sides, which would pass for a perfect answer.
        answered = self.answered
        return np.where(answered & (answered.sum(axis=0) > 1), side, np.nan)


def _shares(values: Floats) -> Floats:
    """A type with negative values is raised until its lowest is 0. A sample that sums to 0 is split evenly."""
    raised = values - np.minimum(np.fmin.reduce(values, axis=1, keepdims=True), 0)
    raised = raised + (np.nansum(raised, axis=0) == 0)
    return np.asarray(raised / np.maximum(np.nansum(raised, axis=0), np.finfo(float).tiny))


def _without_level(values: Floats) -> Floats:
    return values - observed_mean(values, axis=0) if (values < 0).any() else _shares(values)


class Side:
    """Estimates or a truth, summed to the compared types once, however many others it is compared with."""

    def __init__(self, given: Standard, tree: CellTree, cell_types: Sequence[str]) -> None:
        self.given = given
        # `ks` depends on the order of the types.
        self.cell_types = tuple(sorted(cell_types))
        self._tree = tree
        self._converted: dict[Unit | None, Side] = {}

    @cached_property
    def values(self) -> Floats:
        return self.given.summed(self.cell_types, self._tree)

    @cached_property
    def disclosed(self) -> Floats:
        """With the values that a method fitted and then withheld."""
        return self._totals(self.given.fitted) if isinstance(self.given, Estimates) else self.values

    @cached_property
    def notes(self) -> list[Note]:
        partial = self.given.own_tree(self._tree).partial(self.cell_types, self.given.cell_types)
        return [warning(UNDECIDED, why_null(partial))] if partial else []

    @cached_property
    def limits(self) -> list[Floats]:
        """The ends of the intervals of those types that are one row. Intervals do not add up."""
        if not (isinstance(given := self.given, Estimates) and given.has_intervals):
            return []
        tree = given.own_tree(self._tree)
        single = np.array([len(tree.members(name, given.cell_types)) == 1 for name in self.cell_types])
        return [np.where(single[:, None], self._totals(given.layers[end]), np.nan) for end in ("lower", "upper")]

    def _totals(self, values: Floats) -> Floats:
        return self.given.own_tree(self._tree).totals(self.cell_types, self.given.cell_types, values)

    def in_unit(self, unit: Unit | None, notes: list[Note]) -> "Side":
        """What that assumes is added to `notes`. A truth stays as it is."""
        given = self.given
        if isinstance(given, Composition) or given.unit == unit or (given.unit is None and unit != "cells"):
            return self
        if unit == "cells" and given.content is None:
            # Published methods are read in this way, and their signatures say no more.
            sentence = (
                f"{given.signature} does not say what a cell holds, so its parts of {UNIT_NAMES[given.unit]} "
                "were compared as parts of cells, as if all cells held the same."
            )
            notes.append(warning("content-assumed-equal", sentence))
            return self
        if unit not in self._converted:
            self._converted[unit] = Side(given.in_unit(unit), self._tree, self.cell_types)
        return self._converted[unit]

    def against(self, other: "Side") -> Comparison:
        """These estimates beside a truth, or beside other estimates."""
        estimate, truth = cast(Estimates, self.given), other.given
        match = match_samples(estimate.samples, truth.samples)
        if not len(match.left):
            raise InputError(
                f"no sample is on both sides: {listing(estimate.samples, 3)} against {listing(truth.samples, 3)}"
            )
        ours, theirs, notes, mismatch = _in_one_unit(self, other)
        estimate = cast(Estimates, ours.given)
        kind: Kind = "score" if isinstance(truth, Estimates) and truth.kind == "score" else estimate.kind
        if kind == "share" and self._tree.members(TUMOUR, estimate.cell_types):
            # Its signature has a place for every cell of a tumour.
            kind = "fraction"
        known = theirs.values[:, match.right]
        has_data = estimate.evidence.genes[match.left] > 0
        if isinstance(truth, Estimates):
            asked = np.ones(known.shape, dtype=bool)
            has_data &= truth.evidence.genes[match.right] > 0
        else:
            asked = ~np.isnan(known)
        comparison = Comparison(
            cell_types=self.cell_types,
            samples=tuple(estimate.samples[column] for column in match.left.tolist()),
            estimate=ours.values[:, match.left],
            truth=known,
            asked=asked,
            kind=kind,
            has_data=has_data,
            measured=isinstance(truth, Composition),
            notes=(*match.notes, *notes, *theirs.notes, *ours.notes),
            mismatch=mismatch,
            limits=tuple(limit[:, match.left] for limit in ours.limits),
        )
        if not comparison.gaps.any():
            return comparison
        disclosed = replace(comparison, estimate=ours.disclosed[:, match.left], truth=theirs.disclosed[:, match.right])
        return replace(comparison, disclosed=disclosed)


def compared(estimate: Estimates, truth: Standard, tree: CellTree, cell_types: Sequence[str]) -> Comparison:
    """A type that a side lacks is null there."""
    return Side(estimate, tree, cell_types).against(Side(truth, tree, cell_types))


def _in_one_unit(ours: Side, theirs: Side) -> tuple[Side, Side, list[Note], str | None]:
    """Both sides in the truth's unit, or in cells if both are estimates; what that assumed; and why it failed."""
    notes: list[Note] = []
    sides = (ours.given, theirs.given)
    if ours.given.unit == theirs.given.unit or any(getattr(side, "kind", None) == "score" for side in sides):
        return ours, theirs, notes, None
    unit = "cells" if isinstance(theirs.given, Estimates) else theirs.given.unit
    try:
        return ours.in_unit(unit, notes), theirs.in_unit(unit, notes), notes, None
    except NotApplicable as reason:
        return ours, theirs, [warning("units-differ", f"{reason}, so it gets no errors.")], str(reason)


def with_purity(result: Estimates, truth: Composition, tree: CellTree) -> tuple[Estimates, str | None]:
    """With a tumour row, where the truth has a purity and the method has none; and what stands for it."""
    known = list(map(tree.node, truth.cell_types))
    tree = result.own_tree(tree)
    nodes = list(map(tree.node, result.cell_types))
    if TUMOUR not in known or REMAINDER in known or tree.members(TUMOUR, nodes):
        return result, None
    if REMAINDER in nodes:
        labels = (TUMOUR if node == REMAINDER else label for node, label in zip(nodes, result.cell_types, strict=True))
        return replace(result, cell_types=tuple(labels)), "what it cannot place"
    # Parts add up to 1, so their total says nothing of the tumour.
    if not are_parts(result) and (rest := [name for name in COMPARTMENTS if tree.members(name, nodes)]):
        # As ESTIMATE and xCell read their own scores.
        fitted = np.vstack([result.fitted, -result.summed(rest, tree).sum(axis=0)])
        meaning = f"the opposite of its score for {' plus '.join(rest)}"
        return replace(result, cell_types=(*result.cell_types, TUMOUR), fitted=fitted, layers={}), meaning
    return result, None


def shared_types(
    sides: Sequence[Sequence[str]], truth: Sequence[str] | None, tree: CellTree, level: Sequence[str] | None
) -> list[str]:
    """The cell types on which all competitors are scored, given each one's labels.

    They are the types of `level` or, without one, the truth's compartments, wherever any competitor has them; and the
    finest further types that all have. So no competitor can take a type that was asked for out of the contest.
    """
    known = [] if truth is None else [truth]

    def available(name: str) -> bool:
        return all(_measures(each, name, tree) for each in known) and any(tree.members(name, side) for side in sides)

    named = level or [label for label in truth or () if tree.node(label) in COMPARTMENTS]
    chosen = [node for node in dict.fromkeys(map(tree.node, named)) if available(node)]
    common = tree.meet(*known, *sides, level=level)
    if level is not None:
        common = [node for node in (*tree.meet(*known, level=level), *common) if available(node)]
    if not chosen and not common:
        common = [node for side in sides for node in tree.meet(*known, side, level=level) if available(node)]
    for node in common:
        nested = any(node in tree.lineage(other) or other in tree.lineage(node) for other in chosen)
        if node not in chosen and not (nested and level is not None):
            chosen.append(node)
    return chosen


def _measures(truth: Sequence[str], cell_type: str, tree: CellTree) -> bool:
    """Counts of a few lymphocytes do not add up to a leukocyte fraction."""
    if cell_type == "leukocyte" and cell_type not in map(tree.node, truth):
        return all(tree.members(part, truth) for part in ("lymphocyte", "myeloid cell"))
    return bool(tree.members(cell_type, truth))


def on_shared_samples(comparisons: Mapping[Key, Comparison]) -> tuple[dict[Key, Comparison], list[Note]]:
    """All on the samples that have a truth and any data, whoever answered; and a note on the rest."""
    usable: dict[str, bool] = {}
    for each in comparisons.values():
        flags = each.asked.any(axis=0) & (each.has_data | each.answered.any(axis=0))
        for name, flag in zip(each.samples, np.asarray(flags).tolist(), strict=True):
            usable[name] = flag or usable.get(name, False)
    kept = [name for name in usable if usable[name]]
    if not kept:
        raise NotApplicable("no sample has both an estimate and a value to compare it with")
    notes = []
    if lost := [name for name in usable if not usable[name]]:
        sentence = f"Left out {counted(len(lost), 'sample')} with no truth or no data: {listing(lost)}."
        notes.append(warning("samples-not-scored", sentence))
    return {key: each.on(kept) for key, each in comparisons.items()}, notes
