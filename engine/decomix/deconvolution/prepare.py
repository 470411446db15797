"""The one preparation step: tables and a signature become the arrays that a method declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from decomix._core import Context
from decomix.data.samples import match_samples
from decomix.data.table import Table, positions
from decomix.deconvolution.alignment import knowledge, measured_pairs, measured_sets
from decomix.deconvolution.result import Deconvolution
from decomix.deconvolution.scales import Conversion, Measured, conversion
from decomix.deconvolution.screening import Evidence, count_evidence, unusable_samples
from decomix.errors import NotApplicable, listing
from decomix.methods.base import Fit, Method, Omic, Problem, WholeTable
from decomix.signatures.signature import Signature
from decomix.vocabulary import Floats, Indices


@dataclass(frozen=True)
class Prepared:
    """A problem, and what it takes to put its answer back among all the samples and types."""

    problem: Problem
    samples: tuple[str, ...]
    sample_indices: Indices
    type_indices: Indices
    evidence: Evidence
    # Why a sample is not in the problem.
    left_out: Mapping[int, str]
    notes: tuple[str, ...]


def prepare(
    tables: list[Table],
    signature: Signature,
    method: Method,
    gene_tables: Mapping[str, Table],
    run_another: Callable[[str, Mapping[str, Any]], Deconvolution],
    seed: int,
    context: Context,
) -> Prepared:
    if len(tables) > 1 and not method.needs.joint:
        raise NotApplicable(f"{method.name} takes one table at a time")
    source = " + ".join(table.source for table in tables)
    conversions = [conversion(table, signature, method) for table in tables]
    first = conversions[0]
    known = knowledge(signature, method, lambda: first.measured_genes(signature.matrix))
    blocks = [each.measured(known.genes) for each in conversions]
    samples, places, notes = _all_samples(tables)
    parts = [_spread(block.values, place, len(samples)) for block, place in zip(blocks, places, strict=True)]
    y = parts[0] if len(parts) == 1 else np.vstack(parts)
    rows = np.concatenate([block.found for block in blocks])

    markers = known.markers[rows]
    types = np.flatnonzero(markers.any(axis=0))
    if not types.size:
        complete = "" if method.needs.missing else " without a gap"
        raise NotApplicable(f"{source} has no marker{complete} of any cell type in {signature.name}")
    for table, part in zip(tables, parts, strict=True):
        if not len(part):
            notes += (f"{table.source} has no gene of {signature.name}, so it adds nothing.",)
    cell_types = tuple(signature.cell_types[index] for index in types.tolist())
    unmeasured = tuple(name for name in signature.cell_types if name not in cell_types)
    if unmeasured:
        notes += (f"No marker was measured for {listing(unmeasured)}: null.",)

    evidence = count_evidence(known, rows, y, context)
    left_out = unusable_samples(tables, y, evidence, method, len(types))
    kept = _all_but(list(left_out), len(samples))
    if not kept.size:
        raise NotApplicable(f"{method.name} can use no sample of {source}; of {samples[0]!r}, {left_out[0]}")
    if len(kept) < method.needs.min_samples:
        raise NotApplicable(
            f"{method.name} compares samples within a cohort and needs at least {method.needs.min_samples}; "
            f"{source} has {len(kept)}" + (" that it can use" if left_out else "")
        )

    def usable(values: Floats) -> Floats:
        return values[:, kept] if left_out else values

    def whole_table(most_genes: int | None = None, *, omic: int = 0) -> WholeTable:
        whole = _whole_table(conversions[omic], blocks[omic], signature.background, most_genes)
        return replace(whole, values=usable(_spread(whole.values, places[omic], len(samples))))

    def solve_with(name: str, options: Mapping[str, Any]) -> Fit:
        answer = run_another(name, options)
        return Fit(answer.values[np.ix_(types, kept)], kind=answer.kind)

    def anchors() -> tuple[Floats, Floats] | None:
        if signature.anchors is None:
            return None
        order = signature.anchors.genes.arg_sort().to_numpy()
        block = first.measured(signature.anchors.genes.gather(order))
        return usable(_spread(block.values, places[0], len(samples))), signature.anchors.means[
            np.ix_(order[block.found], types)
        ]

    def cut(part: str, chosen: Indices = rows) -> Floats | None:
        values: Floats | None = getattr(known.profiles, part, None)
        if values is None or known.profile_rows is None:
            return None
        values = values[known.profile_rows[chosen]]
        return values[:, types] if unmeasured else values

    genes = known.genes[rows]
    problem = Problem(
        y=usable(y),
        genes=genes,
        samples=tuple(samples[index] for index in kept.tolist()) if left_out else samples,
        cell_types=cell_types,
        omics=_omics(conversions, blocks),
        whole_table=whole_table,
        solve_with=solve_with,
        seed=seed,
        context=context,
        profiles=cut("means"),
        deviations=cut("deviations"),
        drift=cut("drift"),
        anchors=anchors,
        markers=markers[:, types] if unmeasured else markers,
        pairs=measured_pairs(known, [block.found for block in blocks], types),
        sets=measured_sets(known, blocks[0].found, types),
        constants=signature.constants or {},
        type_indices=types,
        gene_tables={name: _on_axes(table, genes, cell_types) for name, table in gene_tables.items()},
        unmeasured_types=unmeasured,
        unmeasured_profiles=cut("means", _all_but(rows, len(known.genes))),
    )
    notes += tuple(note for each in conversions for note in each.notes)
    return Prepared(problem, samples, kept, types, evidence, left_out, notes)


def _all_but(excluded: Indices | list[int], count: int) -> Indices:
    kept = np.ones(count, dtype=bool)
    kept[excluded] = False
    return kept.nonzero()[0]


def _all_samples(tables: list[Table]) -> tuple[tuple[str, ...], list[Indices | None], tuple[str, ...]]:
    """The union of the omics' samples, where each omic's columns stand in it, and notes."""
    samples, notes = tables[0].samples, []
    places: list[Indices | None] = [None if len(tables) == 1 else np.arange(len(samples))]
    for table in tables[1:]:
        match = match_samples(samples, table.samples)
        if not len(match.left):
            raise NotApplicable(
                f"{table.source} ({listing(table.samples, 2)}) shares no sample name with {tables[0].source} "
                f"({listing(samples, 2)}), so there is nothing to fit jointly"
            )
        new, place = np.setdiff1d(np.arange(len(table.samples)), match.right), np.empty(len(table.samples), np.intp)
        place[match.right], place[new] = match.left, len(samples) + np.arange(len(new))
        places.append(place)
        samples += tuple(table.samples[column] for column in new)
        notes.append(f"{table.source} shares {len(match.left):,} samples with the tables before it.")
    return samples, places, tuple(notes)


def _spread(values: Floats, place: Indices | None, samples: int) -> Floats:
    """One omic's values over the samples of all."""
    if place is None:
        return values
    spread = np.full((len(values), samples), np.nan)
    spread[:, place] = values
    return spread


