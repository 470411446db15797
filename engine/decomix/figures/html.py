"""Fills the templates in `assets`. Every value is escaped unless a template says otherwise."""

import gzip
import math
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from decomix.files import replacing
from decomix.model.notes import Level, Note
from decomix.resources.downloads import cache_folder

ASSETS = Path(__file__).with_name("assets")


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        if 1000 <= abs(value) < 1e9:
            return f"{value:,.0f}"
        return f"{value:.3f}" if 0.01 <= abs(value) < 10 else f"{value:.3g}"
    return ", ".join(map(cell, value)) if isinstance(value, list) else str(value)


def with_code(sentence: str) -> Markup:
    """Escaped, with what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def of_level(notes: Iterable[Note], level: Level) -> list[Note]:
    # A plug-in's note may be a plain sentence. It stays in sight, as guesses do.
    return [note for note in notes if getattr(note, "level", "guess") == level]


@cache
def bundle() -> str:
    """The Vega libraries that make a page work offline. Bundling takes over a second, so the cache keeps them."""
    file = cache_folder() / "derived" / f"vega-{version('vl-convert-python')}.js.gz"
    with suppress(OSError, EOFError, zlib.error):
        if kept := gzip.decompress(file.read_bytes()):
            return kept.decode()
    import vl_convert

    made: str = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError), replacing(file) as scratch:  # A read-only cache is no error.
        scratch.write_bytes(gzip.compress(made.encode(), compresslevel=1))
    return made


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "with_code": with_code, "of_level": of_level}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["vega"] = bundle
    return environment


def load_templates(*templates: str) -> None:
    """Compile them ahead of `render`."""
    for template in templates:
        _environment().get_template(template)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
