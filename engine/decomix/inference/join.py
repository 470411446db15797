"""Which column of a sheet names the samples or their patients, and which of its ids describe each sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from decomix.errors import InputError, Question, listing, unknown_name
from decomix.inference.barcodes import Barcode, barcode
from decomix.inference.sample_names import as_r_writes, pair_names
from decomix.model.vocabulary import Indices
from decomix.sheets.cells import is_number, key

_SAMPLE = re.compile(r"samples?(id|name|identifier|submitterid)?|(cell)?barcode")
_PATIENT = re.compile(
    r"(bcr)?(patient|case|subject|donor|participant|individual)s?(submitter)?(id|identifier|barcode|no|number|code)?"
)
_ID = re.compile(
    r"(?i:(?<![a-z])id)$|I[Dd]$|(?i:(name|barcode|identifier|accession|sample|specimen|aliquot).?(no|code)?)$"
)
_ROW_NAMES = ("", "x", "1", "unnamed0", "index", "rowname", "rownames")
# A column that matches this share of what the best one does is as good.
_AS_GOOD = 0.9


def names_samples(title: str) -> bool:
    return _SAMPLE.fullmatch(key(title)) is not None


def names_patients(title: str) -> bool:
    return _PATIENT.fullmatch(key(title)) is not None


def titled_as_ids(title: str) -> bool:
    worded = names_samples(title) or names_patients(title) or _ID.search(title) is not None
    return worded and not titled_as_row_names(title)


def titled_as_row_names(title: str) -> bool:
    return key(title) in _ROW_NAMES


def counts_rows(ids: pl.Series) -> bool:
    numbers = ids.cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and numbers.first() in (0, 1) and bool((numbers.diff().drop_nulls() == 1).all())


@dataclass(frozen=True, eq=False)
class Join:
    """How one column of a sheet matches the samples."""

    column: int
    title: str
    ids: pl.Series
    # The first row that describes each sample, or -1.
    rows: Indices
    # The samples that it names as such, and not through their patient.
    named: int

    @cached_property
    def matched(self) -> int:
        return int((self.rows >= 0).sum())

    @property
    def titled_as_ids(self) -> bool:
        return titled_as_ids(self.title)

    @cached_property
    def counts_rows(self) -> bool:
        return counts_rows(self.ids)

    @property
    def is_plausible(self) -> bool:
        """Samples that are called 1 to 50 also turn up among ages and batches."""
        if self.titled_as_ids or not self.matched:
            return bool(self.matched)
        ids = self.ids.drop_nulls()
        if is_number(ids[0]) and ids.n_unique() < _AS_GOOD * len(ids):
            return False
        return self.column == 0 or 2 * self.matched > min(len(self.rows), len(ids))

    def contradicts(self, other: "Join") -> bool:
        """A sample's own row among its patient's rows is no contradiction."""
        both = (self.rows >= 0) & (other.rows >= 0)
        ours = self.rows[both]
        theirs = other.rows[both]
        apart = [join.ids.gather(ours).ne_missing(join.ids.gather(theirs)) for join in (self, other)]
        return bool((apart[0] & apart[1]).any())


def column_titled(source: str, titles: Sequence[str], id_column: str) -> int:
    for spell in (str, key):
        if spell(id_column) in (spelled := [spell(title) for title in titles]):
            return spelled.index(spell(id_column))
    raise InputError(f"{source}: {unknown_name('id column', id_column, filter(None, titles))}")


def best_join(source: str, joins: Sequence[Join]) -> Join | None:
    """The one that matches the samples. Asks where two do, and give them different rows."""
    unmatched = next((join for join in joins if names_samples(join.title) and not join.matched), None)
    if not (joins := [join for join in joins if join.is_plausible]):
        return None
    most = max(join.matched for join in joins)

    def merit(join: Join) -> tuple[int, int, bool, bool]:
        # Through their patients, samples that the sheet lacks would take the rows of other samples.
        named = join.named if 2 * join.named >= most else 0
        return named, join.matched, names_samples(join.title), join.titled_as_ids

    def rivals(best: Join, other: Join) -> bool:
        # Row numbers match numbered samples in full, though the true ids may lack some.
        doubted = other.titled_as_ids and not best.titled_as_ids
        return other.matched >= (0.5 if doubted else _AS_GOOD) * best.matched and other.contradicts(best)

    best = max(joins, key=merit)
    tied = [best, *(join for join in joins if join is not best and rivals(best, join))]
    if titled := [join for join in tied if join.titled_as_ids]:
        tied = [join for join in tied if not (join.counts_rows and titled_as_row_names(join.title))]
    of_samples = [join for join in tied if names_samples(join.title)]
    if of_samples == [best] and not (best.counts_rows and len(titled) > 1):
        return best
    if len(tied) > 1:
        columns = " and ".join(repr(join.title) if join.title else "'' (without a name)" for join in tied)
        options = " or ".join(f"--id-column {join.title!r}" for join in tied)
        raise Question(
            f"{source}: the columns {columns} each match the table's samples, but give them different rows; "
            f"choose one with {options}",
            "id_column",
            (join.title for join in tied),
        )
    (chosen,) = tied
    # pandas counts rows from 0, which would give each of the samples 1 to N the row of the next.
    shifted = chosen.rows.min() < 0 and 0 not in chosen.rows and chosen.ids[0] == "0"
    if chosen.counts_rows and titled_as_row_names(chosen.title) and (unmatched or shifted):
        column = f"the column {unmatched.title!r}" if unmatched else "a column"
        raise Question(
            f"{source}: only its row numbers match the table's samples; write their names in {column}, or add "
            f"--id-column {chosen.title!r} if these numbers are their names",
            "id_column",
            [chosen.title],
        )
    return chosen


def describing_ids(
    samples: Sequence[str], ids: Sequence[str], of_patients: bool
) -> tuple[dict[int, list[str]], list[int]]:
    """The distinct `ids` that describe each sample, and the samples that they name as such."""
    found = {sample: [ids[place]] for sample, place in pair_names(samples, ids).items()}
    named = list(found)
    by_patient: dict[str, dict[str, Barcode]] = {}
    for name in ids:
        if code := barcode(name):
            by_patient.setdefault(code.patient, {})[name] = code
    spelled = _patients_by_spelling(ids) if of_patients else {}
    for sample, name in enumerate(samples if by_patient or spelled else ()):
        if sample in found:
            continue
        if code := barcode(name):
            theirs = by_patient.get(code.patient, {})
            if nearest := _nearest_barcodes(code, theirs):
                found[sample] = nearest
                named += [sample] if code.tissue and theirs[nearest[0]].tissue else []
        elif patient := next((spelled[stem] for stem in _stems(name) if stem in spelled), None):
            found[sample] = [patient]
    return found, named


def _nearest_barcodes(ours: Barcode, theirs: dict[str, Barcode]) -> list[str]:
    """Of one patient's: those of the same sample, or else the patient's own. For a patient, those of the tumours."""
    if ours.tissue is None:
        return [name for name, code in theirs.items() if code.tissue in ("tumor", None)]
    for length in range(len(ours.parts), 1, -1):
        if alike := [name for name, code in theirs.items() if code.parts[:length] == ours.parts[:length]]:
            return alike
    return [name for name, code in theirs.items() if code.tissue is None]


def _stems(name: str) -> list[str]:
    """Longest first: `P-1-T2` may be of `P-1-T`, `P-1` or `P`, and `P1N` of `P1`, but `P10` is never of `P1`."""
    ends = [found.start() for found in re.finditer(r"[\W_]|(?<=\d)(?=[^\W\d_])", name)]
    return [as_r_writes(name[:end]) for end in reversed(ends) if end]


def _patients_by_spelling(ids: Sequence[str]) -> dict[str, str]:
    """None where one id extends another, as `C3L-1.N` does: such ids name samples, whatever the column is called."""
    spelled = {as_r_writes(name): name for name in ids}
    extended = any(stem in spelled for name in ids for stem in _stems(name))
    return {} if extended or len(spelled) < len(ids) else spelled


def join_on(samples: Sequence[str], column: int, title: str, ids: pl.Series) -> Join:
    first_rows = {name: row for row, name in reversed(list(enumerate(ids))) if name is not None}
    found, named = describing_ids(samples, list(first_rows), names_patients(title))
    rows = np.array(
        [first_rows[found[sample][0]] if sample in found else -1 for sample in range(len(samples))], np.intp
    )
    return Join(column, title, ids, rows, len(named))


def no_match(source: str, ids: pl.Series, target: str, samples: Sequence[str] | pl.Series) -> str:
    return (
        f"{source}: none of its samples ({listing(ids.drop_nulls().head(3))}) is in {target} "
        f"({listing(samples[:3])}); one column must hold these names, or those of their patients, "
        "unless a further `sample_sheet` links the two"
    )
