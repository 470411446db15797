"""The rows that a user would ask about, each beside a peer. `--write` puts them in docs/science/speed.md."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

import bench_bayesdebulk as sampler
import bench_methods as methods
import bench_reference_based as reference_based
import decomix
from bench_builder import atlas, memory_row
from bench_jobs import command, iobrx_script, route_rows
from bench_r import session
from bench_sweep import imputation_row
from bench_targets import large_parquet, proteome, whole_run
from harness import THREADS, Row, shared
from pages import rewrite
from processes import seconds_and_megabytes

HEADER = "| Work | decomix | Peer | The peer takes | Ratio |\n|---|--:|---|--:|--:|"
# Each in a new session, with the matrix already read. The regressions are nearly all of the original CIBERSORT's time.
IN_R = """
x <- as.matrix(read.delim("bulk.tsv", row.names = 1))
lm22 <- as.matrix(read.delim("LM22.txt", row.names = 1))
markers <- with(read.delim("markers.tsv"), split(gene, cell_type))
cat(system.time({})[["elapsed"]])
"""
R_REGRESSIONS = f"""{{
  genes <- intersect(rownames(lm22), rownames(x))
  profiles <- (lm22[genes, ] - mean(lm22[genes, ])) / sd(lm22[genes, ])
  fit <- function(y, nu) e1071::svm(profiles, y, type = "nu-regression", kernel = "linear", nu = nu, scale = FALSE)
  each <- function(column) lapply(c(0.25, 0.5, 0.75), fit, y = scale(x[genes, column]))
  fits <- parallel::mclapply(seq_len(ncol(x)), each, mc.cores = {THREADS})
  stopifnot(inherits(fits[[1]][[1]], "svm"))
}}"""
R_MEANS = "for (genes in markers) colMeans(log2(x[intersect(genes, rownames(x)), , drop = FALSE] + 1))"


def process_rows(folder: Path) -> Iterator[Row]:
    table = proteome(folder)
    theirs = iobrx_script(methods.IOBRX_ESTIMATE.replace("table", "table.dropna()"), table)
    work = "Command line: the default method, 100 proteomes"
    yield Row(work, command(table, "--assay", "protein"), "iobrx's ESTIMATE in a script", theirs)
    yield from route_rows(folder, "mcpcounter", "mcpcounter", "MCP-counter", 100)

    taken, peak = whole_run(table := large_parquet(folder))
    theirs, their_peak = seconds_and_megabytes("import sys, pandas; pandas.read_parquet(sys.argv[1])", table)
    work = "Command line: the default method, 10,000 transcriptomes in Parquet"
    peer = "pandas, only reading the file"
    yield Row(work, taken, peer, theirs)
    yield Row("Peak memory of that run", peak, peer, their_peak, unit="MB")


def r_rows(folder: Path) -> Iterator[Row]:
    r = session(folder)
    methods.read("data/newman2015_pbmc/expression.tsv.gz").to_csv(folder / "bulk.tsv", sep="\t")
    decomix.load_signature("mcpcounter").markers.write_csv(folder / "markers.tsv", separator="\t")
    shutil.copyfile(shared("mirror/LM22.txt"), folder / "LM22.txt")
    for name, chosen, peer, code in (
        ("CIBERSORT with LM22", '"cibersort", "LM22"', "its regressions in e1071", R_REGRESSIONS),
        ("MCP-counter", '"mcpcounter"', "its means in base R", R_MEANS),
    ):
        call = f'decomix::deconvolve(x, {chosen}, scale = "linear", threads = {THREADS})'
        ours, theirs = (min(float(r(IN_R.format(each))) for _ in range(2)) for each in (call, code))
        yield Row(f"R: {name}, 20 arrays", ours, peer, theirs)


def bayesdebulk_row() -> Row:
    sampler.baseline()
    with threadpool_limits(1):
        row = next(sampler.cohort_rows())
    return replace(row, work="BayesDeBulk with LM22, 20 arrays, 3,000 sweeps of the published sampler, one thread")


def builder_row() -> Row:
    return memory_row(atlas(30_000, 20_000, 2_000, 12, 8))


IN_MEMORY: tuple[Callable[[], Row], ...] = (
    *(methods.tumour_row, methods.cibersort_row, methods.epic_row, reference_based.quantiseq_row),
    *(reference_based.estimate_row, methods.ssgsea_row, methods.xcell_row, methods.mcpcounter_row),
    *(reference_based.bayesprism_row, reference_based.instaprism_row, reference_based.dwls_row),
    *(reference_based.music_row, bayesdebulk_row, lambda: methods.nnls_row(1), imputation_row, builder_row),
)


def measured(rows: Iterator[Row]) -> str:
    lines = [HEADER]
    print(f"\n{HEADER}")
    for row in rows:
        lines.append(f"| {' | '.join(row.cells())} |")
        print(lines[-1], flush=True)
    return "\n".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        tables = {"routes": measured(row for part in (process_rows, r_rows) for row in part(Path(name)))}
    tables["methods"] = measured(row() for row in IN_MEMORY)
    if "--write" in sys.argv:
        rewrite("science/speed.md", tables)
