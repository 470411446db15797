"""One deconvolution as files: the estimates, and beside them all that says how to read them."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from decomix.data.writing import refuse_overwrite, remove_unchanged, replacing, write_tsv
from decomix.deconvolution.result import Deconvolution
from decomix.hashing import file_hash


def write_estimates(result: Deconvolution, output: Path, inputs: Iterable[object]) -> None:
    """Also removes what an earlier call put beside `output`, since another method's intervals would mislead."""
    if output.exists() and not output.is_file():  # A pipe or a device has no "beside".
        write_tsv(result.estimates, output)
        return
    stem, inputs = Path(output.name.removesuffix(".gz")).stem, list(inputs)
    frames = {"diagnostics": result.diagnostics, "coverage": result.coverage, **result.tables}
    frames |= {name: result.layer(name) for name in result.layers}
    beside = {output.with_name(f"{stem}.{name}.tsv"): frame for name, frame in frames.items()}
    about = output.with_name(f"{stem}.about.json")
    refuse_overwrite([output, about, *beside], inputs)

    earlier: dict[str, str] = {}
    with suppress(OSError, ValueError, TypeError, KeyError):
        earlier = dict(json.loads(about.read_bytes())["files"])
    in_use = {Path(source).name for source in inputs if isinstance(source, str | Path)}
    for path, frame in {output: result.estimates, **beside}.items():
        write_tsv(frame, path)
    files = {path.name: file_hash(path) for path in beside}
    remove_unchanged(
        output.parent, {name: earlier[name] for name in earlier.keys() - files.keys() - in_use - {output.name}}
    )
    facts = {name: getattr(result, name) for name in ("method", "variant", "signature", "kind", "notes")}
    with replacing(about) as partial:
        partial.write_text(json.dumps(facts | {"files": files}, indent=1), encoding="utf-8")
