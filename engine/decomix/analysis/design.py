"""What is compared, in which samples, and allowing for what: the one design that every test uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from decomix.analysis.blocks import averaged, batches_of, ignored_columns, patient_codes, patients_of
from decomix.analysis.formula import Formula, parse
from decomix.analysis.linear import LinearFit, Model
from decomix.analysis.options import DesignOptions, GroupOptions
from decomix.data.annotations import Variable, categories
from decomix.errors import InputError, NotApplicable, listing
from decomix.estimates import Estimates
from decomix.inference.annotations import batch_columns
from decomix.inference.tissue import surely_normal
from decomix.model.arrays import varies
from decomix.model.composition import Rows, estimated, rows_with_states
from decomix.model.notes import Note, guess, warning
from decomix.model.table import counted, observed_mean
from decomix.model.vocabulary import Floats, Indices

MOST_GROUPS = 20
# The codes of the notes on samples that a test leaves out.
LEFT_OUT = ("estimates-missing", "annotation-missing", "partner-missing", "normals-left-out")
MOST_COVARIATE_COLUMNS = 100
# The part of an estimate's standard error that the samples of a group may share, so that it never averages out.
SHARED_ERROR = 0.1
# Where covariates explain more of the groups' variation, the reader is warned.
_NEARLY_CONFOUNDED = 0.75
# From this many batches, of fewer observations than this on average, they are taken as random.
_MANY_BATCHES = 10
_SMALL_BATCH = 4
# An observation is named from this many times the usual variance.
_OUTLYING = 4


@dataclass(frozen=True, eq=False)
class Design:
    """The samples of a test, and its variables, which are in the order of `samples`.

    The samples of a patient that do not differ in what is tested are averaged into one observation.
    """

    estimates: Estimates
    # The columns of the estimates that take part.
    samples: Indices
    # The groups, the measurement, or the time to an event. For an interaction, its combinations of groups.
    by: Variable
    # None where no patient has two samples.
    patients: Variable | None
    # Each sample's observation. Those of a patient, or of a random batch, are next to each other.
    units: Indices
    # Samples x columns, and the contrast that each tested column stands for.
    tested: Floats
    contrasts: tuple[str, ...]
    adjusted: tuple[Variable, ...]
    # Found in the sample sheet, and allowed for like `adjusted`.
    batches: tuple[Variable, ...]
    notes: tuple[Note, ...]
    # Only differences within patients count.
    paired: bool = False
    formula: Formula | None = None
    # Samples x columns: the formula's other terms.
    terms: Floats | None = None
    # Where the depth goes with what is tested: its logarithm, as a covariate of the tests of cell types; or how many
    # genes, that are measured throughout, `estimates` were made from instead.
    depth: Variable | None = None
    common_genes: int | None = None
    # A batch that has a random intercept, and is not among `batches`.
    random_batch: Variable | None = None

    @cached_property
    def rows(self) -> Rows:
        """The cell types, totals and states in these samples."""
        return rows_with_states(self.estimates, self.samples)

    @property
    def pairs(self) -> Variable | None:
        return self.patients if self.paired else None

    @property
    def by_everywhere(self) -> Variable:
        """`by` for all the samples of the estimates, with none for those that take no part."""
        values = np.full(len(self.estimates.samples), np.nan)
        values[self.samples] = self.by.values
        return replace(self.by, values=values)

    @property
    def is_plain(self) -> bool:
        """What is tested is one annotation as it stands, and no interaction or curve."""
        return self.formula is None or self.formula.plain is not None

    @property
    def covariates(self) -> tuple[Variable, ...]:
        return (*self.adjusted, *self.batches, *([self.depth] if self.depth else []))

    @cached_property
    def firsts(self) -> Indices:
        """The first sample of each observation."""
        return np.unique(self.units, return_index=True)[1]

    @cached_property
    def unit_patients(self) -> Indices:
        return patient_codes(self.patients, np.arange(len(self.samples)))[self.firsts]

    @property
    def patients_recur(self) -> bool:
        """Some patient has several observations."""
        return bool(self.unit_patients.max() + 1 < len(self.firsts))

    @cached_property
    def sides(self) -> Indices:
        """Each observation's group, or its half of a measurement."""
        if self.by.levels:
            return self.by.values[self.firsts].astype(np.intp)
        values = self.tested[self.firsts, 0]
        upper = values > np.median(values)
        return np.asarray(upper if upper.any() else values == values.max(), np.intp)

    def averaged(self, values: Floats) -> Floats:
        """Rows x samples as rows x observations."""
        return averaged(values, self.units)

    @property
    def covariate_columns(self) -> Floats:
        """Observations x columns, centred and orthogonal."""
        return self._columns(self.covariates)

    def _columns(self, covariates: Sequence[Variable]) -> Floats:
        terms = np.empty((len(self.samples), 0)) if self.terms is None else self.terms
        columns = self.averaged(np.column_stack([terms, *(each.columns() for each in covariates)]).T).T
        return _independent(columns - columns.mean(axis=0))

    @cached_property
    def model(self) -> Model:
        """Of the observations."""
        tested = self.tested[self.firsts]
        patients = self.unit_patients if self.patients_recur else None
        if self.random_batch:
            patients = self.random_batch.values[self.firsts].astype(np.intp)
        # An observation that averages samples of several groups is in none of them.
        grouping = [
            each
            for each in self.covariates
            if patients is None and each.levels and np.array_equal(each.values[self.firsts][self.units], each.values)
        ]
        finest = max(grouping, key=lambda each: len(each.levels), default=None)
        return Model(
            tested=tested - tested.mean(axis=0),
            covariates=self._columns([each for each in self.covariates if each is not finest]),
            contrasts=np.eye(tested.shape[1]),
            patients=patients,
            correlation=1 if self.paired else None,
            blocks=np.unique(finest.values[self.firsts], return_inverse=True)[1] if finest else None,
        )

    @property
    def every_contrast(self) -> tuple[list[str], Floats]:
        """`contrasts`, and then the other pairs of groups, with their weights."""
        if not (self.is_plain and self.by.levels):
            return list(self.contrasts), np.eye(len(self.contrasts))
        levels = self.by.levels
        indicators = np.eye(len(levels))[:, 1:]
        pairs = list(combinations(range(len(levels)), 2))
        names = [f"{levels[second]} vs {levels[first]}" for first, second in pairs]
        return names, np.array([indicators[second] - indicators[first] for first, second in pairs])

    @cached_property
    def probe(self) -> LinearFit:
        """Of a response without gaps, for the degrees of freedom and the information."""
        model = replace(self.model, correlation=1 if self.paired else 0)
        return model.fit(np.zeros((1, len(self.firsts))))

    def least_variance(self, errors: Floats) -> Floats:
        """The variance of residuals at which a difference between groups is as sure as `SHARED_ERROR` allows.

        The groups of a measurement are taken to lie two standard deviations apart.
        """
        tested = self.model.tested
        steps = np.array([np.ptp(each) if len(np.unique(each)) == 2 else 2 * each.std() for each in tested.T])
        return np.asarray((SHARED_ERROR * errors) ** 2 * ((tested / steps) ** 2).sum(axis=0).mean())

    def doubt(self, values: Floats, errors: Floats) -> Floats:
        """The same over each row's whole variance, for tests that have no residuals on the estimates' scale."""
        values = self.averaged(values)
        variance = observed_mean((values - observed_mean(values, axis=1)[:, None]) ** 2, axis=1)
        return np.asarray(np.nan_to_num(self.least_variance(errors) / (variance + 1e-300)))

    def outliers(self, noise: Floats, what: str) -> list[Note]:
        """`noise` is each observation's variance over the usual one."""
        far = [unit for unit in np.argsort(-noise, kind="stable") if noise[unit] > _OUTLYING]
        if not far:
            return []
        names = [self.estimates.samples[column] for unit in far for column in self.samples[self.units == unit]]
        times = f"{'up to ' if len(far) > 1 else ''}{noise[far[0]]:.0f} times the usual variance"
        return [warning("outliers", f"Outliers by their {what}, with {times}: {listing(names, 10)}.")]


