"""Which samples are tumours and which are normal. Where that is not clear, the user is asked."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from decomix.errors import InputError
from decomix.inference.annotations import field_name
from decomix.inference.barcodes import barcode
from decomix.model.table import Table
from decomix.sheets.cells import key

_GROWTH = r"tumou?r(al|ous|s)?|cancer(ous)?|(adeno)?carcinoma|malignant|neoplas(m|tic)"
_TUMOUR = re.compile(rf"t|{_GROWTH}|metasta(sis|ses|tic)|primary|recurrent")
_NORMAL = re.compile(rf"n|nat|normals?|healthy|adj(acent)?|(non|para|peri)({_GROWTH})")
_NEUTRAL = {"tissue", "solid", "sample", "matched", "paired", "to", "the", "blood", "derived", "additional", "new"}
_TITLES = re.compile(r"tissue(type)?|sampletype|.*tumou?r(or)?normal")
_OF_KINDS = re.compile(r"(sample|specimen|tissue)?(type|group|class|condition|status|origin|source)|t(or)?n|nt")
_MOST_LABELS = 6
_REMEDY = "give a `sample_sheet` whose column `tissue` says tumor or normal for each sample"


def is_normal(table: Table) -> list[bool | None]:
    """By the sample sheet or TCGA's sample codes; without either, by CPTAC's endings. None for a control analyte."""
    sheet = table.sample_sheet
    columns = [sheet[name].cast(str) for name in sheet.columns if _TITLES.fullmatch(key(field_name(name)))]
    columns.sort(key=lambda column: key(column.name) != "tissue")
    stated = next((column for column in columns if key(column.name) == "tissue"), None)
    clear = [each for column in columns if None not in (each := [_by_label(label or "") for label in column])]
    # A sheet of patients calls even their normal samples tumours, so only one that has both kinds overrules the names.
    if both := [verdicts for verdicts in clear if len(set(verdicts)) == 2]:
        return both[0]
    codes = [barcode(name) for name in table.samples]
    if all(codes) and (stated is None or all(code and code.tissue for code in codes)):
        return [None if code.tissue == "control" else code.tissue == "normal" for code in codes if code]
    if stated is None:
        return [*_by_ending(table.source, table.samples)]
    verdicts: list[bool | None] = []
    for sample, label in zip(table.samples, stated, strict=True):
        if (verdict := _by_label(label or "")) is None:
            said = f"has the tissue {label!r}, which is not clearly tumor or normal" if label else "has no tissue"
            raise InputError(f"{table.source}: sample {sample!r} {said}; {_REMEDY}, or choose samples with `keep`")
        verdicts.append(verdict)
    return verdicts


def surely_normal(sheet: pl.DataFrame) -> pl.Series:
    """The normal samples beside tumours, under the title of the column that tells.

    Nobody asked for them, so what is not clear is not taken for normal.
    """
    columns = sheet.drop("sample").cast(pl.String).get_columns()
    for column in columns:
        if _TITLES.fullmatch(key(field_name(column.name))) and {True, False} <= set(verdicts := _by_labels(column)):
            return pl.Series(column.name, verdicts).fill_null(False)
    names = sheet["sample"].to_list()
    if all(codes := [barcode(name) for name in names]) and any(code and code.tissue for code in codes):
        return pl.Series("tissue", [code is not None and code.tissue == "normal" for code in codes])
    if any(by_name := _beside_tumours(names)):
        return pl.Series("sample", by_name)
    for column in columns:
        labels = column.drop_nulls().unique()
        # Under most titles, `N` is "no".
        worded = _OF_KINDS.fullmatch(key(column.name)) or "n" not in map(key, labels[: _MOST_LABELS + 1])
        if len(labels) <= _MOST_LABELS and worded and set(_by_labels(labels)) == {True, False}:
            return pl.Series(column.name, _by_labels(column)).fill_null(False)
    return pl.Series("sample", [False] * len(names))


def _beside_tumours(names: list[str]) -> list[bool]:
    """By their endings, where other names show what those mean: `N` beside `H` or `HFD` is no tissue."""
    endings = {found[1] for name in names if (found := re.search(r"[._-]([A-Z])$", name))}
    partnered = "T" in endings or not {name[:-2] for name in names}.isdisjoint(names)
    if partnered and endings <= {"T", "N", "A"}:
        with suppress(InputError):
            return _by_ending("", names)
    return []


def _by_labels(column: pl.Series) -> list[bool | None]:
    verdicts = {label: _by_label(label or "") for label in column.unique()}
    return [verdicts[label] for label in column]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(non|para|peri)[\W_]+", r"\1", text.casefold()))


def _by_label(label: str) -> bool | None:
    words = [word for word in _words(label) if word not in _NEUTRAL]
    normal = [word for word in words if _NORMAL.fullmatch(word)]
    tumour = [word for word in words if _TUMOUR.fullmatch(word)]
    # "Tumour-adjacent" is normal, but "tumour/normal" is neither.
    mixed = normal and tumour and not any(word.startswith("adj") for word in normal)
    return None if not words or mixed or len(normal) + len(tumour) < len(words) else bool(normal)


def _by_ending(source: str, samples: Sequence[str]) -> list[bool]:
    """`.N` marks a normal. So does `.A`, but only beside its tumour: in a series with B it is a replicate."""
    parts = [re.fullmatch(r"(.*?)(?:[._-]([A-Z]))?", name, re.DOTALL) for name in samples]
    stems, endings = zip(*(part.groups() for part in parts if part), strict=True)
    replicates = "B" in endings
    beside_tumours = "T" in endings or not {s for s, e in zip(stems, endings, strict=True) if e}.isdisjoint(samples)
    verdicts = []
    for name, stem, ending in zip(samples, stems, endings, strict=True):
        normal = ending in ("N", "A") and not (replicates and (ending == "A" or "M" in endings))
        hinted = any(_NORMAL.fullmatch(word) for word in _words(stem) if word != "n") or re.search(
            r"^N[\d._-]|\dN$|[._-]N\d", stem
        )
        if (code := barcode(name)) is not None:
            normal = code.tissue == "normal"
        elif (normal and ending == "A" and not beside_tumours) or (hinted and not normal):
            raise InputError(f"{source}: its name does not show whether {name!r} is a tumor or normal; {_REMEDY}")
        verdicts.append(normal)
    return verdicts
