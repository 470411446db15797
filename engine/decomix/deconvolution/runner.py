"""Runs a method on prepared arrays, and restores the labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from decomix._core import Context
from decomix.data.table import Table, positions
from decomix.deconvolution.prepare import Prepared, prepare
from decomix.deconvolution.result import Deconvolution
from decomix.errors import InputError, unknown_name
from decomix.methods.base import METHODS, Fit, Method, Options
from decomix.signatures.matching import match_genes
from decomix.signatures.signature import Signature
from decomix.vocabulary import Floats


def parse_options(method: Method, given: Mapping[str, Any]) -> Options:
    try:
        return method.options.model_validate(given)
    except ValidationError as error:
        problems = [
            unknown_name("option", str(problem["loc"][0]), method.options.model_fields)
            if problem["type"] == "extra_forbidden"
            else ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()
        ]
        raise InputError(f"{method.name}: {'; '.join(problems)}") from None


def run_method(
    tables: list[Table],
    signature: Signature,
    method: Method,
    options: Options,
    *,
    seed: int,
    context: Context,
    exact_genes: bool = False,
    gene_tables: Mapping[str, Table] | None = None,
) -> Deconvolution:
    """Deconvolve one table, or several omics jointly."""
    matched = [match_genes(table, signature, exact_genes) for table in tables]

    def solve_with(name: str, given: Mapping[str, Any]) -> Fit:
        member = METHODS[name]
        answer = run_method(
            matched, signature, member, parse_options(member, given), seed=seed, context=context, exact_genes=True
        )
        values = answer.values[
            np.ix_(prepared.type_indices, positions(pl.Series(prepared.problem.samples), pl.Series(answer.samples)))
        ]
        return Fit(values, kind=answer.kind)

    prepared = prepare(matched, signature, method, gene_tables or {}, solve_with, seed, context)
    fit = method.solve(prepared.problem, options)
    notes = tuple(note for table in matched for note in table.notes) + signature.notes + prepared.notes + fit.notes
    if signature.values == "standardised" and prepared.problem.profiles is not None:
        notes += (f"{signature.name} holds standardised values, not abundances, so {method.name} fits it badly.",)
    return _labelled(prepared, fit, signature, method, notes)


def _labelled(
    prepared: Prepared, fit: Fit, signature: Signature, method: Method, notes: tuple[str, ...]
) -> Deconvolution:
    known = len(signature.cell_types)
    cell_types = signature.cell_types + fit.extra_types
    rows = np.concatenate([prepared.type_indices, known + np.arange(len(fit.extra_types))])
    unsupported = prepared.markers_used == 0

    def restored(values: Floats) -> Floats:
        whole = np.full((len(cell_types), len(prepared.samples)), np.nan, order="F")
        whole[np.ix_(rows, prepared.sample_indices)] = np.where(np.isfinite(values), values, np.nan)
        whole[:known][unsupported] = np.nan
        return whole

    values = restored(fit.estimates)
    type_reasons = {cell_types[rows[row]]: reason for row, reason in fit.failed_types.items()}
    coverage = prepared.coverage.with_columns(
        reason=pl.when(pl.col("measured") == 0)
        .then(pl.lit("no marker was measured"))
        .otherwise(pl.col("cell_type").replace_strict(type_reasons, default=None, return_dtype=pl.String))
    )
    return Deconvolution(
        method=method.name,
        signature=signature.name,
        kind=fit.kind or method.returns,
        cell_types=cell_types,
        samples=prepared.samples,
        values=values,
        diagnostics=_diagnostics(prepared, fit, values, signature.cell_types),
        coverage=coverage,
        layers={name: restored(layer) for name, layer in fit.layers.items()},
        tables=fit.tables,
        notes=notes,
        variant=fit.variant,
    )


def _diagnostics(prepared: Prepared, fit: Fit, values: Floats, cell_types: tuple[str, ...]) -> pl.DataFrame:
    count = len(prepared.samples)
    failed = np.isnan(values).all(axis=0)
    partial = (prepared.markers_used[prepared.type_indices] == 0).any(axis=0)
    reasons: list[str | None] = [None] * count
    for column in np.flatnonzero(partial):
        reasons[column] = "types with no marker observed in this sample are null"
    for column in np.flatnonzero(failed):
        reasons[column] = (
            "the method gave no estimate" if prepared.genes_used[column] else "no signature gene was observed"
        )
    for index, reason in fit.failed_samples.items():
        reasons[prepared.sample_indices[index]] = reason
    columns: dict[str, Any] = {
        "sample": prepared.samples,
        "status": pl.Series(["ok", "partial", "failed"]).gather(np.where(failed, 2, partial)),
        "reason": pl.Series(reasons, dtype=pl.String),
        "genes": prepared.genes_used,
    }
    for name, statistic in fit.statistics.items():
        whole = np.full(count, np.nan)
        whole[prepared.sample_indices] = statistic
        columns[name] = pl.Series(whole, nan_to_null=True)
    columns |= {f"markers: {name}": used for name, used in zip(cell_types, prepared.markers_used, strict=True)}
    return pl.DataFrame(columns)
