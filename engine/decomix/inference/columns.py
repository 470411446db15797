"""Which columns of numbers are samples, where no format says so.

The others describe a gene, test it, or are a second quantity of the same samples. Names show most of them, and values
the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomix.errors import InputError, listing, unknown_name
from decomix.genes.levels import FEWEST_GENES, usual_levels
from decomix.inference.summary import summary_rows
from decomix.model.arrays import correlation
from decomix.model.meaning import OPEN, Answer
from decomix.model.notes import Note, guess, info
from decomix.model.table import Table, take_rows
from decomix.model.vocabulary import LARGEST_LOGARITHM, Flags, Floats
from decomix.sheets.cells import key
from decomix.sheets.sheet import Sheet

# Such a name has some of these words, and no others but the filling ones.
_DESCRIBING = re.compile(
    r"entrez\w*|geneid|ncbi|hgnc|symbol|description|chr|chrom|chromosome|seqnames|strand|(gene|eff|exon)?length|width"
    r"|biotype|tax(id|onomy)|kda|mass|weight|aas|charges?|\w*scores?|coverage|prob(ability)?|rank|basemean|aveexpr|logcpm"
    r"|lfcse|stat(istic)?|variance|dispersion|stde?d?ev|exons|isoforms|index|ids?|genes?|proteins|locus|matches"
    r"|sequences|spectra|empai|confidence|conf|hits?|modifications|version|existence|residues|retention"
)
# People also call samples and cell types these, so they count only among other words or beside other descriptions.
_SHORT = re.compile(r"mw|pi|gc|pep|sd|std|cv|len|bp|se|var|unique|no|aa|da|lo|hi|rt|mz")
_FILLING = re.compile(
    r"k|of|in|per|the|number|num|n|nb|total|sum|razor|sequence|seq|effective|eff|exon|exonic|transcript|protein|name|mol"
    r"|molecular|calc|avg|average|mean|base|percent|percentage|pct|content|size|best|max|min|top|mascot|sequest|ht|exp"
    r"|group|combined|significant|amino|acids?|fpkm|distinct|identified|matched|search|engine|ave|expr|isoelectric|point"
    r"|time"
)
# These mark a statistic wherever they stand in a name, as in `tumour vs normal p-value` or `Peptides S1`.
_STATISTIC = re.compile(
    r"\b([pq] ?val(ue)?s?|p ?adj(ust(ed)?)?|adj p|fdr|log ?(2|10)? ?(fc|fold ?changes?)|fold ?changes?|peptides|psms"
    r"|peptide (counts?|prob\w*)|ms ms counts?|sequence coverage|\d*lg ?p|log ?10 ?p|t test|anova|detection"
    r"|bead stde?rr?|nbeads|pct [12]|pct nz|base mean|ave ?expr|mol weight|isoelectric"
    r"|(transcript|gene|cds|protein|sequence) length|transcript count|m z)\b"
)
_PROBABILITY = re.compile(r"\b([pq] ?val(ue)?s?|p ?adj(ust(ed)?)?|adj p|fdr)\b")
_NUMBERED_STATISTIC = re.compile(rf"{_STATISTIC.pattern} \d+")
# These follow the samples' values, since they are computed from them.
_OF_THE_SAMPLES = re.compile(
    r"mean|av(e|g)|median|sum|total|max|min|cpm|s(t?d|e)\b|stde|var|dispersion|conf|\b(lo|hi)\b"
)
_OF_A_SEARCH = re.compile(r"\b(peptides?|psms|kda|sequence coverage|spectra|spectral|empai|lg ?p|10lg ?p)\b")
_WORD = re.compile(r"[^\W_]+")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])")
_NUMBERED = re.compile(r"\d").search
# The test statistics of limma and edgeR.
_BESIDE_FOLD_CHANGES = ("t", "b", "f", "p", "q", "z", "lr", "fc")
_SUMMARY = re.compile(r"(row ?|grand |overall )?(mean|average|avg|median|sum|total|max|min)s?( (expression|counts?))?")
_POSITION = re.compile(
    r"((gene|tx|cds|chrom|chr|transcript|genomic) ?)?((start|end|stop) ?)?(pos|position|bp|site)?( bp)?"
)
# The keys of what describes a sample with a number.
ANNOTATION = re.compile(
    r"(sample|tumou?r|patient|tmt)?(batch|plex|plate|lane|run|group|condition|class|label|cluster|cohort|site|type|age"
    r"|sex|gender|stage|grade|time|timepoint|day|week|year|visit|dose|rep|replicate|patient|donor|subject|bmi|rin"
    r"|pvalue|correlation|rmse|total|sum)(id|no|number|years)?|id"
)

# The quantities that a sample may have, best first.
_QUANTITIES = {
    "lfq": r"(?:max)?lfq(?: intensity)?",
    "tpm": "tpm",
    "fpkm": "[fr]pkm",
    "cpm": "cpm",
    "ibaq": "ibaq",
    "abundance": "abundances?|quantity|expression",
    "intensity": "intensity|intensities|(?:avg )?signal",
    "area": "(?:peak )?area",
    "spectral-counts": "spectral counts?|spectrum counts?|spc|nsaf",
    "counts": "(?:expected |est |read )?counts?|(?:num)?reads",
    "ratio": "ratio",
}
# Each of these makes a family of its own. The first serve better than the plain quantity, and the others worse.
_BETTER = "normali[sz]ed|norm"
_WORSE = "raw|unique|unshared|total|razor|scaled|log2?|uq|conf lo|conf hi"
_VARIANT = rf"(?:{_BETTER}|{_WORSE})"
_PHRASE = rf"(?:({_VARIANT}) )?({'|'.join(_QUANTITIES.values())})(?: ({_VARIANT}))?".replace(" ", r"[\W_]+")
# These two are slow to compile, and few tables need them.
_SUFFIX = rf"(?i)(?:(.*?)[\W_]+)??{_PHRASE}[)\]]?"
_PREFIX = rf"(?i){_PHRASE}[\W_]+(.*)"
_ANY = re.compile("|".join(_QUANTITIES.values()).replace(" ", r"[\W_]+"), re.IGNORECASE)
_OF_PROTEINS = ("lfq", "ibaq", "spectral-counts")
# No sample is this many times weaker than the typical one, as scores and numbers of peptides are beside intensities.
_OUT_OF_RANGE = 1000


def words(name: str) -> str:
    """A name in lower case, with single spaces for whatever parts its words."""
    return " ".join(_WORD.findall(_BETWEEN_WORDS.sub(" ", name).lower()))


def _names(sheet: Sheet) -> dict[int, str]:
    """A table with thousands of samples has its descriptions at either end."""
    every = range(len(sheet.header))
    return {
        column: words(sheet.header[column]) for column in (every if len(every) < 200 else [*every[:40], *every[-40:]])
    }


def from_a_search_engine(sheet: Sheet) -> bool:
    return any(map(_OF_A_SEARCH.search, _names(sheet).values()))


def describing_columns(sheet: Sheet, *, keep_numbered: bool = False) -> list[int]:
    """Those whose names say so, unless their values belie that; and those without a name.

    With `keep_numbered`, a series such as FDR_01, FDR_02 is of samples whatever its values.
    """
    named = _named_as_descriptions(sheet)
    unnamed = {column for column, name in enumerate(sheet.header) if not name}
    others = (column for column in range(1, len(sheet.header)) if column not in named | unnamed)
    sample = next(filter(sheet.starts_with_number, others), None) if named else None
    if sample is not None and from_a_search_engine(sheet):  # Its scores and numbers of peptides follow the intensities.
        sample = None
    return sorted(unnamed | {column for column in named if not _is_a_sample(sheet, column, sample, keep_numbered)})


def _is_a_sample(sheet: Sheet, column: int, sample: int | None, keep_numbered: bool) -> bool:
    title = sheet.header[column]
    name = words(title)
    own = _numbers(sheet.first_cells(column))
    if keep_numbered and _NUMBERED_STATISTIC.fullmatch(name):
        return True
    if (
        _PROBABILITY.search(name)
        and not _PROBABILITY.fullmatch(name)
        and not re.search("lo?g|%|percent", title.lower())
    ):
        return bool(2 * np.count_nonzero((own < 0) | (own > 1)) > np.count_nonzero(abs(own) > 0) / 2)
    if sample is None or _OF_THE_SAMPLES.search(name):
        return False
    return _alike(own, _numbers(sheet.first_cells(sample)))


def _alike(own: Floats, sample: Floats) -> bool:
    """Whether two columns put the genes in much the same order, at much the same size and spread."""
    both = (own > 0) & (sample > 0) if len(own) == len(sample) else np.zeros(0, bool)
    if np.count_nonzero(both) < FEWEST_GENES:
        return False
    logs = np.log2([own[both], sample[both]])
    size = abs(np.median(logs[0] - logs[1]))
    spreads = logs.std(axis=1)
    return bool(correlation(*logs) > 0.8 and size < 2 and spreads.max() < 1.3 * spreads.min())


def _named_as_descriptions(sheet: Sheet) -> set[int]:
    names = _names(sheet)
    # Most samples' names end in a number, which no description does, apart from Seurat's pct.1 and its like.
    names = {column: name for column, name in names.items() if not name[-1:].isdigit() or _STATISTIC.search(name)}
    found = {column for column, name in names.items() if _STATISTIC.search(name)}
    if found:  # There may be one for each sample.
        found = {column for column, name in enumerate(sheet.header) if _STATISTIC.search(words(name))}
    tested = any(key(name).startswith("logfc") for name in names.values())
    weak: set[int] = set()
    for column, name in names.items():
        parts = [word for word in name.split() if not _FILLING.fullmatch(word)]
        if parts and all(_DESCRIBING.fullmatch(word) or _SHORT.fullmatch(word) for word in parts):
            (weak if _SHORT.fullmatch(name) else found).add(column)
        elif name == "z" and not tested:
            weak.add(column)
        elif name and _POSITION.fullmatch(name):
            found |= {column} if _are_positions(sheet.first_cells(column)) else set()
        elif (
            tested
            and name in _BESIDE_FOLD_CHANGES
            and column - 1 in names
            and (_STATISTIC.search(names[column - 1]) or key(names[column - 1]) == "logcpm")
        ):
            found.add(column)
    summaries = {column for column, name in names.items() if _SUMMARY.fullmatch(name)}
    if len(sheet.header) - len(found | summaries | weak | {0}) > 1:
        found |= {column for column in summaries if _is_summary(sheet, column, names[column], found | summaries | weak)}
    numeric = {column for column in found if column and sheet.starts_with_number(column)}
    for column in sorted(weak, reverse=True):
        numeric |= {column} if {column - 1, column + 1} & numeric else set()
    return found | numeric


def _numbers(cells: list[str]) -> Floats:
    """NaN for what is no number."""
    plain = re.compile(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?").fullmatch
    return np.array([float(cell.replace(",", ".")) if plain(cell) else np.nan for cell in cells])


def _are_positions(cells: list[str]) -> bool:
    """As opposed to the samples from the start and the end of a treatment."""
    numbers = _numbers(cells)
    numbers = numbers[~np.isnan(numbers)]
    return bool((numbers % 1 == 0).all() and 2 * np.count_nonzero(numbers > 99) >= len(numbers))


def _is_summary(sheet: Sheet, column: int, name: str, others: set[int]) -> bool:
    """A total lysate is a sample, and is not the largest value of every row."""
    if name != "total":
        return True
    for row in (row for row in sheet.body[:20] if column < len(row)):
        values = _numbers([cell for place, cell in enumerate(row) if place and place not in others])
        if _numbers([row[column]])[0] < 0.99 * np.nansum(values):
            return False
    return True


def family_of(title: str) -> tuple[tuple[int, int, str], str] | None:
    """A key that sorts the best family first and ends in its name, and the sample's name."""
    if not _ANY.search(title):
        return None
    if match := re.fullmatch(_SUFFIX, title):
        sample, before, quantity, after = match.groups()
    elif match := re.fullmatch(_PREFIX, title):
        before, quantity, after, sample = match.groups()
    else:
        return None
    plain = re.sub(r"[\W_]+", " ", quantity.lower())
    variant = (before or after or "").lower()
    rank, name = next((rank, name) for rank, name in enumerate(_QUANTITIES) if re.fullmatch(_QUANTITIES[name], plain))
    worth = 1 if not variant else 0 if re.fullmatch(_BETTER, variant) else 2
    return (rank, worth, f"{variant}-{name}".strip("-")), sample or ""


