"""Genes by their effect and their evidence."""

import altair as alt
import polars as pl

from decomix.figures.forms.encodings import guide, number, part, text_of, tooltip
from decomix.figures.panels import View, in_panels, lay_out, layered
from decomix.figures.plot import FACETS, Plot
from decomix.figures.style import ABSENT, DIVERGING, LINE, MUTED, text_width

_HEIGHT = 280
_MOST_NAMES = 16
# Of the points that fall in one square of this many pixels, one is drawn.
_GRAIN = 2.5


def volcano(plot: Plot) -> View:
    """`color` is null for the genes that were not found; the others are coloured by their sign."""
    layout = lay_out(plot, least=280, most=420, margin=0, own_axis=40)
    x = pl.col("x")
    y = pl.col("y")
    panels = plot.present(*FACETS)
    data = plot.data.drop_nulls(["x", "y"]).sort("y", descending=True, maintain_order=True)
    # A wild effect from a few values must not squeeze all the others.
    widest = pl.max_horizontal(x.abs().filter(pl.col("color").is_not_null()).max(), x.abs().quantile(0.998, "higher"))
    reach, top = data.select(widest * 1.15 + 1e-6, y.max().clip(2) * 1.08).row(0)
    if (data["x"].abs() > reach).any():
        plot.notes.append("Points beyond the axis are drawn at its end.")
        data = data.with_columns(x.clip(-reach, reach))
    side = pl.when(pl.col("color").is_null()).then(pl.lit("not significant")).when(x > 0).then(pl.lit("higher"))
    data = data.with_columns(
        color=side.otherwise(pl.lit("lower")), across=(x / reach + 1) * layout.width / 2, down=(1 - y / top) * _HEIGHT
    )
    square = (pl.col("across", "down") / _GRAIN).floor()
    dots = data.filter(pl.struct(*panels, "color", square).is_first_distinct()).reverse()
    found = data.filter(pl.col("color") != "not significant")
    named = [_named(each, layout.width) for each in (found.partition_by(panels) if panels else [found])]
    plot.combine(dot=dots.drop("across", "down"), name=pl.concat([found.clear(), *named], how="diagonal"))

    position = (
        number(plot, "x", layout.width).scale(domain=[-reach, reach], nice=False),
        number(plot, "y", _HEIGHT).scale(domain=[0, top], nice=False),
    )
    position[0]["axis"].grid = False
    scale = alt.Scale(domain=["higher", "lower", "not significant"], range=[DIVERGING[-1], DIVERGING[0], ABSENT])
    dot = alt.Chart().mark_circle(size=14, opacity=0.7, tooltip=tooltip(plot, "label", "x", "y"))
    key = alt.Legend(title=plot.titles["color"], orient="bottom", titleOrient="left")
    name = alt.Chart().mark_text(
        align=alt.ExprRef("datum.side < 0 ? 'right' : 'left'"), dx=alt.ExprRef("4 * datum.side")
    )
    layers = [
        guide("x", 0, color=MUTED, strokeWidth=0.5),
        part(dot, "dot").encode(*position, alt.Color(field="color", type="nominal", scale=scale, legend=key)),
        text_of(name, "name", "label").encode(*position),
    ]
    return in_panels(plot, layered(layers, height=_HEIGHT), layout, own_axes="xy")


def _named(found: pl.DataFrame, width: int) -> pl.DataFrame:
    """The surest genes that have room for their names, beside them, where few other points lie."""
    across = found["across"].to_numpy()
    down = found["down"].to_numpy()
    boxes: list[tuple[float, float, float]] = []
    sides: dict[int, int] = {}
    for row, label in enumerate(found["label"].head(300)):
        outward = 1 if across[row] > width / 2 else -1
        for side in outward, -outward:
            left, right = sorted((across[row] + 3 * side, across[row] + side * (8 + text_width([label]))))
            covered = ((across > left) & (across < right) & (abs(down - down[row]) < 6)).any()
            clear = all(right < start or left > end or abs(down[row] - level) >= LINE for start, end, level in boxes)
            if clear and not covered and left > 0 and right < width:
                boxes.append((left, right, down[row]))
                sides[row] = side
                break
        if len(sides) == _MOST_NAMES:
            break
    return found[list(sides)].with_columns(side=pl.Series(sides.values(), dtype=pl.Int8))
