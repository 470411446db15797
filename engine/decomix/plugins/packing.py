"""Finds a plug-in's files, checks and hashes them, and packs them to travel with its jobs. It runs no user's code."""

import ast
import hashlib
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

from decomix.errors import unknown_name
from decomix.files import file_hash
from decomix.plugins.model import PluginDataset, PluginError, PluginKeys, PluginMethod, PluginMetric
from decomix.registry import Registry

_CODE = (".py", ".so", ".pyd")
_R_SCRIPT = re.compile(r"""["']([^"'\n]+\.[Rr])["']""")
Entry = TypeVar("Entry", bound=PluginKeys, covariant=True)

PLACEHOLDER = re.compile(r"\{(\w+)\}")
PLACEHOLDERS = ("expression", "signature", "output", "folder", "spec_dir", "seed", "threads")
# The names in a command's working folder, which no file of the user's may take.
EXCHANGED = {"expression": "expression.tsv", "signature": "signature.tsv", "output": "deconvoluted.tsv"}
# A larger file is used where it is, so a cluster's workers must be able to see it.
_LARGEST_PACKED = 8_000_000


@dataclass(frozen=True)
class Location:
    # The folder from which `module` is imported.
    root: Path
    module: str
    file: Path
    function: str
    # Found on Python's path, not beside the spec.
    installed: bool = False


def _locate(reference: str, base: Path) -> Location:
    """`file.py:function` or `module:function`; a module beside the spec comes before an installed one."""
    module, _, function = reference.rpartition(":")
    if module.endswith(".py"):
        file = base / Path(module.replace("\\", "/")).expanduser()
        if not file.is_file():
            raise PluginError(f"no such file: {file}")
        return Location(file.parent, file.stem, file, function)
    if local := _module_file(base, module):
        return Location(base, module, local, function)
    for root in _installed_roots(module.partition(".")[0]):
        if found := _module_file(root, module):
            return Location(root, module, found, function, installed=True)
    raise PluginError(f"no module {module!r} is installed, or in {base}")


def _installed_roots(package: str) -> list[Path]:
    # Only a dotted name would make `find_spec` import anything.
    spec = None if package == "__main__" else find_spec(package)
    if spec is None:
        return []
    return [Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]]


def _module_file(root: Path, module: str) -> Path | None:
    path = root.joinpath(*module.split("."))
    candidates = [path / "__init__.py", path.with_name(f"{path.name}.py"), *path.parent.glob(f"{path.name}.*")]
    return next((file for file in candidates if file.suffix in _CODE and file.is_file()), None)


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), str(file))
    except SyntaxError as error:
        raise PluginError(f"{file}:{error.lineno or 1}: not valid Python: {error.msg}") from None


