"""The samples of several tables as one list."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from decomix.data.labels import as_factor
from decomix.errors import NotApplicable, listing
from decomix.inference.sample_names import match_samples
from decomix.model.notes import Note, info
from decomix.model.table import Table
from decomix.model.vocabulary import Indices


@dataclass(frozen=True)
class Samples:
    names: tuple[str, ...]
    annotations: pl.DataFrame
    # For each table, its column for each sample: -1 where it lacks one, and None if it is the only table.
    columns: list[Indices | None]
    notes: tuple[Note, ...] = ()


def all_samples(tables: list[Table]) -> Samples:
    """Those of the first table, then those that only later ones have."""
    names = tables[0].samples
    annotations = tables[0].sample_sheet
    if len(tables) == 1:
        return Samples(names, annotations, [None])
    places = [np.arange(len(names))]
    notes = []
    for table in tables[1:]:
        match = match_samples(names, table.samples)
        if not len(match.left):
            raise NotApplicable(
                f"{table.source} ({listing(table.samples, 2)}) shares no sample name with {tables[0].source} "
                f"({listing(names, 2)}), so there is nothing to fit jointly"
            )
        new = np.setdiff1d(np.arange(len(table.samples)), match.right)
        place = np.empty(len(table.samples), np.intp)
        place[match.right] = match.left
        place[new] = len(names) + np.arange(len(new))
        places.append(place)
        names += tuple(table.samples[column] for column in new)
        theirs = table.sample_sheet.with_columns(sample=pl.Series(names).gather(place))
        both = pl.concat([frame.cast(pl.String) for frame in (annotations, theirs)], how="diagonal")
        both = both.group_by("sample", maintain_order=True).agg(pl.all().drop_nulls().first())
        kinds = {**theirs.schema, **annotations.schema}
        levels = {name: kind.categories.to_list() for name, kind in kinds.items() if isinstance(kind, pl.Enum)}
        annotations = both.with_columns(as_factor(both[name], order) for name, order in levels.items())
        note = f"{table.source} shares {len(match.left):,} samples with the tables before it."
        notes.append(info("samples-shared", note))
    columns = np.full((len(tables), len(names)), -1, np.intp)
    for own, place in zip(columns, places, strict=True):
        own[place] = np.arange(len(place))
    return Samples(names, annotations, list(columns), tuple(notes))
