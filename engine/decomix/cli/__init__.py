"""The command line. A command imports what it needs only when it runs."""

import atexit
import gc
import io
import logging
import os
import sys
from importlib import import_module
from typing import Any

import click

from decomix.cli import memory
from decomix.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
# The module of each command, whose function has the command's name.
_MODULES = {
    "analyze": "analyze",
    "app": "app",
    "call": "call",
    "check": "check",
    "convert": "convert",
    "data": "data",
    "deconvolve": "deconvolve",
    "methods": "methods",
    "panels": "plot",
    "plan": "specs",
    "plot": "plot",
    "r-package": "r_package",
    "run": "specs",
    "schema": "specs",
    "signature": "signature",
    "simulate": "simulate",
}


class Commands(click.Group):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run as the program."""
        # Importing the libraries makes many objects and no garbage, so collecting is slow and useless.
        gc.set_threshold(200_000)
        # Otherwise NumPy's idle threads keep a core busy for the first tenth of a second.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        if memory.limit() is not None:
            memory.continue_in_child()
        for stream in (sys.stdout, sys.stderr):
            # Windows writes to a file or a pipe in an old encoding, which lacks most letters.
            if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
                stream.reconfigure(errors="backslashreplace")
        # On its way out, Python would search all the libraries' objects for garbage, several times over.
        atexit.register(gc.freeze)
        # On Windows, click would take `Pool*` for a pattern of files, and `%x%` for a variable.
        return super().__call__(*arguments, windows_expand_args=False, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, SystemExit, click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except BaseException as error:  # A panic in Rust is no Exception.
            if not memory.ran_out(error):
                raise
            memory.stop(None if isinstance(error, MemoryError) else type(error).__name__)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="decomix")
def main() -> None:
    """Find the cell types in bulk proteomes and transcriptomes, and the method to trust for them."""
    # Otherwise pydantic searches every installed package for plug-ins, of which decomix uses none.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    logger = logging.getLogger("decomix")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
