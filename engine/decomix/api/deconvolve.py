"""One method on one table."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from pydantic import Field

from decomix._core import Context
from decomix.data.load import load_table
from decomix.data.options import TableOptions
from decomix.data.table import Table
from decomix.deconvolution.result import Deconvolution
from decomix.deconvolution.runner import parse_options, run_method, validated
from decomix.deconvolution.treatment import treat
from decomix.errors import InputError, listing
from decomix.methods.base import METHODS, Options
from decomix.signatures.builtin import default_signature
from decomix.signatures.load import load_signature
from decomix.threads import working_in
from decomix.vocabulary import Assay, MissingPolicy


class Settings(Options):
    missing: MissingPolicy
    ratios: Literal["exponentiate"] | None
    seed: int = Field(ge=0, lt=2**64)
    threads: int | None = Field(ge=1, le=1024)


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
    settings = validated(
        Settings, {"missing": missing, "ratios": ratios, "seed": seed, "threads": threads}, "deconvolve"
    )
    context = Context(settings.threads)
    reading = {name: value for name in TableOptions.model_fields if (value := options.pop(name, None)) is not None}
    exact_genes = bool(reading.get("exact_genes"))
    gene_tables = {
        name: _load(options.pop(name), {"exact_genes": exact_genes}, context, need_scale=False)
        for name in chosen.needs.gene_tables
        if options.get(name) is not None
    }
    parsed = parse_options(chosen, options)
    if isinstance(table, Mapping):
        if not table or not set(table) <= set(get_args(Assay)):
            raise InputError(f"a mapping of tables needs assays ({listing(get_args(Assay))}) as its keys")
        loaded = [
            _load(source, _for_assay(reading, assay) | {"assay": assay}, context) for assay, source in table.items()
        ]
    else:
        loaded = [_load(table, reading, context)]
    # In a joint fit, `ratios` concerns only the tables that hold them.
    some_ratios = any(each.scale == "log2-ratio" for each in loaded)
    tables = [
        treat(each, None if some_ratios and each.scale != "log2-ratio" else ratios, missing, context) for each in loaded
    ]
    source = (chosen.default_signature or default_signature(tables[0].assay)) if signature is None else signature
    cells = load_signature(source, exact_genes=exact_genes, reference=chosen.needs.signature == "reference")
    return run_method(
        tables,
        cells,
        chosen,
        parsed,
        seed=settings.seed,
        context=context,
        exact_genes=exact_genes,
        gene_tables=gene_tables,
    )


def _for_assay(reading: dict[str, Any], assay: str) -> dict[str, Any]:
    scale = reading.get("scale")
    return reading | {"scale": scale.get(assay)} if isinstance(scale, Mapping) else reading


def _load(source: Any, reading: dict[str, Any], context: Context, need_scale: bool = True) -> Table:
    with working_in(context):
        return load_table(source, validated(TableOptions, reading, "deconvolve"), need_scale=need_scale)
