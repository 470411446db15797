"""Every method on the real cohorts. The signature of logmix is trained without the patients on whom it is scored."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import controls
import decomix
from cohorts import OURS, RUNS, Runner, Scores, located
from decomix.benchmark.competitors import BASELINE
from derived import calibrating_by, material, read, scored_patients, trained, write_derived
from harness import shared
from pages import Measured, Target, markdown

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
    header = " | ".join(["Type or state", *map(str.capitalize, rows.columns)])
    table = markdown(header, rows.astype(object).where(rows.notna(), None).itertuples(), decimals=2)
    whole = found["whole"]
    return {
        "controls": (
            f"{table}\n\nThe estimates of B, CD8 T and NK cells correlate with each other at {whole['estimates']:.2f}, "
            f"and their markers at {whole['markers']:.2f}. Keeping only the 5,000 most variable genes, or the 8,000 "
            f"highest, moves purity by {whole['gene filters']:.2f} on average."
        ),
    }


def best(figures: Iterable[Pair]) -> str:
    """The highest r and the lowest RMSE, which may be those of different methods."""
    r, rmse = ([each for each in column if each is not None] for column in zip(*figures, strict=True))
    return pair((max(r, default=None), min(rmse, default=None)))


def own_reference_rows(blood: Scores, own: Scores) -> Iterator[Row]:
    ours, *others = (blood.mean(entry) for entry in ON_OWN_REFERENCE.values())
    yield "Four blood cohorts, from pbmc3k", pair(ours), best(others)
    for name, label in OWN_REFERENCES.items():
        ours, *others = (own.mean(method, dataset=name) for method in ON_OWN_REFERENCE)
        yield label, pair(ours), best(others)


def atlas_rows(atlases: Scores) -> Iterator[Row]:
    for name, label in ATLASES.items():
        alone, ours, *others = (atlases.mean(method, dataset=name) for method in (UNCALIBRATED, *ON_OWN_REFERENCE))
        yield label, pair(alone), pair(ours), best(others)


def coverages(scores: Scores) -> list[tuple[str, float, float]]:
    """For each dataset: the share of its intervals that hold the truth, and their median width."""
    return scores.intervals.filter(method=OURS).select("dataset", "covered", "median width").rows()


def coverage_table(found: dict[str, Scores]) -> str:
    real = [
        (name, pair(found[spec].mean(OURS, dataset=name)), f"{covered:.1%}", width)
        for spec in ("blood", "pseudobulks")
        for name, covered, width in coverages(found[spec])
    ]
    simulated = [covered for _, covered, _ in coverages(found["mixtures"])]
    return (
        f"{markdown('Cohort | Mean over types | Covered | Median width', real)}\n\n"
        f"In {len(simulated)} simulated cohorts, from {min(simulated):.1%} to {max(simulated):.1%} are covered."
    )


def tables(found: dict[str, Scores]) -> dict[str, str]:
    return method_tables(found["blood"], found["cancers"]) | {
        "tumours": markdown("Cohort | Purity | Leukocytes", tumour_rows(found["cancers"], found["joint"])),
        "own reference": markdown(
            "Data | `logmix` | Best other", own_reference_rows(found["blood"], found["own_reference"])
        ),
        "atlases": markdown(
            "Purity of | `logmix`, not calibrated | `logmix` | Best other", atlas_rows(found["atlases"])
        ),
        "coverage": coverage_table(found),
    }


def targets(found: dict[str, Scores], checks: dict[str, pd.Series]) -> Iterator[Target]:
    tumours = found["cancers"]
    pairs = np.mean([found["atlases"].mean(OURS, dataset=name) for name in list(ATLASES)[:3]], axis=0)
    for label, (r, rmse), least, most in (
        ("RNA leukocytes", tumours.mean(OURS, study="RNA", part="leukocyte"), 0.82, 0.07),
        ("blood from pbmc3k", found["blood"].mean(ON_OWN_REFERENCE[OURS]), 0.7, 0.09),
        ("purity from an atlas", pairs, 0.62, 0.14),
    ):
        yield f"{label}, r", r, least, 1
        yield f"{label}, RMSE", rmse, 0, most
    yield "partial RNA purity, r", tumours.mean(OURS, study="partial", part="tumour")[0], 0.58, 1
    yield "protein purity, r", tumours.mean(OURS, study="protein", part="tumour")[0], 0.67, 1
    yield "blood, r", found["blood"].mean(OURS)[0], 0.795, 1
    for spec in ("pseudobulks", "mixtures"):
        for name, covered, width in coverages(found[spec]):
            rmse = found[spec].mean(OURS, dataset=name)[1]
            yield f"{name}, covered", covered, 0.9, 1
            yield f"{name}, width over RMSE", rmse and width / rmse, 0, 5
    yield "knock-out", checks["knock-out"][list(controls.MINOR_TYPES)].mean(), 0, 0.1
    yield "spike-in", checks["spike-in"].mean(), 0.85, 1
    yield "togetherness beyond the markers'", checks["whole"]["estimates"] - checks["whole"]["markers"], -0.1, 0.1
    yield "gene filters", checks["whole"]["gene filters"], 0, 0.07


def on_cohorts(reuse_peers: bool) -> Measured:
    write_derived(RUNS / "derived")
    signatures = trained(RUNS / "held out", [[name] for name in (*scored_patients(), "rare kidney")])
    signatures[JOINT] = signatures["endometrium"]
    found = measured(Runner(signatures=signatures, reuse_peers=reuse_peers))
    checks = controlled(signatures)
    published = {"published": markdown("Method | Purity | Leukocytes", published_rows(signatures))}
    return Measured("accuracy", tables(found) | control_tables(checks) | published, list(targets(found, checks)))