def _require_function(location: Location) -> None:
    """Refuse a name that the file cannot be defining."""
    if location.file.suffix != ".py":
        return
    defined = []
    bound = set()
    for node in ast.walk(_parsed(location.file)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.append(node.name)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    if {location.function, "*", "__getattr__"}.isdisjoint({*defined, *bound}):
        raise PluginError(f"{location.file}: {unknown_name('function', location.function, defined)}")


def _source_files(location: Location) -> set[Path]:
    """The function's file or whole package; beside the spec, also all that it imports from there."""
    package = location.root / location.module.partition(".")[0]
    own = {location.file} if location.file.parent == location.root else _code_under(package)
    return own if location.installed else _with_local_imports(own, location.root)


def _may_be_outdated(location: Location) -> bool:
    """An installed module that this process holds, but whose files have changed since the process began."""
    if not location.installed or location.module.partition(".")[0] not in sys.modules:
        return False
    import psutil

    began = psutil.Process().create_time()
    return any(file.stat().st_mtime > began for file in _source_files(location))


def _code_under(folder: Path) -> set[Path]:
    return {file for file in folder.rglob("*") if file.suffix in _CODE and file.is_file()}


def _with_local_imports(files: set[Path], root: Path) -> set[Path]:
    """The files, and every module or package in `root` that they import, directly or not."""
    found = set(files)
    waiting = list(files)
    seen: set[str] = set()
    while waiting:
        for name in _imported(waiting.pop()) - seen:
            seen.add(name)
            single = _module_file(root, name)
            new = (_code_under(root / name) | ({single} if single else set())) - found
            found |= new
            waiting += new
    return found


def _imported(file: Path) -> set[str]:
    try:
        nodes = list(ast.walk(_parsed(file))) if file.suffix == ".py" else []
    except PluginError:  # Python will say so itself, if the file is ever imported.
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def _with_sourced(script: Path, base: Path) -> set[Path]:
    """An R script, and every other whose name it holds as a string, directly or not."""
    found = {script}
    waiting = [script]
    while waiting:
        file = waiting.pop()
        names = _R_SCRIPT.findall(file.read_text("utf-8", errors="replace"))
        named = (folder / os.path.expanduser(name) for name in names for folder in (base, file.parent))  # noqa: PTH111
        new = {each.resolve() if ".." in each.parts else each for each in named if _is_file(each)} - found
        found |= new
        waiting += new
    return found


@dataclass(frozen=True)
class Plugin(Generic[Entry]):
    """All that a worker needs to run a plug-in."""

    name: str
    entry: Entry
    options: Mapping[str, Any]
    base: Path
    location: Location | None
    # By path within `folder`.
    files: Mapping[str, bytes] = field(repr=False)
    # Stands for all the rest in a job's key.
    fingerprint: str

    @property
    def folder(self) -> Path:
        return _folder(self.location, self.base)

    def unpack(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o700)


def _folder(location: Location | None, base: Path) -> Path:
    return base if location is None or location.installed else location.root


def problems(entry: PluginKeys, base: Path, options: Mapping[str, Any] | None = None) -> list[tuple[str, str]]:
    """What is wrong with an entry, each with the key at fault."""
    found = [("files", f"no such file: {base / name}") for name in entry.files or () if not _is_file(base / name)]
    if entry.function:
        try:
            _require_function(_locate(entry.function, base))
        except PluginError as error:
            found.append(("function", str(error)))
    if isinstance(entry, PluginMethod) and entry.command:
        return found + _command_problems(entry, entry.command, base, options or {})
    if isinstance(entry, PluginMethod) and entry.timeout != PluginMethod.model_fields["timeout"].default:
        found.append(("timeout", "only a `command` can be timed out"))
    return found


def _command_problems(
    entry: PluginMethod, command: list[str], base: Path, options: Mapping[str, Any]
) -> list[tuple[str, str]]:
    found = []
    if entry.needs.joint or entry.needs.gene_tables:
        found.append(("needs", "a command is given one table and one signature: no `joint` or `gene_tables`"))
    used = {name for argument in command for name in PLACEHOLDER.findall(argument)}
    for name in sorted(used - {*PLACEHOLDERS, *options}):
        # Other words in braces may belong to the program's own language.
        for meant in get_close_matches(name, [*PLACEHOLDERS, *options], n=1, cutoff=0.8):
            found.append(("command", f"unknown placeholder {{{name}}}; did you mean {{{meant}}}?"))
    for name, value in options.items():
        if name in PLACEHOLDERS:
            found.append((name, f"decomix fills in {{{name}}} itself; give this option another name"))
        elif name not in used:
            found.append((name, f"unknown key; as an option, it must appear in the command as {{{name}}}"))
        elif not isinstance(value, str | int | float):
            found.append((name, "an option of a command is one word or number"))
    if not (_is_file(_named(command[0], base)) or shutil.which(command[0])):
        found.append(("command", f"no program {command[0]!r} on the PATH, or in {base}"))
    for argument in command[1:]:
        if re.fullmatch(r"(\{spec_dir\}/|(\.\.?/)*)[\w.-]+\.(py|r|jl|pl|sh)", argument, re.IGNORECASE):
            # A container may hold scripts of its own.
            contained = Path(command[0]).stem in ("docker", "podman", "apptainer", "singularity")
            if not contained and not _is_file(_named(argument, base)):
                found.append(("command", f"no such file: {_named(argument, base)}"))
    return found


def _named(argument: str, base: Path) -> Path:
    return base / argument.replace("{spec_dir}", str(base))


def _is_file(path: Path) -> bool:
    # Unlike `Path.is_file`, it takes an argument that is too long to be a name.
    return os.path.isfile(path)  # noqa: PTH113


def files_named(words: Iterable[object], base: Path) -> dict[str, Path]:
    """Those arguments, or their parts after an equals sign, that name a file from the spec's folder."""
    parts = {part for word in words if isinstance(word, str) for part in (word, word.partition("=")[2])}
    named = {part: _named(part, base) for part in parts if Path(part).name not in EXCHANGED.values()}
    return {part: file for part, file in named.items() if _is_file(file)}


def pack(name: str, entry: PluginKeys, base: Path, options: Mapping[str, Any] | None = None) -> Plugin[Any]:
    """`entry` may be a spec's whole entry; only the keys of the plug-in are kept."""
    options = dict(options or {})
    base = base.resolve()
    kind = next(kind for kind in (PluginMethod, PluginMetric, PluginDataset) if isinstance(entry, kind))
    keys: Any = kind.model_construct(**{key: getattr(entry, key) for key in kind.model_fields})
    command = getattr(keys, "command", None) or []
    location = _locate(entry.function, base) if entry.function else None
    words = [*command, *options.values(), *getattr(keys, "arguments", {}).values()]
    files = {base / listed for listed in entry.files or ()} | set(files_named(words, base).values())
    for script in [file for file in files if command and file.suffix == ".py"]:
        files |= _with_local_imports({script}, script.parent)
    for script in [file for file in files if file.suffix.lower() == ".r"]:
        files |= _with_sourced(script, base)
    if location is not None:
        files |= _source_files(location)
    folder = _folder(location, base)
    # An installed package or program is on the workers already.
    packed = {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in files
        if file.is_relative_to(folder) and ".." not in file.relative_to(folder).parts
        if file.stat().st_size <= _LARGEST_PACKED
        and not (location and location.installed and file.is_relative_to(location.root))
    }
    if command and (program := shutil.which(command[0])):
        files.add(Path(program))
    identity = [name, keys.model_dump(mode="json"), options, _hashes(files)]
    # Where nothing says what a loader reads, nothing can say that its table is unchanged.
    if (kind is PluginDataset and entry.files is None) or (location is not None and _may_be_outdated(location)):
        identity.append(uuid.uuid4().hex)
    return Plugin(name, keys, options, base, location, packed, _digest(identity))


def registered_fingerprint(registry: Registry[Any], name: str) -> str | None:
    """For the key of a job that uses a registered method, metric or cohort; None for those of decomix itself."""
    if registry.is_built_in(name):
        return None
    if module := registry.entry_point_module(name):
        location = _locate(f"{module}:{name}", Path(os.devnull))
        if not _may_be_outdated(location):
            return _digest(_hashes(_source_files(location)))
    # No file says what this process would run, so no earlier result can stand in for it.
    return uuid.uuid4().hex


def _hashes(files: Iterable[Path]) -> list[tuple[str, str]]:
    """By name and content, so that moving the spec's folder keeps its results."""
    return sorted((file.name, file_hash(file)) for file in files)


def _digest(identity: object) -> str:
    return hashlib.blake2b(json.dumps(identity, sort_keys=True, default=repr).encode(), digest_size=16).hexdigest()
