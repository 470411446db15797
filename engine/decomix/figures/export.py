"""A figure as a file."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

from decomix.errors import InputError
from decomix.figures.charts import Drawing, framed, size_of
from decomix.figures.converter import MOST_PAINTERS, convert, converting_apart
from decomix.figures.html import render
from decomix.figures.pdf import pdf_of
from decomix.figures.style import PIXELS_A_MM
from decomix.files import as_input_errors, replacing
from decomix.progress import step
from decomix.threads import current_context

PICTURES = (".svg", ".pdf", ".png")
ENDINGS = (*PICTURES, ".html", ".json")


def check_ending(path: Path, endings: tuple[str, ...] = ENDINGS) -> None:
    """Refuse a file name that could not be written, before any work is done."""
    if path.suffix.lower() not in endings:
        raise InputError(f"{path}: a figure's file name must end in one of {', '.join(endings)}")


@step("Drawing")
def save_drawing(drawing: Drawing, path: Path) -> None:
    """Write SVG, PDF, PNG, an offline HTML page or Vega-Lite JSON, by the ending of `path`."""
    check_ending(path)
    if path.suffix.lower() == ".html":
        _write(path, render("figure.html", title=drawing.figure.title, drawing=drawing).encode())
    elif path.suffix.lower() in PICTURES:
        _save_picture(drawing.fitted.svg, path)
    else:
        save_spec(drawing.titled, path)


@step("Drawing")
def save_drawings(drawings: Mapping[Path, Drawing]) -> None:
    """Each is laid out once, whatever its formats, and painted while the next is laid out."""
    pictures = {path: drawing for path, drawing in drawings.items() if path.suffix in PICTURES}
    painters = ThreadPoolExecutor(min(current_context().threads, MOST_PAINTERS))
    with converting_apart(bool(pictures)):
        try:
            painted = [
                painters.submit(copy_context().run, _save_picture, drawing.fitted.svg, path)
                for path, drawing in pictures.items()
            ]
            for path, drawing in drawings.items():
                if path not in pictures:
                    save_drawing(drawing, path)
            for each in painted:
                each.result()
        finally:
            painters.shutdown(cancel_futures=True)


def save_spec(spec: dict[str, Any], path: Path) -> None:
    if path.suffix.lower() == ".json":
        _write(path, json.dumps(spec, separators=(",", ":")).encode())
    else:
        _save_picture(framed(spec), path)


def _save_picture(svg: str, path: Path) -> None:
    """At its size in print."""
    ending = path.suffix.lower()
    for side, pixels in zip(("width", "height"), size_of(svg), strict=True):
        # The converter takes a bare number for points.
        size = f"{pixels / PIXELS_A_MM}mm" if ending == ".svg" else pixels / PIXELS_A_MM * 72 / 25.4
        svg = svg.replace(f' {side}="{pixels}"', f' {side}="{size}"', 1)
    if ending == ".svg":
        return _write(path, svg.encode())
    return _write(path, convert("svg_to_png", svg, ppi=300) if ending == ".png" else pdf_of(svg))


def _write(path: Path, content: bytes) -> None:
    with as_input_errors(path), replacing(path) as scratch:
        scratch.write_bytes(content)
