"""`decomix plot` and `decomix panels`."""

import json
from pathlib import Path
from typing import Any, get_args

import click

from decomix.cli.telling import tell
from decomix.errors import InputError
from decomix.model.notes import warning
from decomix.plotting.kinds import Kind

_PAGE_HEIGHT = 247
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("result", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=_FILE, required=True, help="The figure: .pdf, .svg, .png, .html or .json.")
@click.option("--kind", metavar="KIND", default="composition", show_default=True, help=f"{', '.join(get_args(Kind))}.")
@click.option("--types", metavar="A,B", multiple=True, help="The cell types, totals and states, in their order.")
@click.option("--by", metavar="COLUMN", help="The column that groups the samples.  [default: the analysis's]")
@click.option("--groups", metavar="A,B", multiple=True, help="The order of the groups.")
@click.option(
    "--colours", "--colors", metavar="NAME=COLOUR,...", multiple=True, help="Of groups or types: #0072b2, steelblue."
)
@click.option("--width", metavar="89mm", help="The width in print. The figure then has no title or caption.")
@click.option("--brackets", is_flag=True, help="Join pairs of boxes, with the analysis's q-values.")
@click.option("--title", help="A line above the figure.")
def plot(result: Path, output: Path, **choices: Any) -> None:
    """Draw one figure of RESULT: the table that `deconvolve` wrote, or the folder that `analyze` wrote.

    It prints the figure's caption.
    """
    from decomix.figures.converter import converting_apart

    # First, so that Vega starts while the libraries are imported.
    click.get_current_context().with_resource(converting_apart())

    from decomix.figures.charts import draw, size_of
    from decomix.figures.export import check_ending, save_drawing, save_spec
    from decomix.figures.style import PIXELS_A_MM
    from decomix.files import refuse_overwrite
    from decomix.model.validation import amended
    from decomix.plotting.chart import chart_of
    from decomix.plotting.choices import chosen_figure
    from decomix.plotting.options import PlotOptions
    from decomix.plotting.results import drawable, files_of

    check_ending(output)
    options = amended(PlotOptions, None, choices, "plot")
    refuse_overwrite([output], files_of(result))
    found = drawable(result)
    drawing = draw(chosen_figure(found, options))
    if output.suffix.lower() == ".html":
        save_drawing(drawing.fitted, output)
    else:
        save_spec(chart_of(drawing).to_dict(validate=False), output)
    click.echo(drawing.fitted.caption)
    click.echo(f"Wrote {output}.", err=True)
    height = size_of(drawing.fitted.svg)[1] / PIXELS_A_MM
    tall = warning("figure-tall", f"The figure is {height:.0f} mm tall, more than a page; choose fewer with --types.")
    tell([*drawing.figure.warnings, *[tall] * (height > _PAGE_HEIGHT)], verbose=False)


@click.command()
@click.argument("figures", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=_FILE, required=True, help="The figure: .pdf, .svg, .png or .json.")
@click.option("--width", metavar="183mm", default="183mm", show_default=True, help="Of the whole, in print.")
def panels(figures: tuple[Path, ...], output: Path, width: str) -> None:
    """Lay out FIGURES, which `plot` wrote as .json, as lettered panels. They fill each row from the left."""
    from decomix.figures.export import PICTURES, check_ending, save_spec
    from decomix.files import refuse_overwrite
    from decomix.plotting.api import lettered

    check_ending(output, (*PICTURES, ".json"))
    refuse_overwrite([output], figures)
    save_spec(lettered([_spec(path) for path in figures], width), output)
    click.echo(f"Wrote {output}.", err=True)


def _spec(path: Path) -> dict[str, Any]:
    try:
        spec = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        spec = {}
    if "vega-lite" not in str(spec.get("$schema")):
        raise InputError(f"{path}: it is not a figure as Vega-Lite; write one with `decomix plot ... -o NAME.json`")
    return spec
