"""Users' signatures as they are written: a matrix, with its whole-genome profiles, or a list of markers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from decomix.data.load import read_raw
from decomix.data.matrix import Matrix, read_matrix, refuse_repeats
from decomix.errors import InputError, listing
from decomix.inference.gene_names import genes_in_columns, genes_in_header
from decomix.inference.signature import unlogged, with_scale
from decomix.model.names import positions
from decomix.model.options import TableOptions
from decomix.model.reference import Profiles, Reference
from decomix.model.vocabulary import DeclaredScale, Source
from decomix.references.marker_lists import read_gmt, read_marker_list
from decomix.sheets.cells import is_number, key
from decomix.sheets.opening import as_path, container, is_instance, open_sheet

_WHAT = "the signature"


def read_file(source: Source, name: str, scale: DeclaredScale | None = None) -> Reference:
    """The signature with its genes as written; they may repeat."""
    path = as_path(source)
    if is_instance(source, "anndata", "AnnData") or (path and container(path) == "hdf5"):
        table = read_raw(source, TableOptions(), _WHAT)
        return _from_matrix(Matrix(table.source, "", table.genes, list(table.samples), table.values), name, scale)
    if path and path.name.lower().endswith((".gmt", ".gmt.gz")):
        return read_gmt(path, name)
    sheet = open_sheet(source, _WHAT)
    if (listed := read_marker_list(sheet, name)) is not None:
        return listed
    if (
        not sheet.only_numbers
        and sheet.body
        and not any(cell[:1].isdigit() or is_number(cell) for row in sheet.body for cell in row)
    ):
        raise InputError(
            f"{sheet.source}: it holds no numbers, and a marker list needs the columns cell_type and gene "
            f"(or up, down and gene); its columns are {listing(sheet.header, 8)}"
        )
    matrix = read_matrix(sheet, of_genes=not genes_in_header(sheet))
    if matrix.others and matrix.corner != sheet.header[0] and 0 < matrix.rows.null_count() < len(matrix.rows):
        named = matrix.rows.is_not_null()  # Some probes have no gene.
        matrix = replace(matrix, rows=matrix.rows.filter(named), values=matrix.values[named.to_numpy()])
    if genes_in_columns(matrix.corner, matrix.columns, matrix.rows):
        matrix = matrix.transposed()
    return _from_matrix(matrix, name, scale)


def _from_matrix(matrix: Matrix, name: str, scale: DeclaredScale | None) -> Reference:
    refuse_repeats(matrix.source, matrix.columns, "cell type")
    profiles = _checked(matrix, scale)
    if (empty := ~profiles.means.any(axis=0)).any():
        raise InputError(f"{matrix.source}, cell type {matrix.columns[empty.argmax()]!r}: every value is zero")
    return with_scale(Reference(name, tuple(matrix.columns), matrix=profiles, notes=matrix.notes), scale)


def _checked(matrix: Matrix, scale: DeclaredScale | None) -> Profiles:
    if scale == "rank":
        raise InputError(f"{matrix.source}: a signature matrix holds abundances, not ranks; give a list of markers")
    if matrix.rows.has_nulls():
        raise InputError(f"{matrix.source}: row {matrix.rows.is_null().arg_true()[0] + 1} below the header has no gene")
    with np.errstate(over="ignore"):
        values = matrix.values if scale in (None, "linear", "ratio") else unlogged(matrix.values, scale)
    if len(bad := np.argwhere(~(np.isfinite(values) & (values >= 0)))):
        row, column = bad[0]
        value = matrix.values[row, column]
        cause = (
            "the value is missing; a signature matrix needs one for every gene and cell type"
            if np.isnan(value)
            else f"{value:g} is negative; a signature matrix holds linear abundances, not z-scores; "
            "if these are logarithms, give their base as `signature_scale` (in a spec, the signature's `scale`)"
            if value < 0
            else f"{value:g} is too large for the {scale or 'linear'} scale"
        )
        raise InputError(
            f"{matrix.source}, gene {matrix.rows[int(row)]!r}, cell type {matrix.columns[column]!r}: {cause}"
        )
    return Profiles(matrix.rows.alias("gene"), values)


def reference_files(path: Path) -> tuple[Path, ...]:
    """The whole-genome means, then deviations, that lie beside a user's signature: x_refMean.txt for x.txt."""
    stem = Path(path.name.removesuffix(".gz")).stem
    means, deviations = (path.with_name(stem + part + path.name[len(stem) :]) for part in ("_refMean", "_refStd"))
    return tuple(file for file in (means, deviations) if means.is_file() and file.is_file())


def with_genome(
    signature: Reference, means: Path, deviations: Path | None, scale: DeclaredScale | None = None
) -> Reference:
    """Add whole-genome profiles, with their cell types in the signature's order."""
    genome = _profiles(means, signature, scale)
    if deviations is not None:
        if scale not in (None, "linear"):
            raise InputError(f"{deviations}: deviations can only go with a signature on the linear scale")
        spread = _profiles(deviations, signature, None)
        rows = np.arange(len(spread.genes))
        if not spread.genes.equals(genome.genes):
            refuse_repeats(str(deviations), spread.genes.to_list(), "gene")
            rows = positions(genome.genes, spread.genes)
        if (rows < 0).any():
            raise InputError(f"{deviations}: it lacks genes of {means.name}: {listing(genome.genes.filter(rows < 0))}")
        genome = replace(genome, deviations=spread.means[rows])
    return replace(signature, genome=genome)


def _profiles(path: Path, signature: Reference, scale: DeclaredScale | None) -> Profiles:
    matrix = read_matrix(open_sheet(path, _WHAT))
    keys = [key(name) for name in matrix.columns]
    if absent := [name for name in signature.cell_types if key(name) not in keys]:
        raise InputError(f"{path}: it has no column for {listing(map(repr, absent))}, which the signature has")
    columns = [
        matrix.columns.index(name) if name in matrix.columns else keys.index(key(name)) for name in signature.cell_types
    ]
    matrix = replace(matrix, columns=list(signature.cell_types), values=matrix.values[:, columns])
    return _checked(matrix, scale)
