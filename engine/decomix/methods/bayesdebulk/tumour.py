"""The anchored model's tumour. It has no markers, so it is as high as all markers together are low."""

import numpy as np

from decomix.methods.bayesdebulk.inputs import Inputs
from decomix.methods.omic import Omic
from decomix.methods.problem import Problem
from decomix.model.names import spread_rows
from decomix.model.table import observed_mean
from decomix.model.vocabulary import Floats, Indices

# Of the genes that are no markers, these many tell how much of a sample was loaded.
FEWEST_LOADING_GENES = 100
MOST_LOADING_GENES = 1000
# Standard errors from an estimate to the limits of its 95% interval.
REACH = 1.96


def tumour_scores(problem: Problem, inputs: Inputs) -> Floats:
    """The lower limits, the scores and the upper limits, over the sampler's samples. The average sample has a half."""
    y = inputs.y.copy()
    for omic in problem.omics:
        rows = (omic.rows.start <= inputs.genes) & (inputs.genes < omic.rows.stop)
        y[rows] -= _loading(problem, omic, inputs.samples) / inputs.spread[rows]
    level = np.nanmean(y, axis=0)
    error = np.nanstd(y, axis=0) / np.sqrt(np.count_nonzero(~np.isnan(y), axis=0))
    # Differences between samples that are within their error are not stretched to the whole range.
    deviation = max(level.std(), error.mean(), np.finfo(float).eps)
    absence = (level.mean() - level + REACH * np.outer([-1, 0, 1], error)) / deviation
    return np.asarray((1 + np.tanh(absence / 2)) / 2)


def _loading(problem: Problem, omic: Omic, samples: Indices) -> Floats:
    """How far each sample's other genes lie from their means, which would otherwise pass for infiltration."""
    rows = spread_rows(omic.table.names, MOST_LOADING_GENES, without=problem.genes[omic.rows])
    if len(rows) < FEWEST_LOADING_GENES:
        return np.zeros(len(samples))
    values = omic.values(rows)[:, samples]
    shifts = values - observed_mean(values, axis=1)[:, None]
    # A sample that this omic lacks has no marker in it to correct.
    shifts[:, np.isnan(shifts).all(axis=0)] = 0
    return np.asarray(np.nanmedian(shifts, axis=0))


def beside_tumour(layers: dict[str, Floats], tumour: Floats) -> dict[str, Floats]:
    """Samples x types, with a last column for the tumour. The other types divide what it leaves."""
    lower, score, upper = tumour[:, :, None]
    # The tumour is computed and not drawn, so it has no error of sampling.
    exact = np.ones_like(score)
    return {
        "shares": np.hstack([layers["shares"] * (1 - score), score]),
        "lower": np.hstack([layers["lower"] * (1 - upper), lower]),
        "upper": np.hstack([layers["upper"] * (1 - lower), upper]),
        "r_hat": np.hstack([layers["r_hat"], exact]),
        "effective_size": np.hstack([layers["effective_size"], np.nan * exact]),
        "standard_error": np.hstack([layers["standard_error"] * (1 - score), 0 * exact]),
    }
