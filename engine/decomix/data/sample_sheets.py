"""Reading a sample sheet, a lab's own or an export of cBioPortal, the GDC or CPTAC, and joining it to the samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from decomix.data.labels import as_factor, one_spelling
from decomix.data.matrix import distinct_cell_types, refuse_damaged_names, refuse_repeats
from decomix.errors import InputError, listing
from decomix.inference.annotations import in_order, known, without_placeholders
from decomix.inference.barcodes import barcode
from decomix.inference.join import (
    best_join,
    column_titled,
    describing_ids,
    join_on,
    names_patients,
    names_samples,
    no_match,
)
from decomix.inference.outcomes import is_last_contact
from decomix.inference.sample_names import respelled
from decomix.model.notes import Note, guess, info, warning
from decomix.model.table import Table, counted
from decomix.model.vocabulary import Source
from decomix.sheets.cells import is_number, key
from decomix.sheets.layout import usual_width
from decomix.sheets.opening import open_sheet
from decomix.sheets.sheet import Sheet

_USUAL_NAMES = {"celltype": "cell_type", "donor": "donor"}
# LinkedOmics, which serves CPTAC's tables, states each column's type in the row below the header.
_GROUP_TYPES = {"BIN", "CAT", "ORD"}
_TYPES = {*_GROUP_TYPES, "CON"}
# Its sheets with a column for each patient begin with this cell.
_TURNED = "attribname"
_HEADER_ROWS = 20
# Not `#N/A`, nor a title such as `# of nodes`.
_COMMENT = re.compile(r"#(?!N/A| ?of |$)")


@dataclass(frozen=True, eq=False)
class Match:
    """What one sheet says of a table's samples."""

    source: str
    # `sample` and the annotations, with a row for each sample.
    annotations: pl.DataFrame
    notes: list[Note]
    # The samples without a row, and the ids without a sample.
    lacking: list[str]
    unused: list[str]


@dataclass(frozen=True, eq=False)
class SampleSheet:
    """Every column, as text or as a factor. One of them may have no name."""

    source: str
    columns: list[pl.Series]
    notes: tuple[Note, ...] = ()

    def described(self, id_column: int, keep_ids: bool = False) -> pl.DataFrame:
        """The annotations. Any spelling of `cell_type` or `donor` becomes that."""
        kept = [column for place, column in enumerate(self.columns) if column.name and (keep_ids or place != id_column)]
        names = [_USUAL_NAMES.get(key(column.name), column.name) for column in kept]
        refuse_repeats(self.source, names, "column")
        names = ["sample in the sheet" if name == "sample" else name for name in names]
        frame = pl.DataFrame(dict(zip(names, kept, strict=True)))
        if "cell_type" in frame:
            distinct_cell_types(self.source, frame["cell_type"])
        return frame

    def of_samples(self, table: Table, id_column: str | None, through: pl.Series | None = None) -> Match:
        """`through` holds ids to match in place of the samples' names."""
        samples = table.samples
        names = samples if through is None else through.drop_nulls().unique(maintain_order=True).to_list()
        place = self._id_column(table.source, names, id_column)
        ids = self.columns[place].cast(pl.String)
        refuse_damaged_names(self.source, ids)
        of_patients = names_patients(ids.name) or (id_column is not None and not names_samples(ids.name))
        distinct = ids.drop_nulls().unique(maintain_order=True).to_list()
        found, named = describing_ids(names, distinct, of_patients)
        if not found:
            raise InputError(no_match(self.source, ids, table.source, names))
        if through is not None:
            by_name = {names[place]: theirs for place, theirs in found.items()}
            found = {sample: by_name[name] for sample, name in enumerate(through) if name in by_name}
            named = []
        links = pl.DataFrame(
            [(samples[sample], name) for sample, names in found.items() for name in names],
            ["sample", "id"],
            orient="row",
        ).join(ids.to_frame("id").with_row_index("row"), "id", maintain_order="left_right")
        shared = len(named) < len(found)
        keep_ids = (shared or names_patients(ids.name)) and (through is None or key(through.name) != key(ids.name))
        rows = self.described(place, keep_ids=keep_ids)
        rows = rows[links["row"]].with_columns(links["sample"]) if rows.width else links.select("sample")
        merged, disputed = _merged(rows)
        if disputed and names_samples(ids.name) and not barcode(links["id"][0]):
            refuse_repeats(self.source, links["sample"].to_list(), "sample")
        notes = [*self.notes, *respelled((samples[sample], found[sample][0]) for sample in sorted(named))]
        if shared or not names_samples(ids.name):
            how = ", each to its patient's row" if shared else ""
            if through is not None:
                how = "" if through.name == ids.name else f", through their {through.name!r}"
            column = f"the column {ids.name!r}" if ids.name else "the row names"
            said = (
                f"Matched {counted(len(found), 'sample')} by {column} of the sheet{how}; `id_column` chooses another."
            )
            notes.append((guess if id_column is None else info)("id-column-chosen", said))
        if disputed:
            said = f"The rows of one {ids.name or 'id'} disagree in {listing(disputed)}; those cells were left empty."
            notes.append(warning("rows-disagree", said))
        lacking = [name for sample, name in enumerate(samples) if sample not in found]
        used = set(links["id"])
        unused = [name for name in distinct if name not in used]
        annotations = table.sample_sheet.select("sample").join(merged, "sample", "left", maintain_order="left")
        return Match(self.source, annotations, notes, lacking, unused)

    def _id_column(self, target: str, samples: Sequence[str], id_column: str | None) -> int:
        titles = [column.name for column in self.columns]
        if id_column is not None:
            return column_titled(self.source, titles, id_column)
        texts = [column.cast(pl.String) for column in self.columns]
        joins = [join_on(samples, place, text.name, text) for place, text in enumerate(texts)]
        if best := best_join(self.source, joins):
            return best.column
        likely = next((join.ids for join in joins if join.titled_as_ids), texts[0])
        refuse_damaged_names(self.source, likely)
        remedy = ""
        for text in texts:
            found, _ = describing_ids(samples, text.drop_nulls().unique().to_list(), of_patients=True)
            if text.name and 2 * len(found) > len(samples):
                remedy = remedy or f". If {text.name!r} names their patients, add --id-column {text.name!r}"
        raise InputError(no_match(self.source, likely, target, samples) + remedy)


