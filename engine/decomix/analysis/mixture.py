"""Each gene's level in each cell type, learned from how it follows the types across a cohort.

    log y_gn = log(sum_k b_gk u_kn) + e_gn,   e_gn ~ N(0, v_g)

u_kn is type k's part of sample n over its mean part, so b_gk is what the type contributes to an average sample. The
prior is the relative entropy `w * sum_k s_k log(s_k / m_k)` of the gene's shares s = b / sum(b) from expected shares m:
a reference's, or else those that it would have if every type expressed it alike. It keeps b positive, and has the long
tail that a marker needs.
"""

from contextlib import suppress
from dataclasses import dataclass, fields, replace

import numpy as np

from decomix._core import gene_mixture
from decomix.errors import NotApplicable
from decomix.estimates import Estimates
from decomix.model.composition import FLOOR
from decomix.model.tree import REMAINDER
from decomix.model.vocabulary import Flags, Floats, Indices
from decomix.threads import current_context

# w, for a gene that may be anything, and for one that is much as expected.
LOOSE = 3.0
TIGHT = 60.0
# A type that makes less of a gene would have to change it tenfold to be seen.
LEAST_SHARE = 0.1
# The part of a reference's shares that is given to all types alike, so that none is ruled out.
_DOUBT = 0.05


@dataclass(frozen=True, eq=False)
class GeneMixture:
    # Types x samples: u.
    relative: Floats
    # Genes x types: b, where the gene's geometric mean is 1; and genes x types x types, its covariance.
    contributions: Floats
    covariance: Floats
    # The mean of each gene's natural logarithm.
    level: Floats
    # In how many directions its shares come from the data, and not from the prior.
    learned: Floats
    # The log likelihood of its values, had each been left out of the fit (generalised cross-validation).
    foresight: Floats

    @property
    def shares(self) -> Floats:
        """Genes x types: each type's share of the gene in an average sample."""
        return np.asarray(self.contributions / self.contributions.sum(axis=1, keepdims=True))

    def share_errors(self, members: Floats) -> Floats:
        """Genes x sets: the standard error of the summed shares of each set of types (sets x types, 0 or 1)."""
        size = self.contributions.sum(axis=1)[:, None, None]
        slopes = (members - (self.shares @ members.T)[:, :, None]) / size
        return np.asarray(np.sqrt(((slopes @ self.covariance) * slopes).sum(axis=2).clip(0)))

    def refitted(self, genes: Indices, again: "GeneMixture") -> "GeneMixture":
        """With these genes' rows taken from another fit."""
        arrays = {field.name: getattr(self, field.name).copy() for field in fields(self)[1:]}
        for name, array in arrays.items():
            array[genes] = getattr(again, name)
        return replace(self, **arrays)

    def averaged(self, tight: "GeneMixture") -> "GeneMixture":
        """Each gene between this loose fit and a tight one, by which foresees its values better.

        Most genes are much as expected, and the loose fit only follows their noise. The errors stay the loose fit's.
        """
        odds = np.exp((self.foresight - tight.foresight).clip(-50, 50))
        usual = 0.5
        for _ in range(20):
            loose = odds * usual / (odds * usual + 1 - usual)
            usual = (loose.sum() + 1) / (len(loose) + 2)
        mean = loose[:, None] * self.contributions + (1 - loose[:, None]) * tight.contributions
        return replace(self, contributions=mean)

    def expected(self, genes: slice | Indices = slice(None)) -> Floats:
        """Genes x samples, where the gene's geometric mean is 1."""
        return np.asarray(self.contributions[genes] @ self.relative)

    def sample_shares(self, genes: Indices, types: Indices) -> Floats:
        """For each pair of a gene and a type, the type's share of the gene in every sample."""
        return np.asarray(self.contributions[genes, types][:, None] * self.relative[types] / self.expected(genes))


def signal_parts(estimates: Estimates, samples: Indices) -> tuple[tuple[str, ...], Floats, dict[str, dict[str, float]]]:
    """Cell types that do not overlap, and their parts of each sample's RNA or protein: all positive, summing to 1.

    Types that the data do not tell apart are pooled under the total that holds them. The last result has each
    part's members, with their mean parts.
    """
    if estimates.content is not None:
        with suppress(NotApplicable):
            estimates = estimates.in_unit(estimates.content.unit)
    tree = estimates.tree
    fitted = estimates.fitted[:, samples]
    known = [row for row in range(len(fitted)) if np.isnan(fitted[row]).mean() < 0.5]
    lineages = {row: tree.lineage(estimates.cell_types[row]) for row in known}
    holding = set() if estimates.additive else {node for lineage in lineages.values() for node in lineage[1:]}
    leaves = [row for row in known if lineages[row][0] not in holding]
    withheld = np.isnan(estimates.values[:, samples]).mean(axis=1) > 0.5
    pools: dict[str, list[int]] = {}
    for row in leaves:
        pools.setdefault(_pool(row, leaves, lineages, withheld) or estimates.cell_types[row], []).append(row)
    filled = np.where(np.isnan(fitted), np.nansum(fitted, axis=1, keepdims=True) / len(samples), fitted).clip(0)
    parts = {name: filled[rows].sum(axis=0) for name, rows in pools.items()}
    unlisted = (1 - filled[leaves].sum(axis=0)).clip(0)
    if unlisted.mean() > 0.01:
        parts[REMAINDER] = parts.get(REMAINDER, 0) + unlisted
    values = np.array(list(parts.values())) + FLOOR / 10
    members = {
        name: {estimates.cell_types[row]: filled[row].mean() + FLOOR for row in rows} for name, rows in pools.items()
    }
    return tuple(parts), values / values.sum(axis=0), members


def _pool(row: int, leaves: list[int], lineages: dict[int, list[str]], withheld: Flags) -> str | None:
    if not withheld[row]:
        return None
    for total in lineages[row]:
        members = [leaf for leaf in leaves if total in lineages[leaf]]
        if len(members) > 1:
            return total if withheld[members].all() else f"other {total}"
    return REMAINDER


def fit_mixture(logs: Floats, parts: Floats, profiles: Floats | None = None, weight: float = LOOSE) -> GeneMixture:
    """`logs` is genes x samples, in log2; `parts` types x samples, all positive; `profiles` a reference's, as genes x
    types. NaN is a gap.
    """
    means = parts.mean(axis=1)
    relative = parts / means[:, None]
    alike = means / means.sum()
    prior = np.tile(alike, (len(logs), 1))
    if profiles is not None:
        made = np.nan_to_num(profiles) * means
        genes = made.sum(axis=1) > 0
        unknown = np.isnan(profiles[genes]) * alike
        known = made[genes] / made[genes].sum(axis=1, keepdims=True) * (1 - unknown.sum(axis=1, keepdims=True))
        prior[genes] = (1 - _DOUBT) * (known + unknown) + _DOUBT * alike
    fit = gene_mixture(logs, relative, prior, weight, current_context())
    covariance = fit.pop("covariance").T.reshape(len(logs), len(parts), len(parts))
    return GeneMixture(relative, fit.pop("contributions").T, covariance, **fit)
