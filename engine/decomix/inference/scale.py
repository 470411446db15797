"""The scale of a table: a declared one is checked, and any other is guessed where the values leave no doubt.

The tests on known genes are silent where a table has few of them.
"""

import numpy as np

from decomix.errors import InputError, Question
from decomix.genes.levels import FEWEST_GENES
from decomix.inference.summary import FOLLOWS, SURELY_FOLLOWS, KnownGenes, Summary
from decomix.model.arrays import correlation, logarithms
from decomix.model.meaning import OPEN, Answer
from decomix.model.table import Table, observed_mean
from decomix.model.vocabulary import BASES, LARGEST_LOGARITHM, DeclaredScale, Floats

# With fewer genes, a small range proves nothing.
_ENOUGH_GENES = 500
# The log2 means of genes spread by 1.2 to 4 in abundances, and by 0.1 to 0.6 in ratios; in one sample's, by up to 1.3.
_FLAT = 0.9
_NOISY = 1.6
# Among known genes the 99th percentile is 10 to 1,000 times the median. It is under 3 times in logarithms and ranks.
_LONG_TAIL = 8
_NO_TAIL = 4
# As natural logarithms these are 3 x 10^13, beyond any intensity, and 7 x 10^7, beyond any gene's reads.
_LARGEST_LN = 31
_LARGEST_LN_OF_READS = 18
# Real proteomes range 0.6 to 1.3 times as widely as the usual levels do, so their natural logarithms at most 0.9 times.
_WIDEST_LN = 1.05
# The least that real values range, as a multiple of the usual levels' range, and the root of the largest real value.
_NARROWEST = {"rna": (0.85, 5e3), "protein": (0.7, 3e6)}
# No value is over this many doublings above the median, even albumin in plasma.
_MOST_DOUBLINGS = 25

# Typical values in a TMT report: a log2 ratio is near 0, a log2 intensity 10 to 35, and an intensity in the thousands.
_LARGEST_RATIO = 5

# A scale, and the evidence for it.
Evidence = tuple[DeclaredScale, str]


def infer_scale(table: Table, stated: Answer[DeclaredScale], summary: Summary) -> tuple[Answer[DeclaredScale], str]:
    """The answer, which stays open if the values leave a doubt; and the evidence for a guess, or the doubt."""
    if stated.basis == "format" and stated.value == "linear" and _logged_since(table, summary):
        stated = OPEN
    if stated.value is None:
        scale, evidence = _guess(table, summary)
        return OPEN if scale is None else Answer(scale, "guessed"), evidence
    # People rescale a report and keep its header.
    if stated.basis == "format" and (ratios := _ratios_for_abundances(table, stated.value, summary)):
        return Answer(ratios[0], "guessed"), ratios[1]
    _refuse_contradiction(table, stated.value, summary)
    return stated, ""


def _logged_since(table: Table, summary: Summary) -> bool:
    """Perseus and R keep a search engine's column names when they take logarithms."""
    values = summary.some_genes
    small = summary.high <= LARGEST_LOGARITHM and values.size >= 100
    return table.meaning.assay.value == "protein" and small and bool((values % 1 > 0).any())


def _guess(table: Table, summary: Summary) -> tuple[DeclaredScale | None, str]:
    extent = f"values between {summary.low:.3g} and {summary.high:.3g}"
    if _are_ranks(summary) or _are_z_scores(summary):
        return None, "each sample's values are ranks or z-scores, which keep only the genes' order (the scale `rank`)"
    if _genes_vary_alike(summary):
        return None, "every gene varies alike, as ranks or z-scores across the samples do; those have lost their scale"
    if table.pool is not None:
        return _of_a_tmt_report(summary), f"this TMT report's typical value is {typical(summary.some_genes):.3g}"
    if summary.low >= 0 and (why := _linear_ratios(table, summary)):
        return "ratio", why
    if max(summary.high, -summary.low) > LARGEST_LOGARITHM:
        if summary.low < 0:
            return None, f"{extent} do not show their scale (if they are abundances, set the negative ones to zero)"
        if _may_be_roots(summary):
            return None, "the genes differ little, as they would in square roots (if these are roots, square them)"
        if _tail(summary) >= _LONG_TAIL:
            return "linear", f"it has {extent}"
    elif summary.genes >= _ENOUGH_GENES:
        if evidence := _base_by_arithmetic(summary) or _base_by_size(summary):
            return evidence
        if _are_log_ratios(summary):
            return "log2-ratio", "every gene is centred on 0"
    return None, f"{extent} do not show their scale"


