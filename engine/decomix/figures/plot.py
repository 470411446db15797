"""A figure's data under fixed column names, so that no user's text is ever read as a field path or an expression."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from decomix.figures.findings import CELL_TYPE, Figure
from decomix.figures.style import PALETTE, text_width

NOT_GIVEN = "not given"
INVISIBLE = "\u200b"
FACETS = ("row", "panel")
MOST_PANELS = 200
# So that the page of a large cohort stays quick.
_MOST_POINTS = 6000
# XML has no way to hold most control characters, so they are drawn as their Unicode pictures.
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32)}
# These get an invisible ending: the names that are taken in the plain objects where Vega groups rows, and what
# would end the script that Altair pastes a chart into, for a notebook or a page.
_READ_AS_CODE = re.compile(
    r"^(constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__)$"
    r"|<(?=(?i:/script)|!--)"
)


def printable(text: str) -> str:
    return _READ_AS_CODE.sub(lambda code: code[0] + INVISIBLE, text.translate(_CONTROL_PICTURES))


@dataclass
class Plot:
    """Columns are named by role. A category is an Enum in drawing order; a number is finite or null."""

    figure: Figure
    data: pl.DataFrame
    titles: dict[str, str]
    # In pixels, with all labels and legends.
    width: int
    # What was left out or merged, as sentences for the reader.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, figure: Figure, numbers: tuple[str, ...], width: int) -> "Plot":
        notes = []
        if 0 < len(figure.leading) < figure.data.get_column(CELL_TYPE, default=pl.Series()).n_unique():
            notes.append(f"Shows the {len(figure.leading)} with the strongest evidence.")
            figure = replace(figure, data=figure.data.filter(pl.col(CELL_TYPE).is_in(figure.leading)))
        roles = {"x": figure.x, "y": figure.y, "color": figure.color, "panel": figure.panels, "row": figure.rows}
        roles |= {"label": figure.labels, "note": figure.note, "link": figure.links}
        roles |= dict(zip(("lower", "upper"), figure.interval or (), strict=False))
        tracks = {f"track{index}": name for index, name in enumerate(figure.tracks)}
        numbers += ("lower", "upper", *(role for role, name in tracks.items() if figure.data[name].dtype.is_numeric()))
        # These may be absent for a row, and then nothing is drawn.
        optional = {*tracks, *(["color"] if figure.form == "volcano" else [])}
        roles |= tracks
        if figure.form in ("scatter", "points") and "sample" in figure.data.columns:
            roles["sample"] = "sample"
        named = {role: name for role, name in roles.items() if name is not None}
        columns = {
            role: (_number if role in numbers else category)(figure.data.get_column(name).alias(role))
            for role, name in named.items()
        }
        for role in optional - set(numbers):
            given = figure.data[named[role]].is_not_null()
            columns[role] = category(figure.data[named[role]].drop_nulls()).gather(
                (given.cum_sum() - 1).set(~given, None)
            )
        return cls(figure, pl.DataFrame(columns), {role: printable(name) for role, name in named.items()}, width, notes)

    def has(self, role: str) -> bool:
        return role in self.data.columns

    def present(self, *roles: str) -> list[str]:
        return [role for role in roles if self.has(role)]

    def names(self, role: str) -> list[str]:
        dtype = self.data.schema.get(role)
        return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else []

    def count(self, role: str) -> int:
        return max(len(self.names(role)), 1)

    def label_width(self, role: str) -> int:
        """The room that its names get."""
        return min(text_width(self.names(role)), self.width * 3 // 10)

    def is_ordered(self, role: str) -> bool:
        """Its order was chosen, and must stay."""
        return self.figure.data.schema[getattr(self.figure, role)] == pl.Enum

    @property
    def panel_count(self) -> int:
        return self.count("panel") * self.count("row")

    def determines(self, roles: list[str], other: str) -> bool:
        """Each combination of `roles` has one value of `other`."""
        return self.data.n_unique([*roles, other]) == (self.data.n_unique(roles) if roles else 1)

    def select(self, role: str, names: list[str]) -> None:
        narrowed = pl.col(role).cast(pl.String).cast(pl.Enum(names))
        self.data = self.data.filter(pl.col(role).is_in(names)).with_columns(narrowed)

    def keep(self, role: str, most: int, *, spread: bool = False) -> None:
        """Cut a category to `most` values: the first, or evenly spaced ones."""
        names = self.names(role)
        if len(names) <= most:
            return
        kept = [names[index] for index in np.linspace(0, len(names) - 1, most).astype(int)] if spread else names[:most]
        self.select(role, kept)
        which = f"{most:,} evenly spaced" if spread else f"the first {most:,}"
        self.notes.append(f"Shows {which} of the {len(names):,} values of {self.titles[role]}.")

    def thin(self, groups: list[str], *, evenly: bool) -> None:
        """Cut to about `_MOST_POINTS`, giving each group an equal allowance so that small ones stay whole."""
        total = self.data.height
        if total <= _MOST_POINTS:
            return
        allowance = max(_MOST_POINTS // (self.data.n_unique(groups) if groups else 1), 20)
        place = pl.int_range(pl.len())
        if evenly:
            kept = (place % (pl.len() / allowance).ceil() == 0) | (place == pl.len() - 1)
        else:
            kept = place.shuffle(seed=0) < allowance
        self.data = self.data.filter(kept.over(groups) if groups else kept)
        if self.data.height < total:
            how = "evenly spaced" if evenly else "drawn at random"
            self.notes.append(f"Shows {self.data.height:,} of {total:,} points, {how}.")

    def average(self, keys: list[str], *values: str) -> None:
        """One row for each combination of `keys`."""
        means = self.data.group_by(keys, maintain_order=True).agg(pl.col(*values).mean())
        if means.height < self.data.height:
            self.notes.append("Repeated values are averaged.")
        self.data = means

    def notes_of_panels(self) -> pl.DataFrame:
        """One row a panel; none without notes."""
        facets = self.present(*FACETS)
        notes = self.data.select(*facets, "note") if self.has("note") else pl.DataFrame()
        return notes.unique(facets, keep="first", maintain_order=True) if facets and notes.width else notes.head(1)

    def combine(self, **parts: pl.DataFrame) -> None:
        """Replace the data with several sets of rows, told apart by `part`."""
        frames = [frame.with_columns(part=pl.lit(name)) for name, frame in parts.items() if frame.width]
        self.data = pl.concat(frames, how="diagonal_relaxed")

    @property
    def has_cell_colours(self) -> bool:
        return self.titles.get("color") in (CELL_TYPE, "cell_type") and bool(self.names("color"))

    @property
    def needs_legend(self) -> bool:
        return self.has("color") and self.titles["color"] not in map(self.titles.get, self.present("x", "y", *FACETS))

    def fit_colours(self) -> None:
        """Colours that nobody could tell apart become panels instead, where there is room."""
        if self.count("color") <= len(PALETTE) or (self.has_cell_colours and self.figure.color == self.figure.panels):
            return
        placed = [role for role in self.present("x", "y", *FACETS) if self.names(role)]
        if self.determines(placed, "color"):
            self.data = self.data.drop("color")
        elif not self.has("panel") or (not self.has("row") and self.panel_count * self.count("color") <= MOST_PANELS):
            facet = "row" if self.has("panel") else "panel"
            self.data = self.data.rename({"color": facet})
            self.titles[facet] = self.titles["color"]
        else:
            self.notes.append(f"The {self.count('color'):,} values of {self.titles['color']} are too many to colour.")


def category(values: pl.Series) -> pl.Series:
    """An Enum of the values as text, in the order of their first row, or in their own if they are an Enum."""
    text = values.cast(pl.String)
    if values.dtype.is_float():
        text = text.str.strip_suffix(".0")
    text = text.fill_null(NOT_GIVEN)
    ordered = text.gather(values.arg_sort(nulls_last=True)) if values.dtype == pl.Enum else text
    names = ordered.unique(maintain_order=True)
    shown = pl.Series([printable(name) for name in names.to_list()], dtype=pl.String)
    return (text if shown.equals(names) else text.replace(names, shown)).cast(
        pl.Enum(shown.unique(maintain_order=True))
    )


def _number(values: pl.Series) -> pl.Series:
    numbers = values.cast(pl.Float64)
    return numbers if numbers.is_finite().all() else numbers.set(~numbers.is_finite().fill_null(True), None)
