"""The file of a built signature: JSON with a format version, whatever its name ends in."""

import base64
import codecs
import json
import math
import os
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl
from pydantic_core import from_json

from decomix.errors import InputError
from decomix.files import as_input_errors, replacing
from decomix.model.cell_names import Place, shipped
from decomix.model.notes import Note, warning
from decomix.model.reference import PROFILE_ARRAYS, PROFILE_PARTS, Profiles, Reference
from decomix.model.states import GENE_ARRAYS, AssayFacts, States
from decomix.model.sums import TYPE_ARRAYS, CellSums
from decomix.model.vocabulary import Assay, Floats, Species

FORMAT = "decomix-signature"
VERSION = 3
# That of the built-in signatures.
FOLDER = Path(__file__).with_name("shipped")
_PACKED_TYPES = {"float32": "<f4", "float64": "<f8"}
_STATES = pl.Schema({"state": pl.String, "cell_type": pl.String, "cells": pl.Int64})
_DONORS = pl.Schema({"donor": pl.String, "cell_type": pl.String, "cells": pl.Int64, "total": pl.Float64})


def is_stored(path: Path) -> bool:
    if not path.is_file():  # Looking into a pipe would use up its first bytes.
        return False
    with path.open("rb") as stream:
        head = stream.read(256)
    return b"{" in head[:8] and f'"{FORMAT}"'.encode() in head


def write_signature(signature: Reference, path: str | os.PathLike[str]) -> None:
    """Save a built signature, with numbers to six significant digits.

    Args:
        signature: What `build_signature` gave.
        path: The file; its name may end in anything.
    """
    if signature.matrix is None or signature.markers is None:
        raise InputError(f"signature {signature.name} was not built here: only one with a matrix and markers is saved")
    document: dict[str, object] = {
        "format": FORMAT,
        "version": VERSION,
        "name": signature.name,
        "cell_types": signature.cell_types,
        "values": signature.values,
        "assay": signature.assay,
        "species": signature.species,
        "provenance": signature.provenance,
        "content": None if signature.content is None else _rounded(signature.content),
        "counted": signature.counted,
        "confusable": signature.confusable,
        "markers": _lists(signature.markers, "cell_type", "gene"),
        "aliases": {} if signature.aliases is None else _lists(signature.aliases, "gene", "alias"),
    }
    if signature.counts is not None:
        document["counts"] = signature.counts
    if signature.places:
        document["places"] = {label: asdict(place) for label, place in signature.places.items()}
    for part in PROFILE_PARTS:
        if (profiles := getattr(signature, part)) is not None:
            encode = pack if part == "genome" else _rounded
            arrays = {name: encode(array.T) for name, array in profiles.arrays.items()}
            annotations = {name: _annotation(array) for name, array in profiles.annotations.items()}
            document[part] = {"genes": profiles.genes.to_list(), "annotations": annotations} | arrays
    if signature.typical is not None:
        document["typical"] = _rounded(signature.typical)
    if (states := signature.states) is not None:
        arrays = {name: _rounded(array) for name, array in states.arrays.items()}
        assays = {
            assay: {
                "content": _rounded(facts.content),
                "shown": facts.shown,
                "sizing": _rounded(facts.sizing),
                "platform_noise": facts.platform_noise,
                "fluids": facts.fluids,
            }
            for assay, facts in states.assays.items()
        }
        document["states"] = {"names": states.names, "cell_types": states.cell_types, "assays": assays} | arrays
    if (sums := signature.cell_sums) is not None:
        document["cell_sums"] = {
            "genes": sums.genes.to_list(),
            "states": sums.states.to_dict(as_series=False),
            "donors": sums.donors.to_dict(as_series=False),
            "dealt": sums.made_up_donors,
            "counts": sums.counts,
            "state_sums": pack(sums.state_sums.T),
        } | {name: pack(array.T) for name, array in sums.type_arrays.items()}
    lines = (f'"{key}":{json.dumps(value, separators=(",", ":"), allow_nan=False)}' for key, value in document.items())
    with as_input_errors(path), replacing(Path(path)) as scratch:
        scratch.write_bytes(("{" + ",\n".join(lines) + "}\n").encode())


