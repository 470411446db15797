"""What belongs to one page in one browser: a folder, the choices and the jobs."""

import secrets
import shutil
import tempfile
import threading
import time
import zipfile
from pathlib import Path
from typing import IO, Any

from decomix.app.commands import EXAMPLE, FIGURES, FINDINGS, SHEETS, SIGNATURES, Choices, file_name, written
from decomix.app.form import Field, fields
from decomix.app.job import Job

CARDS = ("table", "rna", *SHEETS, "atlas")
# An open page asks for its state at least once a minute, unless its computer sleeps.
IDLE_SECONDS = 3600
_EXAMPLE_FILES = {"table": "example/mixtures.tsv", "sheet": "example/samples.tsv"}
_EXAMPLE_VALUES = {"table.assay": ["rna"], "design.by": ["group"], "design.time": ["months"], "design.event": ["died"]}
# The field that names the column whose values are offered.
_OFFERED_BY: dict[str | None, str] = {"groups": "design.by", "events": "design.event"}
# The choices that concern a file, and go with it.
_ABOUT = {"table": ("table", "figure"), "rna": ("rna",), "atlas": ("atlas",)}
_ABOUT |= dict.fromkeys(SHEETS, ("sheet", "design", "figure"))


class Workspace:
    """Whoever calls a method holds the lock."""

    def __init__(self, root: Path) -> None:
        self.name = secrets.token_hex(6)
        self.secret = secrets.token_urlsafe()
        self.folder = root / self.name
        self.folder.mkdir()
        self.lock = threading.Lock()
        self.expires = time.monotonic() + IDLE_SECONDS
        self.choices = Choices()
        # The names that files came with, by their cards, where they could not keep them.
        self.renamed: dict[str, str] = {}
        self.jobs: dict[str, Job] = {}
        # What the findings came from.
        self._ran: list[list[str]] = []

    def result(self, task: str) -> dict[str, Any]:
        """Empty until the job has ended."""
        return (self.jobs[task].result or {}) if task in self.jobs else {}

    def succeeded(self, task: str) -> bool:
        return bool(self.result(task)) and "error" not in self.result(task)

    def stop(self, *tasks: str) -> None:
        for task in tasks:
            if job := self.jobs.pop(task, None):
                job.stop()

    def clear(self) -> None:
        self.stop(*self.jobs)
        self.choices = Choices()
        self.renamed.clear()
        shutil.rmtree(self.folder, ignore_errors=True)

    def remove(self, card: str) -> None:
        self.drop_findings()
        self.stop("atlas" if card == "atlas" else "tables")
        self.renamed.pop(card, None)
        if card == "atlas":
            shutil.rmtree(self.folder / SIGNATURES, ignore_errors=True)
        if name := self.choices.files.pop(card, None):
            (self.folder / name).unlink(missing_ok=True)
            kept = {key: value for key, value in self.choices.values.items() if fields()[key].card not in _ABOUT[card]}
            self.choices.values = kept

    def add(self, card: str, given_name: str, content: IO[bytes]) -> None:
        self.remove(card)
        if card == "table" and self.choices.files.get("sheet") == _EXAMPLE_FILES["sheet"]:
            self.remove("sheet")
        name = file_name(given_name, card, self.choices.files)
        self.folder.mkdir(exist_ok=True)
        with (self.folder / name).open("xb") as file:
            shutil.copyfileobj(content, file)
        self.choices.files[card] = name
        if name != given_name:
            self.renamed[card] = given_name

    def load_example(self) -> None:
        self.clear()
        self.folder.mkdir(exist_ok=True)
        self.choices = Choices(dict(_EXAMPLE_FILES), dict(_EXAMPLE_VALUES))
        self._keep("example", EXAMPLE)

    def choose(self, field: Field, values: list[str]) -> None:
        earlier = [value for value in self.choices.values.get(field.key, ()) if value in values]
        if earlier != values:
            for key, other in fields().items():
                if field.key == _OFFERED_BY.get(other.offers):
                    self.choices.values.pop(key, None)
        self.choices.values[field.key] = list(dict.fromkeys([*earlier, *values]))

    def offered(self, field: Field) -> list[str]:
        columns = self.result("tables").get("columns", {})
        if source := _OFFERED_BY.get(field.offers):
            offered = columns.get(self.choices.one(source), ())
        elif field.offers:
            offered = columns if field.offers == "columns" else self.result("analysis").get("types", ())
        else:
            offered = field.words
        return list(dict.fromkeys([*offered, *self.choices.values.get(field.key, ())]))

    def advance(self) -> None:
        """Start whatever the choices call for, except the analysis."""
        choices = self.choices
        if "table" in choices.files and ("example" not in self.jobs or self.result("example")):
            self._keep("tables", choices.reading())
        if atlas := choices.files.get("atlas"):
            scale = choices.one("atlas.scale")
            self._keep("atlas", choices.building(), atlas, choices.built_signature, scale, choices.ask_for_building)
        if self.succeeded("analysis"):
            self._keep("figure", *map(choices.figure, dict.fromkeys(["svg", self.ending])))

    def _keep(self, task: str, *arguments: Any) -> None:
        order = [task, *arguments]
        if task not in self.jobs or self.jobs[task].order != order:
            self.stop(task)
            if task == "figure":
                shutil.rmtree(self.folder / FIGURES, ignore_errors=True)
            self.jobs[task] = Job(order, self.folder)

    @property
    def ending(self) -> str:
        return self.choices.one("figure.ending") or "pdf"

    @property
    def is_read(self) -> bool:
        read = self.result("tables")
        return "signature" in read and ("atlas" not in self.choices.files or self.succeeded("atlas"))

    @property
    def can_run(self) -> bool:
        return self.is_read and not self.choices.survival_is_partial

    def commands(self) -> list[list[str]]:
        """From the user's files to the findings, with the present choices."""
        ready = bool(self.result("atlas").get("ready"))
        commands = [EXAMPLE] if self.choices.files["table"] == _EXAMPLE_FILES["table"] else []
        if "atlas" in self.choices.files and not ready:
            commands.append(self.choices.building())
        return [*commands, self.choices.analysis(ready)]

    def run(self) -> None:
        if self.can_run:
            self.drop_findings()
            self._ran = self.commands()
            self._keep("analysis", self._ran[-1], FINDINGS)

    def drop_findings(self) -> None:
        self.stop("analysis", "figure")
        for name in (FINDINGS, FIGURES):
            shutil.rmtree(self.folder / name, ignore_errors=True)

    @property
    def outdated(self) -> bool:
        return self.can_run and self._ran != self.commands()

    def script(self) -> str:
        """What repeats the findings and the figure."""
        return written([*self._ran, *(self.jobs["figure"].order[-1:] if self.succeeded("figure") else ())])

    def archive(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115 (the response closes it)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("command.txt", f"{self.script()}\n")
            for name in (FINDINGS, *([FIGURES] if self.succeeded("figure") else [])):
                for path in sorted((self.folder / name).rglob("*")):
                    archive.write(path, path.relative_to(self.folder))
        file.seek(0)
        return file
