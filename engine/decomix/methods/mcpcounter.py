from dataclasses import replace

from pydantic import Field

from decomix import _core
from decomix.methods.base import Fit, Needs, Options, Parts, method
from decomix.methods.problem import Problem

NEEDS = Needs(signature="markers", scale="log2", ratios=True, undetected=True)


class McpcounterOptions(Options):
    as_given: bool = Field(False, description="Average the table's values on their own scale, and not logarithms.")


def _in_parts(parts: Parts, options: McpcounterOptions) -> Fit | None:
    """What is added to intensities, and what undetected ones become, depends on the whole cohort."""
    omic = parts.first.omics[0]
    has_floor = omic.table.meaning.gaps.value == "undetected" and omic.table.scale != "linear"
    return None if has_floor or omic.pseudocount not in (None, 1) else parts.fitted()


@method(
    "mcpcounter",
    needs=NEEDS,
    returns="score",
    options=McpcounterOptions,
    default_signature="mcpcounter",
    needs_with=lambda options: replace(NEEDS, scale="any") if options.as_given else NEEDS,
    in_parts=_in_parts,
)
def mcpcounter(problem: Problem, options: McpcounterOptions) -> Fit:
    """The mean log2 expression of each cell type's observed markers (Becht 2016)."""
    sets = [column.nonzero()[0] for column in problem.marker_flags.T]
    fit = Fit(_core.set_means(problem.y, sets, problem.context)["means"])
    if problem.omics[0].pseudocount is None:
        return fit
    return fit.departing(
        "on logarithms",
        "MCP-counter is meant for logarithms, which were taken. Its program averages whatever it is given, "
        "as `as_given: true` does.",
    )
