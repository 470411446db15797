"""A table that is too large to hold, fitted a few samples at a time, with the result that the whole would give."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from decomix._core import digests
from decomix.data.large import LargeFile
from decomix.data.load import load_some_genes
from decomix.estimates import Estimates
from decomix.estimation.default import signature_for
from decomix.estimation.fit_checks import doubted
from decomix.estimation.labelling import labelled
from decomix.estimation.prepare import Prepared, prepare
from decomix.estimation.provenance import values_hash
from decomix.estimation.samples import all_samples
from decomix.estimation.screening import COMPARED_GENES
from decomix.estimation.treatment import treat
from decomix.genes.identifiers import kind_of_id
from decomix.methods.base import Fit, Method, Options
from decomix.methods.problem import Problem
from decomix.model.dataset import Dataset
from decomix.model.estimates import Withheld
from decomix.model.names import positions, spread_rows
from decomix.model.reference import Reference
from decomix.model.request import Input, Request
from decomix.model.table import Table
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.progress import step
from decomix.references.builtin import TUMOUR
from decomix.references.load import find_reference
from decomix.references.matching import match_genes

PART_VALUES = 8_000_000
Value = TypeVar("Value")


class NotInParts(Exception):
    """The parts might give another result than the whole."""


@dataclass(frozen=True, eq=False)
class LargeTable:
    # Some genes in all the samples, which are enough to choose the signature.
    outline: Table
    file: LargeFile
    # The method looks at no other genes.
    outline_suffices: bool
    exact_genes: bool

    def parts(self) -> Iterator[Table]:
        samples = len(self.outline.samples)
        for columns in np.array_split(np.arange(samples), 1 + samples * len(self.file.genes) // PART_VALUES):
            part = self.outline.take_samples(columns.tolist())
            yield part if self.outline_suffices else self.file.with_all_genes(part)

    def estimated(self, reference: Reference, first: Prepared, method: Method, options: Options) -> Estimates:
        """`first` is the first part, and `reference` is as it was before the method adapted it."""
        assert method.in_parts is not None
        parts = _Parts(self, reference, first, method, options)
        with step(f"Fitting {method.name}", lambda: (parts.samples_done, len(self.outline.samples))):
            if (fit := method.in_parts(parts, options)) is None:
                raise NotInParts
        prepared = _joined_inputs(parts.inputs, self.outline)
        result = labelled(prepared, fit, parts.unfitted, method)
        names = [prepared.samples.names[column] for column in prepared.kept.tolist()]
        values = values_hash(first.problem, names, np.vstack(parts.digests))
        return replace(result, provenance={"values_sha256": values})


def large_table(path: Path, request: Request, given: Input, method: Method, exact_genes: bool) -> LargeTable | None:
    """None if the table is small, or must be read whole."""
    if method.in_parts is None or given.missing not in ("auto", "omit") or given.ratios:
        return None
    signature = TUMOUR if request.reference is None else request.reference

    def used() -> pl.Series | None:
        if method.genes_used is None:
            return None
        return method.genes_used(find_reference(signature, exact_genes=exact_genes, scale=request.reference_scale))

    def rows(named: Table) -> Indices | None:
        # These are matched to a signature under other names.
        if not exact_genes and (named.species == "mouse" or kind_of_id(named.genes)):
            return None
        if (genes := used()) is None and request.reference is not None:
            return np.empty(0, np.intp)  # No signature is to be chosen, and the parts bring their own genes.
        wanted = find_reference(TUMOUR, exact_genes=exact_genes).gene_names if genes is None else genes
        compared = spread_rows(named.names, COMPARED_GENES, without=wanted)
        return np.union1d(np.flatnonzero(positions(named.names, wanted) >= 0), compared)

    options = given.reading().model_copy(update={"exact_genes": exact_genes})
    if (read := load_some_genes(path, options, rows)) is None:
        return None
    outline, file = read
    outline = treat(outline, given)
    if used() is not None and (
        request.reference is not None
        or signature_for(Dataset((outline,)), method.default_signature, exact_genes) == TUMOUR
    ):
        outline = replace(outline, observed=~np.isnan(np.fmax.reduce(outline.values, axis=1)))
        return LargeTable(outline, file, outline_suffices=True, exact_genes=exact_genes)
    if given.rename_by or given.group_by:  # The file knows its samples by their own names.
        return None
    return LargeTable(outline, file.among(outline), outline_suffices=False, exact_genes=exact_genes)


@dataclass
class _Parts:
    """The `Parts` of a method, which also keeps what it takes to label the answer."""

    large: LargeTable
    reference: Reference
    first_input: Prepared
    method: Method
    options: Options
    samples_done: int = 0
    inputs: list[Prepared] = field(default_factory=list)
    unfitted: dict[int, str] = field(default_factory=dict)
    digests: list[Floats] = field(default_factory=list)

    @property
    def first(self) -> Problem:
        return self.first_input.problem

    @property
    def has_gaps(self) -> bool:
        return self.large.file.has_gaps

    def __iter__(self) -> Iterator[Problem]:
        return (prepared.problem for prepared in self._prepared())

    def fitted(self, solve: Callable[[Any, Any], Fit] | None = None) -> Fit:
        fits: list[Fit] = []
        for prepared in self._prepared():
            problem = prepared.problem
            fit, unfitted = doubted(problem, (solve or self.method.solve)(problem, self.options), self.method)
            self.unfitted |= _shifted(unfitted, sum(len(each.kept) for each in self.inputs))
            self.digests.append(digests(problem.y, problem.context))
            # The problem is the first's, so that this part's values can be freed.
            self.inputs.append(replace(prepared, problem=self.first))
            fits.append(fit)
        return _joined_fits(fits, self.first.samples)

    def _prepared(self) -> Iterator[Prepared]:
        first = self.first
        self.samples_done = 0
        for part in self.large.parts():
            table = match_genes(part, self.reference, self.large.exact_genes)
            prepared = prepare([table], first.reference, self.method, {}, first.seed, first.context)
            # Whatever is decided from a table's values, such as the row that is kept of a gene, leaves a note.
            _same([each.omics[0].table.notes for each in (prepared.problem, first)])
            _same([len(table.genes), len(part.genes)])
            yield prepared
            self.samples_done += len(part.samples)


def _same(values: Sequence[Value]) -> Value:
    if any(value != values[0] for value in values):
        raise NotInParts
    return values[0]


def _shifted(reasons: Mapping[int, str], start: int) -> dict[int, str]:
    return {start + column: reason for column, reason in reasons.items()}


def _joined_reasons(reasons: Sequence[Mapping[int, str]], starts: Sequence[int]) -> dict[int, str]:
    return dict(pair for each, start in zip(reasons, starts, strict=False) for pair in _shifted(each, start).items())


def _joined_inputs(inputs: Sequence[Prepared], outline: Table) -> Prepared:
    starts = np.cumsum([0, *(len(each.samples.names) for each in inputs)]).tolist()
    evidence = replace(
        inputs[0].evidence,
        genes=np.concatenate([each.evidence.genes for each in inputs]),
        observed=np.hstack([each.evidence.observed for each in inputs]),
    )
    return replace(
        inputs[0],
        samples=all_samples([outline]),
        kept=np.concatenate([each.kept + start for each, start in zip(inputs, starts, strict=False)]),
        left_out=_joined_reasons([each.left_out for each in inputs], starts),
        evidence=evidence,
    )


def _joined_fits(fits: Sequence[Fit], first_samples: Sequence[str]) -> Fit:
    """Side by side. A table that has no column for each sample is the first part's."""
    first = fits[0]
    _same([(fit.extra_types, fit.failed_types, fit.kind, fit.unit, fit.additive, fit.variant) for fit in fits])
    starts = np.cumsum([0, *(fit.estimates.shape[1] for fit in fits)]).tolist()
    withheld: dict[tuple[str, str], Flags] = {}
    for fit, start in zip(fits, starts, strict=False):
        for each in fit.withheld:
            samples = withheld.setdefault((each.name, each.reason), np.zeros(starts[-1], bool))
            samples[start : start + len(each.samples)] |= each.samples
    tables = dict(first.tables)
    for name, table in first.tables.items():
        if table.columns[-1] == first_samples[-1]:
            labels = table.columns[: -len(first_samples)]
            tables[name] = table.hstack([column for fit in fits[1:] for column in fit.tables[name].drop(labels)])
    contents = [fit.content for fit in fits if fit.content is not None and np.ndim(fit.content) == 2]
    states = [fit.states.values for fit in fits if fit.states is not None]
    return replace(
        first,
        estimates=np.hstack([fit.estimates for fit in fits]),
        failed_samples=_joined_reasons([fit.failed_samples for fit in fits], starts),
        unsettled_samples=_joined_reasons([fit.unsettled_samples for fit in fits], starts),
        withheld=tuple(Withheld(name, samples, reason) for (name, reason), samples in withheld.items()),
        statistics={name: np.concatenate([fit.statistics[name] for fit in fits]) for name in first.statistics},
        layers={name: np.hstack([fit.layers[name] for fit in fits]) for name in first.layers},
        tables=tables,
        notes=tuple(dict.fromkeys(note for fit in fits for note in fit.notes)),
        content=np.hstack(contents) if contents else first.content,
        states=first.states and replace(first.states, values=np.hstack(states)),
    )
