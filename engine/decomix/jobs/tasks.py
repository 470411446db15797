"""What the shared jobs do. Each takes the context, the results that it needs, and its arguments."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from decomix._core import Context
from decomix.data.cohorts import cohort_truth, load_cohort
from decomix.data.composition import Composition, load_composition
from decomix.data.cptac import load_cptac
from decomix.data.load import load_table
from decomix.data.options import TableOptions
from decomix.data.table import Table
from decomix.deconvolution.result import Deconvolution
from decomix.deconvolution.runner import parse_options, run_method
from decomix.deconvolution.treatment import treat
from decomix.errors import InputError, NotApplicable, unknown_name
from decomix.methods.base import METHODS
from decomix.plugins.methods import resolve
from decomix.plugins.model import PluginMethod
from decomix.plugins.packing import Plugin
from decomix.signatures.builder import BuildOptions, build_signature
from decomix.signatures.builtin import default_signature
from decomix.signatures.editing import merged, subsampled
from decomix.signatures.load import load_signature
from decomix.signatures.signature import Signature
from decomix.signatures.tree import CellTree
from decomix.simulate import Design, Mixtures, SortedCells, annotation, drawn_cells, measured_cells, mix
from decomix.spec.datasets import Tissue
from decomix.vocabulary import MissingPolicy, Scale

Extension = Mapping[str, Mapping[str, Any]]


def as_table(loaded: Table | Mixtures) -> Table:
    return loaded.table if isinstance(loaded, Mixtures) else loaded


def read_file(context: Context, *, path: Path, options: TableOptions, need_scale: bool = True) -> Table:
    return load_table(path, options, need_scale=need_scale)


def read_cohort(context: Context, *, cohort: str, options: TableOptions) -> Table:
    return load_cohort(cohort, options)


def read_cptac(context: Context, *, cohort: str, source: str, options: TableOptions) -> Table:
    return load_cptac(cohort, options, tissue="both", source=source)


def read_truth(context: Context, *, path: Path) -> Composition:
    return load_composition(path)


def read_cohort_truth(context: Context, *, cohort: str) -> Composition:
    return cohort_truth(cohort)


def simulated_truth(context: Context, mixtures: Mixtures) -> Composition:
    return mixtures.truth


def treat_table(
    context: Context,
    loaded: Table | Mixtures,
    *,
    tissue: Tissue,
    ratios: Literal["exponentiate"] | None,
    missing: MissingPolicy,
) -> Table | Mixtures:
    table = as_table(loaded)
    if tissue != "both":
        normal = _is_normal(table)
        kept = (normal if tissue == "normal" else ~normal).arg_true().to_list()
        if not kept:
            raise NotApplicable(f"{table.source} has no {tissue} samples")
        table = table.take_samples(kept).noting(f"Kept the {len(kept):,} {tissue} samples of {len(table.samples):,}.")
    table = treat(table, ratios, missing, context)
    return replace(loaded, table=table) if isinstance(loaded, Mixtures) else table


def _is_normal(table: Table) -> pl.Series:
    """By the sample sheet's `tissue` column; without one, by CPTAC's endings."""
    if table.annotations is not None and "tissue" in table.annotations.columns:
        return table.annotations["tissue"].str.contains("(?i)normal|^nat$|^n$")
    return pl.Series(table.samples).str.contains(r"[._-][NA]$")


def take_donors(context: Context, table: Table, *, column: str, donors: list[str], keep: bool) -> Table:
    given = annotation(table, column)
    for donor in donors:
        if donor not in given:
            raise InputError(f"{table.source}: {unknown_name('donor', donor, given.drop_nulls().unique().sort())}")
    return table.take_samples((given.is_in(donors) == keep).arg_true().to_list())


def read_signature(
    context: Context, *, source: str | Path, name: str | None, scale: Scale | None, exact_genes: bool, reference: bool
) -> Signature:
    return load_signature(source, name=name, scale=scale, exact_genes=exact_genes, reference=reference)


def read_default_signature(context: Context, loaded: Table | Mixtures, *, exact_genes: bool) -> Signature:
    return load_signature(default_signature(as_table(loaded).assay), exact_genes=exact_genes)


def build_from_table(context: Context, table: Table, *, name: str, options: BuildOptions) -> Signature:
    # Its genes have been named already.
    return build_signature(table, options=options, reading=TableOptions(exact_genes=True), name=name)


def build_from_file(
    context: Context, *, path: Path, reading: TableOptions, name: str, options: BuildOptions
) -> Signature:
    return build_signature(path, options=options, reading=reading, name=name)


def merge_signatures(context: Context, *sources: Signature, name: str, all_types: bool, tree: Extension) -> Signature:
    return merged(name, sources, CellTree(tree), all_types)


def subsample_signature(context: Context, signature: Signature, *, percent: float, seed: int) -> Signature:
    return subsampled(signature, percent, seed)


def sort_cells(
    context: Context, source: Table | Signature, *, labels: str, cell_types: list[str] | None, seed: int
) -> SortedCells:
    if isinstance(source, Signature):
        return drawn_cells(source, seed, cell_types)
    return measured_cells(source, labels, cell_types)


def mix_cells(context: Context, cells: SortedCells, *, design: Design, seed: int) -> Mixtures:
    return mix(cells, design, seed, context)


def deconvolve(
    context: Context,
    signature: Signature,
    *inputs: Table | Mixtures,
    method: str | Plugin[PluginMethod],
    source_hash: str | None,
    options: Mapping[str, Any],
    gene_tables: list[str],
    seed: int,
    exact_genes: bool,
) -> Deconvolution:
    """`inputs` are the omics, then one table for each of `gene_tables`. `source_hash` is there for the job's key."""
    chosen = METHODS[method] if isinstance(method, str) else resolve(method)
    tables = [as_table(each) for each in inputs]
    if isinstance(inputs[0], Mixtures) and signature.constants:
        # Their truth is in RNA or protein, so estimates must not be turned into numbers of cells.
        signature = replace(
            signature, constants={name: v for name, v in signature.constants.items() if name != "content"}
        )
    omics = len(tables) - len(gene_tables)
    return run_method(
        tables[:omics],
        signature,
        chosen,
        parse_options(chosen, options),
        seed=seed,
        context=context,
        exact_genes=exact_genes,
        gene_tables=dict(zip(gene_tables, tables[omics:], strict=True)),
    )
