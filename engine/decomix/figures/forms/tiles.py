"""Heat maps of one value for each pair of categories."""

import altair as alt
import polars as pl

from decomix.figures.forms.encodings import band, tooltip
from decomix.figures.panels import View, in_panels, lay_out, layered, room
from decomix.figures.plot import FACETS, MOST_PANELS, Plot
from decomix.figures.style import ABSENT, DIVERGING, INK, LINE, text_width, wrapped

_MOST_TILES = 13_000


def heatmap(plot: Plot) -> View:
    tiles = _MOST_TILES // min(plot.panel_count, MOST_PANELS)
    shorter, longer = sorted("xy", key=plot.count)
    plot.keep(shorter, 100, spread=True)
    plot.keep(longer, min(max(tiles // plot.count(shorter), 70), 600), spread=True)
    # Panels that share few rows or columns, such as those of different signatures, each get their own.
    fullest = {role: _most_in_a_panel(plot, role) for role in "xy"}
    own = "".join(role for role in "xy" if fullest[role] < 0.7 * plot.count(role))
    across, down = (fullest[role] if role in own else plot.count(role) for role in "xy")
    margin = plot.label_width("y") + 30
    widest = room(plot, margin)
    least = min(across * (34 if across <= 8 else 13), widest)
    labels = text_width(plot.names("x")) + 6
    roomy = across * (labels if 52 < labels <= 80 else 52)
    layout = lay_out(
        plot,
        least=max(least, 70),
        most=min(max(roomy, 70), widest),
        margin=margin,
        own_axis=margin if "y" in own else 0,
    )
    plot.average(plot.present(*FACETS, "x", "y"), "color")
    if plot.data["color"].count() < _cell_count(plot, own):
        plot.notes.append("Grey cells have no value.")
    plot.data = plot.data.drop_nulls("color").sort("y", "x")

    step = layout.width / across
    height = down * (30 if down <= 8 else 19 if down <= 30 else 13) if down <= 150 else 600
    columns = band(plot, "x", "x", step, shared="x" not in own)
    base = alt.Chart().encode(columns, band(plot, "y", "y", height / down, shared="y" not in own))
    low, high = plot.data.select(low=pl.col("color").min(), high=pl.col("color").max()).row(0)
    low, high = _without_outliers(plot, low, high)
    if plot.figure.diverging:
        # Correlations get one scale in every figure.
        reach = 1 if 0.1 < max(-low, high) <= 1 else max(-low, high) or 1
        scale = alt.Scale(
            range=list(DIVERGING), interpolate="lab", domain=[reach * part / 2 for part in range(-2, 3)], clamp=True
        )
        dark = f"abs(datum.color) > {0.62 * reach}"
    else:
        low = min(low, 0) if low < 0.8 * high or low == high else low
        scale = alt.Scale(scheme="viridis", nice=True, domain=[low, high if high > low else low + 1], clamp=True)
        dark = f"datum.color <= {low + 0.6 * (high - low)}"
    title = wrapped(plot.titles["color"], 80, 4)
    legend = alt.Legend(title=title, gradientLength=min(max(height, 60), 120), format=".3~g")
    tip = tooltip(plot, "x", "y", "color")
    outline = int(min(step, height / down) >= LINE)
    cells = base.mark_rect(stroke="#eceef1", strokeWidth=outline, tooltip=tip)
    layers = [cells.encode(alt.Color(field="color", type="quantitative", scale=scale, legend=legend))]
    if step >= 32 and down <= 150 and plot.data.height <= 2500:
        largest = max(-low, high)
        digits = ".2f" if 0.05 <= largest < 10 else ".0f" if 10 <= largest < 1e4 else ".1e"
        values = base.mark_text(color=alt.ExprRef(f"{dark} ? 'white' : '{INK}'"), tooltip=tip)
        layers.append(values.encode(alt.Text(field="color", type="quantitative", format=digits)))
    view = layered(layers, height=height, view=alt.ViewBackground(fill=ABSENT))
    return in_panels(plot, view, layout, own_scales=own, own_axes="x" if plot.count("panel") > layout.columns else "")


def _without_outliers(plot: Plot, low: float, high: float) -> tuple[float, float]:
    """The ends of the colour scale, which a few far values must not stretch until the rest look alike."""
    values = pl.col("color")
    first, last = plot.data.select(first=values.quantile(0.02, "higher"), last=values.quantile(0.98, "lower")).row(0)
    if plot.data.height < 20 or last == first or high - low < 2 * (last - first):
        return low, high
    plot.notes.append("The most extreme values take the colours at the ends of the scale.")
    return first, last


def _cell_count(plot: Plot, own: str) -> int:
    x, y = (pl.col(role).n_unique() if role in own else pl.lit(plot.count(role)) for role in "xy")
    panels = plot.data.group_by(plot.present(*FACETS) or pl.lit(0)).agg(cells=x * y)
    return int(panels["cells"].sum())


def _most_in_a_panel(plot: Plot, role: str) -> int:
    return max(map(int, plot.data.group_by(plot.present(*FACETS) or pl.lit(0)).agg(pl.col(role).n_unique())[role]))
