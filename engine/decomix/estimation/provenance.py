"""The record of how estimates were made."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from decomix._core import __version__
from decomix.estimates import Estimates
from decomix.files import file_hash
from decomix.methods.base import Options
from decomix.methods.problem import Problem, declared_signature
from decomix.model.dataset import Dataset
from decomix.model.options import each_table
from decomix.model.reference import Reference
from decomix.model.request import Request
from decomix.model.vocabulary import Floats, Source
from decomix.sheets.opening import as_path, open_sheet


def values_hash(problem: Problem, samples: Sequence[str], of_samples: Floats) -> str:
    """Of the aligned data, by its `digests`, and the signature. It stands in for the hash of a file."""
    signature: Any = declared_signature(problem)
    digest = hashlib.sha256("\t".join([*problem.genes.to_list(), *samples]).encode())
    digest.update(np.packbits(signature).data if signature.dtype == bool else np.ascontiguousarray(signature).data)
    digest.update(of_samples.data)
    return digest.hexdigest()


def _frame_hash(frame: Source) -> str:
    sheet = open_sheet(frame, "the frame")
    text = sheet.read(range(len(sheet.header))).text
    cells = [[name, *text[column]] for column, name in enumerate(sheet.header)]
    cells += filter(None, map(sheet.levels, range(len(sheet.header))))
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def provenance(
    request: Request, dataset: Dataset, reference: Reference, options: Options, result: Estimates
) -> dict[str, Any]:
    inputs = () if isinstance(request.dataset, Dataset) else request.dataset
    tables: list[dict[str, Any]] = [
        {"source": table.source, "assay": table.assay, "scale": table.scale, "meaning": table.meaning.record}
        for table in dataset.tables
    ]
    for table, given in zip(tables, inputs, strict=False):
        table |= given.model_dump(mode="json", exclude={"source", *given.side_tables()}, exclude_defaults=True)
        for name in given.side_tables():
            sides = each_table(getattr(given, name))
            paths = [str(path) for path in map(as_path, sides) if path]
            frames = [_frame_hash(side) for side in sides if not as_path(side)]
            for title, found in ((name, paths), (f"{name}_sha256", frames)):
                if found:
                    table[title] = found if len(found) > 1 else found[0]
    gene_tables = {name: value for name, value in request.options.items() if name not in dict(options)}
    sources = [source for given in inputs for source in (given.source, *each_table(given.sample_sheet), given.gene_map)]
    sources += gene_tables.values()
    if (path := as_path(request.reference)) and reference.catalogue_name is None:
        from decomix.data.cells.tenx import cell_files
        from decomix.references.files import reference_files

        sources += cell_files(path) or [path, *(reference_files(path) if reference.genome else ())]
    return {
        "version": __version__,
        "options": options.model_dump(mode="json", fallback=repr)
        | {
            name: str(as_path(value) or "a table in memory") for name, value in gene_tables.items() if value is not None
        },
        "seed": request.seed,
        "credit": (reference.provenance or {}).get("credit"),
        "signature_scale": asdict(reference.scale),
        "tables": tables,
        "inputs": {str(path): file_hash(path) for path in map(as_path, sources) if path and path.is_file()},
        **result.provenance,
    }
