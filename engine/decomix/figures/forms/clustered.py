"""A heat map of samples, with like rows and like columns together, under tracks of the samples' annotations."""

import math
from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from decomix.figures.forms.encodings import at_pixel, colours_of, legend, part, text_of, tooltip
from decomix.figures.forms.strip import Strip
from decomix.figures.panels import View, layered
from decomix.figures.plot import Plot
from decomix.figures.style import ABSENT, DIVERGING, LINE, MUTED, shortened, text_width
from decomix.model.vocabulary import Floats, Indices

_MOST_ROWS = 100
# In standard deviations. More would let one outlier wash out all the rest.
_REACH = 2.5
_HEAT = alt.Scale(range=DIVERGING, interpolate="lab", domain=np.linspace(-_REACH, _REACH, 5).tolist(), clamp=True)
_TREE = 26
# Turning the branches so that neighbours are alike takes cubic time, and hardly shows in thinner cells.
_MOST_ORDERED = 400
_SCHEMES: tuple[Any, ...] = ("purples", "greens", "oranges", "greys")
# ColorBrewer's Set3.
_FURTHER = (
    "#8dd3c7", "#bc80bd", "#fb8072", "#80b1d3", "#fdb462", "#b3de69",
    "#fccde5", "#bebada", "#d9d9d9", "#ccebc5", "#ffed6f", "#ffffb3",
)  # fmt: skip


