"""Gene names to approved HGNC symbols, and one row for each gene."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decomix.errors import listing
from decomix.genes import hgnc
from decomix.genes.mouse import ACCESSION, MGI_FILE, mouse_symbols, published_ids
from decomix.genes.species import MICROBIAL, share, species_of
from decomix.model.names import Names, indexed
from decomix.model.notes import Note, info
from decomix.model.table import Table, counted
from decomix.model.vocabulary import Floats, Indices, Species
from decomix.resources.downloads import Unavailable

_KINDS_OF_ID = {
    "Ensembl ids": r"^ENSG\d{11}",
    "UniProt accessions": rf"^((sp|tr)\|)?{ACCESSION}([-;|]|$)",
    "Entrez ids": r"^\d+$",
}
# An Ensembl id within a longer name, an accession with its isoform, or a name as a GFF file tags it.
_SUFFIXED = rf"^(?:.*?(ENSG\d{{11}})(?:\D.*)?|({ACCESSION})[.\-_].*|gene[-:](.+))$"
_COMPOUND = r"[;|(]|///|[ _:\-]ENSG|^(?-u:ENSG\d{11}[._ ]|gene[-:]|[A-Z]\d\w{4,8}[-.]\d+$)"
_DATE = r"^(?i:\d\d?[-. ](mar|sep|dec)\w*|(mar|sep|dec)-\d\d|\d{4}-(03|09|12)-\d\d( 00:00:00.*)?)$"


@dataclass(frozen=True)
class Mapped:
    names: pl.Series
    notes: tuple[Note, ...] = ()


def _index() -> hgnc.Index | None:
    try:
        return hgnc.index()
    except Unavailable:
        return None


def mapping_available() -> bool:
    """Whether the HGNC table is at hand, after one attempt to download it."""
    return _index() is not None


def kind_of_id(names: pl.Series) -> str | None:
    """What most of these are, if they are ids that only the HGNC table turns into symbols."""
    return next((kind for kind, pattern in _KINDS_OF_ID.items() if share(names, pattern) > 0.5), None)


def are_bare_numbers(names: pl.Series, species: Species | None = None) -> bool:
    """Whether these are numbers of rows or probes, rather than Entrez ids."""
    if share(names.head(50), r"^\d+$") < 0.5:
        return False
    numbers = names.cast(pl.Int64, strict=False).drop_nulls().unique().sort()
    if 2 * len(numbers) < names.n_unique():
        return False
    # Entrez ids lie far apart, and a fifth of them beyond the row numbers of any table.
    sparse = numbers[-1] > 10 * len(numbers) + 100
    beyond = sparse and (numbers > 100_000).sum() > 0.03 * len(numbers)
    if (index := _index()) is None or species not in (None, "human"):
        return not (beyond and numbers[0] < 100_000)
    some = numbers.gather_every(1 + len(numbers) // 500).cast(pl.String)
    known = np.mean(index.look_up(some)[1] != hgnc.UNKNOWN)
    # HGNC knows under half of the numbers up to 60,000.
    return not (known > 0.3 if beyond else sparse and known > 0.8)


def map_names(names: pl.Series, species: Species | None = None) -> Mapped:
    """Each name's approved symbol in its own species; a name that is unknown or ambiguous stays as it is."""
    match species or species_of(names):
        case "mouse":
            return _map_mouse_names(names)
        case "other":
            return Mapped(
                _leading(names),
                (info("genes-as-written", "The genes are not a human's or a mouse's, so they match as written."),),
            )
    return _map_names(names, _index())


def _map_mouse_names(names: pl.Series) -> Mapped:
    symbols = mouse_symbols(names)
    written = _undo_dates(names)
    written = _leading(written.str.to_titlecase().zip_with(written != names, names))
    count = symbols.count()
    notes = [info("genes-mapped", f"Mapped {count:,} of {len(names):,} names to mouse symbols.")] if count else []
    if count < len(names) and share(names, "ENSMUSG") > 0.1 and published_ids() is None:
        note = f"Only the built-in signatures' Ensembl ids are known; `decomix data fetch {MGI_FILE}` gets all."
        notes.append(info("mapping-unavailable", note))
    return Mapped(symbols.fill_null(written).alias(names.name), tuple(notes))


