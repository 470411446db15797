"""The tables of docs/science/accuracy.md, from the scores of specs. The exit status is 1 if a target was missed."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import controls
import decomix
from cohorts import OURS, RUNS, Runner, Scores, located
from decomix.benchmark.competitors import BASELINE
from derived import read, write_derived
from harness import shared
from held_out import calibrating_by, material, scored_patients, trained
from pages import markdown, rewrite

Row = tuple[object, ...]
Pair = tuple[float | None, float | None]
PARTS = ("tumour", "leukocyte")
# With the names of their entries in blood.yaml that take the single cells.
ON_OWN_REFERENCE = {
    OURS: "logmix from cells",
    "bayesprism": "bayesprism",
    "cibersort": "cibersort from cells",
    "dwls": "dwls",
    "instaprism": "instaprism",
    "music": "music",
    "nnls": "nnls from cells",
}
OWN_REFERENCES = {
    "Hippen": "Hippen's bulk tumours, from their own cells",
    "Liu": "Liu's two lines",
    "Kim": "Kim's patients, from the other half of them",
}
ATLASES = {
    "lung": "Lung tumours, from Kim's cells",
    "ovary": "Ovarian tumours, from Hippen's cells",
    "ovary on arrays": "The same on arrays",
    "prostate": "Prostate tumours, from healthy cells",
    "glioblastoma": "Glioblastomas, from sorted brain cells",
}
UNCALIBRATED = "logmix alone"
JOINT = "endometrium, jointly"
# The columns of tcga_peers.tsv that stand for purity and for leukocytes.
PUBLISHED = {
    "PUREE": ("puree_type_left_out", None),
    "Kassandra": ("kassandra", "kassandra_leukocyte"),
    "ESTIMATE": ("estimate", None),
}
CONTROLLED = ("colorectal", "adrenal", "carcinosarcoma", "lung", "prostate", "glioblastoma")
# The cells of pbmc3k, which trained nothing, that are added to tumours.
SPIKED = {"B cell": "B", "CD4 T cell": "Memory CD4 T", "CD8 T cell": "CD8 T", "NK cell": "NK"}


def pair(figures: Pair) -> str:
    r, rmse = figures
    return "" if r is None else f"{r:.2f}" if rmse is None else f"{r:.2f} / {rmse:.3f}"


def measured(runner: Runner) -> dict[str, Scores]:
    fold = [*ATLASES, "Kim's pseudobulks", "Hippen's pseudobulks"]
    # An atlas keeps its own signature, so the datasets' held-out ones are not passed on.
    with calibrating_by(trained(RUNS / "calibrating", [fold])[fold[0]]):
        own = {name: Runner(reuse_peers=runner.reuse_peers).scores(name) for name in ("atlases", "own_reference")}
    return own | {
        **{name: runner.scores(name, types_apart=True) for name in ("cancers", "joint")},
        **{name: runner.scores(name) for name in ("blood", "pseudobulks", "mixtures")},
    }


def competitors(scores: Scores) -> Iterator[tuple[str, str, str]]:
    """Each method's name, label and signature: ours, the others by name, and the baseline."""
    signatures = dict(scores.summary.select("method", "signature").iter_rows())
    for method in sorted(signatures, key=lambda name: (name != OURS, name == BASELINE.method, name)):
        own = scores.summary.filter(method=method)["signature"].n_unique() > 1
        label = "The baseline" if method == BASELINE.method else f"`{method}`"
        yield method, label, "tumour, held out" if own else signatures[method]


