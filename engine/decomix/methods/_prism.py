"""What InstaPrism and BayesPrism share: each read of a sample comes from one state of one cell type."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from decomix import _core
from decomix.errors import InputError, NotApplicable, listing, unknown_name
from decomix.genes.levels import are_made_up
from decomix.methods._shares import covers_genome, observed_totals, unsolved
from decomix.methods.base import Fit, Options
from decomix.methods.problem import ProfileProblem
from decomix.model.notes import Note, guess, info
from decomix.model.reference import Profiles, Reference
from decomix.model.table import counted, labelled_frame, take_rows
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.resources.downloads import Unavailable, fetch

# The annotation of the profiles that holds genes x states.
STATES = "states"
FLOOR = 1e-8
GENE_GROUPS_FILE = "genelist.hs.new.txt"
# Single cells and bulk measure these differently, or donors differ in them.
UNRELIABLE_GROUPS = ("Rb", "Mrp", "other_Rb", "chrM", "MALAT1", "chrX", "chrY")
FEWEST_CELLS_A_GENE = 5
# A gene is an outlier if it holds over this part of a sample, in over this part of the samples.
OUTLIER_SHARE = 0.01
OUTLIER_SAMPLES = 0.1
# In a table of fewer genes, ordinary markers reach that part.
FEWEST_GENES_FOR_OUTLIERS = 1000


class PrismOptions(Options):
    malignant: str | Literal[False] | None = Field(
        None,
        description="The cell type whose updated profile is each sample's own; by default one whose name says tumour.",
    )
    clean_genes: bool | None = Field(
        None,
        description="Leave out ribosomal, mitochondrial, sex-linked and rare genes; by default for single cells.",
    )
    expression: tuple[str, ...] | str = Field(
        (), description="Cell types whose expression in each sample is wanted, as the table `sample_expression`."
    )


def floored(columns: Floats) -> Floats:
    """Each column scaled to sum to 1, with no gene impossible."""
    columns = np.maximum(columns, 0)
    floors = FLOOR * (columns.min(axis=0) == 0)
    columns *= (1 - floors * len(columns)) / np.maximum(columns.sum(axis=0), np.finfo(float).tiny)
    columns += floors
    return columns


def _cleans(reference: Reference, options: PrismOptions) -> bool:
    sums = reference.cell_sums
    of_cells = sums is not None and sums.detected is not None
    return of_cells if options.clean_genes is None else options.clean_genes


def with_states(reference: Reference, options: PrismOptions) -> Reference:
    if not _cleans(reference, options):
        return _with_states(reference, False, None)
    sums = reference.cell_sums
    if are_made_up(reference.genes if sums is None else sums.genes):
        return _with_states(reference, True, None)
    try:
        return _with_states(reference, True, fetch(GENE_GROUPS_FILE))
    except Unavailable as error:
        raise Unavailable(
            "leaving out ribosomal, mitochondrial and sex-linked genes takes their list; "
            f"`clean_genes: false` (--set clean_genes=false) keeps them. {error}"
        ) from error


@lru_cache(maxsize=4)
def _with_states(reference: Reference, clean: bool, gene_groups: Path | None) -> Reference:
    sums = reference.cell_sums
    given = reference.genome or reference.matrix
    if sums is not None:
        kept = np.asarray(sums.state_sums.any(axis=1))
        if gene_groups:
            kept &= _reliable(sums.genes, gene_groups)
        if clean and sums.detected is not None:
            kept &= sums.detected.sum(axis=1) >= FEWEST_CELLS_A_GENE
        states = {STATES: floored(sums.state_sums[kept])}
        return replace(reference, genome=Profiles(sums.genes.filter(kept), sums.type_sums[kept], annotations=states))
    if given is None:
        return reference
    kept = np.asarray(given.means.any(axis=1)) & (_reliable(given.genes, gene_groups) if gene_groups else True)
    profiles = Profiles(given.genes.filter(kept), given.means[kept], annotations={STATES: floored(given.means[kept])})
    return replace(reference, genome=profiles) if covers_genome(reference) else replace(reference, matrix=profiles)


def _reliable(genes: pl.Series, gene_groups: Path) -> Flags:
    listed = pl.read_csv(gene_groups, separator="\t", has_header=False, new_columns=["group", "id", "gene"])
    unreliable = listed.filter(pl.col("group").is_in(UNRELIABLE_GROUPS))["gene"].str.to_uppercase()
    return np.asarray(~genes.str.to_uppercase().is_in(unreliable.implode()).to_numpy())


@dataclass(frozen=True, eq=False)
class StateCohort:
    """The problem without its outlying genes."""

    problem: ProfileProblem
    rows: Indices
    y: Floats
    # Genes x states; each column sums to 1.
    states: Floats
    state_names: pl.Series
    # Types x states: 1 where a state belongs to a type.
    members: Floats
    notes: tuple[Note, ...]


def outlying_genes(parts: Iterable[ProfileProblem]) -> Flags:
    """Over all the samples of these problems."""
    counts = []
    samples = 0
    for problem in parts:
        if len(problem.omics[0].table.genes) < FEWEST_GENES_FOR_OUTLIERS:
            return np.zeros(len(problem.y), bool)
        counts.append(np.count_nonzero(problem.y > OUTLIER_SHARE * table_totals(problem), axis=1))
        samples += len(problem.samples)
    return np.asarray(np.sum(counts, axis=0) > OUTLIER_SAMPLES * samples)


def table_totals(problem: ProfileProblem) -> Floats:
    """Each sample's sum over all the table's genes."""
    return observed_totals(problem.omics[0].values(), problem.context)


def cohort_of(problem: ProfileProblem, outlying: Flags) -> StateCohort:
    notes = []
    if outlying.all():
        raise NotApplicable(f"every gene that the table shares with {problem.reference.name} is an outlier")
    if outlying.any():
        names = problem.genes.filter(outlying)
        sentence = f"Left out {counted(len(names), 'gene')} with over 1% of many samples: {listing(names)}."
        notes.append(info("outlying-genes-left-out", sentence))
    rows = np.flatnonzero(~outlying)
    sums = problem.reference.cell_sums
    names = pl.Series("state", problem.reference.cell_types) if sums is None else sums.states["state"]
    members = problem.types[:, None] == (np.arange(len(names)) if sums is None else sums.state_types)
    states = take_rows(problem.profiles.annotations[STATES], rows)
    present = members.any(axis=0)
    states = states if present.all() else states[:, present]
    states /= states.sum(axis=0)
    y = problem.y if len(rows) == len(problem.y) else take_rows(problem.y, rows)
    return StateCohort(problem, rows, y, states, names.filter(present), members[:, present] * 1.0, tuple(notes))


@dataclass(frozen=True)
class MixtureWeights:
    """Components x samples, and the correlation of each sample with its fit."""

    shares: Floats
    last_changes: Floats
    correlation: Floats


def weights(
    profiles: Floats,
    y: Floats,
    schedule: tuple[int, int, float],
    context: _core.Context,
    own: tuple[int, Floats] | None = None,
) -> MixtureWeights:
    """`own` replaces one column of `profiles` by genes x samples."""
    order = np.arange(profiles.shape[1])
    if own is not None:
        order = np.insert(order[:-1], own[0], order[-1])
        profiles = np.delete(profiles, own[0], axis=1)
    solved = _core.mixture_weights(profiles, None if own is None else own[1], y, schedule, context)
    return MixtureWeights(solved["shares"][order], solved["last_changes"][order], solved["correlation"])


@dataclass(frozen=True, eq=False)
class Division:
    """Each gene's reads in each sample, divided among the states in proportion to profile x share."""

    cohort: StateCohort
    # States x samples; NaN for a sample without reads.
    shares: Floats

    @cached_property
    def _excess(self) -> Floats:
        """Genes x samples: reads over the fitted share of them."""
        fitted = np.matmul(self.cohort.states, self.shares, out=np.empty_like(self.cohort.y))
        return np.divide(self.cohort.y, fitted, out=fitted)

    @cached_property
    def _depths(self) -> Floats:
        """What each sample would sum to if no gene were missing."""
        seen = ~np.isnan(self._excess)
        with np.errstate(invalid="ignore"):
            return np.asarray(
                np.nansum(self.cohort.y, axis=0) / ((self.cohort.states.T @ seen) * self.shares).sum(axis=0)
            )

    def of_type(self, row: int) -> Floats:
        """Genes x samples. Over all types these sum to the table."""
        own = self.cohort.members[row] > 0
        return np.asarray(self.cohort.states[:, own] @ self.shares[own] * self._excess)

    def sample_profiles(self, row: int) -> Floats:
        """A type's profile in each sample, summing to 1. A missing gene has its fitted value."""
        reads = self.of_type(row)
        if (gaps := np.isnan(reads)).any():
            own = self.cohort.members[row] > 0
            np.copyto(reads, self.cohort.states[:, own] @ (self.shares[own] * self._depths), where=gaps)
        reads /= reads.sum(axis=0)
        return reads

    @cached_property
    def type_reads(self) -> Floats:
        """Genes x types, summed over the samples. Where some lack a gene, the others speak for them."""
        states = self.cohort.states
        members = self.cohort.members
        excess = self._excess
        shares = self.shares
        reads: Floats = (excess @ shares.T * states) @ members.T
        if np.isnan(reads).any():
            seen = ~np.isnan(excess)
            shares = np.nan_to_num(shares)
            expected = members @ shares * np.nan_to_num(self._depths)
            reads = (np.where(seen, excess, 0) @ shares.T * states) @ members.T
            reads *= expected.sum(axis=1) / np.maximum(seen @ expected.T, np.finfo(float).tiny)
        return reads


