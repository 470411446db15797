"""Calls in Python, from a frame that the process has not seen to a frame of estimates.

A reference is loaded once on both sides, and both have the same threads.
"""

import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.impute import KNNImputer
from threadpoolctl import threadpool_limits

import decomix
import peers
from decomix.model.table import counted
from decomix.threads import limited_to
from harness import RELEASE, THREADS, Row, best_on_new, best_time, released_python, shared, time_in
from tables import atlas, cohort, read

NUMPY = "plain NumPy"
STATES = "expected/inputs/pbmc3k.state_counts.cleaned.tsv.gz"
_WITHOUT_THE_METHOD = """
import time, decomix
from decomix.methods.base import METHODS
solve = METHODS[method].solve
def solve_untimed(*arguments):
    start = time.perf_counter()
    fit = solve(*arguments)
    untimed.append(time.perf_counter() - start)
    return fit
object.__setattr__(METHODS[method], "solve", solve_untimed)
"""


def ours(table: pd.DataFrame, method: str, signature: object, scale: str = "linear", **options: object) -> float:
    """From a new frame in memory to a frame of estimates. As in the peers, gene names match as written."""
    options = {"scale": scale, "threads": THREADS, "exact_genes": True} | options
    return best_on_new(lambda new: decomix.deconvolve(new, method, signature, **options).estimates, table)


on_rna = partial(ours, assay="rna")
blood = partial(cohort, "finotello2019_pbmc")
tumours = partial(cohort, "racle2017_melanoma")


def shape(table: pd.DataFrame) -> str:
    return f"{len(table):,} genes, {counted(table.shape[1], 'sample')}"


@cache
def pbmc3k() -> decomix.Reference:
    cells = shared("data/pbmc3k/pbmc3k.h5ad")
    labels = shared("expected/inputs/pbmc3k.labels.tsv")
    return decomix.build_signature(cells, labels, assay="rna", exact_genes=True)


def tumour_row() -> Row:
    """With the defaults, so decomix also maps the names and chooses the signature."""
    table = read("data/tcga_colorectal/expression.tsv.gz")
    taken = ours(table, "logmix", None, assay="rna", exact_genes=False)
    theirs = peers.iobrx(table, peers.IOBRX_ESTIMATE)
    return Row(f"The default method on tumours, {shape(table)}", taken, "iobrx's ESTIMATE", theirs)


def cibersort_row() -> Row:
    theirs = peers.iobrx(table := cohort("newman2015_pbmc", 20), peers.IOBRX_CIBERSORT)
    return Row("CIBERSORT with LM22, 20 arrays", ours(table, "cibersort", "LM22"), "iobrx", theirs)


def ssgsea_row(samples: int = 100) -> Row:
    table = cohort("newman2015_pbmc", samples).sample(13_000, random_state=1)
    generator = np.random.default_rng(1)
    sets = {f"set {i}": generator.choice(table.index, generator.integers(8, 80), False).tolist() for i in range(489)}
    markers = pd.DataFrame([(name, gene) for name in sets for gene in sets[name]], columns=["cell_type", "gene"])
    taken = ours(table, "ssgsea", decomix.load_signature(markers, exact_genes=True))
    work = f"ssGSEA, 489 sets, 13,000 genes, {samples:,} samples"
    return Row(work, taken, "iobrx", peers.iobrx(table, peers.IOBRX_SSGSEA, sets=sets), 3)


def xcell_row(samples: int = 100) -> Row:
    """iobrx has no xCell, so it does the first step: the published sets among the published genes."""
    table = blood(samples)
    signature = decomix.load_signature("xcell", exact_genes=True)
    sets = dict(signature.markers.group_by("set").agg("gene").iter_rows())
    call = peers.IOBRX_SSGSEA.replace("table", "table[table.index.isin(background)]")
    theirs = peers.iobrx(table, call, sets=sets, background=signature.background.to_list())
    return Row(f"xCell, {shape(table)}", ours(table, "xcell", None), "iobrx's ssGSEA step alone", theirs, 3)


def epic_row(samples: int = 100) -> Row:
    table = blood(samples)
    taken = ours(table, "epic", "PBMC", assay="rna")
    return Row(f"EPIC, {shape(table)}", taken, "iobrx", peers.iobrx(table, "iobrx.epic(table)"))


def mcpcounter_row(samples: int = 100) -> Row:
    table = np.log2(blood(samples) + 1)
    taken = ours(table, "mcpcounter", None, "log2")
    return Row(f"MCP-counter, {shape(table)}", taken, "iobrx", peers.iobrx(table, peers.IOBRX_MCPCOUNTER))


def instaprism_row() -> Row:
    table = blood(100)
    floored = read(STATES).apply(peers.plain()["floored"])
    theirs = peers.with_numpy(lambda new: peers.plain()["instaprism"](new, floored), table)
    return Row("InstaPrism, 9 cell states, 100 samples", on_rna(table, "instaprism", pbmc3k()), NUMPY, theirs)


def dwls_row() -> Row:
    signature = read("expected/inputs/dwls.pbmc3k.signature.tsv")
    table = blood(100)
    common = signature[signature.index.isin(table.index)]
    subsets = np.loadtxt(shared("expected/inputs/dwls.finotello.subsets.tsv"), dtype=int) - 1
    profiles = common.to_numpy()
    solve = peers.plain()["dwls"]
    theirs = peers.with_numpy(
        lambda new: [solve(profiles, y, subsets) for y in new.loc[common.index].to_numpy().T], table
    )
    taken = on_rna(table, "dwls", decomix.load_signature(signature, exact_genes=True))
    return Row(f"DWLS, {len(common)} signature genes, 100 samples", taken, NUMPY, theirs)


