"""The program `decomix`."""

import atexit
import os
import sys
from contextlib import suppress

from decomix.cli import main
from decomix.registry import Registry

# These may run a user's own code, whose open files only Python's usual end would close.
_WITH_PLUGINS = {"run", "check", "call"}


def program() -> None:
    succeeded = False

    # The first to be registered is the last to run, and all threads have ended by then.
    @atexit.register
    def leave() -> None:
        """Python would go on to take each library apart, which is a fifth of a short run."""
        if succeeded and _WITH_PLUGINS.isdisjoint(sys.argv[1:2]) and not Registry.has_loaded_plugin:
            with suppress(OSError, ValueError, AttributeError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(0)

    try:
        main()
    except SystemExit as end:
        succeeded = not end.code
        raise


if __name__ == "__main__":
    program()