def read_signature(path: Path) -> Reference:
    try:
        document = from_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
        if document["version"] > VERSION:
            raise InputError(f"{path}: it has format version {document['version']}, which needs a newer decomix")
        if document["version"] == 2 and "states" in document:
            _upgrade_states(document)
        return _from_version_1(document) if document["version"] == 1 else _signature(document)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, pl.exceptions.PolarsError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise InputError(f"{path}: the signature file is damaged ({cause}); build it again") from error


def _rounded(values: Floats) -> Any:
    """Dividing whole numbers by exact powers of ten gives the floats that print with six digits."""
    digits = 5 - np.floor(np.log10(np.maximum(np.abs(values), 1e-17)))
    up = 10 ** np.maximum(digits, 0)
    down = 10 ** np.maximum(-digits, 0)
    return (np.round(values * up / down) * down / up).tolist()


def _annotation(values: Floats) -> Any:
    """Large ones are packed, since the default signature is read at every start."""
    return _rounded(values) if values.ndim == 1 else pack(values) | {"columns": values.shape[1]}


def _lists(frame: pl.DataFrame, key: str, item: str) -> dict[str, list[str]]:
    return dict(frame.group_by(key, maintain_order=True).agg(item).iter_rows())


def _frame(lists: dict[str, list[str]], key: str, item: str) -> pl.DataFrame:
    columns = {key: [name for name, items in lists.items() for _ in items]}
    columns[item] = [each for items in lists.values() for each in items]
    _require(all(isinstance(items, list) for items in lists.values()) and all(columns[item]), f"a {item} has no name")
    return pl.DataFrame(columns, schema={key: pl.String, item: pl.String})


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _from_version_1(document: dict[str, Any]) -> Reference:
    """It had the counted content of single cells inside the profiles, which otherwise share one total."""
    document |= {"content": document["constants"].get("content"), "counted": False}
    signature = _signature(document | ({"genome": document["reference"]} if "reference" in document else {}))
    if signature.genome is None or "cells" not in (signature.provenance or {}):
        return signature
    totals = signature.genome.means.sum(axis=0)
    if np.ptp(counted := totals / np.median(totals)) < 0.01:
        return signature
    content = counted if signature.content is None else signature.content
    return replace(signature.scaled(1 / counted), content=content, counted=signature.content is None)


def _upgrade_states(document: dict[str, Any]) -> None:
    """Version 2 had one profile a state, a factor from RNA to protein, and fluids that were fitted and left out."""
    states = document["states"]
    known = {name: np.array(values, dtype=float) for name, values in document["matrix"]["annotations"].items()}
    cells = np.array([name is not None for name in states["cell_types"]])
    signal = known["state means"] * states["typical"]
    from_cells = signal[:, cells].sum(axis=1) > signal[:, ~cells].sum(axis=1)
    for name in ("names", "cell_types", "typical", "content", "in_blood", "covariance"):
        states[name] = [each for each, kept in zip(states[name], cells, strict=True) if kept]
    states["covariance"] = np.array(states["covariance"])[:, cells]
    states["compartments"] = np.zeros((cells.sum(), 1))
    facts = {"content": states["content"], "shown": document["cell_types"], "sizing": [[0]], "platform_noise": 0.24}
    # Its own genes lack the main proteins of plasma, by which a fluid is now known.
    fluids = from_json((FOLDER / "tumour.json").read_bytes())["states"]["assays"]["protein"]["fluids"]
    states["assays"] = {"rna": facts | {"fluids": []}, "protein": facts | {"fluids": fluids}}
    annotations: dict[str, Floats] = {}
    for assay, response in (("rna", 1), ("protein", known["protein response"][:, None])):
        profiles = (known[f"state {name}"][:, cells] * response for name in ("means", "deviations"))
        weights = known[f"{assay} weight"] * (from_cells | (assay == "rna"))
        arrays = (*profiles, np.full(len(signal), 0.25), weights, known[f"{assay} directions"], 0 * signal[:, :1])
        annotations |= {f"{assay} {name}": array for name, array in zip(GENE_ARRAYS, arrays, strict=True)}
    document["matrix"]["annotations"] = annotations


