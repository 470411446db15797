from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from decomix import _core
from decomix._core import Context
from decomix.errors import InputError, NotApplicable, listing, unknown_name
from decomix.methods.base import Fit, Needs, Options, Parts, method
from decomix.methods.problem import SetProblem
from decomix.methods.ssgsea import ssgsea, ssgsea_in_parts
from decomix.model.arrays import varies
from decomix.model.notes import info, warning
from decomix.model.reference import Reference
from decomix.model.vocabulary import Floats

ENRICHMENT_UNIT = 5000
# Measuring less than this share of the markers makes the published calibration doubtful.
LEAST_COVERAGE = 0.5

ZERO_IS_RELATIVE = info(
    "zero-is-relative",
    "A score of 0 is the cohort's lowest for that cell type, and does not mean that the type is absent.",
)

IMMUNE = (
    *("B-cells", "CD4+ T-cells", "CD8+ T-cells", "DC", "Eosinophils"),
    *("Macrophages", "Monocytes", "Mast cells", "Neutrophils", "NK cells"),
)
STROMA = ("Adipocytes", "Endothelial cells", "Fibroblasts")
SUMMARIES = {"ImmuneScore": dict.fromkeys(IMMUNE, 1 / 1.5), "StromaScore": dict.fromkeys(STROMA, 1 / 2)}
SUMMARIES["MicroenvironmentScore"] = SUMMARIES["ImmuneScore"] | SUMMARIES["StromaScore"]


class XcellOptions(Options):
    platform: Literal["rnaseq", "array"] = Field("rnaseq", description="Which published calibration to use.")
    spillover: float = Field(0.5, ge=0, le=1, description="How strongly to correct for related cell types.")
    cell_types: tuple[str, ...] = Field(
        (), description="The only types that the samples may hold, so that no other takes their signal; all by default."
    )


def _with_expected_types(reference: Reference, options: XcellOptions) -> Reference:
    for name in options.cell_types:
        if name not in reference.cell_types:
            raise InputError(f"xcell: cell_types: {unknown_name('cell type', name, reference.cell_types)}")
    kept = [column for column, name in enumerate(reference.cell_types) if name in options.cell_types]
    return reference.take_types(kept) if kept else reference


def _in_parts(parts: Parts, options: XcellOptions) -> Fit:
    return _calibrated(parts.first, ssgsea_in_parts(parts, options), options)


@method(
    "xcell",
    needs=Needs(signature="sets", scale="any", ratios=True, min_samples=3, tpm=True, undetected=True),
    returns="score",
    options=XcellOptions,
    default_signature="xcell",
    adapt=_with_expected_types,
    in_parts=_in_parts,
)
def xcell(problem: SetProblem, options: XcellOptions) -> Fit:
    """Enrichment scores, calibrated within the cohort and corrected for spillover (Aran 2017).

    Each type's ssGSEA score, less its minimum over samples, becomes (score / 5000)^V2 / (2 V3); NNLS against the
    spillover matrix follows. A signature without a calibration gets Decomprolute's variant: V2 = V3 = 1 and
    equal spillover between all types.
    """
    return _calibrated(problem, ssgsea(problem, options), options)


def _calibrated(problem: SetProblem, fit: Fit, options: XcellOptions) -> Fit:
    count = len(problem.cell_types)
    if not varies(fit.estimates, rounding=0).any():
        source = problem.omics[0].table.source
        raise NotApplicable(f"xcell compares samples with each other, and those of {source} do not differ")
    fit = replace(fit, notes=(ZERO_IS_RELATIVE, *fit.notes))
    raised = (fit.estimates - np.fmin.reduce(fit.estimates, axis=1, keepdims=True)) / ENRICHMENT_UNIT
    suffix = "_array" if options.platform == "array" else ""
    kept = problem.types
    if f"K{suffix}" not in problem.reference.constants:
        scores = _without_spillover(raised / 2, np.full((count, count), options.spillover / count), problem.context)
        return replace(fit, estimates=scores, variant="Decomprolute variant")
    _, power, divisor = problem.reference.constants[f"fv{suffix}"][kept].T[:, :, None]
    spill = options.spillover * problem.reference.constants[f"K{suffix}"][np.ix_(kept, kept)]
    scores = _without_spillover(raised**power / (2 * divisor), spill, problem.context)
    if sum(len(each.rows) for each in problem.sets) < LEAST_COVERAGE * sum(each.size for each in problem.sets):
        note = warning(
            "calibration-doubtful",
            "xCell was calibrated on whole transcriptomes; with so few genes, compare its scores within a type only.",
        )
        fit = replace(fit, notes=(*fit.notes, note))
    fit = replace(fit, estimates=scores)
    return fit if options.cell_types else _with_summaries(fit, problem.cell_types)


def _without_spillover(scores: Floats, spill: Floats, context: Context) -> Floats:
    """A type that a sample has no score for takes no part in that sample's correction."""
    np.fill_diagonal(spill, 1)
    known = ~np.isnan(scores)
    corrected = np.full_like(scores, np.nan)
    groups: dict[bytes, list[int]] = {}
    for sample, pattern in enumerate(known.T):
        groups.setdefault(pattern.tobytes(), []).append(sample)
    for samples in groups.values():
        types = np.flatnonzero(known[:, samples[0]])
        block = np.ix_(types, np.array(samples))
        corrected[block] = _core.nnls(spill[np.ix_(types, types)], scores[block], context)["coefficients"]
    return corrected


def _with_summaries(fit: Fit, cell_types: tuple[str, ...]) -> Fit:
    by_name = dict(zip(cell_types, fit.estimates, strict=True))
    unknown = np.full(fit.estimates.shape[1], np.nan)
    rows = []
    notes = fit.notes
    for summary, parts in SUMMARIES.items():
        rows.append(np.sum([by_name.get(name, unknown) * weight for name, weight in parts.items()], axis=0))
        if lacking := [name for name in parts if name not in by_name]:
            sentence = f"{summary} is null: it includes {listing(lacking)}, of which no marker was measured."
            notes += (warning("summary-score-null", sentence),)
    return replace(fit, estimates=np.vstack([fit.estimates, *rows]), extra_types=tuple(SUMMARIES), notes=notes)
