"""What each part of logmix and of its training is worth; `--write` puts the tables in docs/science/accuracy.md."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import controls
import decomix
from accuracy import ON_OWN_REFERENCE, PARTS, Row, pair
from cohorts import OURS, RUNS, Runner, Scores
from decomix.methods import logmix
from derived import write_derived
from held_out import material, scored_patients, trained
from pages import markdown, rewrite

FOLDS = 4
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


def scored(spec: str, signatures: Mapping[str, Path]) -> Scores:
    """In a folder of its own, since a store does not see that the priors were patched."""
    with tempfile.TemporaryDirectory() as folder:
        return Runner(Path(folder), signatures).scores(
            spec, [OURS, ON_OWN_REFERENCE[OURS]], types_apart=spec == "cancers"
        )


def on_tumours(signatures: Mapping[str, Path]) -> Row:
    tumours = scored("cancers", signatures)
    own = []
    left = []
    for cohort in material().transcriptomes:
        if cohort.name in CONTROLLED:
            checks = controls.Controls(decomix.load_signature(signatures[cohort.name]))
            own.append(checks.own_markers(cohort.values, controls.MINOR_TYPES).mean())
            left.append(checks.knock_out(cohort.values.iloc[:, :20], controls.MINOR_TYPES).mean())
    return (
        *(pair(tumours.mean(OURS, study="RNA", part=part)) for part in PARTS),
        pair(tumours.mean(OURS, study="partial", part="tumour")),
        *(pair((tumours.mean(OURS, study="protein", part=part)[0], None)) for part in PARTS),
        pair(scored("pseudobulks", signatures).mean(OURS)),
        float(np.mean(own)),
        float(np.mean(left)),
    )


def tumour_rows() -> Iterator[Row]:
    folds = [scored_patients()[start::FOLDS] for start in range(FOLDS)]
    for label, changes in RECIPE_CHANGES.items():
        yield label, *on_tumours(trained(RUNS / "ablations", folds, changes))
    whole = trained(RUNS / "ablations", folds)
    for label, changes in PRIOR_CHANGES.items():
        with patch.object(logmix, "PRIORS", replace(logmix.PRIORS, **changes)):
            yield label, *on_tumours(whole)


def blood_rows() -> Iterator[Row]:
    for label, changes in BLOOD_CHANGES.items():
        with patch.object(logmix, "PRIORS", replace(logmix.PRIORS, **changes)):
            blood = scored("blood", {})
        yield label, *(pair(blood.mean(entry)) for entry in (OURS, ON_OWN_REFERENCE[OURS]))


if __name__ == "__main__":
    write_derived(RUNS / "derived")
    columns = "RNA: purity | Leukocytes | Partial RNA: purity | Protein: purity | Leukocytes | Pseudobulks"
    tables = {
        "ablations": markdown(f"Change | {columns} | Own markers | Knock-out", tumour_rows(), decimals=2),
        "blood ablations": markdown("Change | `immune-rna` | From pbmc3k", blood_rows()),
    }
    print("\n\n".join(tables.values()))
    if "--write" in sys.argv:
        rewrite("science/accuracy.md", tables)
