"""The columns of one or several sample sheets, as annotations of a table's samples."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from decomix.data.labels import as_factor, in_one_spelling, one_spelling
from decomix.data.sample_sheets import Match, SampleSheet, read_sample_sheet
from decomix.errors import listing
from decomix.inference.annotations import known
from decomix.inference.join import column_titled
from decomix.inference.links import next_link
from decomix.inference.plexes import BY_CHANNEL, samples_by_channel
from decomix.model.notes import Note, info, warning
from decomix.model.options import each_table
from decomix.model.table import Table, counted
from decomix.model.vocabulary import Source
from decomix.sheets.cells import key


def annotate(
    table: Table,
    sheets: Source | Sequence[Source],
    id_column: str | None = None,
    what: str = "the sample sheet",
    as_cohort: Callable[[Table], Table] = lambda table: table,
) -> Table:
    """Add the sample sheets' columns to the table's annotations; null for samples that they do not describe.

    `as_cohort` is applied next. The columns that it leaves out, such as pools, need no row in a sheet.
    """
    read = [
        _with_channels(table, read_sample_sheet(sheet, what, table.samples, id_column)) for sheet in each_table(sheets)
    ]
    if len(read) == 1:
        matches = [read[0].of_samples(table, id_column)]
        joined, on_joining = matches[0].annotations, matches[0].notes
    else:
        joined, on_joining, matches = _linked(table, read, id_column)
    columns, on_spelling = in_one_spelling(joined.drop(BY_CHANNEL, strict=False))
    table = replace(table, annotations=table.sample_sheet.with_columns(columns)).noting(*on_joining, *on_spelling)
    table = as_cohort(table)
    return table.noting(*_unmatched(matches, set(table.samples)))


def _unmatched(matches: list[Match], samples: set[str]) -> list[Note]:
    """Sheets that lack the same samples share a note."""
    sources: dict[Note, list[str]] = {}
    for match in matches:
        # Sheets with the same columns may each describe some of the samples.
        alike = (each.lacking for each in matches if set(each.annotations.columns) >= set(match.annotations.columns))
        undescribed = samples.intersection(*alike)
        if lacking := [name for name in match.lacking if name in undescribed]:
            said = f"{counted(len(lacking), 'sample')} of the table stayed unmatched: {listing(lacking, 3)}."
            sources.setdefault(warning("samples-unmatched", said), []).append(match.source)
        if unused := match.unused:
            # An export lists the whole study. Its other rows matter only as likely misspellings.
            said = f"{counted(len(unused), 'sample')} of the sample sheet stayed unmatched: {listing(unused, 3)}."
            sources.setdefault((warning if lacking else info)("samples-unmatched", said), []).append(match.source)
    return [note.about(listing(names)) if len(matches) > 1 else note for note, names in sources.items()]


def _with_channels(table: Table, sheet: SampleSheet) -> SampleSheet:
    ids = samples_by_channel(table.sample_sheet, sheet.columns)
    return sheet if ids is None else replace(sheet, columns=[*sheet.columns, ids])


def _linked(
    table: Table, sheets: list[SampleSheet], id_column: str | None
) -> tuple[pl.DataFrame, list[Note], list[Match]]:
    """The annotations from several sheets, in whatever order they came. `id_column` is for those that have it."""
    if id_column is not None:
        titles = [column.name for sheet in sheets for column in sheet.columns]
        column_titled(listing(sheet.source for sheet in sheets), titles, id_column)
    joined = table.sample_sheet.select("sample")
    notes: list[Note] = []
    matches = []
    waiting = list(sheets)
    while waiting:
        link = next_link(joined, [sheet.columns for sheet in waiting])
        sheet = waiting.pop(link.sheet if link else 0)
        own_ids = id_column if key(id_column or "") in (key(column.name) for column in sheet.columns) else None
        match = sheet.of_samples(table, own_ids, link.through if link else None)
        matches.append(match)
        joined, disputed = _combined(joined, match.annotations)
        on_joining = list(match.notes)
        if disputed:
            said = f"It disagrees with another sheet in {listing(disputed)}; those cells were left empty."
            on_joining.append(warning("rows-disagree", said))
        notes += (note.about(sheet.source) for note in on_joining)
    return joined, notes, matches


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
