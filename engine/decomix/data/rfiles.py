"""The published files that are R data."""

import warnings
from typing import Any

from decomix.data.downloads import fetch


def read_r(file: str) -> Any:
    import rdata

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each S4 class that it returns as a plain namespace.
        return (rdata.read_rds if file.endswith(".rds") else rdata.read_rda)(fetch(file))
