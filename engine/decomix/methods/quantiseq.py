from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from decomix import _core
from decomix.methods._shares import WHOLE_GENOME, covers_genome, fit_of_shares, goodness, observed_totals, unsolved
from decomix.methods.base import Fit, Needs, Options, Parts, method
from decomix.methods.problem import ProfileProblem
from decomix.model.names import positions
from decomix.model.notes import warning
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.references.blood import is_all_blood
from decomix.references.published import NOT_IN_RNASEQ, NOT_IN_TUMOURS

OTHER = "Other"
TREG = "Tregs"
CD4 = "T.cells.CD4"
# Below this fraction, regulatory T cells are taken to be hidden by the other CD4 T cells.
FEW_TREGS = 0.02
TUMOUR_MODE = (
    "The table is not of blood, so quanTIseq left out the genes that tumour cells often express, as its authors "
    "advise; `tumour: false` keeps them, as their program does by default."
)
NO_FIT = "it expresses none of the signature's genes"


class QuantiseqOptions(Options):
    tumour: bool | None = Field(
        None,
        description="Leave out the genes of TIL10 that tumour cells often express; by default, unless it is blood.",
    )
    platform: Literal["rnaseq", "array"] = Field(
        "rnaseq", description="`array` gives all samples one distribution first, and keeps genes that RNA-seq does not."
    )
    cells: bool = Field(True, description="Correct for the RNA in a cell of each type, where the signature knows it.")


def _in_parts(parts: Parts, options: QuantiseqOptions) -> Fit | None:
    """The other samples say how much a missing gene holds, and what the common distribution of arrays is."""
    if parts.has_gaps or options.platform == "array":
        return None
    in_tumour_mode = _needs_tumour_mode(parts.first, options) or (
        options.tumour is None and any(_needs_tumour_mode(part, options) for part in parts)
    )
    return parts.fitted(partial(_fitted, tumour=in_tumour_mode))


def _needs_tumour_mode(problem: ProfileProblem, options: QuantiseqOptions) -> bool:
    """Without it, what epithelium makes of those genes is counted as leukocytes."""
    if options.tumour is not None:
        return options.tumour
    table = problem.omics[0].table
    return NOT_IN_TUMOURS in problem.profiles.annotations and not is_all_blood(table, table.species != "mouse")


@method(
    "quantiseq",
    needs=Needs(signature="reference", per_cell=False, tpm=True),
    returns="fraction",
    options=QuantiseqOptions,
    default_signature="TIL10",
    in_parts=_in_parts,
)
def quantiseq(problem: ProfileProblem, options: QuantiseqOptions) -> Fit:
    """Least squares on TPM that leaves room for other cells, corrected for RNA content (Finotello 2019).

    Minimises |S x - y| over x >= 0 with sum x <= 1, then divides x by each type's RNA content, keeping its sum.
    """
    return _fitted(problem, options, tumour=_needs_tumour_mode(problem, options))


def _fitted(problem: ProfileProblem, options: QuantiseqOptions, *, tumour: bool) -> Fit:
    reference = problem.reference
    assay = problem.omics[0].table.assay
    same_assay = assay is None or reference.assay in (None, assay)
    content = (
        reference.content[problem.types] if options.cells and same_assay and reference.content is not None else None
    )
    if NOT_IN_RNASEQ in problem.profiles.annotations:
        fit = _with_til10(problem, options.model_copy(update={"tumour": tumour}), content)
        fit = fit.departing("tumour mode", TUMOUR_MODE) if tumour and options.tumour is None else fit
    elif covers_genome(reference):
        fit = _with_genome(problem, options, content)
    else:
        fit = _shares(problem.signature, problem.y, problem, content, f"{reference.name} has no whole-genome profiles")
    return fit if content is None else replace(fit, unit="cells")


def _with_genome(problem: ProfileProblem, options: QuantiseqOptions, content: Floats | None) -> Fit:
    """Profiles and samples are scaled to a million over the genes that they share."""
    values = _core.quantile_normalise(problem.y, problem.context) if options.platform == "array" else problem.y
    markers = problem.marker_flags.any(axis=1)
    profiles = problem.signature[markers] * (1e6 / problem.signature.sum(axis=0))
    y = _per_million(values[markers], values, np.arange(len(values)), problem.context)
    solved = _core.bounded_fit(profiles, y, problem.context)
    return _fractions(_as_cells(solved, content), solved)


