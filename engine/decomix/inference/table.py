"""From a table as it was read to one whose every question is answered, on one of the three working scales."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from decomix._core import extremes
from decomix.errors import InputError, Question
from decomix.inference.columns import without_stray_columns
from decomix.inference.plexes import SAME_GAPS, shared_gaps
from decomix.inference.scale import are_logged_counts, infer_scale, piles_up_at_its_lowest, typical
from decomix.inference.summary import Summary, summarise
from decomix.model.arrays import correlation, logarithms
from decomix.model.meaning import OPEN, Answer, Meaning
from decomix.model.notes import guess, info, warning
from decomix.model.options import TableOptions
from decomix.model.table import Table, counted, observed_mean
from decomix.model.vocabulary import ASSAY_NAMES, BASES, LARGEST_LOGARITHM, WORKING_SCALES, DeclaredScale, Flags, Floats
from decomix.threads import current_context

_DECLARABLE = ("scale", "assay", "zeros", "pseudocount", "counts")
# Correcting for batches leaves at most this share of the values below zero, with at most this share of the signal.
_FEW_NEGATIVES = 0.05
_SLIGHT_NEGATIVES = 0.001
# The total of a smaller panel says more about its composition than about its depth.
_FEWEST_COUNTED_GENES = 200
# No logarithm of a proteome's intensity is near zero, and sequencing has many such values.
_FAR_FROM_ZERO = 8
_MOST_PLEX_SAMPLES = 200


def infer(
    table: Table,
    options: TableOptions | None = None,
    *,
    need_scale: bool = True,
    again: bool = False,
    summary: Summary | None = None,
) -> Table:
    """Answer what is still open, and check what was declared. A table that has been through this is left alone.

    Args:
        table: With its genes named.
        options: The user's declarations.
        need_scale: Refuse a table whose scale stays in doubt.
        again: Guess anew, as after its rows were summed.
        summary: That of a whole, clean table, of which `table` holds only some genes.
    """
    declared = _declarations(table, options or TableOptions())
    if table.meaning.is_complete and not (declared or again):
        return table
    table = without_stray_columns(_reopened(table).answering(**declared))
    if summary is None:
        table, summary = _cleaned(table)
    scale, evidence = infer_scale(table, table.meaning.scale, summary)
    if scale.value is None:
        if need_scale:
            remedy = f"set `scale` (--scale) to one of {', '.join(WORKING_SCALES)}"
            raise Question(f"{table.source}: {evidence}; {remedy}", "scale", WORKING_SCALES)
        return replace(table, scale=None, assay=table.meaning.assay.value).answering(scale=OPEN)
    if scale.basis == "guessed":
        note = f"Took the scale as {scale.value}, since {evidence}; `scale` overrides that."
        table = table.noting(guess("scale-guessed", note))
    return _with_the_rest(table.answering(scale=scale), summary)


def as_made(table: Table) -> Table:
    """Answer what is open of a table that decomix made itself, and whose columns, scale and assay are certain."""
    return _with_the_rest(*_cleaned(table.stating(columns=table.samples, assay=table.assay, scale=table.scale)))


def _with_the_rest(table: Table, summary: Summary) -> Table:
    """The answers that follow from the scale."""
    table, summary = _on_a_working_scale(table, summary)
    for step in (_with_assay, _with_zeros, _with_pseudocount, _with_counts, _with_gaps):
        table = step(table, summary)
    # These stay open where the names were taken as written.
    unasked = [name for name in ("rows", "species") if table.meaning.answers[name] == OPEN]
    return table.answering(**dict.fromkeys(unasked, Answer(None, "guessed")))


def _declarations(table: Table, options: TableOptions) -> dict[str, Answer[Any]]:
    """Those of the options that say something new."""
    declared = {}
    for name in _DECLARABLE:
        value = getattr(options, name)
        known = table.meaning.answers[name]
        working_scale = name == "scale" and table.meaning.is_complete and value == table.scale
        if value not in (None, known.value) and not working_scale:
            declared[name] = Answer(value, "declared")
    return declared


def _reopened(table: Table) -> Table:
    """Without its guesses, which may rest on other answers. What it was made with in memory stands as declared."""
    meaning = table.meaning
    answers: dict[str, Answer[Any]] = {}
    if meaning.is_complete:
        answers = {name: OPEN for name in ("assay", "zeros", "counts") if meaning.answers[name].basis == "guessed"}
        if meaning.scale.value != "rank":  # The values have been converted already.
            answers["scale"] = Answer(table.scale, meaning.scale.basis)
    elif table.scale is not None and meaning.scale == OPEN:
        answers["scale"] = Answer(table.scale, "declared")
    if table.assay is not None and table.assay != meaning.assay.value:
        answers["assay"] = Answer(table.assay, "declared")
    return table.answering(**answers)


def is_clean(table: Table, options: TableOptions, low: float, high: float) -> bool:
    """Whether a table with these extremes has no value that must be replaced before it is summarised."""
    zeros = (options.zeros or table.meaning.zeros.value) == "missing"
    return bool(np.isfinite(high - low)) and not (zeros and low <= 0) and not (low < 0 and high > LARGEST_LOGARITHM)


def _cleaned(table: Table) -> tuple[Table, Summary]:
    """Without the values that stand for no measurement."""
    stated = table.meaning.scale
    if table.meaning.zeros.value == "missing":
        table = _without_zeros(table)
    table, low, high = finite(table, logarithms=stated.value not in ("linear", "ratio"))
    if low < 0 and stated.value in ("linear", None) and high > LARGEST_LOGARITHM:
        negative = table.values[table.values < 0]
        # A single one is let pass in a table of any size, unless its format has none.
        few = len(negative) <= max(stated.basis != "format", _FEW_NEGATIVES * table.values.size)
        if few and -negative.sum() < _SLIGHT_NEGATIVES * np.sum(table.values, where=table.values > 0):
            note = guess("negatives-zeroed", f"Took {counted(len(negative), 'slightly negative value')} as zero.")
            table = replace(table, values=np.maximum(table.values, 0)).noting(note)
            low = 0
    return table, summarise(table, low, high)


def finite(table: Table, *, logarithms: bool) -> tuple[Table, float, float]:
    """The table without infinite values, and its extremes."""
    low, high = extremes(table.values, current_context())
    if high == np.inf:
        raise InputError(f"{table.place(table.values == np.inf)}: the value is infinite")
    if low == -np.inf and logarithms:
        zeros = np.isneginf(table.values)
        note = f"Took {counted(zeros.sum(), 'value')} of -Inf, the logarithm of zero, as missing."
        table = replace(table, values=np.where(zeros, np.nan, table.values)).noting(info("minus-infinity", note))
        low, high = extremes(table.values, current_context())
    if np.isnan(low):
        raise InputError(f"{table.source}: every value is missing")
    return table, low, high


def _without_zeros(table: Table) -> Table:
    if not (zeros := table.values == 0).any():
        return table
    note = info("zeros-missing", f"Took {counted(np.count_nonzero(zeros), 'zero')} as missing.")
    return replace(table, values=np.where(zeros, np.nan, table.values)).noting(note)


def _on_a_working_scale(table: Table, summary: Summary) -> tuple[Table, Summary]:
    scale = table.meaning.scale.value
    assert scale is not None
    table = _with_pool(replace(table, scale=WORKING_SCALES[scale]))
    if (convert := _conversion(scale, summary)) is None:
        return table, summary
    if scale in BASES:
        table = table.noting(info("base-converted", f"Turned the {scale} values into log2."))
    return replace(table, values=convert(table.values)), summary.converted(convert)


def as_inferred(values: Floats, meaning: Meaning, summary: Summary) -> Floats:
    """More values of the clean table that `infer` was given with this summary, changed as it changed the others."""
    if (convert := _conversion(meaning.scale.value, summary)) is not None:
        values = convert(values)
    return np.where(values == 0, np.nan, values) if meaning.zeros == Answer("missing", "guessed") else values


def _conversion(scale: DeclaredScale | None, summary: Summary) -> Callable[[Floats], Floats] | None:
    """What puts values on their working scale; None if they are on it."""
    if scale == "ratio":
        # Dividing by the median undoes a scaling to 100.
        positive = summary.some_genes[summary.some_genes > 0]
        median = float(np.median(positive)) if positive.size else 1.0
        unit = 1 if 0.5 < median < 2 else median
        return lambda values: logarithms(values / unit)
    if scale in ("ln", "log10"):
        return lambda values: values * np.log2(BASES[scale])
    return (lambda values: values - summary.low) if scale == "rank" and summary.low < 0 else None


def _with_pool(table: Table) -> Table:
    """Ratios keep their reference, as log2. Abundances have no use for it."""
    if table.pool is None or table.scale != "log2-ratio":
        return replace(table, pool=None)
    pool = np.where((table.pool > 0) & np.isfinite(table.pool), table.pool, np.nan)
    note = "The values are ratios; their reference turns them into abundances for the methods that need those."
    pool = np.log2(pool) if typical(pool) > LARGEST_LOGARITHM else pool
    return replace(table, pool=pool).noting(info("pool-kept", note))


def _with_assay(table: Table, summary: Summary) -> Table:
    stated = table.meaning.assay
    if stated.value == "other" or (stated.value and stated.basis != "declared"):
        return replace(table, assay=stated.value)
    known = summary.known_if_linear if table.scale == "linear" else summary.known_if_logged
    shown = known.assay if table.holds_abundances else None
    if stated.value is None:
        if shown:
            note = f"Took the assay as {shown}, from the genes' levels; `assay` overrides that."
            table = table.noting(guess("assay-guessed", note))
        return replace(table, assay=shown).answering(assay=Answer(shown, "guessed"))
    table = replace(table, assay=stated.value)
    if shown in (None, stated.value):
        return table
    if known.leave_no_doubt:
        raise Question(
            f"{table.source}: the genes' levels are those of {ASSAY_NAMES[shown]}, which contradicts the assay "
            f"{stated.value}; set `assay` to {shown} or, to go on regardless, to other, and name a `signature`",
            "assay",
            (shown, "other"),
        )
    note = f"The genes' levels are more like those of {ASSAY_NAMES[shown]}; check that the assay is {stated.value}."
    return table.noting(warning("assay-doubted", note))


def _with_zeros(table: Table, summary: Summary) -> Table:
    if table.meaning.zeros != OPEN:
        return table
    if not (table.holds_abundances and summary.low == 0 and _zeros_are_gaps(table, summary)):
        return table.answering(zeros=Answer("measured", "guessed"))
    note = guess("zeros-guessed", "Took the zeros as missing, as they are in a proteome; `zeros` overrides that.")
    table = replace(table, values=np.where(table.values == 0, np.nan, table.values))
    return table.answering(zeros=Answer("missing", "guessed")).noting(note)


def _zeros_are_gaps(table: Table, summary: Summary) -> bool:
    """A mass spectrometer measures no zero, unless spectra were counted."""
    if table.assay not in ("protein", None):
        return False
    positive = summary.positive
    if not positive.size or (table.scale == "linear" and positive.min() <= 2 and _mostly_whole(positive)):
        return False
    far_from_zero = table.scale == "log2" and len(positive) >= 10 and bool(positive.min() > _FAR_FROM_ZERO)
    return table.assay == "protein" or far_from_zero


def _with_pseudocount(table: Table, summary: Summary) -> Table:
    """Sequencing gives zeros, so logarithms that stop at 0, or pile up at some floor below it, had a constant added."""
    stated = table.meaning.pseudocount
    if stated.basis == "declared" and table.scale != "log2":
        raise InputError(f"{table.source}: `pseudocount` is for logarithms of abundances, not {table.scale} values")
    if stated != OPEN:
        return table
    may_have_zeros = table.scale == "log2" and table.meaning.zeros.value == "measured" and table.assay != "other"
    low = summary.low
    if not (may_have_zeros and summary.genes >= 50 and low < 1 and (low >= 0 or piles_up_at_its_lowest(summary))):
        return table.answering(pseudocount=Answer(0, "guessed"))
    added = min(2**low, 1.0)
    note = guess(
        "pseudocount-guessed", f"Took the logarithms as those of x + {added:.3g}; `pseudocount` overrides that."
    )
    return table.answering(pseudocount=Answer(added, "guessed")).noting(note)


def _with_counts(table: Table, summary: Summary) -> Table:
    stated = table.meaning.counts
    of_proteins = table.assay == "protein" and table.meaning.assay.basis != "guessed"
    if stated.basis == "declared" and stated.value != "none" and (of_proteins or not table.holds_abundances):
        raise InputError(f"{table.source}: `counts` is for RNA abundances, not for ratios or proteins")
    if stated != OPEN:
        return table
    if not _holds_counts(table, summary):
        return table.answering(counts=Answer("none", "guessed"))
    note = guess("counts-guessed", "Took the whole numbers as read counts; `counts` overrides that (umis or none).")
    return table.answering(counts=Answer("reads", "guessed")).noting(note)


def _holds_counts(table: Table, summary: Summary) -> bool:
    if table.assay not in ("rna", None) or not table.holds_abundances or summary.genes < _FEWEST_COUNTED_GENES:
        return False
    linear = table.scale == "linear"
    positive = summary.positive
    whole = _mostly_whole(positive) if linear else table.pseudocount == 1 and are_logged_counts(positive, 2)
    if not (positive.size and whole):
        return False
    totals = np.nansum(summary.some_samples if linear else np.exp2(summary.some_samples) - 1, axis=0)
    if (abs(totals / 1e6 - 1) < 0.02).all() and (totals != 1e6).any():  # TPM that was rounded.
        return False
    return table.assay == "rna" or bool(np.mean(summary.some_samples <= 5) > 0.01)


def _mostly_whole(positive: Floats) -> bool:
    """RSEM's and Salmon's expected counts are whole for most genes. Large values may only have been rounded."""
    whole = positive == np.floor(positive)
    small = positive < 100
    return bool(whole[small].mean() > 0.6 if np.count_nonzero(small) >= 50 else whole.all())


def _with_gaps(table: Table, summary: Summary) -> Table:
    if table.meaning.gaps.basis in ("declared", "format"):
        return table
    values = summary.some_genes
    if table.meaning.zeros.value == "missing":
        values = np.where(values == 0, np.nan, values)
    gaps: Literal["undetected", "unknown"] = "unknown"
    if table.holds_abundances and np.isnan(values).any() and _below_detection(values, table.scale == "linear"):
        gaps = "undetected"
    return table.answering(gaps=Answer(gaps, "guessed"))


def _below_detection(values: Floats, linear: bool) -> bool:
    """Unless gaps come by whole plexes or batches, or strike abundant genes as often as rare ones."""
    counts = np.isnan(values).sum(axis=0)
    # The samples of a plex have about as many gaps, so they stay together.
    order = np.lexsort((np.nansum(values, axis=0), counts))[: np.count_nonzero(counts < len(values))]
    start = max(0, len(order) - _MOST_PLEX_SAMPLES) // 2
    values = values[:, order[start : start + _MOST_PLEX_SAMPLES]]
    levels = observed_mean(logarithms(values) if linear else values, axis=1)
    seen = np.isfinite(levels)
    gaps = np.isnan(values[seen])
    if not gaps.any() or _by_plex(gaps):
        return False
    return bool(correlation(levels[seen], gaps.mean(axis=1)) < -min(0.1, 2 / np.sqrt(seen.sum())))


def _by_plex(gaps: Flags) -> bool:
    """Whether most samples have a twin with nearly the same gaps. Replicates of label-free runs differ far more."""
    alike = shared_gaps(gaps)
    np.fill_diagonal(alike, 0)
    return bool(np.median(alike.max(axis=1)[gaps.any(axis=0)]) > SAME_GAPS)
