"""Expression by cell type, for the whole genome: each gene's origin, the cohort's profiles, and each sample's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from decomix.analysis import sentences
from decomix.analysis.differential import Differential
from decomix.analysis.genes import GeneOptions, LogExpression, log_expression
from decomix.analysis.linear import FDR, batches
from decomix.analysis.mixture import LEAST_SHARE, TIGHT, GeneMixture, fit_mixture, signal_parts
from decomix.analysis.sentences import Citations
from decomix.errors import InputError, NotApplicable, unknown_name
from decomix.estimates import Estimates
from decomix.figures.findings import Figure, Findings
from decomix.model.composition import are_parts, estimated
from decomix.model.names import positions
from decomix.model.notes import Note, info, warning
from decomix.model.reference import Reference
from decomix.model.table import Table, counted, labelled_frame
from decomix.model.tree import CellTree
from decomix.model.validation import amended
from decomix.model.vocabulary import Flags, Floats, Source
from decomix.progress import step
from decomix.references.load import find_reference
from decomix.references.orthologues import across_species
from decomix.threads import serial_blas

LEAST_SAMPLES = 8
# The mean part of the signal from which a type gets a profile in each sample, and its least part in a sample.
ABUNDANT = 0.1
_PRESENT = 0.03
_SUBTRACTED = 0.5
# One-sided 95%, in standard errors.
_SURE = 1.645
# A type is specific for a gene from this many times the level of the other cells.
_SPECIFIC = 3
# The cohort must decide at least this much of one direction of the shares.
_INFORMED = 0.5
_GENES_SHOWN = 30
_LIKE_THE_BULK = (
    "A type's own expression in each sample is mostly the bulk, rescaled. In mixtures of real cells, the tumour's "
    "followed the truth no better than the bulk did."
)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """What each cell type expresses, as far as the cohort can tell.

    Attributes:
        cell_types: The parts of a sample. Types that the estimates do not tell apart are pooled.
        samples: Those that have estimates.
        notes: What limits the result.
    """

    cell_types: tuple[str, ...]
    samples: tuple[str, ...]
    notes: tuple[Note, ...]
    _expression: LogExpression = field(repr=False)
    _parts: Floats = field(repr=False)
    _mixture: GeneMixture = field(repr=False)
    _in_signature: Flags = field(repr=False)
    _tree: CellTree = field(repr=False)

    def __repr__(self) -> str:
        return f"<Expression of {len(self._expression.genes):,} genes in {len(self.cell_types)} cell types>"

    @cached_property
    @serial_blas()
    def origin(self) -> pl.DataFrame:
        """One row a gene: each type's share of it in an average sample, its `origin`, `basis` and `reason`.

        The origin is the finest type or total that makes more than half of the gene, with 95% certainty. It is
        `specific` if its level is also three times that of the other cells, and it does not just outnumber them.
        Without an origin, there is a reason. The basis says whether the cohort, the signature or both gave the shares.
        """
        tree = self._tree
        mixture = self._mixture
        own = self.cell_types
        totals = [name for name in tree.branches(own) if name not in own and not tree.undecided(name, own)]
        names = [*own, *totals]
        within = ([name in tree.lineage(label) for label in own] for name in totals)
        members = np.array([*np.eye(len(own), dtype=bool), *within])
        sets = [
            row for row in np.argsort(members.sum(axis=1), kind="stable") if 0 < members[row].sum() < members.shape[1]
        ]
        summed = mixture.shares @ members[sets].T
        errors = mixture.share_errors(members[sets].astype(float))
        most = (summed - _SURE * errors > 0.5) & self._known[:, None]
        share = summed[np.arange(len(most)), most.argmax(axis=1)]
        part = (members[sets] @ self._parts.mean(axis=1))[most.argmax(axis=1)]
        specific = share * (1 - part) > _SPECIFIC * part * (1 - share)
        reasons = {
            "it has too few values, or hardly varies": ~self._measured,
            "it varies too much for reasons other than composition": ~self._known,
            "the data cannot tell which type makes most of it": ~most.any(axis=1)
            & (summed + _SURE * errors > 0.5)[:, : members.shape[1]].any(axis=1),
            "several types make it": ~most.any(axis=1),
            None: np.ones(len(most), bool),
        }
        return self._by_type(np.where(self._known[:, None], mixture.shares, np.nan)).with_columns(
            origin=pl.Series(names).gather(sets).gather(most.argmax(axis=1)).set(pl.Series(~most.any(axis=1)), None),
            specific=pl.Series(specific).set(pl.Series(~most.any(axis=1)), None),
            basis=pl.Series([None, "cohort", "signature", "both"]).gather(
                self._known * ((mixture.learned >= _INFORMED) + 2 * self._in_signature)
            ),
            reason=pl.Series(list(reasons)).gather(np.argmax(list(reasons.values()), axis=0)),
        )

    @cached_property
    def profiles(self) -> pl.DataFrame:
        """One row a gene: its level in a pure sample of each type, on the table's scale.

        Null where the standard error is more than half of both that level and the gene's level in the bulk.
        """
        mixture = self._mixture
        means = self._parts.mean(axis=1)
        errors = np.sqrt(mixture.covariance.diagonal(axis1=1, axis2=2))
        bulk = mixture.contributions.sum(axis=1, keepdims=True) * means
        known = self._known[:, None] & (errors < np.maximum(mixture.contributions, bulk) / 2)
        return self._by_type(self._on_scale(np.where(known, (self._levels - self._expression.offset).clip(0), np.nan)))

    @property
    def abundant(self) -> tuple[str, ...]:
        """The types that have a profile in each sample, the most abundant first."""
        means = self._parts.mean(axis=1)
        return tuple(self.cell_types[row] for row in np.argsort(-means) if means[row] >= ABUNDANT)

    @serial_blas()
    def in_samples(self, cell_type: str) -> pl.DataFrame:
        """Genes x samples: one of the `abundant` types' own expression, on the table's scale.

        Half of what the other types are expected to make is taken off the measured value, as it is there in any case.
        The rest is shared out in proportion, as other cells vary between patients too.
        Null for a gap, for a gene of which the type makes under a tenth, and for a sample that hardly has the type.
        """
        if cell_type not in self.abundant:
            raise InputError(unknown_name("abundant cell type", cell_type, self.abundant))
        mixture = self._mixture
        expression = self._expression
        own = self.cell_types.index(cell_type)
        values = np.exp2(expression.logs)
        table = expression.table
        if expression.offset:
            values = np.subtract(values, expression.offset, out=values).round(12).clip(0)
        if table.assay != "protein" and table.scale != "log2-ratio":
            # RNA is read as parts of a total. A proteome's total is at the mercy of albumin and haemoglobin.
            totals = np.nansum(values, axis=0)
            values *= totals.mean() / np.where(totals > 0, totals, np.nan)
        made = mixture.contributions[:, own, None]
        for genes in batches(*values.shape):
            measured = values[genes]
            expected = mixture.expected(genes)
            mine = made[genes] * mixture.relative[own]
            scale = np.nansum(measured, axis=1, keepdims=True) / (expected * ~np.isnan(measured) + 1e-300).sum(
                axis=1, keepdims=True
            )
            subtracted = _SUBTRACTED * (expected - mine)
            least = _SUBTRACTED * measured / expected
            values[genes] = np.maximum((measured - scale * subtracted) / (expected - subtracted), least) * made[genes]
        values /= self._parts[own].mean()
        values[(mixture.shares[:, own] < LEAST_SHARE) | ~self._measured] = np.nan
        values[:, self._parts[own] < _PRESENT] = np.nan
        return labelled_frame("gene", expression.genes, self.samples, self._on_scale(values))

    def methods(self, cite: Citations) -> str:
        return (
            "Each gene's level in each cell type was estimated by non-negative regression on the estimates, with "
            "log-normal errors and an entropy prior."
        )

    @cached_property
    def _measured(self) -> Flags:
        return self._expression.varies & (self._expression.measured >= LEAST_SAMPLES)

    @cached_property
    def _known(self) -> Flags:
        """The cohort or the signature says something of the shares."""
        return self._measured & ((self._mixture.learned >= _INFORMED) | self._in_signature)

    @cached_property
    def _levels(self) -> Floats:
        return np.asarray(self._mixture.contributions / self._parts.mean(axis=1) * np.exp(self._mixture.level)[:, None])

    def _on_scale(self, values: Floats) -> Floats:
        table = self._expression.table
        return values if table.scale == "linear" else np.log2(values + table.pseudocount)

    def _by_type(self, values: Floats) -> pl.DataFrame:
        return labelled_frame("gene", self._expression.genes, self.cell_types, values)


@step("Estimating expression by cell type")
@serial_blas()
def expression_by_type(
    estimates: Estimates,
    table: Source | Table,
    *,
    signature: Source | Reference | None = None,
    differential: Differential | None = None,
    **options: object,
) -> Expression:
    """Learn each gene's level in each cell type from how it follows the types across the samples.

    Args:
        estimates: Fractions or shares, or the relative fractions that `logmix` makes of ratios.
        table: The table that they were made from, or another of the same samples. Gaps are left out.
        signature: The one that gave the estimates, whose profiles then guide the genes that it has. One that decomix
            knows by name need not be given.
        differential: Of the same estimates and table. What it found between groups is then not put down to whichever
            type is commoner in a group.
        **options: Keys of `GeneOptions`.

    Raises:
        NotApplicable: The estimates are scores, or there are fewer than 8 samples.
    """
    chosen = amended(GeneOptions, None, options, "expression_by_type")
    samples = estimated(estimates)
    if not are_parts(estimates):
        raise NotApplicable(f"expression by cell type needs fractions or shares, and {estimates.method} gave scores")
    if len(samples) < LEAST_SAMPLES:
        raise NotApplicable(
            f"expression by cell type needs at least {LEAST_SAMPLES} samples with estimates, "
            f"and there are {len(samples)}"
        )
    expression = log_expression(estimates, table, samples, chosen.normalize)
    types, parts, members = signal_parts(estimates, samples)
    if len(types) < 2:
        raise NotApplicable("expression by cell type needs estimates of at least two types")
    names = tuple(estimates.samples[column] for column in samples)
    steady = expression.logs
    if differential is not None:
        if not differential.table["gene"].equals(expression.genes):
            raise InputError(f"{expression.table.source}: the differential expression is that of another table")
        steady = steady.copy()
        steady[np.ix_(differential.changed, samples.searchsorted(differential.design.samples))] -= differential.changes
    if signature is None:
        signature = estimates.catalogue_name
    profiles = np.full((len(steady), len(types)), np.nan)
    if signature is not None:
        _fill_profiles(
            profiles,
            expression.table,
            signature if isinstance(signature, Reference) else find_reference(signature),
            [members.get(name, {}) for name in types],
        )
    mixture = fit_mixture(steady, parts, profiles).averaged(fit_mixture(steady, parts, profiles, TIGHT))
    notes = tuple(_limits(estimates, expression.table))
    return Expression(types, names, notes, expression, parts, mixture, np.nansum(profiles, axis=1) > 0, estimates.tree)


def _limits(estimates: Estimates, table: Table) -> Iterator[Note]:
    if estimates.kind == "share":
        yield warning(
            "origin-among-shares",
            f"The estimates are shares among the types of {estimates.signature}, so whatever other cells make is put "
            "down to these.",
        )
    if estimates.kind == "score":
        yield warning(
            "origin-relative",
            "The estimates are relative to an assumed average sample, "
            "on which the share of a gene that all types express rests too.",
        )
    if table.scale == "log2-ratio":
        yield warning(
            "levels-are-ratios",
            "The table holds ratios, so levels compare types and samples within a gene, and not genes.",
        )


def _fill_profiles(profiles: Floats, table: Table, reference: Reference, parts: list[dict[str, float]]) -> None:
    """Genes x parts, where the reference has the gene and all of the part's members."""
    if reference.values != "abundance":
        return
    names = across_species(table, reference).genes
    for known in filter(None, (reference.matrix, reference.anchors, reference.genome)):
        found = positions(known.genes, names)
        rows = found[found >= 0]
        for column, members in enumerate(parts):
            if members and set(members) <= set(reference.cell_types):
                own = known.means[found >= 0][:, list(map(reference.cell_types.index, members))]
                profiles[rows, column] = np.average(own.clip(0), axis=1, weights=list(members.values()))


