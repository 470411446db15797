"""Making sure that a table and a signature speak of the same genes."""

from dataclasses import replace

import numpy as np
import polars as pl

from decomix.errors import InputError, listing
from decomix.genes.hgnc import HGNC_FILE
from decomix.genes.identifiers import collapse, kind_of_id, mapping_available
from decomix.genes.levels import usual_levels
from decomix.genes.species import share, species_of
from decomix.genes.transcripts import are_transcripts
from decomix.inference.gene_names import PROBE
from decomix.model.names import Names, positions
from decomix.model.notes import info, warning
from decomix.model.reference import Reference
from decomix.model.table import Table, counted
from decomix.model.vocabulary import Flags
from decomix.references.orthologues import across_species
from decomix.resources.downloads import how_to_get


def match_genes(table: Table, signature: Reference, exact_genes: bool = False) -> Table:
    """The table with genes under the signature's names; an error that says why, if the two share none."""
    table = table if exact_genes else across_species(table, signature)
    wanted = signature.genes
    found = _among(wanted, table.names)
    if (
        signature.aliases is not None
        and not exact_genes
        and table.species != "other"
        and not found.all()
        and not (table.meaning.rows.value == "numbers" and signature.provenance)
    ):
        renamed = _with_aliases(table, signature.aliases, wanted, wanted.filter(~found))
        found = found if renamed is table else _among(wanted, renamed.names)
        table = renamed
    if lost := sorted(set(table.contaminants).intersection(wanted.filter(~found) if table.contaminants else ())):
        note = (
            f"{counted(len(lost), 'marker')} of {signature.name} went with the contaminants: {listing(lost, 10)}; "
            "`keep_contaminants` keeps them."
        )
        table = table.noting(warning("markers-among-contaminants", note))
    # Names such as C3 are the same in every species and may be all that is shared.
    cause = _mismatch(table, wanted, exact_genes) if 10 * found.sum() < len(wanted) else ""
    if cause or not found.any():
        shared = f"only {counted(found.sum(), 'gene')}" if found.any() else "no gene"
        raise InputError(
            f"{table.source} and the signature {signature.name} share {shared}: the table has "
            f"{_examples(table.genes)} and the signature {_examples(wanted)}. "
            + (cause or "If another of its columns names the genes, give that as `gene_column` (--gene-column).")
        )
    return table if exact_genes or mapping_available() else _without_hgnc(table, signature, found)


def _without_hgnc(table: Table, signature: Reference, found: Flags) -> Table:
    """Refuses where a large part of the table is known to be out of reach, and warns of what else may be."""
    if found.all() or signature.aliases is not None or len(usual_levels(signature.genes)[0]) < 10:
        return table
    lost = f"{(~found).sum():,} of the {len(found):,} genes of {signature.name} are not in {table.source} as written"
    ours, theirs = (share(genes, r"^(ENSG\d{11}|[OPQ]\d[A-Z\d]{3}\d)") for genes in (table.genes, signature.genes))
    if abs(ours - theirs) > 0.1:
        raise InputError(
            f"{lost}, and its ids need the HGNC table, which is not on this machine. {how_to_get(HGNC_FILE)} "
            "`exact_genes` goes without."
        )
    note = f"{lost}. The HGNC table, which is not on this machine, may find them under other names."
    return table.noting(warning("genes-not-found", note))


def _among(names: pl.Series | Names, others: pl.Series | Names) -> Flags:
    return positions(names, others) >= 0


def _examples(genes: pl.Series) -> str:
    return ", ".join(genes.gather_every(max(1, len(genes) // 4)).head(4).str.head(40))


def _with_aliases(table: Table, aliases: pl.DataFrame, wanted: pl.Series, absent: pl.Series) -> Table:
    genes, count = _renamed(table.names, wanted, absent, aliases)
    if not count:
        return table
    note = f"Matched {counted(count, 'row')} by the other names that the signature lists for its genes."
    return collapse(replace(table, genes=genes).noting(info("aliases-matched", note)))


def _renamed(genes: Names, wanted: pl.Series, absent: pl.Series, aliases: pl.DataFrame) -> tuple[pl.Series, int]:
    """Genes under an unambiguous alias of a wanted gene that is `absent` get that gene's name."""
    names = genes
    if kind_of_id(genes.series) in ("Ensembl ids", "UniProt accessions"):  # Without versions and isoforms.
        names = Names(genes.series.str.replace(r"^(?:(?:sp|tr)\|)?([A-Z\d]{6,15})[.|;\-].*", "$1"))
    written = Names(aliases["alias"])
    present = _among(written, names) & ~_among(written, wanted)
    if not (present & _among(aliases["gene"], absent)).any():
        return genes.series, 0
    usable = aliases.select("alias", "gene").filter(present).unique()
    usable = usable.filter(usable["alias"].is_unique().to_numpy() & _among(usable["gene"], absent))
    places = positions(names, usable["alias"])
    rows = np.flatnonzero(places >= 0)
    return genes.series.clone().scatter(rows, usable["gene"][places[rows]]), len(rows)


def _mismatch(table: Table, wanted: pl.Series, exact_genes: bool) -> str:
    """Why the two sides cannot meet, where that shows."""
    if {species_of(table.genes), species_of(wanted)} == {"human", "mouse"} and (exact_genes or not table.species):
        return "One has mouse genes and the other human ones; orthologues are not matched when `exact_genes` is set."
    if table.meaning.rows.value == "numbers":
        return (
            "The table's numbers look like those of rows or probes. Name the column of genes with `gene_column`, "
            "or give `gene_map`; if they are Entrez ids, call their column `entrez`."
        )
    if are_transcripts(table.genes) and not are_transcripts(wanted):
        return "The table's rows are transcripts; give a table of their genes as `gene_map` (--gene-map) to sum them."
    if share(table.genes, PROBE) > 0.5 > share(wanted, PROBE):
        return "The table's rows are an array's probes; give the platform's table of genes as `gene_map` (--gene-map)."
    if share(wanted, PROBE) > 0.5 or are_transcripts(wanted):
        return "If the table has such names too, name their column with `gene_column`."
    if 2 * pl.Series(table.samples).is_in(wanted.implode()).sum() > min(len(table.samples), len(wanted)):
        return "The genes seem to be in the table's columns: set `samples_in` to rows."
    if (ours := kind_of_id(table.genes)) != (theirs := kind_of_id(wanted)):
        if exact_genes:
            return f"{ours or theirs} are not mapped to symbols when `exact_genes` is set."
        if not mapping_available():
            return f"{ours or theirs} need the HGNC table, which is not on this machine. {how_to_get(HGNC_FILE)}"
        if ours == "UniProt accessions":
            return "Few of these accessions are known: they may be of a species other than human or mouse."
    if (
        _among(wanted.str.to_uppercase(), table.genes.str.to_uppercase()).sum()
        > 2 * _among(wanted, table.names).sum() + 1
    ):
        return "The names differ in letter case."
    return ""
