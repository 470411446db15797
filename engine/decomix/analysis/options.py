"""The options of a design, which an analysis's function, `analyze` and its study in a spec share."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from decomix.data.annotations import Variable, variable
from decomix.estimates import Estimates


def names_of(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


# One name stands for a list, and none counts twice.
Columns = Annotated[
    list[str],
    BeforeValidator(lambda given: [] if given is None else [given] if isinstance(given, str | int) else given),
    AfterValidator(names_of),
]


class BaseOptions(BaseModel):
    """An analysis's options."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    def keys_of(self, model: type["BaseOptions"]) -> dict[str, Any]:
        """Of a model that has more, the keywords of one analysis."""
        return {name: getattr(self, name) for name in model.model_fields}


class SheetOptions(BaseOptions):
    """Which samples belong together, and what else is allowed for."""

    patient: str | None = Field(
        default=None, description="The annotation with the unit of replication; by default one such as `patient`."
    )
    adjust: Columns = Field(default_factory=list, description="Annotations to allow for.")
    ignore: Columns = Field(
        default_factory=list, description="Annotations of patients, batches, plexes or tissues not to be allowed for."
    )
    categorical: Columns = Field(default_factory=list, description="Annotations whose numbers name groups.")
    continuous: Columns = Field(default_factory=list, description="Annotations whose numbers are measurements.")

    def read(self, estimates: Estimates, name: str, baseline: str | None = None) -> Variable:
        return variable(estimates, name, self.categorical, baseline, self.continuous)


class DesignOptions(SheetOptions):
    """What a test allows for."""

    paired_by: str | None = Field(
        default=None, description="The annotation of the patients, where only differences within them are to count."
    )

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if self.patient and self.paired_by and self.patient != self.paired_by:
            raise ValueError("`paired_by` names the patients too, so give either it or `patient`")
        return self


class ComparisonOptions(DesignOptions):
    """How groups are compared."""

    baseline: str | None = Field(
        default=None,
        description="The group to compare with; by default one with a name such as `placebo`, or else the first.",
    )
    design: str | None = Field(default=None, description="A formula as in R, such as `~ group * day + batch`.")
    test: str | None = Field(
        default=None, description="The term of the formula that is tested, such as `group:day`; by default `by`."
    )

    @model_validator(mode="after")
    def _term_of_a_formula(self) -> Self:
        if self.test and not self.design:
            raise ValueError("`test` names a term of a formula, so it needs `design` (--design)")
        return self


class GroupOptions(ComparisonOptions):
    """Which groups are compared."""

    by: str | None = Field(
        default=None, description="The annotation that gives the groups. It may also be a measurement."
    )

    @model_validator(mode="after")
    def _something_compared(self) -> Self:
        if not (self.by or self.design):
            raise ValueError("give `by`, the annotation with the groups, or `design` and `test`")
        return self
