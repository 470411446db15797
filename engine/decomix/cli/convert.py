"""`decomix convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decomix.cli.flags import ModelCommand, table_flags
from decomix.cli.telling import tell
from decomix.errors import InputError, listing

if TYPE_CHECKING:
    from decomix.model.meaning import Answer

_BASES = {"declared": "declared", "format": "given by the format", "guessed": "guessed"}


@click.command(cls=ModelCommand, flags=table_flags)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The table: .tsv, .csv, .xlsx or .parquet.",
)
@click.option(
    "--signature", metavar="NAME|FILE", help="Report this signature's marker coverage, not the default one's."
)
def convert(file: Path, output: Path, signature: str | None, **fields: Any) -> None:
    """Write any supported file as a plain gene table, and say what was understood.

    Logarithms are written as log2, and ratios as log2 ratios.
    """
    import numpy as np

    from decomix.data.load import load_table
    from decomix.estimation.coverage import describe_coverage
    from decomix.files import refuse_overwrite
    from decomix.model.notes import by_level, warning
    from decomix.writing import write_table

    refuse_overwrite([output], [file, signature, *fields.values(), *(fields["sample_sheet"] or ())])
    table = load_table(file, need_scale=False, **fields)
    if "gene" in table.samples:
        raise InputError(f"{file}: a sample is called 'gene', which is the name of the output's first column")
    facts = {
        "format": table.format,
        "samples": f"{len(table.samples):,} ({listing(table.samples)})",
        "genes": f"{len(table.genes):,}",
        "missing": f"{np.isnan(table.values).mean():.1%} of the values",
    }
    for name, answer in table.meaning.answers.items():
        facts[name] = _in_words(answer, f"--{name}" if name in fields else None)
    lines = [f"{name.capitalize() + ':':<14}{fact}" for name, fact in facts.items()]
    coverage, on_matching = describe_coverage(table, signature, bool(fields["exact_genes"]))
    notes = [*table.notes, *on_matching]
    if table.pool is not None:
        sentence = "The plain table holds only the ratios: give the original file to methods that need abundances."
        notes.append(warning("pool-not-written", sentence))
    write_table(table.to_frame(), output)
    # How the file was read is this command's result.
    steps = [note for note in by_level(notes) if note.level == "info"]
    written = f"Wrote {output}, on the {table.scale} scale." if table.scale else f"Wrote {output}."
    click.echo("\n".join([*lines, *steps, *coverage, written]))
    tell(notes, verbose=False)


def _in_words(answer: "Answer[Any]", flag: str | None) -> str:
    if answer.value is None or answer.basis is None:
        return f"not known ({flag})" if flag else "not known"
    value = listing(answer.value) if isinstance(answer.value, tuple) else answer.value
    return f"{value} ({_BASES[answer.basis]})"
