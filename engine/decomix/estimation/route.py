"""`estimate`, which the command line, the Python functions and a spec's jobs all call."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from decomix._core import digests
from decomix.data.load import load_gene_values, load_table
from decomix.errors import InputError, NotApplicable
from decomix.estimates import Estimates
from decomix.estimation.default import signature_for
from decomix.estimation.fit_checks import doubted
from decomix.estimation.labelling import labelled
from decomix.estimation.prepare import prepare
from decomix.estimation.provenance import provenance, values_hash
from decomix.estimation.treatment import treated
from decomix.inference.signature import on_linear_scale
from decomix.inference.table import infer
from decomix.methods.base import METHODS, Combination, Method, Options
from decomix.model.dataset import Dataset
from decomix.model.names import positions
from decomix.model.notes import Note, by_level, guess, info, warning
from decomix.model.reference import Reference
from decomix.model.request import Input, Request
from decomix.model.table import Table
from decomix.model.validation import validated
from decomix.model.vocabulary import Indices
from decomix.progress import step
from decomix.references.catalogue import SIGNATURES
from decomix.references.load import find_reference
from decomix.references.matching import match_genes
from decomix.sheets.opening import as_path, container
from decomix.threads import current_context, limited_to

if TYPE_CHECKING:
    from decomix.estimation.large import LargeTable


def estimate(request: Request, *, threads: int | None = None, plugin: Method | Combination | None = None) -> Estimates:
    """Read the tables, find the reference, run the method and label its answer.

    Args:
        request: The dataset, reference, method, options and seed.
        threads: All cores by default. The result does not depend on it.
        plugin: The method itself, where it is not registered under the request's name for it.

    Raises:
        InputError: The input is bad. It is a `NotApplicable` if the input is sound but this method cannot use it.
    """
    return estimate_with_inputs(request, threads, plugin, every_gene=False)[0]


@step("Preparing")
def estimate_with_inputs(
    request: Request, threads: int | None = None, plugin: Method | Combination | None = None, *, every_gene: bool = True
) -> tuple[Estimates, list[Table], Reference]:
    """Also the tables as they were read, with no gap filled, and the reference."""
    method = plugin or METHODS[request.method]
    options = parse_options(method, request.options)
    with limited_to(threads):
        given = request.dataset
        if isinstance(given, Dataset):
            dataset = replace(given, tables=tuple(map(infer, given.tables)))
            read = list(dataset.tables)
        elif not every_gene and (found := _of_large_table(request, given, method, options)):
            return found[0], [], found[1]
        else:
            request, read, dataset = _read(request)
        result, reference = _estimated(request, dataset, method, options)
        return result, read, reference


def _of_large_table(
    request: Request, inputs: tuple[Input, ...], method: Method | Combination, options: Options
) -> tuple[Estimates, Reference] | None:
    """None unless the table is large, and need not be held whole."""
    if len(inputs) != 1 or not isinstance(method, Method):
        return None
    if (path := as_path(inputs[0].source)) is None or container(path) != "parquet":
        return None
    from decomix.estimation.large import NotInParts, large_table

    if (large := large_table(path, request, inputs[0], method, _is_exact(request))) is None:
        return None
    dataset = Dataset((large.outline,))
    # Only all the samples together can say for certain what is wrong.
    with suppress(NotInParts, InputError):
        return _estimated(request, dataset, method, options, large)
    return _estimated(request, dataset, method, options) if large.outline_suffices else None


def _is_exact(request: Request) -> bool:
    given = request.dataset
    return request.exact_genes or (not isinstance(given, Dataset) and all(each.exact_genes for each in given))


def _estimated(
    request: Request,
    dataset: Dataset,
    method: Method | Combination,
    options: Options,
    large: "LargeTable | None" = None,
) -> tuple[Estimates, Reference]:
    """With `large`, the dataset is its outline."""
    exact = _is_exact(request)
    # What comes ready with a Dataset had its genes named when it was read.
    ready = isinstance(request.dataset, Dataset)
    reference = request.reference
    if reference is None:
        reference = signature_for(dataset, method.default_signature, exact)
    if not (ready and isinstance(reference, Reference)):
        reference = find_reference(
            reference, exact_genes=exact, genome=needs_genome(method, options), scale=request.reference_scale
        )
    reference = reference.with_parents(request.parent)
    gene_tables = {
        name: load_gene_values(source, exact_genes=exact or ready)
        for name in method.needs.gene_tables
        if (source := request.options.get(name)) is not None
    }
    tables = [match_genes(table, reference, exact) for table in ([next(large.parts())] if large else dataset.tables)]
    reference = on_linear_scale(reference, tables[0])
    result = _solved(tables, reference, method, options, gene_tables, request.seed, large)
    notes = by_level([*result.notes, *_on_signature(method, reference, request)])
    return replace(result, notes=notes, provenance=provenance(request, dataset, reference, options, result)), reference


def read_tables(request: Request) -> list[Table]:
    """The request's tables, with no gap filled, where no method is to run."""
    return list(map(infer, request.dataset.tables)) if isinstance(request.dataset, Dataset) else _read(request)[1]


