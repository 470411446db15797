"""`decomix r-package`."""

from pathlib import Path

import click

from decomix.errors import InputError

# In a clone this is a link to the folder `r`, which a wheel holds as a copy.
_FOLDER = Path(__file__).parents[1] / "resources" / "r"


@click.command("r-package")
def r_package() -> None:
    """Print the folder of the R package, for `R CMD INSTALL`."""
    if not (_FOLDER / "DESCRIPTION").is_file():
        raise InputError(
            f"{_FOLDER}: it does not hold the R package, as happens in a clone without symbolic links; "
            "install the folder `r` of the clone"
        )
    click.echo(_FOLDER.resolve())
