"""The one preparation step: tables and a reference become the input that a method declared."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.errors import NotApplicable, listing
from decomix.estimation.alignment import measured_pairs, measured_sets, selection
from decomix.estimation.samples import Samples, all_samples
from decomix.estimation.scales import on_scale
from decomix.estimation.screening import count_evidence, unusable_samples
from decomix.methods.base import Method
from decomix.methods.problem import PairProblem, Problem, ProfileProblem, SetProblem
from decomix.model.estimates import Evidence
from decomix.model.names import positions
from decomix.model.notes import Note, warning
from decomix.model.reference import Reference
from decomix.model.table import Table
from decomix.model.vocabulary import Floats, Indices


@dataclass(frozen=True)
class Prepared:
    """A problem, and what it takes to put its answer back among all the samples."""

    problem: Problem
    samples: Samples
    # Where the problem's samples stand among all, and why the others were left out.
    kept: Indices
    left_out: Mapping[int, str]
    evidence: Evidence
    notes: tuple[Note, ...]


def prepare(
    tables: list[Table],
    reference: Reference,
    method: Method,
    gene_tables: Mapping[str, Table],
    seed: int,
    context: Context,
) -> Prepared:
    if len(tables) > 1 and not method.needs.joint:
        raise NotApplicable(f"{method.name} takes one table at a time")
    reference = reference.per_cell if method.needs.per_cell else reference
    source = " + ".join(table.source for table in tables)
    samples = all_samples(tables)
    omics = [
        replace(on_scale(table, reference, method), columns=columns)
        for table, columns in zip(tables, samples.columns, strict=True)
    ]
    chosen = selection(reference, method, omics[0])
    blocks = [omic.measured(chosen.names) for omic in omics]
    y = blocks[0].values if len(blocks) == 1 else np.vstack([block.values for block in blocks])
    rows = np.concatenate([block.found for block in blocks])

    markers = chosen.markers.take(rows, axis=0)
    evidence = count_evidence(chosen, rows, y, context)
    notes = list(samples.notes)
    types = np.flatnonzero(evidence.measured)
    if not types.size:
        complete = "" if method.needs.missing else " without a gap"
        raise NotApplicable(f"{source} has no marker{complete} of any cell type in {reference.name}")
    for table, block in zip(tables, blocks, strict=True):
        if not len(block.rows):
            note = f"{table.source} has no gene of {reference.name}, so it adds nothing."
            notes.append(warning("table-unused", note))
    if unmeasured := [reference.cell_types[index] for index in np.flatnonzero(evidence.measured == 0)]:
        notes.append(warning("markers-unmeasured", f"No marker was measured for {listing(unmeasured)}: null."))
    if method.needs.unmeasured and reference.states is not None:
        types = np.arange(len(reference.cell_types))
    cell_types = tuple(reference.cell_types[index] for index in types.tolist())

    left_out = unusable_samples(tables, y, evidence, method, len(types), chosen.marker_names)
    kept = np.delete(np.arange(len(samples.names)), list(left_out))
    if not kept.size:
        raise NotApplicable(f"{method.name} can use no sample of {source}; of {samples.names[0]!r}, {left_out[0]}")
    if len(kept) < method.needs.min_samples:
        raise NotApplicable(
            f"{method.name} compares samples within a cohort and needs at least {method.needs.min_samples}; "
            f"{source} has {len(kept)}" + (" that it can use" if left_out else "")
        )

    end = 0
    for index, (omic, block) in enumerate(zip(omics, blocks, strict=True)):
        columns = omic.columns if not left_out else kept if omic.columns is None else omic.columns[kept]
        own = slice(end, end := end + len(block.rows))
        omics[index] = replace(omic, columns=columns, rows=own, table_rows=block.rows)
    genes = chosen.genes[rows]
    problem = Problem(
        y=y[:, kept] if left_out else y,
        genes=genes,
        samples=tuple(samples.names[index] for index in kept.tolist()) if left_out else samples.names,
        cell_types=cell_types,
        marker_flags=markers[:, types] if unmeasured else markers,
        omics=tuple(omics),
        reference=reference,
        types=types,
        gene_tables={name: _on_axes(table, genes, cell_types) for name, table in gene_tables.items()},
        seed=seed,
        context=context,
    )
    if chosen.profiles is not None:
        problem = ProfileProblem(**vars(problem), profiles=chosen.profiles.take(rows, types if unmeasured else ...))
    elif chosen.pairs is not None:
        found = [block.found for block in blocks]
        problem = PairProblem(**vars(problem), pairs=measured_pairs(chosen, chosen.pairs, found, types))
    elif chosen.sets:
        problem = SetProblem(**vars(problem), sets=measured_sets(chosen, blocks[0].found, types))
    return Prepared(problem, samples, kept, left_out, evidence, tuple(notes))


def _on_axes(table: Table, genes: pl.Series, cell_types: tuple[str, ...]) -> Floats:
    """A gene x cell-type table on the problem's axes, NaN where it says nothing."""
    rows = positions(genes, table.names)
    columns = positions(pl.Series(cell_types), pl.Series(table.samples))
    if (rows < 0).all() or (columns < 0).all():
        raise NotApplicable(
            f"{table.source} must have the signature's genes ({listing(genes, 2)}) in rows "
            f"and its cell types ({listing(cell_types, 2)}) in columns"
        )
    return np.pad(table.values, ((0, 1), (0, 1)), constant_values=np.nan)[np.ix_(rows, columns)]
