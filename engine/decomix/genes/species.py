"""What the shapes of gene names show of their species."""

import re

import numpy as np
import polars as pl

from decomix.genes import mouse
from decomix.model.vocabulary import Flags, Species

MOUSE_SYMBOL = r"^([A-Z][a-z][a-z\d.\-]*|\d{7}[A-Z]\d\dRik)(;|$)"
HUMAN_SYMBOL = r"^[A-Z]{2}[A-Z\d\-]*(;|$)"
# What a reference of two genomes puts before its genes' names.
_PREFIXES = {"human": r"(?:GRCh3\d|hg\d\d|(?i:human))", "mouse": r"(?:GRCm3\d|mm\d\d?|(?i:mouse))"}
PREFIX = rf"^(?:{'|'.join(_PREFIXES.values())})[_\-]+"
# What a search against two species puts after them. No symbol has `_` or a space, but some end in `-HS`.
_ENDINGS = {
    "human": (r"human|homo[ _.]sapiens|hsapiens|grch3\d|hg(?:19|38)", "hsa?|9606"),
    "mouse": (r"mouse|mus[ _.]musculus|mmusculus|grcm3\d|mm(?:10|39)", "mmu?|10090"),
}
SUFFIXES = {
    species: rf"(?i:(?:[_.\-]+|\s*[(\[]|\s+)(?:{long})[)\].]?|_(?:{short}))(;|$)"
    for species, (long, short) in _ENDINGS.items()
}
TAGS = {
    "human": rf"ENS[GT]\d{{11}}|_HUMAN\b|^{_PREFIXES['human']}[_\-]|{SUFFIXES['human']}",
    "mouse": rf"ENSMUS[GT]\d{{11}}|_MOUSE\b|^{_PREFIXES['mouse']}[_\-]|{SUFFIXES['mouse']}",
}
# Yeast's ACT1 and YAL001C, and bacteria's dnaK. A sixth of human symbols have the first shape too.
MICROBIAL = r"^([A-Z]{3}[0-9]{1,3}|Y[A-P][LR][0-9]{3}[WC](-[A-Z])?|[a-z]{3}[A-Z][0-9]?)$"
# RIKEN's clones and predicted genes, which show a mouse even in capitals.
ONLY_IN_MICE = r"^(\w\d{6}[A-Z]\d\dRIK|GM\d{4,5})$"
_ACCESSION = rf"^((sp|tr)\|)?{mouse.ACCESSION}([-.;|]|$)"


def share(names: pl.Series, pattern: str) -> float:
    """The part of the names that match, from a few hundred of them."""
    return share_among(some_names(names).to_list(), pattern)


def share_among(some: list[str | None], pattern: str) -> float:
    # For so few names Python is quicker than polars, which is slow to compile a pattern.
    return sum(map(bool, map(re.compile(pattern).search, filter(None, some)))) / max(1, len(some))


def some_names(names: pl.Series) -> pl.Series:
    # An odd step, since a xenograft's rows may alternate.
    return names.gather_every(len(names) // 500 | 1)


def _varied(names: pl.Series, beginnings: int) -> bool:
    """Gene1, Gene2, ... are shaped like symbols, but all begin alike."""
    return some_names(names).str.head(3).n_unique() > beginnings


def species_of(names: pl.Series) -> Species | None:
    """The species that most of the names are of, where they show it."""
    if share(names, TAGS["mouse"]) > 0.5 or share(names, ONLY_IN_MICE) > 0.02:
        return "mouse"
    if share(names, TAGS["human"]) > 0.5:
        return "human"
    if are_accessions(names):
        humans, mice = (int(rows.sum()) for rows in known_rows(some_names(names)))
        return None if humans == mice else "human" if humans > mice else "mouse"
    if share(names, MOUSE_SYMBOL) > 0.5 and _varied(names, min(len(names) // 2, 4)):
        return "mouse"
    if share(names, MICROBIAL) > 0.7 and _varied(names, 20):
        return "other"
    return "human" if share(names, HUMAN_SYMBOL) > 0.5 else None


def are_accessions(names: pl.Series) -> bool:
    return share(names, _ACCESSION) > 0.5


def known_rows(names: pl.Series) -> tuple[Flags, Flags]:
    """The rows that are surely a human's, and surely a mouse's. A protein group may be both."""
    members = names.to_frame("name").with_row_index().with_columns(pl.col("name").str.split(";")).explode("name")
    name = members["name"].str.strip_chars().fill_null("")
    owners = members["index"].to_numpy()
    ids = mouse.stable_ids(name)
    capitals = name.str.to_uppercase()
    twinned = capitals.is_in(capitals.filter(name != capitals).implode()) & capitals.is_in(name.implode())
    found = []
    for species, shape in (("human", HUMAN_SYMBOL), ("mouse", MOUSE_SYMBOL)):
        symbol = name.str.contains(shape) & (twinned | name.is_in(mouse.shipped()[species].implode()))
        known = symbol | name.str.contains(TAGS[species]) | ids.is_in(mouse.shipped_ids(species)["name"].implode())
        found.append(np.bincount(owners[known.fill_null(False).to_numpy()], minlength=len(names)) > 0)
    return found[0], found[1]