def _of_a_tmt_report(summary: Summary) -> DeclaredScale:
    """One with a pooled reference holds intensities or ratios to it, either as they are or as log2."""
    value = typical(summary.some_genes)
    if value > _LARGEST_RATIO:
        return "linear" if value > LARGEST_LOGARITHM else "log2"
    return "ratio" if value > 0.5 and summary.low >= 0 else "log2-ratio"


def typical(values: Floats) -> float:
    """The median of what was measured."""
    measured = values[np.isfinite(values) & (values != 0)]
    return float(np.median(measured)) if measured.size else 0.0


def _refuse_contradiction(table: Table, declared: DeclaredScale, summary: Summary) -> None:
    if declared in ("linear", "ratio") and summary.low < 0:
        place = table.place(table.values == summary.low)
        said = f"{place}: {summary.low:g} is negative, which contradicts the {declared} scale"
        if summary.high > LARGEST_LOGARITHM:
            remedy = "these are too large for logarithms, so set the negative values to zero, or leave them empty"
            raise InputError(f"{said}; {remedy}")
        remedy = "if the values are logarithms, set `scale` to log2 or log2-ratio"
        raise Question(f"{said}; {remedy}", "scale", ("log2", "log2-ratio"))
    extreme = max(summary.low, summary.high, key=abs)
    if declared in (*BASES, "log2-ratio") and abs(extreme) > LARGEST_LOGARITHM:
        raise Question(
            f"{table.place(table.values == extreme)}: {extreme:g} is too large for the {declared} scale; "
            "if the values are not logarithms, set `scale` to linear",
            "scale",
            ("linear",),
        )
    if declared == "rank" and summary.known_if_logged.agreement < -FOLLOWS:
        raise InputError(f"{table.source}: the most abundant genes have the lowest ranks; reverse the ranks")
    if contrary := _contrary_evidence(table, declared, summary):
        scale, why = contrary
        said = f"{table.source}: the values contradict the {declared} scale: {why}"
        remedy = f"set `scale` to {scale or 'log2, ln or log10'}"
        raise Question(f"{said}; {remedy}", "scale", (scale,) if scale else BASES)


def _contrary_evidence(
    table: Table, declared: DeclaredScale, summary: Summary
) -> tuple[DeclaredScale | None, str] | None:
    """The scale that the values show, which is None for logarithms of an unknown base, and why."""
    if declared == "rank":
        return None
    logged = summary.known_if_logged
    if abs(logged.agreement) > SURELY_FOLLOWS and (_are_ranks(summary) or _are_z_scores(summary)):
        return "rank", "they are ranks or z-scores within each sample"
    if ratios := _ratios_for_abundances(table, declared, summary):
        return ratios
    if declared in ("linear", "ratio"):
        if _tail(summary) >= _NO_TAIL:
            return None
        if summary.high > LARGEST_LOGARITHM:
            why = "genes that differ a thousandfold in abundance hardly differ here"
            return ("rank", why) if summary.genes >= _ENOUGH_GENES else None
        why = f"they end at {summary.high:.3g}, and these genes differ a thousandfold, so they are logarithms"
        return None, why
    if declared == "log2-ratio":
        if summary.low >= 0 and _linear_ratios(table, summary):
            return "ratio", "the ratios are all positive, so they are not logarithms"
        if logged.agreement > FOLLOWS and np.median(logged.means) > 3:
            return "log2", "they follow the genes' usual abundances and are not centred on 0"
        return None
    shown = _base_by_arithmetic(summary) if summary.genes >= _ENOUGH_GENES else None
    return shown if shown and shown[0] != declared else None


