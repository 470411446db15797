"""Kaplan-Meier curves, with the numbers at risk beneath them."""

import math

import altair as alt
import numpy as np
import polars as pl

from decomix.figures.forms.encodings import at_pixel, colour, panel_note, part, text_of
from decomix.figures.panels import View, in_panels, lay_out, layered
from decomix.figures.plot import FACETS, Plot
from decomix.figures.style import LINE, MUTED, PALETTE, shortened, text_width, wrapped
from decomix.model.vocabulary import Floats

_MOST_STEPS = 400


def kaplan_meier(times: Floats, happened: Floats) -> pl.DataFrame:
    """From time 0, one row a `time`: the share `surviving`, its 95% interval, and whether any were `censored` then.

    The interval is Greenwood's, on the logarithmic scale, as R's `survfit` gives it.
    """
    distinct, place, leaving = np.unique(times, return_inverse=True, return_counts=True)
    events = np.bincount(place, happened)
    at_risk = leaving[::-1].cumsum()[::-1]
    spared = at_risk - events
    surviving = np.r_[1, np.cumprod(spared / at_risk)]
    variance = np.r_[0, np.cumsum(events / at_risk / spared.clip(1))]
    spread = np.exp(1.959964 * np.sqrt(variance))
    return pl.DataFrame(
        {
            "time": np.r_[0.0, distinct],
            "surviving": surviving,
            "lower": surviving / spread,
            "upper": (surviving * spread).clip(0, 1),
            "censored": np.r_[False, leaving > events],
        }
    )


def survival(plot: Plot) -> View:
    plot.keep("color", len(PALETTE))
    plot.data = plot.data.drop_nulls(["x", "y"])
    margin = max(plot.label_width("color") + 30, 50)
    layout = lay_out(plot, least=105, most=340, margin=0, own_axis=margin)
    height = min(layout.width * 4 // 5, 200)
    end = plot.data.select(pl.col("x").max()).item() or 1
    power = 10 ** math.floor(math.log10(end / 5))
    most = min(layout.width / (text_width([f"{end:,.0f}"]) + 20), 6)
    ticks = np.arange(
        0, end * 1.0001, next(power * step for step in (1, 2, 2.5, 5, 10, 20, 50) if end / (power * step) < most)
    )
    keys = plot.present(*FACETS, "color")
    curves = []
    counts = []
    for group in plot.data.partition_by(keys):
        labels = group.select(keys).head(1)
        times = group["x"].to_numpy()
        curve = kaplan_meier(times, group["y"].to_numpy())
        curve = curve.rename({"time": "x"})
        if curve.height > _MOST_STEPS:
            last = (pl.col("x") / end * _MOST_STEPS).ceil().is_last_distinct()
            curve = curve.filter(last | (pl.int_range(pl.len()) == 0))
        curves.append(curve.join(labels, how="cross"))
        at_risk = pl.DataFrame({"x": ticks.astype(float), "n": (times >= ticks[:, None]).sum(axis=1)})
        counts.append(at_risk.join(labels, how="cross"))
    names = [line for (line,) in shortened(plot.names("color"), margin - 30)]
    title = wrapped(plot.titles["x"], layout.width + 30, 2)
    top = height + 28 + LINE * len(title)
    risk = pl.concat(counts).with_columns(
        down=top + LINE + LINE * pl.col("color").to_physical().cast(pl.Int32),
        text=pl.when(pl.col("x") == 0).then(pl.col("color").cast(pl.String).replace(plot.names("color"), names)),
    )
    plot.combine(curve=pl.concat(curves), risk=risk, note=plot.notes_of_panels())

    axis = alt.Axis(title=title, values=ticks.tolist(), format=",.6~g", grid=False, labelFlush=False)
    x = alt.X(field="x", type="quantitative", scale=alt.Scale(domain=[0, end * 1.02], nice=False), axis=axis)

    def y(field: str) -> alt.Y:
        free = alt.Axis(title="free of the event", format=".0%", tickCount=height // 35)
        return alt.Y(field=field, type="quantitative", scale=alt.Scale(domain=[0, 1]), axis=free, stack=None)

    hue = colour(plot)
    curve_of = part(alt.Chart(), "curve").encode(x, hue)
    heading = part(alt.Chart(), "risk").mark_text(x=-28, y=top, align="right", color=MUTED, text="at risk")
    spread = curve_of.mark_area(interpolate="step-after", opacity=0.11).encode(y("lower"), alt.Y2(field="upper"))
    censored = curve_of.mark_tick(orient="vertical", size=6, thickness=1, opacity=1).transform_filter("datum.censored")
    first = alt.Chart().transform_filter("isValid(datum.text)")
    drawn = [
        *([spread] if plot.count("color") <= 2 else []),
        curve_of.mark_line(interpolate="step-after", strokeWidth=1.8).encode(y("surviving")),
        censored.encode(y("surviving")),
        heading.transform_aggregate(rows="count()"),
        text_of(first.mark_text(x=-28, align="right"), "risk", y="down"),
        first.mark_rule(x=-25, x2=-15, strokeWidth=3).encode(at_pixel("y", "down"), hue),
        text_of(alt.Chart().mark_text(), "risk", y="down").encode(x, alt.Text(field="n", type="quantitative")),
        *panel_note(plot, layout.width),
    ]
    return in_panels(plot, layered(drawn, height=height), layout, own_axes="xy")
