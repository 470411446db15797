"""The report: one HTML file that needs no network, and its figures as files."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
import yaml

from decomix.figures.findings import Figure, Findings
from decomix.files import portable_names, replacing
from decomix.model.notes import Note

if TYPE_CHECKING:
    from decomix.figures.charts import Drawing

# Strongest first.
EVIDENCE = {
    "truth": "Estimates were compared with measured cell composition.",
    "simulation": "Estimates were compared with the known composition of simulated mixtures. "
    "Real tissue can be harder, and can rank the methods differently.",
    "agreement": "Estimates were compared with each other. Agreement is not accuracy: two methods can agree "
    "and both be wrong.",
}
_MOST_COVERAGE_FIGURES = 8
_EXAMPLE_JOBS = 8


def load_report_tools() -> None:
    """Load the libraries and templates of `write_report` ahead of it. Any failure is left for it to report."""
    with suppress(Exception):
        import_module("decomix.figures.export")
        from decomix.figures.html import load_templates

        load_templates("report.html", "base.html", "leaderboard.html", "parts.html")


def write_report(
    folder: Path,
    *,
    title: str,
    findings: Sequence[Findings],
    coverage: pl.DataFrame,
    jobs: pl.DataFrame,
    notes: Mapping[str, Sequence[Note]],
    manifest: Mapping[str, Any],
    formats: Sequence[Literal["svg", "pdf", "png"]] = (),
) -> list[Path]:
    """Write `report.html`, and each figure under `figures/` as Vega-Lite JSON and in `formats`. Returns the files."""
    from decomix.figures.charts import draw
    from decomix.figures.export import save_drawings
    from decomix.figures.html import render

    studies = [(study, [draw(figure) for figure in study.figures]) for study in findings]
    coverage_drawings = [draw(figure) for figure in _coverage_figures(coverage)]
    groups = [(study.study, drawings) for study, drawings in studies] + [("markers", coverage_drawings)]
    pictures = {folder / name: drawing for name, drawing in figure_files(groups, formats).items()}
    save_drawings(pictures)
    written = [folder / "report.html", *pictures]
    page = render(
        "report.html",
        title=title,
        leading=_leading(findings),
        evidence=EVIDENCE,
        leaderboard=_leaderboard,
        studies=studies,
        coverage=_coverage_table(coverage),
        coverage_drawings=coverage_drawings,
        counts=_job_counts(jobs),
        work=_work_by_kind(jobs),
        unfinished=_unfinished_jobs(jobs),
        notes={subject: list(dict.fromkeys(said)) for subject, said in notes.items() if said},
        manifest=manifest,
        spec=_as_yaml(manifest.get("spec")),
    )
    with replacing(written[0]) as scratch:
        scratch.write_bytes(page.encode())
    return written


def _leading(findings: Sequence[Findings]) -> Findings | None:
    """The study that opens the report: a selection, else a ranking on the strongest evidence, else the first."""
    strength = [*EVIDENCE, None]

    def order(study: Findings) -> tuple[bool, bool, int]:
        unranked = study.leaderboard is None or study.leaderboard.is_empty()
        return unranked, study.kind != "selection", strength.index(study.evidence)

    return min(findings, key=order, default=None)


def _leaderboard(board: pl.DataFrame) -> list[dict[str, Any]]:
    """The rows, each with `at`: where its value and interval stand on one scale, in percent."""
    rows = board.to_dicts()
    known = [
        {
            name: row[name]
            for name in ("value", "lower", "upper")
            if row.get(name) is not None and math.isfinite(row[name])
        }
        for row in rows
    ]
    every = [value for values in known for value in values.values()]
    low = min(every, default=0)
    high = max(every, default=0)
    for row, values in zip(rows, known, strict=True):
        row["at"] = {name: 100 * (value - low) / (high - low) if high > low else 50 for name, value in values.items()}
    return rows


def _coverage_table(coverage: pl.DataFrame) -> pl.DataFrame:
    if coverage.is_empty():
        return coverage
    unmeasured = pl.col("cell_type").filter(pl.col("measured") == 0)
    return coverage.group_by("dataset", "signature", "method", maintain_order=True).agg(
        pl.len().alias("cell types"),
        pl.col("markers", "measured").sum(),
        pl.col("measured").min().alias("fewest for a type"),
        unmeasured.alias("types with none"),
    )


def _coverage_figures(coverage: pl.DataFrame) -> list[Figure]:
    """A heat map for each of the first signatures that lost a marker. The table has them all."""
    if coverage.is_empty():
        return []
    shares = coverage.select(
        "signature",
        pl.concat_str("dataset", "method", separator=" · ", ignore_nulls=True).alias("dataset and method"),
        pl.col("cell_type").alias("cell type"),
        (100 * pl.col("measured") / pl.col("markers")).alias("% measured"),
    )
    incomplete = shares.filter(pl.col("% measured") < 100)["signature"].unique(maintain_order=True)
    return [
        Figure(
            name=name,
            form="heatmap",
            title=f"Markers of {name} that were measured",
            caption="",
            data=shares.filter(pl.col("signature") == name),
            x="cell type",
            y="dataset and method",
            color="% measured",
        )
        for name in incomplete.head(_MOST_COVERAGE_FIGURES)
    ]


def _job_counts(jobs: pl.DataFrame) -> dict[str, int]:
    counts = dict(jobs["status"].cast(pl.String).value_counts().iter_rows())
    return {status: counts[status] for status in ("done", "cached", "skipped", "failed") if status in counts}


def _work_by_kind(jobs: pl.DataFrame) -> pl.DataFrame:
    counts = [(pl.col("status") == status).sum().alias(status) for status in _job_counts(jobs)]
    return jobs.group_by("kind", maintain_order=True).agg(*counts, pl.col("seconds").sum())


def _unfinished_jobs(jobs: pl.DataFrame) -> pl.DataFrame:
    """Failed, then skipped jobs, one row a reason, the commonest first."""
    return (
        jobs.with_columns(pl.col("status", "reason").cast(pl.String))
        .filter(pl.col("status").is_in(["failed", "skipped"]))
        .group_by("status", "reason", maintain_order=True)
        .agg(jobs=pl.len(), examples=pl.col("job").head(_EXAMPLE_JOBS))
        .sort("status", "jobs", descending=[False, True], maintain_order=True)
    )


def _as_yaml(spec: object) -> str:
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110) if spec else ""


def figure_files(groups: Sequence[tuple[str, Sequence["Drawing"]]], formats: Sequence[str]) -> dict[str, "Drawing"]:
    """Each study's drawings by their paths in a folder: as Vega-Lite JSON, and in `formats`."""
    every = [
        (f"{study}-{drawing.figure.name}".replace(".", "-"), drawing)
        for study, drawings in groups
        for drawing in drawings
    ]
    stems = portable_names(name.lower() for name, _ in every)
    return {
        f"figures/{stem}.{ending}": drawing
        for stem, (_, drawing) in zip(stems, every, strict=True)
        for ending in ("vl.json", *formats)
    }