@dataclass(frozen=True)
class Family:
    """The columns of one quantity, with the sample that each belongs to."""

    samples: dict[int, str]
    of_proteins: bool
    notes: tuple[Note, ...] = ()


def family_note(name: str, title: str, every: Sequence[str]) -> Note:
    others = [other for other in every if other != name]
    remedy = f"; `quantity` chooses another: {listing(others)}" if others else ""
    return info("quantity-chosen", f"Read the family {name}, such as {title!r}{remedy}.")


def best_family(table: Table, sheet: Sheet, quantity: str | None) -> Family:
    """The columns of the best quantity, where others would pass for further samples."""
    titles = table.samples
    found: dict[tuple[int, int, str], dict[int, str]] = {}
    # A table with thousands of samples shows its quantities at either end.
    if _ANY.search("\t".join(titles if len(titles) <= 200 else (*titles[:100], *titles[-100:]))):
        for column, title in enumerate(titles):
            if parsed := family_of(title):
                found.setdefault(parsed[0], {})[column] = parsed[1]
    # Beside the samples' columns, one without a sample is their total.
    named = {family: {column: name for column, name in held.items() if name} for family, held in sorted(found.items())}
    families = {family[2]: held for family, held in named.items() if held}
    families = families or {family[2]: held for family, held in sorted(found.items())}
    if quantity is not None and not families:
        raise InputError(f"{sheet.source}: the format plain has only one quantity here, so `quantity` does not apply")
    if quantity is not None and quantity.lower() not in families:
        raise InputError(f"{sheet.source}: {unknown_name('quantity', quantity, families)}")
    report = len(titles) < len(sheet.header) - 1 and from_a_search_engine(sheet)
    if not families:
        return _intensities(table) if report else Family(dict(enumerate(titles)), of_proteins=False)
    name = quantity.lower() if quantity else next(iter(families))
    chosen = families[name]
    of_proteins = report or name in _OF_PROTEINS
    samples = [sample for held in found.values() for sample in held.values()]
    # A sample may also have a column under its bare name.
    twice = len(set(samples)) < len(samples) or ("" in samples and len(chosen) > 1) or _also_bare(titles, found)
    if len(chosen) == len(titles) or not (twice or report or quantity):
        return Family(dict(enumerate(titles)), of_proteins)
    notes = [family_note(name, titles[next(iter(chosen))], list(families))]
    bare = {column: title for column, title in enumerate(titles) if all(column not in held for held in found.values())}
    twins = set(map(key, samples))
    alone = [] if report else [title for title in bare.values() if key(title) not in twins]
    if len(alone) > len(chosen) and quantity is None and _also_bare(titles, found):
        # Most samples have only their bare column.
        ignored = listing(repr(title) for column, title in enumerate(titles) if column not in bare)
        note = guess("columns-ignored", f"Ignored {ignored}: a second quantity of some samples; `quantity` chooses it.")
        return Family(bare, of_proteins=False, notes=(note,))
    if alone:
        notes.append(guess("columns-ignored", f"Ignored {listing(map(repr, alone))}: not of the quantity {name}."))
    return Family({column: sample or titles[column] for column, sample in chosen.items()}, of_proteins, tuple(notes))


