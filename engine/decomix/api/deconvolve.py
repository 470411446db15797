"""One method on one table."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

from decomix._core import Context
from decomix.data.load import load_table
from decomix.data.options import TableOptions
from decomix.data.table import Table
from decomix.deconvolution.result import Deconvolution
from decomix.deconvolution.runner import parse_options, run_method
from decomix.deconvolution.treatment import treat
from decomix.errors import InputError
from decomix.methods.base import METHODS
from decomix.signatures.load import load_signature
from decomix.vocabulary import MissingPolicy


def deconvolve(
    table: Any,
    method: str = "logmix",
    signature: Any = None,
    *,
    missing: MissingPolicy = "omit",
    ratios: Literal["exponentiate"] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Any,
) -> Deconvolution:
    """Estimate the cell types in each sample.

    `table` and `signature` are each a path, a polars frame (genes in the first column), a pandas frame (genes in
    the index) or an AnnData; `signature` may also be a name. Further keywords describe the table (`assay`, `scale`,
    `exact_genes`, ...) or are options of the method.

    For a joint fit, `table` maps each assay to its table, and `scale` may map each assay to its scale.
    """
    chosen = METHODS[method]
    reading = {name: value for name in TableOptions.model_fields if (value := options.pop(name, None)) is not None}
    exact_genes = bool(reading.get("exact_genes"))
    gene_tables = {
        name: _load(options.pop(name), {"exact_genes": exact_genes}, need_scale=False)
        for name in chosen.needs.gene_tables
        if options.get(name) is not None
    }
    parsed = parse_options(chosen, options)
    context = Context(threads)
    if isinstance(table, Mapping):
        loaded = [_load(source, {"assay": assay} | _for_assay(reading, assay)) for assay, source in table.items()]
    else:
        loaded = [_load(table, reading)]
    tables = [treat(each, ratios, missing, context) for each in loaded]
    source = chosen.default_signature if signature is None else signature
    cells = load_signature(source, exact_genes=exact_genes, reference=chosen.needs.signature == "reference")
    return run_method(
        tables, cells, chosen, parsed, seed=seed, context=context, exact_genes=exact_genes, gene_tables=gene_tables
    )


def _for_assay(reading: dict[str, Any], assay: str) -> dict[str, Any]:
    scale = reading.get("scale")
    return reading | {"scale": scale.get(assay)} if isinstance(scale, Mapping) else reading


def _load(source: Any, reading: dict[str, Any], need_scale: bool = True) -> Table:
    try:
        options = TableOptions.model_validate(reading)
    except ValidationError as error:
        raise InputError(str(error)) from None
    return load_table(source, options, need_scale=need_scale)
