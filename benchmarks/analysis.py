"""The examples of the analyses, and whether they can be believed: simulated changes, and the tumour's own expression.

With --write, the tables go into docs/science/analysis.md.
"""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

import decomix
from decomix.model.table import Table
from harness import shared
from made_up_tumours import cohort
from pages import DOCS, markdown, rewrite

TUMOUR = "tumour or parenchyma"
KIM = {
    "Malignant": 0.6, "Fibroblast": 0.1, "Endothelial": 0.04, "Macrophage": 0.08, "Dendritic": 0.02, "Mast": 0.01,
    "B": 0.02, "Plasma": 0.03, "CD4 T": 0.04, "CD8 T": 0.04, "NK": 0.02,
}  # fmt: skip


def simulations(repeats: int = 3) -> str:
    rows = []
    for samples in 24, 60, 200:
        for within in None, TUMOUR, "macrophage":
            counts = np.zeros(5)
            for seed in range(repeats):
                made = cohort(samples, 6000, seed, within)
                table = decomix.differential_expression(decomix.deconvolve(made.table), made.table, "group").table
                before, found = ((table[q] < 0.05).fill_null(False).to_numpy() for q in ("q", "adjusted_q"))
                named = (table["cell_type"] == (within or "")).fill_null(False).to_numpy()
                doubled = made.doubled
                counts += [
                    each.sum()
                    for each in (before & ~doubled, found & ~doubled, doubled, found & doubled, named & doubled)
                ]
            counts /= repeats
            rows.append([str(samples), within or "none", *(f"{count:,.0f}" for count in counts)])
    header = [
        "Samples",
        "Type that changes",
        "False, unadjusted",
        "False, adjusted",
        "Doubled",
        "Found",
        "With the right type",
    ]
    return markdown(" | ".join(header), rows)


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


def _guesses(table: Table) -> Iterator[np.ndarray]:
    yield decomix.expression_by_type(decomix.deconvolve(table), table).in_samples(TUMOUR).drop("gene").to_numpy()
    yield table.values
    label = next(name for name in decomix.load_signature("instaprism-luad").cell_types if "alignant" in name)
    theirs = decomix.deconvolve(table, "instaprism", "instaprism-luad", expression=[label]).tables["sample_expression"]
    values = (
        table.genes.to_frame("gene")
        .join(theirs, "gene", "left", maintain_order="left")
        .select(table.samples)
        .to_numpy()
    )
    yield values / np.nansum(values, axis=0) * 1e6


def tumour_expression(repeats: int = 3) -> str:
    sums = decomix.load_table(shared("data/kim2020_lung_cells/expression.tsv.gz")).to_frame()
    rows = []
    for each in 1, 4:
        scores = []
        for seed in range(repeats):
            table, truth = pseudobulks(sums, each, seed)
            guesses = list(_guesses(table))
            samples = ~np.isnan(guesses[0]).all(axis=0)
            genes = ((truth > 0).mean(axis=1) > 0.5) & ~np.isnan(np.array(guesses)[:, :, samples]).any(axis=(0, 2))
            for scale in np.log1p, np.asarray:
                true, *found = (scale(values[genes][:, samples]) for values in (truth, *guesses))
                scores.append(
                    [
                        genes.sum(),
                        *(np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(true, one, strict=True)]) for one in found),
                    ]
                )
        for scale, (count, *means) in zip(
            ("log", "linear"), np.reshape(scores, (repeats, 2, -1)).mean(axis=0), strict=True
        ):
            rows.append([f"{len(table.samples)}, {scale}", f"{count:,.0f}", *(f"{mean:.3f}" for mean in means)])
    return markdown("Samples, scale | Genes | decomix | The bulk | instaprism", rows)


def _quoted(analysis: decomix.Analysis, kinds: tuple[str, ...]) -> str:
    told = [note for note in analysis.notes if note.code in ("patients-repeat", "batches-used")]
    return "\n>\n".join(
        f"> {said}" for said in [*(each.headline for each in analysis.sections if each.kind in kinds), *told]
    )


def example() -> str:
    table, sheet = (shared(f"data/tcga_breast/{name}") for name in ("protein.tsv.gz", "samples.tsv"))
    analysis = decomix.analyze(table, sample_sheet=sheet, assay="protein", by="pam50", correlate="purity_absolute")
    if "--write" in sys.argv:
        analysis.charts()["differential-volcano"].save(DOCS / "analysis.png", scale_factor=1.2)
    return _quoted(analysis, ("groups", "correlations", "differential", "expression"))


def paired_example() -> str:
    table, sheet = (shared(f"data/cptac_ucec/{name}") for name in ("protein_log2ratio.tsv.gz", "samples.tsv"))
    return _quoted(decomix.analyze(table, sample_sheet=sheet, assay="protein", by="tissue"), ("groups", "differential"))


if __name__ == "__main__":
    measures = example, paired_example, simulations, tumour_expression
    for measure in [each for each in measures if each.__name__ in sys.argv] or measures:
        print(text := measure(), end="\n\n", flush=True)
        if "--write" in sys.argv:
            rewrite("science/analysis.md", {measure.__name__: text})
