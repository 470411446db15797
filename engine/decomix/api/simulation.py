"""Mixtures for use outside a spec."""

from collections.abc import Sequence
from typing import Any

from decomix._core import Context
from decomix.data.cohorts import COHORTS, load_cohort
from decomix.data.load import load_table
from decomix.data.options import TableOptions
from decomix.deconvolution.runner import validated
from decomix.signatures.load import load_signature
from decomix.simulate import Design, Mixtures, drawn_cells, measured_cells, mix


def simulate_mixtures(
    profiles: Any = "immune-protein",
    *,
    labels: Any = None,
    cell_types: Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Any,
) -> Mixtures:
    """Mix sorted cells (a table with the sample sheet `labels`, or a cohort), or replicates drawn from a signature.

    Further keywords say how to mix (`samples`, `alpha`, `noise`, `tumour`, `dropout`) or describe the table.
    """
    reading = {name: options.pop(name) for name in TableOptions.model_fields if name in options}
    design = validated(Design, options, "simulate")
    table_options = validated(TableOptions, reading | ({} if labels is None else {"sample_sheet": labels}), "simulate")
    if isinstance(profiles, str) and profiles in COHORTS:
        cells = measured_cells(load_cohort(profiles, table_options), cell_types=cell_types)
    elif table_options.sample_sheet is not None:
        cells = measured_cells(load_table(profiles, table_options), cell_types=cell_types)
    else:
        cells = drawn_cells(load_signature(profiles, exact_genes=True, reference=True), seed, cell_types)
    return mix(cells, design, seed, Context(threads))
