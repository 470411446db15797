"""What a method declares, is given and returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict

from decomix._core import Context
from decomix.registry import Registry, summary_of
from decomix.vocabulary import Assay, Flags, Floats, Indices, Kind


class Options(BaseModel):
    """Base of a method's options. Give each field a description: the docs and the JSON Schema show it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class Needs:
    """What the preparation step must give a method."""

    # matrix: `profiles`. reference: whole-genome `profiles` and `markers`. markers: `markers`.
    # sets: `sets`, chosen after cutting the signature to the measured genes. pairs: `pairs`.
    # either: `profiles` where the signature has a matrix, else only `markers`.
    signature: Literal["matrix", "reference", "markers", "sets", "pairs", "either"] = "matrix"
    # any: values as they came, for methods that only rank them.
    scale: Literal["linear", "log2", "any"] = "linear"
    ratios: bool = False
    # False: genes with a gap in any sample are left out for it.
    missing: bool = True
    min_samples: int = 1
    # Several omics at once, stacked as rows.
    joint: bool = False
    # Options whose value is a gene x cell-type table; they arrive in `Problem.gene_tables`.
    gene_tables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Omic:
    """One table's part of a problem."""

    name: str
    assay: Assay | None
    # The values are relative to a reference sample, and the signature's are not.
    ratios: bool
    rows: slice
    # c, where linear input became log2(x + c); None where no logarithm was taken.
    pseudocount: float | None = None


@dataclass(frozen=True)
class GeneSet:
    name: str
    cell_type: int
    # The measured genes, as rows of `Problem.y`.
    rows: Indices
    size: int


@dataclass(frozen=True)
class WholeTable:
    """Every gene of the table (or of the signature's background), on the method's scale."""

    values: Floats
    # Where this omic's rows of `Problem.y` stand in it.
    rows: Indices
    genes: pl.Series


class WholeTableLoader(Protocol):
    def __call__(self, most_genes: int | None = None, *, omic: int = 0) -> WholeTable:
        """One omic's genes over the problem's samples; NaN for a sample that it lacks.

        With `most_genes`, about that many, evenly spaced by name; `rows` is then empty.
        """


@dataclass(frozen=True)
class Fit:
    """A method's answer. NaN is null, and needs a reason."""

    # Cell types x samples: the problem's types in order, then `extra_types`.
    estimates: Floats
    extra_types: tuple[str, ...] = ()
    # Why a sample (by column) or a cell type (by row) is null.
    failed_samples: Mapping[int, str] = field(default_factory=dict)
    failed_types: Mapping[int, str] = field(default_factory=dict)
    # One value a sample, such as `rmse`.
    statistics: Mapping[str, Floats] = field(default_factory=dict)
    # Further outputs shaped like `estimates`, such as `lower` and `upper`.
    layers: Mapping[str, Floats] = field(default_factory=dict)
    # Any other output.
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # Where the options or the data change what the method declared.
    kind: Kind | None = None
    # A label for reports, where this is not the method as published.
    variant: str | None = None


@dataclass(frozen=True)
class Problem:
    """Data and signature on their shared genes, sorted by name. Arrays may be shared: never write to them.

    Types with no measured marker, and samples that cannot be fitted, are already left out.
    """

    # Genes x samples, in any memory order; NaN is missing.
    y: Floats
    genes: pl.Series
    samples: tuple[str, ...]
    cell_types: tuple[str, ...]
    omics: tuple[Omic, ...]
    whole_table: WholeTableLoader
    # Run another method, by name and with options, on the same table and signature.
    # Its answer has this problem's cell types and samples.
    solve_with: Callable[[str, Mapping[str, Any]], Fit]
    seed: int
    context: Context
    # Genes x cell types.
    profiles: Floats | None = None
    deviations: Floats | None = None
    drift: Floats | None = None
    # The signature's anchor genes that were measured: (genes x samples, genes x cell types). None if it has none.
    anchors: Callable[[], tuple[Floats, Floats] | None] = lambda: None
    markers: Flags | None = None
    # Constraints x 3: (row of y, higher type, lower type).
    pairs: Indices | None = None
    sets: tuple[GeneSet, ...] = ()
    constants: Mapping[str, Floats] = field(default_factory=dict)
    # Where this problem's types stand among the signature's, which index `constants`.
    type_indices: Indices | None = None
    gene_tables: Mapping[str, Floats] = field(default_factory=dict)
    # The signature's types that were left out.
    unmeasured_types: tuple[str, ...] = ()
    # The rows of the signature's matrix that no sample has: genes x this problem's types.
    unmeasured_profiles: Floats | None = None

    @property
    def signature(self) -> Floats:
        """`profiles`, for a method that declared that it needs them."""
        if self.profiles is None:
            raise TypeError("this method did not declare that it needs a signature matrix")
        return self.profiles

    @property
    def marker_flags(self) -> Flags:
        """`markers`, which the preparation step always gives."""
        if self.markers is None:
            raise TypeError("this problem has no markers")
        return self.markers


Solver = TypeVar("Solver", bound=Callable[[Problem, Any], Fit])


@dataclass(frozen=True)
class Method:
    name: str
    solve: Callable[[Problem, Any], Fit]
    needs: Needs
    returns: Kind
    options: type[Options]
    # One line for `decomix methods`.
    summary: str
    # Used when none is named; None means the built-in signature of the assay.
    default_signature: str | None = None
    # The seed changes the result.
    random: bool = False


METHODS: Registry[Method] = Registry("method", "decomix.methods", group="decomix.methods")


def method(
    name: str,
    *,
    needs: Needs,
    returns: Kind,
    options: type[Options] = Options,
    default_signature: str | None = None,
    random: bool = False,
) -> Callable[[Solver], Solver]:
    """Register a function as a method. The first line of its docstring is its summary."""

    def register(solve: Solver) -> Solver:
        summary = summary_of(solve)
        METHODS.declare(solve, name, Method(name, solve, needs, returns, options, summary, default_signature, random))
        return solve

    return register