def _also_bare(titles: Sequence[str], found: dict[tuple[int, int, str], dict[int, str]]) -> bool:
    bare = set(map(key, titles))
    return any(all(key(sample) in bare for sample in held.values()) for held in found.values())


def _intensities(table: Table) -> Family:
    """The columns of a search engine's report that are large enough to be intensities."""
    sizes = np.fmax.reduce(abs(table.values), axis=0)
    typical = np.sort(np.nan_to_num(sizes))[-1 - (len(sizes) > 2)]
    small = (sizes > 0) & (sizes * _OUT_OF_RANGE < typical)
    kept = {column: name for column, name in enumerate(table.samples) if not small[column]}
    if not small.any():
        return Family(kept, of_proteins=False)
    ignored = listing(repr(table.samples[column]) for column in np.flatnonzero(small))
    return Family(kept, False, (guess("columns-ignored", f"Ignored {ignored}: too small for intensities."),))


def without_stray_columns(table: Table) -> Table:
    """Without the columns whose values show that they describe the genes, whatever they are called."""
    if table.meaning.columns != OPEN:
        return table
    strays = stray_columns(table)
    if strays.any() and len(usual_levels(table.names)[0]) >= 3 * FEWEST_GENES:
        names = listing(repr(table.samples[column]) for column in np.flatnonzero(strays))
        note = f"Ignored {names}: such values are of another kind than the samples'; `format: plain` keeps them."
        table = table.take_samples(np.flatnonzero(~strays).tolist()).noting(guess("columns-ignored", note))
    return table.answering(columns=Answer(table.samples, "guessed"))


