"""Rewrite what is generated from the code: the JSON Schema and the docs' reference tables."""

import json
import re
from pathlib import Path

from decomix.cli.methods import Rows, method_rows, option_rows
from decomix.experiments.spec.datasets import DatasetEntry, Mixing
from decomix.experiments.spec.experiment import STUDIES, CellType, Experiment, StudyEntry
from decomix.experiments.spec.methods import MethodEntry
from decomix.experiments.spec.plugins import MetricEntry
from decomix.experiments.spec.schema import json_schema
from decomix.experiments.spec.signatures import SignatureEntry
from decomix.experiments.studies.base import Comparing
from decomix.model.options import TableOptions

ROOT = Path(__file__).resolve().parents[1]


def table(rows: Rows) -> str:
    header, *body = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    lines = [header, ["---"] * len(header), *([f"`{row[0]}`", *row[1:]] for row in body)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def section(title: str, model: type, *besides: type, text: str = "") -> str:
    rows = option_rows(model, *besides)
    return "\n\n".join(
        part for part in (title, f"{model.__doc__} {text}".strip(), table(rows) if rows[1:] else "") if part
    )


def spec_reference() -> str:
    sections = [
        section("### Top level", Experiment),
        section(
            "### Datasets",
            DatasetEntry,
            TableOptions,
            text="A bare path stands for `{path: ...}`. It also takes the keys of the next table.",
        ),
        section("### Reading a table", TableOptions),
        section("### Mixing", Mixing, text="For `simulate`, and the studies that mix."),
        section("### Signatures", SignatureEntry),
        section("### Methods", MethodEntry, text="`decomix methods NAME` lists them."),
        section("### Metrics", MetricEntry),
        section("### Cell types", CellType),
        section("### Every study", StudyEntry),
        section("### Studies that compare", Comparing, StudyEntry),
    ]
    for kind in STUDIES:
        shared = {"mixing": Mixing, "comparing": Comparing}
        also = [name for name, base in shared.items() if issubclass(STUDIES[kind], base)]
        text = f"It takes the keys for {' and '.join(also)}." if also else ""
        sections.append(
            section(f"### Study `{kind}`", STUDIES[kind], StudyEntry, *(shared[name] for name in also), text=text)
        )
    return "\n\n".join(sections)


def generated() -> dict[Path, str]:
    """What each file should hold."""
    files = {ROOT / "spec/schema.json": json.dumps(json_schema(), indent=1) + "\n"}
    for page, name, content in (
        ("reference/spec.md", "spec", spec_reference()),
        ("science/methods.md", "methods", table(method_rows())),
    ):
        path = ROOT / "docs" / page
        before, _, after = re.split(
            f"(?s)(?<=<!-- generated: {name} -->)(.*?)(?=<!-- /generated -->)", path.read_text("utf-8")
        )
        files[path] = f"{before}\n{content}\n{after}"
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
