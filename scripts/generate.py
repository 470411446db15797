"""Rewrite what is generated from the code: the JSON Schema, and the manual's tables of commands, options and keys."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import click
from pydantic import BaseModel

from decomix.analysis.analyze import AnalysisOptions
from decomix.cli import main
from decomix.cli.flags import flags_of
from decomix.cli.methods import method_rows, option_rows
from decomix.experiments.spec.datasets import DatasetEntry, Mixing
from decomix.experiments.spec.experiment import STUDIES, CellType, Experiment, StudyEntry
from decomix.experiments.spec.methods import MethodEntry
from decomix.experiments.spec.plugins import MetricEntry, PluginPart
from decomix.experiments.spec.schema import json_schema
from decomix.experiments.spec.signatures import SignatureEntry
from decomix.experiments.studies.base import Comparing
from decomix.methods.base import METHODS
from decomix.model.options import TableOptions, Treatment
from decomix.model.validation import fixed_words
from decomix.references.build.options import BuildOptions
from decomix.simulation.design import MixingOptions

ROOT = Path(__file__).resolve().parents[1]
# The flags of many commands, which the page describes once.
COMMON_FLAGS = ("seed", "threads", "verbose")
READING = "[options for reading](commands.md#reading-a-table)"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def described(text: str, choices: Sequence[str], default: str) -> str:
    """An option's sentence, with the choices that it does not name itself, and its default."""
    if any(f"`{choice}`" not in text and choice != default for choice in choices):
        text += f" Values: {codes(choices)}."
    if default == "required":
        return f"{text} Required."
    return f"{text} Default: {default}.".strip() if default else text


def flag_row(flag: click.Option) -> tuple[str, str]:
    text, _, default = (flag.help or "").partition("[default: ")
    default = default.rstrip("]") or (str(flag.default) if flag.show_default else "")
    if flag.multiple and "repeatable" not in text:
        text = text.strip().removesuffix(".") + "; repeatable."
    value = "" if flag.is_flag else flag.make_metavar(click.Context(main))
    choices = value.strip("[]").split("|") if "|" in value else []
    if choices and not value.startswith("["):  # NAME|FILE
        value, choices = choices[0], []
    name = " ".join(filter(None, [flag.opts[0], "" if choices else value.strip("[]")]))
    if flag.secondary_opts:
        text, default = f"{text.strip()} `{flag.secondary_opts[0]}` turns this off.", ""
    # A flag that only repeats the values of `--scale` does not list them again.
    listed = [] if str(flag.name).endswith("_scale") else choices
    return f"`{name}`", described(text.strip(), listed, default)


def flag_table(flags: Sequence[click.Option]) -> str:
    return table(("Option", "Meaning"), map(flag_row, flags)) if flags else ""


def commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        elif command is not None and not command.hidden:
            yield prefix + name, command


def commands_page() -> str:
    """Every command, with the options that no earlier section has described."""
    first = ["deconvolve", "analyze", "plot", "panels", "convert", "signature build", "simulate", "run", "check"]
    found = dict(commands(main))
    reading = flags_of(TableOptions)
    common = [flag for flag in visible_flags(found["deconvolve"]) if flag.name in COMMON_FLAGS]
    said = set(map(flag_row, [*reading, *common]))
    sections = []
    without_options = []
    for name in dict.fromkeys([*first, *found]):
        command = found[name]
        usage = " ".join(["decomix", name, *command.collect_usage_pieces(click.Context(command))[1:]])
        summary = " ".join((command.help or "").split())
        flags = visible_flags(command)
        if not flags or set(map(flag_row, flags)) <= said:
            without_options.append((f"`{usage}`", summary))
            continue
        shared = [flag for flag in flags if flag_row(flag) in said]
        also = [f"`{flag.opts[-1]}`" for flag in shared if flag.name not in TableOptions.model_fields]
        if len(also) < len(shared):
            also.append(f"the {READING}")
        own = [flag for flag in flags if flag not in shared]
        said.update(map(flag_row, own))
        closing = f"It also takes {' and '.join(filter(None, [', '.join(also[:-1]), also[-1]]))}." if also else ""
        sections.append(paragraphs(f"## {name}", f"`{usage}`: {summary}", flag_table(own), closing))
    return paragraphs(
        *sections,
        "## Other commands",
        table(("Command", "What it does"), without_options),
        "## Reading a table",
        flag_table(reading),
        "## Common options",
        flag_table(common),
    )


