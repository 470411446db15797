"""How close the estimates come to a known composition, and what each part of logmix adds to that."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

import controls
import decomix
from cohorts import OURS, RUNS, Runner, Scores
from decomix.experiments.spec.document import read_document
from decomix.genes.mouse import published_orthologues
from decomix.methods import logmix
from decomix.model.tree import CellTree
from derived import material, scored_patients, trained, write_derived
from harness import ROOT, THREADS, shared, topic_parser
from held_out import ON_OWN_REFERENCE, Pair, on_cohorts, pair
from pages import Measured, markdown, publish

FOLDS = 4
# How far another grouping of the cohorts moves r and the RMSE, with the decimals that the page gives them.
NOISE = ((0.02, 2), (0.005, 3))
CONTROLLED = ("colorectal", "carcinosarcoma", "glioblastoma")
RECIPE_CHANGES: dict[str, dict[str, Any]] = {
    "As it is": {},
    "No sizes of cells from the sample": {"settings/sizing_spread": 1e-6},
    "No learned content per cell": {"settings/content_spread": 1e-6},
    "No learned responses of genes": {"settings/response_spread": {"rna": 1e-3, "protein": 1e-3}},
    "No genes that types share": {"settings/shared_genes": {"rna": 2, "protein": 2}},
    "A fifth of the genes of every cell": {"settings/size_genes": {"rna": 100, "protein": 60}},
    "Equal weights for all genes": {"settings/other_weight": 1.0},
    "No noise of the platform": {"settings/platform_noise": {"rna": 0.0, "protein": 0.0}},
    "A third of the markers": {"settings/markers": 10},
    "A prior half as wide": {"settings/spread": 0.8},
    "Markers that organs' cells have too": {"settings/over_organs": 0},
    "Matrix proteins among the markers": {"matrix": []},
    "No correction for ambient RNA": {"ambient": 0},
}
PRIOR_CHANGES: dict[str, dict[str, float]] = {
    "No heavy tails": {"error_tails": 1e4},
    "One noise for all samples": {"noise_genes": 1e6},
    "No background": {"background": 1e-6, "background_spread": 0.01},
    "Gaps are not low values": {"random_gaps": 1},
}
BLOOD_CHANGES: dict[str, dict[str, float]] = {
    "As it is": {},
    **PRIOR_CHANGES,
    "One state for each type": {"drift": 0},
    "Similar types do not go together": {"kin_spread": 0},
    "No responses learned from the cohort": {"response_spread": 1e-6},
    "No calibration": {"foreign_platform": 100},
}
# Not the seed of simulated_tumours.yaml, with which the simulation was designed.
SEEDS = (2, 3, 4)
HUMAN = {
    "Blood, RNA-seq (Finotello)": ("finotello2019_pbmc/expression.tsv.gz", "rna", "linear"),
    "Blood, arrays (Newman)": ("newman2015_pbmc/expression.tsv.gz", "rna", "linear"),
    "Colorectal tumours, RNA-seq (TCGA)": ("tcga_colorectal/expression.tsv.gz", "rna", "linear"),
    "Ovarian tumours, arrays (Jiménez-Sánchez)": ("jimenez2020_ovarian/expression.tsv.gz", "rna", "log2"),
    "Endometrial tumours, TMT (CPTAC)": ("cptac_ucec/protein_log2ratio.tsv.gz", "protein", "log2-ratio"),
    "Kidney tumours, label-free (Zhang)": ("zhang2023_kidney/protein.tsv.gz", "protein", "linear"),
}
CYTOMETRY = {
    "B cell": "B cell",
    "T cell": "T cell",
    "CD8 T cell": "T cell CD8+",
    "NK cell": "NK cell",
    "monocyte": "Monocyte",
    "neutrophil": "Neutrophil",
}
ON_MICE = (("logmix", None), ("cibersort", "LM22"), ("quantiseq", None))


def scored(spec: str, signatures: Mapping[str, Path]) -> Scores:
    """In a folder of its own, since a store does not see that the priors were patched."""
    with tempfile.TemporaryDirectory() as folder:
        return Runner(Path(folder), signatures).scores(
            spec, [OURS, ON_OWN_REFERENCE[OURS]], types_apart=spec == "cancers"
        )


def on_tumours(signatures: Mapping[str, Path]) -> list[Pair]:
    tumours = scored("cancers", signatures)
    own = []
    left = []
    for cohort in material().transcriptomes:
        if cohort.name in CONTROLLED:
            checks = controls.Controls(decomix.load_signature(signatures[cohort.name]))
            own.append(checks.own_markers(cohort.values, controls.MINOR_TYPES).mean())
            left.append(checks.knock_out(cohort.values.iloc[:, :20], controls.MINOR_TYPES).mean())
    return [
        tumours.mean(OURS, study="RNA", part="tumour"),
        (tumours.mean(OURS, study="protein", part="tumour")[0], None),
        (float(np.mean(own)), None),
        (float(np.mean(left)), None),
    ]


def tumour_rows() -> Iterator[tuple[str, list[Pair]]]:
    folds = [scored_patients()[start::FOLDS] for start in range(FOLDS)]
    for label, changes in RECIPE_CHANGES.items():
        yield label, on_tumours(trained(RUNS / "ablations", folds, changes))
    whole = trained(RUNS / "ablations", folds)
    for label, changes in PRIOR_CHANGES.items():
        with patch.object(logmix, "PRIORS", replace(logmix.PRIORS, **changes)):
            yield label, on_tumours(whole)


def blood_rows() -> Iterator[tuple[str, list[Pair]]]:
    for label, changes in BLOOD_CHANGES.items():
        with patch.object(logmix, "PRIORS", replace(logmix.PRIORS, **changes)):
            blood = scored("blood", {})
        yield label, [blood.mean(entry) for entry in (OURS, ON_OWN_REFERENCE[OURS])]


def beyond_noise(before: list[Pair], after: list[Pair]) -> bool:
    return any(
        old != new if old is None or new is None else round(abs(round(new, digits) - round(old, digits)), digits) > most
        for pairs in zip(before, after, strict=True)
        for old, new, (most, digits) in zip(*pairs, NOISE, strict=True)
    )


def changes_that_matter(header: str, rows: Iterable[tuple[str, list[Pair]]]) -> str:
    """The first row changes nothing. Every row is printed, since the table leaves some out."""
    measured = []
    for label, figures in rows:
        print(label, *map(pair, figures), sep=" | ", file=sys.stderr, flush=True)
        measured.append((label, figures))
    plain, *others = measured
    kept = [row for row in others if beyond_noise(plain[1], row[1])]
    table = markdown(header, ((label, *map(pair, figures)) for label, figures in (plain, *kept)))
    return f"{table}\n\nThe other {len(others) - len(kept)} changes do less."


def ablations() -> Measured:
    write_derived(RUNS / "derived")
    tumours = changes_that_matter("Change | RNA: purity | Protein: purity | Own markers | Knock-out", tumour_rows())
    blood = changes_that_matter("Change | `immune-rna` | From pbmc3k", blood_rows())
    return Measured("accuracy", {"ablations": tumours, "blood ablations": blood})


def mean_scores(runs: Iterable[decomix.Results], study: str, name: str) -> pl.DataFrame:
    boards = pl.concat(each.leaderboard.filter(study=study).select("method", "value") for each in runs)
    return boards.group_by("method", maintain_order=True).agg(pl.col("value").mean().alias(name))


def rankings() -> Measured:
    """Whether simulated tumours order the methods as real ones do."""
    spec = read_document(ROOT / "spec/simulated_tumours.yaml").data
    with tempfile.TemporaryDirectory() as folder:
        real = decomix.run(ROOT / "spec/tumours.yaml", Path(folder, "real"), threads=THREADS)
        runs = [decomix.run(spec | {"seed": seed}, Path(folder, str(seed)), threads=THREADS) for seed in SEEDS]
        table = mean_scores([real], "RNA", "real RNA")
        for study, name in (("RNA", "simulated RNA"), ("cell types", "simulated RNA, six types")):
            table = table.join(mean_scores(runs, study, name), on="method", how="left", maintain_order="left")
    order = table.remove(method="baseline").select(pl.corr("real RNA", "simulated RNA", method="spearman")).item()
    text = (
        f"{markdown(' | '.join(table.columns), table.rows(), decimals=2)}\n\n"
        f"The methods' ranks on real and on simulated RNA correlate at {order:.2f}."
    )
    return Measured("choosing", {"rankings": text}, [("rank correlation of real and simulated", order, 0.7, 1)])


def correlations(ones: np.ndarray, others: np.ndarray) -> list[float]:
    """For each row that both give in most samples."""
    rows = zip(ones, others, np.isfinite(ones + others), strict=True)
    return [np.corrcoef(one[both], other[both])[0, 1] for one, other, both in rows if both.mean() > 0.5]


def renamed() -> str:
    pairs = published_orthologues().unique("human", keep="first", maintain_order=True)
    rows = []
    for label, (file, assay, scale) in HUMAN.items():
        table = decomix.load_table(shared(f"data/{file}"), assay=assay, scale=scale)
        names = table.genes.replace_strict(pairs["human"], pairs["mouse"], default=None)
        mice = replace(table, genes=names).to_frame().drop_nulls("gene")
        human, mouse = (decomix.deconvolve(each, assay=assay, scale=scale).values for each in (table, mice))
        by_type = correlations(human, mouse)
        rows.append((label, np.mean(by_type), min(by_type)))
    return markdown("Cohort | Mean r of a type | Lowest", rows)


def against_cytometry() -> str:
    table = decomix.load_table(shared("data/petitprez2020_mouse/expression.tsv.gz"), assay="rna", scale="linear")
    flow = pl.read_csv(shared("data/petitprez2020_mouse/truth.tsv"), separator="\t")
    truth = np.array([flow.filter(cell_type=label).select(table.samples).row(0) for label in CYTOMETRY.values()])
    rows = []
    for method, signature in ON_MICE:
        result = decomix.deconvolve(table, method, signature)
        values = result.summed(list(CYTOMETRY), CellTree())
        # A type that is zero in every sample follows nothing.
        by_type = np.nan_to_num(correlations(values, truth)).tolist()
        error = np.sqrt(np.mean((values - truth) ** 2))
        rows.append((f"`{method}`, {result.signature}", np.mean(by_type), min(by_type), error))
    return markdown("Method | Mean r | Lowest | RMSE", rows, 2)


def main() -> bool:
    topics = {
        "cohorts": lambda: on_cohorts(asked.reuse_peers),
        "ablations": ablations,
        "rankings": rankings,
        "mice": lambda: Measured("platforms", {"renamed": renamed(), "cytometry": against_cytometry()}),
    }
    parser = topic_parser(topics, f"{__doc__} Runs are kept in {RUNS} (DECOMIX_ACCURACY_RUNS).")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/science")
    parser.add_argument(
        "--reuse-peers",
        action="store_true",
        help=f"only {OURS} has changed: keep the other methods' estimates, where their files and options are the same",
    )
    asked = parser.parse_args()
    return publish((topics[name]() for name in asked.topics or topics), asked.write)


if __name__ == "__main__":
    sys.exit(not main())