def _signature(document: dict[str, Any]) -> Reference:
    cell_types = tuple(map(str, document["cell_types"]))
    _require(cell_types and len(set(cell_types)) == len(cell_types), "its cell types are missing or repeated")
    _require(set(document["markers"]) <= set(cell_types), "it has markers of an unknown cell type")
    _require(document["values"] in ("abundance", "ratio"), "its kind of values is unknown")
    _require(document["assay"] in (None, *get_args(Assay)), "its assay is unknown")
    _require(document.get("species") in (None, *get_args(Species)), "its species is unknown")
    _require(document.get("counts") in (None, "reads", "none"), "its kind of counts is unknown")
    content = None if document["content"] is None else np.array(document["content"], dtype=float)
    sound = content is None or (content.shape == (len(cell_types),) and (content > 0).all())
    _require(sound, "each cell type needs a positive content")
    _require(isinstance((document["provenance"] or {}).get("donors", []), list), "its donors are no list")
    parts = {part: _profiles(document[part], len(cell_types)) for part in PROFILE_PARTS if part in document}
    return Reference(
        str(document["name"]),
        cell_types,
        matrix=parts["matrix"],
        genome=parts.get("genome"),
        anchors=parts.get("anchors"),
        markers=_frame(document["markers"], "cell_type", "gene"),
        content=content,
        counted=bool(document["counted"]),
        typical=_typical(document["typical"], len(cell_types)) if "typical" in document else None,
        states=_states(document["states"], parts["matrix"]) if "states" in document else None,
        cell_sums=_cell_sums(document["cell_sums"], cell_types) if "cell_sums" in document else None,
        values=document["values"],
        counts=document.get("counts"),
        assay=document["assay"],
        species=document.get("species"),
        aliases=_frame(document["aliases"], "gene", "alias") if document["aliases"] else None,
        confusable=tuple((str(one), str(other)) for one, other in document.get("confusable", ())),
        provenance=document["provenance"],
        places={label: _place(part) for label, part in document.get("places", {}).items()},
        notes=tuple(note.about(document["name"]) for note in _cautions(document["provenance"] or {})),
    )


def _place(part: dict[str, Any]) -> Place:
    place = Place(part["node"], part["parent"], tuple(part["maybe"]), part["basis"])
    named = all(isinstance(name, str) for name in (place.node, *place.maybe))
    _require(named and place.parent in (None, *shipped()[0]), "a label has no place in the tree")
    return place


def _cautions(provenance: dict[str, Any]) -> list[Note]:
    sentences = provenance.get("cautions", ())
    codes = dict(enumerate(provenance.get("caution_codes", ())))
    return [warning(codes.get(place, "signature-caution"), sentence) for place, sentence in enumerate(sentences)]


def _profiles(part: dict[str, Any], cell_types: int) -> Profiles:
    genes = _genes(part)
    arrays = {name: _array(part, name, len(genes), cell_types) for name in PROFILE_ARRAYS if name in part}
    annotations = {
        name: unpack(values, (len(genes), values["columns"])) if isinstance(values, dict) else np.array(values, float)
        for name, values in part.get("annotations", {}).items()
    }
    _require(all(len(array) == len(genes) for array in annotations.values()), "its annotations do not match its genes")
    return Profiles(genes, arrays.pop("means"), annotations=annotations, **arrays)


def _typical(values: list[float], count: int) -> Floats:
    typical = np.array(values, dtype=float)
    _require(typical.shape == (count,) and (typical > 0).all(), "its typical shares are not all positive")
    return typical


