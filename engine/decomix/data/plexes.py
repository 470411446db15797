"""TMT plexes as one cohort: each sample has its `plex`, pools and empty channels go, and the rest is bridged."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from decomix.data.bridging import bridged
from decomix.errors import InputError, Question, listing
from decomix.inference import plexes as shown
from decomix.inference.annotations import annotation
from decomix.inference.sample_names import without_quantity
from decomix.inference.unstated_plexes import unstated_plexes
from decomix.model.arrays import logarithms
from decomix.model.names import positions
from decomix.model.notes import Level, Note, guess, warning
from decomix.model.options import TableOptions
from decomix.model.table import Table, counted
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.sheets.cells import key

PLEX = "plex"
# A mean of fewer samples is mostly their own biology.
_FEWEST_FOR_A_MEAN = 3


def across_plexes(table: Table, own: pl.DataFrame, options: TableOptions) -> Table:
    """`own` holds the annotations that the table had before a sample sheet's were added."""
    if table.assay == "rna":
        if options.plex or options.bridge:
            raise InputError(f"{table.source}: `plex` and `bridge` are for isobaric proteomes, and this is RNA")
        return table
    table, channels = _with_plexes(table, own, options.plex)
    if channels is None and options.bridge != "none" and (column := unstated_plexes(table)):
        said = f"Took the TMT plexes from the column {column!r}, since the gaps follow it; `plex` overrides that."
        table, channels = _with_plexes(table.noting(guess("plexes-guessed", said)), own, column)
    if channels is None:
        if options.bridge not in (None, "none") and table.holds_abundances and not table.bridged:
            raise Question(
                f"{table.source}: the file does not show its plexes, which `bridge` needs; "
                "name the sample sheet's column that holds them with `plex` (--plex COLUMN)",
                "plex",
            )
        return table if options.bridge in (None, "none") else _left_alone(table)
    logs = logarithms(table.values) if table.scale == "linear" else table.values
    members = _members(table)
    labels = shown.as_labels(channels)
    empty = shown.called_empty(table.sample_sheet, members)
    comparable = (table.holds_abundances or table.scale == "log2-ratio") and not table.bridged
    if comparable:
        empty |= shown.empty_channels(logs, members)
    if empty.any():
        table = _without(table, empty, "empty-channels", "warning", "empty channel")
        logs = logs[:, ~empty]
        channels = channels.filter(~empty)
        labels = labels.filter(~empty)
        members = _members(table)
    separate = table.holds_abundances and not table.bridged and options.bridge != "none" and len(members) > 1
    logs = shown.evenly_loaded(logs, members) if separate else logs
    if options.bridge is None or options.bridge in ("none", "means"):
        pools = shown.called_pools(table.sample_sheet, members)
    elif not (pools := _matching(table, channels, labels, members, options.bridge)).any() and separate:
        raise InputError(
            f"{table.source}: `bridge` {options.bridge!r} matches no channel, no name of a sample "
            f"({listing(table.samples, 3)}) and no cell of the sample sheet"
        )
    if table.scale == "log2-ratio":
        pools |= shown.denominators(logs)
    # Ratios to a pool lack it, but a search engine's scaled channels do not.
    scaled = comparable and len(members) > 1 and PLEX in own
    by_value = (separate or scaled) and options.bridge is None and not pools.any()
    if by_value:
        table, pools = _with_pools_by_value(table, logs, members, channels)
    if separate:
        table = _as_one_cohort(table, logs, members, pools, insist=options.bridge == "means")
    elif table.bridging and table.bridging.by_means and options.bridge != "means":
        _refuse_following(table, _followed(table, ~pools))
    elif len(members) > 1 and (scaled or options.plex or options.bridge) and options.bridge != "none":
        table = _left_alone(table)
    # Pools that were found by their values have been named already.
    table = _without(table, pools, "pools-dropped", "info" if by_value else "guess", "pooled channel")
    return replace(table, bridged=table.bridged or len(members) > 1)


