"""The `datasets` of a spec."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from decomix.cohorts.cptac import CPTAC_COHORTS, CPTAC_SOURCES
from decomix.cohorts.named import COHORTS
from decomix.data.readers import format_names
from decomix.errors import unknown_name
from decomix.experiments.spec.base import Part, Scope, declared, one_of
from decomix.experiments.spec.document import Place
from decomix.experiments.spec.plugins import PluginPart
from decomix.model.options import TableOptions, Treatment, each_table
from decomix.model.vocabulary import Assay, Unit
from decomix.plugins.model import PluginDataset
from decomix.simulation.design import MixingOptions


class Mixing(Part, MixingOptions):
    """Mixtures of sorted cells."""

    profiles: Annotated[str, declared("dataset or signature", lambda scope: [*scope.measured, *scope.signatures])]
    """A dataset of sorted cells, or a signature to draw log-normal replicates from."""
    assay: Assay | None = None
    """For a signature that serves both assays, such as `tumour`; protein by default if `realistic`."""
    label_column: str = "cell_type"
    """The column of the dataset's sample sheet that names the cell types."""
    cell_types: list[str] | None = None
    """The types to mix; all by default."""
    hold_out: list[str] = Field(default_factory=list)
    """Mix only these donors. For these mixtures, a signature built from the same dataset leaves them out."""
    donor_column: str = "donor"
    """The column of the sample sheet that names the donors."""

    def design(self, **changes: object) -> MixingOptions:
        return MixingOptions.model_validate(
            {name: getattr(self, name) for name in MixingOptions.model_fields} | changes
        )


class DatasetEntry(PluginPart, PluginDataset, Treatment, TableOptions):
    """A table of samples. Give one of `path`, `cptac`, `cohort`, `simulate`, `joint` and `function`."""

    path: Path | None = None
    """A file in any supported format, relative to the spec."""
    cptac: Annotated[str, declared("CPTAC cohort", lambda scope: CPTAC_COHORTS)] | None = None
    """A CPTAC cohort, such as `luad`; needs `assay` and the `cptac` extra."""
    cohort: Annotated[str, declared("cohort", lambda scope: list(COHORTS))] | None = None
    """A published cohort: `newman`, `sdy420`, `ucec-protein` or `ucec-rna` (with a truth), or `linsley` (sorted)."""
    simulate: Mixing | None = None
    """Simulated mixtures, which bring their own truth."""
    joint: (
        Annotated[list[Annotated[str, declared("dataset", lambda scope: scope.single)]], Field(min_length=2)] | None
    ) = None
    """Other datasets of the same samples, for methods that fit several omics at once."""
    truth: Path | None = None
    """Measured composition: cell types in rows, samples in columns."""
    truth_unit: Unit | None = None
    """What `truth` is a part of. By default cells, or what the label beside a file that decomix wrote says."""
    source: str = "bcm"
    """The CPTAC pipeline."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str | Path) else data

    @classmethod
    def further_problems(cls, data: dict[str, Any], scope: Scope | None) -> list[tuple[Place, str]]:
        problems = one_of(data, ("path", "cptac", "cohort", "simulate", "joint", "function"))
        if data.get("cptac") and data.get("assay") not in ("rna", "protein"):
            problems.append((("cptac",), "a CPTAC dataset needs `assay: protein` or `assay: rna`"))
        elif "source" in data and not data.get("cptac"):
            problems.append((("source",), "this goes with `cptac`"))
        elif "source" in data and data["source"] not in (known := list(CPTAC_SOURCES[data["assay"]])):
            problems.append((("source",), unknown_name("source", str(data["source"]), known)))
        if data.get("format") and str(data["format"]).lower() not in format_names():
            problems.append((("format",), unknown_name("format", str(data["format"]), format_names())))
        sides = {key: each_table(data.get(key)) for key in cls.side_tables()}
        if frames := [
            key for key, given in sides.items() if not all(isinstance(each, str | PathLike) for each in given)
        ]:
            problems += [((key,), "a spec takes the path of a file here") for key in frames]
        elif data.get("joint"):
            own = [
                key
                for key, value in data.items()
                if key in cls.model_fields and key not in ("joint", "truth", "truth_unit") and value
            ]
            problems += [((key,), "set this on the joint dataset's members") for key in own]
        return problems
