"""From whatever a signature is built from to each type's profiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from decomix.data.annotated import as_cells, parts_in_file, parts_in_memory
from decomix.data.annotating import annotate
from decomix.data.cells import cibersortx, hdf5
from decomix.data.cells.label_files import with_labels
from decomix.data.cells.label_lists import listed_labels
from decomix.data.cells.tenx import files_of, is_tenx, read_h5, read_tenx
from decomix.data.load import load_table, read_raw
from decomix.errors import InputError
from decomix.inference.single_cells import cells_a_type
from decomix.model.notes import Note, guess
from decomix.model.options import TableOptions, each_table
from decomix.model.single_cells import SingleCells, of_table
from decomix.model.table import Table
from decomix.model.vocabulary import Source
from decomix.references.build.labels import MOST_TYPES, find_column, read_labels
from decomix.references.build.options import BuildOptions
from decomix.references.build.replicates import TypeProfiles
from decomix.references.build.single_cells import of_cells
from decomix.references.build.sorted_samples import of_samples
from decomix.sheets.opening import as_path, container, is_instance, open_sheet


def read_profiles(
    source: Source | Table, labels: Source | None, options: BuildOptions, reading: TableOptions
) -> TypeProfiles:
    if reading.group_by:
        raise InputError("the builder averages samples itself, so `group_by` cannot be used; name a `donor_column`")
    if not isinstance(source, Table):
        path = as_path(source)
        if (tenx := files_of(path) if path and is_tenx(path) else None) and labels is None:
            labels = tenx.labels if reading.sample_sheet is None else None
        with _open_cells(source, reading) as cells:
            if cells is not None:
                certain = cells is source or tenx is not None or (path is not None and path.suffix.lower() == ".h5")
                if measured := _if_cells(cells, labels, options, reading, certain):
                    return measured
    table = source if isinstance(source, Table) else read_raw(source, reading)
    table, labels = _with_cibersortx_labels(table, labels, options, reading)
    if table.values.size and (measured := _if_cells(of_table(table), labels, options, reading, certain=False)):
        return measured
    if labels is not None and (listed := _in_order(labels, options, len(table.samples), table.source)):
        table = cibersortx.labelled(table, listed[0].to_list(), options.label_column).noting(listed[1])
    elif labels is not None:
        table = annotate(table, labels, reading.id_column, "the labels")
    return of_samples(load_table(table, reading), options)


@contextmanager
def _open_cells(source: Source | SingleCells, options: TableOptions) -> Iterator[SingleCells | None]:
    """None for a table, which is read whole by the readers of tables."""
    path = as_path(source)
    if isinstance(source, SingleCells):
        yield source
    elif is_instance(source, "anndata", "AnnData"):
        yield as_cells(parts_in_memory(source, "the AnnData"), options)
    elif path and is_tenx(path):
        yield read_tenx(files_of(path), options)
    elif path and container(path) == "hdf5":
        with hdf5.open_file(path) as file:
            yield read_h5(file, str(path), options) or as_cells(parts_in_file(file, str(path)), options)
    else:
        yield None


def _if_cells(
    cells: SingleCells, labels: Source | None, options: BuildOptions, reading: TableOptions, certain: bool
) -> TypeProfiles | None:
    declared = {name: getattr(reading, name) or getattr(cells, name) for name in ("scale", "assay", "species")}
    cells = replace(cells, **declared)
    if (fewest := 0 if certain else None if reading.zeros == "missing" else cells_a_type(cells)) is None:
        return None
    listed = None if labels is None else _in_order(labels, options, cells.matrix.shape[0], cells.source)
    if listed:
        annotations = {**cells.annotations, options.label_column: listed[0].clone}
        cells = replace(cells, annotations=annotations, notes=(*cells.notes, listed[1]))
    for sheet in (*each_table(reading.sample_sheet), None if listed else labels):
        if sheet is not None:
            cells = with_labels(cells, sheet, (options.label_column, "barcode", "sample"), reading.id_column)
    found, notes = read_labels(cells.source, cells.annotations, options, single_cells=True, keep=reading.keep or {})
    if cells.matrix.shape[0] < fewest * found["cell_type"].n_unique():
        return None
    return of_cells(replace(cells, notes=(*cells.notes, *notes)), found, options.min_cells, reading.exact_genes)


def _in_order(labels: Source, options: BuildOptions, count: int, matrix: str) -> tuple[pl.Series, Note] | None:
    if (listed := listed_labels(labels, options.label_column, count, matrix)) is None:
        return None
    sentence = f"Paired the {count:,} labels with the cells or samples in order, since they have no names beside them."
    return listed, guess("labels-in-order", sentence)


def _with_cibersortx_labels(
    table: Table, labels: Source | None, options: BuildOptions, reading: TableOptions
) -> tuple[Table, Source | None]:
    """The table with the labels that its header or a file of classes gives; and the labels that are still to read."""
    if labels is None and reading.sample_sheet is None and table.annotations is None:
        if names := cibersortx.header_labels(table.samples, 2, 2):
            table = cibersortx.labelled(table, names, options.label_column)
            return table.noting(guess("labels-from-header", "Took the cell types from the header.")), None
    elif (path := as_path(labels)) and container(path) == "text" and (classes := cibersortx.class_labels(path, table)):
        return cibersortx.labelled(table, classes, options.label_column), None
    return table, labels


def needs_building(source: Source) -> bool:
    """Whether a signature is given as labelled cells or samples, and not as one profile a type."""
    path = as_path(source)
    if path and is_tenx(path):
        return True
    if is_instance(source, "anndata", "AnnData") or (path and container(path) == "hdf5"):
        with _open_cells(source, TableOptions()) as cells:
            return cells is not None and _has_replicates(cells)
    if path and (container(path) != "text" or path.name.lower().endswith((".gmt", ".gmt.gz"))):
        return False
    names = open_sheet(source, "the signature").header[1:]
    # A matrix may number its subtypes, or repeat a name by mistake.
    return len(names) > 3 and cibersortx.header_labels(list(filter(None, names)) or [""], 3, 20) is not None


def _has_replicates(cells: SingleCells) -> bool:
    if (rows := cells.matrix.shape[0]) > MOST_TYPES:
        return True
    if (column := find_column(cells.annotations, "cell_type")) is not None:
        return 2 * cells.annotations[column]().n_unique() <= rows
    return rows >= 40 and cells_a_type(cells) == 3
