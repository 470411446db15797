"""The competitors of a study, and how sentences and figures name them."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from decomix.model.table import as_text

COMPETITOR = "method and signature"


class Entry(NamedTuple):
    """A competitor, by its labels in the spec."""

    signature: str
    method: str


BASELINE = Entry("overall immune level", "baseline")


def described(entry: tuple[str, str], variant: str | None = None) -> str:
    if entry == BASELINE:
        return "the baseline"
    signature, method = entry
    if variant:
        method += f" ({variant})"
    return f"{method} with its default signature" if signature == "default" else f"{method} with {signature}"


def entry_names(entries: Sequence[Entry]) -> dict[Entry, str]:
    """Short labels for figures: the signature is left out where all have the same."""
    one_signature = len({entry.signature for entry in entries}) == 1
    return {entry: entry.method if one_signature else f"{entry.method} · {entry.signature}" for entry in entries}


def with_competitor(frame: pl.DataFrame, names: dict[Entry, str]) -> pl.DataFrame:
    """Adds each row's label in figures, in the column `COMPETITOR`."""
    labels = pl.DataFrame(
        [(*entry, name) for entry, name in names.items()], ["signature", "method", COMPETITOR], orient="row"
    )
    return frame.join(labels, on=["signature", "method"], maintain_order="left")


def by_type(scores: pl.DataFrame, metric: str, names: dict[Entry, str]) -> pl.DataFrame:
    """One metric's rows for each cell type, with the column names that figures show."""
    rows = as_text(scores.filter(pl.col("metric") == metric, pl.col("cell_type").is_not_null()))
    return with_competitor(rows, names).rename({"value": metric, "cell_type": "cell type"})
