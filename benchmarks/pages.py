"""Measured tables, and their places in the docs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
# A label, a figure, and the least and the most that it should be.
Target = tuple[str, float | None, float, float]


@dataclass(frozen=True)
class Measured:
    """What one topic found: tables by their names in a page of docs/science, and the figures that have targets."""

    page: str
    tables: Mapping[str, str]
    targets: Sequence[Target] = ()


def markdown(header: str, rows: Iterable[Sequence[object]], decimals: int = 3) -> str:
    """None is an empty cell."""
    names = header.split(" | ")
    cells = (
        [f"{cell:.{decimals}f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in row]
        for row in rows
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in (names, ["---"] * len(names), *cells))


def rewrite(page: str, tables: Mapping[str, str]) -> None:
    """Replace what stands between each table's `<!-- generated: NAME -->` and `<!-- /generated -->`."""
    text = (DOCS / page).read_text("utf-8")
    for name, table in tables.items():
        before, _, after = re.split(f"(?s)(?<=<!-- generated: {name} -->)(.*?)(?=<!-- /generated -->)", text)
        text = f"{before}\n{table}\n{after}"
    (DOCS / page).write_text(text, "utf-8")


def publish(topics: Iterable[Measured], write: bool) -> bool:
    """Print each topic as it is measured, and say whether every target was met."""
    met = []
    for topic in topics:
        print(*topic.tables.values(), sep="\n\n", end="\n\n", flush=True)
        if write:
            rewrite(f"science/{topic.page}.md", topic.tables)
        verdicts = [value is not None and least <= value <= most for _, value, least, most in topic.targets]
        if verdicts:
            rows = ((*target, verdict) for target, verdict in zip(topic.targets, verdicts, strict=True))
            print(markdown("Target | Measured | Least | Most | Met", rows), end="\n\n", flush=True)
        met += verdicts
    return all(met)