def expression_section(expression: Expression, differential: Differential | None = None) -> Findings:
    origin = expression.origin
    counts, named = sentences.commonest(origin.filter("specific")["origin"])
    headline = "The data show no gene that is specific to a cell type."
    tables = {}
    if named:
        specific = f"{counts['genes'].sum():,} are specific to a cell type or total"
        headline = f"Of {counted(origin.height, 'gene')}, {specific}: {named}."
        if common := (~origin["specific"]).sum():
            headline += f" Another {common:,} come mostly from one only because it is most of the sample."
        tables["specific genes by origin"] = counts.join(_examples(origin), "origin", "left", maintain_order="left")
    caution = (
        "A gene is put down to the type that it follows across the samples. "
        "One that a type induces in its neighbours looks the same."
    )
    notes = (*expression.notes, *sentences.lacking(origin, "origin for", "no-origin"), info("origin-inferred", caution))
    if expression.abundant:
        notes += (info("own-expression-like-bulk", _LIKE_THE_BULK),)
    figures = [] if differential is None else _changed(expression, differential)
    files = {"origin": origin, "profiles": expression.profiles}
    # Seven digits are ample, and these are the largest files by far.
    files |= {
        f"expression.{name}": expression.in_samples(name).cast({pl.Float64: pl.Float32}) for name in expression.abundant
    }
    return Findings(
        "expression", "expression", headline, figures=tuple(figures), tables=tables, files=files, notes=notes
    )