def _independent(columns: Floats) -> Floats:
    """Orthogonal columns that span the same, and are as large as standardised ones."""
    directions, sizes, _ = np.linalg.svd(columns / (columns.std(axis=0) + 1e-12), full_matrices=False)
    return np.asarray(directions[:, sizes > 1e-3] * np.sqrt(len(columns)))


def groups_design(estimates: Estimates, options: GroupOptions) -> Design:
    if options.design is None:
        return comparison_of(estimates, options, options.read(estimates, options.by or "", options.baseline))
    formula = parse(options.design, options.test or options.by)
    computed = [column for factor, column in formula.columns.items() if factor != column]
    declared = {
        "categorical": [*options.categorical, *formula.categorical],
        "continuous": [*options.continuous, *computed],
    }
    options = options.model_copy(update=declared | {"patient": options.patient or formula.patient})
    variables = {name: options.read(estimates, name) for name in formula.columns.values()}
    tested = [formula.columns[factor] for factor in formula.tested]
    if options.baseline is not None:
        name = with_baseline(estimates, options, tested, options.baseline)[0]
        variables[name] = options.read(estimates, name, options.baseline)
    return _checked(_design(estimates, options, [variables[name] for name in tested], formula, variables), options)


def with_baseline(estimates: Estimates, options: DesignOptions, names: Sequence[str], baseline: str) -> list[str]:
    """Those of these columns that have this group."""
    found = []
    errors = []
    for name in names:
        try:
            options.read(estimates, name, baseline)
            found.append(name)
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


