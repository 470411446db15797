"""The simulation grid of the BayesDeBulk paper: how well fractions and cell-type expression are recovered."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from decomix._core import Context
from decomix.benchmark.comparison import Comparison
from decomix.benchmark.scoring import Rules, Scorer, ScoreRows, all_scores, worst_value
from decomix.errors import InputError
from decomix.estimates import Estimates
from decomix.experiments.jobs import tasks
from decomix.experiments.jobs.graph import Job, derived_seed
from decomix.experiments.jobs.grid import Grid
from decomix.experiments.jobs.sources import Data
from decomix.experiments.studies.base import Study, study
from decomix.figures.findings import Figure, Findings
from decomix.methods.base import METHODS
from decomix.metrics import METRICS
from decomix.model.composition import are_parts
from decomix.model.dataset import Dataset
from decomix.model.names import positions
from decomix.model.notes import info
from decomix.model.reference import Profiles, Reference
from decomix.model.table import Table, as_text
from decomix.model.vocabulary import Floats
from decomix.plugins.methods import resolve
from decomix.references.markers import type_pairs

Deviations = Annotated[list[Annotated[float, Field(ge=0, le=100)]], Field(min_length=1)]
MEASURES = {"pearson": "Pearson r", "mse": "mean squared error"}
QUANTITIES = {"fractions": "across samples", "expression": "across genes"}
SHOWN = "method, markers known"
KNOWN = "markers known (%)"
MARKERS_A_TYPE = 20
MEANS_DEVIATION = 0.5
MARKER_LEVELS = (1, 3)


@dataclass(frozen=True, eq=False)
class SimulatedCohort:
    """As in Petralia 2021: normal profiles, mixed in Dirichlet fractions."""

    cell_types: tuple[str, ...]
    genes: pl.Series
    samples: tuple[str, ...]
    # Genes x types. Gene j marks type j % types.
    means: Floats
    # Types x samples.
    fractions: Floats
    # Genes x samples.
    values: Floats
    seed: int

    @property
    def table(self) -> Table:
        return Table("the simulated cohort", self.genes, self.samples, self.values, "other", "log2")

    def signature(self, percent: float = 100, perturbation: float = 0) -> Reference:
        """`percent` of each type's markers, and the true means with noise added and the other markers' rise removed."""
        genes, types = self.means.shape
        rows = np.arange(genes)
        generator = np.random.default_rng([self.seed, 1])
        known = rows // types < max(1, round(MARKERS_A_TYPE * percent / 100))
        means = self.means.copy()
        means[rows, rows % types] = np.where(
            known, means[rows, rows % types], generator.normal(0, MEANS_DEVIATION, genes)
        )
        means += generator.normal(0, perturbation, means.shape)
        owners = pl.Series(self.cell_types).gather(rows % types)
        markers = pl.DataFrame({"cell_type": owners, "gene": self.genes}).filter(known)
        listed = Reference("the simulated markers", self.cell_types, markers=markers)
        return replace(listed, pairs=type_pairs(listed), matrix=Profiles(self.genes, means))

    def inputs(self, linear: bool, percent: float, perturbation: float) -> tuple[Table, Reference]:
        """The values mix linearly as they are, so no method gets them transformed.

        One that wants abundances gets table and signature raised by one constant, which leaves the mixture exact.
        """
        signature = self.signature(percent, perturbation)
        if not linear or signature.matrix is None:
            return self.table, signature
        offset = -min(self.values.min(), signature.matrix.means.min())
        table = replace(self.table, values=self.values + offset, scale="linear")
        return table, replace(signature, matrix=Profiles(self.genes, signature.matrix.means + offset))


def simulate(context: Context, *, types: int, samples: int, sigma: float, nu: float, seed: int) -> SimulatedCohort:
    """`sigma` is the deviation of a sample's own cell profiles about the means, and `nu` that of added noise."""
    generator = np.random.default_rng(seed)
    rows = np.arange(MARKERS_A_TYPE * types)
    means = generator.normal(0, MEANS_DEVIATION, (len(rows), types))
    means[rows, rows % types] += generator.uniform(*MARKER_LEVELS, len(rows))
    fractions = generator.dirichlet(np.ones(types), samples).T
    # The mixed deviations of the profiles and the noise add up to one normal.
    deviation = np.sqrt(sigma**2 * (fractions**2).sum(axis=0) + nu**2)
    return SimulatedCohort(
        tuple(f"type {k + 1}" for k in range(types)),
        pl.Series([f"G{row + 1}" for row in rows]),
        tuple(f"S{i + 1}" for i in range(samples)),
        means,
        fractions,
        generator.normal(means @ fractions, deviation),
        seed,
    )


