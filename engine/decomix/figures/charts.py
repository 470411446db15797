"""From a study's `Figure` to Vega-Lite, at the width that it is printed in."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import altair as alt
import polars as pl
from altair.utils.schemapi import debug_mode

from decomix.errors import InputError
from decomix.figures.converter import convert
from decomix.figures.findings import Figure
from decomix.figures.forms import boxes, categories, clustered, curves, intervals, stacks, survival, tiles, volcano
from decomix.figures.panels import View
from decomix.figures.plot import FACETS, Plot, printable
from decomix.figures.style import CONFIG, PAGE_WIDTH, PIXELS_A_MM, wrapped

# Each form's drawing, and the roles that it reads as numbers. Without values in them, there is nothing to draw.
_FORMS: dict[str, tuple[Callable[[Plot], View], tuple[str, ...]]] = {
    "box": (boxes.box, ("y",)),
    "bars": (categories.bars, ("y",)),
    "lines": (curves.lines, ("y", "x")),
    "scatter": (curves.scatter, ("y", "x")),
    "points": (boxes.points, ("y",)),
    "clustered": (clustered.clustered, ("color",)),
    "forest": (intervals.forest, ("x",)),
    "volcano": (volcano.volcano, ("x", "y")),
    "survival": (survival.survival, ("x", "y")),
    "heatmap": (tiles.heatmap, ("color",)),
    "stacked": (stacks.stacked, ("y",)),
    "ranges": (stacks.ranges, ("y",)),
}
_DIGITS = 5
_MOST_FITTINGS = 6
# White pixels at the left and right edges of a picture.
EDGE = 2


@dataclass(frozen=True)
class Drawing:
    plot: Plot
    # Vega-Lite with the rows, which are none where the figure has no values, and without a title.
    view: dict[str, Any]

    @property
    def figure(self) -> Figure:
        return self.plot.figure

    @property
    def rows(self) -> list[dict[str, Any]]:
        return list(self.view["data"]["values"])

    @property
    def caption(self) -> str:
        """With what was thinned, pooled or left out."""
        return " ".join((self.figure.caption, *self.plot.notes)).strip()

    @property
    def titled(self) -> dict[str, Any]:
        """For a picture that stands alone. One without a title is for a paper, which has its own legend."""
        title = wrapped(printable(self.figure.title), 0.7 * self.plot.width, 3)
        subtitle = wrapped(printable(self.caption), min(self.plot.width, 700), 20) if not self.figure.width else []
        view = self.view | {"description": printable(self.caption)}
        return (
            view | {"title": {"text": title if title[1:] else title[0], "subtitle": subtitle}}
            if self.figure.title
            else view
        )

    @cached_property
    def svg(self) -> str:
        return framed(self.titled)

    @property
    def spare(self) -> int:
        """The pixels that the picture leaves of the width that was asked for, or of a page's."""
        wanted = round(self.figure.width * PIXELS_A_MM) if self.figure.width else PAGE_WIDTH
        return wanted - size_of(self.svg)[0]

    @cached_property
    def fitted(self) -> "Drawing":
        """Forms only estimate their labels' widths. This measures the picture, and draws it again until it fits."""
        asked = self.figure.width
        if asked and not self.rows:
            raise InputError("there are no values to draw")
        tried = [self]
        while len(tried) < _MOST_FITTINGS and not 0 <= tried[-1].spare <= (PIXELS_A_MM if asked else PAGE_WIDTH):
            tried.append(draw(self.figure, max(tried[-1].plot.width + tried[-1].spare - 2, 100)))
        best = min(tried, key=lambda each: (each.spare < 0, abs(each.spare)))
        if asked and best.spare < 0:
            least = asked - best.spare / PIXELS_A_MM + 1
            raise InputError(f"this figure does not fit {asked:g} mm; give it about {least:.0f} mm, or show less")
        return best


def picture(spec: dict[str, Any], **changes: Any) -> str:
    """As SVG, in pixels. Nothing is fetched."""
    return str(convert("vegalite_to_svg", json.dumps(spec | changes), allowed_base_urls=[]))


def framed(spec: dict[str, Any]) -> str:
    """The picture as it is saved."""
    svg = picture(spec, padding=EDGE, background="white")
    # Vega numbers gradients and clips on from the last picture's.
    for number, name in enumerate(re.findall(r'<(?:linearGradient|clipPath) id="(\w+)"', svg)):
        svg = svg.replace(f' id="{name}"', f' id="part{number}"').replace(f'="url(#{name})"', f'="url(#part{number})"')
    return svg


def size_of(svg: str) -> list[int]:
    return [round(float(re.findall(f' {side}="([^"]+)"', svg[:400])[0])) for side in ("width", "height")]


def draw(figure: Figure, width: int | None = None) -> Drawing:
    form, numbers = _FORMS[figure.form]
    plot = Plot.of(figure, numbers, width or round(figure.width * PIXELS_A_MM if figure.width else PAGE_WIDTH) - 10)
    empty = plot.data.drop_nulls(numbers).is_empty()
    plot.notes += ["There are no values to draw."] * empty
    # By default Altair checks each object against the schema as it is made. The tests check whole charts instead.
    with debug_mode(False):
        built = alt.LayerChart(layer=[alt.Chart().mark_point()], height=1) if empty else form(plot)
        built.data = alt.NamedData("rows")
    # The rows come last, or Altair would walk them all. Nor is it a top level, where the user's theme would apply.
    spec = built.to_dict(validate=False, context={"top_level": False, "pre_transform": False})
    data = {"values": [] if empty else _rows(plot)}
    return Drawing(plot, {"$schema": alt.SCHEMA_URL, **spec, "config": CONFIG, "data": data})


def _rows(plot: Plot) -> list[dict[str, Any]]:
    rows = plot.data.with_columns(
        pl.col(plot.present(*FACETS)).to_physical(),
        pl.col(pl.Float64).round_sig_figs(_DIGITS),
    )
    if any(column.has_nulls() for column in rows):
        return [{name: value for name, value in row.items() if value is not None} for row in rows.to_dicts()]
    return rows.to_dicts()
