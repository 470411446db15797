"""Values by category: box plots, bars and intervals. They lie down when their labels need the room."""

from dataclasses import dataclass

import polars as pl

from decomix.report.forms.axes import band, number, zero_line
from decomix.report.panels import Layout, in_panels, lay_out, needs_own_scales, room
from decomix.report.plot import FACETS, MOST_PANELS, Plot, Spec
from decomix.report.style import GAP, INK, MUTED, text_width

_MOST_CATEGORIES = 150
_MOST_MARKS = 6000
_OUTLIERS_A_SIDE = 5


@dataclass(frozen=True)
class _Slots:
    """Where the marks go: one slot a category and colour, along one channel."""

    plot: Plot
    layout: Layout
    category: str
    value: str
    upright: bool
    dodged: bool
    height: int
    # Of one slot, in pixels.
    thickness: float
    own_scales: bool

    @property
    def channel(self) -> str:
        return "y" if self.upright else "x"

    @property
    def keys(self) -> list[str]:
        return self.plot.present(*FACETS, self.category, "color")

    def layer(self, mark: Spec, start: str, end: str | None = None, *, coloured: bool = True) -> Spec:
        """A mark at the field `start`, or from there to `end`."""
        pixels = self.height if self.upright else self.layout.width
        position = number(self.plot, self.value, pixels, field=start, zero=self.plot.figure.form == "bars")
        if self.height > 700:
            position["axis"]["orient"] = "top"
        encoding = self._place() | {self.channel: position | {"stack": None}}
        if end:
            encoding[f"{self.channel}2"] = {"field": end}
        if coloured:
            encoding["color"] = self.plot.colour()
        valued = " && ".join(f"isValid(datum.{field})" for field in (start, end) if field)
        return {"transform": [{"filter": valued}], "mark": mark, "encoding": encoding}

    def _place(self) -> Spec:
        across = "x" if self.upright else "y"
        step = self.layout.width / self.plot.count(self.category) if self.upright else None
        place = {across: band(self.plot, self.category, step=step)}
        if self.dodged:
            place[f"{across}Offset"] = {"field": "color", "scale": {"domain": self.plot.names("color")}}
        return place

    def view(self, layers: list[Spec], *values: str) -> Spec:
        """The layers in their panels. A slot with none of `values` says so, as a gap could pass for zero."""
        if self.plot.data.select(pl.all_horizontal(pl.col(*values).is_null()).any()).item():
            edge = {"y": self.height - 6} if self.upright else {"x": 3, "align": "left"}
            text = "n/a" if self.thickness >= (16 if self.upright else 8) else "\N{MULTIPLICATION SIGN}"
            absent = {
                "transform": [{"filter": " && ".join(f"!isValid(datum.{value})" for value in values)}],
                "mark": {"type": "text", "text": text, "color": MUTED, "fontSize": 9, **edge},
                "encoding": self._place(),
            }
            layers = [*layers, absent]
        view = {"width": self.layout.width, "height": self.height, "layer": zero_line(self.plot, self.channel) + layers}
        own_scales = self.channel if self.own_scales else ""
        return in_panels(self.plot, view, self.layout, own_scales=own_scales, own_axes="x")