@study
class BayesDeBulkSimulation(Study):
    """Score fractions and cell-type expression on the BayesDeBulk paper's simulated cohorts. Needs no dataset."""

    kind: Literal["bayesdebulk_simulation"] = "bayesdebulk_simulation"
    types: list[Annotated[int, Field(ge=2, le=100)]] = Field(default=[10, 20], min_length=1)
    """Numbers of cell types. Each type brings 20 marker genes."""
    samples: int = Field(default=100, ge=3, le=100_000)
    """In each cohort."""
    sigma: Deviations = Field(default=[0.5, 1])
    """Standard deviations of a sample's own cell profiles about the means."""
    nu: Deviations = Field(default=[0.1, 0.5])
    """Standard deviations of the added noise."""
    percentages: list[Annotated[float, Field(gt=0, le=100)]] = Field(default=[100, 50], min_length=1)
    """Shares of each type's markers that the methods are told of."""
    perturbation: float = Field(default=0.5, ge=0, le=100)
    """Standard deviation of the noise on the true means, for methods that take a signature matrix."""
    replicates: int = Field(default=10, ge=1, le=10_000)
    """Cohorts for each setting."""

    def plan(self, grid: Grid) -> Job:
        if self.datasets or self.signatures:
            raise InputError("this study makes its own data and signatures; leave out `datasets` and `signatures`")
        competitors = {entry.method: entry for entry in grid.entries(self)}
        settings = list(dict.fromkeys(product(self.types, self.sigma, self.nu)))
        percentages = list(dict.fromkeys(self.percentages))
        grid.graph.reserve(len(settings) * self.replicates * len(percentages) * len(competitors))
        scored = []
        for (types, sigma, nu), replicate in product(settings, range(1, self.replicates + 1)):
            setting = f"{types} types; sigma {sigma:g}, nu {nu:g}"
            label = f"{setting} #{replicate}"
            seed = derived_seed(grid.experiment.seed, types, replicate)
            design: dict[str, Any] = {"types": types, "samples": self.samples, "sigma": sigma, "nu": nu, "seed": seed}
            cohort = grid.graph.add("mix", label, simulate, **design)
            for percent, entry in product(percentages, competitors.values()):
                needs, call = grid.call(Data(label, (), exact_genes=True), entry, cohort)
                labels = {"dataset": setting, "method": entry.method, "level": percent, "replicate": replicate}
                name = f"{label} / {percent:g}% / {entry.method}"
                scored.append(
                    grid.graph.add(
                        "deconvolve", name, recover, needs, call=call, labels=labels, perturbation=self.perturbation
                    )
                )
        return self.conclude(grid, findings, scored, perturbation=self.perturbation)


def recover(
    context: Context,
    cohort: SimulatedCohort,
    *gene_tables: Dataset,
    call: dict[str, Any],
    labels: dict[str, Any],
    perturbation: float,
) -> pl.DataFrame:
    """Run one method on one cohort, and score it for each cell type."""
    method = METHODS[call["method"]] if isinstance(call["method"], str) else resolve(call["method"])
    table, signature = cohort.inputs(method.needs.scale == "linear", labels["level"], perturbation)
    result = tasks.deconvolve(context, signature, Dataset((table,)), *gene_tables, **call)
    fractions = result.values[: len(cohort.cell_types)]
    sides = {"fractions": (fractions, cohort.fractions)}
    # Every type averages the same here, so scores that sum to 1 are on the scale of the truth.
    kind = "share" if are_parts(result) else "score"
    if kind != "score":
        sides["expression"] = (_expression(cohort, result, fractions).T, cohort.means.T)
    rules = Rules(list(MEASURES), absolute=True)
    rows = ScoreRows()
    for (quantity, (estimate, truth)), metric in product(sides.items(), MEASURES):
        if kind in METRICS[metric].kinds:
            # Samples or genes.
            columns = tuple(map(str, range(truth.shape[1])))
            asked = np.ones(truth.shape, dtype=bool)
            comparison = Comparison(cohort.cell_types, columns, estimate, truth, asked, result.kind, asked[0])
            values = Scorer(comparison, METRICS[metric], rules, context).by_type()
            where = {"signature": "simulated", "condition": quantity, "cell_type": cohort.cell_types}
            rows.add(values, "the estimate is null or constant", metric=metric, **where, **labels)
    return rows.frame()


