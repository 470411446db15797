"""`decomix methods`, and the tables that it shares with the manual."""

import json
from typing import TYPE_CHECKING, TypeAlias

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

Rows: TypeAlias = list[tuple[str, ...]]


@click.command()
@click.argument("name", required=False)
def methods(name: str | None) -> None:
    """List the methods, or the options of one."""
    from decomix.methods.base import METHODS

    if name is None:
        click.echo(aligned(method_rows()))
        return
    rows = option_rows(METHODS[name].options)
    click.echo(f"{METHODS[name].summary}\n\n{aligned(rows) if rows[1:] else 'It has no options.'}")


def method_rows() -> Rows:
    """A header, then one row a method."""
    from decomix.methods.base import METHODS

    rows: Rows = [("Method", "Returns", "Needs", "Takes ratios", "Least samples", "What it does")]
    for method in map(METHODS.__getitem__, METHODS):
        needs = method.needs
        ratios = "yes" if needs.ratios else "no"
        rows.append(
            (
                method.name,
                method.returns,
                "matrix" if needs.signature in ("matrix", "reference") else "matrix or markers",
                ratios,
                str(needs.min_samples),
                method.summary,
            )
        )
    return rows


def option_rows(model: "type[BaseModel]") -> Rows:
    """A header, then one row for each key of `model`."""
    rows: Rows = [("Key", "Default", "Meaning")]
    for name, field in model.model_fields.items():
        if name != "kind":
            absent = field.default_factory is not None or field.default is None
            default = "required" if field.is_required() else "" if absent else json.dumps(field.default, default=str)
            rows.append((name, default.replace('"', ""), " ".join((field.description or "").split())))
    return rows


def aligned(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
