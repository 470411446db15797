"""Named things (methods, metrics, readers, studies) that are each one file and one registration."""

import importlib
import pkgutil
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from decomix.errors import InputError, unknown_name

Entry = TypeVar("Entry")


def summary_of(function: Callable[..., Any]) -> str:
    """The first line of its docstring."""
    return (function.__doc__ or "").strip().partition("\n")[0]


class Registry(Generic[Entry]):
    """Filled on first use, by importing the modules of `package`, or only those in `modules`.

    Other packages add to it through the entry-point `group`. Theirs is imported only when it is asked for by name.
    """

    # Whether any registry has imported another package's entry.
    has_loaded_plugin: ClassVar[bool] = False

    def __init__(self, what: str, package: str, group: str | None = None, modules: Sequence[str] = ()) -> None:
        self.what = what
        self._package = package
        self._group = group
        self._listed = modules
        self._entries: dict[str, Entry] = {}
        self._outside: dict[str, Entry] = {}
        self._lock = threading.RLock()
        self._discovered = False

    def add(self, name: str, entry: Entry) -> None:
        self._entries[name] = entry

    def declare(self, function: Callable[..., Any], name: str, entry: Entry) -> None:
        """Register what a decorator made of `function`, which may be a user's, and leave it on `function.declared`."""
        vars(function)["declared"] = entry
        if function.__module__.startswith("decomix."):
            self.add(name, entry)
        elif name in self._all():
            raise InputError(f"decomix has a {self.what} called {name!r}; give yours another name")
        else:
            self._outside[name] = entry

    @cached_property
    def _offered(self) -> dict[str, Any]:
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=self._group)} if self._group else {}

    def _load(self, name: str) -> Entry:
        point = self._offered[name]
        Registry.has_loaded_plugin = True
        try:
            entry: Entry = point.load().declared
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(
                f"the entry point {name} = {point.value} is not a decorated {self.what}: {cause}"
            ) from error
        return entry

    @cached_property
    def _modules(self) -> list[str]:
        folders = getattr(importlib.import_module(self._package), "__path__", [])
        return list(self._listed) or [module.name for module in pkgutil.iter_modules(folders)]

    def _all(self) -> dict[str, Entry]:
        with self._lock:
            if not self._discovered:
                self._discovered = True
                for module in self._modules:
                    importlib.import_module(f"{self._package}.{module}")
        return self._entries

    def _has(self, name: str) -> bool:
        return self.is_built_in(name) or name in self._outside or name in self._offered

    def spelled(self, name: str) -> str:
        """The registered name, for one that may have been written with capitals."""
        return name if self._has(name) or not self._has(name.lower()) else name.lower()

    def __getitem__(self, name: str) -> Entry:
        name = self.spelled(name)
        if self.is_built_in(name):
            return self._entries[name]
        if name not in self:
            raise InputError(unknown_name(self.what, name, self))
        return self._load(name) if name in self._offered else self._outside[name]

    def is_built_in(self, name: str) -> bool:
        # Most entries have a module of their name, which spares a short command the import of all the others.
        if name not in self._entries and name in self._modules:
            importlib.import_module(f"{self._package}.{name}")
        return name in self._entries or name in self._all()

    def entry_point_module(self, name: str) -> str | None:
        return self._offered[name].module if name in self._offered else None

    def __contains__(self, name: str) -> bool:
        return self._has(self.spelled(name))

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._all(), *self._outside, *self._offered}))