def stray_columns(table: Table) -> Flags:
    """Judged against the typical column. Most samples have a number in their name, and those are never doubted."""
    doubted = np.array([not _NUMBERED(name) for name in table.samples])
    if len(doubted) < 3 or not doubted.any():
        return np.zeros_like(doubted)
    traits = _traits(take_rows(table.values, summary_rows(table.names)))
    whole, negative, size, tail = traits
    most_whole, most_negative, most_size, most_tail = np.median(traits, axis=1)
    unlike = (whole == 1) & (most_whole < 0.5)  # Lengths, ranks and numbers of peptides.
    unlike |= (negative > 0.2) & (most_negative == 0)  # Fold changes and test statistics.
    # Size alone shows nothing, since samples differ in depth; their shape does not.
    small = (_OUT_OF_RANGE * size < most_size) | ((size <= 1) & (most_size > LARGEST_LOGARITHM))
    unlike |= small & (3 * tail < most_tail)
    if most_size <= LARGEST_LOGARITHM and most_tail < 10:  # Masses among logarithms.
        unlike |= size > max(LARGEST_LOGARITHM, 5 * most_size)
    # A constant column, such as a control divided by itself, is left to the screening of samples.
    return np.asarray(doubted & unlike & (tail > 1.001))


def _traits(values: Floats) -> Floats:
    """Of each column, zeros aside: the shares of whole and of negative values, the largest, and that over the mean."""
    sizes = np.where(np.isfinite(values), abs(values), 0)
    seen = np.maximum(np.count_nonzero(sizes, axis=0), 1)
    largest = sizes.max(axis=0)
    whole = 1 - np.count_nonzero(sizes != np.floor(sizes), axis=0) / seen
    tail = largest * seen / np.maximum(sizes.sum(axis=0), np.finfo(float).tiny)
    return np.array([whole, np.count_nonzero(values < 0, axis=0) / seen, largest, tail])
