"""Transcripts, which add up to their gene."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from decomix.model.names import positions
from decomix.model.notes import info
from decomix.model.table import Table, counted

# The ids of Ensembl, RefSeq, UCSC and the assemblers, and Ensembl's names such as CD4-201.
TRANSCRIPT = (
    r"^(ENS[A-Z]*T\d{11}|[NX][MR]_\d{6}|uc\d{3}[a-z]{3}\.\d|TCONS_\d|(M?STRG|CUFF|PB)\.\d+\.\d"
    r"|[A-Za-z][\w.\-]*-2\d\d$)"
)


def are_transcripts(names: pl.Series) -> bool:
    some = names.gather_every(1 + len(names) // 100).to_list()
    return 2 * sum(map(bool, map(re.compile(TRANSCRIPT).search, filter(None, some)))) > len(some)


def genes_of(transcripts: pl.Series) -> pl.Series:
    """The gene that each name tells, as those of GENCODE's FASTA files do; else the name."""
    fields = transcripts.str.split("|")
    # id | gene id | Havana's two ids | transcript name | gene name | length | biotype
    gencode = fields.list.get(5, null_on_oob=True)
    inner = transcripts.str.extract(r"[|_;:, ](ENS[A-Z]*G\d{11})")
    by_name = transcripts.str.extract(r"^([A-Za-z][\w.\-]*)-[02]\d\d$")
    return gencode.replace(["", "-"], None).fill_null(inner).fill_null(by_name).fill_null(transcripts)


def summed(table: Table) -> Table:
    """One row for each gene. Logarithms are summed as the abundances that they stand for."""
    genes = table.genes.unique(maintain_order=True)
    if len(genes) == len(table.genes) or table.scale not in ("linear", "log2"):
        return table
    owners = positions(table.names, genes)
    order = np.argsort(owners, kind="stable")
    values = table.linear()[order]
    starts = np.searchsorted(owners[order], np.arange(len(genes)))
    gaps = np.isnan(values)
    sums = np.add.reduceat(np.where(gaps, 0, values), starts)
    sums[np.logical_and.reduceat(gaps, starts)] = np.nan
    note = f"Summed {len(table.genes):,} transcripts into {counted(len(genes), 'gene')}."
    sums = sums if table.scale == "linear" else np.log2(sums + table.pseudocount)
    return replace(table, genes=genes, values=sums).noting(info("transcripts-summed", note))
