"""`decomix deconvolve`, and the flags of an estimation, which `analyze` takes too."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decomix.cli.flags import ModelCommand, flag, flags_of, seed_option, set_option, threads_option, verbose_option
from decomix.cli.telling import notes_on_estimates, tell
from decomix.errors import InputError

if TYPE_CHECKING:
    from decomix.model.request import Request


def estimation_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """With `estimation_flags`, all that `request` takes; and `--threads` and `--verbose`."""
    options = (
        click.option("--method", default="logmix", show_default=True, help="See `decomix methods`."),
        click.option(
            "--signature", metavar="NAME|FILE", help="See `decomix signature list`.  [default: by method and assay]"
        ),
        set_option,
        click.option(
            "--rna",
            type=click.Path(path_type=Path),
            help="The samples' RNA, to fit jointly with TABLE's protein. A flag that describes one file is TABLE's, "
            "and has a twin for this one, such as --rna-zeros.",
        ),
        seed_option,
        threads_option,
        verbose_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def estimation_flags() -> list[click.Option]:
    from decomix.model.options import TableOptions, Treatment
    from decomix.references.build.options import BuildOptions

    fields = TableOptions.model_fields
    return [
        *flags_of(TableOptions),
        *flags_of(Treatment),
        flag("signature_scale", fields["scale"], "The scale of a signature matrix's values."),
        flag("parent", BuildOptions.model_fields["parent"]),
        flag("rna_scale", fields["scale"], "The scale of the RNA table's values."),
        *(flag(f"rna_{name}", fields[name], hidden=True) for name in TableOptions.of_one_file() if name != "scale"),
    ]


@click.command(cls=ModelCommand, flags=estimation_flags)
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The estimates: .tsv, .csv, .xlsx or .parquet.",
)
@estimation_options
@click.option(
    "--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the composition: .svg, .pdf, .png or .html."
)
def deconvolve(
    table: Path, output: Path, figure: Path | None, threads: int | None, verbose: bool, **arguments: Any
) -> None:
    """Estimate the cell types in each sample of TABLE.

    Diagnostics and further outputs go in files beside the estimates.
    """
    from decomix.estimation.files import write_estimates
    from decomix.estimation.route import estimate
    from decomix.files import refuse_overwrite
    from decomix.model.composition import uncertainty
    from decomix.model.table import counted
    from decomix.references.catalogue import find_named

    if figure is not None:
        from decomix.figures.converter import converting_apart
        from decomix.threads import limited_to

        # First, so that Vega starts while the estimates are made.
        with limited_to(threads):
            click.get_current_context().with_resource(converting_apart(figure.suffix not in (".html", ".json")))

        from decomix.figures.export import check_ending

        check_ending(figure)
    inputs = [table, *arguments.values(), *(arguments["sample_sheet"] or ()), *arguments["options"].values()]
    if (signature := arguments["signature"]) and not find_named(signature):
        from decomix.data.cells.tenx import cell_files

        inputs += cell_files(Path(signature).expanduser())
    refuse_overwrite([output, *([figure] if figure else [])], inputs)
    result = estimate(request(table, **arguments), threads=threads)
    on_files = write_estimates(result, output, inputs)
    if figure is not None:
        from decomix.figures.charts import draw
        from decomix.figures.composition import composition
        from decomix.figures.export import save_drawing

        save_drawing(draw(composition(result, f"{table.name}: {result.method} with {result.signature}")), figure)
    method = f"{result.method} ({result.variant})" if result.variant else result.method
    size = f"{len(result.cell_types)} cell types in {counted(len(result.samples), 'sample')}"
    click.echo(f"Wrote {output}: {result.meaning}, for {size}, by {method} with {result.signature}.", err=True)
    if sentence := uncertainty(result):
        click.echo(sentence, err=True)
    tell([*notes_on_estimates(result), *on_files], verbose)
    if (result.diagnostics["status"] == "failed").all():
        raise InputError(f"{table}: no sample could be estimated")


def request(
    table: Path,
    *,
    rna: Path | None,
    method: str,
    options: dict[str, Any],
    signature: str | None,
    signature_scale: str | None,
    parent: dict[str, str] | None,
    seed: int,
    **reading: Any,
) -> "Request":
    """The flags as the arguments of the builder, where `--rna` and the flags named after it make mappings by assay."""
    from decomix.model.options import TableOptions
    from decomix.model.request import Tables, build_request

    of_rna = {name: reading.pop(f"rna_{name}") for name in TableOptions.of_one_file()}
    tables: Tables = table
    if rna is not None:
        assay = reading.pop("assay") or "protein"
        if assay == "rna":
            raise InputError("--rna gives the RNA of a joint fit, so TABLE cannot have the assay rna too")
        tables = {assay: table, "rna": rna}
        reading |= {name: {assay: reading[name], "rna": value} for name, value in of_rna.items()}
    elif stray := [name.replace("_", "-") for name, value in of_rna.items() if value is not None]:
        raise InputError(f"--rna-{stray[0]} describes the table in --rna; for TABLE it is --{stray[0]}")
    of_signature = {"reference": signature, "reference_scale": signature_scale, "parent": parent}
    return build_request(tables, reading, method=method, options=options, seed=seed, **of_signature)