def _slots(plot: Plot, category: str, value: str) -> _Slots:
    plot.fit_colours()
    dodged = plot.has("color") and not plot.determines(plot.present(*FACETS, category), "color")
    group = plot.count("color") if dodged else 1
    plot.keep(category, min(max(_MOST_MARKS // (group * min(plot.panel_count, MOST_PANELS)), 12), _MOST_CATEGORIES))
    count, labels = plot.count(category), text_width(plot.names(category))
    own_scales = needs_own_scales(plot, value, zero=plot.figure.form == "bars")
    standing = count * max(labels + 8, 11 * group + 10, 26)
    upright = category == "x" and standing <= room(plot, 50) // min(plot.count("panel"), 3) - GAP
    if upright:
        widest = max(standing, count * (34 * group + 30))
        layout = lay_out(plot, least=max(standing, 130), most=max(widest, 150), own_axis=45 * own_scales)
        height, step = (260 if plot.panel_count <= 3 else 160), layout.width / count
    else:
        layout = lay_out(plot, least=140, most=520, margin=labels + 10)
        step = (22 if count <= 25 else 15) if group == 1 else (11 if count * group <= 80 else 7) * group + 8
        height = round(step * count)
    return _Slots(plot, layout, category, value, upright, dodged, height, step * 0.8 / group, own_scales)


def box(plot: Plot) -> Spec:
    slots = _slots(plot, "x", "y")
    y = pl.col("y")
    quartiles = plot.data.group_by(slots.keys).agg(
        q1=y.quantile(0.25, "linear"), median=y.median(), q3=y.quantile(0.75, "linear"), n=y.count()
    )
    reach = 1.5 * (pl.col("q3") - pl.col("q1"))
    sided = plot.data.join(quartiles, on=slots.keys).with_columns(
        below=pl.when(y < pl.col("q1") - reach).then(y),
        above=pl.when(y > pl.col("q3") + reach).then(y),
        inside=pl.when(y.is_between(pl.col("q1") - reach, pl.col("q3") + reach)).then(y),
    )
    ends = sided.group_by(slots.keys).agg(
        low=pl.col("inside").min(),
        high=pl.col("inside").max(),
        below=pl.col("below").drop_nulls().sort().head(_OUTLIERS_A_SIDE),
        above=pl.col("above").drop_nulls().sort().tail(_OUTLIERS_A_SIDE),
        most=pl.max_horizontal(pl.col("below").count(), pl.col("above").count()),
    )
    if (ends["most"] > _OUTLIERS_A_SIDE).any():
        plot.notes.append(f"Only the {_OUTLIERS_A_SIDE} farthest outliers on each side of a box are drawn.")
    boxes = quartiles.join(ends.drop("below", "above", "most"), on=slots.keys)
    outliers = ends.select(*slots.keys, outlier=pl.concat_list("below", "above")).explode("outlier").drop_nulls()
    plot.data = pl.concat([boxes, outliers], how="diagonal").sort([*slots.keys, "outlier"])

    size = min(slots.thickness * 0.85, 30)
    tooltip = plot.tooltip("x", "color", median="median", q1="first quartile", q3="third quartile", n="values")
    median = {"type": "tick", "size": size, "thickness": 2, "color": INK, "opacity": 1, "tooltip": tooltip}
    layers = [
        slots.layer({"type": "rule"}, "low", "high"),
        slots.layer({"type": "bar", "size": size, "tooltip": tooltip}, "q1", "q3"),
        slots.layer(median, "median", coloured=False),
        slots.layer({"type": "circle", "size": 12, "opacity": 0.7}, "outlier"),
    ]
    return slots.view(layers, "median", "outlier")


def bars(plot: Plot) -> Spec:
    slots = _slots(plot, "x", "y")
    plot.average(slots.keys, "y")
    size, tooltip = min(slots.thickness, 44), plot.tooltip("x", "color", "y")
    # The cap keeps a bar of zero visible.
    cap = {"type": "tick", "size": size, "thickness": 1.5, "opacity": 1, "tooltip": tooltip}
    return slots.view([slots.layer({"type": "bar", "size": size, "tooltip": tooltip}, "y"), slots.layer(cap, "y")], "y")


def interval(plot: Plot) -> Spec:
    slots = _slots(plot, "y", "x")
    plot.average(slots.keys, *plot.present("x", "lower", "upper"))
    point = {"type": "circle", "size": 60, "opacity": 1, "tooltip": plot.tooltip("y", "color", "x", "lower", "upper")}
    layers = [slots.layer(point, "x")]
    if plot.has("lower") and plot.has("upper"):
        layers.insert(0, slots.layer({"type": "rule", "strokeWidth": 2}, "lower", "upper"))
    return slots.view(layers, "x")
