"""Encodings that several forms share."""

from decomix.report.plot import Plot, Spec
from decomix.report.style import RULE, SHORTENED, text_width


def number(plot: Plot, role: str, pixels: int, *, field: str | None = None, zero: bool = False) -> Spec:
    """A numeric position along `pixels`."""
    return {
        "field": field or role,
        "type": "quantitative",
        "scale": {"zero": zero, "nice": zero, "padding": 0 if zero else 8},
        "axis": {"title": plot.titles[role], "tickCount": max(pixels // 50, 4), "format": ".6~g"},
    }


def band(plot: Plot, role: str, *, step: float | None = None) -> Spec:
    """A categorical position. With the `step` of a horizontal axis, labels are turned where they would collide."""
    names = plot.names(role)
    axis: Spec = {"title": None, "labelAngle": 0, "labelExpr": SHORTENED}
    if step is not None:
        axis["title"] = plot.titles[role]
        if text_width(names) > step - 4:
            axis["labelAngle"] = -45 if step >= 18 else -90
    return {"field": role, "type": "nominal", "scale": {"domain": names}, "axis": axis}


def zero_line(plot: Plot, channel: str) -> list[Spec]:
    """A layer that marks zero, where zero means something."""
    once = [{"aggregate": [{"op": "count", "as": "rows"}]}]
    line = {"transform": once, "mark": {"type": "rule", "color": RULE}, "encoding": {channel: {"datum": 0}}}
    return [line] if plot.figure.diverging else []
