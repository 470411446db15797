"""From a study's `Figure` to Vega-Lite, and to Altair.

The page needs only the JSON, so it is built as plain data: importing Altair takes longer than writing a whole report.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from decomix.report.forms import categories, curves, tiles
from decomix.report.plot import FACETS, Plot, Spec, printable
from decomix.report.style import CONFIG
from decomix.studies.findings import Figure

if TYPE_CHECKING:
    import altair as alt

# Each form's drawing, and the roles that it reads as numbers. Without a value in the first, there is nothing to draw.
_FORMS: dict[str, tuple[Callable[[Plot], Spec], tuple[str, ...]]] = {
    "box": (categories.box, ("y",)),
    "bars": (categories.bars, ("y",)),
    "interval": (categories.interval, ("x", "lower", "upper")),
    "lines": (curves.lines, ("y", "x")),
    "scatter": (curves.scatter, ("y", "x")),
    "density": (curves.density, ("x",)),
    "heatmap": (tiles.heatmap, ("color",)),
    "stacked": (tiles.stacked, ("y",)),
}
_SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
_DIGITS = 5


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    # Vega-Lite, without a title. None where the figure has no values.
    view: Spec | None
    # What was thinned, pooled or left out.
    notes: tuple[str, ...]

    @property
    def caption(self) -> str:
        return " ".join((self.figure.caption, *self.notes)).strip()

    def titled(self) -> Spec:
        """Vega-Lite that stands alone: the title and caption are part of the picture."""
        blank = {"$schema": _SCHEMA, "config": CONFIG, "data": {"values": []}, "mark": "point", "height": 1}
        subtitle = [printable(line) for line in textwrap.wrap(self.caption, 120)]
        return (self.view or blank) | {"title": {"text": printable(self.figure.title), "subtitle": subtitle}}


def draw(figure: Figure) -> Drawing:
    form, numbers = _FORMS[figure.form]
    plot = Plot.of(figure, numbers)
    if plot.data.drop_nulls([role for role in numbers if role not in ("lower", "upper")]).is_empty():
        return Drawing(figure, None, ("There are no values to draw.",))
    view = form(plot)
    rows = plot.data.with_columns(
        pl.col(plot.present(*FACETS)).to_physical(),
        pl.col(pl.Float64).round_sig_figs(_DIGITS),
        pl.col(pl.List(pl.Float64)).list.eval(pl.element().round_sig_figs(_DIGITS - 1)),
    )
    values = rows.to_dicts()
    if any(column.has_nulls() for column in rows):
        values = [{name: value for name, value in row.items() if value is not None} for row in values]
    whole = {"$schema": _SCHEMA, "description": printable(figure.title), "config": CONFIG, **view}
    return Drawing(figure, whole | {"data": {"values": values}}, tuple(plot.notes))


def chart(figure: Figure) -> "alt.Chart | alt.LayerChart | alt.FacetChart":
    """The figure as an Altair chart, to show in a notebook, change or save."""
    import altair as alt

    spec = draw(figure).titled()
    # Altair would check each row against the schema, many times over.
    rows = spec.pop("data")["values"]
    kind = alt.FacetChart if "facet" in spec else alt.LayerChart if "layer" in spec else alt.Chart
    built = kind.from_dict(spec | {"data": {"name": "figure"}}, validate=False)
    built.datasets = {"figure": rows}
    return built
