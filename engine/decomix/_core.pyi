from typing import Any

import numpy as np
from numpy.typing import NDArray

from decomix.model.vocabulary import Flags, Floats, Indices

__version__: str

class Context:
    """A thread pool and a stop flag, shared by the kernels of one run."""

    def __init__(self, threads: int | None = None) -> None: ...
    @property
    def threads(self) -> int: ...
    @property
    def cancelled(self) -> bool: ...
    def cancel(self) -> None: ...
    def progress(self) -> tuple[int, int]: ...

# Tables are genes x samples in any memory order, with NaN for a missing value.

def nnls(profiles: Floats, y: Floats, context: Context) -> dict[str, Floats]:
    """`coefficients` (types x samples), `rmse` and `correlation`."""

def cibersort(profiles: Floats, y: Floats, context: Context) -> dict[str, Floats]:
    """`shares` (types x samples), the chosen `nu`, `rmse` and `correlation`."""

def cibersort_regressions(profiles: Floats, y: Floats, context: Context) -> dict[str, Floats]:
    """The raw `weights`, the `intercepts` and the Newton `steps`; each has the rows of one nu after another."""

def epic(profiles: Floats, y: Floats, markers: Indices, weights: Floats, context: Context) -> dict[str, Floats]:
    """`coefficients` (mRNA proportions, types x samples), the weighted `rmse`, and `correlation`."""

def set_means(table: Floats, sets: list[Indices], context: Context) -> dict[str, Floats]:
    """Sets x samples: the `means` of each set's observed rows, and their `counts`."""

def enrichment(table: Floats, sets: list[Indices], context: Context) -> Floats:
    """Samples x sets: ssGSEA scores."""

def quantile_normalise(table: Floats, context: Context) -> Floats:
    """Genes x samples."""

def impute(table: Floats, rows: Indices, k: int, context: Context) -> Floats:
    """The chosen rows, their gaps filled from the `k` nearest genes."""

def tally_cells(block: Any, tally: Any, context: Context) -> tuple[bool, bool]:
    """Add a `CellBlock` to a `Tally` in place. Whether its values were finite and not negative, and whether whole."""

def parse_entries(text: bytes, shape: tuple[int, int], context: Context) -> tuple[Any, Any, Floats] | int:
    """The rows, columns (int32, from 0) and values of Matrix Market lines; or the offset of a bad line."""

class ParsedRows:
    """See rust_core/src/delimited.rs. `values` and `text` are flat, row by row."""

    starts: Indices
    lines: int
    values: Floats
    text: list[str]
    odd: list[tuple[int, str]]
    short: tuple[int, int | None] | None
    untrimmed: bool
    fault: tuple[int, int | None] | None

def parse_rows(block: bytes, request: object) -> ParsedRows:
    """Chosen columns of delimited text; `request` has the fields of the Rust `Layout`."""

class Names:
    def __init__(self, text: str, lengths: NDArray[np.uint32]) -> None:
        """All the names end to end, and the bytes of each."""

    def checksums(self) -> NDArray[np.uint64]:
        """A number for each name, which looks random and never changes."""

    def firsts(self) -> NDArray[np.intp]:
        """For each row, the first that has its name."""

    def find(self, wanted: Names) -> NDArray[np.intp]:
        """The first row of each wanted name, or -1."""

    def starting_with(self, pairs: tuple[bytes, ...]) -> NDArray[np.intp]:
        """The rows whose first two bytes, in lower case, are one of these pairs."""

def digests(table: Floats, context: Context) -> Floats:
    """For each column, a row of four whole numbers that change with any of its values."""

def extremes(table: Floats, context: Context) -> tuple[float, float]:
    """The least and the greatest value that is not NaN."""

def compare(metric: str, a: Floats, b: Floats, context: Context) -> Floats:
    """One value a column."""

def subsample(n: int, k: int, seed: int) -> Indices:
    """`k` of `range(n)`, sorted. Under one seed a larger `k` keeps what a smaller one chose."""

def dirichlet(alpha: Floats, samples: int, seed: int) -> Floats:
    """Samples x types."""

def mix(profiles: Floats, labels: Indices, fractions: Floats, seed: int, context: Context) -> Floats:
    """Samples x genes, from replicates x genes and samples x types. Each sample draws one replicate of each type."""

def logmix(y: Floats, starts: Floats, model: object, priors: object, context: Context) -> dict[str, Floats]:
    """The fields of `methods.logmix.model.Posterior`, with the samples as the last axis."""

def gene_mixture(
    logs: Floats, relative: Floats, expected: Floats, weight: float, context: Context
) -> dict[str, Floats]:
    """The fields of `analysis.mixture.GeneMixture`, with the genes as the last axis and the covariance flat."""

def linear_fit(
    model: dict[str, object],
    responses: Floats,
    covariate: Floats | None,
    scale: Floats | None,
    correlations: Floats | None,
    context: Context,
) -> dict[str, Floats]:
    """The fields of `analysis.linear.LinearFit`, with the rows as the last axis and the information flat."""

def residual_squares(model: dict[str, object], responses: Floats, context: Context) -> dict[str, Floats]:
    """Observations x rows: the `squares` of the residuals over the row's variance, and what is `expected` of them."""

def bayesdebulk(
    context: Context,
    y: Floats,
    pairs: Indices,
    prior_means: Floats,
    *,
    iterations: int,
    burn_in: int,
    chains: int,
    overrelax: bool,
    seed: int,
    anchor: float | None = None,
) -> dict[str, Floats]:
    """Posterior summaries with one column a type. `anchor` is the profiles' prior precision, and removes the spike."""

def rank_markers(context: Context, pairs: Indices, genes: int, types: int) -> tuple[Floats, Flags]:
    """Genes x types, the number of types in which a gene must be lower; and which pairs are contradictory."""

def mixture_weights(
    profiles: Floats, own: Floats | None, y: Floats, schedule: tuple[int, int, float], context: Context
) -> dict[str, Floats]:
    """`shares` of the reads and their `last_changes` (components x samples), and `correlation`.

    `own` adds a component with a profile for each sample. `schedule` is (steps, last steps averaged, prior reads).
    """

def updated_profiles(profiles: Floats, reads: Floats, context: Context) -> Floats:
    """Genes x types: BayesPrism's profiles after seeing each type's reads."""

def dwls(profiles: Floats, y: Floats, context: Context) -> dict[str, Floats]:
    """`coefficients` (types x samples), `weight_cap`, `steps`, `rmse` and `correlation`."""

def music(profiles: Floats, variances: Floats, y: Floats, context: Context) -> dict[str, Floats]:
    """`coefficients` and `unweighted` ones (types x samples), `steps`, `rmse` and `correlation`."""

def bounded_fit(profiles: Floats, y: Floats, context: Context) -> dict[str, Floats]:
    """Non-negative `coefficients` (types x samples) that sum to at most 1, `rmse` and `correlation`."""

def estimate_scores(table: Floats, sets: list[Indices], context: Context) -> Floats:
    """Samples x sets: ESTIMATE's scores, with ties in the order of the rows."""
