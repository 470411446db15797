"""From files and choices to commands: those that the app runs are those that it shows."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from decomix.app.form import fields

FINDINGS = "findings"
FIGURES = "figures"
SIGNATURES = "signatures"
SHEETS = ("sheet", "sheet2", "sheet3")
EXAMPLE = ["simulate", "tumour", "--realistic", "--assay", "rna", "--samples", "80", "-o", "example"]
_SURVIVAL = ("design.time", "design.end", "design.event")
_NO_FLAGS = (*_SURVIVAL, "figure.ending")


@dataclass
class Choices:
    """The files' names by their cards, and the fields' values by their keys."""

    files: dict[str, str] = field(default_factory=dict)
    values: dict[str, list[str]] = field(default_factory=dict)

    def one(self, key: str) -> str | None:
        return next(iter(self.values.get(key, ())), None)

    def _path(self, card: str) -> str:
        """A name that begins with a dash would be taken for a flag."""
        name = self.files[card]
        return f"./{name}" if name.startswith("-") else name

    def _flags(self, card: str, prefix: str = "") -> list[str]:
        flags = []
        for key, each in fields().items():
            if each.card == card and key not in _NO_FLAGS:
                flag = f"--{prefix}{each.option.replace('_', '-')}"
                for value in self.values.get(key, ()):
                    flags += [flag] if each.control == "switch" else [flag, value]
        return flags

    def reading(self) -> list[str]:
        """The arguments that say what the tables are."""
        arguments = [self._path("table"), *self._flags("table")]
        if "rna" in self.files:
            arguments += ["--rna", self._path("rna"), *self._flags("rna", "rna-")]
        for card in SHEETS:
            if card in self.files:
                arguments += ["--sample-sheet", self._path(card), *self._flags(card)]
        return arguments if "atlas" in self.files else [*arguments, *self._flags("signature")]

    @property
    def built_signature(self) -> str:
        return f"{SIGNATURES}/{PurePath(self.files['atlas']).stem}.json"

    @property
    def ask_for_building(self) -> bool:
        return any(self.one(key) for key in self.values.keys() - {"atlas.scale"} if fields()[key].card == "atlas")

    @property
    def survival_is_partial(self) -> bool:
        """The command knows these columns only by their order, and would take a date of last contact for the event."""
        return any(map(self.one, _SURVIVAL)) and not (self.one("design.time") and self.one("design.event"))

    def building(self) -> list[str]:
        return ["signature", "build", self._path("atlas"), *self._flags("atlas"), "-o", self.built_signature]

    def analysis(self, atlas_is_ready: bool) -> list[str]:
        """An atlas is ready if it is a signature already, and need not be built into one."""
        command = ["analyze", *self.reading()]
        if "atlas" in self.files:
            command += ["--signature", self._path("atlas") if atlas_is_ready else self.built_signature]
        if atlas_is_ready and (scale := self.one("atlas.scale")):
            command += ["--signature-scale", scale]
        if survival := [name for key in _SURVIVAL if (name := self.one(key))]:
            command += ["--survival", ",".join(survival)]
        return [*command, *self._flags("design"), "-o", FINDINGS]

    def figure(self, ending: str) -> list[str]:
        return ["plot", FINDINGS, *self._flags("figure"), "-o", f"{FIGURES}/figure.{ending}"]


def file_name(given: str, card: str, others: Mapping[str, str], platform: str = sys.platform) -> str:
    """The user's own name for a file, so that the command finds it, unless it would be taken for anything else."""
    forbidden = '<>:"/\\|?*' if platform == "win32" else "/"
    name = "".join(each if each.isprintable() and each not in forbidden else "_" for each in given)
    name = name.encode()[-150:].decode(errors="ignore").strip(". ")
    if not PurePath(name).suffix:
        name = f"{name or card}.txt"
    device = platform == "win32" and re.match(r"(con|prn|aux|nul|com\d|lpt\d) *\.", name, re.IGNORECASE)
    name = f"{card}-{name}" if device or name.startswith("~") else name
    taken = {other.casefold() for role, other in others.items() if role != card}
    while name.casefold() in taken:
        name = f"{card}-{name}"
    return name


def written(commands: Iterable[list[str]], platform: str = sys.platform) -> str:
    """For this system's shell, which on Windows is PowerShell."""
    quote = _for_powershell if platform == "win32" else shlex.quote
    return "\n".join(" ".join(["decomix", *map(quote, command)]) for command in commands)


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"-[a-z-]+|[A-Za-z][\w./-]*", word, re.ASCII):
        return word
    # It takes curly quotes for straight ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
