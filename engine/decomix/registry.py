"""Named things (methods, metrics, readers, studies) that are each one file and one registration."""

import importlib
import pkgutil
import threading
from collections.abc import Iterator
from typing import Generic, TypeVar

from decomix.errors import InputError, unknown_name

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    """Filled on first use, by importing every module of `package`."""

    def __init__(self, what: str, package: str) -> None:
        self.what = what
        self._package = package
        self._entries: dict[str, Entry] = {}
        self._lock = threading.RLock()
        self._discovered = False

    def add(self, name: str, entry: Entry) -> None:
        self._entries[name] = entry

    def _all(self) -> dict[str, Entry]:
        with self._lock:
            if not self._discovered:
                self._discovered = True
                package = importlib.import_module(self._package)
                for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
                    importlib.import_module(f"{self._package}.{module.name}")
        return self._entries

    def __getitem__(self, name: str) -> Entry:
        if name not in self._all():
            raise InputError(unknown_name(self.what, name, self))
        return self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._all()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))
