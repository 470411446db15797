"""The methods and experiments of the two papers that decomix succeeds, Decomprolute and BayesDeBulk."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

import decomix
from decomix.estimates import Estimates
from decomix.methods.bayesdebulk.settling import SETTLED_R_HAT
from decomix.model.tree import CellTree
from harness import ROOT, THREADS, shared, topic_parser
from pages import Measured, Target, markdown, publish

# The R originals with LM7c, through Decomprolute's wrappers, on the same tumours and cell types.
IN_R = {"cibersort": 0.22, "epic": 0.11, "mcpcounter": 0.57, "xcell": 0.80}
# Table, scale, assay and published signatures.
COHORTS = {
    "Newman": ("newman2015_pbmc/expression.tsv.gz", "linear", "rna", ["LM22"]),
    "Hoek": ("hoek2015_pbmc/expression.tsv.gz", "linear", "rna", ["LM22"]),
    "Finotello": ("finotello2019_pbmc/expression.tsv.gz", "linear", "rna", ["LM22"]),
    "SDY420": ("sdy420_pbmc/expression.tsv.gz", "log2", "rna", ["LM22"]),
    "Racle": ("racle2017_melanoma/expression.tsv.gz", "linear", "rna", ["LM22"]),
    "Endometrial protein": ("cptac_ucec/protein_log2ratio.tsv.gz", "log2-ratio", "protein", ["LM7c", "LM22"]),
    "Endometrial RNA": ("cptac_ucec/rna_log2.tsv.gz", "log2", "rna", ["LM7c", "LM22"]),
    "proteoDeconv": ("proteodeconv/mixtures.tsv.gz", "linear", "protein", ["LM7c"]),
    "ProteoMixture": ("proteomixture/protein_log2ratio.tsv.gz", "log2-ratio", "protein", ["LM7c"]),
}
BUILT_IN = ["immune-{assay}", "tumour"]
BLOOD = ["Newman", "Hoek", "Finotello", "SDY420"]
LM22_TOTALS = ["B cell", "T cell", "NK cell", "myeloid cell"]


def shown(frame: pl.DataFrame) -> str:
    return markdown(" | ".join(frame.columns), frame.rows(), decimals=2)


@contextmanager
def run(spec: str) -> Iterator[decomix.Results]:
    with tempfile.TemporaryDirectory() as folder:
        yield decomix.run(ROOT / f"spec/{spec}.yaml", folder, threads=THREADS)


def table(results: decomix.Results, name: str) -> pl.DataFrame:
    return pl.read_csv(results.folder / f"tables/{name}.tsv", separator="\t", infer_schema_length=None)


def agreement() -> Measured:
    with run("agreement") as results:
        summary = table(results, "agreement.summary").filter(pl.col("method") == pl.col("rna_method"), signature="LM7c")
        board = results.leaderboard.filter(study="agreement")
    pair = ["signature", "method"]
    methods = (
        summary.select(*pair, "spearman", normalised="spearman, normalised")
        .join(board.select(*pair, "specific"), on=pair, how="left", maintain_order="left")
        .with_columns(pl.col("method").replace_strict(IN_R, default=None).alias("in R"))
    )
    baseline = board.filter(method="baseline").select("method", "specific", spearman="value")
    return Measured("papers", {"agreement": shown(pl.concat([methods, baseline], how="diagonal"))})


def lost_markers() -> Measured:
    parts = []
    for spec, signature in (("simulation_protein", "built"), ("simulation_rna", "LM22")):
        with run(spec) as results:
            means = table(results, "simulation.summary").filter(signature=signature)
        means = means.with_columns(kept=pl.format("{}%", pl.nth(2).cast(int)))
        parts.append(means.pivot("kept", index=["signature", "method"], values="spearman"))
    return Measured(
        "papers", {"lost markers": shown(pl.concat(parts).select("signature", "method", "10%", "40%", "100%"))}
    )


def flow_cytometry() -> Measured:
    with run("flow_cytometry") as results:
        types = table(results, "truth.by-cell-type").pivot("method", index="cell type", values="value")
    return Measured(
        "papers", {"flow cytometry": shown(types.filter(pl.col("cell type") == "all types").drop("cell type"))}
    )


def fit(cohort: str, signature: str, **options: object) -> Estimates:
    table, scale, assay, _ = COHORTS[cohort]
    path = shared(f"data/{table}")
    return decomix.deconvolve(path, "bayesdebulk", signature, scale=scale, assay=assay, threads=THREADS, **options)


def correlations(first: np.ndarray, second: np.ndarray) -> list[float]:
    """Row by row, where both have values."""
    known = ~np.isnan(first + second)
    return [np.corrcoef(a[both], b[both])[0, 1] for a, b, both in zip(first, second, known, strict=True) if both.any()]


def accuracy(cohort: str, result: Estimates) -> float:
    """The mean over types of Pearson's r with cytometry."""
    path = shared(f"data/{COHORTS[cohort][0]}").with_name("truth.tsv")
    truth = pl.read_csv(path, separator="\t", null_values="NA")
    tree = CellTree()
    labels = truth["cell_type"].to_list()
    types = tree.meet(labels, result.cell_types)
    measured = tree.totals(types, labels, truth.select(result.samples).to_numpy())
    return float(np.mean(correlations(result.summed(types, tree), measured)))


def samplers() -> Measured:
    rows = []
    targets = []
    for cohort in BLOOD:
        figures = []
        for signature in ("LM22", "immune-rna"):
            anchored = fit(cohort, signature)
            published = fit(cohort, signature, sampler="published", iterations=3000)
            figures += [accuracy(cohort, anchored), accuracy(cohort, published)]
            targets.append((f"{cohort}, {signature}: anchored, against published", *figures[-2:], 1))
        rows.append((f"{cohort}, {len(anchored.samples)} samples", *figures))
    header = "Blood cohort | LM22, anchored | LM22, published | `immune-rna`, anchored | `immune-rna`, published"
    return Measured("bayesdebulk", {"samplers": markdown(header, rows, decimals=2)}, targets)


def settling(cohort: str, signature: str) -> Iterator[Target]:
    first, second = fit(cohort, signature, seed=1), fit(cohort, signature)
    pair = f"{cohort}, {signature}"
    yield f"{pair}: worst R-hat", float(np.nanmax(second.layers["r_hat"])), 0, SETTLED_R_HAT
    yield f"{pair}: r of two seeds, worst type", min(correlations(first.values, second.values)), 0.97, 1
    if signature == "LM22":
        yield f"{pair}: types given", int(np.isfinite(second.values).any(axis=1).sum()), 8, len(second.cell_types)
        yield f"{pair}: null totals", int(np.isnan(second.summed(LM22_TOTALS, CellTree())).all(axis=1).sum()), 0, 0


def convergence() -> Measured:
    targets = [
        target
        for cohort, (_, _, assay, published) in COHORTS.items()
        for signature in published + BUILT_IN
        for target in settling(cohort, signature.format(assay=assay))
    ]
    return Measured("bayesdebulk", {}, targets)


TOPICS = {each.__name__: each for each in (agreement, lost_markers, flow_cytometry, samplers, convergence)}

if __name__ == "__main__":
    parser = topic_parser(TOPICS, __doc__)
    parser.add_argument("--write", action="store_true", help="put the tables in docs/science")
    asked = parser.parse_args()
    sys.exit(not publish((TOPICS[name]() for name in asked.topics or TOPICS), asked.write))
