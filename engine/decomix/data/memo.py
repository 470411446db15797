"""Remembering work that depends only on names: a table is usually deconvolved several times, and panels recur."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import polars as pl

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_KEPT = 6
# Longer lists are whole reports, which are read once and are not worth their memory.
_LONGEST = 200_000

_memories: list[list[Any]] = []


def forget() -> None:
    """Start afresh, as a benchmark of a first reading must."""
    for recent in _memories:
        recent.clear()


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if isinstance(one, pl.Series):
        return isinstance(other, pl.Series) and len(one) == len(other) and one.equals(other, check_dtypes=True)
    return type(one) is type(other) and bool(one == other)


def remembered(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Like `lru_cache`, for a pure function of series and lists. Neither they nor the result may be changed later."""
    recent: list[tuple[tuple[Any, ...], Result]] = []
    _memories.append(recent)

    @functools.wraps(function)
    def recall(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if keywords or len(arguments[0]) > _LONGEST:  # type: ignore[arg-type]
            return function(*arguments, **keywords)
        for earlier, result in recent.copy():
            if all(map(_same, earlier, arguments)):
                return result
        result = function(*arguments, **keywords)
        recent[:] = [(arguments, result), *recent[: _KEPT - 1]]
        return result

    return recall