def _whole_table(data: Conversion, block: Measured, background: pl.Series | None, most_genes: int | None) -> WholeTable:
    names = data.table.genes
    if most_genes is not None:
        some = data.measured(names.sort().gather_every(max(1, len(names) // most_genes)))
        return WholeTable(some.values, np.empty(0, np.intp), names.gather(some.rows))
    if background is None:
        return WholeTable(data.values(), block.rows, names)
    inside = np.zeros(len(names), dtype=bool)
    inside[data.observed(np.flatnonzero(positions(names, background) >= 0))] = True
    inside[block.rows] = True
    chosen = np.flatnonzero(inside)
    return WholeTable(data.values(chosen), (inside.cumsum() - 1)[block.rows], names.gather(chosen))


def _omics(conversions: list[Conversion], blocks: list[Measured]) -> tuple[Omic, ...]:
    omics, start = [], 0
    for each, block in zip(conversions, blocks, strict=True):
        rows = slice(start, start := start + len(block.rows))
        omics.append(Omic(each.table.source, each.table.assay, each.ratios, rows, each.pseudocount))
    return tuple(omics)


def _on_axes(table: Table, genes: pl.Series, cell_types: tuple[str, ...]) -> Floats:
    """A gene x cell-type table on the problem's axes, NaN where it says nothing."""
    rows, columns = positions(genes, table.genes), positions(pl.Series(cell_types), pl.Series(table.samples))
    if (rows < 0).all() or (columns < 0).all():
        raise NotApplicable(
            f"{table.source} must have the signature's genes ({listing(genes, 2)}) in rows "
            f"and its cell types ({listing(cell_types, 2)}) in columns"
        )
    return np.pad(table.values, ((0, 1), (0, 1)), constant_values=np.nan)[np.ix_(rows, columns)]
