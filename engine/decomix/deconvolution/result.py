"""The labelled answer of one method on one table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from decomix.data.table import labelled_frame
from decomix.vocabulary import Floats, Kind


@dataclass(frozen=True, eq=False)
class Deconvolution:
    method: str
    signature: str
    kind: Kind
    cell_types: tuple[str, ...]
    samples: tuple[str, ...]
    # Cell types x samples; NaN is null.
    values: Floats
    # One row a sample: `status`, `reason`, `genes`, the method's statistics, and `markers: <type>`.
    diagnostics: pl.DataFrame
    # One row a cell type: `markers`, `measured`, and the `reason` if it is null throughout.
    coverage: pl.DataFrame
    layers: Mapping[str, Floats]
    tables: Mapping[str, pl.DataFrame]
    notes: tuple[str, ...]
    variant: str | None = None

    @cached_property
    def estimates(self) -> pl.DataFrame:
        """`cell_type`, then one column a sample."""
        return labelled_frame("cell_type", self.cell_types, self.samples, self.values)

    def layer(self, name: str) -> pl.DataFrame:
        """A further output in the shape of `estimates`, such as `lower` or `upper`."""
        return labelled_frame("cell_type", self.cell_types, self.samples, self.layers[name])
