"""Fits a plot's panels to the width of a page."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import altair as alt
import polars as pl

from decomix.figures.plot import FACETS, MOST_PANELS, Plot, category
from decomix.figures.style import GAP, wrapped

View: TypeAlias = alt.LayerChart | alt.FacetChart | alt.VConcatChart

_ROW_LABEL = 120
# Panels get their own scales once a typical one would fill less than this much of a shared scale.
_LEAST_FILL = 0.2


@dataclass(frozen=True)
class Layout:
    columns: int
    # Of one panel's drawing area.
    width: int


def room(plot: Plot, margin: int) -> int:
    """The width left for panels beside the axis labels, the legend and the row labels."""
    keyed = plot.needs_legend and plot.figure.form not in ("survival", "volcano")
    legend = max(plot.label_width("color"), 60) + 30 if keyed else 0
    return plot.width - margin - legend - min(plot.label_width("row"), _ROW_LABEL)


def lay_out(plot: Plot, *, least: int, most: int, margin: int = 50, own_axis: int = 0) -> Layout:
    """Panels at least `least` wide, and at most `most` unless a width was asked for. Too wide a grid is wrapped."""
    if plot.has("row") and not plot.has("panel"):
        plot.data = plot.data.rename({"row": "panel"})
        plot.titles["panel"] = plot.titles["row"]
    gap = GAP + own_axis
    fitting = max((room(plot, margin) + GAP) // (least + gap), 1)
    if plot.has("row") and (plot.count("panel") > fitting or plot.panel_count > MOST_PANELS):
        _merge_rows(plot)
    plot.keep("panel", MOST_PANELS)
    count = plot.count("panel")
    columns = math.ceil(count / math.ceil(count / fitting))
    width = max((room(plot, margin) + GAP) // columns - gap, 40)
    return Layout(columns, width if plot.figure.width else min(width, most))


def _merge_rows(plot: Plot) -> None:
    data = plot.data.sort(FACETS, maintain_order=True)
    both = data.select(panel=pl.concat_str(pl.col(*FACETS).cast(pl.String), separator=" · ")).to_series()
    plot.data = data.drop("row").with_columns(category(both))
    plot.titles["panel"] = f"{plot.titles['row']} · {plot.titles['panel']}"


def needs_own_scales(plot: Plot, role: str, *, zero: bool = False) -> bool:
    """Whether one scale for `role` would flatten most panels. If so, the reader is told."""
    if plot.panel_count == 1:
        return False
    low = pl.col(role).min()
    high = pl.col(role).max()
    span = high.clip(lower_bound=0) - low.clip(upper_bound=0) if zero else high - low
    typical = plot.data.group_by(plot.present(*FACETS)).agg(span).select(pl.col(role).median()).item()
    own = bool(typical) and typical < _LEAST_FILL * plot.data.select(span).item()
    if own:
        plot.notes.append("Each panel has its own scale.")
    return own


def in_panels(plot: Plot, view: alt.LayerChart, layout: Layout, *, own_scales: str = "", own_axes: str = "") -> View:
    """Repeat a view in every panel. `own_scales` and `own_axes` hold the letters of channels that are not shared."""
    view.width = layout.width
    if not plot.has("panel"):
        return view
    resolve = alt.Resolve(scale=dict.fromkeys(own_scales, "independent"), axis=dict.fromkeys(own_axes, "independent"))
    panels = _facet(plot, "panel", layout.width + GAP - 4)
    if plot.has("row"):
        rows = _facet(plot, "row", _ROW_LABEL, orient="right", labelAngle=0, labelAlign="right")
        grid: dict[str, Any] = {"facet": alt.FacetMapping(column=panels, row=rows)}
    else:
        grid = {"facet": panels, "columns": layout.columns}
    chart = alt.FacetChart(spec=alt.LayerChart(), spacing=GAP, resolve=resolve, **grid)
    chart.spec = view
    return chart


def layered(layers: Sequence[alt.Chart], **properties: Any) -> alt.LayerChart:
    """The parts are put in afterwards: Altair's constructors copy them whole, in search of selections to merge."""
    chart = alt.LayerChart(**properties)
    chart.layer = list(layers)
    return chart


def _facet(plot: Plot, role: str, width: int, **style: Any) -> alt.FacetFieldDef:
    # Panels go by number: Vega-Lite misplaces those of a sorted grid that has gaps.
    names = plot.names(role)
    numeric = all(name.lstrip("-").replace(".", "", 1).isdigit() or name in ("true", "false") for name in names)
    labels = [f"{plot.titles[role]} {name}" for name in names] if numeric else names
    lines = [wrapped(label, 0.92 * width, 3) for label in labels]
    header = alt.Header(title=None, labelExpr=f"{json.dumps(lines)}[datum.value]", **style)
    return alt.FacetFieldDef(field=role, type="ordinal", header=header)
