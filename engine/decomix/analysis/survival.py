"""Cell types against the time to an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, WithJsonSchema

from decomix.analysis import sentences
from decomix.analysis.cox import Outcome, log_rank_p
from decomix.analysis.depth import Equalise, at_equal_depth
from decomix.analysis.design import Design, outcome_design
from decomix.analysis.linear import FDR, q_values
from decomix.analysis.options import Columns, DesignOptions
from decomix.analysis.relatives import down_the_tree
from decomix.analysis.sentences import Citations
from decomix.analysis.unfitted import with_sensitivity
from decomix.data.annotations import Variable, time_and_event
from decomix.errors import NotApplicable, listing
from decomix.estimates import Estimates
from decomix.figures.composition import long_form, shown
from decomix.figures.findings import Figure, Findings
from decomix.model.arrays import varies, z_scores
from decomix.model.notes import warning
from decomix.model.table import counted
from decomix.model.validation import amended
from decomix.model.vocabulary import Floats
from decomix.threads import serial_blas

_EVENTS_A_TERM = 10
_MOST_CURVES = 6
_SHOWN = ("cell_type", "hazard_ratio", "lower", "upper", "p", "q", "relative_q", "proportional_p", "samples", "events")
_ONE_OR_TWO = {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1, "maxItems": 2}
_HALVES = pl.Enum(["lower half", "upper half"])


class EventOptions(DesignOptions):
    """How the event is written."""

    event_value: Columns = Field(
        default_factory=list, description="The values that mark an event, where the column leaves that open."
    )


class SurvivalOptions(EventOptions):
    """Where the outcome is."""

    time: Annotated[Columns, WithJsonSchema(_ONE_OR_TWO)] = Field(
        min_length=1,
        max_length=2,
        description="The annotation with the time to the event or the last contact. Or two: the dates of the start "
        "and the end, or the times of the event and of the last contact.",
    )
    event: str = Field(description="The annotation that says whether the event happened.")


@dataclass(frozen=True, eq=False)
class Survival:
    """A Cox model for each cell type.

    Attributes:
        table: One row a type, total or state: `hazard_ratio` (per SD), `p`, `q`, `lower`, `upper`; the test against its
            relatives and `finding`, as in `Groups`; `proportional_p`, which is small where the ratio changes with
            time; `samples`, `events`, `total`, `state` and `reason`.
        design: The samples, their times and the covariates.
        event: 1 for an event, 0 for censoring.
    """

    table: pl.DataFrame
    design: Design
    event: Variable

    @property
    def time(self) -> Variable:
        return self.design.by

    @property
    def observations(self) -> tuple[Floats, Floats]:
        """The time and the event of each of the design's observations."""
        return self.time.values[self.design.firsts], self.event.values[self.design.firsts]

    def methods(self, cite: Citations) -> str:
        design = self.design
        batches = [each.name for each in _finest_first(design)]
        strata = f", stratified by {batches[0]}" if batches else ""
        if batches[1:]:
            strata += f", with {sentences.in_prose(batches[1:])} regressed out"
        clustered = (
            ", with errors clustered by patient and corrected for their number"
            if design.model.patients is not None
            else ""
        )
        return (
            f"A Cox model{cite('cox')} of {self.time.name}, with Efron's handling of ties, was fitted to "
            f"{sentences.tested_value(design, cite)}{sentences.covariates(replace(design, batches=()))}{strata}"
            f"{sentences.replicates(design)}{clustered}. Hazard ratios are per standard deviation, with Wald's tests. "
            f"Proportional hazards were tested against the rank of time{cite('proportional')}. Kaplan-Meier "
            f"curves{cite('kaplan-meier')} were split at the median, and no cut-point was sought."
            f"{sentences.safeguards(design)}"
        )


def cox_survival(estimates: Estimates, time: str | Sequence[str], event: str, **options: object) -> Survival:
    """Fit a Cox model to each cell type and total, with Efron's handling of ties and Wald's test.

    The hazard ratio is for one standard deviation of the type's log ratio to the other cells, or of its score. No
    cut-point is sought.

    Args:
        estimates: With the samples' annotations.
        time: The annotation with the time to the event, or to the last contact; or two, as in `SurvivalOptions`.
        event: The annotation that says whether the event happened, as 1 and 0 or in words such as `dead`.
        **options: Further keys of `SurvivalOptions`. A patient's samples are averaged, and a batch gives the strata.

    Raises:
        InputError: A column is unknown or holds something else, or there are too few events.
    """
    chosen = amended(SurvivalOptions, None, {"time": time, "event": event, **options}, "cox_survival")
    return survival_of(estimates, chosen)


