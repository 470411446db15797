"""Forms with two numeric axes: lines, scatter plots and densities."""

import numpy as np
import polars as pl

from decomix.report.forms.axes import number, zero_line
from decomix.report.panels import in_panels, lay_out, needs_own_scales
from decomix.report.plot import FACETS, Plot, Spec
from decomix.report.style import MUTED, PALETTE
from decomix.vocabulary import Floats, Indices

_MOST_POINTS = 6000
_DENSITY_STEPS = 80
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")


def _marker(plot: Plot) -> Spec:
    """Colour, with shape as a second cue."""
    colour, names = plot.colour(), plot.names("color")
    if not colour.get("legend"):
        return {"color": colour}
    shapes = [_SHAPES[index % len(_SHAPES)] for index in range(len(names))]
    return {"color": colour, "shape": colour | {"scale": {"domain": names, "range": shapes}}}


def _thin(plot: Plot, groups: list[str], *, evenly: bool) -> None:
    """Cut to about `_MOST_POINTS`, giving each group an equal allowance so that small ones stay whole."""
    total = plot.data.height
    if total <= _MOST_POINTS:
        return
    allowance = max(_MOST_POINTS // (plot.data.n_unique(groups) if groups else 1), 20)
    place = pl.int_range(pl.len())
    if evenly:
        kept = (place % (pl.len() / allowance).ceil() == 0) | (place == pl.len() - 1)
    else:
        kept = place.shuffle(seed=0) < allowance
    plot.data = plot.data.filter(kept.over(groups) if groups else kept)
    if plot.data.height < total:
        how = "evenly spaced" if evenly else "drawn at random"
        plot.notes.append(f"Shows {plot.data.height:,} of {total:,} points, {how}.")


def lines(plot: Plot) -> Spec:
    plot.fit_colours()
    own = needs_own_scales(plot, "y")
    layout = lay_out(plot, least=160, most=520, own_axis=45 * own)
    groups = plot.present(*FACETS, "color")
    plot.data = plot.data.drop_nulls("x").sort([*groups, "x"])
    plot.average([*groups, "x"], "y")
    _thin(plot, groups, evenly=True)
    height = min(max(layout.width * 2 // 3, 130), 280)
    position = {"x": number(plot, "x", layout.width), "y": number(plot, "y", height)}
    series = {"detail": {"field": "color"}} if plot.has("color") else {}
    size = 40 if plot.data["x"].n_unique() * 12 < layout.width else 8
    point = {"type": "point", "filled": True, "opacity": 1, "size": size, "tooltip": plot.tooltip("color", "x", "y")}
    layers = [
        *zero_line(plot, "y"),
        {"mark": {"type": "line", "strokeWidth": 1.8}, "encoding": position | series | {"color": plot.colour()}},
        {"mark": point, "encoding": position | _marker(plot)},
    ]
    view = {"width": layout.width, "height": height, "layer": layers}
    return in_panels(plot, view, layout, own_scales="x" * _differ(plot, "x") + "y" * own, own_axes="x")


def _differ(plot: Plot, role: str) -> bool:
    """The panels cover different ranges of `role`, as when each varies another quantity."""
    ends = pl.col(role).min().alias("low"), pl.col(role).max().alias("high")
    return plot.has("panel") and plot.data.group_by(plot.present(*FACETS)).agg(ends).n_unique(["low", "high"]) > 1


def scatter(plot: Plot) -> Spec:
    plot.fit_colours()
    layout = lay_out(plot, least=125, most=380 if plot.panel_count == 1 else 260, margin=45, own_axis=45)
    plot.data = plot.data.drop_nulls(["x", "y"])
    _thin(plot, plot.present(*FACETS, "color"), evenly=False)
    side = layout.width
    crowded = plot.data.height / plot.panel_count > side
    tooltip = plot.tooltip("sample", "color", "x", "y")
    point = {"type": "point", "filled": True, "size": 12 if crowded else 32, "opacity": 0.5 if crowded else 0.8}
    position = {"x": number(plot, "x", side), "y": number(plot, "y", side)}
    layers: list[Spec] = [{"mark": point | {"tooltip": tooltip}, "encoding": position | _marker(plot)}]
    if plot.figure.diagonal:
        # Spanning both ranges, the line also gives the two axes one domain.
        ends = [{"op": op, "field": axis, "as": f"{op}_{axis}"} for op in ("min", "max") for axis in "xy"]
        diagonal = {
            "transform": [
                {"aggregate": ends},
                {"calculate": "min(datum.min_x, datum.min_y)", "as": "low"},
                {"calculate": "max(datum.max_x, datum.max_y)", "as": "high"},
            ],
            "mark": {"type": "rule", "color": MUTED, "strokeDash": [4, 3]},
            "encoding": {axis: number(plot, axis, side, field="low") for axis in "xy"}
            | {f"{axis}2": {"field": "high"} for axis in "xy"},
        }
        layers.insert(0, diagonal)
    return in_panels(plot, {"width": side, "height": side, "layer": layers}, layout, own_scales="xy")


def density(plot: Plot) -> Spec:
    plot.fit_colours()
    plot.keep("color", len(PALETTE))
    own = needs_own_scales(plot, "x")
    layout = lay_out(plot, least=170, most=560, margin=20)
    plot.data = _densities(plot)
    if (plot.data["density"].list.len() == 1).any():
        plot.notes.append("A group whose values do not vary has no curve.")
    plot.notes.append("Triangles mark medians.")
    height = min(max(layout.width // 2, 100), 240)
    curve = [
        {"calculate": "sequence(0, length(datum.density))", "as": "index"},
        {"flatten": ["density", "index"]},
        {"calculate": "datum.start + datum.index * datum.step", "as": "x"},
    ]
    y = {"field": "density", "type": "quantitative", "stack": None, "axis": None}
    encoding = {"x": number(plot, "x", layout.width), "y": y, "color": plot.colour()}
    tooltip = plot.tooltip("color", median="median", n="values")
    fill = {"type": "area", "opacity": 0.12, "interpolate": "monotone"}
    outline = {"type": "line", "strokeWidth": 1.6, "interpolate": "monotone"}
    median = {"type": "point", "shape": "triangle-up", "filled": True, "opacity": 1, "size": 55, "y": height - 3}
    layers = [
        *zero_line(plot, "x"),
        {"encoding": encoding, "layer": [{"mark": fill}, {"mark": outline}]},
        {
            "transform": [{"filter": "datum.index == 0"}],
            "mark": median | {"tooltip": tooltip},
            "encoding": {"x": number(plot, "x", layout.width, field="median"), "color": plot.colour()},
        },
    ]
    view = {"width": layout.width, "height": height, "layer": layers}
    # Outside the panels: within them, Vega-Lite's compiler recurses without end on `flatten`.
    return {"transform": curve} | in_panels(plot, view, layout, own_scales="xy" if own else "y", own_axes="x")


def _densities(plot: Plot) -> pl.DataFrame:
    """One row a group: a Gaussian kernel estimate at `start`, `start + step`, ..., with Silverman's bandwidth."""
    x = pl.col("x")
    keys = plot.present(*FACETS, "color")
    quartile_spread = (x.quantile(0.75, "linear") - x.quantile(0.25, "linear")) / 1.34
    spread = pl.when(pl.col("quartiles") > 0).then(pl.min_horizontal("deviation", "quartiles")).otherwise("deviation")
    groups = (
        plot.data.drop_nulls("x")
        .group_by(keys or pl.lit(0), maintain_order=True)
        .agg(x, n=pl.len(), median=x.median(), low=x.min(), high=x.max(), deviation=x.std(), quartiles=quartile_spread)
        .with_columns(bandwidth=(0.9 * spread * pl.col("n") ** -0.2).fill_null(0.0))
        .with_columns(
            start=pl.col("low") - 2.5 * pl.col("bandwidth"),
            step=(pl.col("high") - pl.col("low") + 5 * pl.col("bandwidth")) / (_DENSITY_STEPS - 1),
        )
    )
    varies = (groups["high"] > groups["low"]).to_numpy()
    step = np.where(varies, groups["step"].to_numpy(), 1.0)
    member = np.repeat(np.arange(groups.height), groups["n"].to_numpy())
    places = (groups["x"].explode().to_numpy() - groups["start"].to_numpy()[member]) / step[member]
    curves = _smoothed(places, member, groups["bandwidth"].to_numpy() / step) / (groups["n"].to_numpy() * step)[:, None]
    curves[curves < 1e-4 * curves.max(axis=1, keepdims=True)] = 0
    density = pl.when(pl.Series(varies)).then(pl.Series(curves).arr.to_list()).otherwise([None])
    return groups.select(*plot.present(*FACETS, "color"), "n", "median", "start", "step", density=density)


def _smoothed(places: Floats, member: Indices, bandwidths: Floats) -> Floats:
    """Groups x steps: each value is shared between its two nearest steps, and the counts are blurred."""
    # Twice as long as the grid, so that the circular convolution does not wrap.
    length = 2 * _DENSITY_STEPS
    left = places.astype(np.intp)
    cells, size = member * length + left, len(bandwidths) * length
    counts = np.bincount(cells, 1 - (places - left), size) + np.bincount(cells + 1, places - left, size)
    kernels = np.exp(-2 * (np.pi * np.maximum(bandwidths, 1)[:, None] * np.fft.rfftfreq(length)) ** 2)
    return np.fft.irfft(np.fft.rfft(counts.reshape(-1, length)) * kernels)[:, :_DENSITY_STEPS]
