"""Box plots, with or without every sample as a point."""

import json
from typing import Any

import altair as alt
import polars as pl

from decomix.figures.forms.categories import Slots
from decomix.figures.forms.encodings import (
    at_pixel,
    beneath,
    colour,
    legend,
    number,
    panel_note,
    part,
    text_of,
    tooltip,
)
from decomix.figures.panels import View, in_panels, lay_out, layered
from decomix.figures.plot import FACETS, Plot, printable
from decomix.figures.style import INK, LINE, PALETTE, RULE, shortened, text_width

_MOST_GROUPS = 24
_MOST_LINKS = 120
_MOST_BRACKETS = 6
_HALF_BOX = 0.33
_OUTLIERS_A_SIDE = 5
_TIPS = {"median": "median", "q1": "first quartile", "q3": "third quartile", "n": "values"}


def _fences(y: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Tukey's: values beyond them are outliers."""
    first = y.quantile(0.25, "linear")
    third = y.quantile(0.75, "linear")
    return first - 1.5 * (third - first), third + 1.5 * (third - first)


def _box_of(y: pl.Expr) -> list[pl.Expr]:
    inside = y.filter(y.is_between(*_fences(y)))
    return [
        y.quantile(0.25, "linear").alias("q1"),
        y.median().alias("median"),
        y.quantile(0.75, "linear").alias("q3"),
        inside.min().alias("low"),
        inside.max().alias("high"),
        y.count().alias("n"),
    ]


def box(plot: Plot) -> View:
    """For many values in many categories: only the outliers are points."""
    slots = Slots.of(plot)
    y = pl.col("y")
    summary = plot.data.group_by(slots.keys).agg(
        *_box_of(y), below=y.filter(y < _fences(y)[0]).sort(), above=y.filter(y > _fences(y)[1]).sort()
    )
    if summary.select(pl.max_horizontal(pl.col("below", "above").list.len()).max()).item() > _OUTLIERS_A_SIDE:
        plot.notes.append(f"Only the {_OUTLIERS_A_SIDE} farthest outliers on each side of a box are drawn.")
    farthest = pl.concat_list(pl.col("below").list.head(_OUTLIERS_A_SIDE), pl.col("above").list.tail(_OUTLIERS_A_SIDE))
    outliers = summary.select(*slots.keys, outlier=farthest).explode("outlier").drop_nulls()
    plot.data = pl.concat([summary.drop("below", "above"), outliers], how="diagonal").sort([*slots.keys, "outlier"])

    size = slots.thickness * 0.85
    tip = tooltip(plot, "x", "color", **_TIPS)
    median = alt.Chart().mark_tick(size=size, thickness=2, color=INK, opacity=1, tooltip=tip)
    layers = [
        slots.layer(alt.Chart().mark_rule(), "low", "high"),
        slots.layer(alt.Chart().mark_bar(size=size, tooltip=tip), "q1", "q3"),
        slots.layer(median, "median", coloured=False),
        slots.layer(alt.Chart().mark_circle(size=12, opacity=0.7), "outlier"),
    ]
    return slots.chart(layers, "median", "outlier")


def points(plot: Plot) -> View:
    plot.keep("x", _MOST_GROUPS)
    plot.data = plot.data.with_columns(color=pl.col("x"))
    plot.titles["color"] = plot.titles["x"]
    names = plot.names("x")
    least = max(26 * len(names), 80)
    layout = lay_out(plot, least=least, most=max(least, min(70 * len(names), 360)), margin=0, own_axis=48)
    keys = plot.present(*FACETS, "x", "color")
    y = pl.col("y")
    place = pl.col("x").to_physical().cast(pl.Float64)
    plot.data = plot.data.drop_nulls("y")
    boxes = plot.data.group_by(keys, maintain_order=True).agg(*_box_of(y), at=place.first())
    above = {"note": plot.notes_of_panels()}
    if plot.figure.brackets:
        above["bracket"] = _brackets(plot)
        # A panel without any would pass for one without a difference, so it keeps its note.
        above["note"] = above["note"].join(above["bracket"], "panel", "anti", maintain_order="left")
    plot.thin(keys, evenly=False)
    # Neighbours in rank go to different sides, by the golden ratio.
    offset = (y.rank("ordinal").over(keys) * 0.618 % 1 - 0.5) * 1.5 * _HALF_BOX
    dots = plot.data.drop("note", strict=False).with_columns(at=place + offset)
    linked = plot.has("link") and dots["link"].n_unique() <= _MOST_LINKS and dots.height == boxes["n"].sum()
    crowded = dots.height / plot.panel_count / len(names) > 80
    plot.combine(dot=dots, box=boxes, **above)

    height = 130 if plot.panel_count > layout.columns else 200
    angle, width, lines = beneath(names, layout.width / (len(names) + 0.1))
    # Long names under every panel would take more room than the boxes.
    keyed = bool(angle) and text_width(names) > 65 and len(names) <= len(PALETTE)
    hue = colour(plot, legend(plot, "x", plot.width - 60, orient="bottom") if keyed else None)
    axis = alt.Axis(
        title=None,
        values=list(range(len(names))),
        labelExpr=f"{json.dumps(shortened(names, width, lines))}[datum.value]",
        labels=not keyed,
        labelAngle=angle,
        labelAlign="right" if angle else "center",
        labelBaseline="middle" if angle else "top",
        labelOverlap=False,
        labelFlush=False,
        grid=False,
    )
    scale = alt.Scale(domain=[-0.55, len(names) - 0.45], nice=False, zero=False)

    def across(field: str) -> alt.X:
        return alt.X(field=field, type="quantitative", scale=scale, axis=axis)

    def layer(chart: alt.Chart, of: str, value: str, x: str = "at", **more: Any) -> alt.Chart:
        return part(chart, of).encode(across(x), number(plot, "y", height, field=value), **more)

    sides = alt.Chart().transform_calculate(left=f"datum.at - {_HALF_BOX}", right=f"datum.at + {_HALF_BOX}")
    tip = tooltip(plot, "x", **_TIPS)
    dot = alt.Chart().mark_circle(size=6 if crowded else 16, opacity=0.7, tooltip=tooltip(plot, "sample", "x", "y"))
    wide: dict[str, Any] = {"x": "left", "x2": alt.X2(field="right")}
    link = (
        alt.Chart().mark_line(color=RULE, strokeWidth=0.5, opacity=0.6).encode(alt.Detail(field="link", type="nominal"))
    )
    rule = alt.Chart().mark_rule(color=INK, strokeWidth=0.7)
    bracket = part(rule, "bracket").transform_calculate(tip="datum.level + 3").encode(at_pixel("y", "level"))
    brackets = [
        bracket.encode(across("first"), alt.X2(field="second")),
        *(bracket.encode(across(end), alt.Y2(field="tip")) for end in ("first", "second")),
        text_of(alt.Chart().mark_text(baseline="bottom", dy=-1), "bracket", y="level").encode(across("at")),
    ]
    layers = [
        *([layer(link, "dot", "y")] if linked else []),
        layer(sides.mark_rect(opacity=0.16, tooltip=tip), "box", "q1", y2=alt.Y2(field="q3"), color=hue, **wide),
        layer(dot, "dot", "y", color=hue),
        layer(sides.mark_rect(filled=False, stroke=INK, strokeWidth=0.7), "box", "q1", y2=alt.Y2(field="q3"), **wide),
        layer(rule, "box", "low", y2=alt.Y2(field="q1")),
        layer(rule, "box", "q3", y2=alt.Y2(field="high")),
        layer(sides.mark_rule(color=INK, strokeWidth=1.8), "box", "median", **wide),
        *(brackets if plot.figure.brackets else []),
        *panel_note(plot, layout.width),
    ]
    return in_panels(plot, layered(layers, height=height), layout, own_scales="y", own_axes="x")


def _brackets(plot: Plot) -> pl.DataFrame:
    """A row for each pair: the places of its groups, and its `level` in pixels. The short ones lie lowest."""
    schema = {"panel": plot.data.schema["panel"], "one": plot.data.schema["x"], "other": plot.data.schema["x"]}
    given = [list(map(printable, pair)) for pair in plot.figure.pairs]
    pairs = pl.DataFrame(given, dict.fromkeys([*schema, "text"], pl.String), orient="row")
    pairs = pairs.with_columns(pl.col(name).cast(kind, strict=False) for name, kind in schema.items()).drop_nulls()
    kept = pairs.filter(pl.int_range(pl.len()).over("panel") < _MOST_BRACKETS)
    which = f", for the {_MOST_BRACKETS} pairs with the smallest" if kept.height < pairs.height else ""
    plot.notes.append(f"Brackets give the analysis's q-values{which}.")
    ends = pl.col("one", "other").to_physical().cast(pl.Float64)
    kept = kept.select("panel", "text", first=pl.min_horizontal(ends), second=pl.max_horizontal(ends))
    return kept.sort(pl.col("second") - pl.col("first"), "first").with_columns(
        at=pl.mean_horizontal("first", "second"), level=-5 - (LINE + 5) * pl.int_range(pl.len()).over("panel")
    )
