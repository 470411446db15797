"""Real tumours in made-up TMT plexes, and what bridging leaves of the plexes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import decomix
from decomix.model.names import positions
from decomix.model.table import Table, observed_mean
from harness import shared

# In log2: each protein's effect in each plex, and the noise of each channel.
PLEX_EFFECT = 0.8
NOISE = 0.15
PER_PLEX = 8
PLANTED = 200
IDEAL = "(no plex effects)"


def tumours() -> dict[str, Table]:
    """log2 abundances. The endometrial ratios get the levels of the kidney's proteins."""
    kidney = decomix.load_table(shared("data/cptac_kidney/protein.tsv.gz"), assay="protein", scale="log2")
    ratios = decomix.load_table(shared("data/cptac_ucec/protein_log2ratio.tsv.gz"), assay="protein", scale="log2-ratio")
    free = decomix.load_table(shared("data/zhang2023_kidney/protein.tsv.gz"), assay="protein", scale="linear")
    ratios = ratios.take_samples([index for index, name in enumerate(ratios.samples) if not name.endswith(".N")][:41])
    ratios = ratios.take_genes(np.flatnonzero(positions(ratios.genes, kidney.genes) >= 0))
    levels = observed_mean(kidney.values, axis=1)[positions(ratios.genes, kidney.genes), None]
    return {
        "Kidney, TMT": kidney,
        "Endometrium, TMT": Table("", ratios.genes, ratios.samples, ratios.values + levels),
        "Kidney, label-free": Table("", free.genes, free.samples[:41], np.log2(free.values[:, :41])),
    }


@dataclass(frozen=True)
class Run:
    """In each plex, channels 1 to 8 hold tumours, 9 the replicate, 10 the pool and 11 nothing."""

    report: pl.DataFrame
    sheet: pl.DataFrame
    planted: pl.Series


def in_plexes(table: Table, seed: int, effect: float, *, group_by_plex: bool, plex_effect: float) -> Run:
    rng = np.random.default_rng(seed)
    replicate, *others = rng.permutation(len(table.samples))
    whole = np.flatnonzero(~np.isnan(table.values).any(axis=1))
    planted = rng.choice(whole, PLANTED, replace=False)
    plexes = len(others) // PER_PLEX
    logs = table.values[:, others[: plexes * PER_PLEX]].copy()
    treated = np.arange(logs.shape[1]) // (PER_PLEX if group_by_plex else 1) % 2 == 1
    logs[np.ix_(planted, treated)] += effect
    with np.errstate(divide="ignore"):
        pool = np.log2(np.nan_to_num(np.exp2(logs)).mean(axis=1))
    columns = {"Protein IDs": table.genes, "Gene names": table.genes}
    rows = []
    for plex in range(plexes):
        own = slice(plex * PER_PLEX, (plex + 1) * PER_PLEX)
        block = np.column_stack([logs[:, own], table.values[:, replicate], pool, pool - 6])
        block += rng.normal(0, plex_effect, (len(block), 1)) + rng.normal(0, 0.2, block.shape[1])
        block += rng.normal(0, NOISE, block.shape)
        for channel, column in enumerate(np.nan_to_num(np.exp2(block)).T, 1):
            columns[f"Reporter intensity corrected {channel} p{plex}"] = pl.Series(column)
        rows += [(f"{at} p{plex}", "b" if is_b else "a") for at, is_b in enumerate(treated[own], 1)]
    return Run(pl.DataFrame(columns), pl.DataFrame(rows, ["sample", "group"], orient="row"), table.genes[planted])


def replicate_range(run: Run, bridge: str | None) -> float:
    """The replicate is scaled as its plex was when the table was bridged without it."""
    replicates = [name for name in run.report.columns if " 9 p" in name]
    without = run.report.drop(replicates)
    raw = decomix.load_table(run.report, bridge="none")
    bridged = decomix.load_table(without, bridge=bridge)
    scaled = {"gene": raw.genes}
    for name in (name for name in raw.samples if name.startswith("9 ")):
        mates = [mate for mate in bridged.samples if mate.endswith(name[1:])]
        factors = bridged.to_frame()[mates].to_numpy() / raw.to_frame()[mates].to_numpy()
        scaled[name] = pl.Series(raw.to_frame()[name].to_numpy() * observed_mean(factors, axis=1))
    result = decomix.deconvolve(pl.DataFrame(scaled), signature="tumour", assay="protein", scale="linear")
    return float(np.ptp(result.values[result.cell_types.index("tumour or parenchyma")]))


def tested(run: Run, bridge: str | None, by: str) -> pl.DataFrame:
    report = run.report.drop(name for name in run.report.columns if " 9 p" in name)
    table = decomix.load_table(report, bridge=bridge, sample_sheet=run.sheet)
    # The bridging alone is to remove the plexes, so the test does not allow for them.
    estimates = decomix.deconvolve(table, signature="tumour")
    return decomix.differential_expression(estimates, table, by=by, ignore="plex").table


def measured(table: Table, way: str, seed: int) -> tuple[float, int, float, float | None]:
    """The replicate's range, the genes that differ by plex, and the planted effect in mixed and in unmixed plexes."""
    bridge = None if way in ("pools", "means") else "none"

    def made(effect: float = 0, *, group_by_plex: bool = False) -> Run:
        run = in_plexes(table, seed, effect, group_by_plex=group_by_plex, plex_effect=PLEX_EFFECT * (way != IDEAL))
        pools = [name for name in run.report.columns if " 10 p" in name and way != "pools"]
        return Run(run.report.drop(pools), run.sheet, run.planted)

    def effect_kept(*, group_by_plex: bool) -> float:
        run = made(1, group_by_plex=group_by_plex)
        genes = tested(run, bridge, "group")
        return float(np.median(genes.filter(pl.col("gene").is_in(run.planted.implode()))["effect"]))

    false = int((tested(made(), bridge, "plex")["q"] < 0.05).sum())
    unmixed = None if way == "means" else effect_kept(group_by_plex=True)
    return replicate_range(made(), bridge), false, effect_kept(group_by_plex=False), unmixed