def comparison_of(estimates: Estimates, options: DesignOptions, by: Variable) -> Design:
    """The design of a linear model. Refuses a comparison that cannot be made."""
    return _checked(_design(estimates, options, [by]), options)


def outcome_design(estimates: Estimates, options: DesignOptions, time: Variable, event: Variable) -> Design:
    """An outcome is compared between patients, so a sample needs no partner. The tested column has log-rank scores."""
    patient = {"patient": options.patient or options.paired_by, "paired_by": None}
    design = _design(estimates, options.model_copy(update=patient), [time, event])
    times = design.by.values[design.firsts]
    events = event.values[design.samples][design.firsts]
    order = np.argsort(times, kind="stable")
    hazard = np.cumsum(events[order] / np.arange(len(times), 0, -1))
    scores = events - hazard[np.searchsorted(times[order], times, side="right") - 1]
    return replace(design, tested=scores[design.units, None], paired=False)


def _design(
    estimates: Estimates,
    options: DesignOptions,
    tested: Sequence[Variable],
    formula: Formula | None = None,
    in_formula: dict[str, Variable] | None = None,
) -> Design:
    """Read the options' columns, and keep the samples that can take part."""
    in_formula = in_formula or {}
    names = [each.name for each in tested]
    if options.paired_by:
        patients: Variable | None = categories(estimates, options.paired_by)
    else:
        patients = patients_of(estimates, options, names)
    adjusted = [options.read(estimates, name) for name in options.adjust]
    # To adjust for the patients is to compare within them, as the model does by itself.
    adjusted = [each for each in adjusted if not (patients and each.name == patients.name)]
    variables = list({each.name: each for each in (*tested, *in_formula.values(), *adjusted)}.values())
    samples, notes = _complete_samples(estimates, [*variables, *([patients] if patients and options.paired_by else [])])
    samples, on_normals = _without_stray_normals(estimates, options, samples, variables)
    notes += on_normals
    cells = np.unique([each.values[samples] for each in tested], axis=1, return_inverse=True)[1].ravel()
    codes = patient_codes(patients, samples)
    partnered = np.bincount(np.unique([codes, cells], axis=1)[0])[codes] > 1
    paired = bool(partnered.all()) and any(each.levels for each in tested)
    if patients and options.paired_by:
        if codes.max() + 1 == len(samples):
            raise NotApplicable(f"the samples cannot be paired by {patients.name!r}: each has a value of its own")
        paired = len(np.unique(codes[partnered])) > 1
        if paired and not partnered.all():
            notes.append(_left_out(estimates, "partner-missing", samples[~partnered], f"partner by {patients.name}"))
            samples = samples[partnered]
            cells = cells[partnered]
            codes = patient_codes(patients, samples)
    notes += [note for each in (*variables, patients) if each for note in each.notes]
    adjusted = [each.take(samples) for each in adjusted]
    _refuse_many_columns(adjusted)
    batches = batches_of(estimates, options, samples, [each.name for each in (*variables, patients) if each])
    notes += [_allowed_for(each) for each in batches]
    units = np.arange(len(samples))
    if patients and codes.max() + 1 < len(samples):
        units = np.unique([codes, cells], axis=1, return_inverse=True)[1].ravel()
        patients = _in_samples(patients, samples, codes, estimates)
        notes.append(_on_patients(patients, units, paired, asked=bool(options.patient or options.paired_by)))
    else:
        patients = None
    by = tested[0].take(samples)
    columns = by.columns()
    contrasts = [f"{level} vs {by.levels[0]}" for level in by.levels[1:]] or [f"per SD of {by.name}"]
    terms = None
    if formula:
        own, named, terms = formula.matrices({name: each.take(samples) for name, each in in_formula.items()})
        if formula.plain is None:
            by = _combinations(formula.term, [each.take(samples) for each in tested])
            columns = own
            contrasts = named
    return Design(
        estimates=estimates,
        samples=samples,
        by=by,
        patients=patients,
        units=units,
        tested=columns,
        contrasts=tuple(contrasts),
        adjusted=tuple(adjusted),
        batches=tuple(batches),
        notes=tuple(notes),
        paired=paired,
        formula=formula,
        terms=terms,
    )


