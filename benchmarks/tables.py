"""The inputs of the benchmarks of speed and memory."""

import json
from functools import cache
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import decomix
from decomix.methods.base import METHODS
from decomix.model.table import labelled_frame
from harness import ROOT, SHARED, shared

PLEX = 10


@cache
def read(path: str) -> pd.DataFrame:
    return pd.read_csv(shared(path), sep="\t", index_col=0, keep_default_na=False, na_values=["NA", ""])


def cohort(name: str, samples: int, file: str = "expression.tsv.gz") -> pd.DataFrame:
    """A real cohort, extended to `samples` by mixing random pairs of its samples."""
    real = read(f"data/{name}/{file}")
    generator = np.random.default_rng(1)
    values = real.to_numpy(dtype=float)
    first, second = generator.integers(real.shape[1], size=(2, samples))
    share = generator.random(samples)
    mixed = values[:, first] * share + values[:, second] * (1 - share)
    # In the memory order that pandas gives a table that it reads.
    return pd.DataFrame(np.asfortranarray(mixed), index=real.index, columns=[f"s{i}" for i in range(samples)])


def proteomes(folder: Path, samples: int = 100) -> Path:
    """Kidney tumours and normal tissues, as log2 intensities."""
    cohort("cptac_kidney", samples, "protein.tsv.gz").round(3).to_csv(table := folder / f"{samples}.tsv", sep="\t")
    return table


def annotated_proteomes(folder: Path, samples: int) -> tuple[Path, Path]:
    """10,000 proteins of real lung tumours, with noise and the gaps of their TMT plex, and their sheet."""
    evidence = read("data/cptac_lscc/evidence.tsv")
    real = read("data/cptac_lscc/protein.tsv.gz")[evidence.index]
    real = real.loc[real.count(axis=1).nlargest(10_000).index]
    random = np.random.default_rng(1)
    drawn = np.resize(random.permutation(len(evidence)), samples)
    plex = np.arange(samples) // PLEX
    values = real.fillna(0).to_numpy()[:, drawn] + random.normal(0, 0.3, (len(real), samples))
    values += random.normal(0, 0.1, (len(real), plex[-1] + 1))[:, plex]
    values[real.isna().to_numpy()[:, drawn[plex * PLEX]]] = np.nan
    names = [f"T{index:04}" for index in range(samples)]
    table = folder / f"protein{samples}.tsv"
    frame = labelled_frame("gene", pl.Series(real.index.tolist()), names, values)
    frame.write_csv(table, separator="\t", float_precision=3)
    known = evidence.iloc[drawn]
    annotations = {
        "sample": names,
        "group": np.where(known["ESTIMATE_ImmuneScore"] > evidence["ESTIMATE_ImmuneScore"].median(), "hot", "cold"),
        "plex": [f"plex{number}" for number in plex],
        "days": known["OS_days"],
        "died": known["OS_event"],
    }
    pd.DataFrame(annotations).to_csv(sheet := folder / f"samples{samples}.tsv", sep="\t", index=False)
    return table, sheet


def large_parquet(folder: Path) -> Path:
    """10,000 colorectal tumours, as TPM."""
    mixed = cohort("tcga_colorectal", 10_000)
    frame = pl.from_numpy(mixed.to_numpy(), list(mixed)).insert_column(0, pl.Series("gene", mixed.index.tolist()))
    frame.write_parquet(table := folder / "large.parquet")
    return table


def example_spec(name: str, folder: Path) -> Path:
    """A copy of a spec of the repository that every release reads, with its cohorts in SHARED."""
    text = (ROOT / "spec" / name).read_text("utf-8").replace("../../shared", str(SHARED))
    (folder / name).write_text(text.replace("\nversion: 2\n", "\n"), "utf-8")
    return folder / name


def cohorts_spec(folder: Path, cohorts: int = 10) -> Path:
    """Every method and five signatures on cohorts of 150 samples: 12,000 proteins with gaps, and 60,000 transcripts."""
    datasets = {}
    random = np.random.default_rng(0)
    for seed in range(cohorts):
        for assay, source, genes, dropout in (("protein", "LM7c", 12_000, 0.15), ("rna", "PBMC", 60_000, 0)):
            made = decomix.simulate_mixtures(
                source, samples=150, noise=0.3, dropout=dropout, dropout_by="plex", seed=seed
            )
            table = made.table
            extra = random.integers(len(table.genes), size=genes - len(table.genes))
            names = pl.concat([table.genes, pl.Series([f"FILLER{index}" for index in range(len(extra))])])
            values = np.log2(np.vstack([table.values, table.values[extra]]) + 1)
            labelled_frame("gene", names, table.samples, values).write_parquet(folder / f"{assay}{seed}.parquet")
            datasets[f"{assay}{seed}"] = {"path": f"{assay}{seed}.parquet", "assay": assay, "scale": "log2"}
    pairs = [{"rna": f"rna{seed}", "protein": f"protein{seed}"} for seed in range(cohorts)]
    spec = {
        "datasets": datasets,
        "signatures": ["LM7c", "LM9", "LM22", "PBMC", "Matrisome"],
        # The sampler's memory does not depend on the number of sweeps.
        "methods": [{"name": name, **({"iterations": 200} if name == "bayesdebulk" else {})} for name in METHODS],
        "studies": [{"kind": "agreement", "pairs": pairs}, "coverage"],
    }
    (folder / "cohorts.yaml").write_text(json.dumps(spec))
    return folder / "cohorts.yaml"


def atlas(cells: int, genes: int, molecules: int, types: int, donors: int) -> anndata.AnnData:
    """Made-up counts, with the annotations that CELLxGENE has."""
    generator = np.random.default_rng(3)
    levels = generator.lognormal(0, 2, genes) * generator.lognormal(0, 0.7, (types, genes))
    kinds = generator.integers(types, size=cells)
    drawn = np.empty((cells, molecules), np.int32)
    for kind, level in enumerate(levels):
        pool = np.repeat(np.arange(genes, dtype=np.int32), generator.multinomial(2_000_000, level / level.sum()))
        drawn[kinds == kind] = generator.choice(pool, ((kinds == kind).sum(), molecules))
    drawn.sort(axis=1)
    starts = np.arange(cells + 1) * molecules
    counts = sparse.csr_matrix((np.ones(drawn.size, np.float32), drawn.ravel(), starts), (cells, genes))
    counts.sum_duplicates()
    counts.data *= np.repeat(generator.integers(1, 3, cells), np.diff(counts.indptr))
    obs = pd.DataFrame({"cell_type": kinds, "donor_id": generator.integers(donors, size=cells)}).map("k{}".format)
    obs = obs.assign(assay="10x 3' v3", suspension_type="cell").astype("category").rename(index="cell{}".format)
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"G{number}" for number in range(genes)]))


def write_large_atlas(path: Path, molecules: int, copies: int = 20) -> None:
    """A million cells of 30 types and 200 donors, with 60,000 genes: copies of 50,000 cells, under other donors."""
    cells = atlas(50_000, 60_000, molecules, 30, 200)
    obs = pd.concat([cells.obs.assign(donor_id=np.roll(cells.obs["donor_id"], copy)) for copy in range(copies)])
    obs = obs.reset_index(drop=True).rename(index="cell{}".format).astype("category")
    anndata.AnnData(obs=obs, var=cells.var).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        cells.X.indptr = cells.X.indptr.astype(np.int64)
        anndata.io.write_elem(file, "X", cells.X)
        for _ in range(copies - 1):
            anndata.io.sparse_dataset(file["X"]).append(cells.X)