def survival_of(estimates: Estimates, options: SurvivalOptions, equalised: Equalise = at_equal_depth) -> Survival:
    time, event = time_and_event(estimates, options.time, options.event, options.event_value)

    def fitted(each: Estimates) -> Survival:
        design = outcome_design(each, options, time, event)
        count = int(event.values[design.samples][design.firsts].sum())
        terms = replace(design, batches=()).covariate_columns.shape[1] + 1
        if count <= terms:
            raise NotApplicable(
                f"the column {event.name!r} has {counted(count, 'event') if count else 'no events'} in "
                f"{_size(design)}; a Cox model of {counted(terms, 'term')} needs at least {terms + 1}. {time.notes[0]}"
            )
        if count < _EVENTS_A_TERM * terms:
            few = f"{count} events are few for a model of {counted(terms, 'term')}, so the p-values are rough."
            design = replace(design, notes=(*design.notes, warning("few-events", few)))
        return _fitted(equalised(design), event.take(design.samples))

    return with_sensitivity(estimates, fitted)


def _size(design: Design) -> str:
    return counted(len(design.patients.levels), "patient") if design.patients else counted(len(design.units), "sample")


def _finest_first(design: Design) -> list[Variable]:
    """The first gives the strata. Those of several batches at once would leave most patients alone in theirs."""
    return sorted(design.batches, key=lambda each: -len(each.levels))


def _without_batches(values: Floats, design: Design) -> Floats:
    """Rows x observations, less what the batches explain, where the strata do not hold them all."""
    if len(design.batches) < 2:
        return values
    columns = np.column_stack([np.ones(len(design.samples)), *(each.columns() for each in design.batches)])
    columns = design.averaged(columns.T).T
    left = values.copy()
    for row, known in zip(left, ~np.isnan(values), strict=True):
        row[known] -= columns[known] @ np.linalg.lstsq(columns[known], row[known])[0]
    return left


