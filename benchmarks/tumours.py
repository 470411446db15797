"""Every method on real and on simulated tumours. `--write` puts the tables in docs/science/choosing.md.

Exits with 1 if the simulation does not order the methods as the real tumours do.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

import decomix
from decomix.experiments.spec.document import read_document
from harness import ROOT
from pages import markdown, rewrite

# Not the spec's own seed, with which the simulation was designed.
SEEDS = (2, 3, 4)
LEAST_RANK_CORRELATION = 0.7


def board(results: decomix.Results, study: str, name: str) -> pl.DataFrame:
    return results.leaderboard.filter(study=study).select("method", "signature", pl.col("value").alias(name))


def main(folder: Path) -> bool:
    real = decomix.run(ROOT / "spec/tumours.yaml", folder / "real")
    spec = read_document(ROOT / "spec/simulated_tumours.yaml").data
    runs = [decomix.run(spec | {"seed": seed}, folder / str(seed)) for seed in SEEDS]
    table = board(real, "RNA", "real RNA")
    orders = []
    for results in runs:
        both = table.join(board(results, "RNA", "simulated"), on="method").remove(method="baseline")
        orders.append(both.select(pl.corr("real RNA", "simulated", method="spearman")).item())
    others = [board(real, "protein", "real protein")]
    for study, name in (("RNA", "simulated RNA"), ("cell types", "simulated RNA, six types")):
        others.append(pl.concat(board(each, study, name) for each in runs).group_by("method", "signature").mean())
    for other in others:
        table = table.join(other, on=["method", "signature"], how="left", maintain_order="left")
    methods = table.remove(method="baseline")
    order = methods.select(pl.corr("real RNA", "simulated RNA", method="spearman")).item()
    text = (
        f"{markdown(' | '.join(table.columns), table.rows(), decimals=2)}\n\n"
        f"The rank correlation between the methods' scores on real and on simulated RNA is {order:.2f}; for each "
        f"of the three seeds alone it is {', '.join(f'{each:.2f}' for each in orders)}. The mean score is "
        f"{methods['real RNA'].mean():.2f} on the real tumours and "
        f"{methods['simulated RNA'].mean():.2f} on the simulated."
    )
    print(text)
    if "--write" in sys.argv:
        rewrite("science/choosing.md", {"tumours": text})
    return order >= LEAST_RANK_CORRELATION


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