def malignant_row(problem: ProfileProblem, options: PrismOptions) -> int | None:
    if len(problem.cell_types) < 2 or options.malignant is False:
        return None
    if options.malignant is not None:
        return _row_of(options.malignant, problem, "malignant")
    tree = problem.reference.tree
    found = [row for row, name in enumerate(problem.cell_types) if "tumour" in tree.lineage(name)]
    return found[0] if len(found) == 1 else None


def _row_of(name: str, problem: ProfileProblem, option: str) -> int | None:
    """None for a type that was not measured."""
    if name not in problem.reference.cell_types:
        raise InputError(f"{option}: {unknown_name('cell type', name, problem.reference.cell_types)}")
    return problem.cell_types.index(name) if name in problem.cell_types else None


def expression_table(cohort: StateCohort, reads: Floats) -> pl.DataFrame:
    """Each type's reads per million."""
    with np.errstate(invalid="ignore"):
        per_million = reads * (1e6 / reads.sum(axis=0))
    return labelled_frame("gene", cohort.problem.genes.gather(cohort.rows), cohort.problem.cell_types, per_million)


def answer(
    first: MixtureWeights, final: MixtureWeights | None, division: Division, options: PrismOptions, *notes: Note
) -> Fit:
    """`first` is over states, and `final` over types after the update. Expression comes from the first pass."""
    cohort = division.cohort
    problem = division.cohort.problem
    genes = problem.genes.gather(cohort.rows)
    cell_types = problem.cell_types

    def of_whole_profiles(shares: Floats) -> Floats:
        # Shares of the reads in a choice of markers would favour the types with the strongest ones.
        if not covers_genome(problem.reference):
            shares = shares / np.maximum(problem.signature[cohort.rows], 0).sum(axis=0).clip(1e-300)[:, None]
        return np.asarray(shares / shares.sum(axis=0))

    tables = {"expression": expression_table(cohort, division.type_reads)}
    if len(cohort.state_names) > len(cell_types):
        owners = pl.Series("cell_type", cell_types).gather(cohort.members.argmax(axis=0))
        tables["states"] = labelled_frame("state", cohort.state_names, problem.samples, first.shares)
        tables["states"].insert_column(0, owners)
    wanted = [options.expression] if isinstance(options.expression, str) else dict.fromkeys(options.expression)
    frames = [
        labelled_frame("gene", genes, problem.samples, division.of_type(row)).select(
            pl.lit(name).alias("cell_type"), pl.all()
        )
        for name in wanted
        if (row := _row_of(name, problem, "expression")) is not None
    ]
    if frames:
        tables["sample_expression"] = pl.concat(frames)
    before = of_whole_profiles(cohort.members @ first.shares)
    estimates = before if final is None else of_whole_profiles(final.shares)
    if final is not None and options.malignant is None and (row := malignant_row(problem, options)) is not None:
        sentence = (
            f"Took {cell_types[row]} for the malignant type, which gets a profile in each sample. The original takes "
            "none unless it is named; `malignant` overrides that."
        )
        notes = (*notes, guess("malignant-guessed", sentence))
    fit = Fit(
        estimates,
        failed_samples=unsolved(estimates, "it has no reads in the signature's genes"),
        statistics={"correlation": first.correlation},
        layers={} if final is None else {"first_pass": before},
        tables=tables,
        notes=(*cohort.notes, *notes),
    )
    if not _cleans(problem.reference, options):
        return fit
    return fit.departing(
        "on cleaned genes",
        "Ribosomal, mitochondrial, sex-linked and rare genes were left out, as in BayesPrism's tutorial. The "
        "original's main function keeps them, as `clean_genes: false` does.",
    )
