"""What the names, the sample sheet and the values show of TMT plexes, their pools and their empty channels.

`logs` are log2 values, genes x samples, and `members` holds the columns of each plex.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from decomix.inference.annotations import known, names_a_control, words
from decomix.inference.join import names_patients
from decomix.model.table import observed_mean
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.sheets.cells import key

# The title of the samples' names in a sheet that gives only their plexes and channels.
BY_CHANNEL = "plex and channel"
_LABEL = r"1(?:2[6-9]|3[0-5])(?:[NC]D?|D)?"
_NAMED = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # MaxQuant's columns, as Perseus and R keep them.
        r"Reporter[ ._]intensity[ ._](?:corrected[ ._])?(?P<channel>\d+)[ ._](?P<plex>.+)",
        # T17_set2_127N, in any order.
        rf"(?=(?:.*[\W_])?(?P<plex>(?:set|plex|batch)[\W_]?\d+)(?:[\W_]|$))"
        rf"(?:.*[\W_])?(?:tmt)?(?P<channel>{_LABEL})(?:[\W_].*)?",
        # Set1_126, plex2_127n_sn_sum, F1: 128C.
        rf"(?P<plex>.*?[^\W_])[\W_]+(?:tmt)?(?P<channel>{_LABEL})(?:[\W_].*)?",
        rf"X?(?P<channel>{_LABEL})[\W_]+(?P<plex>.+)",
        # plex1_ch4.
        r"(?:tmt[\W_]?)?(?P<plex>plex[\W_]?\d+)[\W_]+(?:ch(?:annel)?[\W_]?(?=\d))?(?P<channel>.+)",
    )
)
_PLEX_COLUMN = re.compile(
    r"(tmt|itraq)?\d*(multi)?plex(id|no|number|name)?|(tmt|itraq)(set|batch|run|experiment|mixture)"
)
_CHANNEL_COLUMN = re.compile(r"(tmt|itraq|reporter)?channel(no|number)?|(tmt|itraq)(label|tag)|label|tag|reporter")
# In the order of their masses, in which MaxQuant numbers them. The kits of ten channels and more begin alike.
_LABELS = ["126", *(f"{mass}{kind}" for mass in range(127, 135) for kind in "NC"), "135N"]
_POOL = r"pool(ed)?|bridg(e|ing)|refd?int|gis|irs|linker|master[\W_]?(mix|pool)|internal[\W_]standard"
_REFERENCE = r"ref(erence)?"
_EMPTY = r"empty|blank|unused"
_BESIDE = r"(internal|common|global|reference|ref|tmt|sample|channel|control|standard|[\W_\d])*"
# Columns that describe the run rather than the samples, and so may follow the plexes.
_TECHNICAL = re.compile(
    r"(tmt|itraq|multi|ms)?(plex|batch|run|set|date|plate|experiment|mixture|instrument|operator|channel|fraction)"
    r"(es|s|id|no)?|tmt|itraq|(raw)?file(name)?|folder|(bio|tech)?rep(licate)?s?"
)
_BIOLOGICAL = {"group", "condition", "treatment", "arm"}
# Beside a plex's other channels, an unused one holds only their isotopes' impurities and noise.
_EMPTY_SHARE = 0.1
# With fewer proteins, the values show nothing.
FEWEST_PROTEINS = 50
# How far a channel lies from the mean of the others, where the plex's typical channel lies at 1.
_SURELY_POOLED = 0.6
_PERHAPS_POOLED = 0.7
_NOT_POOLED = 0.8
# What bridging by one noisy pool leaves between plexes: in log2, and as a share of a protein's variance.
_LEFT_BY_BRIDGING = 0.25
_SHARE_LEFT = 0.2
_MOST_GROUPS = 8
# The share of their gaps that two channels of a plex have in common.
SAME_GAPS = 0.9
# The share of the groups' variation that the plexes explain (Cramér's V squared), where they follow the groups.
_FOLLOWING = 0.25


def shared_gaps(gaps: Flags) -> Floats:
    """Samples x samples: of the genes that either lacks, the share that both do."""
    flags = gaps.astype(np.float32)
    shared = flags.T @ flags
    own = flags.sum(axis=0)
    return np.asarray(shared / np.maximum(own[:, None] + own - shared, 1))


def plexes_in_names(samples: Sequence[str]) -> pl.DataFrame | None:
    """`plex` and `channel`, if every name holds both."""
    for pattern in _NAMED:
        if not pattern.fullmatch(samples[0]):
            continue
        parts = [(match["plex"], match["channel"].upper()) for match in map(pattern.fullmatch, samples) if match]
        if len(set(parts)) < len(samples):
            continue
        plexes, channels = zip(*parts, strict=True)
        # Patients are numbered 126 and 127 too, but not again in each plex.
        labelled = pattern is _NAMED[0] or not "".join(channels).isdecimal() or min(Counter(channels).values()) > 1
        if labelled and len(samples) >= 4 * len(set(plexes)):
            return pl.DataFrame({"plex": plexes, "channel": channels})
    return None


def plex_column(sheet: pl.DataFrame) -> str | None:
    """The one that is called so, or else the batch or run within which each of the sheet's TMT labels occurs once."""
    titled = next((name for name in sheet.columns if _PLEX_COLUMN.fullmatch(key(name))), None)
    if titled or (channel := channel_column(sheet.columns)) is None:
        return titled
    labels = sheet[channel].cast(pl.String).drop_nulls()
    if not labels.str.contains(_LABEL).all() or labels.is_unique().all():
        return None
    for name in filter(describes_the_run, sheet.columns):
        places = sheet.select(sheet[name].alias("plex"), sheet[channel].alias("channel")).drop_nulls()
        if places.is_unique().all() and 0 < 4 * places["plex"].n_unique() <= len(places):
            return name
    return None


