"""The file of a built signature: JSON with a format version, whatever its name ends in."""

import json
import os
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from decomix.data.writing import replacing
from decomix.errors import InputError
from decomix.signatures.signature import Profiles, Signature
from decomix.vocabulary import Assay, Floats

FORMAT = "decomix-signature"
VERSION = 1
_PROFILES = ("matrix", "anchors", "reference")
_ARRAYS = ("means", "deviations", "drift")


def is_stored(path: Path) -> bool:
    if not path.is_file():  # Looking into a pipe would use up its first bytes.
        return False
    with path.open("rb") as stream:
        head = stream.read(256)
    return b"{" in head[:8] and f'"{FORMAT}"'.encode() in head


def write_signature(signature: Signature, path: str | os.PathLike[str]) -> None:
    """Save a built signature, with numbers to six significant digits."""
    if signature.matrix is None or signature.markers is None:
        raise InputError(f"signature {signature.name} was not built here: only one with a matrix and markers is saved")
    document: dict[str, object] = {
        "format": FORMAT,
        "version": VERSION,
        "name": signature.name,
        "cell_types": signature.cell_types,
        "values": signature.values,
        "assay": signature.assay,
        "provenance": signature.provenance,
        "constants": {name: _rounded(values) for name, values in (signature.constants or {}).items()},
        "markers": _lists(signature.markers, "cell_type", "gene"),
        "aliases": {} if signature.aliases is None else _lists(signature.aliases, "gene", "alias"),
    }
    for part in _PROFILES:
        if (profiles := getattr(signature, part)) is not None:
            arrays = {name: _rounded(array.T) for name in _ARRAYS if (array := getattr(profiles, name)) is not None}
            document[part] = {"genes": profiles.genes.to_list()} | arrays
    lines = (f'"{key}":{json.dumps(value, separators=(",", ":"), allow_nan=False)}' for key, value in document.items())
    try:
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(("{" + ",\n".join(lines) + "}\n").encode())
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def read_signature(path: Path) -> Signature:
    try:
        document = json.loads(path.read_bytes())
        if document["version"] > VERSION:
            raise InputError(f"{path}: it has format version {document['version']}, which needs a newer decomix")
        return _signature(document)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, pl.exceptions.PolarsError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise InputError(f"{path}: the signature file is damaged ({cause}); build it again") from error


def _rounded(values: Floats) -> Any:
    """Dividing whole numbers by exact powers of ten gives the floats that print with six digits."""
    digits = 5 - np.floor(np.log10(np.maximum(np.abs(values), 1e-17)))
    up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
    return (np.round(values * up / down) * down / up).tolist()


def _lists(frame: pl.DataFrame, key: str, item: str) -> dict[str, list[str]]:
    return dict(frame.group_by(key, maintain_order=True).agg(item).iter_rows())


def _frame(lists: dict[str, list[str]], key: str, item: str) -> pl.DataFrame:
    columns = {key: [name for name, items in lists.items() for _ in items]}
    columns[item] = [each for items in lists.values() for each in items]
    return pl.DataFrame(columns, schema={key: pl.String, item: pl.String})


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _signature(document: dict[str, Any]) -> Signature:
    cell_types = tuple(map(str, document["cell_types"]))
    _require(cell_types and len(set(cell_types)) == len(cell_types), "its cell types are missing or repeated")
    _require(set(document["markers"]) <= set(cell_types), "it has markers of an unknown cell type")
    _require(document["values"] in ("abundance", "ratio"), "its kind of values is unknown")
    _require(document["assay"] in (None, *get_args(Assay)), "its assay is unknown")
    constants = {name: np.array(values, dtype=float) for name, values in document["constants"].items()}
    content = constants.get("content", np.ones(len(cell_types)))
    _require(content.shape == (len(cell_types),) and (content > 0).all(), "each cell type needs a positive content")
    parts = {part: _profiles(document[part], len(cell_types)) for part in _PROFILES if part in document}
    return Signature(
        str(document["name"]),
        cell_types,
        matrix=parts["matrix"],
        reference=parts.get("reference"),
        anchors=parts.get("anchors"),
        markers=_frame(document["markers"], "cell_type", "gene"),
        constants=constants,
        values=document["values"],
        assay=document["assay"],
        aliases=_frame(document["aliases"], "gene", "alias") if document["aliases"] else None,
        provenance=document["provenance"],
    )


def _profiles(part: dict[str, Any], cell_types: int) -> Profiles:
    genes = pl.Series("gene", part["genes"], dtype=pl.String)
    _require(not genes.has_nulls(), "a gene has no name")
    arrays = {name: np.array(part[name], dtype=float).T for name in _ARRAYS if name in part}
    for name, array in arrays.items():
        _require(array.shape == (len(genes), cell_types), f"its {name} do not match its genes and cell types")
        _require(np.isfinite(array).all() and (name == "drift" or (array >= 0).all()), f"bad numbers in its {name}")
    return Profiles(genes, arrays["means"], arrays.get("deviations"), arrays.get("drift"))
