"""False findings in designs where nothing differs, and power in plain ones, all drawn from real cohorts.

    python benchmarks/null_designs.py [--release CHECKOUT] [--draws N] [--seed N] [--write] [DESIGN ...]

With --release, the same draws are also analysed by the release in that checkout. With --write, the tables go into
docs/science/analysis.md. The tests were built on other seeds than the default, which the page reports.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import decomix
from harness import shared
from pages import markdown, rewrite

FDR = 0.05
MANY_GENES = 10
Random = np.random.Generator
COHORTS = {
    "colorectal": ("tcga_colorectal/expression.tsv.gz", "rna", "linear"),
    "prostate": ("tcga_prostate/expression.tsv.gz", "rna", "linear"),
    "ovarian": ("jimenez2020_ovarian/expression.tsv.gz", "rna", "log2"),
    "kidney": ("zhang2023_kidney/protein.tsv.gz", "protein", "linear"),
    "breast": ("tcga_breast/protein.tsv.gz", "protein", "log2-ratio"),
    "endometrial": ("cptac_ucec/protein_log2ratio.tsv.gz", "protein", "log2-ratio"),
    "sorted": ("linsley2014_sorted/expression.tsv.gz", "rna", "linear"),
}


@cache
def table_of(name: str) -> "decomix.Table":
    path, assay, scale = COHORTS[name]
    return decomix.load_table(shared(f"data/{path}"), assay=assay, scale=scale)


@cache
def estimates_of(name: str) -> decomix.Estimates:
    return decomix.deconvolve(table_of(name))


def annotation(name: str, column: str) -> np.ndarray:
    path = shared(f"data/{COHORTS[name][0].split('/')[0]}/samples.tsv")
    sheet = pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)
    samples = pl.DataFrame({"sample": table_of(name).samples})
    return samples.join(sheet, "sample", "left", maintain_order="left")[column].to_numpy()


@dataclass
class Draw:
    cohort: str
    # The cohort's samples that take part, with their annotations. A sample may be there several times.
    columns: np.ndarray
    sheet: dict[str, object]
    # Changes their values, on the linear scale. Without it, the cohort's own estimates serve.
    change: Callable[[np.ndarray], np.ndarray] | None = None
    # The whole of `analyze`, which alone can estimate again.
    whole: bool = False
    options: dict[str, str] = field(default_factory=dict)

    def results(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The tests of the cell types and of the genes."""
        table = table_of(self.cohort)
        sheet = pl.DataFrame(self.sheet).cast(pl.String)
        if self.change is None:
            sheet = sheet.with_columns(sample=pl.Series(table.samples).gather(self.columns))
            sheet = pl.DataFrame({"sample": table.samples}).join(sheet, "sample", "left", maintain_order="left")
            estimates = replace(estimates_of(self.cohort), annotations=sheet)
        else:
            values = table.values[:, self.columns]
            values = self.change(values) if table.scale == "linear" else np.log2(self.change(2**values))
            names = tuple(f"S{index}" for index in range(len(self.columns)))
            sheet = sheet.insert_column(0, pl.Series("sample", names))
            table = replace(table, samples=names, values=values, annotations=sheet)
            if self.whole:
                analysis = decomix.analyze(table, by="arm")
                return analysis.groups.table, analysis.differential.table
            estimates = decomix.deconvolve(table)
        groups = decomix.compare_groups(estimates, "arm", **self.options)
        return groups.table, decomix.differential_expression(estimates, table, "arm", **self.options).table


def two_arms(cohort: str, random: Random, first: int, second: int) -> Draw:
    columns = random.permutation(len(table_of(cohort).samples))[: first + second]
    return Draw(cohort, columns, {"arm": np.repeat(["a", "b"], [first, second])})


def either(random: Random) -> str:
    return str(random.choice(["colorectal", "kidney", "breast"]))


def regions(random: Random) -> Draw:
    donors = annotation("ovarian", "donor")
    arms = np.isin(donors, random.permutation(np.unique(donors))[:4])
    return Draw("ovarian", np.arange(len(donors)), {"arm": np.where(arms, "a", "b"), "patient": donors})


def replicates(random: Random) -> Draw:
    draw = two_arms(either(random), random, 5, 5)
    columns = np.repeat(draw.columns, 3)
    sheet = {"arm": np.repeat(draw.sheet["arm"], 3), "patient": columns}
    return Draw(draw.cohort, columns, sheet, lambda values: values * random.lognormal(0, 0.15, values.shape))


