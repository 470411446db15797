"""An analysis as a folder. Only files that an analysis wrote are ever replaced or deleted."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from decomix.analysis.sentences import typeset
from decomix.errors import InputError, unknown_name
from decomix.estimates import Estimates
from decomix.estimation.files import write_estimates
from decomix.figures.findings import Findings
from decomix.figures.page import figure_files
from decomix.files import portable_names, refuse_file_as_folder, staged
from decomix.model.composition import estimated, uncertainty
from decomix.plotting.results import ENDING, packed
from decomix.progress import step
from decomix.writing import write_table

FORMATS = ("svg", "pdf", "png")
HEADINGS = {
    "quality": "Quality of the fit",
    "plexes": "Plexes",
    "groups": "Groups",
    "correlations": "Correlations",
    "clusters": "Clusters",
    "survival": "Survival",
    "differential": "Differential expression",
    "expression": "Expression by cell type",
}


def check_output(folder: Path, figures: Sequence[str]) -> None:
    """What can be refused before any work is done."""
    for ending in figures:
        if ending not in FORMATS:
            raise InputError(unknown_name("format of figure", ending, FORMATS))
    refuse_file_as_folder(folder)


@step("Writing the page")
def write_folder(
    folder: Path,
    figures: Sequence[str],
    *,
    estimates: Estimates,
    sections: Sequence[Findings],
    methods: tuple[str, list[str]],
    settings: Mapping[str, object],
    skipped: Mapping[str, str],
) -> Path:
    check_output(folder, figures)
    frames = {name: frame for section in sections for name, frame in section.files.items()}
    if reason := skipped.get("clusters"):
        frames["clusters"] = pl.DataFrame({"sample": estimates.samples, "cluster": None, "reason": reason})
    stems = portable_names(name.lower() for name in frames)
    tables = {f"{stem}.tsv": frame for stem, frame in zip(stems, frames.values(), strict=True)}
    paragraph, references = methods
    sources = [Path(table["source"]).name for table in estimates.provenance.get("tables", ())]
    of_page = {
        "title": " and ".join(sources) or "estimates",
        "estimates": estimates,
        "skipped": skipped,
        "unusable": len(estimates.samples) - len(estimated(estimates)),
        "uncertainty": uncertainty(estimates),
        "headings": HEADINGS | {each.study: each.study.replace(each.kind, HEADINGS[each.kind], 1) for each in sections},
        "typeset": typeset,
        "paragraph": paragraph,
        "references": references,
        "files": ["estimates.tsv", *tables],
    }
    last = ("estimates.tsv", "report.html", "analysis.json")
    with (
        # An earlier analysis's own table may be this one's input.
        staged(folder, "analyze", last=last, inputs=estimates.provenance.get("inputs", ())) as stage,
        ThreadPoolExecutor(1) as meanwhile,
    ):
        write_estimates(estimates, stage / "estimates.tsv", ())
        written = [meanwhile.submit(write_table, frame, stage / name) for name, frame in tables.items()]
        # Only now, since the tables are written while Altair is imported.
        from decomix.figures.charts import draw
        from decomix.figures.export import save_drawings

        drawn = [(section, [draw(figure) for figure in section.figures]) for section in sections]
        pictures = figure_files([(section.study, drawings) for section, drawings in drawn], figures)
        specs = (name for name in pictures if name.endswith(".vl.json"))
        sources_of_plots = {name.replace(".vl.json", ENDING): pictures[name].figure for name in specs}
        written.append(meanwhile.submit(_write_page, stage / "report.html", sections=drawn, **of_page))
        save_drawings({stage / name: drawing for name, drawing in pictures.items()})
        for name, figure in sources_of_plots.items():
            (stage / name).write_bytes(packed(figure))
        for each in written:
            each.result()
        summary = {
            "settings": settings,
            "methods": paragraph,
            "findings": {section.study: section.headline for section in sections},
            "skipped": skipped,
            "files": ["report.html", "estimates.tsv", *tables, *pictures, *sources_of_plots],
        }
        (stage / "analysis.json").write_text(json.dumps(summary, indent=1), encoding="utf-8")
    return folder / "report.html"


def _write_page(path: Path, **values: object) -> None:
    from decomix.figures.html import render

    path.write_bytes(render("analysis.html", **values).encode())