def _ratios_for_abundances(table: Table, stated: DeclaredScale, summary: Summary) -> Evidence | None:
    if stated == "linear" and summary.low >= 0 and (why := _linear_ratios(table, summary)):
        return "ratio", why
    if (
        stated in BASES
        and summary.low < 0
        and _flat_around(summary.known_if_logged, 0, 0.8)
        and not _have_a_floor(summary)
    ):
        return "log2-ratio", "every gene is centred on 0"
    return None


def _tail(summary: Summary) -> float:
    """The known genes' 99th percentile over their median; infinite unless they follow their usual levels."""
    if summary.known_if_linear.agreement <= FOLLOWS:
        return np.inf
    means = np.sort(summary.known_if_linear.means)
    return float(2 ** (means[99 * len(means) // 100] - means[len(means) // 2]))


def _may_be_roots(summary: Summary) -> bool:
    """A root halves the range of the genes' levels. So may filtering them, but that leaves the large values."""
    known = summary.known_if_linear
    if len(known) < 10 * FEWEST_GENES or known.agreement <= FOLLOWS or (summary.positive % 1 == 0).all():
        return False
    nearer_protein = correlation(known.means, known.protein) > correlation(known.means, known.rna)
    of_protein = known.assay == "protein" or (nearer_protein and known.leave_no_doubt)
    narrowest, largest_root = _NARROWEST["protein" if of_protein else "rna"]
    usual = known.protein if of_protein else known.rna
    return summary.high < largest_root and _upper_range(known.means) < narrowest * _upper_range(usual)


def _are_ranks(summary: Summary) -> bool:
    """Counted from either end, since the undetected genes share one rank at the other."""
    return any(all(_even_at_the_top(sign * column) for column in summary.some_samples.T) for sign in (1, -1))


def _even_at_the_top(column: Floats) -> bool:
    """Whether a sample's highest values are evenly spaced. Those of abundances lie ever further apart."""
    seen = column[~np.isnan(column)]
    if len(seen) < 200:
        return False
    highest, ties = np.unique(np.partition(seen, -100)[-100:], return_counts=True)
    steps = np.diff(highest) / (ties[:-1] + ties[1:])  # Tied values share the mean of their ranks.
    return len(steps) >= 20 and bool(np.mean(abs(steps / np.median(steps) - 1) < 0.03) >= 0.8)


def _are_z_scores(summary: Summary) -> bool:
    """Within each sample."""
    values = summary.some_samples
    if summary.low >= 0 or summary.genes < 200 or np.isnan(values).all(axis=0).any():
        return False
    return bool((abs(np.nanstd(values, axis=0) - 1) < 0.02).all() and (abs(np.nanmean(values, axis=0)) < 0.05).all())


def _genes_vary_alike(summary: Summary) -> bool:
    """Whether most genes have one standard deviation, which no measurement gives them."""
    values = summary.some_genes
    complete = values[~np.isnan(values).any(axis=1)]
    if values.shape[1] < 3 or len(complete) < FEWEST_GENES:
        return False
    deviations = complete.std(axis=1)
    typical = np.median(deviations)
    return bool(np.mean(abs(deviations - typical) < 0.01 * typical) > 0.5)


def _spread(values: Floats) -> float:
    """A standard deviation that a few outliers do not move."""
    ordered = np.sort(values)
    return float(ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]) / 1.349


def _flat_around(known: KnownGenes, centre: float, within: float) -> bool:
    # It takes many genes to be sure that a wide spread has nothing to do with their usual levels.
    widest = _NOISY if len(known) >= 10 * FEWEST_GENES and known.agreement < FOLLOWS else _FLAT
    if len(known) < FEWEST_GENES or _spread(known.means) > widest or known.agreement > SURELY_FOLLOWS:
        return False
    return bool(abs(np.median(known.means) - centre) < within)


def _have_a_floor(summary: Summary) -> bool:
    """Logarithms of x + c crowd against that of c, while ratios trail off on either side."""
    lowest, middle, upper = np.nanpercentile(summary.some_samples, [1, 50, 75])
    return bool(middle - lowest < upper - middle)


def _are_log_ratios(summary: Summary) -> bool:
    """Ratios centre every gene near zero, where abundances differ many-fold between genes."""
    values = summary.some_genes
    seen = values[~np.isnan(values)]
    if not len(seen) or (seen == seen.round()).all() or not 0.25 < np.mean(seen < 0) < 0.75:
        return False
    if _have_a_floor(summary):
        return False
    spread = float(np.nanstd(observed_mean(values, axis=1)))
    if len(summary.known_if_logged) >= 10 * FEWEST_GENES:
        return spread < 1.2 and _flat_around(summary.known_if_logged, 0, 0.8)
    return spread < 0.8


def _linear_ratios(table: Table, summary: Summary) -> str | None:
    """Why values that are not negative are relative to something of the same gene, if they are."""
    if table.pool is not None and typical(summary.some_genes) <= _LARGEST_RATIO:
        return "the report holds them beside their reference"
    rows = summary.some_genes
    levels = observed_mean(logarithms(rows[:, summary.columns]), axis=1)
    levels = levels[np.isfinite(levels)]
    if len(levels) < FEWEST_GENES // 3 or _spread(levels) > _NOISY:
        return None
    rows = rows[np.count_nonzero(rows > 0, axis=1) > 1]
    if len(rows) >= FEWEST_GENES // 3 and (statistic := _scaled_by(rows)):
        return f"each gene was scaled to the same {statistic}"
    if abs(np.median(levels)) <= 1 and _flat_around(summary.known_if_linear, 0, 0.5):
        return "every gene is centred on 1"
    # Proteome Discoverer's scaled abundances, of which some samples were left out.
    if table.meaning.assay.value == "protein" and _flat_around(summary.known_if_linear, np.log2(97), 0.15):
        return "every gene is centred on 100"
    return None


def _scaled_by(rows: Floats) -> str | None:
    measured = np.where(rows > 0, rows, np.nan)
    # What chance alone would leave of the differences between samples.
    chance = np.median(np.nanstd(np.log2(measured), axis=1)) / np.sqrt(rows.shape[1])
    statistics = {
        "mean": observed_mean(measured, axis=1),
        "total": np.nansum(rows, axis=1),
        "median": np.nanmedian(measured, axis=1),
        "maximum": np.nanmax(rows, axis=1),
    }
    for name, values in statistics.items():
        # Small whole numbers, and draws below a bound, have equal medians and maxima of their own accord.
        exact = name in ("median", "maximum")
        if exact and ((rows % 1 == 0).mean() > 0.6 or np.mean(abs(values / np.median(values) - 1) < 1e-6) < 0.5):
            continue
        if _spread(np.log2(values)) < min(0.02, chance / 5):
            return name
    return None


def are_logged_counts(values: Floats, base: float) -> bool:
    """Whether the small values are logarithms of whole numbers, to two decimals or better."""
    linear = base ** values[(values > 0) & (values < np.log(20.5) / np.log(base))]
    whole = np.round(linear)
    near = abs(np.log(linear / whole)) < 0.0055 * np.log(base)
    return len(linear) >= FEWEST_GENES and near.mean() > 0.8 and len(np.unique(whole[near])) > 6


def piles_up_at_its_lowest(summary: Summary) -> bool:
    """As the zeros of sequencing do, once a constant was added to them."""
    return bool(np.mean(summary.some_samples == summary.low) >= 0.01)


def _base_by_arithmetic(summary: Summary) -> Evidence | None:
    """The base of logarithms, where undoing them gives a round constant, whole counts or equal totals."""
    floor = summary.low < 0 and piles_up_at_its_lowest(summary)
    constants = {scale: base**summary.low if floor else float(summary.low == 0) for scale, base in BASES.items()}
    # Single precision is ample, and much faster.
    values = summary.some_samples.astype(np.float32, order="F")
    values[gaps := np.isnan(values)] = -np.inf
    counts = len(values) - gaps.sum(axis=0) if gaps.any() else np.full(values.shape[1], len(values))
    totals: dict[DeclaredScale, Floats] = {}
    for scale, base in BASES.items():
        if not 6 < summary.high * np.log2(base) < LARGEST_LOGARITHM:
            continue
        if summary.low < 3 and are_logged_counts(summary.positive, base):
            return scale, f"undoing {scale} gives whole counts"
        totals[scale] = np.exp(values * np.float32(np.log(base))).sum(axis=0) - constants[scale] * counts
        # Without zeros, the lowest value does not show whether 1 was added.
        perhaps_added = (0, counts) if summary.low > 0 else (0,)
        if any((abs((totals[scale] - added) / 1e6 - 1) < 0.003).all() for added in perhaps_added):
            return scale, f"undoing {scale} makes every sample sum to a million"
    # A whole lowest value, such as -1, is a round constant to several bases, or a floor that somebody set.
    for scale, constant in constants.items() if floor and summary.low % 1 else ():
        if scale in totals and abs(np.log10(constant) - round(np.log10(constant))) < 0.002:
            return scale, f"the lowest value is the {scale} of {constant:.1g}"
    if values.shape[1] < 3 or not all((total > 0).all() for total in totals.values()):
        return None
    # A larger base magnifies the differences between samples, so totals that only then agree were made equal.
    varied = {scale: np.std(np.log(total)) for scale, total in totals.items()}
    # It also leaves a total to the highest values, and normalising by quantiles made those equal to any base.
    highest = np.std(values.max(axis=0))
    for scale, variation in varied.items():
        smaller = [varied[other] for other in varied if BASES[other] < BASES[scale]]
        if smaller and variation < 0.006 and 3 * variation + 0.001 < min(*smaller, highest):
            return scale, f"undoing {scale} gives every sample the same total"
    return None


def _base_by_size(summary: Summary) -> Evidence | None:
    """log2, where any larger base would give values that no instrument measures."""
    values = summary.some_samples
    seen = values[~np.isnan(values)]
    if len(seen) < _ENOUGH_GENES or (seen == seen.round()).all() or summary.high > 50 or np.mean(seen < 0) > 0.25:
        return None
    # Small linear values, and roots, have a long tail.
    if np.mean(seen > 0.4 * summary.high) < 0.01 or summary.high - np.median(seen[seen != 0]) > _MOST_DOUBLINGS:
        return None
    of_reads = summary.known_if_logged.assay == "rna" and np.mean((seen > 0) & (seen < 2)) > 0.01
    if summary.high > (_LARGEST_LN_OF_READS if of_reads else _LARGEST_LN):
        return "log2", f"its values reach {summary.high:.3g}, which is too large for any other logarithm"
    known = summary.known_if_logged
    if known.assay == "protein" and _upper_range(known.means) > _WIDEST_LN * _upper_range(known.protein):
        return "log2", "its proteins differ too much for any other logarithm"
    return None


def _upper_range(levels: Floats) -> float:
    """From the median to the 95th percentile, which neither a detection limit nor a pseudocount reaches."""
    ordered = np.sort(levels)
    return float(ordered[95 * len(ordered) // 100] - ordered[len(ordered) // 2])
