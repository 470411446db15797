"""The labelled answer of one method on one table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from decomix.data.table import labelled_frame
from decomix.deconvolution.screening import Evidence
from decomix.errors import InputError, unknown_name
from decomix.vocabulary import Floats, Kind

NO_ESTIMATE = "the method gave no estimate"


@dataclass(frozen=True, eq=False, repr=False)
class Deconvolution:
    method: str
    signature: str
    kind: Kind
    cell_types: tuple[str, ...]
    samples: tuple[str, ...]
    # Cell types x samples; NaN is null.
    values: Floats
    evidence: Evidence
    # One value a sample, such as `rmse`.
    statistics: Mapping[str, Floats]
    # Why a sample (by column) or a cell type (by row) is null.
    failed_samples: Mapping[int, str]
    failed_types: Mapping[int, str]
    layers: Mapping[str, Floats]
    tables: Mapping[str, pl.DataFrame]
    notes: tuple[str, ...]
    variant: str | None = None

    def __repr__(self) -> str:
        return f"{self.method} with {self.signature}, {self.kind}s:\n{self.estimates}"

    @cached_property
    def estimates(self) -> pl.DataFrame:
        """`cell_type`, then one column a sample."""
        return labelled_frame("cell_type", self.cell_types, self.samples, self.values)

    def layer(self, name: str) -> pl.DataFrame:
        """A further output in the shape of `estimates`, such as `lower` or `upper`."""
        if name not in self.layers:
            raise InputError(unknown_name(f"{self.method} layer", name, self.layers))
        return labelled_frame("cell_type", self.cell_types, self.samples, self.layers[name])

    @cached_property
    def diagnostics(self) -> pl.DataFrame:
        """One row a sample: `status`, `reason`, `genes`, the method's statistics, and `markers: <type>`."""
        null, evidence = np.isnan(self.values), self.evidence
        failed = np.asarray(null.all(axis=0))
        partial = null[~null.all(axis=1)].any(axis=0)
        unobserved = evidence.observed[evidence.measured > 0].min(axis=0) == 0
        reasons: list[str | None] = [None] * len(self.samples)
        for column in np.flatnonzero(failed | partial).tolist():
            lacking = unobserved[column] and not failed[column]
            usual = "types with no marker observed in this sample are null" if lacking else NO_ESTIMATE
            reasons[column] = self.failed_samples.get(column, usual)
        return pl.DataFrame(
            [
                pl.Series("sample", self.samples),
                pl.Series("status", ["ok", "partial", "failed"]).gather(np.where(failed, 2, partial)),
                pl.Series("reason", reasons, dtype=pl.String),
                pl.Series("genes", evidence.genes),
                *(pl.Series(name, values, nan_to_null=True) for name, values in self.statistics.items()),
                *(pl.Series(f"markers: {self.cell_types[row]}", used) for row, used in enumerate(evidence.observed)),
            ]
        )

    @cached_property
    def coverage(self) -> pl.DataFrame:
        """One row a cell type of the signature: `markers`, `measured`, and the `reason` if it is null throughout."""
        measured, null = self.evidence.measured, np.asarray(np.isnan(self.values).all(axis=1))
        reasons = [
            self.failed_types.get(row, NO_ESTIMATE if count else "no marker was measured") if null[row] else None
            for row, count in enumerate(measured)
        ]
        columns = {
            "cell_type": self.cell_types[: len(measured)],
            "markers": self.evidence.markers,
            "measured": measured,
        }
        return pl.DataFrame(columns | {"reason": pl.Series(reasons, dtype=pl.String)})