def partly_paired(random: Random) -> Draw:
    donors = annotation("ovarian", "donor")
    leaning = dict(zip(np.unique(donors), random.permutation([0.15, 0.85] * 4), strict=False))
    arms = random.random(len(donors)) < [leaning.get(donor, 0.5) for donor in donors]
    return Draw("ovarian", np.arange(len(donors)), {"arm": np.where(arms, "a", "b"), "patient": donors})


def sorted_cells(kind: str, random: Random) -> np.ndarray:
    """One sample of this kind, for the colorectal genes and at their depth."""
    cells, tumours = table_of("sorted"), table_of("colorectal")
    column = random.choice(np.flatnonzero(annotation("sorted", "cell_type") == kind))
    own = pl.DataFrame({"gene": cells.genes, "value": cells.values[:, column]})
    values = tumours.genes.to_frame("gene").join(own, "gene", "left", maintain_order="left")["value"].fill_null(0)
    return values.to_numpy() / values.sum() * np.nansum(tumours.values, axis=0).mean()


def outlier(random: Random) -> Draw:
    def change(values: np.ndarray) -> np.ndarray:
        values[:, 0] = sorted_cells("Whole Blood", random)
        return values

    return replace(two_arms("colorectal", random, 3, 30), change=change)


def small_group(random: Random) -> Draw:
    return two_arms(either(random), random, random.integers(3, 11), random.integers(30, 50))


def noise(random: Random) -> Draw:
    spread = np.repeat([0.7, 0], [8, 40])
    draw = two_arms(either(random), random, 8, 40)
    return replace(draw, change=lambda values: values * np.exp(random.normal(0, spread, values.shape)))


def fewer_proteins(random: Random) -> Draw:
    """Below a sharp limit, or a blurred one."""

    def change(values: np.ndarray) -> np.ndarray:
        seen = values * random.lognormal(0, random.choice([0, 0.5]), values.shape)
        lost = (seen < np.nanquantile(seen, 0.11, axis=0)) & (np.arange(50) < 25)
        return np.where(lost, np.nan, values)

    return replace(two_arms("kidney", random, 25, 25), change=change, whole=True)


def fewer_reads(random: Random) -> Draw:
    kept = np.repeat([0.1, 1], 20)
    draw = two_arms("prostate", random, 20, 20)
    return replace(draw, change=lambda values: random.binomial(values.round().astype(int), kept).astype(float))


def batch(random: Random) -> Draw:
    draw = two_arms(either(random), random, 20, 20)
    batches = np.repeat([0, 1, 0, 1], [15, 5, 5, 15])
    draw.sheet["batch"] = batches + 1
    return replace(draw, change=lambda values: values * random.lognormal(0, 0.4, (len(values), 2))[:, batches])


NULLS = {
    "plain": (
        "Plain groups of 3 to 20",
        lambda random: two_arms(either(random), random, *[random.integers(3, 21)] * 2),
    ),
    "regions": ("Regions of 8 ovarian cancers, arms by patient", regions),
    "partly": ("The same, with some patients in both arms", partly_paired),
    "replicates": ("3 technical replicates of 10 tumours", replicates),
    "outlier": ("One blood sample in a group of 3, against 30", outlier),
    "small": ("3 to 10 against 30 to 49", small_group),
    "noise": ("8 noisy against 40", noise),
    "proteins": ("11% fewer proteins in one group", fewer_proteins),
    "reads": ("A tenth of the reads in one group", fewer_reads),
    "batch": ("A batch that is 75% one group", batch),
}


def among(cohort: str, labels: np.ndarray, sizes: dict[object, int], random: Random) -> Draw:
    columns = [random.choice(np.flatnonzero(labels == label), size, replace=False) for label, size in sizes.items()]
    return Draw(cohort, np.concatenate(columns), {"arm": np.repeat(list(map(str, sizes)), list(sizes.values()))})


def by_leukocytes(low: int, high: int) -> Callable[[Random], Draw]:
    def draw(random: Random) -> Draw:
        measured = annotation("colorectal", "methylation_leukocyte_fraction")
        return among("colorectal", np.sign(measured - np.nanmedian(measured)), {-1: low, 1: high}, random)

    return draw


def by_label(cohort: str, column: str, sizes: dict[object, int]) -> Callable[[Random], Draw]:
    return lambda random: among(cohort, annotation(cohort, column), sizes, random)


POWERS = {
    "ten": ("Colorectal RNA, by methylation's leukocytes, 10 against 10", by_leukocytes(10, 10)),
    "thirty": ("The same, 30 against 30", by_leukocytes(30, 30)),
    "uneven": ("The same, 30 against 15", by_leukocytes(30, 15)),
    "normal": (
        "Endometrial protein, 8 tumours against 8 normals",
        by_label("endometrial", "tissue", {"normal": 8, "tumour": 8}),
    ),
    "cold": (
        "Kidney protein, 12 cold against 12 infiltrated",
        by_label("kidney", "immune_subtype_expression_derived", {"Cold": 12, "T-cell infiltrated": 12}),
    ),
    "subtypes": (
        "Breast protein, 3 subtypes of 15",
        by_label("breast", "pam50", {"Basal": 15, "LumA": 15, "LumB": 15}),
    ),
}


