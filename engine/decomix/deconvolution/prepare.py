"""The one preparation step: tables and a signature become the arrays that a method declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.data.samples import match_samples
from decomix.data.table import Table, positions
from decomix.deconvolution.alignment import knowledge, located, marker_flags, measured_rows
from decomix.deconvolution.scales import Conversion, conversion
from decomix.errors import NotApplicable
from decomix.methods.base import Fit, GeneSet, Method, Omic, Problem, WholeTable
from decomix.signatures.signature import Signature
from decomix.vocabulary import Floats, Indices


@dataclass(frozen=True)
class Prepared:
    """A problem, and what it takes to put its answer back among all the samples and types."""

    problem: Problem
    samples: tuple[str, ...]
    sample_indices: Indices
    type_indices: Indices
    # All samples; all types x all samples.
    genes_used: Indices
    markers_used: Indices
    # `cell_type`, `markers`, `measured`.
    coverage: pl.DataFrame
    notes: tuple[str, ...]


def prepare(
    tables: list[Table],
    signature: Signature,
    method: Method,
    gene_tables: Mapping[str, Table],
    solve_with: Callable[[str, Mapping[str, Any]], Fit],
    seed: int,
    context: Context,
) -> Prepared:
    if len(tables) > 1 and not method.needs.joint:
        raise NotApplicable(f"{method.name} takes one table at a time")
    conversions = [conversion(table, signature, method) for table in tables]
    known = knowledge(signature, method, tables)
    rows = [measured_rows(table, known.genes) for table in tables]
    genes = pl.concat([table.genes.gather(found) for table, found in zip(tables, rows, strict=True)])
    y, samples, notes = _stacked(conversions, rows)

    markers = marker_flags(known.markers, genes, signature.cell_types)
    type_indices = np.flatnonzero(markers.any(axis=0))
    source = " + ".join(table.source for table in tables)
    if not type_indices.size:
        raise NotApplicable(f"{source} has no marker of any cell type in {signature.name}")
    cell_types = tuple(signature.cell_types[index] for index in type_indices)

    genes_used, markers_used = _counts(y, markers.astype(np.float32))
    sample_indices = np.flatnonzero(genes_used)
    if len(sample_indices) < method.needs.min_samples:
        raise NotApplicable(
            f"{method.name} compares samples within a cohort and needs at least {method.needs.min_samples}; "
            f"{source} has {len(sample_indices)}"
        )

    def usable(values: Floats) -> Floats:
        return values if len(sample_indices) == len(samples) else values[:, sample_indices]

    def whole_table() -> WholeTable:
        table = tables[0]
        if signature.background is None:
            return WholeTable(usable(conversions[0].values()), rows[0], table.genes)
        inside = np.union1d(measured_rows(table, signature.background), rows[0])
        return WholeTable(
            usable(conversions[0].values(inside)), np.searchsorted(inside, rows[0]), table.genes.gather(inside)
        )

    profiles = deviations = pairs = None
    if known.profiles is not None:
        block = np.ix_(positions(genes, known.profiles.genes), type_indices)
        profiles = known.profiles.means[block]
        deviations = None if known.profiles.deviations is None else known.profiles.deviations[block]
    if known.pairs is not None:
        pairs = located(known.pairs, genes, cell_types).select("row", "up", "down").to_numpy(order="c")
    problem = Problem(
        y=usable(y),
        genes=genes,
        samples=samples if len(sample_indices) == len(samples) else tuple(samples[i] for i in sample_indices),
        cell_types=cell_types,
        omics=_omics(conversions, rows),
        whole_table=whole_table,
        solve_with=solve_with,
        seed=seed,
        context=context,
        profiles=profiles,
        deviations=deviations,
        markers=markers[:, type_indices],
        pairs=pairs,
        sets=_sets(known.markers, genes, cell_types) if method.needs.signature == "sets" else (),
        constants=signature.constants or {},
        type_indices=type_indices,
        unmeasured_types=tuple(name for name in signature.cell_types if name not in cell_types),
        gene_tables={name: _on_axes(table, genes, cell_types) for name, table in gene_tables.items()},
    )
    coverage = _coverage(known.markers, genes, signature.cell_types)
    return Prepared(problem, samples, sample_indices, type_indices, genes_used, markers_used, coverage, notes)


def _stacked(conversions: list[Conversion], rows: list[Indices]) -> tuple[Floats, tuple[str, ...], tuple[str, ...]]:
    """The omics as blocks of rows over the union of their samples."""
    y, samples, notes = conversions[0].values(rows[0]), conversions[0].table.samples, []
    for converted, found in zip(conversions[1:], rows[1:], strict=True):
        match = match_samples(samples, converted.table.samples)
        new = np.setdiff1d(np.arange(len(converted.table.samples)), match.right)
        block, below = converted.values(found), len(y)
        y = np.pad(y, ((0, len(block)), (0, len(new))), constant_values=np.nan)
        y[below:, match.left] = block[:, match.right]
        y[below:, len(samples) :] = block[:, new]
        samples += tuple(converted.table.samples[column] for column in new)
        notes.append(f"{converted.table.source} shares {len(match.left):,} samples with the tables before it.")
    return y, samples, tuple(notes)


def _omics(conversions: list[Conversion], rows: list[Indices]) -> tuple[Omic, ...]:
    ends = np.cumsum([len(found) for found in rows]).tolist()
    return tuple(
        Omic(each.table.source, each.table.assay, each.ratios, slice(end - len(found), end), each.pseudocount)
        for each, found, end in zip(conversions, rows, ends, strict=True)
    )


def _counts(y: Floats, markers: np.typing.NDArray[np.float32]) -> tuple[Indices, Indices]:
    """Observed genes in each sample, and observed markers of each type in each sample."""
    genes_used = np.full(y.shape[1], len(y))
    markers_used = np.repeat(markers.sum(axis=0)[:, None], y.shape[1], axis=1)
    gapped = np.flatnonzero(np.isnan(y.sum(axis=0)))
    gaps = np.isnan(y[:, gapped])
    genes_used[gapped] -= gaps.sum(axis=0)
    markers_used[:, gapped] -= markers.T @ gaps.astype(np.float32)
    return genes_used, markers_used.astype(np.intp)


def _sets(markers: pl.DataFrame, genes: pl.Series, cell_types: tuple[str, ...]) -> tuple[GeneSet, ...]:
    if "set" not in markers.columns:
        markers = markers.with_columns(set="cell_type")
    found = located(markers.with_columns(size=pl.len().over("set")), genes, cell_types)
    grouped = found.group_by("set", "cell_type", "size").agg("row").sort("cell_type", "set")
    return tuple(GeneSet(name, kind, np.array(rows, np.intp), size) for name, kind, size, rows in grouped.iter_rows())


def _on_axes(table: Table, genes: pl.Series, cell_types: tuple[str, ...]) -> Floats:
    """A gene x cell-type table on the problem's axes, NaN where it says nothing."""
    padded = np.pad(table.values, ((0, 1), (0, 1)), constant_values=np.nan)
    columns = positions(pl.Series(cell_types), pl.Series(table.samples))
    return padded[np.ix_(positions(genes, table.genes), columns)]


def _coverage(markers: pl.DataFrame, genes: pl.Series, cell_types: tuple[str, ...]) -> pl.DataFrame:
    counts = (
        markers.unique(["cell_type", "gene"])
        .group_by("cell_type")
        .agg(markers=pl.len(), measured=pl.col("gene").is_in(genes.implode()).sum())
    )
    return (
        pl.DataFrame({"cell_type": cell_types})
        .join(counts, on="cell_type", how="left", maintain_order="left")
        .fill_null(0)
    )