def _merged(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """One row a sample, with what its rows agree on; and the columns in which some do not."""
    if rows["sample"].n_unique() == rows.height:
        return rows, []
    alone = rows["sample"].is_unique()
    repeated = rows.remove(alone)
    repeated = repeated.with_columns(one_spelling(known(column))[0] for column in repeated.drop("sample"))
    # Of several visits, the last one ends the follow-up.
    visits = [
        name for name in rows.columns if is_last_contact(name) and all(map(is_number, repeated[name].drop_nulls()))
    ]
    given = pl.exclude("sample").drop_nulls()
    groups = repeated.group_by("sample", maintain_order=True)
    values = groups.agg(given.n_unique())
    disputed = [name for name in rows.columns if name not in ("sample", *visits) and (values[name] > 1).any()]
    agreed = groups.agg(pl.when(given.n_unique() == 1).then(given.first()))
    for name in visits:
        latest = pl.col(name).sort_by(pl.col(name).cast(pl.Float64, strict=False)).last()
        agreed = agreed.with_columns(groups.agg(latest)[name])
    return pl.concat([rows.filter(alone), agreed.select(rows.columns)]), disputed


def read_sample_sheet(
    source: Source, what: str, samples: Sequence[str] = (), id_column: str | None = None
) -> SampleSheet:
    """The `samples` show whether it has a column for each of them, instead of a row."""
    sheet = open_sheet(source, what)
    _seek_header(sheet, id_column)
    text = sheet.read(range(len(sheet.header))).text
    columns = [text[place].alias(name) for place, name in enumerate(sheet.header)]
    if _is_turned(columns, samples):
        rows = zip(*columns[1:], strict=True)
        across = [pl.Series(name or "", row, pl.String) for name, row in zip(columns[0], rows, strict=True)]
        columns = [pl.Series("id", sheet.header[1:]), *across]
    else:
        columns = [as_factor(column, sheet.levels(place)) for place, column in enumerate(columns)]
    columns = _primary_diagnoses(_below_descriptions(columns))
    ids = [names_samples(column.name) or not place for place, column in enumerate(columns)]
    columns = [column if is_id else without_placeholders(column) for column, is_id in zip(columns, ids, strict=True)]
    return SampleSheet(sheet.source, columns, sheet.notes)


def load_sample_sheet(source: Source) -> pl.DataFrame:
    """`sample` and the annotations, where there is no table to show which column names the samples."""
    sheet = read_sample_sheet(source, "the sample sheet")
    place = next((place for place, column in enumerate(sheet.columns) if names_samples(column.name)), 0)
    ids = sheet.columns[place].cast(pl.String)
    if ids.has_nulls():
        row = ids.is_null().arg_true()[0] + 1
        raise InputError(f"{sheet.source}, row {row} below the header: the column {ids.name!r} is empty")
    refuse_repeats(sheet.source, ids.to_list(), "sample")
    refuse_damaged_names(sheet.source, ids)
    return pl.DataFrame([ids.alias("sample"), *sheet.described(place)])


def _seek_header(sheet: Sheet, id_column: str | None) -> None:
    """The first full row that has a title of ids. cBioPortal describes its columns above it, in rows marked #."""
    top = sheet.top[:_HEADER_ROWS]
    width = usual_width([*filter(None, row)] for row in top)

    marked = [index for index, row in enumerate(top) if any(map(_COMMENT.match, row))]
    full = [index for index, row in enumerate(top) if 2 * sum(map(bool, row)) > width]
    plain = [index for index in full if index not in marked]
    # Below a row that is numbers in part, the header has been passed.
    last = next((index for index in plain if _has_values(top[index], width)), len(top))
    for index in sorted((index for index in full if index <= last), key=marked.__contains__):
        titled = any(key(cell) in (_TURNED, key(id_column or _TURNED)) or names_samples(cell) for cell in top[index])
        # Further down, `patient` and `case` are groups, as against `control`.
        if titled or (index in plain[:1] and any(map(names_patients, top[index]))):
            sheet.move_header(index)
            return


def _has_values(row: list[str], width: int) -> bool:
    return sum(map(bool, row)) >= max(width, 3) and any(map(is_number, row))


def _is_turned(columns: list[pl.Series], samples: Sequence[str]) -> bool:
    if len(columns) < 3:
        return False
    titles = pl.Series([column.name or None for column in columns[1:]], dtype=pl.String)
    across = join_on(samples, 0, "patient", titles).matched
    if 2 * across <= min(len(samples), len(titles)):
        return key(columns[0].name) == _TURNED and not join_on(samples, 0, "patient", columns[0]).matched
    return all(join_on(samples, 0, column.name, column).matched < across for column in columns[:3])


def _below_descriptions(columns: list[pl.Series]) -> list[pl.Series]:
    """Without LinkedOmics' row of types, or the second header and the CDE ids of TCGA's Biotab files."""
    for row in range(min(2, len(columns[0]) - 1)):
        if all(re.match("CDE_ID:", column[row] or "") for column in columns):
            return [column[row + 1 :] for column in columns]
    types = [column[0] for column in columns]
    if len(columns[0]) < 2 or not _TYPES.issuperset(filter(None, types[1:])) or not any(types[1:]):
        return columns
    if key(types[0] or "") not in ("type", "datatype", "idx"):
        return columns
    below = []
    for column, kind in zip(columns, types, strict=True):
        labels = known(column[1:]).drop_nulls().unique().to_list()
        coded = kind in _GROUP_TYPES and all(map(is_number, labels))
        below.append(as_factor(column[1:], in_order(labels) if coded else None))
    return below


def _primary_diagnoses(columns: list[pl.Series]) -> list[pl.Series]:
    """The GDC also gives rows to a patient's other cancers, which have stages of their own."""
    primary = next((column for column in columns if key(column.name).endswith("diagnosisisprimarydisease")), None)
    cases = next((column for column in columns if key(column.name) in ("casescaseid", "caseid")), None)
    if primary is None or cases is None:
        return columns
    frame = pl.DataFrame({"case": cases, "primary": primary.cast(pl.String).str.to_lowercase().eq_missing("true")})
    kept = frame.select(pl.col("primary") | ~pl.col("primary").any().over("case")).to_series()
    return [column.filter(kept) for column in columns]