def found(values: pl.Series) -> int:
    return int((values < FDR).sum())


def measure(name: str, draws: int, seed: int) -> list[float]:
    from scipy.stats import false_discovery_control

    counts = []
    for turn in range(draws if name in NULLS else draws // 2):
        random = np.random.default_rng([seed, turn])
        try:
            types, genes = (NULLS | POWERS)[name][1](random).results()
        except decomix.NotApplicable:
            continue
        plain = types["model_p" if "model_p" in types.columns else "p"].drop_nulls()
        shares = [found(types["q"]) / types["q"].count(), (false_discovery_control(plain) < FDR).mean()]
        counts.append([*shares, found(genes["q"]), found(genes["adjusted_q"])])
    types, plain, genes, adjusted = np.array(counts).T
    if name in NULLS:
        return [(types > 0).mean(), (genes > MANY_GENES).mean(), (adjusted > MANY_GENES).mean(), len(counts)]
    return [types.mean(), plain.mean(), genes.mean(), adjusted.mean(), len(counts)]


def monocytes(draws: int, seed: int) -> list[float]:
    """The genes that are placed in tumour cells or fibroblasts, where half of the tumours got 8% monocyte RNA."""
    counts = []
    for turn in range(max(draws // 10, 1)):
        random = np.random.default_rng([seed, turn])

        def change(values: np.ndarray, random: Random = random) -> np.ndarray:
            for column in range(75):
                added = sorted_cells("Monocytes", random)
                values[:, column] = 0.92 * values[:, column] + 0.08 * added / added.sum() * np.nansum(values[:, column])
            return values

        genes = replace(two_arms("colorectal", random, 75, 75), change=change).results()[1]
        wrong = genes["cell_type"].str.contains("tumour|fibroblast").sum()
        counts.append([wrong, found(genes["q"]), found(genes["adjusted_q"]), genes["cell_type"].count()])
    return [max(each[0] for each in counts), *np.mean(counts, axis=0)]


def beside(new: str, old: str | None) -> str:
    return new if old is None else f"{new} ({old})"


def tables(now: dict[str, list[float]], then: dict[str, list[float]]) -> dict[str, str]:
    def cell(name: str, index: int, form: str) -> str:
        return beside(format(now[name][index], form), format(then[name][index], form) if then else None)

    nulls = [[NULLS[name][0], *(cell(name, index, ".0%") for index in range(3))] for name in now if name in NULLS]
    powers = [
        [POWERS[name][0], cell(name, 0, ".0%"), f"{now[name][1]:.0%}", cell(name, 2, ",.0f"), cell(name, 3, ",.0f")]
        for name in now
        if name in POWERS
    ]
    made = {
        "nulls": markdown("Design | Any cell type | Over 10 genes | Over 10 genes, adjusted", nulls),
        "power": markdown("Design | Types found | The same by `model_p` | Genes found | After adjusting", powers),
    }
    if "monocytes" in now:
        header = "Genes that differ | After adjusting | Placed in a type | In tumour cells or fibroblasts, at worst"
        made["monocytes"] = markdown(header, [[cell("monocytes", index, ",.0f") for index in (2, 3, 4, 0)]])
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=[*NULLS, *POWERS, "monocytes"])
    parser.add_argument("--release", type=Path)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--json", action="store_true", help="Print the bare numbers.")
    asked = parser.parse_args()
    release = None
    if asked.release:
        command = [sys.executable, __file__, "--json", f"--draws={asked.draws}", f"--seed={asked.seed}", *asked.designs]
        environment = os.environ | {"PYTHONPATH": str(asked.release / "engine")}
        release = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
    now = {}
    for name in asked.designs:
        measured = monocytes(asked.draws, asked.seed) if name == "monocytes" else measure(name, asked.draws, asked.seed)
        now[name] = list(map(float, measured))
        print(Path(decomix.__file__).parents[2].name, name, np.round(measured, 2).tolist(), file=sys.stderr, flush=True)
    if asked.json:
        print(json.dumps(now))
        return
    made = tables(now, json.loads(release.communicate()[0]) if release else {})
    print("\n\n".join(made.values()))
    if asked.write:
        rewrite("science/analysis.md", made)


if __name__ == "__main__":
    main()
