from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decomix.cli.common import seed_option, setting, threads_option
from decomix.cli.table_options import table_options
from decomix.errors import listing

if TYPE_CHECKING:
    from decomix.deconvolution.result import Deconvolution


@click.command("deconvolve")
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The estimates, as TSV."
)
@click.option("--method", default="logmix", show_default=True, help="See `decomix methods`.")
@click.option("--signature", metavar="NAME|FILE", help="See `decomix signature list`.  [default: by method and assay]")
@table_options
@click.option(
    "--missing",
    default="omit",
    show_default=True,
    type=click.Choice(["omit", "zero", "minimum", "mean", "knn", "drop"], case_sensitive=False),
    help="What to do with missing values.",
)
@click.option(
    "--ratios", type=click.Choice(["exponentiate"], case_sensitive=False), help="Treat 2^ratio as an abundance."
)
@click.option("--set", "settings", metavar="OPTION=VALUE", multiple=True, help="An option of the method; repeatable.")
@click.option(
    "--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the composition: .svg, .png or .html."
)
@seed_option
@threads_option
def command(table: Path, output: Path, settings: tuple[str, ...], figure: Path | None, **arguments: Any) -> None:
    """Estimate the cell types in each sample of TABLE.

    Diagnostics and further outputs go in files beside the estimates.
    """
    from decomix.api.deconvolve import deconvolve
    from decomix.api.estimate_files import write_estimates
    from decomix.data.writing import refuse_overwrite

    if figure is not None:
        from decomix.report.export import check_ending

        check_ending(figure)
    arguments |= dict(map(setting, settings))
    inputs = [table, *arguments.values()]
    refuse_overwrite([output, *([figure] if figure else [])], inputs)
    result = deconvolve(table, **arguments)
    write_estimates(result, output, inputs)
    if figure is not None:
        from decomix.report.export import save_figure
        from decomix.studies.deconvolve import composition

        save_figure(composition(result, f"{table.name}: {result.method} with {result.signature}"), figure)
    _tell(result, output)
    if (result.diagnostics["status"] == "failed").all():
        raise SystemExit(1)


def _tell(result: "Deconvolution", output: Path) -> None:
    for note in result.notes:
        click.echo(note, err=True)
    # The notes have named the types without markers.
    for frame, column in ((result.coverage.remove(measured=0), "cell_type"), (result.diagnostics, "sample")):
        for reason, names in frame.drop_nulls("reason").group_by("reason", maintain_order=True).agg(column).iter_rows():
            click.echo(f"{listing(names)}: {reason}.", err=True)
    method = f"{result.method} ({result.variant})" if result.variant else result.method
    size = f"{len(result.cell_types)} cell types in {len(result.samples):,} samples"
    click.echo(f"Wrote {output}: {result.kind}s of {size}, by {method} with {result.signature}.", err=True)