def _in_samples(patients: Variable, samples: Indices, codes: Indices, estimates: Estimates) -> Variable:
    labels = patients.labels.gather(samples).fill_null(pl.Series(estimates.samples).gather(samples))
    return Variable(patients.name, codes.astype(float), tuple(labels.gather(np.unique(codes, return_index=True)[1])))


def _combinations(term: str, variables: Sequence[Variable]) -> Variable:
    """Of the groups in a term. Where it has none, its first measurement."""
    grouped = [each for each in variables if each.levels]
    if not grouped:
        return variables[0]
    found, codes = np.unique([each.values for each in grouped], axis=1, return_inverse=True)
    levels = (", ".join(each.levels[int(code)] for each, code in zip(grouped, own, strict=True)) for own in found.T)
    return Variable(
        term if len(grouped) == len(variables) else grouped[0].name, codes.ravel().astype(float), tuple(levels)
    )


def _allowed_for(batch: Variable) -> Note:
    said = f"The tests allow for {batch.name} ({len(batch.levels):,} of them); `ignore` (--ignore) turns that off."
    return guess("batches-used", said)


def _on_patients(patients: Variable, units: Indices, paired: bool, asked: bool) -> Note:
    count = len(patients.levels)
    done = ["replicates and regions are averaged"] if units.max() + 1 < len(units) else []
    if units.max() + 1 > count:
        done.append("samples are compared within each" if paired else "each has a random intercept")
    said = f"{len(units):,} samples are of {counted(count, 'patient')}, by {patients.name}: {', and '.join(done)}"
    return guess("patients-repeat", said + ("." if asked else "; `ignore` (--ignore) turns that off."))


