"""Each sample's composition, by group: stacked bars with the immune part enlarged, and estimates with intervals."""

from functools import partial

import altair as alt
import polars as pl

from decomix.errors import listing
from decomix.figures.forms.encodings import at_pixel, colour, legend, part, tooltip
from decomix.figures.forms.strip import Strip
from decomix.figures.panels import View, layered
from decomix.figures.plot import FACETS, Plot, category
from decomix.figures.style import INK, MUTED, wrapped

_MOST_TYPES = 24
# The immune part is drawn again where it is less than this on average.
_ENLARGED_BELOW = 0.7
_MARGIN = 66
_RANGE_HEIGHT = 76


def stacked(plot: Plot) -> View:
    _drop_absent_types(plot)
    spans = plot.data.drop_nulls("lower") if plot.has("lower") else plot.data.clear()
    _pool_rare_types(plot)
    immune = [name for name in plot.names("color") if name in plot.figure.immune]
    if not plot.is_ordered("color"):
        # The immune cells stand on the axis, where their total can be read.
        plot.select("color", immune + [name for name in plot.names("color")[::-1] if name not in immune])
    plot.average(plot.present("panel", "x", "color"), "y")
    y = pl.col("y")
    is_immune = pl.col("color").is_in(immune)
    enlarged = len(immune) > 1 and plot.data.select(y.filter(is_immune).sum() / y.sum()).item() < _ENLARGED_BELOW
    strip = _sorted(plot, immune if enlarged else _by_abundance(plot)[:1])
    bars = plot.data.join(strip.places, on=plot.present("panel", "x")).drop_nulls("y").sort("left", "color")
    of_immune = pl.when(is_immune).then(y.filter(is_immune).sum().over("left"))
    bars = bars.with_columns(top=y.cum_sum().over("left"), immune=of_immune)
    key = legend(plot, "color", strip.room, orient="bottom", symbolType="square", values=plot.names("color")[::-1])

    def view(height: int, title: str, of: str, highest: float) -> alt.LayerChart:
        axis = alt.Axis(title=wrapped(title, height, 2), format=".3~%", tickCount=height // 40, grid=False, offset=3)
        # Without an overlap, the page shows through between thin bars that are not whole pixels wide.
        right = f"datum.left + {strip.step * 0.88 if strip.step >= 6 else strip.step + 0.5}"
        drawn = (
            part(alt.Chart().mark_rect(tooltip=tooltip(plot, "x", "color", "y")), "bar")
            .transform_filter(f"{of} > 0")
            .transform_calculate(bottom=f"(datum.top - datum.y) / {of}", end=f"datum.top / {of}", right=right)
            .encode(at_pixel("x", "left"), alt.X2(field="right"), alt.Y2(field="bottom"))
            .encode(
                alt.Y(field="end", type="quantitative", scale=alt.Scale(domain=[0, highest], nice=False), axis=axis)
            )
            .encode(colour(plot, key))
        )
        return layered([drawn], width=strip.width, height=height)

    views = [view(180, plot.titles["y"], "1", bars.select(pl.col("top").max()).item() or 1)]
    if enlarged:
        plot.notes.append("The immune part is enlarged beneath.")
        views.append(view(100, "part of the immune cells", "datum.immune", 1))
    return _above_each_other(plot, strip, views, spans, bar=bars)


def ranges(plot: Plot) -> View:
    _drop_absent_types(plot)
    plot.keep("color", _MOST_TYPES)
    return _above_each_other(plot, _sorted(plot, plot.names("color")[:1]), [], plot.data.drop_nulls("y"))


def _sorted(plot: Plot, types: list[str]) -> Strip:
    weight = pl.col("y").filter(pl.col("color").is_in(types)).sum()
    order = plot.data.group_by(plot.present("panel", "x"), maintain_order=True).agg(weight)
    if order.height > 12:
        order = order.sort("y", descending=True, maintain_order=True)
        plot.notes.append(f"Sorted by {'immune cells' if len(types) > 1 else types[0]}.")
    return Strip.of(plot, order.drop("y"), margin=_MARGIN, marks=plot.count("color") + 1)


def _above_each_other(
    plot: Plot, strip: Strip, views: list[alt.LayerChart], spans: pl.DataFrame, **parts: pl.DataFrame
) -> View:
    """The views, and then one for each type in `spans`, between the strip's headings and its names."""
    spans = spans.join(strip.places, on=plot.present("panel", "x")).sort("color", "left")
    spans = spans.with_columns(middle=pl.col("left") + strip.step / 2, index=pl.col("color").rle_id())
    parts_of_whole = plot.figure.axis == "percent"
    for index, name in enumerate(spans["color"].unique(maintain_order=True)):
        title = wrapped(name, _RANGE_HEIGHT, 2)
        axis = alt.Axis(title=title, format=".3~%" if parts_of_whole else ".3~g", tickCount=3, offset=3)
        base = part(alt.Chart(), "span").transform_filter(f"datum.index == {index}").encode(at_pixel("x", "middle"))
        value_at = partial(alt.Y, type="quantitative", scale=alt.Scale(zero=parts_of_whole), axis=axis)
        tip = tooltip(plot, "x", "y", lower="from", upper="to")
        dots = base.mark_circle(color=INK, opacity=1, size=min(strip.step**2 + 3, 16), tooltip=tip)
        lines = base.mark_rule(color=MUTED, opacity=0.55, strokeWidth=min(strip.step, 1.5))
        layers = [lines.encode(value_at(field="lower"), alt.Y2(field="upper")), dots.encode(value_at(field="y"))]
        views.append(layered(layers, width=strip.width, height=_RANGE_HEIGHT))
    parts["span"] = spans.with_columns(pl.col("color").cast(plot.data.schema["color"], strict=False))
    plot.combine(**parts, **strip.labels())
    views[0].layer += strip.headings()
    views[-1].layer += strip.names(views[-1].height + 5)
    return alt.VConcatChart(vconcat=views, spacing=12)


def _by_abundance(plot: Plot) -> list[str]:
    totals = plot.data.group_by("color").agg(pl.col("y").sum())
    return totals.sort("y", "color", descending=[True, False])["color"].to_list()


def _drop_absent_types(plot: Plot) -> None:
    """Name the types without any value: in the legend, they would pass for zero."""
    valued = set(plot.data.drop_nulls("y")["color"].unique())
    if absent := [name for name in plot.names("color") if name not in valued]:
        plot.select("color", [name for name in plot.names("color") if name in valued])
        plot.notes.append(f"No value for {listing(absent)}.")


def _pool_rare_types(plot: Plot) -> None:
    """Where there are more types than colours, sum the least abundant into one."""
    names = plot.names("color")
    if len(names) <= _MOST_TYPES:
        return
    common = _by_abundance(plot)[: _MOST_TYPES - 1]
    kept = [name for name in names if name in common]
    rest = f"{len(names) - len(kept)} others"
    order = category(pl.Series([*kept, rest])).dtype
    plot.data = (
        plot.data.with_columns(pl.col("color").cast(pl.String).cast(order, strict=False).fill_null(rest))
        .group_by(plot.present(*FACETS, "x", "color"), maintain_order=True)
        .agg(pl.when(pl.col("y").count() > 0).then(pl.col("y").sum()))
    )
    plot.notes.append(f"The {len(names) - len(kept)} least abundant values of {plot.titles['color']} are summed.")
