"""The Vega libraries that make a page work offline.

vl-convert needs about 1.5 s to bundle them, and holds the GIL meanwhile. So a run has a child process do it beside
the jobs, and the user's cache keeps the result. Import nothing heavy here: the sooner that starts, the better.
"""

import atexit
import gzip
import subprocess
import sys
import tempfile
import threading
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

import vl_convert

from decomix.data.downloads import cache_folder

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
_lock = threading.Lock()


def _cached_file() -> Path:
    return cache_folder() / "derived" / f"vega-{vl_convert.__version__}.js.gz"  # type: ignore[attr-defined]


@cache
def _begun() -> "str | tuple[subprocess.Popen[bytes], IO[bytes]]":
    """The cached bundle, or the process that is making it and the file that it writes to."""
    with suppress(OSError, EOFError, zlib.error):
        if bundle := gzip.decompress(_cached_file().read_bytes()):
            return bundle.decode()
    output = tempfile.TemporaryFile()  # noqa: SIM115
    child = subprocess.Popen([sys.executable, "-P", "-c", _BUNDLE], stdout=output, stderr=subprocess.DEVNULL)
    atexit.register(child.kill)
    return child, output


def begin() -> None:
    """Start bundling, unless the cache has the result. Returns at once."""
    with _lock:
        _begun()


@cache
def bundle() -> str:
    from decomix.data.writing import replacing

    begin()
    if isinstance(begun := _begun(), str):
        return begun
    child, output = begun
    # The child fails where vl-convert is importable only through this process's own search path.
    failed = child.wait()
    output.seek(0)
    made = vl_convert.javascript_bundle().encode() if failed else output.read()  # type: ignore[call-arg]
    with suppress(OSError), replacing(_cached_file()) as scratch:  # A read-only cache is no error.
        scratch.write_bytes(gzip.compress(made, compresslevel=1))
    return made.decode()
