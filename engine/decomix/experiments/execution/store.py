"""Results on disk, one file a job key. An entry is either whole or absent."""

import io
import pickle
import struct
import threading
import zlib
from collections import OrderedDict
from dataclasses import is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from decomix.files import remove_leftovers, replacing

MEMORY_BUDGET = 256 * 2**20
PROTOCOL = 5
# Whether the job was skipped, and the payload's length and CRC-32.
_HEADER = struct.Struct("<?QI")
_PLAIN_TYPES = {
    ("decomix.benchmark.competitors", "Entry"),
    ("decomix.model.notes", "Note"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("polars.dataframe.frame", "DataFrame"),
    ("polars.series.series", "Series"),
}


class _DataOnly(pickle.Unpickler):
    """Builds arrays, frames and our own dataclasses, so that somebody else's store cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _PLAIN_TYPES:
            return super().find_class(module, name)
        if module.startswith("decomix.") and "__main__" not in module and name.isidentifier():
            found = super().find_class(module, name)
            if is_dataclass(found) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a type that results hold")


class _WithoutCaches(pickle.Pickler):
    """What a dataclass has computed from its fields may be of any type, and can be computed again."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        state = getattr(value, "__dict__", {}) if is_dataclass(kind) else {}
        kept = {
            name: each for name, each in state.items() if not isinstance(getattr(kind, name, None), cached_property)
        }
        return (*value.__reduce_ex__(PROTOCOL)[:2], kept) if len(kept) < len(state) else NotImplemented


def encode(value: Any) -> bytes:
    stream = io.BytesIO()
    _WithoutCaches(stream, PROTOCOL).dump(value)
    return stream.getvalue()


def decode(payload: bytes) -> Any:
    return _DataOnly(io.BytesIO(payload)).load()


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        remove_leftovers(folder)
        self._folder = folder

    def read(self, key: str) -> tuple[bool, bytes] | None:
        """Whether the job was skipped, and its payload; None if the entry is absent or damaged."""
        try:
            with (self._folder / key).open("rb") as file:
                skipped, length, checksum = _HEADER.unpack(file.read(_HEADER.size))
                payload = file.read()
        except (OSError, struct.error):
            return None
        return (skipped, payload) if (len(payload), zlib.crc32(payload, skipped)) == (length, checksum) else None

    def write(self, key: str, skipped: bool, payload: bytes) -> None:
        # No fsync: an entry torn by a power cut fails its checksum, and is computed again.
        path = self._folder / key
        try:
            if path.is_symlink():  # In a shared store, it could lead to any file of the user's.
                path.unlink()
            with replacing(path, sweep=False) as scratch, scratch.open("wb") as file:
                file.write(_HEADER.pack(skipped, len(payload), zlib.crc32(payload, skipped)))
                file.write(payload)
        except OSError as error:
            raise OSError(f"{self._folder}: cannot store a result: {error.strerror}; finished jobs are kept") from error


class ResultsCache:
    """Results for the jobs that need them: from memory while there is room, else from the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._size = 0
        self._budget = MEMORY_BUDGET
        self._unstored: dict[str, Any] = {}
        self._lock = threading.Lock()

    def put(self, key: str, value: Any, *, store: bool) -> None:
        if not store:
            self._unstored[key] = value
            return
        payload = encode(value)
        self._store.write(key, False, payload)
        self._remember(key, value, len(payload))

    def get(self, key: str, keep: bool = True) -> Any:
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return self._recent[key][0]
        if key in self._unstored:
            return self._unstored[key]
        entry = self._store.read(key)
        if entry is None:
            raise OSError("a stored result was removed or damaged during the run; run again to compute it anew")
        value = decode(entry[1])
        if keep:
            self._remember(key, value, len(entry[1]))
        return value

    def forget(self, key: str) -> None:
        with self._lock:
            self._size -= self._recent.pop(key, (None, 0))[1]

    def _remember(self, key: str, value: Any, size: int) -> None:
        with self._lock:
            if key not in self._recent:
                self._recent[key] = (value, size)
                self._size += size
            # The budget grows for a large table, which would otherwise be read back for every job.
            self._budget = max(self._budget, size + MEMORY_BUDGET // 2)
            while self._size > self._budget:
                self._size -= self._recent.popitem(last=False)[1][1]
