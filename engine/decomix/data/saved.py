"""Estimates back from the tables that they were written as, whether into files or to R."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from decomix.data.about import LABEL, about_file, read_about, recorded_notes
from decomix.data.labels import as_factor
from decomix.errors import InputError, listing
from decomix.model.cell_names import Place
from decomix.model.composition import are_parts
from decomix.model.estimates import NO_ESTIMATE, Evidence, PlainEstimates, Withheld
from decomix.model.notes import Note
from decomix.model.states import StateEstimates
from decomix.model.vocabulary import Floats
from decomix.sheets.opening import open_sheet

Result = TypeVar("Result", bound=PlainEstimates)

_FACTS = ("method", "variant", "signature", "kind", "unit")
_MATRICES = ("estimates", "totals", "states", "lower", "upper")
_LISTS = ("diagnostics", "coverage", "annotations")
_MARKERS = "markers: "


def record_of(result: PlainEstimates) -> dict[str, Any]:
    """All that the tables do not say, as JSON holds it."""
    states = result.state_estimates
    factors = {name: kind for name, kind in result.annotations.schema.items() if isinstance(kind, pl.Enum)}
    structure = {
        "additive": result.additive,
        "parts": are_parts(result),
        "catalogue_name": result.catalogue_name,
        "withheld": list(dict.fromkeys(each.name for each in result.withheld)),
        "places": {label: asdict(place) for label, place in result.places.items()},
        "extension": result.extension,
        "states": dict(zip(states.names, states.cell_types, strict=True)) if states else {},
        "levels": {name: kind.categories.to_list() for name, kind in factors.items()},
    }
    facts = {name: getattr(result, name) for name in _FACTS}
    return {**facts, **recorded_notes(result.notes), **result.provenance, "structure": structure}


def read_estimates(path: Path) -> PlainEstimates:
    """What `deconvolve` wrote, with the files beside it."""
    frames = {"estimates": _read(path, numbers=True)}
    record = read_about(path)
    if not record.keys() >= {*_FACTS, "files"}:
        raise InputError(
            f"{path}: it is not a table of estimates with the {about_file(path).name} that `decomix deconvolve` writes "
            "beside it, which says what the numbers are"
        )
    stem = about_file(path).name.removesuffix(LABEL)
    for name in (*_MATRICES[1:], *_LISTS):
        # The table may have been renamed, together with all its files.
        if any(file.endswith(f".{name}.tsv") for file in record["files"]):
            frames[name] = _read(path.with_name(f"{stem}.{name}.tsv"), numbers=name in _MATRICES)
    if (sheet := frames.get("annotations")) is not None:
        levels = record.get("structure", {}).get("levels", {})
        frames["annotations"] = pl.DataFrame([as_factor(column, levels.get(column.name)) for column in sheet])
    return restored(PlainEstimates, str(path), record, frames)


def _read(path: Path, *, numbers: bool) -> pl.DataFrame:
    sheet = open_sheet(path, "the estimates")
    columns = range(len(sheet.header))
    cells = sheet.read(columns[:1], columns[1:]) if numbers else sheet.read(columns)
    text = [column.alias(sheet.header[place]) for place, column in cells.text.items()]
    values = zip(sheet.header[1:], cells.values.T, strict=False)
    return pl.DataFrame([*text, *(pl.Series(name, column) for name, column in values)])


def restored(kind: type[Result], source: str, record: Mapping[str, Any], frames: Mapping[str, pl.DataFrame]) -> Result:
    """The first column of each frame names its rows. Samples may have been taken out of `estimates`."""
    samples = tuple(frames["estimates"].columns[1:])
    names = {name: tuple(frame.to_series()) for name, frame in frames.items()}
    for name, frame in frames.items():
        has = frame.columns if name in _MATRICES else samples if name == "coverage" else names[name]
        if lacking := sorted(set(samples).difference(has)):
            raise InputError(
                f"{source}: the samples {listing(lacking)} are not in the table of {name} that goes with it"
            )
    cell_types = names["estimates"]
    if any(names.get(name, cell_types) != cell_types for name in ("lower", "upper")) or (
        names["coverage"] != cell_types[: len(names["coverage"])]
    ):
        raise InputError(f"{source}: its cell types were changed, so that they are not those of the tables beside it")
    matrices = {name: frames[name].select(samples).cast(pl.Float64).to_numpy() for name in _MATRICES if name in frames}
    wanted = pl.DataFrame({"sample": samples})
    diagnostics, annotations = (
        wanted.join(frames.get(name, wanted), "sample", "left", maintain_order="left")
        for name in ("diagnostics", "annotations")
    )
    coverage = frames["coverage"]
    markers = diagnostics.select(pl.selectors.starts_with(_MARKERS))
    counts = [
        each.cast(pl.Int64).to_numpy() for each in (diagnostics["genes"], *coverage["markers", "measured"], markers)
    ]
    statistics = diagnostics.drop("sample", "status", "reason", "genes", *markers.columns).cast(pl.Float64)
    reasons = diagnostics["reason"].to_list()

    def with_status(status: str) -> dict[int, str]:
        return {column: reasons[column] for column in (diagnostics["status"] == status).arg_true()}

    # Releases up to 0.2.0 recorded no structure.
    structure = record.get("structure", {})
    owners = structure.get("states", {})
    states = names.get("states")
    result = kind(
        **{name: record[name] for name in _FACTS},
        cell_types=cell_types,
        samples=samples,
        fitted=matrices["estimates"],
        annotations=annotations.with_columns((~pl.selectors.enum()).cast(pl.String)),
        evidence=Evidence(counts[0], counts[1], counts[2], counts[3].T),
        additive=structure.get("additive", record["kind"] != "score"),
        state_estimates=StateEstimates(states, tuple(map(owners.get, states)), matrices["states"]) if states else None,
        statistics={column.name: column.to_numpy() for column in statistics},
        failed_samples=with_status("failed"),
        unfitted_samples=with_status("no fit"),
        unsettled_samples=with_status("unsettled"),
        failed_types={row: reason for row, reason in enumerate(coverage["reason"]) if reason},
        layers={name: matrices[name] for name in ("lower", "upper") if name in matrices},
        notes=tuple(Note(note["code"], note["level"], note["text"]) for note in record.get("coded_notes", ())),
        catalogue_name=structure.get("catalogue_name"),
        provenance={
            name: value
            for name, value in record.items()
            if name not in (*_FACTS, "notes", "coded_notes", "structure", "files", "ending", "sha256")
        },
        places={
            label: Place(**at | {"maybe": tuple(at["maybe"])}) for label, at in structure.get("places", {}).items()
        },
        extension=structure.get("extension", {}),
    )
    totals = dict(zip(names["totals"], matrices["totals"], strict=True))
    return _with_withheld(result, totals, structure, reasons) if result.additive else result


def _with_withheld(
    result: Result, totals: Mapping[str, Floats], structure: Mapping[str, Any], reasons: list[str | None]
) -> Result:
    """Withheld values are never written. What the totals hold beyond the other types is shared out in their place."""
    fitted = result.fitted.copy()
    labels = result.cell_types
    null = np.isnan(fitted)
    hidden = null & ~null.all(axis=0) & np.isin(labels, structure.get("withheld", labels))[:, None]
    sums = [(result.tree.members(name, labels), total) for name, total in totals.items()]
    if structure.get("parts", result.kind != "score"):
        sums.append((list(range(len(labels))), np.ones(len(result.samples))))
    for rows, total in sorted(sums, key=lambda each: len(each[0])):
        gaps = hidden[rows] & np.isnan(fitted[rows])
        rest = (total - np.nansum(fitted[rows], axis=0)).clip(0) / gaps.sum(axis=0).clip(1)
        fitted[rows] = np.where(gaps, rest, fitted[rows])
    summed = dict(zip(*replace(result, fitted=fitted).total_values(), strict=True))
    flags = [*zip(labels, hidden, strict=True)]
    flags += [(name, np.isnan(total) & ~np.isnan(summed.get(name, total))) for name, total in totals.items()]
    withheld = [Withheld(name, where, reasons[where.argmax()] or NO_ESTIMATE) for name, where in flags if where.any()]
    return replace(result, fitted=fitted, withheld=tuple(withheld))
