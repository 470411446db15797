"""From whatever the user has to a checked table."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from decomix.data.gene_map import through_map
from decomix.data.matrix import refuse_repeats
from decomix.data.plexes import PLEX, across_plexes
from decomix.data.probes import above_background, without_controls
from decomix.data.readers import format_names, read_sheet
from decomix.data.samples import arrange_samples
from decomix.errors import InputError, unknown_name
from decomix.genes.identifiers import collapse
from decomix.genes.transcripts import summed
from decomix.inference.gene_names import name_genes, with_kind_of_rows
from decomix.inference.table import finite, infer
from decomix.model.names import Names, positions
from decomix.model.notes import info
from decomix.model.options import TableOptions
from decomix.model.table import Table, counted
from decomix.model.validation import amended
from decomix.model.vocabulary import Assay, DeclaredScale, Indices, Source
from decomix.progress import step
from decomix.sheets.opening import as_path, container, is_instance, open_sheet

if TYPE_CHECKING:
    from decomix.data.large import LargeFile

_NO_NAME = Names(pl.Series([None, "NA", "nan", "NaN", "#N/A", "-", "---"]))


@step("Reading the table")
def load_table(
    source: Source | Table,
    options: TableOptions | None = None,
    *,
    assay: Assay | None = None,
    scale: DeclaredScale | None = None,
    need_scale: bool = True,
    **keywords: object,
) -> Table:
    """Read a table, check its scale, name its genes and arrange its samples.

    Args:
        source: A path, a polars frame (genes in the first column), a pandas frame (genes in the index) or an AnnData.
        options: How to read it. The keywords below replace its values.
        assay: What was measured, where the format does not say.
        scale: The scale of the values, where they leave a doubt.
        need_scale: Refuse a table whose scale stays unknown.
        **keywords: Further keys of `TableOptions`, such as `sample_sheet`.
    """
    options = amended(TableOptions, options, keywords | {"assay": assay, "scale": scale}, "load_table")
    # The user may have edited the names since they were indexed.
    table = replace(source, genes=source.genes.clone()) if isinstance(source, Table) else read_raw(source, options)
    table, negatives = without_controls(table)
    samples = table.samples
    table = _with_rows(table, options)
    # A table that has been through this has one row a gene.
    if table.meaning.rows.value == "transcripts" and not table.meaning.is_complete:
        # By the genes as written, so that the sums are the rows of the same tool's table of genes.
        table = infer(_named(summed(infer(table, options)), options), options, again=True)
    else:
        table = infer(_named(table, options), options, need_scale=need_scale)
    if negatives is not None:
        table = above_background(table, negatives, samples)
    return _arranged(collapse(table, in_place=as_path(source) is not None), options)


def _arranged(table: Table, options: TableOptions) -> Table:
    return arrange_samples(table, options, lambda annotated: across_plexes(annotated, table.sample_sheet, options))


def load_some_genes(
    path: Path, options: TableOptions, choose: Callable[[Table], Indices | None]
) -> tuple[Table, "LargeFile"] | None:
    """What `load_table` gives, but of a large Parquet file, and only the rows that `choose` finds by their names.

    None for a small one, and where that might give another result.
    """
    from decomix.data.large import read_large

    if options.gene_map is not None:
        return None

    def named(rows: Table) -> Table:
        return _named(_with_rows(rows, options), options)

    # Only the whole table can say for certain what is wrong with it.
    with suppress(InputError), step("Reading the table"):
        if read := read_large(path, options, named, choose):
            table, file, held = read
            table = infer(table, options, summary=file.summary)
            file = file.understood(table, held)
            table = _arranged(collapse(table, in_place=True), options)
            # Bridging looks at every protein.
            return None if table.assay != "rna" and PLEX in table.sample_sheet else (table, file)
    return None


def load_gene_values(source: Source | Table, *, exact_genes: bool) -> Table:
    """A table of numbers by gene that are no measurements, so that nothing is inferred from them."""
    options = TableOptions(exact_genes=exact_genes)
    table = _with_rows(source if isinstance(source, Table) else read_raw(source, options), options)
    return collapse(finite(_named(table, options), logarithms=True)[0])


def _with_rows(table: Table, options: TableOptions) -> Table:
    if not table.values.size:
        raise InputError(f"{table.source}: the table is empty")
    refuse_repeats(table.source, table.samples, "sample")
    if options.gene_map is not None:
        table = through_map(table, options.gene_map)
    nameless = np.flatnonzero(positions(table.names, _NO_NAME) >= 0)
    if len(nameless) == len(table.genes):
        raise InputError(f"{table.source}: no row has a gene name")
    if len(nameless):
        note = info("rows-dropped", f"Dropped {counted(len(nameless), 'row')} without a gene name.")
        table = table.drop_genes(nameless).noting(note)
    return with_kind_of_rows(table, options)


def _named(table: Table, options: TableOptions) -> Table:
    return name_genes(table, exact_genes=options.exact_genes, species=options.species)


def read_raw(source: Source, options: TableOptions, what: str = "the table") -> Table:
    """What the reader gives: genes may repeat or be null, and nothing is checked against the scale."""
    if options.format is not None and options.format not in format_names():
        raise InputError(unknown_name("format", options.format, format_names()))
    if is_instance(source, "anndata", "AnnData"):
        from decomix.data.annotated import read_anndata

        return read_anndata(source, what, options)
    if (path := as_path(source)) and (container(path) == "hdf5" or options.format == "h5ad"):
        from decomix.data.annotated import read_h5ad

        return read_h5ad(path, options)
    if options.format == "h5ad":
        raise InputError(f"{what}: the format h5ad needs a path or an AnnData, not {type(source).__name__}")
    return read_sheet(open_sheet(source, what, worksheet=options.worksheet, decimal=options.decimal), options)
