"""Cell-type expression from a BayesDeBulk fit."""

import numpy as np
import polars as pl

from decomix.methods._bayesdebulk_inputs import Inputs
from decomix.methods.base import Omic, Problem
from decomix.vocabulary import Floats, Indices


def expression_table(problem: Problem, inputs: Inputs, profiles: Floats, unfounded: Indices) -> pl.DataFrame:
    """`omic`, `gene`, then each cell type's level in a pure sample, on the scale that the omic came in."""
    names = tuple(dict.fromkeys(problem.cell_types + inputs.type_names))
    levels = np.full((len(problem.genes), len(names)), np.nan)
    levels[np.ix_(inputs.genes, inputs.types)] = inputs.centre + inputs.spread * profiles
    levels[:, inputs.types[unfounded]] = np.nan
    return pl.concat(
        pl.from_numpy(_on_input_scale(levels[omic.rows], omic), schema=names, orient="row")
        .fill_nan(None)
        .select(pl.lit(_label(omic)).alias("omic"), problem.genes[omic.rows].alias("gene"), pl.all())
        for omic in problem.omics
    )


def _label(omic: Omic) -> str:
    return omic.assay or omic.name


def _on_input_scale(values: Floats, omic: Omic) -> Floats:
    return values if omic.pseudocount is None else np.maximum(np.exp2(values) - omic.pseudocount, 0)
