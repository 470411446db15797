"""Runs a method on prepared arrays, and restores the labels."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from decomix._core import Context
from decomix.data.table import Table
from decomix.deconvolution.prepare import Prepared, prepare
from decomix.deconvolution.result import Deconvolution
from decomix.errors import InputError, listing, unknown_name
from decomix.methods.base import METHODS, Fit, Method, Options
from decomix.signatures.matching import match_genes
from decomix.signatures.signature import Signature
from decomix.vocabulary import Floats

Model = TypeVar("Model", bound=BaseModel)


def parse_options(method: Method, given: Mapping[str, Any]) -> Options:
    return validated(method.options, given, method.name)


def validated(model: type[Model], given: Mapping[str, Any], owner: str) -> Model:
    """Keyword arguments as a model, or one message with everything that is wrong with them."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = [
            unknown_name("option", str(problem["loc"][0]), model.model_fields)
            if problem["type"] == "extra_forbidden"
            else ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()
        ]
        raise InputError(f"{owner}: {'; '.join(problems)}") from None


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

    def run_another(name: str, given: Mapping[str, Any]) -> Deconvolution:
        other, its_options = METHODS[name], parse_options(METHODS[name], given)
        return run_method(matched, signature, other, its_options, seed=seed, context=context, exact_genes=True)

    prepared = prepare(matched, signature, method, gene_tables or {}, run_another, seed, context)
    fit = method.solve(prepared.problem, options)
    notes = tuple(note for table in matched for note in table.notes) + signature.notes + prepared.notes + fit.notes
    if signature.values == "standardised" and prepared.problem.profiles is not None:
        notes += (f"{signature.name} holds standardised values, not abundances, so {method.name} fits it badly.",)
    return _labelled(prepared, fit, signature, method, notes)


def _labelled(
    prepared: Prepared, fit: Fit, signature: Signature, method: Method, notes: tuple[str, ...]
) -> Deconvolution:
    known, columns = len(signature.cell_types), prepared.sample_indices
    cell_types = signature.cell_types + fit.extra_types
    if len(set(cell_types)) < len(cell_types):
        raise InputError(f"{method.name} adds {listing(fit.extra_types)}, which {signature.name} must not have too")
    rows = np.concatenate([prepared.type_indices, known + np.arange(len(fit.extra_types))])
    unsupported = prepared.evidence.observed == 0
    failed = {int(columns[column]): reason for column, reason in fit.failed_samples.items()}

    def restored(values: Floats, what: str) -> Floats:
        if np.shape(values) != (len(rows), len(columns)):
            raise TypeError(
                f"{method.name} gave {what} of shape {np.shape(values)}; "
                f"cell types x samples is {(len(rows), len(columns))}"
            )
        whole = np.full((len(cell_types), len(prepared.samples)), np.nan, order="F")
        whole[np.ix_(rows, columns) if prepared.left_out else rows] = values
        whole[np.isinf(whole)] = np.nan
        whole[:known][unsupported] = np.nan
        whole[:, list(failed)] = np.nan
        return whole

    def by_sample(statistic: Floats) -> Floats:
        whole = np.full(len(prepared.samples), np.nan)
        whole[columns] = statistic
        return whole

    return Deconvolution(
        method=method.name,
        signature=signature.name,
        kind=fit.kind or method.returns,
        cell_types=cell_types,
        samples=prepared.samples,
        values=restored(fit.estimates, "estimates"),
        evidence=prepared.evidence,
        statistics={name: by_sample(statistic) for name, statistic in fit.statistics.items()},
        failed_samples={**prepared.left_out, **failed},
        failed_types={int(rows[row]): reason for row, reason in fit.failed_types.items()},
        layers={name: restored(layer, name) for name, layer in fit.layers.items()},
        tables=fit.tables,
        notes=notes,
        variant=fit.variant,
    )
