"""Files: their hashes, safe names, and the one way in which they are written, so that nothing is lost or mixed up."""

import errno
import hashlib
import json
import os
import platform
import re
import shutil
import stat
import sys
import time
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from decomix.errors import InputError, listing

_SCRATCH = re.compile(r"\.decomix-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{12,32}\.part")
# Whether a process on another machine is still writing cannot be asked, but none writes for this long.
_ABANDONED_SECONDS = 24 * 3600
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
_LONGEST_STEM = 150
_LOCK = ".decomix.lock"
# Windows' "access denied" and "sharing violation", by which it refuses to rename a file that is open.
_IN_USE = (5, 32)
_PAUSES_IN_USE = (0.05, 0.1, 0.25, 0.5, 1.0)
# On Windows, a file that is moved out of a private folder would stay private.
_STAGE_MODE = 0o777 if sys.platform == "win32" else 0o700


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashes(folder: Path, known: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """Of every file under a folder, by name. Those in `known` are not read again."""
    given = dict(known)
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != _LOCK)
    names = (path.relative_to(folder).as_posix() for path in files)
    return {name: given.get(name) or file_hash(folder / name) for name in names}


def portable_names(labels: Iterable[str]) -> list[str]:
    """A stem for each label that is safe, and distinct from the others, on every file system."""
    names: dict[str, str] = {}
    for label in labels:
        stem = re.sub(r"[^\w.]+", "-", label, flags=re.ASCII).strip("-.")[:_LONGEST_STEM] or "unnamed"
        stem = _WINDOWS_DEVICE.sub(r"\1_", stem)
        name = stem
        copy = 1
        while name.lower() in names:
            copy += 1
            name = f"{stem}-{copy}"
        names[name.lower()] = name
    return list(names.values())


def refuse_overwrite(outputs: Iterable[str | os.PathLike[str]], inputs: Iterable[object] = ()) -> None:
    """Refuse outputs that are inputs, under any name or link, or read-only. Inputs that are no files are ignored."""
    sources = list(inputs)
    for output in map(Path, outputs):
        # Renaming a file over it would succeed, which is not what its owner meant.
        if output.is_file() and not (output.stat().st_mode & stat.S_IWUSR and os.access(output, os.W_OK)):
            raise InputError(f"{output}: it is read-only; make it writable, or choose another output")
        if source := _same_file(output, sources):
            raise InputError(f"{output}: writing it would overwrite the input {source}; choose another output")


def refuse_file_as_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: the output must be a folder, and this is a file")


@contextmanager
def as_input_errors(output: str | os.PathLike[str]) -> Iterator[None]:
    """What the system refuses, as an error that names the user's output and not a scratch file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{output}: cannot be written: {error.strerror or error}") from error


def _same_file(path: Path, sources: Iterable[object]) -> Path | None:
    for source in sources:
        with suppress(OSError, ValueError):
            if isinstance(source, str | os.PathLike) and path.resolve().samefile(source):
                return Path(source)
    return None


@contextmanager
def replacing(path: Path, *, sweep: bool = True) -> Iterator[Path]:
    """A scratch path that becomes `path` only if the block succeeds. It keeps its permissions.

    Whoever writes many files into one folder calls `remove_leftovers` once, and passes `sweep=False`.
    """
    target = path.resolve()
    model = _status(target)
    scratch = _scratch_path(target.parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if sweep:
            remove_leftovers(target.parent)
        if model:
            scratch.touch(0o600)
        yield scratch
        _copy_permissions(model, scratch)
        _rename(scratch, target)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def staged(
    folder: Path,
    command: str,
    *,
    last: Sequence[str] = (),
    inputs: Iterable[object] = (),
    free: Collection[str] = (),
    earlier: Mapping[str, str] | None = None,
) -> Iterator[Path]:
    """A scratch folder whose files replace the command's earlier ones in `folder`, if the block succeeds.

    A hidden record lists them; `earlier` stands in for it where it is missing. See `move_in` for the rest.
    """
    record = folder_record(folder, command)
    with staging(folder) as stage:
        yield stage
        (stage / record.name).write_text(json.dumps(list(hashes(stage).items())), encoding="utf-8")
        with locked(folder):
            if earlier and not record.exists():
                with replacing(record) as scratch:
                    scratch.write_text(json.dumps(list(earlier.items())), encoding="utf-8")
            move_in(stage, record, last=last, inputs=inputs, free=[*free, record.name])


def folder_record(folder: Path, command: str) -> Path:
    return folder / f".decomix-{command}.json"


def recorded_files(record: Path) -> list[tuple[str, str]]:
    """Names with their hashes, from a bare list of them or from the `files` of a table's label."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        content = json.loads(record.read_bytes())
        pairs = content["files"].items() if isinstance(content, dict) else content
        return [(str(name), str(digest)) for name, digest in pairs]
    return []


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A private scratch folder inside `folder`, for files that `move_in` then moves all together."""
    stage = _scratch_path(folder)
    with as_input_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        remove_leftovers(folder)
        stage.mkdir(_STAGE_MODE)
    try:
        yield stage
    except InputError as error:
        error.args = (str(error).replace(str(stage), str(folder)),)
        raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits for other writers to leave the folder. The system frees the lock of a process that dies."""
    with ExitStack() as stack:
        if not _lock_directory(folder, stack):
            from filelock import FileLock

            with suppress(NotImplementedError, PermissionError):  # Some clusters' file systems have no locks at all.
                stack.enter_context(FileLock(folder / _LOCK))
        yield


