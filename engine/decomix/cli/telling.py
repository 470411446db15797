"""What a command says after its result: the warnings, then the guesses, and the routine notes only if asked."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from decomix.errors import listing
from decomix.model.notes import Level, Note, by_level, warning

if TYPE_CHECKING:
    from decomix.analysis.analyze import Analysis
    from decomix.experiments.folder.results import Results
    from decomix.model.estimates import PlainEstimates
    from decomix.model.reference import Reference

MARKS: dict[Level, str] = {"warning": "Warning:", "guess": "Guess:", "info": "Note:"}
# The key of the command's context under which every note is kept, for the app.
TOLD = "decomix.notes"
_COLOURS: dict[Level, str | None] = {"warning": "yellow", "guess": "cyan", "info": None}


def to_tell(notes: Iterable[Note], verbose: bool) -> list[Note]:
    return [note for note in by_level(notes) if verbose or note.level != "info"]


def tell(notes: Iterable[Note], verbose: bool) -> None:
    notes = list(notes)
    click.get_current_context().meta[TOLD] = notes
    for note in to_tell(notes, verbose):
        click.echo(f"{click.style(MARKS[note.level], fg=_COLOURS[note.level], bold=True)} {note}", err=True)


def notes_on_estimates(result: "PlainEstimates") -> list[Note]:
    """Why any type or sample is null, and then the result's notes, which name the types without markers."""
    import polars as pl

    from decomix.model.estimates import NO_ESTIMATE

    types = result.coverage.remove(measured=0).remove(reason=NO_ESTIMATE)
    # A sample that only lacks withheld types is told of under those types.
    samples = result.diagnostics.remove(status="unsettled").remove(pl.col("reason") != NO_ESTIMATE, status="partial")
    nulls: dict[str, Note] = {}
    for frame, column, code in ((types, "cell_type", "types-null"), (samples, "sample", "samples-null")):
        for reason, names in frame.drop_nulls("reason").group_by("reason", maintain_order=True).agg(column).iter_rows():
            nulls.setdefault(reason, warning(code, f"{listing(names)}: {reason}."))
    return [*nulls.values(), *_null_in_some(result), *result.notes]


def _null_in_some(result: "PlainEstimates") -> list[Note]:
    """The types and totals that were withheld in some samples, and not in all."""
    estimated = (result.diagnostics["status"] != "failed").to_numpy()
    throughout = set(result.coverage.drop_nulls("reason")["cell_type"])
    notes = []
    some = [each for each in result.withheld if each.name not in throughout and not each.samples[estimated].all()]
    for reason in dict.fromkeys(each.reason for each in some):
        alike = [each for each in some if each.reason == reason]
        columns = {int(column) for each in alike for column in (each.samples & estimated).nonzero()[0]}
        if columns:
            samples = listing((result.samples[column] for column in sorted(columns)), 3)
            notes.append(warning("samples-null", f"{listing(each.name for each in alike)} in {samples}: {reason}."))
    return notes


def notes_on_signature(signature: "Reference") -> list[Note]:
    notes = list(signature.notes)
    if signature.values == "ratio":
        sentence = "Built from ratios: it fits only tables of ratios to the same reference."
        notes.append(warning("signature-of-ratios", sentence))
    return notes


def notes_on_analysis(result: "Analysis") -> list[Note]:
    skipped = [warning("analysis-skipped", f"No analysis of {name}: {why}.") for name, why in result.skipped.items()]
    return [*notes_on_estimates(result.estimates), *result.notes, *skipped]


def notes_on_run(results: "Results") -> list[Note]:
    """Each note of the published estimates once, after the datasets that it holds for."""
    datasets: dict[Note, dict[str, None]] = {}
    for record in results.manifest["estimates"]:
        for note in record["coded_notes"]:
            datasets.setdefault(Note(note["code"], note["level"], note["text"]), {})[record["dataset"]] = None
    return [note.about(listing(names)) for note, names in datasets.items()]
