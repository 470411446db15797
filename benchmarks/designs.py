"""Cohorts in which it is known what differs: draws from real tumours, made-up tumours, and mixtures of single cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

import decomix
from decomix.model.table import Table
from decomix.model.tree import CellTree
from harness import shared

Random = np.random.Generator
COHORTS = {
    "colorectal": ("tcga_colorectal/expression.tsv.gz", "rna", "linear"),
    "prostate": ("tcga_prostate/expression.tsv.gz", "rna", "linear"),
    "ovarian": ("jimenez2020_ovarian/expression.tsv.gz", "rna", "log2"),
    "kidney": ("zhang2023_kidney/protein.tsv.gz", "protein", "linear"),
    "kidney and normal": ("cptac_kidney/protein.tsv.gz", "protein", "log2"),
    "breast": ("tcga_breast/protein.tsv.gz", "protein", "log2-ratio"),
    "endometrial": ("cptac_ucec/protein_log2ratio.tsv.gz", "protein", "log2-ratio"),
    "sorted": ("linsley2014_sorted/expression.tsv.gz", "rna", "linear"),
}
# The logarithm of a lineage's factor in the inflamed group.
INFLAMED = {"T cell": 0.8, "B lineage": 0.6, "myeloid cell": 0.5, "stromal cell": -0.4}
# The mean parts of Kim's cell types in a mixture.
KIM = {
    "Malignant": 0.6, "Fibroblast": 0.1, "Endothelial": 0.04, "Macrophage": 0.08, "Dendritic": 0.02, "Mast": 0.01,
    "B": 0.02, "Plasma": 0.03, "CD4 T": 0.04, "CD8 T": 0.04, "NK": 0.02,
}  # fmt: skip


@cache
def table_of(name: str) -> Table:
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
        groups = decomix.compare_groups(estimates, "arm")
        return groups.table, decomix.differential_expression(estimates, table, "arm").table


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


def two_tissues(random: Random) -> Draw:
    columns = random.permutation(len(table_of("kidney and normal").samples))[:24]
    # A change gives the samples new names, which tell neither tissue nor patient.
    return Draw("kidney and normal", columns, {"arm": np.repeat(["a", "b", "c"], 8)}, np.copy)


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
    "tissues": ("Kidney tumours and normals, mixed in 3 groups of 8", two_tissues),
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


def with_monocytes(random: Random) -> Draw:
    """Half of the tumours get 8% monocyte RNA."""

    def change(values: np.ndarray) -> np.ndarray:
        for column in range(75):
            added = sorted_cells("Monocytes", random)
            values[:, column] = 0.92 * values[:, column] + 0.08 * added / added.sum() * np.nansum(values[:, column])
        return values

    return replace(two_arms("colorectal", random, 75, 75), change=change)


@dataclass
class MadeUp:
    table: Table
    # The genes that double within one cell type.
    doubled: np.ndarray


def made_up(samples: int, genes: int, seed: int, within: str | None) -> MadeUp:
    """The tumour signature's genes and made-up further ones, with 25% noise and a tumour that varies by 30%."""
    random = np.random.default_rng(seed)
    reference = decomix.load_signature("tumour")
    tree = CellTree()
    types = reference.cell_types
    known = [each for each in (reference.matrix, reference.anchors) if each]
    names = pl.concat(each.genes for each in known).to_list()
    more = genes - len(names)
    further = random.lognormal(3, 1.5, (more, 1)) * random.lognormal(0, 0.8, (more, len(types)))
    means = np.vstack([*(each.means for each in known), further]) + 0.5
    lineages = [tree.lineage(name) for name in types]
    typical = np.array(
        [0.6 if "tumour" in own else 0.1 if own[0] in ("fibroblast", "macrophage") else 0.02 for own in lineages]
    )
    shift = np.array([sum(INFLAMED.get(node, 0) for node in own) for own in lineages])
    inflamed = np.arange(samples) % 2
    parts = typical[:, None] * np.exp(random.normal(0, 0.5, (len(types), samples)) + np.outer(shift, inflamed))
    parts /= parts.sum(axis=0)
    tumour = typical.argmax()
    doubled = np.zeros(genes, bool)
    bulk = means @ parts + np.outer(means[:, tumour], parts[tumour]) * (random.lognormal(0, 0.3, (genes, samples)) - 1)
    if within:
        own = types.index(within)
        made = means * parts.mean(axis=1)
        mostly = np.flatnonzero(made[:, own] > made.sum(axis=1) / 2)
        doubled[random.choice(mostly, min(200, len(mostly) // 3), replace=False)] = True
        bulk[doubled] += np.outer(means[doubled, own], parts[own] * inflamed)
    bulk *= random.lognormal(0, 0.25, bulk.shape)
    sheet = {
        "sample": [f"T{index:04}" for index in range(samples)],
        "group": np.array(["cold", "inflamed"])[inflamed],
    }
    every = pl.Series("gene", [*names, *(f"MADEUP{index}" for index in range(more))])
    annotations = pl.DataFrame(sheet).cast(pl.String)
    return MadeUp(
        Table("made up", every, tuple(sheet["sample"]), bulk, "rna", "linear", annotations=annotations), doubled
    )


def pseudobulks(sums: pl.DataFrame, each: int, seed: int) -> tuple[Table, np.ndarray]:
    """Each specimen's malignant cells with its own other cells, or another's where it has none, and the truth."""
    random = np.random.default_rng(seed)
    bulks = []
    truths = []
    for specimen in [name.split("|")[0] for name in sums.columns if name.endswith("|Malignant")] * each:
        columns = [
            own
            if (own := f"{specimen}|{kind}") in sums.columns
            else random.choice([name for name in sums.columns if name.endswith(f"|{kind}")])
            for kind in KIM
        ]
        cells = sums.select(columns).to_numpy()
        cells = cells / cells.sum(axis=0) * 1e6
        bulks.append(cells @ random.dirichlet(10 * np.array(list(KIM.values())) + 0.2))
        truths.append(cells[:, 0])
    samples = tuple(f"S{index}" for index in range(len(bulks)))
    return Table("pseudobulks", sums["gene"], samples, np.array(bulks).T, "rna", "linear"), np.array(truths).T
