"""A table's samples: annotating, choosing, renaming or averaging them, as the options say."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from decomix.data.labels import in_one_spelling, kept_rows
from decomix.data.matrix import refuse_repeats
from decomix.inference.annotations import annotation
from decomix.model.notes import info
from decomix.model.options import TableOptions
from decomix.model.table import Table, observed_mean
from decomix.sheets.opening import as_path


def arrange_samples(table: Table, options: TableOptions, as_cohort: Callable[[Table], Table]) -> Table:
    """Annotate, apply `as_cohort` to all the samples, filter, and then rename or average, as the options say."""
    source = table.source
    if table.annotations is not None:
        columns, notes = in_one_spelling(table.annotations)
        table = replace(table, annotations=table.annotations.with_columns(columns)).noting(*notes)
    if options.sample_sheet is not None:
        from decomix.data.annotating import annotate  # Slow to import.

        source = str(as_path(options.sample_sheet) or "the sample sheet")
        table = annotate(table, options.sample_sheet, options.id_column, as_cohort=as_cohort)
    else:
        table = as_cohort(table)
    if options.keep:
        column_of = partial(annotation, table.sample_sheet, source=source)
        rows, notes = kept_rows(source, column_of, len(table.samples), options.keep, "samples")
        table = table.take_samples(rows.tolist()).noting(*notes)
    if name := options.rename_by or options.group_by or "":
        # A sample without a new name or a group keeps its own name.
        column = annotation(table.sample_sheet, name, source)
        names = [new or old for new, old in zip(column, table.samples, strict=True)]
        table = _average(table, names, name) if options.group_by else _rename(table, names, source)
    return table


def _rename(table: Table, names: list[str], source: str) -> Table:
    refuse_repeats(source, names, "new sample")
    annotations = None if table.annotations is None else table.annotations.with_columns(sample=pl.Series(names))
    return replace(table, samples=tuple(names), annotations=annotations)


def _average(table: Table, groups: list[str], column: str) -> Table:
    members: dict[str, list[int]] = {}
    for index, group in enumerate(groups):
        members.setdefault(group, []).append(index)
    means = np.empty((len(table.genes), len(members)), order="F")
    for mean, columns in zip(means.T, members.values(), strict=True):
        mean[:] = observed_mean(table.values[:, columns], axis=1)
    annotations = table.annotations
    if annotations is not None:  # A group keeps the annotations that its samples agree on.
        agreed = pl.when(pl.all().n_unique() == 1).then(pl.all().first())
        annotations = (
            annotations.with_columns(sample=pl.Series(groups)).group_by("sample", maintain_order=True).agg(agreed)
        )
    note = f"Averaged {len(groups):,} samples into {len(members):,} by {column}, on the table's own scale."
    return replace(table, samples=tuple(members), values=means, annotations=annotations).noting(
        info("samples-averaged", note)
    )
