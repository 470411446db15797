"""Effects with their intervals: a forest plot."""

import altair as alt
import polars as pl

from decomix.figures.forms.encodings import band, colour, guide, tooltip
from decomix.figures.panels import View, in_panels, lay_out, layered
from decomix.figures.plot import Plot
from decomix.figures.style import INK, LINE, MUTED, text_width, wrapped

_MOST_ROWS = 100
_RATIOS = (0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10, 100)


def forest(plot: Plot) -> View:
    plot.keep("y", _MOST_ROWS)
    plot.data = plot.data.with_columns(color=pl.col("y"))
    plot.titles["color"] = plot.titles["y"]
    lines = {note: wrapped(note, plot.label_width("note"), 3) for note in plot.names("note")}
    step = LINE * max(map(len, lines.values()), default=1) + 5
    words = text_width(line for note in lines.values() for line in note) + 10
    layout = lay_out(plot, least=200, most=360, margin=plot.label_width("y"), own_axis=words)
    ratios = plot.figure.axis == "log"
    scale = alt.Scale(type="log" if ratios else "linear", nice=False, padding=8)
    axis = alt.Axis(
        title=wrapped(plot.titles["x"], layout.width + 60, 2), format=".3~g", grid=False, labelOverlap=True, tickCount=6
    )
    axis.labelExpr = "format(datum.value, '.3~g')"
    if ratios and plot.data.select(pl.col("upper").max() > 4 * pl.col("lower").min()).item():
        axis.values = _RATIOS
        axis.tickCount = len(_RATIOS)
    rows = band(plot, "y", "y", step)
    rows["axis"].title = None

    def at(field: str) -> alt.X:
        return alt.X(field=field, type="quantitative", scale=scale, axis=axis)

    valued = alt.Chart().transform_filter("isValid(datum.x)")
    tip = tooltip(plot, "y", "x", lower="from", upper="to")
    layers = [
        guide("x", int(ratios), color=MUTED, strokeDash=[3, 3]),
        valued.mark_rule(color=INK, strokeWidth=1).encode(rows, at("lower"), alt.X2(field="upper")),
        valued.mark_circle(size=80, opacity=1, stroke=INK, strokeWidth=0.6, tooltip=tip).encode(
            rows, at("x"), colour(plot)
        ),
    ]
    if plot.has("note"):
        notes = {note: "\n".join(parts) for note, parts in lines.items()}
        plot.data = plot.data.with_columns(pl.col("note").cast(pl.String).replace(notes))
        raised = alt.ExprRef(f"{LINE / 2} * (1 - length(split(datum.note, '\\n')))")
        text = alt.Chart().mark_text(x=layout.width + 8, dy=raised, align="left")
        layers.append(text.encode(rows, alt.Text(field="note", type="nominal")))
    return in_panels(plot, layered(layers, height=step * plot.count("y")), layout, own_axes="x")