def _expression(cohort: SimulatedCohort, result: Estimates, fractions: Floats) -> Floats:
    """The method's own cell-type expression; for genes that it gives none for, ridge regression on its fractions."""
    solved = ~np.isnan(fractions).any(axis=0)
    if not solved.any():
        return np.full_like(cohort.means, np.nan)
    x = fractions[:, solved]
    y = cohort.values[:, solved]
    # Shrunk towards the gene's mean as by a prior of variance 1: plain least squares explodes on like fractions.
    centre = y.mean(axis=1, keepdims=True)
    penalty = y.var(axis=1).mean() * np.eye(len(x))
    means: Floats = centre + np.linalg.solve(x @ x.T + penalty, x @ (y - centre).T).T
    if (own := result.tables.get("expression")) is not None:
        means[positions(own["gene"], cohort.genes)] = own.select(cohort.cell_types).to_numpy()
    return means


def findings(context: Context, *results: pl.DataFrame | None, study: str, perturbation: float) -> Findings:
    scores = all_scores((each for each in results if each is not None), study)
    cells = as_text(scores).with_columns(
        pl.col("dataset").str.split_exact("; ", 1).struct.rename_fields(["cell types", "noise"]).struct.unnest(),
        pl.col("level").alias(KNOWN),
        pl.format("{}, {}%", "method", pl.col("level").cast(pl.String).str.strip_suffix(".0")).alias(SHOWN),
    )
    if cells["value"].is_null().all():
        return Findings(study, "bayesdebulk_simulation", "No method could be scored on the simulated cohorts.", scores)
    figures = tuple(
        Figure(
            f"{quantity}-{metric}",
            "box",
            f"{quantity.capitalize()}: {measure}",
            f"Each value is one cell type in one cohort, {across}. The percentage is the share of markers known.",
            shown.rename({"value": measure}),
            x="noise",
            y=measure,
            color=SHOWN,
            panels="cell types",
        )
        for (quantity, across), (metric, measure) in product(QUANTITIES.items(), MEASURES.items())
        if len(shown := cells.filter(condition=quantity, metric=metric).drop_nulls("value"))
    )
    medians = cells.group_by("cell types", "noise", KNOWN, "method", maintain_order=True).agg(
        pl.col("value")
        .fill_null(worst_value(METRICS[metric]))
        .filter(condition=quantity, metric=metric)
        .median()
        .alias(f"{quantity} {metric}")
        for quantity, metric in product(QUANTITIES, MEASURES)
    )
    sentences = (
        "The cohorts follow BayesDeBulk's own model, apart from noise that grows with a sample's purity.",
        f"A method that takes a signature matrix gets the true means plus noise of deviation {perturbation:g}, "
        "without the rise of the unknown markers.",
        "Where a method gives no expression for a gene, it is fitted to that method's fractions by ridge regression.",
    )
    return Findings(
        study,
        "bayesdebulk_simulation",
        _headline(medians),
        scores,
        figures,
        evidence="simulation",
        tables={"medians": medians},
        notes=tuple(info("simulation-design", sentence) for sentence in sentences),
    )


def _headline(medians: pl.DataFrame) -> str:
    setting = medians.select("cell types", "noise", KNOWN).row(0, named=True)
    first = medians.filter(**setting).drop_nulls("fractions pearson").sort("fractions pearson", descending=True)
    found = ", ".join(f"{r:.2f} for {method}" for method, r in first.select("method", "fractions pearson").rows())
    return (
        f"With {setting['cell types']}, {setting['noise']} and {setting[KNOWN]:g}% of markers known, "
        f"the median correlation with the true fractions is {found or 'undefined'}."
    )