def _map_names(names: pl.Series, index: hgnc.Index | None) -> Mapped:
    if index is None:
        note = "Identifier mapping was unavailable, so names match as written; `decomix data fetch hgnc` gets it."
        return Mapped(_leading(_undo_dates(names)), (info("mapping-unavailable", note),))
    symbols, kinds = index.look_up(names)
    if len(microbes := _microbial_rows(names, kinds)):
        symbols = symbols.scatter(microbes, None)
        kinds[microbes] = hgnc.UNKNOWN
    unknown = np.flatnonzero(kinds == hgnc.UNKNOWN)
    if len(odd := unknown[names.gather(unknown).str.contains(f"{_COMPOUND}|{_DATE}").to_numpy()]):
        symbols = symbols.scatter(odd, _map_parts(_undo_dates(names.gather(odd)), index))
    if len(aliases := np.flatnonzero(kinds == hgnc.ALIAS)):
        # An alias is weak evidence: it may rename a row, but never merges two.
        guesses = symbols.gather(aliases)
        claimed = symbols.filter(kinds != hgnc.ALIAS)
        taken = claimed.filter(claimed.is_in(guesses.implode()))
        rivals = pl.DataFrame({"name": names.gather(aliases), "guess": guesses})
        contested = rivals.select(pl.col("name").n_unique().over("guess") > 1).to_series()
        symbols = symbols.scatter(
            aliases[(guesses.is_in(taken.implode()) | contested).fill_null(False).to_numpy()], None
        )
    mapped = symbols.zip_with(symbols.is_not_null(), names).alias(names.name)
    notes = []
    if len(changed := (mapped != names).arg_true()):
        examples = ", ".join(f"{names[row][:40]} to {mapped[row]}" for row in changed.head(2))
        note = f"Mapped {len(changed):,} of {len(names):,} names to approved HGNC symbols ({examples})."
        notes.append(info("genes-mapped", note))
    if left := symbols.null_count():
        examples = ", ".join(names.gather(symbols.is_null().arg_true().head(3)).str.head(40))
        note = f"Left {counted(left, 'unknown or ambiguous name')} as written ({examples})."
        notes.append(info("genes-as-written", note))
    return Mapped(mapped, tuple(notes))


def _microbial_rows(names: pl.Series, kinds: NDArray[np.int8]) -> Indices:
    """Unapproved names of a microbe's shape, if HGNC knows few of them: those that it does know are then by chance."""
    rows: Indices = np.flatnonzero(kinds != hgnc.APPROVED)
    rows = rows[names.gather(rows).str.contains(MICROBIAL).fill_null(False).to_numpy()] if len(rows) else rows
    every, unknown = ({name[:3] for name in names.gather(own)} for own in (rows, rows[kinds[rows] == hgnc.UNKNOWN]))
    return rows if len(unknown) > max(1, len(every) / 2) else rows[:0]


def _leading(names: pl.Series) -> pl.Series:
    return names.str.replace(r"^([^;]+?)\s*;.*", "$1") if names.str.contains(";", literal=True).any() else names


def _map_parts(names: pl.Series, index: hgnc.Index) -> pl.Series:
    """The first known member of each group, such as `P04217-2;Q9NQ94`, `sp|P04217|A1BG_HUMAN` or `A1BG (1)`."""
    part = pl.col("part")
    parts = (
        names.to_frame("part")
        .lazy()
        .with_row_index()
        .with_columns(part.str.replace_many(["|", "///", " (", ")"], [";"]).str.split(";"))
        .explode("part")
        .with_columns(part.str.strip_chars().str.replace(_SUFFIXED, "$1$2$3"))
        .collect()
    )
    symbols, kinds = index.look_up(parts["part"])
    rows = parts["index"].to_numpy()
    # The tail of `my probe (2)` is no Entrez id; that of TCGA's `?|100130426` is.
    stray = parts["part"].str.contains(r"^\d+$") & ~names.str.contains(r"^[\d?]|\|\d+$").gather(rows)
    known = np.flatnonzero(symbols.is_not_null().to_numpy() & (kinds != hgnc.ALIAS) & ~stray.to_numpy())
    owners, first = np.unique(rows[known], return_index=True)
    return pl.repeat(None, len(names), dtype=pl.String, eager=True).scatter(owners, symbols.gather(known[first]))


def _undo_dates(names: pl.Series) -> pl.Series:
    rows = names.str.contains(_DATE).arg_true()
    return (
        names.clone().scatter(rows, [_before_spreadsheet(name) for name in names.gather(rows)]) if len(rows) else names
    )


def _before_spreadsheet(date: str) -> str:
    """The symbol that a spreadsheet turned into this date. 1-Mar and 2-Mar were either MARC or MARCH."""
    if whole := re.match(r"\d{4}-(\d\d)-(\d\d)", date):
        month = {"03": "mar", "09": "sep", "12": "dec"}[whole[1]]
        day = int(whole[2])
    else:
        month = re.findall("[a-z]{3}", date.lower())[0]
        day = int(re.findall(r"\d+", date)[0])
    if month == "sep" and day <= 15:
        return "SEP15" if day == 15 else f"SEPT{day}"
    if month == "mar" and 3 <= day <= 11:
        return f"MARCH{day}"
    return "DEC1" if (month, day) == ("dec", 1) else date


def best_rows(names: pl.Series | Names, values: Floats) -> Indices | None:
    """One row a name, in their order: that with most values, then the highest mean. None if no name repeats."""
    repeats, groups = indexed(names).repeated()
    if not len(repeats):
        return None
    rivals = values[repeats]
    order = np.lexsort((-np.nansum(rivals, axis=1), np.isnan(rivals).sum(axis=1), groups))
    losers = order[1:][groups[order[1:]] == groups[order[:-1]]]
    return np.delete(np.arange(len(names)), repeats[losers])


def collapse(table: Table, *, in_place: bool = False) -> Table:
    if (rows := best_rows(table.names, table.values)) is None:
        return table
    dropped = np.ones(len(table.genes), dtype=bool)
    dropped[rows] = False
    genes = table.genes.filter(dropped).unique(maintain_order=True)
    note = (
        f"Merged {len(genes) + dropped.sum():,} rows into {counted(len(genes), 'gene')} ({listing(genes, 3)}), "
        "keeping for each the row with most values, then the highest mean."
    )
    return table.take_genes(rows, in_place=in_place).noting(info("rows-merged", note))
