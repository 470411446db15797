"""`decomix call`, through which the R package calls the Python functions."""

import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decomix.cli.telling import (
    MARKS,
    notes_on_analysis,
    notes_on_estimates,
    notes_on_run,
    notes_on_signature,
    to_tell,
)
from decomix.errors import InputError
from decomix.model.notes import Note

if TYPE_CHECKING:
    from decomix.estimates import Estimates
    from decomix.model.request import Request

# What there is to tell the user, and the result.
Answer = tuple[Sequence[Note], dict[str, Any]]


@click.command(hidden=True)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def call(file: Path) -> None:
    """Make the call that FILE describes, and write answer.json beside it."""
    from decomix import progress
    from decomix.cli.r_frames import received, sent

    def encoded(value: Any) -> Any:
        return os.fspath(value.resolve()) if isinstance(value, Path) else sent(value, file.parent)

    answer: dict[str, Any]
    try:
        asked = json.loads(file.read_bytes(), object_hook=received)
        with progress.shown(asked["progress"]):
            notes, value = _CALLS[asked["name"]](**asked["arguments"])
        told = to_tell(notes, asked["verbose"])
        messages = [{"text": f"{MARKS[note.level]} {note}", "code": note.code, "level": note.level} for note in told]
        answer = {"messages": messages, "value": value}
    except (InputError, OSError) as error:
        answer = {"error": str(error)}
    file.with_name("answer.json").write_text(json.dumps(answer, default=encoded), "utf-8")


def _request(table: Any, reading: dict[str, Any], **keys: Any) -> "Request":
    from decomix.methods.base import METHODS
    from decomix.model.request import TABLE_OPTIONS, Request, build_request

    method = METHODS[keys.get("method", Request.model_fields["method"].default)]
    if misplaced := [name for name in reading if name in method.options.model_fields and name not in TABLE_OPTIONS]:
        name = misplaced[0]
        raise InputError(f"`{name}` is an option of {method.name}; give it as options = list({name} = ...)")
    return build_request(table, reading, **keys)


def _with_notes(value: dict[str, Any], notes: Sequence[Note]) -> dict[str, Any]:
    """R has no text that carries a code, so the notes come as sentences and again as a table."""
    import polars as pl

    rows = [(note.code, note.level, str(note)) for note in to_tell(notes, verbose=True)]
    table = pl.DataFrame(rows, dict.fromkeys(("code", "level", "note"), pl.String), orient="row")
    return value | {"notes": table["note"].to_list(), "note_table": table}


def _described(result: "Estimates") -> dict[str, Any]:
    from decomix.data.saved import record_of

    frames = ("estimates", "totals", "diagnostics", "coverage", "annotations")
    facts = ("method", "variant", "signature", "kind", "unit", "provenance")
    value = {name: getattr(result, name) for name in (*frames, *facts)} | {
        "layers": {name: result.layer(name) for name in result.layers},
        "tables": result.further_tables,
        "description": repr(result)[1:-1],
        "record": json.dumps(record_of(result)),
    }
    return _with_notes(value, result.notes)


def _returned(record: str, frames: dict[str, Any]) -> "Estimates":
    """Estimates that R was given before."""
    from decomix.data.saved import restored
    from decomix.estimates import Estimates

    return restored(Estimates, "the result", json.loads(record), frames)


def _estimate(request: dict[str, Any], threads: int | None = None) -> Answer:
    from decomix.estimation.route import estimate

    result = estimate(_request(**request), threads=threads)
    if (result.diagnostics["status"] == "failed").all():
        raise InputError(" ".join(["no sample could be estimated.", *to_tell(notes_on_estimates(result), False)]))
    return notes_on_estimates(result), _described(result)


def _build_signature(output: str, sparse: dict[str, Any] | None = None, **arguments: Any) -> Answer:
    from decomix.cli.r_frames import received_cells
    from decomix.files import refuse_overwrite
    from decomix.model.options import each_table
    from decomix.references.build.builder import build_signature
    from decomix.references.stored import write_signature

    inputs = (arguments.get(name) for name in ("source", "labels", "sample_sheet", "gene_map"))
    refuse_overwrite([output], [table for given in inputs for table in each_table(given)])
    if sparse:
        arguments["source"] = received_cells(sparse, bool(arguments.get("exact_genes")))
    built = build_signature(**arguments)
    write_signature(built, output)
    value = {"cell_types": built.cell_types, "markers": built.markers, "summary": built.summary}
    notes = notes_on_signature(built)
    return notes, _with_notes(value | {"description": repr(built)[1:-1]}, notes)


def _analyze(
    request: dict[str, Any] | None = None, result: dict[str, Any] | None = None, output: str | None = None, **keys: Any
) -> Answer:
    from decomix.analysis.analyze import analyze
    from decomix.plotting.results import packed

    found = analyze(_returned(**result) if result else _request(**request or {}), output=output, **keys)
    return notes_on_analysis(found), {
        "findings": {section.study: section.headline for section in found.sections},
        "estimates": _described(found.estimates),
        "tables": {name: frame for section in found.sections for name, frame in section.files.items()},
        "report": output and Path(output, "report.html"),
        "figure_data": {name: b64encode(packed(figure)).decode() for name, figure in found.figures.items()},
    }


def _plot(result: dict[str, Any], figures: dict[str, str] | None = None, **choices: Any) -> Answer:
    from decomix.cli.r_figures import KINDS, tidy
    from decomix.figures.charts import draw
    from decomix.model.validation import amended
    from decomix.plotting.choices import chosen_figure, group_column
    from decomix.plotting.options import PlotOptions
    from decomix.plotting.results import Drawable, unpacked

    options = amended(PlotOptions, None, choices, "plot")
    if options.kind not in KINDS:
        raise InputError(f"R draws the kinds {', '.join(KINDS)}. For {options.kind}, give `decomix plot` the output")
    found = Drawable(_returned(**result), {name: unpacked(b64decode(text)) for name, text in (figures or {}).items()})
    figure = chosen_figure(found, options)
    if figure.form == "clustered":  # R draws no tracks, so the groups stand side by side.
        figure = replace(figure, panels=group_column(figure))
    return figure.warnings, tidy(draw(figure))


def _run(spec: str, **arguments: Any) -> Answer:
    from decomix.experiments.folder.results import FRAME_FILES
    from decomix.experiments.plan import plan
    from decomix.experiments.run import run

    planned = plan(spec)
    results = run(planned, **arguments)
    notes = [*planned.spec.notes, *notes_on_run(results)]
    return notes, {name: getattr(results, name) for name in ("findings", "report", "folder", *FRAME_FILES)}


_CALLS: dict[str, Callable[..., Answer]] = {
    "estimate": _estimate,
    "build_signature": _build_signature,
    "analyze": _analyze,
    "plot": _plot,
    "run": _run,
}