def _complete_samples(estimates: Estimates, variables: Sequence[Variable]) -> tuple[Indices, list[Note]]:
    """The samples that have estimates and all the variables, and sentences on those that lack a variable."""
    kept = np.isin(np.arange(len(estimates.samples)), estimated(estimates))
    notes = [] if kept.all() else [_left_out(estimates, "estimates-missing", np.flatnonzero(~kept), "usable estimates")]
    for each in variables:
        if (lacking := np.flatnonzero(kept & np.isnan(each.values))).size:
            notes.append(_left_out(estimates, "annotation-missing", lacking, each.name))
            kept[lacking] = False
    if kept.sum() < 3:
        wanted = listing(each.name for each in variables)
        problem = f"only {counted(kept.sum(), 'sample')} with estimates also had {wanted}; a test needs 3"
        raise NotApplicable(problem + _unusable(estimates))
    return np.flatnonzero(kept), notes


def _without_stray_normals(
    estimates: Estimates, options: DesignOptions, samples: Indices, variables: Sequence[Variable]
) -> tuple[Indices, list[Note]]:
    """Normal tissue has its patient's stage and survival, and counts as a tumour unless a group sets it apart."""
    told = surely_normal(estimates.annotations)
    normal = told.to_numpy()[samples]
    if not normal.any() or (~normal).sum() < 3 or told.name in ignored_columns(estimates, options):
        return samples, []
    stray = normal.copy()
    for each in variables:
        values = each.values[samples]
        if each.levels or len(np.unique(values)) == 2:
            stray &= np.isin(values, values[~normal])
    if not stray.any():
        return samples, []
    names = listing((estimates.samples[index] for index in samples[stray]), 3)
    said = (
        f"Left out {counted(stray.sum(), 'normal sample')} that would have counted as tumours: {names}. "
        f"To keep them, `adjust` for the tissue, or `ignore` the column {told.name!r}."
    )
    return samples[~stray], [warning("normals-left-out", said)]


def _left_out(estimates: Estimates, code: str, samples: Indices, lacking: str) -> Note:
    names = listing((estimates.samples[index] for index in samples), 3)
    return warning(code, f"Left out {counted(len(samples), 'sample')} with no {lacking}: {names}.")


def _unusable(estimates: Estimates) -> str:
    """The end of a message, where samples without usable estimates may be its cause."""
    lost = estimates.diagnostics.with_row_index().remove(pl.col("index").is_in(estimated(estimates).tolist()))
    return f". Note that {lost.height:,} had no usable estimates: {lost['reason'][0]}" if lost.height else ""


def _refuse_many_columns(variables: Sequence[Variable]) -> None:
    """More than can be fitted in good time."""
    for each in variables:
        if len(each.levels) > MOST_COVARIATE_COLUMNS or len(each.levels) == len(each.values):
            raise NotApplicable(
                f"the covariate {each.name!r} has {len(each.levels):,} different values in {len(each.values):,} "
                "samples, which is too many to adjust for; if it names patients, give it as --patient"
            )


def _checked(design: Design, options: DesignOptions) -> Design:
    _refuse_poor_groups(design)
    bare = replace(design, adjusted=(), batches=())
    # Pairs that nobody asked for may leave some groups unconnected, which only the patients' means can compare.
    if design.pairs and not options.paired_by and bare.probe.tested_df[0] < design.tested.shape[1]:
        notes = [note for note in design.notes if note.code != "patients-repeat"]
        said = _on_patients(design.pairs, design.units, paired=False, asked=bool(options.patient))
        design = replace(design, paired=False, notes=(*notes, said))
    design = _with_possible_batches(design)
    if warned := confounding(design):
        return replace(design, notes=(*design.notes, *warned))
    return _with_random_batch(design)


def _with_random_batch(design: Design) -> Design:
    """A term for each of many small batches, such as iTRAQ plexes, would throw away all that lies between them."""
    batch = max(design.batches, key=lambda each: len(each.levels), default=None)
    if batch is None or design.patients_recur:
        return design
    observations = len(design.firsts)
    cells, units = np.unique([batch.values, design.units], axis=1, return_inverse=True)
    split = cells.shape[1] > observations
    if split or len(batch.levels) < _MANY_BATCHES or not 1 < observations / len(batch.levels) < _SMALL_BATCH:
        return design
    others = tuple(each for each in design.batches if each is not batch)
    return replace(design, units=units.ravel(), batches=others, random_batch=batch)