def _left_alone(table: Table) -> Table:
    why = "they are bridged already" if table.bridged else "only abundances can be bridged"
    return table.noting(warning("not-bridged", f"Left the values of the plexes as they are: {why}."))


def _with_plexes(table: Table, own: pl.DataFrame, column: str | None) -> tuple[Table, pl.Series | None]:
    """With the annotation `plex`; and each sample's channel, or None if there are no plexes."""
    sheet = table.sample_sheet
    stated = own if PLEX in own else shown.plexes_in_names(table.samples)
    listed = shown.plex_column(sheet) if table.assay == "protein" or stated is not None else None
    if column is None and stated is None and listed is None:
        return table, None
    if column is not None:
        plexes = annotation(sheet, column, table.source).cast(pl.String)
        if not plexes.count():
            raise InputError(f"{table.source}: the column {column!r}, which `plex` names, is empty for its samples")
        plexes = plexes if stated is None else _relabelled(stated[PLEX], plexes, plexes)
    elif stated is not None:
        plexes = stated[PLEX] if listed is None else _relabelled(stated[PLEX], sheet[listed], stated[PLEX])
    else:
        plexes = sheet[listed or ""].cast(pl.String)
    if column is None and stated is not own and plexes.drop_nulls().n_unique() > 1:
        place = f"the column {listed!r}" if stated is None else "the samples' names"
        table = table.noting(guess("plexes-guessed", f"Took the TMT plexes from {place}; `plex` overrides that."))
    if PLEX in sheet and (sheet[PLEX].cast(pl.String) != plexes).any():
        sheet = sheet.with_columns(sheet[PLEX].alias(f"{PLEX} as given"))
    channels = pl.repeat(None, len(sheet), dtype=pl.String, eager=True)
    for frame in (sheet, *([] if stated is None else [stated])):
        if title := shown.channel_column(frame.columns):
            channels = frame[title].cast(pl.String)
    return replace(table, annotations=sheet.with_columns(plexes.alias(PLEX))), channels


def _relabelled(plexes: pl.Series, labels: pl.Series, otherwise: pl.Series) -> pl.Series:
    """The file's plexes under the sheet's labels, if the two agree. A sheet seldom lists the pools."""
    pairs = pl.DataFrame({"own": plexes, "label": labels.cast(pl.String)}).drop_nulls().unique()
    agree = pairs["own"].is_unique().all() and pairs["label"].is_unique().all()
    return plexes.replace(pairs["own"], pairs["label"]) if agree else otherwise


def _members(table: Table) -> list[Indices]:
    plexes = table.sample_sheet[PLEX]
    codes = positions(plexes, plexes.drop_nulls().unique(maintain_order=True))
    return [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]


def _names(table: Table, which: Flags) -> str:
    return listing([table.samples[column] for column in np.flatnonzero(which)], 4)


def _without(table: Table, which: Flags, code: str, level: Level, noun: str) -> Table:
    if not which.any():
        return table
    if which.all():
        raise InputError(f"{table.source}: it has no sample, only {counted(which.sum(), noun)}")
    note = Note(code, level, f"Left out {counted(which.sum(), noun)}: {_names(table, which)}.")
    return table.take_samples(np.flatnonzero(~which).tolist()).noting(note)


