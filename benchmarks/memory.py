"""Peak memory of whole runs, on Linux; beside the last release if DECOMIX_RELEASED_PYTHON names its interpreter."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import tables
from harness import DECOMIX, RELEASE, Row, all_met, run_topics, seconds_and_megabytes, topic_parser

# The methods that fit each sample by itself, with the signatures that they are not given by default.
ONE_BY_ONE = {
    "logmix": (),
    "cibersort": ("--signature", "LM22"),
    "dwls": (),
    "epic": ("--signature", "PBMC"),
    "estimate": (),
    "instaprism": (),
    "mcpcounter": (),
    "music": ("--signature", "instaprism-brca"),
    "nnls": (),
    "quantiseq": (),
    "ssgsea": (),
    "xcell": (),
}


def peak_row(work: str, limit: float, *arguments: object) -> Row:
    seconds, peak = seconds_and_megabytes(DECOMIX, *arguments)
    work = f"{work}, in {seconds:.0f} s"
    if released := os.environ.get("DECOMIX_RELEASED_PYTHON"):
        _, before = seconds_and_megabytes(DECOMIX, *arguments, python=released)
        return Row(work, peak, RELEASE, before, unit="MB", limit=limit)
    return Row(work, peak, unit="MB", limit=limit)


def parquet_rows(folder: Path) -> Iterator[Row]:
    run = ("deconvolve", tables.large_parquet(folder), "--threads", 2, "-o", "cells.tsv")
    yield peak_row("10,000 samples from Parquet, with nothing declared", 1000, *run)
    for method, flags in ONE_BY_ONE.items():
        yield peak_row(f"The same as RNA, `{method}`", 1000, *run, "--assay", "rna", "--method", method, *flags)


def cohort_rows(folder: Path) -> Iterator[Row]:
    run = ("run", tables.cohorts_spec(folder), "--threads", 2, "-o", "out")
    yield peak_row("Ten cohorts, both assays, five signatures, every method", 2000, *run)


def atlas_rows(folder: Path) -> Iterator[Row]:
    # Memory does not depend on the cells' depth, so shallow ones keep the file small.
    tables.write_large_atlas(path := folder / "large.h5ad", 150)
    work = "A signature from 1,000,000 cells of 30 types and 200 donors, 60,000 genes"
    yield peak_row(work, 2000, "signature", "build", path, "--exact-genes", "-o", "large.sig")


TOPICS = {"parquet": parquet_rows, "cohorts": cohort_rows, "atlas": atlas_rows}

if __name__ == "__main__":
    sys.exit(not all_met(run_topics(TOPICS, topic_parser(TOPICS, __doc__).parse_args().topics)))
