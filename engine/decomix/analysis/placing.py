"""In which cell type a gene changes.

If only one type changes, the bulk changes in proportion to its share of the gene in each sample. So each candidate is a
model in which the tested columns are multiplied by that share.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from decomix.analysis.adjusting import Adjusted
from decomix.analysis.linear import LinearFit, Tests, batches, q_values
from decomix.analysis.mixture import LEAST_SHARE, GeneMixture
from decomix.model.vocabulary import Floats, Indices

# The probability from which a type is named.
SURE = 0.8
# The prior standard deviation of a log2 fold change.
_TYPICAL_CHANGE = 1.0
# A type counts as commoner from this difference in its log2 part.
_COMMONER = 0.5


@dataclass(frozen=True, eq=False)
class Placed:
    # Each pair of a gene and a type that makes much of it, and the tests of a change in that type alone.
    genes: Indices
    kinds: Indices
    tests: Tests
    shares: Floats
    # Genes x types; NaN for a gene that did not change.
    probability: Floats

    def table(self, names: pl.Series, types: tuple[str, ...], contrasts: tuple[str, ...]) -> pl.DataFrame:
        contrast = self.tests.clearest(len(contrasts))
        share = self.shares[self.genes, self.kinds]
        effect, lower, upper = (_fold_change(each, share) for each in self.tests.interval(contrast, len(contrasts)))
        columns = {
            "gene": names.gather(self.genes),
            "cell_type": pl.Series(types).gather(self.kinds),
            "effect": effect,
            "p": self.tests.p,
            "q": q_values(self.tests.p),
            "lower": lower,
            "upper": upper,
            "contrast": pl.Series(contrasts).gather(contrast),
            "share": share,
            "probability": self.probability[self.genes, self.kinds],
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def columns(self, types: tuple[str, ...]) -> list[pl.Series]:
        """For each gene its type, if it has one, and that type's probability."""
        best = np.nan_to_num(self.probability).argmax(axis=1)
        highest = self.probability.max(axis=1)
        return [
            pl.Series("cell_type", types).gather(best).set(pl.Series(~(highest >= SURE)), None),
            pl.Series("probability", np.where(highest >= SURE, highest, np.nan), nan_to_null=True),
        ]


def place(adjusted: Adjusted, mixture: GeneMixture, changed: Indices, bias: Floats) -> Placed:
    model = adjusted.model
    shares = mixture.shares
    bulk = adjusted.fit
    genes, kinds = np.nonzero((shares >= LEAST_SHARE) & np.isfinite(bulk.variance)[:, None])

    def within(rows: slice) -> LinearFit:
        own = genes[rows]
        return model.fit(adjusted.logs[own], adjusted.predicted[own], mixture.sample_shares(own, kinds[rows]))

    fit = LinearFit.stacked([within(rows) for rows in batches(len(genes), len(model.tested))])
    fit = fit.of_effects_seen_as(adjusted.shown[genes])
    evidence = np.full((len(shares), shares.shape[1] + 1), -np.inf)
    evidence[genes, kinds] = _log_bayes_factors(fit, bulk.variance[genes])
    evidence[changed, -1] = _log_bayes_factors(bulk.take(changed), bulk.variance[changed])
    probability = np.full(shares.shape, np.nan)
    probability[changed] = _probabilities(evidence[changed], shares[changed])
    effects = bulk.coefficients[changed] @ model.tested.T
    probability[changed] *= _not_brought_in(probability[changed], effects, adjusted.moved @ model.tested.T)
    fit = fit.moderated().at_least(adjusted.least_variance[genes])
    tests = model.weighted_tests(fit, (bias / adjusted.shown[:, None])[genes] / shares[genes, kinds, None])
    return Placed(genes, kinds, tests, shares, probability)


def _fold_change(slope: Floats, share: Floats) -> Floats:
    """The type's own log2 fold change, from the bulk's; NaN for a fall of more than all that the type makes."""
    ratio = 1 + (2 ** (slope * share).clip(max=100) - 1) / share
    return np.log2(np.where(ratio > 0, ratio, np.nan))


def _log_bayes_factors(fit: LinearFit, variance: Floats) -> Floats:
    """Against no change, under a normal prior on the tested coefficients."""
    precision = fit.information / variance[:, None, None] + np.eye(fit.coefficients.shape[1]) / _TYPICAL_CHANGE**2
    score = np.einsum("rij,rj->ri", fit.information, fit.coefficients) / variance[:, None]
    gain = (np.linalg.solve(precision, score[:, :, None])[:, :, 0] * score).sum(axis=1)
    return np.asarray((gain - np.linalg.slogdet(precision * _TYPICAL_CHANGE**2)[1]) / 2)


def _probabilities(evidence: Floats, shares: Floats) -> Floats:
    """Genes x types, from the evidence for each type alone and, last, for all types alike.

    How often each of these happens is learned from all the changed genes.
    """
    likelihood = np.exp(evidence - evidence.max(axis=1, keepdims=True))
    prior = np.ones(evidence.shape[1])
    for _ in range(30):
        posterior = likelihood * prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        prior = 1 + posterior.sum(axis=0)
    # A change of all types is a change of the one that makes most of the gene.
    return np.asarray(posterior[:, :-1] + posterior[:, -1:] * (shares > 0.5))


def _not_brought_in(probability: Floats, effects: Floats, moved: Floats) -> Floats:
    """Genes x types: the chance that a change does not come with new cells of another type.

    A type that is commoner in a group and also changes its own genes there, as when monocytes join macrophages, brings
    genes that it hardly makes elsewhere. One gene's values cannot tell that from a change in the gene's usual maker.
    So of the genes that move with such a type, it is given the part that it is known to have changed.
    `effects` (genes) and `moved` (types) are the fitted changes in each observation.
    """
    along = (effects @ moved.T > 0) & (2 * moved.std(axis=1) > _COMMONER)
    others = 1 - along * (probability * along).sum(axis=0) / (along.sum(axis=0) + 1)
    return np.asarray(others.prod(axis=1, keepdims=True) / others)
