import re

import numpy as np
from pydantic import Field, PositiveFloat

from decomix import _core
from decomix.errors import InputError, unknown_name
from decomix.methods._shares import covers_genome, goodness, unsolved
from decomix.methods.base import Fit, Needs, Options, method, one_by_one
from decomix.methods.problem import ProfileProblem
from decomix.model.notes import info, warning
from decomix.model.vocabulary import Floats, Indices

OTHER = "otherCells"
WEIGHT_CAP = 100

# mRNA in one cell, in picograms (Racle 2017), by a word of the cell type's name. The first match counts.
MRNA_PER_CELL = {
    r"neutrophils?": 0.13,
    r"mono(cytes?)?|macrophages?": 1.4196,
    r"nk(cells?)?|natural killer": 0.4396,
    r"t[48]?|t(cell|reg)s?|th\d+": 0.3952,
    r"b(cells?)?": 0.4016,
}
USUAL_MRNA = 0.4


class EpicOptions(Options):
    mrna_per_cell: dict[str, PositiveFloat] = Field(
        default_factory=dict, description="mRNA or protein in one cell, by cell type, for the `cell_fractions` layer."
    )


@method(
    "epic",
    needs=Needs(signature="reference", per_cell=False, tpm=True),
    returns="fraction",
    options=EpicOptions,
    default_signature={"rna": "TRef"},
    published_with="the signatures TRef and BRef, on RNA",
    in_parts=one_by_one,
)
def epic(problem: ProfileProblem, options: EpicOptions) -> Fit:
    """Weighted least squares that leaves room for unknown cells (Racle 2017).

    With samples and profiles scaled to a million, minimises sum w (y - S p)^2 over the markers, for p >= 0 with
    sum p <= 1. The rest is `otherCells`. Genes that vary little between replicates weigh most.
    """
    markers = np.flatnonzero(problem.marker_flags.any(axis=1))
    solved = _core.epic(problem.signature, problem.y, markers, _weights(problem, markers), problem.context)
    known = solved["coefficients"]
    extra_types: tuple[str, ...]
    layers = {}
    notes = []
    content = None
    if covers_genome(problem.reference):
        proportions = np.vstack([known, np.maximum(1 - known.sum(axis=0), 0)])
        extra_types = (OTHER,)
    else:
        proportions = _as_shares(known, problem)
        extra_types = ()
        sentence = (
            f"{problem.reference.name} has no whole-genome profiles, so EPIC cannot estimate {OTHER}: "
            "the estimates are shares among its types."
        )
        notes.append(warning("other-cells-not-estimated", sentence))
    if problem.omics[0].table.assay == "rna" or options.mrna_per_cell:
        content = _content(problem, extra_types, options.mrna_per_cell)
        cells = proportions / content[:, None]
        layers["cell_fractions"] = cells / cells.sum(axis=0)
    else:
        sentence = "EPIC's cell fractions need `assay: rna`, or the content of each cell in `mrna_per_cell`."
        notes.append(info("cell-fractions-unavailable", sentence))
    fit = Fit(
        proportions,
        extra_types=extra_types,
        failed_samples=unsolved(proportions, "it expresses none of the markers"),
        statistics=goodness(solved),
        layers=layers,
        content=content,
        notes=tuple(notes),
        kind="fraction" if extra_types else "share",
    )
    if not layers:
        return fit
    return fit.departing(
        "not corrected for cell size",
        "These are EPIC's mRNA proportions. What papers report is usually its cell fractions, which are the layer "
        "`cell_fractions`.",
    )


def _as_shares(known: Floats, problem: ProfileProblem) -> Floats:
    """The fit scaled each profile by its sum over the markers, which is no part of what a cell holds."""
    # Not by BLAS, whose rounding of this product depends on its threads.
    totals = np.einsum("gt,gs->ts", problem.signature, ~np.isnan(problem.y))
    with np.errstate(invalid="ignore"):
        amounts = known / np.where(totals > 0, totals, np.inf)
        return np.asarray(amounts / amounts.sum(axis=0))


def _weights(problem: ProfileProblem, markers: Indices) -> Floats:
    if problem.profiles.deviations is None:
        return np.ones(len(markers))
    to_million = 1e6 / problem.signature.sum(axis=0)
    means = problem.signature[markers] * to_million
    deviations = problem.profiles.deviations[markers] * to_million
    weights: Floats = (means / (deviations + 1e-12)).sum(axis=1)
    positive = weights[weights > 0]
    # Only a signature with negative values has other weights.
    return weights.clip(0, WEIGHT_CAP * np.median(positive)) if positive.size else np.ones(len(markers))


def _content(problem: ProfileProblem, extra_types: tuple[str, ...], given: dict[str, float]) -> Floats:
    names = (*problem.cell_types, *extra_types)
    for name in given:
        if name not in (*problem.reference.cell_types, OTHER):
            raise InputError(f"epic: mrna_per_cell: {unknown_name('cell type', name, names)}")
    if problem.omics[0].table.assay != "rna" and (lacking := [name for name in names if name not in given]):
        raise InputError(f"epic: the published cell contents are for RNA, so mrna_per_cell also needs {lacking}")
    return np.array([given.get(name) or _published_content(name) for name in names])


def _published_content(cell_type: str) -> float:
    words = re.sub(r"[^a-z0-9]+", " ", cell_type.lower())
    return next((amount for word, amount in MRNA_PER_CELL.items() if re.search(rf"\b({word})\b", words)), USUAL_MRNA)