def clustered(plot: Plot) -> View:
    plot.keep("y", _MOST_ROWS, spread=True)
    # The groups have their band already.
    tracks = [
        role for role, title in plot.titles.items() if role.startswith("track") and title != plot.titles.get("panel")
    ]
    samples = plot.data.select(*plot.present("panel", "x"), *tracks).unique("x", keep="first", maintain_order=True)
    values = np.full((plot.count("y"), plot.count("x")), np.nan)
    values[plot.data["y"].to_physical(), plot.data["x"].to_physical()] = plot.data["color"].to_numpy()
    if np.isnan(values).any():
        plot.notes.append("Grey cells have no value.")
    names = [*(plot.titles[role] for role in tracks), *plot.names("y")]
    beside = min(text_width(names), plot.width * 3 // 10)
    strip = Strip.of(plot, samples, margin=_TREE + beside + 12, marks=len(values))
    places, branches = _arranged(strip, values.clip(-_REACH, _REACH))
    order, row_branches = _tree(values.clip(-_REACH, _REACH))
    if plot.is_ordered("y"):
        order = np.arange(len(values))
        row_branches = row_branches[:0]
    step = LINE + 2
    tops = _TREE + 3 + step * np.arange(len(names)) + 4 * (np.arange(len(names)) >= len(tracks))
    first = tops[len(tracks)]
    height = int(tops[-1] + step)
    rows = pl.DataFrame(
        {"y": pl.Series(plot.names("y"), dtype=plot.data.schema["y"])[order], "top": tops[len(tracks) :]}
    )
    texts = [line for (line,) in shortened([*names[: len(tracks)], *rows["y"]], beside)]
    across = -row_branches[:, [1, 3]] * _TREE - 3
    down = first + (row_branches[:, [0, 2]] + 0.5) * step
    lines = np.vstack([branches, np.column_stack([across[:, 0], down[:, 0], across[:, 1], down[:, 1]])])
    tiles = places.select("x", "left").join(rows, how="cross")
    plot.combine(
        tile=tiles.join(plot.data.select("x", "y", "color"), on=["x", "y"], how="left", maintain_order="left"),
        track=places,
        row=pl.DataFrame({"text": texts, "top": tops + step / 2}),
        line=pl.DataFrame(lines, ["x1", "y1", "x2", "y2"], orient="row"),
        **replace(strip, places=places).labels(),
    )

    def cells(of: str, shown: str, *roles: str, **place: Any) -> alt.Chart:
        # A little too wide, or the page would show through between them.
        mark = alt.Chart().mark_rect(
            width=strip.step + 0.4, height=step, align="left", baseline="top", tooltip=tooltip(plot, *roles), **place
        )
        return part(mark, of).encode(at_pixel("x", "left")).transform_filter(shown)

    heat, *of_tracks = _keyed_colours(plot, tracks, height + strip.depth + 14, max(strip.width + beside, strip.room))
    layers = [
        cells("tile", "!isValid(datum.color)", "x", "y", color=ABSENT).encode(at_pixel("y", "top")),
        cells("tile", "isValid(datum.color)", "x", "y", "color").encode(at_pixel("y", "top"), heat),
        *(
            cells("track", f"isValid(datum.{role})", "x", role, y=int(top)).encode(fill)
            for role, top, fill in zip(tracks, tops, of_tracks, strict=False)
        ),
        text_of(alt.Chart().mark_text(x=strip.width + 5, align="left"), "row", y="top"),
        part(alt.Chart().mark_rule(color=MUTED, strokeWidth=0.6), "line").encode(
            at_pixel("x", "x1"), at_pixel("y", "y1"), x2=alt.X2(field="x2"), y2=alt.Y2(field="y2")
        ),
        *strip.headings(),
        *strip.names(height + 4),
    ]
    return layered(layers, width=strip.width, height=height, resolve=alt.Resolve(scale={"color": "independent"}))


def _keyed_colours(plot: Plot, tracks: list[str], top: int, width: int) -> list[alt.Color]:
    """Of the cells, and then of each track, with their legends one beneath another from `top`."""
    colours = []
    for role in ("color", *tracks):
        names = plot.names(role)
        turn = [other for other in (*tracks, role) if bool(plot.names(other)) == bool(names)].index(role)
        place = {"orient": "none", "legendX": 0, "legendY": top, "symbolType": "square"}
        if names:
            # The first has the colours that its groups have in every other figure.
            scale = alt.Scale(domain=names, range=(_FURTHER * 3)[4 * turn - 4 :] if turn else colours_of(plot, role))
            key = legend(plot, role, width, **place)
        else:
            scale = _HEAT if role == "color" else alt.Scale(scheme=_SCHEMES[turn % len(_SCHEMES)])
            key = legend(plot, role, width, gradientLength=130, gradientThickness=8, **place)
        colours.append(alt.Color(field=role, type="nominal" if names else "quantitative", scale=scale, legend=key))
        top += 24 + (LINE * math.ceil(len(names) / key["columns"]) if names else 22)
    return colours


def _arranged(strip: Strip, values: Floats) -> tuple[pl.DataFrame, Floats]:
    """Each group's samples in the order of their tree, and the trees' lines in pixels."""
    ordered = []
    lines = []
    for group in strip.places.partition_by("panel") if strip.groups.width else [strip.places]:
        order, branches = _tree(values[:, group["x"].to_physical()].T)
        ordered.append(group[order].with_columns(group["left"]))
        branches[:, [0, 2]] = group["left"][0] + (branches[:, [0, 2]] + 0.5) * strip.step
        branches[:, [1, 3]] = (1 - branches[:, [1, 3]]) * _TREE
        lines.append(branches)
    return pl.concat(ordered), np.vstack(lines)


def _tree(points: Floats) -> tuple[Indices, Floats]:
    """The order of Ward's tree, and its lines, each from a place and a height (0 to 1) to another."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    # Those without any value come last, outside the tree: as zeros they would pass for average ones.
    empty = np.isnan(points).all(axis=1)
    known_first = np.argsort(empty, kind="stable")
    points = np.nan_to_num(points[~empty])
    if len(points) < 2:
        return known_first, np.empty((0, 4))
    merges = linkage(points, "ward", optimal_ordering=len(points) <= _MOST_ORDERED)
    order = leaves_list(merges)
    places = np.argsort(order).tolist()
    heights = [0.0] * len(points)
    lines = []
    for left, right, height in zip(*merges[:, :2].astype(int).T, merges[:, 2] / (merges[-1, 2] or 1), strict=True):
        lines += [(places[child], heights[child], places[child], height) for child in (left, right)]
        lines.append((places[left], height, places[right], height))
        places.append((places[left] + places[right]) / 2)
        heights.append(height)
    return np.r_[known_first[order], known_first[len(points) :]], np.array(lines, float)
