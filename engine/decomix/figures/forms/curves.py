"""Forms with two numeric axes: lines and scatter plots."""

import altair as alt
import polars as pl

from decomix.figures.forms.encodings import colour, marker, number, panel_note, part, tooltip, usual_legend, zero_line
from decomix.figures.panels import View, in_panels, lay_out, layered, needs_own_scales
from decomix.figures.plot import FACETS, Plot
from decomix.figures.style import MUTED


def lines(plot: Plot) -> View:
    plot.fit_colours()
    own = needs_own_scales(plot, "y")
    layout = lay_out(plot, least=160, most=280 if plot.data["x"].n_unique() <= 12 else 520, own_axis=45 * own)
    groups = plot.present(*FACETS, "color")
    plot.data = plot.data.drop_nulls("x").sort([*groups, "x"])
    plot.average([*groups, "x"], "y")
    plot.thin(groups, evenly=True)
    height = min(max(layout.width * 3 // 4, 130), 280)
    base = alt.Chart().encode(number(plot, "x", layout.width), number(plot, "y", height))
    series = [alt.Detail(field="color", type="nominal")] if plot.has("color") else []
    size = 40 if plot.data["x"].n_unique() * 12 < layout.width else 8
    line = base.mark_line(strokeWidth=1.8).encode(colour(plot, usual_legend(plot)), *series)
    points = base.mark_point(filled=True, opacity=1, size=size, tooltip=tooltip(plot, "color", "x", "y"))
    view = layered([*zero_line(plot, "y"), line, points.encode(*marker(plot))], height=height)
    own_scales = ("x" if _differ(plot, "x") else "") + ("y" if own else "")
    return in_panels(plot, view, layout, own_scales=own_scales, own_axes="x")


def _differ(plot: Plot, role: str) -> bool:
    """The panels cover different ranges of `role`, as when each varies another quantity."""
    ends = pl.col(role).min().alias("low"), pl.col(role).max().alias("high")
    return plot.has("panel") and plot.data.group_by(plot.present(*FACETS)).agg(ends).n_unique(["low", "high"]) > 1


def scatter(plot: Plot) -> View:
    plot.fit_colours()
    layout = lay_out(plot, least=100, most=380 if plot.panel_count == 1 else 260, margin=45, own_axis=45)
    plot.data = plot.data.drop_nulls(["x", "y"])
    notes = plot.notes_of_panels()
    plot.thin(plot.present(*FACETS, "color"), evenly=False)
    side = layout.width
    crowded = plot.data.height / plot.panel_count > side
    size, opacity = (12, 0.5) if crowded else (32, 0.8)
    plot.combine(dot=plot.data.drop("note", strict=False), note=notes)
    tip = tooltip(plot, "sample", "color", "x", "y")
    points = (
        part(alt.Chart(), "dot")
        .mark_point(filled=True, size=size, opacity=opacity, stroke=MUTED, strokeWidth=0.3, tooltip=tip)
        .encode(number(plot, "x", side), number(plot, "y", side), *marker(plot))
    )
    layers = [_diagonal(plot, side), points] if plot.figure.diagonal else [points]
    layers += panel_note(plot, side)
    return in_panels(plot, layered(layers, height=side), layout, own_scales="xy")


def _diagonal(plot: Plot, side: int) -> alt.Chart:
    """Spanning both ranges, the line also gives the two axes one domain."""
    start = number(plot, "x", side, field="low"), number(plot, "y", side, field="low")
    line: alt.Chart = (
        alt.Chart()
        .mark_rule(color=MUTED, strokeDash=[4, 3])
        .encode(*start, alt.X2(field="high"), alt.Y2(field="high"))
        .transform_aggregate(min_x="min(x)", min_y="min(y)", max_x="max(x)", max_y="max(y)")
        .transform_calculate(low="min(datum.min_x, datum.min_y)", high="max(datum.max_x, datum.max_y)")
    )
    return line
