"""Forms that fill their area: heat maps and stacked compositions."""

import polars as pl

from decomix.errors import listing
from decomix.report.forms.axes import band, number
from decomix.report.panels import in_panels, lay_out, room
from decomix.report.plot import FACETS, MOST_PANELS, Plot, Spec, category
from decomix.report.style import ABSENT, DIVERGING, INK, LEGEND_WIDTH, PALETTE, RULE, text_width

_MOST_TILES = 13_000
# A narrower band has no room for its label.
_LABELLED = 10


def heatmap(plot: Plot) -> Spec:
    tiles = _MOST_TILES // min(plot.panel_count, MOST_PANELS)
    shorter, longer = sorted("xy", key=plot.count)
    plot.keep(shorter, 100, spread=True)
    plot.keep(longer, min(max(tiles // plot.count(shorter), 70), 600), spread=True)
    across, down = plot.count("x"), plot.count("y")
    margin = text_width(plot.names("y")) + 30
    widest = room(plot, margin)
    least = min(across * (34 if across <= 8 else 13), widest)
    layout = lay_out(plot, least=max(least, 70), most=min(max(across * 52, 70), widest), margin=margin)
    plot.average(plot.present(*FACETS, "x", "y"), "color")
    if plot.data["color"].count() < across * down * plot.panel_count:
        plot.notes.append("Grey cells have no value.")
    plot.data = plot.data.drop_nulls("color")

    step = layout.width / across
    height = down * (30 if down <= 8 else 19 if down <= 30 else 13) if down <= 150 else 600
    position = {"x": _labels_if_legible(plot, "x", step), "y": _labels_if_legible(plot, "y", height / down)}
    low, high = plot.data.select(low=pl.col("color").min(), high=pl.col("color").max()).row(0)
    if plot.figure.diverging:
        reach = max(-low, high) or 1
        scale = {"range": list(DIVERGING), "interpolate": "lab", "domain": [reach * part / 2 for part in range(-2, 3)]}
        dark = f"abs(datum.color) > {0.62 * reach}"
    else:
        low = min(low, 0) if low < high / 2 or low == high else low
        scale = {"scheme": "viridis", "domain": [low, high if high > low else low + 1]}
        dark = f"datum.color <= {low + 0.6 * (high - low)}"
    legend = {"title": plot.titles["color"], "gradientLength": 120, "format": ".3~g", "titleLimit": LEGEND_WIDTH + 60}
    tile: Spec = {"type": "rect", "tooltip": plot.tooltip("x", "y", "color")}
    if min(step, height / down) >= _LABELLED:
        tile |= {"stroke": "#eceef1", "strokeWidth": 1}
    colour = {"field": "color", "type": "quantitative", "scale": scale, "legend": legend}
    layers = [{"mark": tile, "encoding": position | {"color": colour}}]
    if step >= 30 and down <= 150 and plot.data.height <= 2500:
        largest = max(-low, high)
        text = {"field": "color", "format": ".2f" if 0.05 <= largest < 10 else ".0f" if 10 <= largest < 1e4 else ".1e"}
        mark = {"type": "text", "fontSize": 10, "color": {"expr": f"{dark} ? 'white' : '{INK}'"}}
        layers.append({"mark": mark | {"tooltip": tile["tooltip"]}, "encoding": position | {"text": text}})
    view = {"width": layout.width, "height": height, "view": {"fill": ABSENT}, "layer": layers}
    return in_panels(plot, view, layout, own_axes="x" if plot.count("panel") > layout.columns else "")


def _labels_if_legible(plot: Plot, role: str, step: float) -> Spec:
    position = band(plot, role, step=step if role == "x" else None)
    position["axis"]["title"] = plot.titles[role]
    if step < _LABELLED:
        position["axis"]["labels"] = False
    return position


def stacked(plot: Plot) -> Spec:
    _drop_absent_types(plot)
    largest = _by_abundance(plot)[0]
    pooled = _pool_rare_types(plot)
    # Panels hold either the same samples (several methods) or each their own (several cohorts).
    repeats = plot.data.n_unique(plot.present(*FACETS, "x")) / plot.count("x")
    plot.keep("x", min(max(int(_MOST_TILES / plot.count("color") / repeats), 30), 1000), spread=True)
    samples = plot.data.group_by(plot.present(*FACETS) or pl.lit(0)).agg(pl.col("x").n_unique())["x"].sort()[-1]
    widest = room(plot, 50)
    layout = lay_out(plot, least=min(max(samples * 12, 130), widest), most=min(max(samples * 44, 130), widest))
    plot.average(plot.present(*FACETS, "x", "color"), "y")
    step = layout.width / samples
    if step < _LABELLED:
        _sort_samples(plot, largest)
    plot.data = plot.data.sort("x", "color").with_columns(
        # A null takes no room in its stack, but its sample keeps a place on the axis.
        top=pl.col("y").fill_null(0).cum_sum().over(plot.present(*FACETS, "x"))
    )
    x = _labels_if_legible(plot, "x", step)
    own = samples < plot.count("x")
    x["scale"] = ({} if own else x["scale"]) | {"paddingInner": 0.12 if step >= 6 else 0, "paddingOuter": 0}
    height = 300 if plot.panel_count == 1 else 170
    colour = plot.colour()
    if pooled:
        colour["scale"]["range"][-1] = RULE
    if colour.get("legend"):
        colour["legend"]["values"] = plot.names("color")[::-1]
    view: Spec = {
        "width": layout.width,
        "height": height,
        "transform": [{"calculate": "datum.top - datum.y", "as": "bottom"}],
        "mark": {"type": "bar", "tooltip": plot.tooltip("x", "color", "y")},
        "encoding": {
            "x": x | {"sort": None},
            "y": number(plot, "y", height, field="top", zero=True) | {"scale": {"zero": True, "nice": False}},
            "y2": {"field": "bottom"},
            "color": colour,
        },
    }
    if step < 6:
        # Without an outline, the page shows through between bars that are not whole pixels wide.
        view["encoding"]["stroke"] = colour
        view["mark"]["strokeWidth"] = 0.6
    return in_panels(plot, view, layout, own_scales="x" if own else "")


def _sort_samples(plot: Plot, largest: str) -> None:
    """Without their labels, samples say more in the order of the most abundant type."""
    shares = plot.data.group_by("x").agg(pl.col("y").filter(pl.col("color") == largest).mean())
    plot.select("x", shares.sort("y", "x", descending=[True, False], nulls_last=True)["x"].to_list())
    plot.notes.append(f"Sorted by {largest}.")


def _by_abundance(plot: Plot) -> list[str]:
    totals = plot.data.group_by("color").agg(pl.col("y").sum())
    return totals.sort("y", "color", descending=[True, False])["color"].to_list()


def _drop_absent_types(plot: Plot) -> None:
    """Name the types without any value: in the legend, they would pass for zero."""
    valued = set(plot.data.drop_nulls("y")["color"].unique())
    if absent := [name for name in plot.names("color") if name not in valued]:
        plot.select("color", [name for name in plot.names("color") if name in valued])
        plot.notes.append(f"No value for {listing(absent)}.")


def _pool_rare_types(plot: Plot) -> bool:
    """Where there are more types than colours, sum the least abundant into one."""
    names = plot.names("color")
    if len(names) <= len(PALETTE):
        return False
    common = _by_abundance(plot)[: len(PALETTE) - 1]
    kept = [name for name in names if name in common]
    rest = f"{len(names) - len(kept)} others"
    order = category(pl.Series([*kept, rest])).dtype
    plot.data = (
        plot.data.with_columns(pl.col("color").cast(pl.String).cast(order, strict=False).fill_null(rest))
        .group_by(plot.present(*FACETS, "x", "color"), maintain_order=True)
        .agg(pl.when(pl.col("y").count() > 0).then(pl.col("y").sum()))
    )
    plot.notes.append(f"The {len(names) - len(kept)} least abundant values of {plot.titles['color']} are summed.")
    return True
