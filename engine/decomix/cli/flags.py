"""The flags that several commands take. Most are made from the fields of a model, and so are never restated."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

import click

from decomix.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo


def _limit_threads(ctx: click.Context, parameter: click.Parameter, threads: int | None) -> int | None:
    # Polars sizes its pool when it is imported, so no model that gives flags may import it.
    if threads is not None:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    metavar="N",
    callback=_limit_threads,
    help="Threads to use.  [default: all cores]",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**64 - 1), metavar="N", default=0, show_default=True, help="Random seed."
)
verbose_option = click.option("-v", "--verbose", is_flag=True, help="Also print the routine notes.")


def _settings(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    return dict(map(setting, given))


set_option = click.option(
    "--set",
    "options",
    metavar="OPTION=VALUE",
    multiple=True,
    callback=_settings,
    help="An option of the method; repeatable.",
)


def setting(text: str) -> tuple[str, Any]:
    """The name and value of one `--set OPTION=VALUE`."""
    from decomix.experiments.spec.document import scalar

    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: write it as OPTION=VALUE, with one of the method's options")
    if value.startswith("[") and value.endswith("]"):
        return name, [item.strip() for item in value[1:-1].split(",") if item.strip()]
    return name, scalar(value)


class ModelCommand(click.Command):
    """A command that makes its `flags` only once it is chosen, so that `decomix --help` imports no model."""

    def __init__(self, *arguments: Any, flags: Callable[[], Iterable[click.Option]], **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._flags: Callable[[], Iterable[click.Option]] | None = flags

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self._flags is not None:
            self.params.extend(self._flags())
            self._flags = None
        return super().get_params(ctx)


def table_flags() -> list[click.Option]:
    from decomix.model.options import TableOptions

    return flags_of(TableOptions)


def flags_of(model: "type[BaseModel]") -> list[click.Option]:
    """One for each field. A flag that is not given is None, and leaves its default to the model."""
    return [flag(name, field) for name, field in model.model_fields.items()]


def flag(name: str, field: "FieldInfo", description: str | None = None, *, hidden: bool = False) -> click.Option:
    text = description or field.description or ""
    if field.default:
        text += f"  [default: {field.default}]"
    return click.Option([f"--{name.replace('_', '-')}"], help=text, hidden=hidden, **_how_given(field.annotation))


def _how_given(annotation: Any) -> dict[str, Any]:
    """How the command line writes a value of this type. The model checks the value."""
    from decomix.model.options import SideTable, SideTables
    from decomix.model.validation import fixed_words, respelled, type_parts

    parts = list(type_parts(annotation))
    containers = [get_origin(part) for part in parts]
    if words := fixed_words(annotation):
        return {"metavar": f"[{'|'.join(words)}]", "callback": lambda ctx, _, word: respelled(word, annotation)}
    if dict in containers:
        pairs = _lists_by_key if tuple in containers else _values_by_key
        return {"metavar": "NAME=VALUE", "multiple": True, "callback": lambda ctx, _, given: pairs(given) or None}
    if tuple in containers:
        return {"metavar": "NAME", "multiple": True, "callback": lambda ctx, _, given: given or None}
    if SideTables in parts:
        files = {"metavar": "FILE", "type": click.Path(path_type=Path), "multiple": True}
        return files | {"callback": lambda ctx, _, given: given or None}
    if SideTable in parts:
        return {"metavar": "FILE", "type": click.Path(path_type=Path)}
    if bool in parts:
        return {"is_flag": True, "default": None}
    if int in parts:
        return {"metavar": "N", "type": int}
    return {"metavar": "X", "type": float} if float in parts else {"metavar": "NAME"}


def _lists_by_key(given: Iterable[str]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for pair in given:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not of the form NAME=VALUE")
        lists.setdefault(key, []).append(value)
    return lists


def _values_by_key(given: Iterable[str]) -> dict[str, str]:
    return {key: values[-1] for key, values in _lists_by_key(given).items()}
