"""Long tables: one row for each gene in each sample."""

from dataclasses import replace

import numpy as np
import polars as pl

from decomix.data.matrix import Matrix
from decomix.errors import InputError, Question, listing, unknown_name
from decomix.inference.columns import ANNOTATION, family_of
from decomix.inference.gene_names import holds_no_genes, naming_rank
from decomix.model.names import positions
from decomix.model.notes import info
from decomix.model.table import Table
from decomix.model.vocabulary import Floats
from decomix.sheets import limits
from decomix.sheets.cells import key
from decomix.sheets.sheet import Sheet

_SAMPLE = ("sample", "sampleid", "samplename", "samples", "run", "variable", "patient", "patientid", "donor", "subject")
_MOST_QUANTITIES = 12


def from_long(table: Table, sheet: Sheet, matrix: Matrix, quantity: str | None) -> Table | None:
    """None unless genes repeat, once in each of the groups that another column names."""
    if len(table.samples) > _MOST_QUANTITIES or len(sheet.header) < 3:
        return None
    labels = {
        sheet.header[column]: text
        for column, text in sorted(matrix.others.items())
        if key(sheet.header[column]) in _SAMPLE
        or (naming_rank(sheet, column) < 3 and not holds_no_genes(sheet, column))
    }
    for column, name in enumerate(table.samples if len(table.samples) > 1 else ()):
        numbers = table.values[:, column]
        if (key(name) in _SAMPLE or _numbers_samples(table.genes, numbers)) and (numbers % 1 == 0).all():
            labels[name] = pl.Series(numbers).cast(pl.Int64).cast(pl.String)
    if not labels or (title := _sample_column(table.genes, labels)) is None:
        return None
    named = labels[title]
    if named.has_nulls():
        row = named.is_null().arg_true()[0] + 1
        raise InputError(f"{sheet.source}, row {row} below the header: the column {title!r} names no sample")
    column = _value_column(table, title, quantity)
    # A gene's second row in a sample, such as another isoform, is a second row of the wide table.
    cells = pl.DataFrame({"gene": table.genes, "sample": named})
    keys = cells.select(
        pl.format("{}\t{}", pl.col("gene").fill_null(""), pl.int_range(pl.len()).over("gene", "sample"))
    )
    first = keys.to_series().is_first_distinct()
    samples = named.unique(maintain_order=True)
    limits.check_shape(sheet.source, int(first.sum()), len(samples))
    values = np.full((int(first.sum()), len(samples)), np.nan)
    values[positions(keys.to_series(), keys.to_series().filter(first)), positions(named, samples)] = table.values[
        :, column
    ]
    of_samples = {
        name: text.filter(named.is_first_distinct())
        for name, text in labels.items()
        if name not in (title, "sample", "") and cells.select("sample", other=text).n_unique() == len(samples)
    }
    note = f"It is a long table, with samples in the column {title!r} and values in {table.samples[column]!r}."
    sheet.annotation_rows = ()
    annotations = pl.DataFrame({"sample": samples} | of_samples) if of_samples else None
    genes = table.genes.filter(first)
    return replace(
        table,
        genes=genes,
        samples=tuple(samples),
        values=values,
        annotations=annotations,
        notes=(info("long-table", note),),
    )


def _numbers_samples(genes: pl.Series, numbers: Floats) -> bool:
    """Whether these are a few labels, which every gene has once each. The first gene clears nearly every table."""
    if len(numbers) < 40 or not 1 < np.count_nonzero(numbers == numbers[0]) < len(numbers) or numbers[0] % 1:
        return False
    groups = np.count_nonzero(genes.eq_missing(genes[0]).to_numpy())
    return bool(1 < groups < len(numbers) / 19 and len(np.unique(numbers)) == groups)


def _sample_column(genes: pl.Series, labels: dict[str, pl.Series]) -> str | None:
    distinct = genes.n_unique()
    best = None
    for title in sorted(labels, key=lambda title: _SAMPLE.index(key(title)) if key(title) in _SAMPLE else len(_SAMPLE)):
        groups = labels[title].n_unique()
        pairs = pl.DataFrame({"gene": genes, "of": labels[title]}).n_unique()
        if key(title) in _SAMPLE and groups < len(genes) and (pairs > distinct or groups == 1):
            return title
        # A description has one value for each gene, and an isoform's id a new one on each row.
        if pairs > 1.5 * distinct and 5 * pairs > groups * distinct and (best is None or pairs > best[0]):
            best = (pairs, title)
    return best and best[1]


def _value_column(table: Table, title: str, quantity: str | None) -> int:
    names = [name for name in table.samples if name != title and not ANNOTATION.fullmatch(key(name))]
    families = {name: parsed[0] for name in names if (parsed := family_of(name))}
    if quantity is not None:
        chosen = [name for name in names if key(quantity) in (key(name), key(families.get(name, (0, 0, ""))[2]))]
        if not chosen:
            raise InputError(f"{table.source}: {unknown_name('quantity', quantity, names)}")
    elif not (chosen := names if len(names) == 1 else sorted(families, key=families.__getitem__)):
        raise Question(
            f"{table.source}: it is a long table, with samples in the column {title!r}; "
            f"set `quantity` to the column of values: {listing(table.samples)}",
            "quantity",
            table.samples,
        )
    return table.samples.index(chosen[0])
