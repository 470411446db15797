"""What a method declares and returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict

from decomix.estimates import Estimates
from decomix.model.estimates import Withheld
from decomix.model.notes import Note, info
from decomix.model.reference import Reference
from decomix.model.states import StateEstimates
from decomix.model.vocabulary import Assay, Floats, Kind, Unit
from decomix.registry import Registry, summary_of


class Options(BaseModel):
    """Base of a method's options. Give each field a description: the docs and the JSON Schema show it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class Needs:
    """What a method must be given.

    Attributes:
        signature: `matrix`, or `reference` for whole-genome profiles: a `ProfileProblem`. `markers`: a `Problem`.
            `sets`, chosen among the measured genes: a `SetProblem`. `pairs`: a `PairProblem`. `either`: as `matrix`
            where the signature has one, else as `markers`.
        scale: Of `Problem.y`; `any` leaves the values as they came, for methods that only rank them.
        ratios: It can use ratios to a pooled sample, as TMT gives.
        missing: It takes missing values. If not, genes with a gap in any sample are left out for it.
        min_samples: It is not run on fewer.
        joint: It fits several omics at once, stacked as rows.
        gene_tables: Its options whose value is a gene x cell-type table; they arrive in `Problem.gene_tables`.
        per_cell: It gets the profiles of single cells as they were counted, so its estimates are of cells. If not,
            all profiles have the same total.
        tpm: It assumes values that do not grow with a gene's length, so a table of read counts reaches it as TPM.
        undetected: Gaps that lie below the detection limit reach it as the lowest value.
        unmeasured: With a reference that has states, it also gets the types without a measured marker. They are null,
            but count in the totals.
    """

    signature: Literal["matrix", "reference", "markers", "sets", "pairs", "either"] = "matrix"
    scale: Literal["linear", "log2", "any"] = "linear"
    ratios: bool = False
    missing: bool = True
    min_samples: int = 1
    joint: bool = False
    gene_tables: tuple[str, ...] = ()
    per_cell: bool = True
    tpm: bool = False
    undetected: bool = False
    unmeasured: bool = False

    @property
    def matrix(self) -> bool:
        """It cannot do with markers alone."""
        return self.signature in ("matrix", "reference")

    @property
    def profiles(self) -> bool:
        """It fits the signature's profiles, where there are any."""
        return self.matrix or self.signature == "either"

    @property
    def genome(self) -> bool:
        """It takes the profiles of all genes, where there are any."""
        return self.signature == "reference"


@dataclass(frozen=True)
class Fit:
    """A method's answer. NaN is null, and needs a reason.

    Attributes:
        estimates: Cell types x samples: the problem's types in order, then `extra_types`.
        extra_types: Further rows, such as `other`.
        failed_samples: Why a sample, by column, is null.
        unsettled_samples: Why another seed may change a sample, by column. It keeps its values.
        failed_types: Why a cell type, by row, is null.
        withheld: Types and totals to make null in some samples, while their values still count in larger totals.
        statistics: One value a sample, such as `rmse`.
        layers: Further outputs shaped like `estimates`, such as `lower` and `upper`.
        tables: Any other output.
        notes: For the user. A plain sentence becomes a warning with the code `method`.
        kind: Where the options or the data change what the method declared.
        unit: Where it is not that of the profiles which the method was given.
        content: RNA or protein in a cell of each row, where the method knows better than the reference; it may have
            a column for each sample.
        states: States within the types.
        additive: Its scores add up over subtypes, as fractions and shares always do.
        variant: A label for reports, where this is not the method as published.
    """

    estimates: Floats
    extra_types: tuple[str, ...] = ()
    failed_samples: Mapping[int, str] = field(default_factory=dict)
    unsettled_samples: Mapping[int, str] = field(default_factory=dict)
    failed_types: Mapping[int, str] = field(default_factory=dict)
    withheld: tuple[Withheld, ...] = ()
    statistics: Mapping[str, Floats] = field(default_factory=dict)
    layers: Mapping[str, Floats] = field(default_factory=dict)
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    notes: tuple[str | Note, ...] = ()
    kind: Kind | None = None
    unit: Unit | None = None
    content: Floats | None = None
    states: StateEstimates | None = None
    additive: bool = False
    variant: str | None = None

    def departing(self, label: str, sentence: str) -> "Fit":
        """Marked as not what the authors' program gives by default. The label goes wherever the method is named."""
        variant = f"{self.variant}; {label}" if self.variant else label
        return replace(self, variant=variant, notes=(*self.notes, info("differs-from-original", sentence)))