def method_tables(blood: Scores, tumours: Scores) -> dict[str, str]:
    from_cells = {entry for method, entry in ON_OWN_REFERENCE.items() if entry != method}
    on_blood = [(*named, pair(blood.mean(method))) for method, *named in competitors(blood) if method not in from_cells]
    on_tumours = []
    for method, *named in competitors(tumours):
        on_rna = (pair(tumours.mean(method, study="RNA", part=part)) for part in PARTS)
        # Ratios have no level, so only r is averaged.
        answered = len(tumours.datasets(study="protein", method=method)) > 2
        on_protein = (pair((tumours.mean(method, study="protein", part=part)[0], None)) * answered for part in PARTS)
        on_tumours.append((*named, *on_rna, pair(tumours.mean(method, study="partial", part="tumour")), *on_protein))
    columns = "RNA: purity | Leukocytes | Partial RNA: purity | Protein: purity | Leukocytes"
    return {
        "blood": markdown("Method | Signature | Mean over types", on_blood),
        "methods": markdown(f"Method | Signature | {columns}", on_tumours),
    }


def tumour_rows(tumours: Scores, joint: Scores) -> Iterator[Row]:
    for scores in (tumours, joint):
        for name in scores.datasets():
            yield name.capitalize(), *(pair(scores.mean(OURS, dataset=name, part=part)) for part in PARTS)


def published_rows(signatures: dict[str, Path]) -> Iterator[Row]:
    """On the TCGA patients for whom all of them published a prediction. The last row knows nothing of the sample."""
    known = read("tcga_peers.tsv")
    cohorts = {}
    spec = located("cancers")
    for name in spec["studies"][0]["datasets"]:
        if "/tcga_" in (entry := spec["datasets"][name]).get("path", ""):
            ours = (
                controls.Controls(decomix.load_signature(signatures[name]))
                .estimates(pd.read_csv(entry["path"], sep="\t", index_col=0))
                .T
            )
            both = ours.join(pd.read_csv(entry["truth"], sep="\t", index_col=0).T)
            both = (
                both.set_axis(both.index.str[:12])
                .join(known)
                .dropna(subset=[purity for purity, _ in PUBLISHED.values()])
            )
            cohorts |= {name: both} if len(both) >= 15 else {}
    for name, both in cohorts.items():
        others = pd.concat([each for other, each in cohorts.items() if other != name], keys=range(len(cohorts) - 1))
        both[["usual purity", "usual leukocytes"]] = (
            others[["Malignant", "Leukocytes"]].groupby(level=0).mean().mean().to_numpy()
        )

    def mean(column: str | None, truth: str) -> str:
        if column is None:
            return ""
        sides = [(both[[column]].T, both[[truth]].T) for both in cohorts.values()]
        r, rmse = (
            np.mean([decomix.compare(*each, metric, "cell_type") for each in sides]) for metric in ("pearson", "rmse")
        )
        return f"RMSE {rmse:.3f}" if np.isnan(r) else pair((r, rmse))

    print(f"{sum(map(len, cohorts.values()))} patients of {', '.join(cohorts)} have every published prediction.")
    rows = (
        {f"`{OURS}`": (controls.PURITY, "leukocyte")}
        | PUBLISHED
        | {"The other cohorts' mean": ("usual purity", "usual leukocytes")}
    )
    for label, (purity, leukocytes) in rows.items():
        yield label, mean(purity, "Malignant"), mean(leukocytes, "Leukocytes")


def controlled(signatures: dict[str, Path]) -> dict[str, pd.Series]:
    """Each control by type or state, as the mean over its cohorts."""
    cohorts = {each.name: each for each in (*material().transcriptomes, *material().proteomes)}
    cells = anndata.read_h5ad(shared("data/pbmc3k/pbmc3k.h5ad"))
    pure = pd.DataFrame({name: cells[cells.obs.cell_type == label].to_df().sum() for name, label in SPIKED.items()})
    found = []
    for name in CONTROLLED:
        checks = controls.Controls(decomix.load_signature(signatures[name]))
        table = cohorts[name].values
        together = dict(zip(("estimates", "markers"), checks.togetherness(table), strict=True))
        found.append(
            {
                "own markers": pd.concat(
                    checks.own_markers(table, names) for names in (controls.MINOR_TYPES, controls.STATES)
                ),
                "knock-out": checks.knock_out(table, controls.MINOR_TYPES + controls.STATES),
                "spike-in": checks.spike_in(table, pure, dict.fromkeys(SPIKED, tuple(SPIKED))),
                "whole": pd.Series(together | {"gene filters": checks.gene_filters(table)}),
            }
        )
    for proteome in filter(lambda each: each.matched, material().proteomes):
        rna = cohorts[proteome.matched]
        checks = controls.Controls(decomix.load_signature(signatures[proteome.name]))
        logs = np.log2(rna.values) if rna.ratios else controls.logs(rna.values)
        found.append({"across assays": checks.across_assays(np.log2(proteome.values), logs)})
    names = dict.fromkeys(name for each in found for name in each)
    return {name: pd.DataFrame([each[name] for each in found if name in each]).mean() for name in names}