def _per_million(y: Floats, whole: Floats, rows: Indices, context: _core.Context) -> Floats:
    """`y` over each sample's total in `rows` of `whole`, where a missing gene holds its usual part of the total."""
    totals = observed_totals(whole, context, rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        if np.isnan(y).any():
            seen = ~np.isnan(whole[rows])
            usual = np.nan_to_num(np.nansum(whole[rows], axis=1) / (seen @ totals))
            totals = totals * usual.sum() / (usual @ seen)
        return np.asarray(y * (1e6 / totals))


def _with_til10(problem: ProfileProblem, options: QuantiseqOptions, content: Floats | None) -> Fit:
    omic = problem.omics[0]
    flags = problem.profiles.annotations
    used = np.ones(len(problem.genes), bool)
    if options.platform == "rnaseq":
        used &= flags[NOT_IN_RNASEQ] == 0
    if options.tumour:
        used &= flags[NOT_IN_TUMOURS] == 0
    profiles = problem.signature[used]
    if omic.table.assay not in (None, "rna"):
        return _shares(profiles, problem.y[used], problem, content, "TIL10 is in TPM, and this table is not RNA")
    if len(omic.table.genes) < WHOLE_GENOME:
        return _shares(profiles, problem.y[used], problem, content, "The table has too few genes to be scaled to TPM")
    counted = _counted_genes(problem)
    if options.platform == "array":
        values = _core.quantile_normalise(omic.values(np.flatnonzero(counted)), problem.context)
        y = values[(counted.cumsum() - 1)[omic.table_rows[used]]]
        y = _per_million(y, values, np.arange(len(values)), problem.context)
    else:
        y = _per_million(problem.y[used], omic.values(), np.flatnonzero(counted), problem.context)

    solved = _core.bounded_fit(profiles, y, problem.context)
    known = _as_cells(solved, content)
    if {TREG, CD4} <= set(problem.cell_types):
        treg = problem.cell_types.index(TREG)
        cd4 = problem.cell_types.index(CD4)
        rest = np.delete(np.arange(len(known)), cd4)
        alone = _core.bounded_fit(profiles[:, rest], y, problem.context)
        second = _as_cells(alone, None if content is None else content[rest])[treg - (cd4 < treg)]
        few = known[treg] < FEW_TREGS
        known[treg, few] = (known[treg] + second)[few] / 2
        # As in the original, what CD4 loses is reckoned from the Tregs just raised.
        known[cd4, few] = np.maximum(known[cd4] - (known[treg] + second) / 2, 0)[few]
    return _fractions(known, solved)


def _counted_genes(problem: ProfileProblem) -> Flags:
    """The table's rows that make up a sample's million: genes that TIL10's authors knew, each under one name."""
    omic = problem.omics[0]
    known = problem.reference.background
    aliases = problem.reference.aliases
    genes = omic.table.genes
    counted = np.ones(len(genes), bool) if known is None else genes.is_in(known.implode()).to_numpy(writable=True)
    if aliases is not None:
        renamed = aliases.filter(pl.col("alias").is_in(genes.filter(~counted).implode()))
        renamed = renamed.filter(positions(renamed["gene"], genes) < 0)
        counted[positions(renamed["alias"], genes)] = True
    counted[omic.table_rows] = True
    return counted


def _as_cells(solved: dict[str, Floats], content: Floats | None) -> Floats:
    """Types x samples, with the same sum in each sample as before."""
    parts = solved["coefficients"]
    cells = parts / (1 if content is None else content[:, None])
    return np.asarray(cells * (parts.sum(axis=0) / np.maximum(cells.sum(axis=0), np.finfo(float).tiny)))


def _fractions(known: Floats, solved: dict[str, Floats]) -> Fit:
    fractions = np.vstack([known, np.maximum(1 - solved["coefficients"].sum(axis=0), 0)])
    fractions /= fractions.sum(axis=0)
    return Fit(fractions, extra_types=(OTHER,), failed_samples=unsolved(fractions, NO_FIT), statistics=goodness(solved))


def _shares(profiles: Floats, y: Floats, problem: ProfileProblem, content: Floats | None, cause: str) -> Fit:
    """Without a common total for sample and signature, the bound on the sum means nothing."""
    solved = _core.nnls(profiles if content is None else profiles * content, y, problem.context)
    sentence = f"{cause}, so quanTIseq cannot estimate {OTHER}: the estimates are shares among the signature's types."
    return replace(fit_of_shares(solved, NO_FIT), kind="share", notes=(warning("other-cells-not-estimated", sentence),))
