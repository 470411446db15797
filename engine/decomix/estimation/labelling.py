"""A method's answer, put back among all the samples and cell types, with what its numbers mean."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from decomix.errors import InputError, listing
from decomix.estimates import Estimates
from decomix.estimation.prepare import Prepared
from decomix.methods.base import Fit, Method
from decomix.methods.problem import Problem, ProfileProblem
from decomix.model.estimates import Withheld
from decomix.model.notes import Note, by_level, warning
from decomix.model.table import Table
from decomix.model.units import Content, unit_of
from decomix.model.vocabulary import Floats, Indices, Unit

UNOBSERVED = "types with no marker observed in this sample are null"


def labelled(prepared: Prepared, fit: Fit, unfitted: Mapping[int, str], method: Method) -> Estimates:
    """`fit` and `unfitted` are what `doubted` gives."""
    problem = prepared.problem
    columns = prepared.kept
    count = len(prepared.samples.names)
    reference = problem.reference
    kind = fit.kind or method.returns
    cell_types = reference.cell_types + fit.extra_types
    if len(set(cell_types)) < len(cell_types):
        raise InputError(f"{method.name} adds {listing(fit.extra_types)}, which {reference.name} must not have too")
    rows = np.concatenate([problem.types, np.arange(len(reference.cell_types), len(cell_types))])
    failed = {int(columns[column]): reason for column, reason in fit.failed_samples.items()}

    def restored(values: Floats, what: str) -> Floats:
        if np.shape(values) != (len(rows), len(columns)):
            raise TypeError(
                f"{method.name} gave {what} of shape {np.shape(values)}; "
                f"cell types x samples is {(len(rows), len(columns))}"
            )
        whole = np.full((len(cell_types), count), np.nan, order="F")
        whole[np.ix_(rows, columns) if prepared.left_out else rows] = values
        whole[np.isinf(whole)] = np.nan
        whole[:, list(failed)] = np.nan
        return whole

    def by_sample(values: np.typing.ArrayLike, others: float = np.nan) -> Floats:
        whole = np.full(count, others)
        whole[columns] = values
        return whole

    unobserved = prepared.evidence.observed == 0
    lacking = problem.types[unobserved.any(axis=1)[problem.types]].tolist()
    withheld = [Withheld(cell_types[row], unobserved[row], UNOBSERVED) for row in lacking]
    withheld += [Withheld(each.name, by_sample(each.samples, 0) > 0, each.reason) for each in fit.withheld]
    withheld = [each for each in withheld if each.samples[columns].any()]
    layers = {name: restored(layer, name) for name, layer in fit.layers.items()}
    for each in withheld:
        for layer in layers.values() if each.name in cell_types else ():
            layer[cell_types.index(each.name), each.samples] = np.nan

    states = fit.states
    if states is not None:
        values = np.array([by_sample(row) for row in states.values])
        values[:, list(failed)] = np.nan
        for each in withheld:
            values[np.outer(np.array(states.cell_types) == each.name, each.samples)] = np.nan
        values[~np.isin(states.cell_types, problem.cell_types)] = np.nan
        states = replace(states, values=values)

    notes = [
        *fit.notes,
        *prepared.notes,
        *reference.notes,
        *(note for omic in problem.omics for note in _notes_of(omic.table, named=len(problem.omics) > 1)),
    ]
    if reference.values == "standardised" and isinstance(problem, ProfileProblem):
        note = f"{reference.name} holds standardised values, not abundances, so {method.name} fits it badly."
        notes.insert(0, warning("signature-standardised", note))
    measured = unit_of(problem.omics[0].table.assay or reference.assay)
    of_cells = reference.counted and method.needs.per_cell and isinstance(problem, ProfileProblem)
    return Estimates(
        method=method.name,
        signature=reference.name,
        catalogue_name=reference.catalogue_name,
        kind=kind,
        unit=None if kind == "score" else fit.unit or ("cells" if of_cells else measured),
        cell_types=cell_types,
        samples=prepared.samples.names,
        fitted=restored(fit.estimates, "estimates"),
        annotations=prepared.samples.annotations,
        evidence=prepared.evidence,
        additive=kind != "score" or fit.additive,
        content=_content(problem, fit, measured, rows, restored),
        state_estimates=states,
        withheld=tuple(withheld),
        statistics={name: by_sample(statistic) for name, statistic in fit.statistics.items()},
        failed_samples={**prepared.left_out, **failed},
        unfitted_samples={int(columns[column]): reason for column, reason in unfitted.items()},
        unsettled_samples={int(columns[column]): reason for column, reason in fit.unsettled_samples.items()},
        failed_types={int(rows[row]): reason for row, reason in fit.failed_types.items()},
        layers=layers,
        tables=fit.tables,
        notes=by_level(note if isinstance(note, Note) else warning("method", note) for note in notes),
        variant=fit.variant,
        places=reference.tree.places,
    ).noting_undecided()


def _notes_of(table: Table, named: bool) -> list[Note]:
    return [note.about(table.source) if named else note for note in table.notes]


def _content(
    problem: Problem, fit: Fit, unit: Unit | None, rows: Indices, restored: Callable[[Floats, str], Floats]
) -> Content | None:
    if fit.content is not None and np.ndim(fit.content) == 2:
        return Content(unit, np.nan_to_num(restored(fit.content, "content"), nan=1))
    amounts = np.ones(len(problem.reference.cell_types) + len(fit.extra_types))
    known = problem.reference.relative_content
    if fit.content is not None:
        amounts[rows] = fit.content
    elif known is not None:
        amounts[: len(known)] = known
    else:
        return None
    return Content(unit, amounts[:, None])
