"""Measured tables in the docs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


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
