from decomix.vocabulary import Floats, Indices

class Context:
    """A thread pool and a stop flag, shared by the kernels of one run."""

    def __init__(self, threads: int | None = None) -> None: ...
    @property
    def threads(self) -> int: ...
    @property
    def cancelled(self) -> bool: ...
    def cancel(self) -> None: ...

# Tables are genes x samples in any memory order, with NaN for a missing value.

def nnls(profiles: Floats, y: Floats, context: Context) -> Floats:
    """One row a sample: its coefficients, then the RMSE and the correlation of the fit."""

def compare(metric: str, a: Floats, b: Floats, context: Context) -> Floats:
    """One value a column."""

def subsample(n: int, k: int, seed: int) -> Indices:
    """`k` of `range(n)`, sorted. Under one seed a larger `k` keeps what a smaller one chose."""

def dirichlet(alpha: Floats, samples: int, seed: int) -> Floats:
    """Samples x types."""

def mix(profiles: Floats, labels: Indices, fractions: Floats, seed: int, context: Context) -> Floats:
    """Samples x genes, from replicates x genes and samples x types. Each sample draws one replicate of each type."""
