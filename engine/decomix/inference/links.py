"""How several sheets reach the samples: each by their names, or through ids that an earlier sheet gave them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from decomix.inference.join import join_on, names_patients, names_samples, titled_as_ids
from decomix.sheets.cells import key


@dataclass(frozen=True, eq=False)
class Link:
    sheet: int
    # Each sample's id in the sheet, or None where the sheet goes by the samples' own names.
    through: pl.Series | None
    samples: int
    titles_agree: bool


def next_link(annotations: pl.DataFrame, sheets: Sequence[Sequence[pl.Series]]) -> Link | None:
    """The sheet to join next, given the columns of each. None if no sheet matches the samples or their ids."""
    links = []
    for ours in annotations.cast(pl.String):
        names = ours.drop_nulls().unique(maintain_order=True)
        through = None if ours.name == "sample" else ours
        for sheet, columns in enumerate(sheets):
            for place, theirs in enumerate(columns):
                if through is not None and not _may_link(ours, theirs, leads=place == 0):
                    continue
                join = join_on(names.to_list(), place, theirs.name, theirs.cast(pl.String))
                if join.is_plausible:
                    samples = int(ours.is_in(names.filter(join.rows >= 0).implode()).sum())
                    links.append(
                        Link(
                            sheet, through, samples, titled_as_ids(ours.name) and _name_the_same(ours.name, theirs.name)
                        )
                    )
    most = max((link.samples for link in links), default=0)
    # Numbered patients also match numbered samples, so the titles count for more than a few further matches.
    return max(
        links,
        key=lambda link: (2 * link.samples > most, link.titles_agree, link.through is None, link.samples),
        default=None,
    )


def _may_link(ours: pl.Series, theirs: pl.Series, *, leads: bool) -> bool:
    """Whether an annotation may hold the ids in a sheet's column, which `leads` if it is the first."""
    if not titled_as_ids(ours.name):
        return leads and key(ours.name) == key(theirs.name) and theirs.is_unique().all()
    if _name_the_same(ours.name, theirs.name):
        return True
    # Batches and slides are numbered just as patients are.
    telling = names_patients(ours.name) or names_samples(ours.name) or not ours.str.contains(r"^[0-9.]+$").all()
    return telling and (leads or titled_as_ids(theirs.name))


def _name_the_same(one: str, other: str) -> bool:
    return key(one) == key(other) or any(names(one) and names(other) for names in (names_samples, names_patients))