class Parts(Protocol):
    """The problems of a table that is too large to hold: the same genes and cell types, each with a few samples."""

    @property
    def first(self) -> Any: ...

    @property
    def has_gaps(self) -> bool: ...

    def __iter__(self) -> Iterator[Any]:
        """Reads the table anew."""

    def fitted(self, solve: Callable[[Any, Any], Fit] | None = None) -> Fit:
        """The answers of the method, or of `solve`, side by side. Call it once."""


# None where the answer for a sample would depend on which others share its part.
InParts = Callable[[Parts, Any], Fit | None]


def one_by_one(parts: Parts, options: Options) -> Fit:
    """`in_parts` of a method that always fits each sample by itself."""
    return parts.fitted()


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    needs: Needs
    returns: Kind
    options: type[Options]
    # One line for `decomix methods`.
    summary: str
    # Used when none is named, perhaps for some assays only; otherwise the built-in signature that suits the data is.
    default_signature: str | Mapping[Assay, str] | None = None
    # What its authors run it with, which a run with a built-in signature says.
    published_with: str | None = None
    # The seed changes the result.
    random: bool = False


@dataclass(frozen=True, kw_only=True)
class Method(Declaration):
    """Takes the kind of `Problem` that `needs` declares, and its options."""

    solve: Callable[[Any, Any], Fit]
    # The reference that it makes for itself from the given one and its options, before any table is seen.
    adapt: Callable[[Reference, Any], Reference] | None = None
    # What it needs with these options, where one of them changes that.
    needs_with: Callable[[Any], Needs] | None = None
    # It tests its own fit, so the route does not.
    judges_fit: bool = False
    # Its answer for a table that is read a few samples at a time.
    in_parts: InParts | None = None
    # The only genes that it looks at with a reference; None for all.
    genes_used: Callable[[Reference], pl.Series | None] | None = None


@dataclass(frozen=True, kw_only=True)
class Combination(Declaration):
    """A function over the estimates of other methods, which its options name."""

    members: Callable[[Any], Sequence[str]]
    combine: Callable[[Sequence[Estimates]], Estimates]


METHODS: Registry[Method | Combination] = Registry("method", "decomix.methods", group="decomix.methods")
Solver = TypeVar("Solver", bound=Callable[[Any, Any], Fit])


def method(
    name: str,
    *,
    needs: Needs,
    returns: Kind,
    options: type[Options] = Options,
    default_signature: str | Mapping[Assay, str] | None = None,
    published_with: str | None = None,
    random: bool = False,
    adapt: Callable[[Reference, Any], Reference] | None = None,
    needs_with: Callable[[Any], Needs] | None = None,
    judges_fit: bool = False,
    in_parts: InParts | None = None,
    genes_used: Callable[[Reference], pl.Series | None] | None = None,
) -> Callable[[Solver], Solver]:
    """Register `solve(problem, options) -> Fit` as a method. The first line of its docstring is its summary.

    Args:
        name: What specs, the command line and `deconvolve` call it.
        needs: What it must be given.
        returns: The kind of its estimates.
        options: The model of its options.
        default_signature: Its own signature, if it has one; or its own for some assays.
        published_with: What its authors run it with, where that is not its default signature for every assay.
        random: The seed changes its result.
        adapt: Makes its own profiles from a reference and its options, as DWLS does from single cells.
        needs_with: Gives what it needs from its options, where one of them changes that.
        judges_fit: It fails the samples that nothing fits itself.
        in_parts: Gives its answer from the `Parts` of a large table, which then need not be held whole.
        genes_used: Gives the only genes that it looks at with a reference, which spares reading a large table twice.
    """

    def register(solve: Solver) -> Solver:
        declared = Method(
            name=name,
            solve=solve,
            needs=needs,
            returns=returns,
            options=options,
            summary=summary_of(solve),
            default_signature=default_signature,
            published_with=published_with,
            random=random,
            adapt=adapt,
            needs_with=needs_with,
            judges_fit=judges_fit,
            in_parts=in_parts,
            genes_used=genes_used,
        )
        METHODS.declare(solve, name, declared)
        return solve

    return register
