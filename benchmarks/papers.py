"""The tables of docs/science/papers.md, from the specs of the papers. `--write` puts them in the page."""

import sys
import tempfile
from collections.abc import Iterator

import polars as pl

import decomix
from harness import ROOT
from pages import markdown, rewrite

# The R originals, through Decomprolute's wrappers, on the same tumours and cell types.
IN_R = {
    "LM7c": {"cibersort": 0.22, "epic": 0.11, "mcpcounter": 0.57, "xcell": 0.80},
    "LM22": {"cibersort": 0.0, "epic": 0.15, "mcpcounter": 0.60, "xcell": 0.80},
}


def shown(frame: pl.DataFrame) -> str:
    return markdown(" | ".join(frame.columns), frame.rows(), decimals=2)


def table(results: decomix.Results, name: str) -> pl.DataFrame:
    return pl.read_csv(results.folder / f"tables/{name}.tsv", separator="\t", infer_schema_length=None)


def agreement(results: decomix.Results) -> Iterator[tuple[str, str]]:
    pair = ["signature", "method"]
    same = pl.col("method") == pl.col("rna_method")
    summary = pl.concat(table(results, f"{study}.summary") for study in ("agreement", "matrisome"))
    by_type = results.scores.filter(same, metric="spearman").drop_nulls("cell_type")
    in_r = [(signature, method, r) for signature, methods in IN_R.items() for method, r in methods.items()]
    joined = summary.filter(same).select(*pair, "spearman", pl.col("spearman, normalised").alias("normalised"), "js")
    for more in (
        results.leaderboard.select(*pair, "specific"),
        summary.filter(rna_method="xcell").select(*pair, pl.col("spearman").alias("against xcell")),
        pl.DataFrame(in_r, [*pair, "in R"], orient="row"),
    ):
        joined = joined.join(more, on=pair, how="left", maintain_order="left")
    plain = results.leaderboard.filter(study="agreement", method="baseline").select(
        "method", "specific", spearman="value"
    )
    yield "agreement", shown(pl.concat([joined, plain], how="diagonal"))
    cells = by_type.filter(study="agreement").fill_null(0)
    yield (
        "agreement by type",
        shown(cells.pivot("cell_type", index="signature", values="value", aggregate_function="mean")),
    )


def coverage(results: decomix.Results) -> Iterator[tuple[str, str]]:
    missing = results.scores.filter(metric="marker_values_missing")
    yield "coverage", shown(missing.pivot("signature", index="dataset", values="value", aggregate_function="mean"))


def simulation(results: decomix.Results) -> Iterator[tuple[str, str]]:
    means = table(results, "simulation.summary").with_columns(kept=pl.format("{}%", pl.nth(2).cast(int)))
    assay = "rna" if "LM22" in means["signature"] else "protein"
    yield f"simulation {assay}", shown(means.pivot("kept", index=["signature", "method"], values="spearman"))
    if assay == "rna":
        cells = results.scores.filter(signature="LM22", method="cibersort", metric="spearman").fill_null(0)
        cells = cells.with_columns(kept=pl.format("{}%", pl.col("level").cast(int)))
        yield (
            "cibersort by type",
            shown(cells.pivot("kept", index="cell_type", values="value", aggregate_function="mean")),
        )


def imputation(results: decomix.Results) -> Iterator[tuple[str, str]]:
    with_rna = table(results, "imputation.summary").filter(against="RNA").remove(method="logmix")
    yield "imputation", shown(with_rna.pivot("policy", index=["signature", "method"], values="spearman"))


def subtypes(results: decomix.Results) -> Iterator[tuple[str, str]]:
    medians = results.scores.filter(metric="median_z", method="xcell")
    yield "subtypes", shown(medians.pivot("condition", index=["dataset", "cell_type"], values="value"))


def bayesdebulk_simulation(results: decomix.Results) -> Iterator[tuple[str, str]]:
    medians = table(results, "bayesdebulk_simulation.medians")
    both = [
        pl.col(f"{quantity} pearson").map_elements("{:.2f}".format, pl.String).str.join(" / ").alias(quantity)
        for quantity in ("fractions", "expression")
    ]
    settings = medians.group_by(medians.columns[:3], maintain_order=True).agg(both)
    yield "bayesdebulk simulation", shown(settings.with_columns(pl.nth(2).cast(int)))


def flow_cytometry(results: decomix.Results) -> Iterator[tuple[str, str]]:
    types = table(results, "truth.by-cell-type")
    yield "flow cytometry", shown(types.pivot("method", index="cell type", values="value"))


SPECS = {
    each.__name__: each for each in (agreement, coverage, imputation, subtypes, bayesdebulk_simulation, flow_cytometry)
}
SPECS |= dict.fromkeys(("simulation_protein", "simulation_rna"), simulation)

if __name__ == "__main__":
    for name in [name for name in sys.argv[1:] if name != "--write"] or SPECS:
        with tempfile.TemporaryDirectory() as folder:
            made = dict(SPECS[name](decomix.run(ROOT / f"spec/{name}.yaml", folder)))
        print(*made.values(), sep="\n\n", end="\n\n", flush=True)
        if "--write" in sys.argv:
            rewrite("science/papers.md", made)
