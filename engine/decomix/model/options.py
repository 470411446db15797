"""What a user can say about a table. The spec, the command line and the Python API share it."""

from enum import Enum, auto
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from decomix.model.validation import respelled, type_parts
from decomix.model.vocabulary import Assay, DeclaredScale, MissingPolicy, Source, Species, Tissue


class Describes(Enum):
    """What an option describes, which decides the tables of a joint fit that one value of it reaches."""

    # Every table.
    SAMPLES = auto()
    # The main table, which is the protein. An option that states nothing describes one file.
    FILE = auto()
    # Every table, though each file has a value of its own.
    EACH_FILE = auto()
    # The table of RNA.
    RNA = auto()


def _path_or_frame(source: object) -> object:
    return Path(source) if isinstance(source, str | PathLike) else source


def each_table(given: object) -> tuple[Source, ...]:
    """Of an option that holds no table, one or several."""
    return () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)


def _paths_or_frames(given: object) -> object:
    tables = tuple(map(_path_or_frame, each_table(given)))
    return tables if len(tables) > 1 else next(iter(tables), None)


_PATH = {"type": "string", "format": "path"}
# A table that goes with the main one. Whatever reads it refuses what is neither a path nor a frame.
SideTable: TypeAlias = Annotated[Source, AfterValidator(_path_or_frame), WithJsonSchema(_PATH)]
# One such table, or a tuple of several.
SideTables: TypeAlias = Annotated[
    Source, AfterValidator(_paths_or_frames), WithJsonSchema({"anyOf": [_PATH, {"type": "array", "items": _PATH}]})
]


class TableKeys(BaseModel):
    """Base of the options of a table."""

    @classmethod
    def describes(cls, name: str) -> Describes:
        return next((fact for fact in cls.model_fields[name].metadata if isinstance(fact, Describes)), Describes.FILE)

    @classmethod
    @cache
    def side_tables(cls) -> tuple[str, ...]:
        """The options that hold a path or a frame."""
        parts = {name: list(type_parts(field.annotation)) for name, field in cls.model_fields.items()}
        return tuple(name for name, own in parts.items() if SideTable in own or SideTables in own)

    @model_validator(mode="before")
    @classmethod
    def _in_any_spelling(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        return given | {name: respelled(given[name], fields[name].annotation) for name in given.keys() & fields.keys()}


class TableOptions(TableKeys):
    """How to read a table. Whatever is left out comes from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    assay: Assay | None = Field(default=None, description="What was measured, where the format does not say.")
    scale: Annotated[DeclaredScale | None, Describes.EACH_FILE] = Field(
        default=None, description="The scale of the values. It is checked against them."
    )
    pseudocount: float | None = Field(
        default=None, ge=0, allow_inf_nan=False, description="What was added to the values before taking logarithms."
    )
    counts: Annotated[Literal["reads", "umis", "none"] | None, Describes.RNA] = Field(
        default=None, description="Whether the values count reads, which grow with a gene's length, or molecules."
    )
    species: Annotated[Species | None, Describes.SAMPLES] = Field(
        default=None, description="The species, where the names do not show it; of a xenograft, the half to keep."
    )
    format: str | None = Field(default=None, description="The reader to use, instead of the one the header suggests.")
    exact_genes: Annotated[bool, Describes.SAMPLES] = Field(
        default=False, description="Match gene names as written, with no identifier mapping."
    )
    quantity: str | None = Field(
        default=None, description="The quantity family to read, where a file has several (such as lfq or ibaq)."
    )
    gene_column: str | None = Field(default=None, description="The column that names the genes.")
    gene_map: SideTable | None = Field(
        default=None, description="A table of transcripts or probes in its first column, with their genes."
    )
    samples_in: Literal["columns", "rows"] | None = Field(
        default=None, description="Where the samples of a plain table are."
    )
    zeros: Literal["missing", "measured"] | None = Field(
        default=None, description="What a zero means, instead of what the format says."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, where numbers such as 1,234 leave it open."
    )
    layer: str | None = Field(default=None, description="The matrix of an AnnData: X, raw or the name of a layer.")
    worksheet: str | None = Field(
        default=None, description="The sheet of a workbook; by default the first with a table."
    )
    keep_contaminants: bool = Field(
        default=False, description="Keep rows flagged as contaminants, some of which are real tissue proteins."
    )
    sample_sheet: Annotated[SideTables | None, Describes.SAMPLES] = Field(
        default=None,
        description="A table that describes the samples or their patients, such as a clinical export; or several.",
    )
    id_column: Annotated[str | None, Describes.SAMPLES] = Field(
        default=None,
        description="The column of a sheet that names the samples or their patients; by default the one that matches.",
    )
    plex: str | None = Field(
        default=None, description="The annotation column with each sample's TMT plex, where the file does not show it."
    )
    bridge: str | None = Field(
        default=None,
        description="The pooled channels that bridge the plexes: a channel, a pattern of names, or COLUMN=VALUE. "
        "`means` bridges by the plexes' means, and `none` not at all.",
    )
    keep: Annotated[dict[str, tuple[str, ...]] | None, Describes.SAMPLES] = Field(
        default=None, description="Keep only the samples with one of these values in these annotation columns."
    )
    rename_by: Annotated[str | None, Describes.SAMPLES] = Field(
        default=None, description="The annotation column that holds new sample names."
    )
    group_by: Annotated[str | None, Describes.SAMPLES] = Field(
        default=None, description="Average the samples that share a value in this annotation column."
    )

    @field_validator("format")
    @classmethod
    def _in_lower_case(cls, name: str | None) -> str | None:
        return name and name.lower()

    @field_validator("counts", mode="before")
    @classmethod
    def _yes_or_no(cls, counts: object) -> object:
        return ("reads" if counts else "none") if isinstance(counts, bool) else counts

    @field_validator("keep", mode="before")
    @classmethod
    def _one_value_is_a_list(cls, keep: object) -> object:
        if not isinstance(keep, dict):
            return keep
        return {column: values if isinstance(values, list | tuple) else (values,) for column, values in keep.items()}

    @model_validator(mode="after")
    def _one_source_of_names(self) -> Self:
        if self.rename_by and self.group_by:
            raise ValueError("group_by names the samples after their groups, so rename_by cannot be used with it")
        return self

    @classmethod
    def of_one_file(cls) -> list[str]:
        """The options of which each table of a joint fit has its own, beside its assay."""
        names = [name for name in cls.model_fields if name != "assay"]
        return [name for name in names if cls.describes(name) in (Describes.FILE, Describes.EACH_FILE)]

    def reading(self) -> "TableOptions":
        """These keys alone, of a model that has more."""
        return TableOptions.model_construct(**{name: getattr(self, name) for name in TableOptions.model_fields})


class Treatment(TableKeys):
    """What to do to a table before any method sees it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    tissue: Annotated[Tissue | None, Describes.SAMPLES] = Field(
        default=None, description="Keep tumours or normals only. Default: `tumor` for CPTAC, otherwise `both`."
    )
    missing: Annotated[MissingPolicy, Describes.SAMPLES] = Field(
        default="auto",
        description="What to do with missing values. `omit` leaves each out of its sample's fit. So does `auto`, "
        "but methods that score markers get what was too little to detect as the lowest value.",
    )
    ratios: Annotated[Literal["exponentiate"] | None, Describes.SAMPLES] = Field(
        default=None, description="Treat 2^ratio as an abundance, as the Decomprolute paper does."
    )
