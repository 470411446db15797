"""Run the papers' experiments in spec/, and print the tables of docs/papers.md. `--write` puts them in the page."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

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


def tables(folder: Path) -> Iterator[tuple[str, str]]:
    def run(name: str) -> decomix.Results:
        return decomix.run(ROOT / f"spec/{name}.yaml", folder / name)

    def table(name: str, file: str) -> pl.DataFrame:
        return pl.read_csv(run(name).folder / f"tables/{file}.tsv", separator="\t", infer_schema_length=None)

    same = table("agreement", "agreement.summary").filter(pl.col("method") == pl.col("rna_method"))
    in_r = pl.Series(
        "in R", [IN_R[signature][method] for signature, method in same.select("signature", "method").rows()]
    )
    yield "agreement", shown(same.select("signature", "method", "spearman", in_r, "spearman, normalised", "js"))

    missing = run("coverage").scores.filter(metric="markers_missing")
    yield "coverage", shown(missing.pivot("signature", index="dataset", values="value", aggregate_function="mean"))

    for assay in ("protein", "rna"):
        means = table(f"simulation_{assay}", "simulation.summary").with_columns(
            kept=pl.format("{}%", pl.nth(2).cast(int))
        )
        yield f"simulation {assay}", shown(means.pivot("kept", index=["signature", "method"], values="spearman"))

    with_rna = table("imputation", "imputation.summary").filter(against="RNA").remove(method="logmix")
    yield "imputation", shown(with_rna.pivot("policy", index=["signature", "method"], values="spearman"))

    medians = run("subtypes").scores.filter(metric="median_z", method="xcell")
    yield "subtypes", shown(medians.pivot("condition", index="cell_type", values="value"))

    medians = table("bayesdebulk_simulation", "bayesdebulk_simulation.medians")
    both = [
        pl.col(f"{quantity} pearson").map_elements("{:.2f}".format, pl.String).str.join(" / ").alias(quantity)
        for quantity in ("fractions", "expression")
    ]
    settings = medians.group_by(medians.columns[:3], maintain_order=True).agg(both)
    yield "bayesdebulk simulation", shown(settings.with_columns(pl.nth(2).cast(int)))

    types = run("flow_cytometry").scores.filter(metric="pearson").drop_nulls("cell_type")
    types = types.pivot("method", index="cell_type", values="value")
    yield "flow cytometry", shown(pl.concat([types, types.mean().with_columns(cell_type=pl.lit("mean"))]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        made = dict(tables(Path(folder)))
    print("\n\n".join(made.values()))
    if "--write" in sys.argv:
        rewrite("papers.md", made)
