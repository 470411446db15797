"""Every competitor on one dataset against its truth: the step that `truth`, `simulation` and `stress` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from decomix._core import Context
from decomix.data.composition import Composition
from decomix.deconvolution.result import Deconvolution
from decomix.errors import NotApplicable, listing
from decomix.jobs.grid import Entry, Grid
from decomix.signatures.tree import CellTree
from decomix.simulate import Mixtures
from decomix.spec.datasets import Mixing
from decomix.studies.display import described
from decomix.studies.ranking import Standing, standing
from decomix.studies.scoring import Comparison, Rules, ScoreRows, compared, overall


@dataclass(frozen=True, eq=False)
class Marked:
    rows: pl.DataFrame
    # The labels, `signature`, `method`, and one column a metric.
    summary: list[dict[str, Any]]
    standing: Standing | None
    comparisons: dict[tuple[str, str], Comparison]
    notes: tuple[str, ...]


def mark(
    context: Context,
    truth: Composition | Mixtures | None,
    *results: Deconvolution | None,
    entries: Sequence[Entry],
    rules: Rules,
    labels: dict[str, Any],
    seed: int,
    rank: bool = True,
    detailed: bool = True,
) -> Marked:
    """`detailed` adds a row for each sample, and keeps the matched values for figures."""
    if truth is None:
        raise NotApplicable(f"there is no truth for {labels['dataset']}")
    known = truth.truth if isinstance(truth, Mixtures) else truth
    tree, rows, summary, comparisons, pairs = CellTree(rules.tree), ScoreRows(), [], {}, {}
    done = {entry: result for entry, result in zip(entries, results, strict=True) if result}
    notes = dict.fromkeys([*variant_notes(done), *(f"{known.source}: {note}" for note in known.notes)])
    for entry, result in done.items():
        if not detailed:
            # These results are not kept, so what they say of their signature would reach no other part of the report.
            notes |= dict.fromkeys(note for note in result.notes if note.startswith(result.signature))
        if not (cell_types := tree.meet(known.cell_types, result.cell_types, level=rules.level)):
            notes[
                f"{entry.signature} ({listing(result.cell_types, 3)}) shares no cell type with {known.source} "
                f"({listing(known.cell_types, 3)}); synonyms go under `cell_types` in the spec."
            ] = None
            continue
        comparison = compared(result, known, tree, cell_types)
        notes |= dict.fromkeys(comparison.notes)
        rows.compare(comparison, rules, context, per_sample=detailed, **labels, **entry._asdict())
        values = {metric.name: overall(comparison, metric, rules, context) for metric in rules.chosen_metrics()}
        summary.append(labels | entry._asdict() | {"cell types": len(cell_types)} | values)
        pairs[entry] = (result, known)
        if detailed:
            comparisons[entry.signature, entry.method] = comparison
    if done and not summary:
        raise NotApplicable(" ".join(notes))
    ranked = standing(pairs, rules, seed, context) if rank else None
    return Marked(rows.frame(), summary, ranked, comparisons, tuple(notes))


def independence(grid: Grid, mixing: Mixing, entries: list[Entry]) -> list[str]:
    """For each signature, whether the mixed cells were kept out of it."""
    notes = []
    for name in dict.fromkeys(entry.signature for entry in entries):
        built = grid.built_from(name) == mixing.profiles
        if built and mixing.hold_out:
            notes.append(f"The mixtures come from donor {', '.join(mixing.hold_out)} alone, held out of {name}.")
        elif built or name == mixing.profiles:
            notes.append(
                f"No donor was held out: the mixtures come from the cells behind {name}, so its scores are in-sample."
            )
        else:
            notes.append(f"No donor was held out of {name}: if it was made from these cells, its scores are in-sample.")
    return notes


def variant_notes(results: Mapping[Entry, Deconvolution]) -> list[str]:
    return [f"{described(entry)}: {result.variant}." for entry, result in results.items() if result.variant]


def summary_frame(marked: Sequence[Marked]) -> pl.DataFrame:
    rows = [row for each in marked for row in each.summary]
    return pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col(pl.Null).cast(pl.Float64))


def distinct_notes(marked: Sequence[Marked]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note for each in marked for note in each.notes))