def _refuse_poor_groups(design: Design) -> None:
    by = design.by
    if not varies(by.values, rounding=0):
        raise NotApplicable(f"all the samples have {by.name} {by.labels[0]!r}, so there is nothing to compare")
    if design.is_plain and len(by.levels) > MOST_GROUPS:
        raise NotApplicable(
            f"the column {by.name!r} has {len(by.levels):,} groups ({listing(by.levels, 3)}); at most {MOST_GROUPS} "
            "can be compared"
        )
    for index, level in enumerate(by.levels):
        members = np.flatnonzero(by.values == index)
        if len(np.unique(design.unit_patients[design.units[members]])) > 1:
            continue
        only = f"sample that can be used ({design.estimates.samples[design.samples[members[0]]]})"
        remedy = "merge it with another group, or empty its cell in the sample sheet"
        if design.patients and len(members) > 1:
            only = f"patient ({design.patients.labels[int(members[0])]}, by {design.patients.name})"
            remedy = f"if its samples are independent all the same, give --ignore {design.patients.name}"
        problem = f"the group {level!r} of {by.name!r} has only one {only}, and a test needs at least two"
        raise NotApplicable(f"{problem}; {remedy}{_unusable(design.estimates)}")


def _with_possible_batches(design: Design) -> Design:
    """Without those that a tested batch lies within or holds, and those that would leave no degree of freedom."""
    is_batch = design.by.name in batch_columns(design.estimates.annotations)
    kept = replace(design, batches=())
    for batch in design.batches:
        trial = replace(kept, batches=(*kept.batches, batch))
        confounded = trial.probe.tested_df[0] < kept.probe.tested_df[0]
        if (is_batch and confounded) or (not confounded and trial.probe.residual_df[0] < 1):
            notes = [note for note in kept.notes if note != _allowed_for(batch)]
            why = "goes with what is tested" if confounded else "has too many values for these samples"
            kept = replace(kept, notes=(*notes, warning("batches-unused", f"{batch.name} {why}, and is left out.")))
        else:
            kept = trial
    return kept


def confounding(design: Design) -> list[Note]:
    """Refuses covariates that tell the groups apart, and warns of those that nearly do."""
    bare = replace(design, adjusted=(), batches=(), depth=None)
    count = design.tested.shape[1]
    subject = design.formula.term if design.formula else design.by.name
    if bare.probe.tested_df[0] < count:
        if design.formula:
            raise NotApplicable(
                f"the design {design.formula.text!r} cannot tell {subject} from its other terms in these samples"
            )
        raise NotApplicable(f"some groups of {subject!r} never share a pair, so they cannot be compared")
    if design.probe.tested_df[0] < count:
        guilty = [each for each in design.covariates if replace(bare, adjusted=(each,)).probe.tested_df[0] < count]
        guilty = guilty or list(design.covariates)
        unasked = " ".join(f"--ignore {each.name}" for each in guilty if each in design.batches)
        remedy = f"to test regardless, give {unasked}" if unasked else "leave it out"
        if design.depth in guilty:
            remedy = "estimate the cell types from the genes that all the groups have, as `analyze` does"
        raise NotApplicable(
            f"the covariate {' with '.join(repr(each.name) for each in guilty)} is confounded with {subject!r}: it "
            f"tells the groups apart, so their effects cannot be separated; {remedy}"
        )
    if design.probe.residual_df[0] < 1:
        raise NotApplicable(f"{len(design.samples)} samples are too few for these groups, patients and covariates")
    left = np.linalg.solve(bare.probe.information[0], design.probe.information[0])
    if (overlap := 1 - np.linalg.eigvals(left).real.min()) > _NEARLY_CONFOUNDED:
        cause = f"{listing(each.name for each in design.covariates)} nearly determines {subject} ({overlap:.0%})"
        return [warning("nearly-confounded", f"{cause}, so the tests have little power.")]
    return []
