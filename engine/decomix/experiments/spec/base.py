"""What all parts of a spec share: names and files are checked along with the structure, so one pass finds all."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from decomix.data.cells.tenx import matrix_file
from decomix.errors import InputError, unknown_name
from decomix.experiments.spec.document import Place
from decomix.experiments.spec.spelling import tidied
from decomix.model.validation import explained


@dataclass(frozen=True)
class Scope:
    """The folder that paths are relative to, and the names that the spec declares."""

    folder: Path
    datasets: Collection[str]
    # The datasets that are not joint; and of those, the ones that are not simulated.
    single: Collection[str]
    measured: Collection[str]
    signatures: Collection[str]
    methods: Collection[str]
    metrics: Collection[str]
    studies: Collection[str]


def scope_of(info: ValidationInfo) -> Scope | None:
    """None while a model is built in Python; planning validates it again, in scope."""
    return info.context if isinstance(info.context, Scope) else None


def failure(problems: Iterable[tuple[Place, str]]) -> ValidationError:
    details = [
        InitErrorDetails(type=PydanticCustomError("spec", "{text}", {"text": message}), loc=place, input=None)
        for place, message in problems
    ]
    return ValidationError.from_exception_data("spec", details)


class Part(BaseModel):
    """A mapping in a spec."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Turn a short form into the mapping that it stands for."""
        return data

    @classmethod
    def further_problems(cls, data: dict[str, Any], scope: Scope | None) -> list[tuple[Place, str]]:
        """Checks across keys, made on the raw mapping so that they run even where a key is wrong."""
        return []

    @model_validator(mode="wrap")
    @classmethod
    def _all_problems(cls, data: Any, handler: Callable[[Any], Self], info: ValidationInfo) -> Self:
        data = cls.expand(data)
        data = tidied(data, cls) if isinstance(data, dict) else data
        problems = cls.further_problems(data, scope_of(info)) if isinstance(data, dict) else []
        try:
            part = handler(data)
        except ValidationError as error:
            raise failure(explained(error.errors(), cls) + problems) from None
        if problems:
            raise failure(problems)
        return part

    @field_validator("*")
    @classmethod
    def _find_file(cls, value: Any, info: ValidationInfo) -> Any:
        scope = scope_of(info)
        if scope is None:
            return value
        if isinstance(value, tuple) and all(isinstance(each, Path) for each in value):
            return tuple(existing_file(each, scope.folder) for each in value)
        return existing_file(value, scope.folder) if isinstance(value, Path) else value


def existing_file(path: Path, folder: Path) -> Path:
    found = folder / path.expanduser()
    # A spec written on Windows has backslashes.
    if not found.is_file() and (forward := folder / str(path).replace("\\", "/")).is_file():
        found = forward
    # A folder of single cells stands for its matrix.
    with suppress(InputError):
        found = matrix_file(found)
    if not found.is_file():
        raise ValueError(f"no such file: {found}")
    return found.parent.resolve() / found.name


def declared(what: str, names: Callable[[Scope], Collection[str]]) -> AfterValidator:
    def check(name: str, info: ValidationInfo) -> str:
        scope = scope_of(info)
        if scope is None or name in (known := names(scope)):
            return name
        if len(alike := {other for other in known if other.lower() == name.lower()}) != 1:
            raise ValueError(unknown_name(what, name, known))
        return alike.pop()

    return AfterValidator(check)


def one_of(data: dict[str, Any], keys: tuple[str, ...], required: bool = True) -> list[tuple[Place, str]]:
    given = [key for key in keys if data.get(key) is not None]
    if len(given) > 1:
        return [((given[1],), f"give only one of: {', '.join(given)}")]
    return [((), f"give one of: {', '.join(keys)}")] if required and not given else []


Name = Annotated[str, StringConstraints(min_length=1, max_length=100)]
DatasetName = Annotated[str, declared("dataset", lambda scope: scope.datasets)]
SignatureName = Annotated[str, declared("signature", lambda scope: scope.signatures)]
MethodName = Annotated[str, declared("method", lambda scope: scope.methods)]
MetricName = Annotated[str, declared("metric", lambda scope: scope.metrics)]
StudyName = Annotated[str, declared("study", lambda scope: scope.studies)]
