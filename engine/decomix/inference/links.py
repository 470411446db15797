"""How several sheets reach the samples: each by their names, or through ids that an earlier sheet gave them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from decomix.inference.join import (
    counts_rows,
    join_on,
    names_patients,
    names_samples,
    titled_as_ids,
    titled_as_row_names,
)
from decomix.sheets.cells import is_number, key

# What a study numbers from 1, so that a sheet of them looks as if it counted its rows.
_NUMBERED = re.compile(
    r"(mouse|animal|rat|pt|pat|mrn|person|volunteer|tumou?r|biopsy|block|slide|tube|library|batch|run|plate)"
    r"(no|nr|num|number)?"
)


@dataclass(frozen=True, eq=False)
class Link:
    sheet: int
    column: int
    # Each sample's id in the sheet, or None where the sheet goes by the samples' own names.
    through: pl.Series | None
    samples: int
    titles_agree: bool
    # Numbers match under titles that name different things, as those of patients and batches do.
    may_be_chance: bool


def next_link(annotations: pl.DataFrame, sheets: Sequence[Sequence[pl.Series]]) -> Link | None:
    """The sheet to join next, given the columns of each. None if no sheet matches the samples or their ids."""
    by_ids = list(_links(annotations, sheets, _may_hold_ids))
    by_keys = list(_links(annotations, sheets, _is_shared_key))
    keyed = {link.sheet for link in by_keys}
    taken = {(link.sheet, link.column) for link in by_ids if not link.may_be_chance}
    links = [
        link
        for link in by_ids
        if not (link.may_be_chance and (link.sheet in keyed or (link.sheet, link.column) in taken))
    ] or by_keys
    most = max((link.samples for link in links), default=0)
    # Numbered patients also match numbered samples, so the titles count for more than a few further matches.
    return max(
        links,
        key=lambda link: (2 * link.samples > most, link.titles_agree, link.through is None, link.samples),
        default=None,
    )


def _links(
    annotations: pl.DataFrame,
    sheets: Sequence[Sequence[pl.Series]],
    may_link: Callable[[pl.Series, Sequence[pl.Series], int], bool],
) -> Iterator[Link]:
    """`may_link` is asked of an annotation, a sheet's columns and the place of one of them."""
    for ours in annotations.cast(pl.String):
        names = ours.drop_nulls().unique(maintain_order=True)
        through = None if ours.name == "sample" else ours
        for sheet, columns in enumerate(sheets):
            for place, theirs in enumerate(columns):
                if not may_link(ours, columns, place):
                    continue
                join = join_on(names.to_list(), place, theirs.name, theirs.cast(pl.String))
                if join.is_plausible:
                    matched = names.filter(join.rows >= 0)
                    samples = int(ours.is_in(matched.implode()).sum())
                    alike = _name_the_same(ours.name, theirs.name)
                    # Each sheet may have an `ID` that only counts its own rows.
                    unsure = join.counts_rows and not (names_samples(theirs.name) or names_patients(theirs.name))
                    by_chance = not alike and all(map(is_number, matched))
                    yield Link(sheet, place, through, samples, alike and not unsure, by_chance)


def _may_hold_ids(ours: pl.Series, columns: Sequence[pl.Series], place: int) -> bool:
    theirs = columns[place]
    if not titled_as_ids(ours.name):
        return False
    if ours.name == "sample" or _name_the_same(ours.name, theirs.name):
        return True
    # Batches and slides are numbered just as patients are.
    telling = names_patients(ours.name) or names_samples(ours.name) or not ours.str.contains(r"^[0-9.]+$").all()
    return telling and (place == 0 or titled_as_ids(theirs.name))


def _is_shared_key(ours: pl.Series, columns: Sequence[pl.Series], place: int) -> bool:
    """A sheet's first column, or the next after its row numbers, under the title of an annotation."""
    if place > 1 or key(ours.name) != key(columns[place].name):
        return False
    theirs = columns[place].cast(pl.String)
    leads = place == 0 or _are_row_numbers(columns[0].cast(pl.String))
    if not (leads and theirs.is_unique().all()):
        return False
    # Any two sheets share their row numbers. Those of batches differ in that several samples have the same.
    repeated = ours.drop_nulls().is_duplicated().any() and not titled_as_row_names(ours.name)
    return repeated or not _are_row_numbers(theirs)


def _are_row_numbers(column: pl.Series) -> bool:
    """A frame that was filtered or sorted keeps those that it had."""
    if titled_as_row_names(column.name) and column.str.contains(r"^[0-9]+$").all():
        return True
    return counts_rows(column) and not _NUMBERED.fullmatch(key(column.name))


def _name_the_same(one: str, other: str) -> bool:
    return key(one) == key(other) or any(names(one) and names(other) for names in (names_samples, names_patients))
