"""The one model by which a gene's test allows for the cells that make it.

    y_gn = x_n b_g + c_g log2(sum_k m_gk u_kn) + sum_k s_gk d_kn + e_gn

u_kn is the estimate of type k in sample n, m_gk the gene's level in that type, and s_gk the type's share of the gene.
d_kn is the error of the estimate, which all the type's genes share and so reveal. What remains of that error in one
gene does not shrink with more samples: its standard error is at least `RESOLUTION` of the change in its types.
"""

from dataclasses import dataclass

import numpy as np

from decomix.analysis.linear import LinearFit, Model
from decomix.analysis.mixture import GeneMixture, fit_mixture
from decomix.model.table import observed_mean
from decomix.model.vocabulary import Floats

RESOLUTION = 0.125
_GENES_A_TYPE = 10
# The levels m may take up at most this part of an effect b.
_MOST_ABSORBED = 0.5
# Tukey's biweight gives no weight beyond this many standard errors.
_BIWEIGHT = 4


@dataclass(frozen=True, eq=False)
class Adjusted:
    model: Model
    mixture: GeneMixture
    # Genes x observations: y less the shared errors, and the logarithm that c multiplies.
    logs: Floats
    predicted: Floats
    # With moderated variances.
    fit: LinearFit
    # For each gene: the part of its effect that shows beside `predicted`, and the least variance of its residuals.
    shown: Floats
    least_variance: Floats
    # Types x tested: how the logarithms of their parts change.
    moved: Floats


def adjusted_fit(logs: Floats, parts: Floats, model: Model) -> Adjusted:
    mixture = fit_mixture(logs, parts)
    predicted = np.log2(mixture.expected())
    # A sample of unusual composition is far from the others, but no longer noisy once that is allowed for.
    model = model.weighted(logs - predicted)
    first = model.fit(logs, predicted)
    shown = _shown(logs, parts, model, first)
    errors = _shared_errors(logs - predicted, mixture.shares, first.moderated())
    logs = logs - mixture.shares @ errors
    fit = model.fit(logs, predicted).moderated().of_effects_seen_as(shown)
    moved = model.fit(np.log2(parts)).coefficients
    squares = np.einsum("gk,ki,kj,gij->g", mixture.shares, moved, moved, fit.information, optimize=True)
    least = RESOLUTION**2 * squares / moved.shape[1]
    return Adjusted(model, mixture, logs, predicted, fit.at_least(least), shown, least, moved)


def _shown(logs: Floats, parts: Floats, model: Model, first: LinearFit) -> Floats:
    """m was fitted without b, and took up some of it. Fitting each in turn would converge to b over this part."""
    steady = logs - first.coefficients @ model.tested.T
    second = model.fit(steady, np.log2(fit_mixture(steady, parts).expected())).coefficients
    absorbed = np.einsum("ri,rij,rj->r", first.coefficients, first.information, second) / (first.explained + 1e-12)
    return np.asarray(1 - absorbed.clip(0, _MOST_ABSORBED))


def _shared_errors(residuals: Floats, shares: Floats, fit: LinearFit) -> Floats:
    """Types x observations: d, by regressing each observation's residuals on the genes' shares."""
    types = shares.shape[1]
    usable = np.isfinite(fit.variance) & (fit.tested_df == fit.coefficients.shape[1])
    if usable.sum() < _GENES_A_TYPE * types:
        return np.zeros((types, residuals.shape[1]))
    genes = np.flatnonzero(usable)
    shares = shares[genes]
    weighted = shares * (_unchanged(fit.take(genes), shares) / fit.variance[genes])[:, None]
    residuals = residuals[genes]
    residuals -= observed_mean(residuals, axis=1)[:, None]
    pairs = (weighted[:, :, None] * shares[:, None]).reshape(len(genes), -1)
    normal = (np.isfinite(residuals).T @ pairs).reshape(-1, types, types) + np.eye(types)
    return np.asarray(np.linalg.solve(normal, (np.nan_to_num(residuals).T @ weighted)[:, :, None])[:, :, 0].T)


def _unchanged(fit: LinearFit, shares: Floats) -> Floats:
    """Biweights: 0 for a gene whose effect is far from that of the others of its origin, so that it is no part of d.

    The search starts from no shared effect, so it finds the nearest bulk of genes.
    """
    precision = fit.information / fit.variance[:, None, None]
    count = fit.coefficients.shape[1]
    by_type = np.zeros((shares.shape[1], count))
    for _ in range(30):
        own = fit.coefficients - shares @ by_type
        z = np.sqrt(np.einsum("gi,gij,gj->g", own, precision, own).clip(0) / count)
        weights = (1 - (z / (_BIWEIGHT * max(1.0, 1.4826 * float(np.median(z))))) ** 2).clip(0) ** 2
        weighted = shares.T * weights * precision.trace(axis1=1, axis2=2)
        by_type = np.linalg.solve(weighted @ shares + np.eye(len(by_type)), weighted @ fit.coefficients)
    return np.asarray(weights)
