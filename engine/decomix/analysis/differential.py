"""Which genes differ between groups, and which still do once the cell types are allowed for."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from decomix.analysis import sentences
from decomix.analysis.adjusting import RESOLUTION, adjusted_fit
from decomix.analysis.depth import bias_of_gaps
from decomix.analysis.design import Design, groups_design
from decomix.analysis.detection import ABSENT, PRESENT, on_and_off
from decomix.analysis.genes import GeneOptions, LogExpression, log_expression
from decomix.analysis.linear import FDR, LinearFit, Model, Tests, q_values
from decomix.analysis.mixture import fit_mixture, signal_parts
from decomix.analysis.options import GroupOptions
from decomix.analysis.placing import SURE, place
from decomix.analysis.sentences import Citations
from decomix.errors import listing
from decomix.estimates import Estimates
from decomix.figures.findings import Figure, Findings
from decomix.model.arrays import z_scores
from decomix.model.composition import Rows, rows_of
from decomix.model.notes import Note, info
from decomix.model.table import Table, counted
from decomix.model.validation import amended
from decomix.model.vocabulary import Floats, Indices, Source
from decomix.progress import step
from decomix.threads import serial_blas

_MOST_SCORES = 15
_MOST_LISTED = 50
_MOST_VOLCANOES = 4
# Where adjusting leaves the worth of fewer samples, the reader is warned.
_ENOUGH = 20


class DifferentialOptions(GeneOptions, GroupOptions):
    """Which groups are compared, and how the genes are prepared."""


@dataclass(frozen=True, eq=False)
class Differential:
    """Differential expression, before and after adjusting for composition.

    Attributes:
        table: One row a gene: `p`, `q`, `adjusted_p`, `adjusted_q`; the log2 fold changes `effect` and
            `adjusted_effect`, each with its `lower` and `upper`; `contrast`; `cell_type`, where the change can be
            placed in one, with its `probability`; `model_p`, which is limma's; `samples` and `reason`.
        contrasts: Where there are several, one row for each gene and contrast; otherwise None.
        detection: The genes that are present in one group and absent in another. None for a table without gaps.
        weights: One row a sample: the `weight` of its observation, which is 1 unless it is noisier than most.
        within: One row for each gene and each type that makes a tenth of it: the `effect`, `p` and `q` of a change in
            that type alone. None for scores.
        design: The samples, groups and covariates.
        overlap: How much of the information on the groups a typical gene that differs loses by the adjusting. Near 1,
            the adjusted test has no power.
        centred: The samples were centred.
        offset: What was added before logarithms were taken.
        trimmed: The depths were unequal, and the tests allowed for the bias of the gaps.
        notes: What was done to the table.
    """

    table: pl.DataFrame
    contrasts: pl.DataFrame | None
    detection: pl.DataFrame | None
    weights: pl.DataFrame
    within: pl.DataFrame | None
    design: Design
    overlap: float
    centred: bool
    offset: float
    trimmed: bool
    notes: tuple[Note, ...]
    # The rows of the genes that change after adjusting, and by how much in each of the design's samples.
    changed: Indices
    changes: Floats

    def methods(self, cite: Citations) -> str:
        centred = "median-centred " if self.centred else ""
        offset = f" (after adding {self.offset:.2g})" if self.offset else ""
        terms = sentences.terms(self.design, cite, "and one correlation for all genes")
        said = [
            f"Each gene's {centred}log2 values{offset} were related to {terms}.",
            f"The genes' linear model had sample weights{cite('weights')}, capped at their median. They were estimated "
            "without the tested term and then updated once with it, which could lower them by at most a fifth. "
            f"Its moderated variances{cite('moderation')} were raised by the ratio of a leverage-corrected sandwich "
            "estimate to the model's own wherever that exceeded 1.",
        ]
        said.append("Missing values were left out.")
        if self.trimmed:
            said.append(
                "As the depths were unequal, each effect was tested less what its gaps could explain if they were the "
                f"gene's lowest values{cite('trimming')}."
            )
        if self.detection is not None:
            said.append(
                f"Genes measured in at least {PRESENT:.0%} of one group and at most {ABSENT:.0%} of another, which had "
                "most genes of the same level, were compared by Fisher's exact test, unless the covariates explained "
                "the difference."
            )
        standing_in = "" if self.design.rows.parts else f" (up to {_MOST_SCORES} exponentiated scores stood for these)"
        said.append(
            "The adjusted model had its own weights and two more terms. One was the logarithm of the level that a "
            f"sample's cell types{standing_in} predicted for the gene, from non-negative levels in each type that "
            "were estimated jointly with the effect. The other was the error of each type's estimate in each sample, "
            "found by robust regression over all genes and shared by the type's genes in proportion. No adjusted "
            f"standard error was below {RESOLUTION:.1%} of the change in the types that make the gene."
        )
        if self.within is not None:
            said.append(
                "A change was placed in a cell type if a model in which it scaled with that type's share of the gene "
                f"had a posterior probability of at least {SURE}, after allowing for genes that "
                "come with a type that is commoner and changed."
            )
        return " ".join(said)


def differential_expression(
    estimates: Estimates, table: Source | Table, by: str | None = None, **options: object
) -> Differential:
    """Test every gene by a linear model with sample weights and moderated variances, and again given the cell types.

    Args:
        estimates: With the samples' annotations.
        table: The table that they were made from, or another of the same samples.
        by: The annotation that gives the groups. If it is a measurement, the effect is the slope per SD.
        **options: Further keys of `DifferentialOptions`, such as `patient`, `adjust`, or `design` and `test`.
    """
    chosen = amended(DifferentialOptions, None, {"by": by, **options}, "differential_expression")
    return differential_of(groups_design(estimates, chosen), table, chosen.normalize)


@step("Testing the genes")
@serial_blas()
def differential_of(design: Design, table: Source | Table, normalize: bool) -> Differential:
    estimates = design.estimates
    expression = log_expression(estimates, table, design.samples, normalize, design.sides[design.units])
    logs = design.averaged(expression.logs)
    model = design.model.weighted(logs).with_shared_correlation(logs)
    plain = model.fit(logs).moderated()
    bias = bias_of_gaps(logs, model, design.sides, plain.coefficients)
    if design.rows.parts:
        types, parts, _ = signal_parts(estimates, design.samples)
    else:
        types, parts = _stand_ins(rows_of(estimates, design.samples))
    parts = design.averaged(parts)
    adjusted = adjusted_fit(logs, parts, model)
    tests = {
        "": model.weighted_tests(plain, bias),
        "adjusted_": model.weighted_tests(adjusted.fit, bias / adjusted.shown[:, None]),
    }
    result = _table(expression, design, model, plain, adjusted.fit, tests)
    changed = np.flatnonzero(q_values(tests["adjusted_"].p) < FDR)
    changes = adjusted.fit.coefficients[changed] @ model.tested.T
    within = None
    if design.rows.parts:
        mixture = adjusted.mixture.refitted(changed, fit_mixture(logs[changed] - changes, parts))
        placed = place(adjusted, mixture, changed, bias)
        within = placed.table(expression.genes, types, design.contrasts)
        result = result.drop("reason").hstack([*placed.columns(types), result["reason"]])
    samples = pl.Series(estimates.samples).gather(design.samples)
    return Differential(
        table=result,
        contrasts=_contrasts(expression.genes, design, tests) if len(design.contrasts) > 1 else None,
        detection=on_and_off(expression.genes, logs, design),
        weights=pl.DataFrame({"sample": samples, "weight": np.asarray(model.weights)[design.units]}),
        within=within,
        design=design,
        overlap=_overlap(tests[""].p, plain, adjusted.fit),
        centred=normalize,
        offset=expression.offset,
        trimmed=bool(bias.any()),
        notes=(*expression.notes, *design.outliers(design.model.noise(logs), "genes")),
        changed=changed,
        changes=changes[:, design.units],
    )


def _stand_ins(rows: Rows) -> tuple[tuple[str, ...], Floats]:
    """Scores have no scale. Made to vary as cell types do, the most distinct of them still serve for adjusting."""
    from scipy.linalg import qr

    scores = np.nan_to_num(z_scores(rows.values[rows.finest]))
    distinct = np.sort(qr(scores.T, mode="r", pivoting=True)[1][:_MOST_SCORES])
    parts = np.vstack([2 ** scores[distinct].clip(-4, 4), np.full(scores.shape[1], len(distinct))])
    return (), parts / parts.sum(axis=0)


def _overlap(p: Floats, plain: LinearFit, adjusted: LinearFit) -> float:
    found = (q_values(p) < FDR) & np.isfinite(adjusted.variance)
    before, after = (fit.information[found].trace(axis1=1, axis2=2) for fit in (plain, adjusted))
    return float(1 - np.median(after / before)) if found.any() else 0.0


def _table(
    expression: LogExpression,
    design: Design,
    model: Model,
    plain: LinearFit,
    adjusted: LinearFit,
    tests: dict[str, Tests],
) -> pl.DataFrame:
    columns: dict[str, Floats] = {}
    for prefix, each in tests.items():
        columns |= {f"{prefix}p": each.p, f"{prefix}q": q_values(each.p)}
    # One contrast serves both models: that of the adjusted one, where it finds the gene.
    count = len(design.contrasts)
    chosen = np.where(columns["adjusted_q"] < FDR, tests["adjusted_"].clearest(count), tests[""].clearest(count))
    for prefix, each in tests.items():
        names = (f"{prefix}{name}" for name in ("effect", "lower", "upper"))
        columns |= dict(zip(names, each.interval(chosen, count), strict=True))
    untested = np.isnan(columns["p"])
    reasons = {
        "it hardly varies, or was hardly measured": ~expression.varies,
        "it was not measured on both sides of the comparison": plain.tested_df == 0,
        "it has too few values": untested,
        "the composition tells the groups apart entirely": (adjusted.tested_df == 0) & (adjusted.free > 0),
        "it has too few values to adjust": np.isnan(columns["adjusted_p"]),
        None: np.ones(len(untested), bool),
    }
    return pl.DataFrame({"gene": expression.genes, **columns}, nan_to_null=True).with_columns(
        pl.Series("contrast", design.contrasts).gather(chosen).set(pl.Series(untested), None),
        model_p=pl.Series(model.tests(plain).p, nan_to_null=True),
        samples=pl.Series(expression.measured),
        reason=pl.Series(list(reasons)).gather(np.argmax(list(reasons.values()), axis=0)),
    )


def _contrasts(genes: pl.Series, design: Design, tests: dict[str, Tests]) -> pl.DataFrame:
    frames = []
    for index, name in enumerate(design.contrasts):
        columns: dict[str, Floats] = {}
        for prefix, each in tests.items():
            p = each.contrast_p[:, index]
            columns |= {f"{prefix}effect": each.effects[:, index], f"{prefix}p": p, f"{prefix}q": q_values(p)}
        frames.append(pl.DataFrame({"gene": genes, "contrast": name, **columns}, nan_to_null=True))
    return pl.concat(frames)


def differential_section(differential: Differential) -> Findings:
    table = differential.table
    by = differential.design.by
    before = pl.col("q") < FDR
    after = pl.col("adjusted_q") < FDR
    first, kept, found = table.select(before.sum(), (before & after).sum().alias("kept"), after.sum()).row(0)
    subject = sentences.subject(differential.design)
    ending = "s" if first == 1 else ""
    verb = (
        f"differ{ending} by {subject}" if by.levels or not differential.design.is_plain else f"follow{ending} {subject}"
    )
    headline = (
        f"Of {counted(table['p'].count(), 'gene')}, {f'{first:,}' if first else 'none'} {verb}, {sentences.AT_FDR}."
    )
    if first:
        headline += f" After adjusting for composition, {f'{kept:,}' if kept else 'none'} of them still "
        headline += "does" if kept == 1 else "do"
        headline += f", with {counted(found - kept, 'other')}." if found > kept else "."
    elif found:
        headline += f" After adjusting for composition, {found:,} {'does' if found == 1 else 'do'}."
    notes = list(differential.notes)
    if differential.within is None:
        notes.append(info("scores-place-nothing", "Scores cannot tell in which cell type a gene changes."))
    elif found:
        placed, places = sentences.commonest(table["cell_type"])
        if places:
            headline += f" The change can be placed in one cell type for {placed['genes'].sum():,}: {places}."
        else:
            headline += (
                f" The data cannot tell in which cell {'type it changes' if found == 1 else 'types they change'}."
            )
    if differential.overlap > 0.5 and (1 - differential.overlap) * len(differential.design.firsts) < _ENOUGH:
        headline += (
            f" But the composition goes so closely with {subject} that adjusting costs "
            f"{differential.overlap:.0%} of the information, so many more genes may change within a cell type."
        )
    headline += _on_and_off(differential.detection)
    notes += sentences.lacking(table, "adjusted test of", "genes-untested")
    caution = "A gene that is found only before adjusting may follow the cells, or the adjusted test may lack power."
    columns = ["gene", "contrast", "effect", "q", "adjusted_effect", "adjusted_q", "^cell_type$"]
    tables = {
        "the surest genes after adjusting": table.filter(after).sort("adjusted_p", maintain_order=True),
        "the surest genes before adjusting": table.filter(before).sort("p", maintain_order=True),
    }
    shown = {name: rows.head(_MOST_LISTED).select(columns) for name, rows in tables.items() if rows.height}
    if differential.detection is not None and differential.detection.height:
        shown["genes that one group lacks"] = sentences.by_evidence(differential.detection).head(_MOST_LISTED)
    files = {
        "differential": table,
        "contrasts": differential.contrasts,
        "detection": differential.detection,
        "weights": differential.weights,
        "within": differential.within,
    }
    return Findings(
        "differential",
        "differential",
        headline,
        figures=_volcanoes(differential),
        tables=shown,
        files={name: frame for name, frame in files.items() if frame is not None},
        notes=(*notes, info("adjusting-costs-power", caution)),
    )


def _on_and_off(detection: pl.DataFrame | None) -> str:
    if detection is None:
        return ""
    said = ""
    groups = sentences.by_evidence(detection).group_by("present_in", "absent_in", maintain_order=True)
    for (present, absent), rows in groups:
        sure = rows.filter(pl.col("q") < FDR)
        genes = (sure if sure.height else rows)["gene"]
        said += f" {counted(len(genes), 'gene')} {'are' if len(genes) > 1 else 'is'} present in {present} and absent "
        said += f"in {absent} ({listing(genes, 3)}){'.' if sure.height else ', which may be chance.'}"
    return said


def _volcanoes(differential: Differential) -> tuple[Figure, ...]:
    """One for each of the contrasts that have most findings."""
    design = differential.design
    if differential.contrasts is None:
        return (_volcano("volcano", design, design.contrasts[0], differential.table),)
    tables = sorted(differential.contrasts.partition_by("contrast"), key=lambda rows: -(rows["q"] < FDR).sum())
    return tuple(
        _volcano(f"volcano-{place}" if place > 1 else "volcano", design, rows["contrast"][0], rows)
        for place, rows in enumerate(tables[:_MOST_VOLCANOES], 1)
    )


def _volcano(name: str, design: Design, contrast: str, table: pl.DataFrame) -> Figure:
    effect = f"log2 fold change, {contrast}"
    evidence = "\N{MINUS SIGN}log10 p"
    found = f"q < {FDR}"
    panels = [
        table.select(
            "gene",
            pl.lit(model).alias("model"),
            pl.col(f"{prefix}effect").alias(effect),
            (-pl.col(f"{prefix}p").clip(1e-300).log10()).alias(evidence),
            pl.when(pl.col(f"{prefix}q") < FDR).then(pl.lit("found")).alias(found),
        )
        for model, prefix in {"before adjusting": "", "after adjusting for composition": "adjusted_"}.items()
    ]
    caption = "Each point is a gene."
    title = f"Genes by {sentences.subject(design)}: {contrast}"
    return Figure(name, "volcano", title, caption, pl.concat(panels), effect, evidence, found, "model", labels="gene")