def _states(part: dict[str, Any], matrix: Profiles) -> States:
    count = len(part["names"])
    typical, content = (_typical(part[name], count) for name in ("typical", "content"))
    covariance, in_blood, compartments = (
        np.array(part[name], dtype=float) for name in ("covariance", "in_blood", "compartments")
    )
    genes = len(matrix.genes)
    parts = compartments.shape[-1]
    sound = (
        covariance.shape == (count, count) and len(part["cell_types"]) == len(in_blood) == len(compartments) == count
    )
    assays: dict[Assay, AssayFacts] = {}
    for assay in ("rna", "protein"):
        facts = part["assays"][assay]
        sizing = np.array(facts["sizing"], dtype=float)
        assays[assay] = AssayFacts(
            _typical(facts["content"], count),
            tuple(facts["shown"]),
            sizing,
            float(facts["platform_noise"]),
            tuple(map(str, facts["fluids"])),
        )
        means, deviations, noise, weight, directions, by_gene = (
            matrix.annotations[f"{assay} {name}"].shape for name in GENE_ARRAYS
        )
        sound &= means == deviations == (genes, count) and noise == weight == (genes,) and len(directions) == 2
        sound &= by_gene == (genes, parts) and sizing.shape == (parts, parts)
    _require(sound, "its states do not match their arrays")
    names = tuple(part["names"])
    return States(names, tuple(part["cell_types"]), typical, content, covariance, in_blood, compartments, assays)


def _cell_sums(part: dict[str, Any], cell_types: tuple[str, ...]) -> CellSums:
    genes = _genes(part)
    states = pl.DataFrame(part["states"], _STATES)
    donors = pl.DataFrame(part["donors"], _DONORS)
    for name, frame in (("states", states), ("donors", donors)):
        whole = len(frame.drop_nulls().filter(pl.col("cells") > 0)) == len(frame)
        _require(whole and set(frame["cell_type"]) == set(cell_types), f"its {name} do not match its cell types")
    return CellSums(
        genes,
        cell_types,
        states,
        _array(part, "state_sums", len(genes), len(states)),
        donors,
        made_up_donors=bool(part["dealt"]),
        counts=bool(part["counts"]),
        **{name: _array(part, name, len(genes), len(cell_types)) for name in TYPE_ARRAYS if name in part},
    )


def _genes(part: dict[str, Any]) -> pl.Series:
    genes = pl.Series("gene", part["genes"], dtype=pl.String)
    _require(not genes.has_nulls(), "a gene has no name")
    return genes


def _array(part: dict[str, Any], name: str, genes: int, columns: int) -> Floats:
    stored = part[name]
    array = unpack(stored, (columns, genes)) if isinstance(stored, dict) else np.array(stored, dtype=float)
    _require(array.shape == (columns, genes), f"its {name} do not match its genes and cell types")
    _require(np.isfinite(array).all() and (name == "drift" or (array >= 0).all()), f"bad numbers in its {name}")
    return array.T


def pack(values: Floats) -> dict[str, str]:
    """In single precision, unless that would change whole numbers or cannot hold the values."""
    with np.errstate(over="ignore"):
        single = values.astype("<f4", order="C")
    enough = (single == values).all() or (np.isfinite(single).all() and (values != values.round()).any())
    stored = single if enough else values.astype("<f8", order="C")
    # The first byte of every number, then the second and so on, which compresses far better.
    planes = stored.reshape(-1, 1).view(np.uint8).T.tobytes()
    return {"type": stored.dtype.name, "data": base64.b64encode(zlib.compress(planes, 1)).decode()}


def unpack(packed: dict[str, str], shape: tuple[int, ...]) -> Floats:
    """Raises ValueError or KeyError for anything but an array of this shape."""
    kind = np.dtype(_PACKED_TYPES[packed["type"]])
    stream = zlib.decompressobj()
    size = math.prod(shape) * kind.itemsize
    try:
        planes = stream.decompress(base64.b64decode(packed["data"]), size + 1)
    except zlib.error as error:
        raise ValueError(f"an array cannot be unpacked: {error}") from error
    if len(planes) != size or not stream.eof:
        raise ValueError("an array does not match its genes and cell types")
    numbers = np.stack(list(np.frombuffer(planes, np.uint8).reshape(kind.itemsize, -1)), axis=1)
    return numbers.view(kind).reshape(shape).astype(np.float64)
