"""A table's samples: annotating them from a sheet, and choosing, renaming or averaging them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from decomix.data.labels import kept_rows, one_spelling
from decomix.data.matrix import refuse_repeats
from decomix.data.sample_sheets import SampleSheet, as_factor, read_sample_sheet
from decomix.errors import listing
from decomix.inference.annotations import annotation, known
from decomix.inference.join import column_titled
from decomix.inference.links import next_link
from decomix.inference.plexes import BY_CHANNEL, samples_by_channel
from decomix.model.notes import Note, info, warning
from decomix.model.options import TableOptions, each_table
from decomix.model.table import Table, observed_mean
from decomix.model.vocabulary import Source
from decomix.sheets.cells import key
from decomix.sheets.opening import as_path


def annotate(
    table: Table, sheets: Source | Sequence[Source], id_column: str | None = None, what: str = "the sample sheet"
) -> Table:
    """Add the sample sheets' columns to the table's annotations; null for samples that they do not describe."""
    read = [
        _with_channels(table, read_sample_sheet(sheet, what, table.samples, id_column)) for sheet in each_table(sheets)
    ]
    joined, on_joining = read[0].of_samples(table, id_column) if len(read) == 1 else _linked(table, read, id_column)
    columns, on_spelling = _in_one_spelling(joined.drop(BY_CHANNEL, strict=False))
    return replace(table, annotations=table.sample_sheet.with_columns(columns)).noting(*on_joining, *on_spelling)


def _with_channels(table: Table, sheet: SampleSheet) -> SampleSheet:
    ids = samples_by_channel(table.sample_sheet, sheet.columns)
    return sheet if ids is None else replace(sheet, columns=[*sheet.columns, ids])


def _linked(table: Table, sheets: list[SampleSheet], id_column: str | None) -> tuple[pl.DataFrame, list[Note]]:
    """The annotations from several sheets, in whatever order they came. `id_column` is for those that have it."""
    if id_column is not None:
        titles = [column.name for sheet in sheets for column in sheet.columns]
        column_titled(listing(sheet.source for sheet in sheets), titles, id_column)
    joined = table.sample_sheet.select("sample")
    notes: list[Note] = []
    waiting = list(sheets)
    while waiting:
        link = next_link(joined, [sheet.columns for sheet in waiting])
        sheet = waiting.pop(link.sheet if link else 0)
        own_ids = id_column if key(id_column or "") in (key(column.name) for column in sheet.columns) else None
        added, on_joining = sheet.of_samples(table, own_ids, link.through if link else None)
        joined, disputed = _combined(joined, added)
        if disputed:
            said = f"It disagrees with another sheet in {listing(disputed)}; those cells were left empty."
            on_joining.append(warning("rows-disagree", said))
        notes += (note.about(sheet.source) for note in on_joining)
    return joined, notes


def _combined(earlier: pl.DataFrame, added: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A column that both have holds what either gives; with the columns in which they disagree."""
    disputed = []
    for column in added.drop("sample"):
        if column.name in earlier:
            both = [known(each.cast(pl.String)) for each in (earlier[column.name], column)]
            ours, theirs = (each.cast(pl.Float64, strict=False).cast(pl.String).fill_null(each) for each in both)
            spelled = one_spelling(pl.concat([ours, theirs]))[0]
            differ = (spelled[: len(ours)] != spelled[len(ours) :]).fill_null(False)
            disputed += [column.name] if differ.any() else []
            levels = next((each.dtype for each in (earlier[column.name], column) if each.dtype == pl.Enum), None)
            values = both[0].fill_null(both[1]).set(differ, None)
            column = as_factor(values, levels.categories.to_list() if isinstance(levels, pl.Enum) else None)
        earlier = earlier.with_columns(column)
    return earlier, disputed


def _in_one_spelling(annotations: pl.DataFrame) -> tuple[list[pl.Series], list[Note]]:
    """The columns beside `sample`."""
    spelled = [one_spelling(column) for column in annotations.drop("sample")]
    return [column for column, _ in spelled], [note for _, notes in spelled for note in notes]


def arrange_samples(table: Table, options: TableOptions, as_cohort: Callable[[Table], Table]) -> Table:
    """Annotate, apply `as_cohort` to all the samples, filter, and then rename or average, as the options say."""
    source = table.source
    if table.annotations is not None:
        columns, notes = _in_one_spelling(table.annotations)
        table = replace(table, annotations=table.annotations.with_columns(columns)).noting(*notes)
    if options.sample_sheet is not None:
        source = str(as_path(options.sample_sheet) or "the sample sheet")
        table = annotate(table, options.sample_sheet, options.id_column)
    table = as_cohort(table)
    if options.keep:
        column_of = partial(annotation, table.sample_sheet, source=source)
        rows, notes = kept_rows(source, column_of, len(table.samples), options.keep, "samples")
        table = table.take_samples(rows.tolist()).noting(*notes)
    if name := options.rename_by or options.group_by or "":
        # A sample without a new name or a group keeps its own name.
        column = annotation(table.sample_sheet, name, source)
        names = [new or old for new, old in zip(column, table.samples, strict=True)]
        table = _average(table, names, name) if options.group_by else _rename(table, names, source)
    return table


def _rename(table: Table, names: list[str], source: str) -> Table:
    refuse_repeats(source, names, "new sample")
    annotations = None if table.annotations is None else table.annotations.with_columns(sample=pl.Series(names))
    return replace(table, samples=tuple(names), annotations=annotations)


def _average(table: Table, groups: list[str], column: str) -> Table:
    members: dict[str, list[int]] = {}
    for index, group in enumerate(groups):
        members.setdefault(group, []).append(index)
    means = np.empty((len(table.genes), len(members)), order="F")
    for mean, columns in zip(means.T, members.values(), strict=True):
        mean[:] = observed_mean(table.values[:, columns], axis=1)
    annotations = table.annotations
    if annotations is not None:  # A group keeps the annotations that its samples agree on.
        agreed = pl.when(pl.all().n_unique() == 1).then(pl.all().first())
        annotations = (
            annotations.with_columns(sample=pl.Series(groups)).group_by("sample", maintain_order=True).agg(agreed)
        )
    note = f"Averaged {len(groups):,} samples into {len(members):,} by {column}, on the table's own scale."
    return replace(table, samples=tuple(members), values=means, annotations=annotations).noting(
        info("samples-averaged", note)
    )
