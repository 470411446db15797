from dataclasses import replace

import numpy as np
from pydantic import Field

from decomix import _core
from decomix.methods._shares import unsolved
from decomix.methods.base import Fit, Needs, Options, method, one_by_one
from decomix.methods.problem import Problem
from decomix.model.estimates import Withheld
from decomix.model.names import positions
from decomix.model.notes import warning
from decomix.model.vocabulary import Floats
from decomix.references.published import ESTIMATE_SCORES

PURITY = "TumorPurity"
# Purity is the cosine of this line in the summed score (Yoshihara 2013).
INTERCEPT = 0.6049872018
SLOPE = 0.0001467884
# Scores grow with the number of genes ranked, so the curve holds only where most of the common genes were measured.
LEAST_COVERAGE = 0.8


class EstimateOptions(Options):
    always_purity: bool = Field(False, description=f"Give {PURITY} even for a table that its curve does not suit.")


@method(
    "estimate",
    needs=Needs(signature="markers", scale="any", ratios=True, tpm=True, undetected=True),
    returns="score",
    options=EstimateOptions,
    default_signature="estimate",
    in_parts=one_by_one,
)
def estimate(problem: Problem, options: EstimateOptions) -> Fit:
    """Stromal and immune enrichment scores, and tumour purity from their sum (Yoshihara 2013).

    Among G ranked genes, a set H of h scores sum_H a p / sum_H a - sum_notH p / (G - h), where a is the fourth root of
    a gene's rank, ties averaged, and p its rank with ties broken by name.
    """
    omic = problem.omics[0]
    reference = problem.reference
    ranked = omic.table.genes.sort() if reference.background is None else reference.background
    block = omic.measured(ranked)
    rows = positions(problem.genes, ranked.gather(block.found))
    sets = [rows[flags & (rows >= 0)] for flags in problem.marker_flags.T]
    scores = _core.estimate_scores(block.values, sets, problem.context).T
    failed = unsolved(scores, "it has no genes but the markers")
    if reference.cell_types != ESTIMATE_SCORES:
        return Fit(scores, failed_samples=failed, variant=f"ESTIMATE's score with the markers of {reference.name}")

    total = scores.sum(axis=0) if len(scores) == len(ESTIMATE_SCORES) else np.full(len(problem.samples), np.nan)
    if omic.ratios or omic.table.assay not in (None, "rna"):
        obstacle = "holds ratios" if omic.ratios else "is not RNA"
    elif len(block.found) < LEAST_COVERAGE * len(ranked):
        obstacle = f"has only {len(block.found):,} of the {len(ranked):,} genes"
    else:
        return _with_purity(scores, total, failed)
    cause = f"ESTIMATE's purity curve was fitted on whole transcriptomes, and this table {obstacle}"
    if options.always_purity:
        note = warning("purity-doubtful", f"{cause}, so trust only the order of {PURITY}.")
        return replace(_with_purity(scores, total, failed), notes=(note,))
    note = warning(
        "purity-not-estimated",
        f"{cause}, so there is no {PURITY}. A higher ESTIMATEScore still means a less pure tumour.",
    )
    return Fit(np.vstack([scores, total]), extra_types=("ESTIMATEScore",), failed_samples=failed, notes=(note,))


def _with_purity(scores: Floats, total: Floats, failed: dict[int, str]) -> Fit:
    purity = np.cos(INTERCEPT + SLOPE * total)
    return Fit(
        np.vstack([scores, total, purity]),
        extra_types=("ESTIMATEScore", PURITY),
        failed_samples=failed,
        withheld=(Withheld(PURITY, purity < 0, "its score is beyond the end of ESTIMATE's purity curve"),),
    )