def visible_flags(command: click.Command) -> list[click.Option]:
    flags = command.get_params(click.Context(command))
    return [flag for flag in flags if isinstance(flag, click.Option) and not flag.hidden and "--help" not in flag.opts]


def key_rows(model: type[BaseModel], besides: Container[tuple[str, str]] = ()) -> list[tuple[str, str]]:
    rows = []
    for name, default, text in option_rows(model)[1:]:
        field = model.model_fields[name]
        # An empty list, a switch that is off and a whole model go without saying.
        plain = default in ("[]", "false") or not isinstance(field.default, str | int | float | list | tuple)
        shown = default if field.is_required() or not plain else ""
        choices = [word for word in fixed_words(field.annotation) if isinstance(word, str)]
        if shown == f"[{', '.join(choices)}]":
            shown = "all"
        rows.append((f"`{name}`", described(text, choices, shown)))
    return [row for row in rows if row not in besides]


def keys_of(*models: type[BaseModel]) -> list[tuple[str, str]]:
    return [row for model in models for row in key_rows(model)]


def keys_by_owner(title: str, rows: dict[str, list[tuple[str, str]]]) -> str:
    """One table for many models, in which a key that several share has one row."""
    owners = defaultdict(list)
    for owner, own in rows.items():
        for row in own:
            owners[row].append(owner)
    return table((title, "Option", "Meaning"), ((codes(names), *row) for row, names in owners.items()))


def methods_page() -> str:
    header, *rows = method_rows()
    return paragraphs(
        table(header, ((f"`{name}`", *others) for name, *others in rows)),
        "## Options",
        keys_by_owner("Method", {name: key_rows(METHODS[name].options) for name in METHODS}),
    )


def key_section(title: str, model: type[BaseModel], *elsewhere: type[BaseModel], text: str = "") -> str:
    rows = key_rows(model, keys_of(*elsewhere))
    return paragraphs(f"## {title}", f"{model.__doc__} {text}".strip(), table(("Key", "Meaning"), rows))


def studies_section() -> str:
    of_analyze = {f"`{name}`" for name in AnalysisOptions.model_fields}
    kinds = []
    own = {}
    for kind in STUDIES:
        study = STUDIES[kind]
        bases = {name: base for name, base in (("mixing", Mixing), ("comparing", Comparing)) if issubclass(study, base)}
        rows = key_rows(study, keys_of(StudyEntry, *bases.values()))
        # A study of `analysis` inherits its options from there.
        analyses = any(base.__module__.startswith("decomix.analysis") for base in study.__mro__)
        own[kind] = [row for row in rows if not (analyses and row[0] in of_analyze)]
        kinds.append((f"`{kind}`", study.__doc__ or "", ", ".join([*bases, *["analysis"] * analyses])))
    return paragraphs(
        "## Studies",
        table(("`kind`", "What it does", "Further keys"), kinds),
        "The keys for analysis are the [options of `analyze`](commands.md#analyze) that apply.",
        keys_by_owner(
            "Study", {"all": key_rows(StudyEntry), "comparing": key_rows(Comparing, keys_of(StudyEntry))} | own
        )
        .replace("`all`", "All")
        .replace("`comparing`", "Comparing"),
    )


def spec_page() -> str:
    return paragraphs(
        key_section("Top level", Experiment),
        key_section(
            "Datasets",
            DatasetEntry,
            TableOptions,
            Treatment,
            PluginPart,
            text=f"It also takes {codes(Treatment.model_fields)} and the {READING}.",
        ),
        key_section(
            "Mixing", Mixing, MixingOptions, text="It takes the [options of `simulate`](commands.md#simulate)."
        ),
        key_section(
            "Signatures",
            SignatureEntry,
            BuildOptions,
            text="It takes the [builder's options](commands.md#signature-build).",
        ),
        key_section("Methods", MethodEntry),
        key_section("Metrics", MetricEntry, PluginPart),
        key_section("Cell types", CellType),
        studies_section(),
    )


def generated() -> dict[Path, str]:
    """What each file should hold."""
    files = {ROOT / "spec/schema.json": json.dumps(json_schema(), indent=1) + "\n"}
    for name, content in (("commands", commands_page()), ("methods", methods_page()), ("spec", spec_page())):
        path = ROOT / f"docs/reference/{name}.md"
        before, _, after = re.split(
            f"(?s)(?<=<!-- generated: {name} -->)(.*?)(?=<!-- /generated -->)", path.read_text("utf-8")
        )
        files[path] = f"{before}\n{content}\n{after}"
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