def channel_column(titles: Sequence[str]) -> str | None:
    named = [title for title in titles if _CHANNEL_COLUMN.fullmatch(key(title))]
    return min(named, key=lambda title: key(title) in ("label", "tag"), default=None)


def as_labels(channels: pl.Series) -> pl.Series:
    """In one spelling, such as `131N` for `TMT10-131`. Numbers up to ten or more become their labels."""
    text = channels.cast(pl.String).str.to_uppercase()
    numbers = text.cast(pl.Int64, strict=False).drop_nulls().to_list()
    first = 0 if 0 in numbers else 1
    if len(numbers) == text.count() and 10 <= max(numbers, default=0) - first + 1 <= len(_LABELS):
        return text.replace({str(number): label for number, label in enumerate(_LABELS, first)})
    return text.str.replace(rf"^.*\D({_LABEL})$", "$1").replace({"131": "131N", "126C": "126", "134": "134N"})


def samples_by_channel(own: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.Series | None:
    """The sample that each row of a sheet describes by its plex and its channel. `own` are the table's annotations."""
    by_title = {column.name: column.cast(pl.String) for column in columns}
    if not {"plex", "channel"} <= set(own.columns) or (title := channel_column(list(by_title))) is None:
        return None
    theirs = by_title.pop(title)
    ours = own["channel"].cast(pl.String)
    if theirs.str.contains(_LABEL).any():
        ours = as_labels(ours)
        theirs = as_labels(theirs)
    elif (ours == "0").any() != (theirs == "0").any():  # One of them counts from 0.
        return None
    plexes = [key(plex or "") for plex in own["plex"].cast(pl.String)]
    samples = dict(zip(zip(plexes, ours, strict=True), own["sample"], strict=True))
    for column in sorted(by_title.values(), key=lambda column: not _PLEX_COLUMN.fullmatch(key(column.name))):
        found = pl.Series([samples.get((key(plex or ""), at)) for plex, at in zip(column, theirs, strict=True)])
        if describes_the_run(column.name) and 2 * found.count() > len(samples) and found.drop_nulls().is_unique().all():
            return found.alias(BY_CHANNEL)
    return None


def describes_the_run(title: str) -> bool:
    said = words(title)
    return any(map(_TECHNICAL.fullmatch, said)) and _BIOLOGICAL.isdisjoint(said)


def called_pools(sheet: pl.DataFrame, members: Sequence[Indices]) -> Flags:
    references = _called(_REFERENCE, sheet, members, most=0.34)
    # Several in a plex may be a group of controls.
    single = all(references[columns].sum() <= 1 for columns in members)
    return _called(_POOL, sheet, members, most=0.34) | (references & single)


def called_empty(sheet: pl.DataFrame, members: Sequence[Indices]) -> Flags:
    return _called(_EMPTY, sheet, members, most=0.9)


def _called(word: str, sheet: pl.DataFrame, members: Sequence[Indices], most: float) -> Flags:
    """By a word in the name, or by a cell. What holds for over the `most` of a plex is a group, such as `reference`."""
    found = np.zeros(len(sheet), bool)
    for column in sheet:
        if column.name == "sample":  # For the names alone, polars takes longer to compile than Python to search.
            search = re.compile(rf"(?i)(^|[\W_\d])({word})(sample)?($|[\W_\d])").search
            called = np.array([bool(search(name)) for name in column], bool)
        else:
            cell = rf"(?i)^{_BESIDE}(({word}){_BESIDE})+([\W_][a-z])?$"
            called = column.cast(pl.String).str.contains(cell).fill_null(False).to_numpy()
        if all(called[columns].mean() <= most for columns in members):
            found |= called
    return found


def empty_channels(logs: Floats, members: Sequence[Indices]) -> Flags:
    """Judged on the plex's more abundant proteins, against its second strongest channel."""
    empty = np.asarray(np.isnan(logs).all(axis=0))
    for columns in (columns for columns in members if len(columns) > 2):
        own = np.nan_to_num(logs[:, columns], nan=-np.inf)
        strong = np.sort(own, axis=1)[:, -2]
        if (seen := np.isfinite(strong)).sum() >= FEWEST_PROTEINS:
            rows = strong >= np.median(strong[seen])
            shares = np.median(np.exp2(own[rows] - strong[rows, None]), axis=0)
            empty[columns] |= shares < _EMPTY_SHARE * np.sort(shares)[-2]
    return empty


def denominators(ratios: Floats) -> Flags:
    """The channels that the others were divided by, whose log ratios are all the same."""
    spans = np.fmax.reduce(ratios, axis=0) - np.fmin.reduce(ratios, axis=0)
    return np.asarray((spans < 1e-9) & ((~np.isnan(ratios)).sum(axis=0) >= FEWEST_PROTEINS))


def column_medians(values: Floats) -> Floats:
    """Of the values that there are; 0 where a column has none."""
    ordered = np.sort(np.vstack([values, np.full(values.shape[1], np.nan)]), axis=0)
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    middle = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return np.where(counts > 0, middle.mean(axis=0), 0.0)


def evenly_loaded(logs: Floats, members: Sequence[Indices]) -> Floats:
    """Without the differences in the amount loaded between the channels of each plex."""
    even = logs.copy()
    for columns in members:
        own = logs[:, columns]
        whole = own[~np.isnan(own).any(axis=1)]
        rows = whole if len(whole) >= FEWEST_PROTEINS else own
        deviations = rows - observed_mean(rows, axis=1)[:, None]
        even[:, columns] -= column_medians(deviations)
    return even


def pools_by_value(logs: Floats, members: Sequence[Indices], channels: pl.Series) -> tuple[Flags, bool]:
    """The channels that lie as near to their plex's mean as a mixture does, and whether that leaves no doubt."""
    distances = np.ones(logs.shape[1])
    for columns in members:
        own = logs[:, columns]
        own = own[~np.isnan(own).any(axis=1)]
        if len(columns) > 3 and len(own) >= FEWEST_PROTEINS:
            spreads = (own - own.mean(axis=1, keepdims=True)).std(axis=0)
            distances[columns] = spreads / np.median(spreads) if spreads.all() else 1
    # A pool mostly has the same channel in each plex, which a sample that is near by chance has not.
    distance = pl.col("distance")
    always_near = (distance.max() < _PERHAPS_POOLED) & (pl.len() > 2)
    pooled = ((distance.median() < _SURELY_POOLED) | always_near).over("channel") & pl.col("channel").is_not_null()
    in_place = pl.DataFrame({"channel": channels, "distance": distances}).select(pooled).to_series().to_numpy()
    in_place = in_place & (distances < _NOT_POOLED)
    sure = distances < _SURELY_POOLED
    if all((in_place | sure)[columns].sum() == 2 for columns in members):
        return in_place | sure, True
    for found in (in_place, sure):
        if all(1 <= found[columns].sum() <= 2 for columns in members):
            return found, True
    near = distances < _PERHAPS_POOLED
    some = np.mean([sure[columns].any() for columns in members]) >= 0.5
    return (near, False) if some or all(near[columns].any() for columns in members) else (np.zeros_like(near), True)


def plex_means(logs: Floats, members: Sequence[Indices]) -> tuple[Floats, Floats]:
    """Genes x plexes: the means, and the numbers of values behind them."""
    means = np.column_stack([observed_mean(logs[:, columns], axis=1) for columns in members])
    counts = np.column_stack([(~np.isnan(logs[:, columns])).sum(axis=1) for columns in members])
    return means, counts.astype(float)


def variance_within(logs: Floats, members: Sequence[Indices]) -> Floats:
    """Of each protein, among the channels of a plex. NaN where no plex has two values."""
    means, counts = plex_means(logs, members)
    squares = sum(np.nansum((logs[:, own] - means[:, [plex]]) ** 2, axis=1) for plex, own in enumerate(members))
    freedom = np.maximum(counts - 1, 0).sum(axis=1)
    return np.asarray(squares / np.where(freedom > 0, freedom, np.nan))


def variance_between(means: Floats) -> float:
    """The typical protein's variance over the plexes, whatever their overall levels. NaN with too few proteins."""
    deviations = means - observed_mean(means, axis=1)[:, None]
    freedom = (~np.isnan(means)).sum(axis=1) - 1
    if (freedom > 0).sum() < FEWEST_PROTEINS:
        return np.nan
    deviations = deviations[freedom > 0]
    freedom = freedom[freedom > 0]
    deviations -= column_medians(deviations)
    # The median of a chi-square over its degrees of freedom, after Wilson and Hilferty.
    return float(np.median(np.nansum(deviations**2, axis=1) / freedom / (1 - 2 / (9 * freedom)) ** 3))


def variance_parts(logs: Floats, members: Sequence[Indices]) -> tuple[float, float]:
    """The typical protein's variance between the plexes, beyond chance, and within them. NaN with too few values."""
    means, counts = plex_means(logs, members)
    between = variance_between(means)
    within = variance_within(logs, members)
    if np.isnan(between) or np.isnan(within).all():
        return np.nan, np.nan
    typical = float(np.nanmedian(within))
    return between - typical * float(np.mean(1 / counts[counts > 0])), typical


def look_bridged(logs: Floats, samples: Sequence[Indices], pools: Sequence[Indices]) -> bool:
    """Whether the pools agree between the plexes, or the samples differ no more than bridging would leave them."""
    excess, typical = variance_parts(logs, samples)
    if np.isnan(excess):
        return False
    if all(map(len, pools)):
        means = plex_means(logs, samples)[0]
        between = variance_between(means)
        # If the plexes' effects are there, the pools and the samples share them.
        pooled = plex_means(logs, pools)[0]
        of_pools = variance_between(pooled)
        shared = (of_pools + between - variance_between(means - pooled)) / 2
        return bool(min(of_pools, shared) < 0.05**2 or excess < 0)
    return excess < _LEFT_BY_BRIDGING**2 and excess < _SHARE_LEFT * (excess + typical)


def followed_column(sheet: pl.DataFrame, plexes: Indices) -> str | None:
    """The column whose groups the plexes follow most clearly, if they follow any more than chance allows."""
    from scipy.special import chdtrc

    tests = []
    for column in sheet.drop("sample"):
        labels = known(column.cast(pl.String))
        given = labels.is_not_null().to_numpy()
        groups, codes = np.unique(labels.drop_nulls().to_numpy(), return_inverse=True)
        present, own = np.unique(plexes[given], return_inverse=True)
        few = 2 <= len(groups) <= min(max(_MOST_GROUPS, len(present)), given.sum() / 3)
        technical = describes_the_run(column.name) and not names_a_control(labels)
        # A patient's samples are often put in one plex on purpose.
        exempt = technical or (names_patients(column.name) and len(groups) > 2)
        if few and len(present) > 1 and given.mean() >= 0.5 and not exempt:
            counts = np.zeros((len(groups), len(present)))
            np.add.at(counts, (codes, own), 1)
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            square = ((counts - expected) ** 2 / expected).sum()
            strength = square / counts.sum() / (min(counts.shape) - 1)
            tests.append((chdtrc((len(groups) - 1) * (len(present) - 1), square), strength, column.name))
    for p, strength, name in sorted(tests):
        # In a small study, even plexes that each hold one group would not stand out among many columns.
        if (p * len(tests) < 0.05 and strength >= _FOLLOWING) or (p < 0.02 and strength > 0.99):
            return str(name)
    return None
