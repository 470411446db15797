"""Signs of TMT plexes that were never bridged, in a proteome whose file and sheet name no plexes."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from decomix.errors import Question, listing
from decomix.inference import plexes
from decomix.inference.annotations import words
from decomix.inference.summary import summary_rows
from decomix.model.arrays import logarithms
from decomix.model.table import Table, take_rows
from decomix.model.vocabulary import Flags, Floats, Indices

# The kits have 4 to 35 channels, of which one may be a pool.
_CHANNELS = range(3, 36)
# Sets of samples stand out if they explain this share of the typical protein's variance.
_STANDING_OUT = 0.4
# Pools of the same samples differ by their noise, which is under this in log2.
_NOISE_OF_POOLS = 0.35
_MOST_SAMPLES = 500
_LETTERED = r"(^|[\W_])([a-z]|[IVX]+)$|[A-Z]$"
_NEVER_BIOLOGY = re.compile(r"(tmt|itraq|ms)?(batch|run|date|plate)(es|s|id|no)?")


def unstated_plexes(table: Table) -> str | None:
    """The column of the sheet that surely holds plexes to bridge, if one does.

    Raises:
        Question: The values look like unbridged plexes, but might have another cause, which bridging would erase.
    """
    label_free = table.meaning.gaps.value == "undetected"
    if table.assay != "protein" or not table.holds_abundances or table.bridged or label_free:
        return None
    values = take_rows(table.values, summary_rows(table.names))
    logs = logarithms(values) if table.scale == "linear" else values
    gaps = np.isnan(logs)
    signs = []
    suspects = []
    for name, members in _runs(table.sample_sheet):
        even = plexes.evenly_loaded(logs, members)
        if _gaps_follow(gaps, members):
            return None if plexes.look_bridged(even, members, [np.empty(0, np.intp)]) else name
        if _may_be_plexes(table.sample_sheet[name]) and _stand_out(even, members):
            suspects.append(name)
            signs.append(f"its proteins differ between the values of the column {name!r}")
    members = _sets_with_the_same_gaps(gaps[:, :_MOST_SAMPLES])
    if _gaps_follow(gaps, members) and _stand_out(plexes.evenly_loaded(logs, members), members):
        first = listing([table.samples[column] for column in members[0]], 3)
        signs.append(f"its samples come in sets that lack the same proteins (such as {first}), and these differ")
    pools = np.flatnonzero(plexes.called_pools(table.sample_sheet.select("sample"), [np.arange(logs.shape[1])]))
    if len(pools) > 1 and _differ_as_samples_do(logs, pools):
        signs.append(f"{listing([table.samples[column] for column in pools], 3)} are named like pools, but differ")
    if signs:
        raise Question(
            f"{table.source}: {signs[0]} as much as TMT plexes do before bridging; name the sample sheet's column of "
            "plexes with `plex` (--plex COLUMN), or give --bridge none to take the values as they are",
            "plex",
            suspects,
        )
    return None


def _runs(sheet: pl.DataFrame) -> Iterator[tuple[str, list[Indices]]]:
    """The columns such as `set` and `batch` whose values each have a plex's number of samples, and those samples."""
    for name in filter(plexes.describes_the_run, sheet.columns):
        rows = (
            sheet[name].to_frame("run").with_row_index().drop_nulls().group_by("run", maintain_order=True).agg("index")
        )
        members = [np.array(own, np.intp) for own in rows["index"]]
        if len(members) > 1 and max(map(len, members)) in _CHANNELS:
            yield name, members


def _may_be_plexes(labels: pl.Series) -> bool:
    """An `experiment` or a `fraction` is biology, unless its values are numbered or lettered."""
    if any(map(_NEVER_BIOLOGY.fullmatch, words(labels.name))):
        return True
    unnumbered = labels.cast(pl.String).drop_nulls().unique().str.replace_all("[0-9]", "")
    stems = unnumbered.str.replace(_LETTERED, "").str.to_lowercase()
    return bool(2 * stems.unique_counts().to_numpy().max() > len(stems))


def _sets_with_the_same_gaps(gaps: Flags) -> list[Indices]:
    if not gaps.any():
        return []
    firsts = (plexes.shared_gaps(gaps) > plexes.SAME_GAPS).argmax(axis=1)
    sets = (np.flatnonzero((firsts == first) & gaps.any(axis=0)) for first in np.unique(firsts))
    return [own for own in sets if len(own) in _CHANNELS]


def _gaps_follow(gaps: Flags, members: Sequence[Indices]) -> bool:
    """Whether nearly every gap is one of a whole set, as it is where the set was measured in one run."""
    members = [own for own in members if len(own) in _CHANNELS]
    if len(members) < 2:
        return False
    missed = np.column_stack([gaps[:, own].all(axis=1) for own in members])
    somewhere = ~missed.all(axis=1)
    of_sets = missed[somewhere].sum(axis=0) @ [len(own) for own in members]
    every = gaps[np.ix_(somewhere, np.concatenate(members))].sum()
    return bool(
        missed[somewhere].any(axis=1).sum() >= plexes.FEWEST_PROTEINS / 2 and of_sets > plexes.SAME_GAPS * every
    )


def _stand_out(logs: Floats, members: Sequence[Indices]) -> bool:
    between, within = plexes.variance_parts(logs, members)
    return between > _STANDING_OUT * (between + within)


def _differ_as_samples_do(logs: Floats, pools: Indices) -> bool:
    of_pools = plexes.variance_between(logs[:, pools])
    return of_pools > max(_NOISE_OF_POOLS**2, _STANDING_OUT * plexes.variance_between(logs))