def music_row() -> Row:
    by_donor, donors = (read(f"expected/inputs/pbmc3k.donor_{part}") for part in ("counts.tsv.gz", "samples.tsv"))
    theirs = peers.with_numpy(lambda new: peers.plain()["music"](new, by_donor, donors), table := blood(100))
    return Row("MuSiC, 7 cell types, 100 samples", on_rna(table, "music", pbmc3k()), NUMPY, theirs)


def quantiseq_row() -> Row:
    theirs = peers.iobrx(table := tumours(100), "iobrx.quantiseq(table)")
    return Row(f"quanTIseq, {shape(table)}", on_rna(table, "quantiseq", None), "iobrx", theirs)


def estimate_row() -> Row:
    theirs = peers.iobrx(table := tumours(100), peers.IOBRX_ESTIMATE)
    return Row(f"ESTIMATE, {shape(table)}", on_rna(table, "estimate", None), "iobrx", theirs)


def bayesprism_row() -> Row:
    table = blood(THREADS)
    sums = read(STATES)
    types = ["CD4 T" if "CD4" in state else "Monocyte" if "Mono" in state else state for state in sums.columns]
    data = {"summed_genes": sums.index.tolist(), "sums": sums.to_numpy(float).T, "states": sums.columns.tolist()}
    theirs = peers.iobrx(table, peers.IOBRX_BAYESPRISM, peers.IOBRX_KNOWN_CELLS, types=types, **data)
    work = f"BayesPrism, 9 cell states, {THREADS} samples"
    return Row(work, on_rna(table, "bayesprism", pbmc3k(), malignant=types[0]), "iobrx", theirs)


def bayesdebulk_row() -> Row:
    table = read("data/newman2015_pbmc/expression.tsv.gz")
    signature = decomix.load_signature("LM22", exact_genes=True)
    with threadpool_limits(1):
        taken = ours(table, "bayesdebulk", signature, sampler="published", iterations=3000, chains=1, threads=1)
    work = "BayesDeBulk with LM22, 20 arrays, 3,000 sweeps of the published sampler, one thread"
    return Row(work, taken, "plain Numba sampler", peers.numba_sampler(table, signature, 3000))


def nnls_row(samples: int) -> Row:
    signature, table = read("mirror/LM22.txt").align(cohort("newman2015_pbmc", samples), join="inner", axis=0)
    profiles = np.ascontiguousarray(signature)
    theirs = best_on_new(lambda new: [nnls(profiles, each) for each in new.loc[signature.index].to_numpy().T], table)
    return Row(f"NNLS with LM22, {counted(samples, 'sample')}", ours(table, "nnls", "LM22"), "SciPy", theirs)


def imputation_row() -> Row:
    table = np.log2(cohort("newman2015_pbmc", 100) + 1)
    markers = table.index.isin(read("mirror/LM22.txt").index)
    table = pd.concat([table[markers], table[~markers]])[:3000]
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.4)
    theirs = best_on_new(KNNImputer(n_neighbors=10).fit_transform, table, 0)
    work = f"`missing: knn` and NNLS, {shape(table)}, 40% missing"
    return Row(work, ours(table, "nnls", "LM22", "log2", missing="knn"), "scikit-learn's KNNImputer alone", theirs)


def builder_row() -> Row:
    cells = atlas(30_000, 20_000, 2_000, 12, 8)
    with limited_to(THREADS):
        taken = best_time(partial(decomix.build_signature, cells, exact_genes=True))
    theirs = best_time(partial(peers.by_sparse_products, cells.X, cells.obs))
    return Row("Building a signature from 30,000 cells", taken, "pseudobulk sums and t-tests in SciPy", theirs)


def method_rows(folder: Path) -> Iterator[Row]:
    for row in (
        *(tumour_row, cibersort_row, epic_row, quantiseq_row, estimate_row, ssgsea_row, xcell_row, mcpcounter_row),
        *(bayesprism_row, instaprism_row, dwls_row, music_row, bayesdebulk_row, partial(nnls_row, 1)),
        *(partial(nnls_row, 1000), imputation_row, builder_row),
    ):
        yield row()


def enrichment_rows(folder: Path) -> Iterator[Row]:
    for row in (ssgsea_row, xcell_row):
        yield from map(row, (10, 100, 1000))


def overhead_rows(folder: Path) -> Iterator[Row]:
    table = np.log2(cohort("tcga_colorectal", 100) + 1)
    for method, signature in (("mcpcounter", None), ("nnls", "LM22"), ("logmix", "tumour")):
        for exact in (True, False):
            call = f"decomix.deconvolve(table, method, signature, scale='log2', assay='rna', exact_genes={exact}, "
            call += "threads=THREADS).estimates"
            now, before = (
                time_in(python, _WITHOUT_THE_METHOD, call, table, method=method, signature=signature)
                for python in (sys.executable, released_python())
            )
            work = f"A call beside `{method}`, {shape(table)}, names {'as written' if exact else 'mapped'}"
            yield Row(work, now, RELEASE, before, limit=0.004)