def _examples(origin: pl.DataFrame) -> pl.DataFrame:
    ordered = origin.filter("specific").sort(
        pl.max_horizontal(pl.col(pl.Float64)), descending=True, nulls_last=True, maintain_order=True
    )
    return ordered.group_by("origin").agg(pl.col("gene").head(8).str.join(", ").alias("the most specific"))


def _changed(expression: Expression, differential: Differential) -> list[Figure]:
    known = differential.table.filter(expression.origin["origin"].is_not_null(), pl.col("q") < FDR)
    after = pl.when(pl.col("adjusted_q") < FDR).then(pl.lit("still differ"))
    best = known.sort("p", maintain_order=True).filter(
        pl.int_range(pl.len()).over(pl.col("adjusted_q") < FDR) < _GENES_SHOWN
    )
    best = best.select("gene", verdict=after.otherwise(pl.lit("no longer differ")))
    shares = best.join(expression.origin, on="gene", maintain_order="left").unpivot(
        expression.cell_types, index=["gene", "verdict"], variable_name="cell type", value_name="share of the gene"
    )
    title = f"Where the genes that differ most by {differential.design.by.name} come from"
    caption = "Each cell type's share of the gene, in an average sample, for genes whose origin can be named. "
    caption += "They are parted by the result after adjusting for composition."
    figure = Figure("origin", "stacked", title, caption, shares, "gene", "share of the gene", "cell type", "verdict")
    return [figure] if best.height else []