def _matching(table: Table, channels: pl.Series, labels: pl.Series, members: Sequence[Indices], pattern: str) -> Flags:
    """By the first reading of `bridge` that finds any: a channel, a whole name, a cell, or a part of a name."""
    sheet = table.sample_sheet
    column, equals, value = pattern.partition("=")
    whole = fnmatch.translate(pattern)
    listed = pl.Series([part.strip() for part in pattern.split(",")])
    readings = [(channels, "|".join(map(fnmatch.translate, listed)))]
    if listed.str.contains(r"\d{3}").all():
        readings.append((labels, "|".join(map(fnmatch.translate, shown.as_labels(listed)))))
    readings += [(sheet["sample"], fnmatch.translate(each)) for each in (pattern, without_quantity(pattern))]
    if equals and key(column) in map(key, sheet.columns):
        readings = [(annotation(sheet, column, table.source), fnmatch.translate(value))]
    elif not pattern.isdecimal():
        readings += [(each, whole) for each in sheet.drop("sample", PLEX)]
    readings.append((sheet["sample"], f".*?(?:{pattern})"))
    for cells, expression in readings:
        try:
            matches = re.compile(expression, re.IGNORECASE).match
        except re.error:
            break
        found = np.array([cell is not None and bool(matches(cell)) for cell in cells.cast(pl.String)])
        if any(2 * found[columns].sum() > len(columns) for columns in members):
            raise InputError(
                f"{table.source}: `bridge` {pattern!r} matches most of a plex ({_names(table, found)}); "
                "it should match only the pooled channels"
            )
        if found.any():
            return found
    return np.zeros(len(sheet), bool)


def _with_pools_by_value(
    table: Table, logs: Floats, members: Sequence[Indices], channels: pl.Series
) -> tuple[Table, Flags]:
    pools, sure = shown.pools_by_value(logs, members, channels)
    if not sure:
        raise Question(
            f"{table.source}: {_names(table, pools)} may be pools, as they lie near the means of their plexes; name "
            "the pooled channels with `bridge` (--bridge PATTERN), or give --bridge means if there are none",
            "bridge",
            ("means",),
        )
    taken = channels.filter(pools)
    alike = taken.count() == len(members) and taken.n_unique() == 1
    which = f"channel {taken[0]} of every plex" if alike else _names(table, pools)
    note = f"Took {which} for pools, as each is like a mixture of its plex; `bridge` overrides that."
    return table.noting(guess("pools-guessed", note)) if pools.any() else table, pools


def _as_one_cohort(table: Table, logs: Floats, members: Sequence[Indices], pools: Flags, *, insist: bool) -> Table:
    """With `insist`, by the plexes' means whatever the table shows."""
    samples = [columns[~pools[columns]] for columns in members]
    anchors = [columns[pools[columns] & (not insist)] for columns in members]
    if not insist and shown.look_bridged(logs, samples, anchors):
        note = "The plexes agree as bridged ones do, so their values stay as they are; `bridge: means` overrides that."
        return table.noting(guess("not-bridged", note))
    plexes = table.sample_sheet[PLEX]
    if plexes.has_nulls():
        raise InputError(
            f"{table.source}: the plexes must be bridged, but {_names(table, plexes.is_null().to_numpy())} have no "
            "plex; give every channel its plex in the sample sheet"
        )
    unpooled = [own for own, anchor in zip(samples, anchors, strict=True) if not len(anchor)]
    if small := [plexes[int(own[0])] for own in unpooled if len(own) < _FEWEST_FOR_A_MEAN]:
        raise Question(
            f"{table.source}: the plex {small[0]!r} has no pool, and too few samples to be bridged by their mean; name "
            "the pooled channels with `bridge` (--bridge PATTERN), or give --bridge none to leave the values alone",
            "bridge",
            ("none",),
        )
    followed = None if insist else _followed(table, ~pools)
    if unpooled:
        _refuse_following(table, followed)
    return bridged(table, logs, samples, anchors, alike=followed is None)


def _followed(table: Table, samples: Flags) -> str | None:
    sheet = table.sample_sheet.filter(samples)
    return shown.followed_column(sheet, positions(sheet[PLEX], sheet[PLEX]))


def _refuse_following(table: Table, column: str | None) -> None:
    if column is not None:
        raise Question(
            f"{table.source}: the plexes follow the groups of {column!r} and do not all have a pool, so bridging by "
            "their means would remove the groups' differences; name the pooled channels with `bridge` (--bridge "
            f"PATTERN), or give --bridge none if the table is bridged already, or --bridge means if {column!r} does "
            "not matter",
            "bridge",
            ("none", "means"),
        )