def control_tables(found: dict[str, pd.Series]) -> dict[str, str]:
    by_type = pd.DataFrame({name: each for name, each in found.items() if name != "whole"})
    types = by_type.drop(index=list(controls.STATES))
    rows = pd.concat(
        [
            types.sort_index(key=lambda names: names.str.lower()),
            types.mean().to_frame("**Mean over types**").T,
            by_type.loc[list(controls.STATES)],
        ]
    )
    whole = found["whole"]
    return {
        "controls": markdown(
            " | ".join(["Type or state", *map(str.capitalize, rows.columns)]),
            rows.astype(object).where(rows.notna(), None).itertuples(),
            decimals=2,
        ),
        "whole controls": (
            f"The estimates of B, CD8 T and NK cells correlate with each other at {whole['estimates']:.2f}, and their "
            f"markers at {whole['markers']:.2f}. Keeping only the 5,000 most variable genes, or the 8,000 highest, "
            f"moves purity by {whole['gene filters']:.2f} on average."
        ),
    }


def own_reference_rows(blood: Scores, own: Scores) -> Iterator[Row]:
    yield "Four blood cohorts, from pbmc3k", *(pair(blood.mean(entry)) for entry in ON_OWN_REFERENCE.values())
    for name, label in OWN_REFERENCES.items():
        yield label, *(pair(own.mean(method, dataset=name)) for method in ON_OWN_REFERENCE)


def atlas_rows(atlases: Scores) -> Iterator[Row]:
    for name, label in ATLASES.items():
        yield label, *(pair(atlases.mean(method, dataset=name)) for method in (UNCALIBRATED, *ON_OWN_REFERENCE))


def coverages(scores: Scores) -> Iterator[tuple[str, int, float, float, float | None]]:
    """For each dataset: its intervals, the share that hold the truth, their median width, and the RMSE."""
    for row in scores.intervals.filter(method=OURS).select("dataset", "intervals", "covered", "median width").rows():
        yield *row, scores.mean(OURS, dataset=row[0])[1]


def tables(found: dict[str, Scores]) -> dict[str, str]:
    by_types = [
        (name, pair(found[spec].mean(OURS, dataset=name)))
        for spec in ("blood", "pseudobulks")
        for name in found[spec].datasets()
    ]
    intervals = [
        (name, count, f"{covered:.1%}", *rest)
        for spec in ("pseudobulks", "mixtures", "blood")
        for name, count, covered, *rest in coverages(found[spec])
    ]
    return method_tables(found["blood"], found["cancers"]) | {
        "tumours": markdown("Cohort | Purity | Leukocytes", tumour_rows(found["cancers"], found["joint"])),
        "types": markdown("Cohort | Mean over types", by_types),
        "own reference": markdown(
            " | ".join(["Data", *(f"`{method}`" for method in ON_OWN_REFERENCE)]),
            own_reference_rows(found["blood"], found["own_reference"]),
        ),
        "atlases": markdown(
            " | ".join(["Purity of", "`logmix`, not calibrated", *(f"`{method}`" for method in ON_OWN_REFERENCE)]),
            atlas_rows(found["atlases"]),
        ),
        "coverage": markdown("Data | Intervals | Covered | Median width | RMSE", intervals),
    }


