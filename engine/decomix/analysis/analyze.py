"""`analyze`, which the command line and R call too."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import polars as pl
from pydantic import Field, field_validator, model_validator

from decomix.analysis.clusters import ClusterCount, Clusters, clusters_section, find_clusters
from decomix.analysis.correlations import Correlations, correlations_of, correlations_section
from decomix.analysis.depth import Refit, at_equal_depth
from decomix.analysis.design import LEFT_OUT, Design, with_baseline
from decomix.analysis.differential import Differential, differential_of, differential_section
from decomix.analysis.elsewhere import given_estimates, with_genes
from decomix.analysis.expression import Expression, expression_by_type, expression_section
from decomix.analysis.folder import check_output, write_folder
from decomix.analysis.genes import GeneOptions
from decomix.analysis.groups import Groups, groups_of, groups_section
from decomix.analysis.options import Columns, ComparisonOptions, DesignOptions, GroupOptions, SheetOptions, names_of
from decomix.analysis.plexes import plexes_methods, plexes_section
from decomix.analysis.quality import quality_methods, quality_section
from decomix.analysis.sentences import Citations
from decomix.analysis.survival import EventOptions, Survival, SurvivalOptions, survival_of, survival_section
from decomix.data.annotating import annotate
from decomix.data.annotations import Variable, numbers, sheet_of
from decomix.errors import InputError, NotApplicable, listing
from decomix.estimates import Estimates
from decomix.estimation.deconvolve import request_of
from decomix.estimation.route import estimate_from_genes, estimate_with_inputs, read_tables
from decomix.figures.composition import in_colours_of
from decomix.figures.converter import converting_apart
from decomix.figures.findings import Figure, Findings
from decomix.inference.annotations import find_annotation
from decomix.inference.outcomes import column_names
from decomix.model.composition import estimated
from decomix.model.dataset import Dataset
from decomix.model.notes import Note
from decomix.model.reference import Reference
from decomix.model.request import Request
from decomix.model.table import Bridging, Table
from decomix.model.validation import amended
from decomix.model.vocabulary import Assay, DeclaredScale, Source
from decomix.progress import step
from decomix.threads import limited_to

if TYPE_CHECKING:
    from decomix.plotting.chart import Chart
    from decomix.plotting.kinds import Kind

Result = TypeVar("Result")
Tested = Groups | Survival | Differential

_OF_ONE_TEST = (*LEFT_OUT, "unfitted-included", "hazards-not-proportional")


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


class AnalysisOptions(GeneOptions, ComparisonOptions, EventOptions):
    """Which analyses `analyze` makes, and the options that they share."""

    by: Columns = Field(
        default_factory=list, description="Annotations whose groups are compared, each in turn; or measurements."
    )
    survival: tuple[tuple[str, ...], ...] = Field(
        default=(),
        description="The annotations with the time and the event, as a list or as `TIME,EVENT`; or several such. The "
        "time may be two.",
    )
    correlate: Columns = Field(
        default_factory=list, description="Measurements, such as purity, or genes, to correlate with the cell types."
    )
    clusters: ClusterCount = None

    @field_validator("survival", mode="before")
    @classmethod
    def _time_and_event(cls, given: object) -> object:
        if isinstance(given, list | tuple) and len(given) == 1:
            given = given[0]
        if not isinstance(given, list | tuple):
            given = [] if given is None else [_split(given)] if isinstance(given, str) else [given]
        outcomes = given if all(isinstance(each, list | tuple) for each in given) else [given]
        for names in outcomes:
            if isinstance(names, list | tuple) and (len(names) < 2 or not all(names)):
                raise ValueError(f"name two columns, the time and the event, as TIME,EVENT, and not {names!r}")
        return outcomes

    @model_validator(mode="after")
    def _something_to_test(self) -> Self:
        if self.baseline is not None and not (self.by or self.design):
            raise ValueError("a baseline is one of the groups, so it needs the column that gives them (--by)")
        if self.event_value and not self.survival:
            raise ValueError("an event value needs the columns of the time and the event (--survival)")
        if (self.paired_by or self.adjust) and not (self.by or self.design or self.survival or self.correlate):
            raise ValueError("pairs and covariates need something to test: give --by, --survival or --correlate too")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyze` found. An analysis that was not asked for, or that does not apply, is None.

    Attributes:
        estimates: The cell types in each sample.
        groups: The tests of the cell types between groups.
        correlations: One for each annotation that is a measurement.
        clusters: The microenvironment clusters.
        survival: The Cox models.
        differential: The tests of the genes, before and after adjusting for composition.
        expression: Each gene's origin, and the cell types' own profiles.
        annotations: The columns that were used, as they were understood.
        skipped: Why an analysis does not apply, by its name.
        settings: The arguments that decided the analyses.
        further: What a second `by` or `survival` gave, and any after it, in their order.
        bridging: How the table's TMT plexes were bridged, if they were.
    """

    estimates: Estimates
    groups: Groups | None = None
    correlations: tuple[Correlations, ...] = ()
    clusters: Clusters | None = None
    survival: Survival | None = None
    differential: Differential | None = None
    expression: Expression | None = None
    annotations: tuple[Variable, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)
    further: tuple[Tested, ...] = ()
    bridging: Bridging | None = None

    def __repr__(self) -> str:
        names = ("groups", "correlations", "clusters", "survival", "differential", "expression")
        done = ", ".join(name for name in names if getattr(self, name))
        return f"<Analysis of {len(self.estimates.samples):,} samples: {done or 'estimates only'}>"

    def _all(self, kind: type[Result]) -> list[Result]:
        results = self.groups, self.survival, self.differential, *self.further
        return [each for each in results if isinstance(each, kind)]

    @cached_property
    def sections(self) -> tuple[Findings, ...]:
        """The quality of the fit, and then each analysis, with its sentences, figures and tables."""
        estimates = self.estimates
        groupings = [self.groups.design.by_everywhere] if self.groups and self.groups.design.by.levels else []
        groupings += [self.clusters.variable] if self.clusters and self.clusters.count > 1 else []
        found = [
            quality_section(estimates, groupings[0] if groupings else None),
            self.bridging and plexes_section(self.bridging),
            *_named([groups_section(each) for each in self._all(Groups)], self._all(Groups)),
            correlations_section(self.correlations) if self.correlations else None,
            self.clusters and clusters_section(estimates, self.clusters, self.annotations),
            *_named([survival_section(each, groupings) for each in self._all(Survival)], self._all(Survival)),
            *_named([differential_section(each) for each in self._all(Differential)], self._all(Differential)),
            self.expression and expression_section(self.expression, self.differential),
        ]
        coloured = partial(in_colours_of, estimates)
        return tuple(replace(each, figures=tuple(map(coloured, each.figures))) for each in found if each)

    @property
    def figures(self) -> dict[str, Figure]:
        """Every figure as data, by the name of its file."""
        return {f"{each.study}-{figure.name}": figure for each in self.sections for figure in each.figures}

    @property
    def findings(self) -> list[str]:
        """What each analysis found, in sentences."""
        return [section.headline for section in self.sections[1:]]

    @property
    def notes(self) -> list[Note]:
        """How each column was understood, which samples each test left out, and what else limits the tests."""
        tests: dict[str, Sequence[Tested]] = {
            "Groups": self._all(Groups),
            "Survival": self._all(Survival),
            "Genes": self._all(Differential),
        }
        designs = {
            f"{name} by {each.design.by.name}" if place else name: each.design
            for name, results in tests.items()
            for place, each in enumerate(results)
        }
        designs |= {f"Correlations with {each.design.by.name}": each.design for each in self.correlations}
        tests_of: dict[tuple[Note, int], list[str]] = {}
        for name, design in designs.items():
            for note in design.notes:
                tests_of.setdefault((note, len(design.samples)), []).append(name)
        notes = []
        for (note, count), names in tests_of.items():
            used = f"{', '.join(names)}, on {count:,} of {len(self.estimates.samples):,} samples"
            notes.append(note.about(used) if note.code in _OF_ONE_TEST else note)
        notes += [note for each in self._all(Differential) for note in each.notes]
        return list(dict.fromkeys(notes))

    def charts(self) -> dict[str, "Chart"]:
        """Every figure as an Altair chart, to show in a notebook, change or save, by the name of its file."""
        from decomix.figures.charts import draw
        from decomix.plotting.chart import chart_of

        return {name: chart_of(draw(figure)) for name, figure in self.figures.items()}

    def plot(self, kind: "Kind" = "composition", **choices: Any) -> "Chart":
        """One figure as an Altair chart. The kinds and the choices are those of `decomix.plot`."""
        from decomix.plotting.api import plot

        return plot(self, kind, **choices)

    def write(self, folder: str | PathLike[str], figures: str | Sequence[str] = ()) -> Path:
        """Write the page, the tables and the figures, and return the page's path.

        Args:
            folder: Only files that an earlier analysis wrote there are ever replaced.
            figures: Any of `svg`, `pdf` and `png`. The page draws its own, and Vega-Lite JSON is always written.
        """
        return write_folder(
            Path(folder),
            names_of(figures),
            estimates=self.estimates,
            sections=self.sections,
            methods=self._methods(),
            settings=self.settings,
            skipped=self.skipped,
        )

    def _methods(self) -> tuple[str, list[str]]:
        """A paragraph for a paper, and the references that its numbers point to."""
        cite = Citations()
        said = [plexes_methods(self.bridging)] if self.bridging else []
        said.append(quality_methods(self.estimates, cite))
        results: list[Tested | Correlations | Clusters | Expression | None] = [*self._all(Groups), *self.correlations]
        results += [*self._all(Survival), self.clusters, *self._all(Differential), self.expression]
        said += [each.methods(cite) for each in results if each]
        if self.groups or self.correlations or self.survival:
            rates = f"false discovery rates were controlled within each analysis{cite('fdr')}"
            said.append(f"Tests were two-sided, and {rates}.")
        return " ".join(dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", " ".join(said)))), cite.listed


def _named(sections: list[Findings], results: Sequence[Tested]) -> list[Findings]:
    """The first keeps the plain names of its files. The others' end in what they test, as `groups.day.tsv` does."""
    for place, result in enumerate(results[1:], 1):
        name = result.design.by.name
        name += f" {place + 1}" if name in (each.design.by.name for each in results[:place]) else ""
        section = sections[place]
        files = {f"{stem}.{name}": frame for stem, frame in section.files.items()}
        sections[place] = replace(section, study=f"{section.kind} by {name}", files=files)
    return sections


@step("Analysing")
def analyze(
    table: Source | Table | Dataset | Mapping[Assay, Source | Table] | Request | Estimates,
    method: str = "logmix",
    signature: Source | Reference | None = None,
    *,
    sample_sheet: Source | Sequence[Source] | None = None,
    estimates: Source | None = None,
    output: str | PathLike[str] | None = None,
    figures: str | Sequence[str] = (),
    scale: DeclaredScale | Mapping[Assay, DeclaredScale] | None = None,
    options: Mapping[str, object] | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **keywords: object,
) -> Analysis:
    """Estimate the cell types, and make every analysis that the annotations allow.

    Args:
        table: Whatever `deconvolve` takes, or a Request. In a joint fit, the proteins are analysed. Given
            Estimates, it leaves out the analyses of genes.
        method: One of `decomix methods`.
        signature: A name, a path, a frame or a Reference; by default the one that suits the method and the data.
        sample_sheet: A path or a frame with the samples' annotations, or several, unless the table brings them.
        estimates: A path or a frame with fractions from elsewhere, which are analysed in place of a method's.
        output: A folder for the page, the tables and the figures.
        figures: Any of `svg`, `pdf` and `png`, to write each figure in.
        scale: The scale of the values, where they leave a doubt. For a joint fit, a mapping by assay.
        options: The method's options.
        seed: Decides every random draw; 0 by default.
        threads: All cores by default.
        **keywords: The keys of `AnalysisOptions`, such as `by`, `adjust` and `survival`; and further keywords of
            `deconvolve`.

    Raises:
        InputError: The input is bad, no sample could be estimated, or an analysis that was asked for cannot be made.
    """
    own = {name: keywords.pop(name) for name in AnalysisOptions.model_fields if name in keywords}
    chosen = amended(AnalysisOptions, None, own, "analyze")
    figures = names_of(figures)
    if output is not None:
        check_output(Path(output), figures)
    genes = refit = None
    id_column = keywords.pop("id_column", None)
    if isinstance(table, Estimates | Request) and (signature is not None or keywords):
        raise InputError(f"{type(table).__name__} cannot be given a signature or options any more")
    with limited_to(threads), converting_apart(output is not None and bool(figures)):
        if isinstance(table, Estimates):
            if estimates is not None:
                raise InputError("`estimates` takes the place of a method's, so it needs a table and not Estimates")
            found = table
        else:
            if not isinstance(table, Request):
                keywords |= {"sample_sheet": sample_sheet, "id_column": id_column, "scale": scale}
                sample_sheet = None
                table = request_of(table, method, signature, options=options, seed=seed, threads=threads, **keywords)
            seed = table.seed
            if estimates is None:
                found, (genes, *_), signature = estimate_with_inputs(table, threads)
                refit = partial(estimate_from_genes, table, signature, genes)
            else:
                genes = read_tables(table)[0]
                found = given_estimates(estimates, genes)
                signature = table.reference
        if sample_sheet is not None:
            found = _annotated(found, sample_sheet, None if id_column is None else str(id_column))
        if not len(estimated(found)):
            reasons = found.diagnostics["reason"].unique(maintain_order=True)
            raise InputError(
                f"{genes.source if genes else 'the estimates'}: no sample could be estimated: {listing(reasons, 2)}"
            )
        result = _analysed(found, genes, signature, refit, chosen, seed or 0)
        result = replace(result, bridging=genes.bridging) if genes else result
        if output is not None:
            result.write(output, figures)
    return result


def _analysed(
    estimates: Estimates,
    genes: Table | None,
    signature: Source | Reference | None,
    refit: Refit | None,
    options: AnalysisOptions,
    seed: int,
) -> Analysis:
    skipped: dict[str, str] = {}

    def if_possible(name: str, work: Callable[[], Result]) -> Result | None:
        try:
            return work()
        except NotApplicable as reason:
            skipped[name] = str(reason)
            return None

    on_genes: dict[str, Note] = {}
    if genes:
        estimates, on_genes = with_genes(estimates, genes, options.correlate, signature, options.normalize)
    # Every column is read before the work begins.
    comparisons = _comparisons(estimates, options)
    asked = [each.read(estimates, each.by, each.baseline) for each in comparisons if each.by and not each.design]
    asked += [numbers(estimates, name) for name in options.correlate]
    covariates = [options.read(estimates, name) for name in options.adjust]
    followed = [names for given in options.survival for names in _outcomes(estimates, given)]
    outcomes = [_outcome(estimates, options, names) for names in followed]
    equalised = partial(at_equal_depth, table=genes, refit=refit)
    groups = [groups_of(estimates, each, equalised) for each in comparisons]
    survival = [survival_of(estimates, each, equalised) for each in outcomes]
    correlations = []
    for name in dict.fromkeys(each.name for each in asked if not each.levels):
        keys = options.keys_of(DesignOptions) | {"adjust": [each.name for each in covariates if each.name != name]}
        found = correlations_of(estimates, DesignOptions(**keys), name, equalised)
        notes = (*found.design.notes, *([on_genes[name]] if name in on_genes else []))
        correlations.append(replace(found, design=replace(found.design, notes=notes)))
    keys = options.keys_of(SheetOptions) | {"patient": options.patient or options.paired_by}
    clustered = partial(find_clusters, estimates, count=options.clusters, seed=seed, **keys)
    clusters = clustered() if options.clusters else if_possible("clusters", clustered)
    differential: list[Differential] = []
    expression = None
    if genes:
        for each in groups:
            work = partial(differential_of, _for_genes(each.design), genes, options.normalize)
            differential += filter(None, [if_possible("differential", work)])
        known = {"signature": signature, "differential": _first(differential), **options.keys_of(GeneOptions)}
        expression = if_possible("expression", lambda: expression_by_type(estimates, genes, **known))
    return Analysis(
        estimates=estimates,
        groups=_first(groups),
        correlations=tuple(correlations),
        clusters=clusters,
        survival=_first(survival),
        differential=_first(differential),
        expression=expression,
        annotations=tuple({each.name: each for each in (*asked, *covariates)}.values()),
        skipped=skipped,
        settings={**dict(options), "seed": seed},
        further=(*groups[1:], *survival[1:], *differential[1:]),
    )


def _first(results: Sequence[Result]) -> Result | None:
    return results[0] if results else None


def _comparisons(estimates: Estimates, options: AnalysisOptions) -> list[GroupOptions]:
    """The formula's term, and each `by`. The baseline goes to those that have such a group."""
    keys = options.keys_of(ComparisonOptions)
    found = [GroupOptions(**keys)] if options.test or (options.design and not options.by) else []
    based = options.by
    if options.baseline is not None and len(options.by) > 1:
        based = with_baseline(estimates, options, options.by, options.baseline)
    for name in options.by:
        adjust = options.adjust if len(options.by) == 1 else [each for each in options.adjust if each != name]
        own = {"by": name, "test": None, "adjust": adjust, "baseline": options.baseline if name in based else None}
        found.append(GroupOptions(**keys | own))
    return found


def _outcomes(estimates: Estimates, names: Sequence[str]) -> list[Sequence[str]]:
    """A list is of one outcome's columns, unless each of its items is a `TIME,EVENT` of its own."""
    several = all("," in name and find_annotation(estimates.annotations, name) is None for name in names)
    return [*map(_split, names)] if several else [names]


def _outcome(estimates: Estimates, options: AnalysisOptions, names: Sequence[str]) -> SurvivalOptions:
    *times, event = column_names(sheet_of(estimates), names)
    if len(times) > 2:
        raise InputError(f"--survival takes one or two times and the event, and not {listing([*times, event])}")
    return SurvivalOptions(time=times, event=event, **options.keys_of(EventOptions))


def _for_genes(design: Design) -> Design:
    """A gene's own gaps show what the depth did to it, so its test needs no covariate for that."""
    return replace(design, depth=None, notes=tuple(note for note in design.notes if note.code != "unfitted-included"))


def _annotated(estimates: Estimates, sample_sheet: Source | Sequence[Source], id_column: str | None) -> Estimates:
    nothing = np.empty((0, len(estimates.samples)))
    samples = Table("the estimates", pl.Series(), estimates.samples, nothing, annotations=estimates.annotations)
    annotated = annotate(samples, sample_sheet, id_column)
    return replace(estimates, annotations=annotated.annotations, notes=(*estimates.notes, *annotated.notes))  # type: ignore[arg-type]
