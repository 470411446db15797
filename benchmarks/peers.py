"""The other tools that decomix is timed against."""

import runpy
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

from decomix.model.reference import Reference
from decomix.references.markers import type_pairs
from harness import THREADS, best_on_new, best_time, output, peer_python, shared, time_in

IOBRX = """
import iobrx, pandas as pd
from iobrx._fast.ssgsea_fast import ssgsea_fast
iobrx.set_threads(THREADS)
"""
IOBRX_CIBERSORT = "iobrx.cibersort(table, perm=0, QN=False, n_threads=THREADS, backend='rust')"
IOBRX_ESTIMATE = "iobrx.estimate_score(table, 'affymetrix')"
IOBRX_SSGSEA = "ssgsea_fast(table, sets, min_size=1, max_size=5000, threads=THREADS)"
IOBRX_MCPCOUNTER = "iobrx.mcpcounter(table)"
# Its BayesPrism fails on a reference with genes that its own table lacks.
IOBRX_KNOWN_CELLS = """
from iobrx._fast.bayesprism_fast import _gencode_first
cells = pd.DataFrame(sums, columns=summed_genes)
cells = cells.loc[:, cells.columns.isin(list(_gencode_first(4)))]
"""
IOBRX_BAYESPRISM = "iobrx.bayesprism(table, cells, states, types, key=types[0], n_threads=THREADS)"
_IOBRX_SCRIPT = """
import sys, iobrx, pandas as pd
iobrx.set_threads(THREADS := int(sys.argv[2]))
table = pd.read_csv(sys.argv[1], sep="\\t", index_col=0)
{}.to_csv(sys.argv[1] + ".out", sep="\\t")
"""
# The regressions are nearly all of the original CIBERSORT's time.
R_REGRESSIONS = f"""{{
  genes <- intersect(rownames(lm22), rownames(x))
  profiles <- (lm22[genes, ] - mean(lm22[genes, ])) / sd(lm22[genes, ])
  fit <- function(y, nu) e1071::svm(profiles, y, type = "nu-regression", kernel = "linear", nu = nu, scale = FALSE)
  each <- function(column) lapply(c(0.25, 0.5, 0.75), fit, y = scale(x[genes, column]))
  fits <- parallel::mclapply(seq_len(ncol(x)), each, mc.cores = {THREADS})
  stopifnot(inherits(fits[[1]][[1]], "svm"))
}}"""
R_MEANS = "for (genes in markers) colMeans(log2(x[intersect(genes, rownames(x)), , drop = FALSE] + 1))"


def iobrx(table: pd.DataFrame, call: str, setup: str = "", **data: object) -> float:
    return time_in(peer_python(), IOBRX + setup, call, table, **data)


def iobrx_script(call: str, table: Path) -> Callable[[], object]:
    """A whole process, from a file to a file."""
    return partial(output, peer_python(), "-c", _IOBRX_SCRIPT.format(call), table, THREADS)


@cache
def plain() -> dict[str, Callable[..., object]]:
    """Methods as their equations read in NumPy."""
    return runpy.run_path(str(shared("tools/peer_baselines.py")))


def with_numpy(work: Callable[[pd.DataFrame], object], table: pd.DataFrame) -> float:
    """On one BLAS thread or on as many as decomix has, whichever is faster."""
    times = []
    for threads in {1, THREADS}:
        with threadpool_limits(threads):
            times.append(best_on_new(work, table))
    return min(times)


def numba_sampler(table: pd.DataFrame, signature: Reference, sweeps: int) -> float:
    """BayesDeBulk's published sampler alone, on one thread, on arrays that are ready. The table is linear."""
    sample = runpy.run_path(str(shared("tools/gibbs_baseline.py")))["sample"]
    sample(np.eye(3), np.zeros((3, 2, 2), dtype=bool), 2, 1, 0)
    pairs = type_pairs(signature).filter(pl.col("gene").is_in(table.index.tolist()))
    markers = table[table.index.isin(pairs["gene"].to_list())]
    y = np.log2(markers.to_numpy() + 1)
    y = np.ascontiguousarray((y - y.mean(axis=1, keepdims=True)) / y.std(axis=1, ddof=1, keepdims=True))
    types = signature.cell_types
    up = np.zeros((len(y), len(types), len(types)), dtype=bool)
    for higher, lower, gene in pairs.select("up", "down", "gene").iter_rows():
        up[markers.index.get_loc(gene), types.index(higher), types.index(lower)] = True
    with threadpool_limits(1):
        return best_time(lambda: sample(y, up, sweeps, sweeps // 3, 0), 0)


def t_test_signature(table: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    """Each type against the rest by Welch's test, ranked by fold change, at the best conditioned size."""
    from scipy.stats import ttest_ind

    logs = np.log2(table.fillna(0).to_numpy() + 1)
    ranked = []
    means = table.fillna(0).T.groupby(labels).mean().T
    for label in means:
        inside = logs[:, labels == label]
        outside = logs[:, labels != label]
        significant = ttest_ind(inside, outside, axis=1, equal_var=False).pvalue < 0.3
        ranked.append(np.argsort(-(inside.mean(axis=1) - outside.mean(axis=1)) * significant)[:150])
    sizes = (means.iloc[np.unique([rows[:size] for rows in ranked])] for size in range(50, 151, 25))
    with threadpool_limits(1):  # Faster than several on matrices this small.
        return min(sizes, key=np.linalg.cond)


def by_sparse_products(counts: sparse.csr_matrix, obs: pd.DataFrame) -> object:
    """Sums by donor and type, and each type's detections and log moments, as pseudobulk tools make them."""

    def summed(values: sparse.csr_matrix, groups: np.ndarray) -> np.ndarray:
        members = sparse.csr_matrix((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
        return (members @ values).toarray()

    pairs = obs.groupby(["cell_type", "donor_id"], observed=True)
    kinds = pd.factorize(obs["cell_type"])[0]
    logs = np.log2(counts.data + np.float32(0.1))
    for values in (np.ones_like(logs), logs, logs * logs):
        summed(sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape), kinds)
    sums = summed(counts, pairs.ngroup().to_numpy())
    table = pd.DataFrame(sums.T / sums.sum(axis=1) * 1e6)
    return t_test_signature(table, pairs.size().index.get_level_values(0).to_numpy(str))
