"""Values by category: bars, and the slots of box plots. They lie down, so that their labels have room."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from decomix.figures.forms.encodings import band, colour, number, tooltip, usual_legend, zero_line
from decomix.figures.panels import Layout, View, in_panels, lay_out, layered, needs_own_scales
from decomix.figures.plot import FACETS, MOST_PANELS, Plot
from decomix.figures.style import MUTED, TEXT

_MOST_CATEGORIES = 150
_MOST_MARKS = 6000
# From this height, the axis of the values stands where the reader arrives.
_TALL = 700
# The part of a category's band that its marks take.
_FILL = 0.8


@dataclass(frozen=True)
class Slots:
    """Where the marks go: one slot a category and colour."""

    plot: Plot
    layout: Layout
    dodged: bool
    height: int
    # Of one slot, in pixels.
    thickness: float
    own_scales: bool

    @classmethod
    def of(cls, plot: Plot) -> "Slots":
        plot.fit_colours()
        dodged = plot.has("color") and not plot.determines(plot.present(*FACETS, "x"), "color")
        group = plot.count("color") if dodged else 1
        plot.keep("x", min(max(_MOST_MARKS // (group * min(plot.panel_count, MOST_PANELS)), 12), _MOST_CATEGORIES))
        own_scales = needs_own_scales(plot, "y", zero=plot.figure.form == "bars")
        layout = lay_out(plot, least=130, most=520, margin=plot.label_width("x") + 30)
        step = TEXT * group + 8
        return cls(plot, layout, dodged, step * plot.count("x"), step * _FILL / group, own_scales)

    @property
    def keys(self) -> list[str]:
        return self.plot.present(*FACETS, "x", "color")

    def layer(self, mark: alt.Chart, start: str, end: str | None = None, *, coloured: bool = True) -> alt.Chart:
        """A mark at the field `start`, or from there to `end`."""
        position = number(
            self.plot, "x", self.layout.width, field=start, role="y", zero=self.plot.figure.form == "bars"
        )
        if self.height > _TALL:
            position["axis"].orient = "top"
        more = [
            *([alt.X2(field=end)] if end else []),
            *([colour(self.plot, usual_legend(self.plot))] if coloured else []),
        ]
        valued = " && ".join(f"isValid(datum.{field})" for field in (start, end) if field)
        return mark.encode(*self._place(), position, *more).transform_filter(valued)

    def _place(self) -> list[Any]:
        place = band(self.plot, "y", "x", self.height / self.plot.count("x"))
        place["scale"].paddingInner = 1 - _FILL
        place["scale"].paddingOuter = (1 - _FILL) / 2
        offset = alt.YOffset(field="color", type="nominal", scale=alt.Scale(domain=self.plot.names("color")))
        return [place, offset] if self.dodged else [place]

    def chart(self, layers: list[alt.Chart], *values: str) -> View:
        """The layers in their panels. A slot with none of `values` says so, as a gap could pass for zero."""
        if self.plot.data.select(pl.all_horizontal(pl.col(*values).is_null()).any()).item():
            absent = alt.Chart().mark_text(text="n/a", color=MUTED, x=3, align="left").encode(*self._place())
            layers = [*layers, absent.transform_filter(" && ".join(f"!isValid(datum.{value})" for value in values))]
        view = layered(zero_line(self.plot, "x") + layers, height=self.height)
        return in_panels(self.plot, view, self.layout, own_scales="x" * self.own_scales, own_axes="x")


def bars(plot: Plot) -> View:
    slots = Slots.of(plot)
    plot.average(slots.keys, "y")
    size = slots.thickness * 0.92
    tip = tooltip(plot, "x", "color", "y")
    bar = alt.Chart().mark_bar(size=size, tooltip=tip)
    # The cap keeps a bar of zero visible.
    cap = alt.Chart().mark_tick(size=size, thickness=1.5, opacity=1, tooltip=tip)
    return slots.chart([slots.layer(bar, "y"), slots.layer(cap, "y")], "y")