def _lock_directory(folder: Path, stack: ExitStack) -> bool:
    """This leaves no lock file behind, but Windows and some network file systems cannot do it."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return True
    return False


def move_in(
    stage: Path,
    record: Path,
    *,
    last: Sequence[str],
    inputs: Iterable[object],
    free: Collection[str],
    like: Path | None = None,
) -> None:
    """Replace the files that `record` lists by those in `stage`, which has a new record. The caller holds the lock.

    Every old file leaves before a new one arrives, so a kill leaves part of one result and never parts of two. The
    record is the first to arrive and the last to leave, so the next run knows those files for its own. An error or
    Ctrl-C puts the old files back.

    Args:
        stage: From `staging`.
        record: In the folder to be written.
        last: The files that say that a result is whole. They leave first, and arrive last.
        inputs: Never replaced or removed.
        free: Replaced whatever they hold. Any other file is replaced or removed only if it is as decomix wrote it.
        like: New files get its permissions.
    """
    folder = record.parent
    sources = list(inputs)
    new = hashes(stage, recorded_files(stage / record.name))
    old = recorded_files(record)
    refuse_overwrite([folder / name for name in new], sources)
    _refuse_foreign(folder, new, {digest for _, digest in old}, free)
    outdated = {name for name, digest in old if name not in new and _is_unchanged(folder, name, digest)}
    # Where letter case does not count, an old name and a new one may be one file.
    spared = [*sources, *(folder / name for name in new)]
    places = {name: folder / name for name in sorted(outdated) if not _same_file(folder / name, spared)}
    places |= {name: (folder / name).resolve() for name in new}
    middle = [name for name in places if name not in (record.name, *last)]
    order = [name for name in (record.name, *middle, *last) if name in places]
    for name in new:
        with as_input_errors(places[name]):
            _copy_permissions(_status(places[name]) or _status(like), stage / name)
            places[name].parent.mkdir(parents=True, exist_ok=True)

    withdrawn = _scratch_path(stage)
    withdrawn.mkdir()
    moves = [(places[name], withdrawn / str(number)) for number, name in enumerate(reversed(order))]
    moves = [(source, target) for source, target in moves if source.is_file()]
    moves += [(stage / name, places[name]) for name in order if name in new]
    with ExitStack() as undoing:
        for source, target in moves:
            undoing.callback(_move_back, source, target)
            with as_input_errors(target if source.is_relative_to(stage) else source):
                _move(source, target)
        undoing.pop_all()


def _refuse_foreign(folder: Path, new: Mapping[str, str], ours: Collection[str], free: Collection[str]) -> None:
    foreign = []
    for name, digest in new.items():
        path = folder / name
        if os.path.lexists(path) and not (path.is_file() and (name in free or file_hash(path) in (digest, *ours))):
            foreign.append(name)
    if foreign:
        raise InputError(
            f"{folder}: {listing(foreign)} would be replaced, but decomix did not write what is there now; "
            "move it away, or choose another output"
        )


def _is_unchanged(folder: Path, name: str, digest: str) -> bool:
    path = folder / name
    return path.resolve().is_relative_to(folder.resolve()) and path.is_file() and file_hash(path) == digest


def _rename(source: Path, target: Path) -> None:
    """On Windows, a virus scanner holds a new file for a moment, and Excel holds one for as long as it shows it."""
    for pause in (*_PAUSES_IN_USE, None):
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if pause is None:
                held = target if target.exists() else source
                raise InputError(f"{held}: it is open in another program, or protected; close it") from error
            time.sleep(pause)


def _move(source: Path, target: Path) -> None:
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A link leads to another file system.
        with replacing(target) as scratch:
            shutil.copy2(source, scratch)
        source.unlink()


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        _move(target, source)


def _status(path: Path | None) -> os.stat_result | None:
    return path.stat() if path and path.is_file() else None


def _copy_permissions(model: os.stat_result | None, path: Path) -> None:
    if model:
        if sys.platform != "win32":
            with suppress(OSError):  # We may not be of its group.
                os.chown(path, -1, model.st_gid)
        path.chmod(stat.S_IMODE(model.st_mode))


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files and folders of processes that were killed. Those of living ones stay."""
    with suppress(OSError):
        for path in list(folder.glob(".decomix-*.part")):
            with suppress(OSError):
                if not _is_abandoned(path):
                    continue
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()


def _scratch_path(folder: Path) -> Path:
    """Its name says who is writing it. It is short, since they nest, and Windows ends a path at 260 characters."""
    return folder / f".decomix-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}.part"


def _is_abandoned(scratch: Path) -> bool:
    writer = _SCRATCH.fullmatch(scratch.name)
    if writer is None:
        return False
    if writer["machine"] != _machine():
        return time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS
    process = int(writer["process"])
    if process == os.getpid():
        return False
    import psutil

    try:
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return not psutil.pid_exists(process)


@cache
def _machine() -> str:
    """Within it, a process number means one process. A container may have the host's name, but numbers of its own."""
    namespace = Path("/proc/self/ns/pid")
    numbering = namespace.stat().st_ino if namespace.exists() else 0
    return f"{zlib.crc32(f'{platform.node()} {numbering}'.encode()):08x}"