@serial_blas()
def _fitted(design: Design, event: Variable) -> Survival:
    from scipy.special import stdtr, stdtrit

    rows = design.rows
    batch = _finest_first(design)[0].values if design.batches else np.zeros(len(design.samples))
    strata = batch[design.firsts].astype(np.intp)
    stratified = replace(design, batches=())
    outcome = Outcome(design.by.values[design.firsts], event.values[design.firsts], strata, stratified.model.patients)
    covariates = stratified.covariate_columns

    def fits(values: Floats, errors: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        standardised = _without_batches(z_scores(design.averaged(values)), design)
        effect, error, freedom, proportional = np.array([outcome.cox(each, covariates) for each in standardised]).T
        error *= np.sqrt(design.doubt(values, errors).clip(1))
        return effect, error, freedom, 2 * stdtr(freedom, -np.abs(effect / error)), proportional

    def test(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        effect, _, _, p, _ = fits(values, errors)
        return effect[:, None], p

    effect, error, freedom, p, proportional = fits(rows.transformed(), rows.errors)
    known = ~np.isnan(z_scores(design.averaged(rows.transformed())))
    margin = stdtrit(freedom, 0.975) * error
    table = rows.frame(
        hazard_ratio=np.exp(effect),
        p=p,
        q=q_values(p),
        lower=np.exp(effect - margin),
        upper=np.exp(effect + margin),
        **down_the_tree(rows, effect[:, None], p, test),
        proportional_p=proportional,
        samples=pl.Series(known.sum(axis=1)),
        events=pl.Series(known @ outcome.happened, dtype=pl.Int64),
    )
    diverged = pl.Series(known.any(axis=1) & np.isnan(p))
    reasons = rows.reasons(p).set(diverged, "the model has no finite estimate, as with too few events")
    doubtful = (q_values(proportional) < FDR) | ((proportional < FDR) & (q_values(p) < FDR))
    if doubtful.any():
        names = listing(np.array(rows.names)[doubtful], 6)
        said = f"The hazards are not proportional for {names}, so the ratio is an average over the follow-up."
        design = replace(design, notes=(*design.notes, warning("hazards-not-proportional", said)))
    return Survival(table.with_columns(reasons), design, event)


def log_rank(survival: Survival, groups: Floats) -> float:
    """The p-value of a difference between groups, given for the survival's samples with NaN for none."""
    design = survival.design
    groups = _of_observations(design, groups)
    # It takes every observation for a patient of its own.
    if not varies(groups) or replace(design, batches=()).model.patients is not None:
        return np.nan
    known = ~np.isnan(groups)
    times, happened = survival.observations
    return log_rank_p(times[known], happened[known], groups[known])


def _of_observations(design: Design, groups: Floats) -> Floats:
    """The group of each observation; NaN for a patient whose samples are in several."""
    first = groups[design.firsts]
    differs = (groups != first[design.units]) & ~np.isnan(groups)
    return np.where(np.bincount(design.units, differs) > 0, np.nan, first)


def survival_section(survival: Survival, groupings: Sequence[Variable] = ()) -> Findings:
    """`groupings`, such as the clusters, get curves of their own."""
    table = survival.table
    design = survival.design
    time = survival.time.name

    def clause(row: dict[str, Any]) -> sentences.Clause:
        found = (
            f"{sentences.amount(design, row['cell_type'], 1)} (ratio {row['hazard_ratio']:.2f} per SD, 95% interval "
            f"{row['lower']:.2f} to {row['upper']:.2f}, {sentences.chance(row['q'])})"
        )
        return f"the hazard is {'higher' if row['hazard_ratio'] > 1 else 'lower'} with", found, ""

    headline = f"The follow-up ({time}) has {int(survival.observations[1].sum()):,} events in {_size(design)}. "
    headline += sentences.headline(table, "is associated with it", clause)
    if table["q"].count() and not (table["q"] < FDR).any():
        nearest = sentences.by_evidence(table).row(0, named=True)
        headline += f" The nearest, which may well be chance: {sentences.joined([clause(nearest)])}."
    groupings = [
        each for each in groupings if each.levels and varies(_of_observations(design, each.values[design.samples]))
    ]
    curves = [_by_group(survival, each) for each in groupings]
    return Findings(
        "survival",
        "survival",
        headline,
        figures=(_forest(survival), _by_halves(survival), *curves),
        tables={"Cox models": sentences.by_evidence(table).select(_SHOWN)},
        files={"survival": table} | sentences.tested_estimates(design),
        notes=(*survival.design.notes, *sentences.untested(table)),
    )


def _forest(survival: Survival) -> Figure:
    data = survival.table.drop_nulls("p").rename({"cell_type": "cell type", "hazard_ratio": "hazard ratio per SD"})
    return Figure(
        "hazards",
        "forest",
        f"Hazard ratios for {survival.time.name}",
        "One Cox model for each cell type, with 95% intervals.",
        data.with_columns(evidence=pl.Series([sentences.chance(q) for q in data["q"]], dtype=pl.String)),
        "hazard ratio per SD",
        "cell type",
        axis="log",
        note="evidence",
        interval=("lower", "upper"),
    )


def _by_halves(survival: Survival) -> Figure:
    best = sentences.by_evidence(survival.table)
    design = survival.design
    values = design.averaged(design.rows.values)[[design.rows.names.index(name) for name in best["cell_type"]]]
    time = shown(survival.time).gather(design.firsts)
    event = pl.Series("event seen", survival.observations[1])
    data = long_form(best["cell_type"].to_list(), [""] * len(time), values, "estimate", time, event)
    evidence = [f"Cox {sentences.chance(p, 'p')}, {sentences.chance(q)}" for p, q in best.select("p", "q").iter_rows()]
    upper = pl.col("estimate") > pl.col("estimate").median().over("cell type")
    data = data.with_columns(
        evidence=pl.Series(evidence, dtype=pl.String).gather(np.repeat(np.arange(best.height), len(time))),
        half=pl.when(upper).then(pl.lit("upper half", _HALVES)).otherwise(pl.lit("lower half", _HALVES)),
    )
    return Figure(
        "curves",
        "survival",
        "Kaplan-Meier curves by cell type",
        "Split at the median for display, with 95% bands and ticks for censoring. The tests use the values unsplit.",
        data.drop_nulls("estimate"),
        time.name,
        event.name,
        "half",
        panels="cell type",
        note="evidence",
        leading=tuple(best["cell_type"].head(_MOST_CURVES)),
    )


def _by_group(survival: Survival, grouping: Variable) -> Figure:
    time = shown(survival.time)
    group = shown(grouping).gather(survival.design.samples)
    evidence = f"log-rank {sentences.chance(log_rank(survival, grouping.values[survival.design.samples]), 'p')}"
    data = pl.DataFrame({time.name: time, group.name: group, "event seen": survival.event.values})
    in_one_group = ~np.isnan(_of_observations(survival.design, grouping.values[survival.design.samples]))
    data = data[survival.design.firsts[in_one_group]]
    return Figure(
        f"by-{grouping.name}",
        "survival",
        f"Kaplan-Meier curves by {grouping.name}",
        "Kaplan-Meier curves, without covariates or patients who are in several groups. Ticks mark censoring.",
        data.drop_nulls().with_columns(evidence=pl.lit(evidence)),
        time.name,
        "event seen",
        group.name,
        note="evidence",
    )