def targets(found: dict[str, Scores], checks: dict[str, pd.Series]) -> Iterator[tuple[str, float | None, float, float]]:
    """Each figure with the least and the most that it should be."""
    tumours = found["cancers"]
    pairs = np.mean([found["atlases"].mean(OURS, dataset=name) for name in list(ATLASES)[:3]], axis=0)
    for label, (r, rmse), least, most in (
        ("RNA purity", tumours.mean(OURS, study="RNA", part="tumour"), 0.71, 0.125),
        ("RNA leukocytes", tumours.mean(OURS, study="RNA", part="leukocyte"), 0.82, 0.07),
        ("partial RNA purity", tumours.mean(OURS, study="partial", part="tumour"), 0.58, 0.16),
        ("pseudobulks", found["pseudobulks"].mean(OURS), 0.91, 0.038),
        ("blood", found["blood"].mean(OURS), 0.795, 0.0675),
        ("blood from pbmc3k", found["blood"].mean(ON_OWN_REFERENCE[OURS]), 0.7, 0.09),
        ("purity from an atlas", pairs, 0.62, 0.14),
    ):
        yield f"{label}, r", r, least, 1
        yield f"{label}, RMSE", rmse, 0, most
    for name in ("endometrium", "ovary on arrays"):
        yield f"{name}, purity RMSE", tumours.mean(OURS, dataset=name, part="tumour")[1], 0, 0.13
    yield "protein, purity r", tumours.mean(OURS, study="protein", part="tumour")[0], 0.67, 1
    first = [tumours.mean(OURS, dataset=name, part="leukocyte")[0] for name in tumours.datasets(study="protein")[:3]]
    yield "protein, leukocytes r in the first three cohorts", float(np.mean(first)), 0.84, 1
    for spec in ("pseudobulks", "mixtures"):
        for name, _, covered, width, rmse in coverages(found[spec]):
            yield f"{name}, covered", covered, 0.9, 0.98
            yield f"{name}, width over RMSE", rmse and width / rmse, 0, 5
    minor = list(controls.MINOR_TYPES)
    yield "own markers", checks["own markers"][minor].mean(), 0.57, 1
    yield "knock-out", checks["knock-out"][minor].mean(), 0, 0.1
    yield "spike-in", checks["spike-in"].mean(), 0.85, 1
    yield "across assays", checks["across assays"].mean(), 0.52, 1
    yield "togetherness beyond the markers'", checks["whole"]["estimates"] - checks["whole"]["markers"], -0.1, 0.1
    yield "gene filters", checks["whole"]["gene filters"], 0, 0.07


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Runs are kept in {RUNS} (DECOMIX_ACCURACY_RUNS).")
    parser.add_argument("--write", action="store_true", help="put the tables in the page")
    parser.add_argument(
        "--reuse-peers",
        action="store_true",
        help=f"only {OURS} has changed: keep the other methods' estimates, where their files and options are the same",
    )
    arguments = parser.parse_args()
    write_derived(RUNS / "derived")
    signatures = trained(RUNS / "held out", [[name] for name in (*scored_patients(), "rare kidney")])
    signatures[JOINT] = signatures["endometrium"]
    found = measured(Runner(signatures=signatures, reuse_peers=arguments.reuse_peers))
    checks = controlled(signatures)
    made = tables(found) | control_tables(checks)
    made["published"] = markdown("Method | Purity | Leukocytes", published_rows(signatures))
    print("\n\n".join(made.values()))
    if arguments.write:
        rewrite("science/accuracy.md", made)
    verdicts = [
        (label, value, least, most, value is not None and least <= value <= most)
        for label, value, least, most in targets(found, checks)
    ]
    print("\n" + markdown("Target | Measured | Least | Most | Met", verdicts))
    return all(verdict[-1] for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(not main())
