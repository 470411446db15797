"""A finished run, in memory or reopened from its folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from decomix.errors import InputError, listing
from decomix.model.table import as_text
from decomix.sheets.parquet import read_parquet

if TYPE_CHECKING:
    import altair as alt

FORMAT = "decomix run"
FORMAT_VERSION = 1
LABELS = ("dataset", "signature", "method")
LONG = {**dict.fromkeys(("kind", "cell_type", "sample"), pl.String), "value": pl.Float64, "unit": pl.String}
FRAME_FILES = {
    "estimates": "estimates.parquet",
    "totals": "totals.parquet",
    "diagnostics": "diagnostics.parquet",
    "scores": "tables/scores.parquet",
    "jobs": "tables/jobs.parquet",
    "leaderboard": "tables/leaderboard.parquet",
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A finished run.

    Attributes:
        folder: The run folder.
        manifest: The spec, the versions, the hashes of the inputs, and the provenance of each result.
    """

    folder: Path
    manifest: dict[str, Any]
    # Their labels may be categories, which take little room. Only a frame that is asked for gets them as text.
    _frames: Mapping[str, pl.DataFrame]

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {listing(self.findings)}; {len(self.jobs):,} jobs>"

    @cached_property
    def estimates(self) -> pl.DataFrame:
        """One row for each dataset, signature, method, cell type and sample."""
        return as_text(self._frames["estimates"])

    @cached_property
    def totals(self) -> pl.DataFrame:
        """Like `estimates`, for totals up the cell-type tree. A folder written by 0.1.0 has none."""
        return as_text(self._frames["totals"])

    @cached_property
    def diagnostics(self) -> pl.DataFrame:
        """The status and fit of each sample."""
        return as_text(self._frames["diagnostics"])

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Every score of every study."""
        return as_text(self._frames["scores"])

    @cached_property
    def jobs(self) -> pl.DataFrame:
        """The status of each job, and the reason if it was skipped or failed."""
        return as_text(self._frames["jobs"])

    @cached_property
    def leaderboard(self) -> pl.DataFrame:
        """Each study's ranking."""
        return as_text(self._frames["leaderboard"])

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def findings(self) -> dict[str, str]:
        """Each study's finding, in a sentence."""
        return dict(self.manifest["findings"])

    @property
    def figures(self) -> dict[str, "alt.TopLevelMixin"]:
        """The report's figures as Altair charts, by name."""
        from decomix.plotting.chart import as_chart

        files = (self.folder / name for name in self.manifest["files"] if name.startswith("figures/"))
        return {
            path.name.removesuffix(".json").removesuffix(".vl"): as_chart(json.loads(path.read_bytes()))
            for path in files
            if path.suffix == ".json"
        }


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if no run has written to the folder, or the manifest is damaged."""
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if not isinstance(manifest.get("format_version"), int):
        return None
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: this run has format {manifest['format_version']}, and needs a newer decomix")
    kinds = {"complete": bool, "files": dict, "findings": dict, "spec": dict}
    return manifest if all(isinstance(manifest.get(name), kind) for name, kind in kinds.items()) else None


def open_run(folder: str | PathLike[str]) -> Results:
    """Reopen a run folder. Neither the spec nor the data need still exist.

    Args:
        folder: The output of `run`, by this release or an earlier one.
    """
    path = Path(folder)
    manifest = read_manifest(path)
    if manifest is None:
        raise InputError(f"{path}: not a run folder, or its manifest.json is lost or damaged; run the spec to mend it")
    if not manifest["complete"]:
        raise InputError(f"{path}: the run was stopped while it wrote its results; run it again to finish")
    frames = {"totals": pl.DataFrame(schema={**dict.fromkeys(LABELS, pl.String), **LONG})}
    for name, file in FRAME_FILES.items():
        if name in frames and file not in manifest["files"]:
            continue
        try:
            frames[name] = read_parquet(path / file)
        except InputError:
            raise InputError(f"{path / file}: cannot be read; run the spec again to restore it") from None
    return Results(path, manifest, frames)