def estimate_from_genes(request: Request, reference: Reference, table: Table, genes: Indices) -> Estimates:
    """Again, where the main `table`, as `estimate_with_inputs` gave it, has only these of its rows."""
    main, *others = (request.dataset if isinstance(request.dataset, Dataset) else _read(request)[2]).tables
    kept = np.flatnonzero(positions(main.genes, table.genes.gather(genes)) >= 0)
    dataset = Dataset((main.take_genes(kept), *others))
    return estimate(request.model_copy(update={"dataset": dataset, "reference": reference}))


def parse_options(method: Method | Combination, given: Mapping[str, Any]) -> Options:
    """The method's options, without those that are tables."""
    plain = {name: value for name, value in given.items() if name not in method.needs.gene_tables}
    return validated(method.options, plain, method.name)


def needs_genome(method: Method | Combination, options: Options) -> bool:
    """Whether the reference must come with its whole-genome profiles."""
    members = [METHODS[name] for name in method.members(options)] if isinstance(method, Combination) else [method]
    return any(member.needs.genome for member in members)


def _on_signature(method: Method | Combination, reference: Reference, request: Request) -> list[Note]:
    """A published method with a signature of ours is not what papers mean by its name."""
    named = SIGNATURES.get(reference.catalogue_name or "")
    if not (method.published_with and named and named.built_in):
        return []
    sentence = (
        f"{method.name} was published with {method.published_with}. This run used the built-in {named.name}; "
        "`signature` names another."
    )
    return [(guess if request.reference is None else info)("signature-not-the-authors", sentence)]


def _read(request: Request) -> tuple[Request, list[Table], Dataset]:
    """The request with its tables in the order of the fit, those tables as they were read, and as they were treated."""
    inputs = () if isinstance(request.dataset, Dataset) else request.dataset
    if not inputs:
        raise InputError("a request needs at least one table")
    tables = [load_table(each.source, each.reading(), exact_genes=request.exact_genes or None) for each in inputs]
    ready = treated(tables, inputs)
    dataset = Dataset(ready)
    order = [ready.index(table) for table in dataset.tables]
    request = request.model_copy(update={"dataset": tuple(inputs[index] for index in order)})
    return request, [tables[index] for index in order], dataset


def _solved(
    tables: list[Table],
    reference: Reference,
    method: Method | Combination,
    options: Options,
    gene_tables: Mapping[str, Table],
    seed: int,
    large: "LargeTable | None" = None,
) -> Estimates:
    if isinstance(method, Method):
        method = replace(method, needs=method.needs_with(options)) if method.needs_with else method
        adapted = method.adapt(reference, options) if method.adapt else reference
        prepared = prepare(tables, adapted, method, gene_tables, seed, current_context())
        if large is not None:
            return large.estimated(reference, prepared, method, options)
        problem = prepared.problem
        with step(f"Fitting {method.name}", problem.context.progress):
            result = labelled(prepared, *doubted(problem, method.solve(problem, options), method), method)
        values = digests(problem.y, problem.context)
        return replace(result, provenance={"values_sha256": values_hash(problem, problem.samples, values)})
    results = []
    refusals = []
    for member in (METHODS[name] for name in method.members(options)):
        try:
            results.append(_solved(tables, reference, member, member.options(), {}, seed))
        except NotApplicable as reason:
            refusals.append(warning("ensemble-member-left-out", f"The {method.name} left out {member.name}: {reason}."))
    try:
        combined = method.combine(results)
    except NotApplicable as reason:
        raise NotApplicable(" ".join([f"{reason}.", *refusals]).removesuffix(".")) from None
    record = {**results[0].provenance, "members": [result.method for result in results]}
    return replace(combined, notes=(*combined.notes, *refusals), provenance=record)
