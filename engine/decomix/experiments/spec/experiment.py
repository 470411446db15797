"""The spec as a whole."""

from collections import Counter
from typing import Annotated, Any, Final, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, field_validator

from decomix.errors import unknown_name
from decomix.experiments.spec.base import DatasetName, MethodName, Name, Part, Scope, SignatureName, failure
from decomix.experiments.spec.datasets import DatasetEntry
from decomix.experiments.spec.document import Place
from decomix.experiments.spec.methods import MethodEntry
from decomix.experiments.spec.plugins import MetricEntry
from decomix.experiments.spec.signatures import DEFAULT, SignatureEntry
from decomix.experiments.spec.spelling import tidied
from decomix.model.tree import CellTree
from decomix.registry import Registry

VERSION: Final = 2


class StudyEntry(Part):
    """The keys that every study has."""

    kind: str
    name: Name | None = None
    """Its label in the results; the kind by default."""
    datasets: list[DatasetName] | None = None
    """Only these datasets; by default all but the sorted cells that signatures and mixtures are made from."""
    signatures: list[SignatureName] | None = None
    """These signatures, in place of the spec's."""
    methods: list[MethodName] | None = None
    """Only these methods."""

    @property
    def label(self) -> str:
        return self.name or self.kind


STUDIES: Registry[type[StudyEntry]] = Registry("study kind", "decomix.experiments.studies")


def _study(data: Any, info: ValidationInfo) -> Any:
    data = {"kind": data} if isinstance(data, str) else data
    if not isinstance(data, dict):
        return data
    data = tidied(data, StudyEntry)
    kind = str(data.get("kind", ""))
    if kind not in STUDIES:
        raise failure([(("kind",), unknown_name("study kind", kind, STUDIES))])
    return STUDIES[kind].model_validate(data, context=info.context)


class CellType(Part):
    """An addition to the cell-type tree."""

    parent: str | None = None
    """The type that contains it."""
    synonyms: list[str] = Field(default_factory=list)
    """Other labels for it."""


def labels(entries: Any) -> list[str]:
    """The names in a raw list of signatures, methods, metrics or studies."""
    if not isinstance(entries, list):
        return []
    return [_label(tidied(entry, StudyEntry)) if isinstance(entry, dict) else str(entry) for entry in entries]


def _label(entry: dict[str, Any]) -> str:
    return str(entry.get("name") or str(entry.get("kind")).lower())


class Experiment(Part):
    """Datasets, signatures and methods, and the studies to run over them."""

    version: Literal[1, 2] = VERSION
    """The format. A file or a mapping without it is version 1; the default is for `Experiment` in Python."""
    name: Name = "experiment"
    """The report's title."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Decides every random draw."""
    datasets: dict[Name, DatasetEntry] = Field(default_factory=dict)
    """By name."""
    signatures: list[SignatureEntry] = Field(default_factory=lambda: [SignatureEntry(name=DEFAULT)], min_length=1)
    """By default each method takes its own, or the built-in one of the dataset's assay."""
    methods: list[MethodEntry] = Field(default_factory=lambda: [MethodEntry(name="logmix")], min_length=1)
    """`logmix` by default."""
    studies: list[Annotated[SerializeAsAny[StudyEntry], BeforeValidator(_study)]] = Field(
        default_factory=lambda: [STUDIES["deconvolve"](kind="deconvolve")], min_length=1
    )
    """`deconvolve` by default."""
    metrics: list[MetricEntry] = Field(default_factory=list)
    """Your own metrics."""
    cell_types: dict[str, CellType] = Field(default_factory=dict)
    """Your own cell types and synonyms."""
    figures: list[Literal["svg", "pdf", "png"]] = Field(default_factory=list)
    """Also save every figure in these formats."""
    store: str | None = None
    """A folder of results to share between runs, relative to the spec; by default each run folder has its own."""

    @field_validator("cell_types")
    @classmethod
    def _form_a_tree(cls, cell_types: dict[str, CellType]) -> dict[str, CellType]:
        CellTree({name: dict(entry) for name, entry in cell_types.items()})
        return cell_types

    @classmethod
    def further_problems(cls, data: dict[str, Any], scope: Scope | None) -> list[tuple[Place, str]]:
        problems: list[tuple[Place, str]] = []
        for key in ("signatures", "methods", "metrics", "studies") if scope is not None else ():
            seen: Counter[str] = Counter()
            for index, name in enumerate(labels(data.get(key))):
                seen[name] += 1
                if seen[name] > 1:
                    problems.append(((key, index), f"{name!r} is there twice; give each its own `name`"))
        return problems
