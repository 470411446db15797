"""`decomix signature`: build or show a signature, or list those that have a name."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decomix.cli.flags import ModelCommand, flags_of, table_flags, threads_option, verbose_option
from decomix.cli.telling import notes_on_signature, tell

if TYPE_CHECKING:
    from decomix.model.reference import Reference


@click.group()
def signature() -> None:
    """Build or show a signature, or list those that have a name."""


def _build_flags() -> list[click.Option]:
    from decomix.references.build.options import BuildOptions

    return [*flags_of(BuildOptions), *table_flags()]


@signature.command(cls=ModelCommand, flags=_build_flags)
@click.argument("table", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The new file.")
@click.option("--labels", type=click.Path(path_type=Path), help="A table of names, cell_type and perhaps donor.")
@threads_option
@verbose_option
def build(table: Path, output: Path, labels: Path | None, threads: int | None, verbose: bool, **given: Any) -> None:
    """Build a signature from sorted samples or labelled single cells.

    TABLE is a table, an .h5ad file, a 10x folder or a CIBERSORTx reference file.
    """
    from decomix.data.cells.tenx import cell_files
    from decomix.files import refuse_overwrite
    from decomix.references.build.builder import build_signature
    from decomix.references.stored import write_signature
    from decomix.threads import limited_to

    refuse_overwrite([output], [table, *cell_files(table), labels, given["gene_map"], *(given["sample_sheet"] or ())])
    with limited_to(threads):
        built = build_signature(table, labels, name=output.stem, **given)
    write_signature(built, output)
    _describe(built)
    click.echo(f"Wrote {output}")
    tell(notes_on_signature(built), verbose)


@signature.command()
@click.argument("source", metavar="NAME|FILE")
@verbose_option
def show(source: str, verbose: bool) -> None:
    """Show a signature's cell types, and what each was built from."""
    from decomix.references.load import find_reference

    found = find_reference(source)
    _describe(found)
    tell(notes_on_signature(found), verbose)


def _describe(signature: "Reference") -> None:
    from decomix.model.tree import UNPLACED

    columns = {name.replace("_", " "): values for name, values in signature.summary.to_dict(as_series=False).items()}
    alike = columns.pop("confusable with", None)
    if signature.markers is not None:
        best = dict(signature.markers.group_by("cell_type").agg("gene").iter_rows())
        columns["first markers"] = [" ".join(best.get(cell_type, [])[:3]) for cell_type in signature.cell_types]
    if alike:
        columns["hard to tell from"] = alike
    shown = []
    for name, values in columns.items():
        numbers = any(isinstance(value, int | float) for value in values)
        form = ".2f" if name == "content" else ",.0f" if numbers else ""
        cells = [name, *("" if value is None else format(value, form) for value in values)]
        width = max(map(len, cells))
        shown.append([cell.rjust(width) if numbers else cell.ljust(width) for cell in cells])
    for row in zip(*shown, strict=True):
        click.echo("  ".join(row).rstrip())
    if UNPLACED in columns["placed"]:
        click.echo(f"A total that may hold a type that is {UNPLACED} is null. Place it with --parent 'LABEL=TYPE'.")


@signature.command("list")
def list_signatures() -> None:
    """List the built-in and published signatures."""
    from decomix.references.catalogue import SIGNATURES

    width = max(map(len, SIGNATURES))
    for name in sorted(SIGNATURES, key=lambda name: (not SIGNATURES[name].built_in, name.lower())):
        named = SIGNATURES[name]
        click.echo(f"{name:<{width}}  {named.assay or 'any':<7}  {named.summary}\n{'':<{width + 11}}{named.terms}")
