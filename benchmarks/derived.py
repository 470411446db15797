"""The inputs of the accuracy specs that are computed from the cohorts: sums of single cells, and signatures.

These include `tumour`, trained without the patients on whom it is to be scored.
"""

import copy
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import anndata
import pandas as pd
import yaml

import decomix
from cohorts import located
from decomix.methods.logmix import calibration
from decomix.references.builtin import TUMOUR
from decomix.references.stored import write_signature
from harness import ROOT, shared

sys.path.insert(0, str(ROOT / "signatures"))
from train import RECIPE, Material, train

# The specs whose datasets are cohorts of the recipe, by the same names.
SCORED = ("cancers", "pseudobulks")
FEWEST_CELLS = 50
# Kim's labels that are too rare or too mixed to be types of their own (model-labelled).
KIM_MERGED = {"Treg": "CD4 T", "T mixed": "CD4 T", "MALT B (plasma-like)": "Plasma"}
IN_PROSTATE = [
    "Prostatic glandular cells",
    "Fibroblasts",
    "Smooth muscle cells",
    "Endothelial cells",
    "Macrophages",
    "T-cells",
]


def read(path: str) -> pd.DataFrame:
    return pd.read_csv(shared(f"data/{path}"), sep="\t", index_col=0)


def write_kim_pseudobulks(stem: Path, without_donors: Sequence[str] = ()) -> None:
    sums = read("kim2020_lung_cells/samples.tsv")
    sums = sums[~sums.donor.isin(without_donors)]
    cells = sums.pivot_table("n_cells", sums.cell_type.replace(KIM_MERGED), "specimen", "sum", fill_value=0)
    cells = cells.loc[:, cells.sum() >= FEWEST_CELLS]
    values = read("kim2020_lung_cells/expression.tsv.gz")[sums.index].T.groupby(sums.specimen).sum().T[cells.columns]
    values.to_csv(f"{stem}.tsv", sep="\t")
    (cells / cells.sum()).to_csv(f"{stem}.truth.tsv", sep="\t")


def from_pure_samples(table: pd.DataFrame, content: Mapping[str, float] | None = None) -> decomix.Reference:
    labels = pd.DataFrame({"sample": table.columns, "cell_type": table.columns})
    return decomix.build_signature(table, labels, assay="rna", scale="linear", content=content)


def write_derived(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cells = anndata.read_h5ad(shared("data/kim2020_lung_cells/cells.h5ad"))
    cells.obs["cell_type"] = cells.obs.cell_type.astype(str).replace(KIM_MERGED)
    donors = sorted(cells.obs.donor.unique())[::2]
    write_kim_pseudobulks(folder / "kim")
    write_kim_pseudobulks(folder / "kim-half", without_donors=donors)
    content = read("hippen2023_reference/samples.tsv").umi_per_cell.to_dict()
    of_brain = read("zhang2016_brain_cells/samples.tsv")[["cell_type"]].reset_index()
    of_brain = of_brain[~of_brain.cell_type.str.contains("cortex|GBM|sclerotic|fetal")]
    signatures = {
        "kim-other-half": decomix.build_signature(cells[cells.obs.donor.isin(donors)].copy()),
        "hippen": from_pure_samples(read("hippen2023_reference/expression.tsv.gz"), content),
        "ovary": from_pure_samples(read("hippen2023_reference/expression.tsv.gz")),
        "prostate": from_pure_samples(read("hpa_cell_types/expression.tsv.gz")[IN_PROSTATE]),
        "brain": decomix.build_signature(
            read("zhang2016_brain_cells/expression.tsv.gz"), of_brain, assay="rna", scale="linear"
        ),
        "liu": from_pure_samples(read("liu2015_lines/reference.tsv.gz")),
    }
    for name, signature in signatures.items():
        write_signature(signature, folder / f"{name}.json")


@cache
def material() -> Material:
    return Material(yaml.safe_load(RECIPE.read_text("utf-8")))


def scored_patients() -> list[str]:
    """One cohort for each set of patients that is scored."""
    patients = {material().patients[name]: name for spec in SCORED for name in located(spec)["datasets"]}
    return list(patients.values())


def trained(folder: Path, folds: Iterable[Sequence[str]], changes: Mapping[str, Any] | None = None) -> dict[str, Path]:
    """By cohort, the file that was trained without its fold. `changes` are values by their path in the recipe."""
    recipe = copy.deepcopy(material().recipe)
    for path, value in (changes or {}).items():
        *above, key = path.split("/")
        place = recipe
        for name in above:
            place = place[name]
        place[key] = value
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for fold in folds:
        file = folder / f"without {fold[0]}.json"
        write_signature(train(material(), fold, recipe), file)
        left_out = {material().patients[name] for name in fold}
        files |= {name: file for name, patients in material().patients.items() if patients in left_out}
    return files


def calibrating_by(file: Path) -> AbstractContextManager[object]:
    """Within this, logmix calibrates a user's signature by that file, in place of the built-in `tumour`."""
    find = calibration.find_reference
    return patch.object(
        calibration, "find_reference", lambda name, **how: find(file if name == TUMOUR else name, **how)
    )
