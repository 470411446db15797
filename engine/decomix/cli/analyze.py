"""`decomix analyze`."""

from pathlib import Path
from typing import Any

import click

from decomix.cli.deconvolve import estimation_flags, estimation_options, request
from decomix.cli.flags import ModelCommand
from decomix.cli.telling import notes_on_analysis, tell


@click.command(cls=ModelCommand, flags=estimation_flags)
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", metavar="DIR", type=click.Path(path_type=Path), required=True, help="The folder to write."
)
@click.option("--by", metavar="COLUMN", multiple=True, help="Compare the groups in this column; repeatable.")
@click.option("--design", metavar="FORMULA", help="A formula as in R, such as '~ group * day + batch'.")
@click.option("--test", metavar="TERM", help="The term of the formula to test, such as group:day.")
@click.option("--patient", metavar="COLUMN", help="The unit of replication.  [default: a column such as patient]")
@click.option("--paired-by", metavar="COLUMN", help="The same, and only differences within patients count.")
@click.option("--adjust", metavar="COLUMN", multiple=True, help="A covariate of every test; repeatable.")
@click.option(
    "--ignore",
    metavar="COLUMN",
    multiple=True,
    help="A patient, batch, plex or tissue column to disregard; repeatable.",
)
@click.option(
    "--survival",
    metavar="TIME,EVENT",
    multiple=True,
    help="The columns with the time and the event; for dates, START,END,EVENT; repeatable.",
)
@click.option("--event-value", metavar="VALUE", multiple=True, help="A value that marks an event; repeatable.")
@click.option("--correlate", metavar="COLUMN", multiple=True, help="A measurement or a gene; repeatable.")
@click.option(
    "--estimates",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Analyse these fractions, types by samples, and run no method.",
)
@click.option("--baseline", metavar="GROUP", help="The group to compare with.  [default: a control, or the first]")
@click.option("--categorical", metavar="COLUMN", multiple=True, help="A column whose numbers name groups; repeatable.")
@click.option("--continuous", metavar="COLUMN", multiple=True, help="A column of measurements; repeatable.")
@click.option("--clusters", type=int, metavar="N", help="Make N clusters.  [default: as many as are stable]")
@click.option(
    "--normalize/--no-normalize", default=True, help="Centre each sample before genes are analysed.  [default: do]"
)
@click.option("--figures", metavar="svg,pdf,png", multiple=True, help="Also write each figure in these formats.")
@estimation_options
def analyze(
    table: Path, output: Path, figures: tuple[str, ...], threads: int | None, verbose: bool, **arguments: Any
) -> None:
    """From TABLE to findings: groups, clusters, survival and expression by cell type, on one page."""
    from decomix.analysis.analyze import AnalysisOptions, analyze

    own = {name: arguments.pop(name) for name in (*AnalysisOptions.model_fields, "estimates")}
    own["survival"] = [[name.strip() for name in each.split(",")] for each in own["survival"]]
    formats = [name.strip().lower() for given in figures for name in given.split(",")]
    result = analyze(request(table, **arguments), output=output, figures=formats, threads=threads, **own)
    quality, *others = result.sections
    click.echo(quality.headline, err=True)
    for section in others:
        click.echo(section.headline)
    click.echo(f"Wrote {output / 'report.html'}, with its tables and figures.", err=True)
    tell(notes_on_analysis(result), verbose)
