"""From a name, file or frame to a signature whose genes are named as a table's are."""

import functools
from copy import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from decomix.errors import InputError, unknown_name
from decomix.genes.identifiers import best_rows, map_names, mapping_available
from decomix.genes.species import species_of
from decomix.model.notes import info
from decomix.model.reference import Profiles, Reference
from decomix.model.sums import CellSums
from decomix.model.vocabulary import DeclaredScale, Source
from decomix.progress import step
from decomix.references.catalogue import SIGNATURES, NamedSignature, find_named
from decomix.references.r_objects import R_SUFFIXES, read_r_reference
from decomix.references.stored import is_stored, read_signature
from decomix.resources.downloads import data_places
from decomix.sheets.opening import as_path

MOST_PROFILES = 500


def load_signature(
    source: Source | Reference,
    *,
    name: str | None = None,
    exact_genes: bool = False,
    genome: bool = True,
    scale: DeclaredScale | None = None,
) -> Reference:
    """Load a signature, with its genes under their approved symbols.

    Args:
        source: A name from `decomix signature list`, or a matrix, marker list or built signature as a file or a frame.
            Labelled single cells are built into a signature, with the builder's defaults.
        name: Its label in results; by default its own, or its file's.
        exact_genes: Leave the gene names as written.
        genome: Also load its whole-genome profiles, where it has them.
        scale: That of a matrix; linear by default.
    """
    found = find_reference(source, name=name, exact_genes=exact_genes, genome=genome, scale=scale)
    # Polars objects cannot be made read-only as arrays are, so the caller gets copies of those in the cache.
    return cast(Reference, _copied(found))


def _copied(value: Any) -> Any:
    if isinstance(value, Reference | Profiles | CellSums):
        return replace(value, **{field.name: _copied(getattr(value, field.name)) for field in fields(value)})
    return copy(value) if isinstance(value, pl.Series | pl.DataFrame | dict) else value


@step("Loading the signature")
def find_reference(
    source: Source | Reference,
    *,
    name: str | None = None,
    exact_genes: bool = False,
    genome: bool = False,
    scale: DeclaredScale | None = None,
) -> Reference:
    """As `load_signature`, but the result may be shared."""
    if known := source if isinstance(source, Reference) else isinstance(source, str) and find_named(source):
        available = not exact_genes and mapping_available()
        return _load_known(known, name or known.name, exact_genes, genome, data_places(), available)
    if isinstance(source, str) and not (path := Path(source)).suffix and len(path.parts) < 2 and not path.exists():
        raise InputError(f"{unknown_name('signature', source, SIGNATURES)} (nor is there such a file)")
    signature = _read(source, exact_genes, genome, scale)
    return _named_as_tables_are(replace(signature, name=name or signature.name), exact_genes)


def _read(source: Source, exact_genes: bool, genome: bool, scale: DeclaredScale | None) -> Reference:
    """A user's own signature: a frame, a file of any kind, or cells to build it from."""
    path = as_path(source)
    if path and is_stored(path):
        return read_signature(path)
    if path and path.suffix.lower() in R_SUFFIXES:
        return read_r_reference(path)

    # Most runs use a named signature, and need not wait for the imports of the readers and the builder.
    from decomix.references.build.builder import build_signature
    from decomix.references.build.sources import needs_building
    from decomix.references.files import read_file, reference_files, with_genome

    name = (path and Path(path.name.removesuffix(".gz")).stem) or "custom"
    if needs_building(source):
        return build_signature(source, name=name, scale=scale, exact_genes=exact_genes)
    signature = read_file(source, name, scale)
    if signature.matrix is not None and len(signature.cell_types) > MOST_PROFILES:
        raise InputError(
            f"{path or 'the signature'}: its {len(signature.cell_types):,} columns are over the limit of "
            f"{MOST_PROFILES} cell types; if they are cells or samples, build a signature from them and their labels"
        )
    if path and genome and (beside := reference_files(path)):
        return with_genome(signature, beside[0], beside[1] if beside[1:] else None, scale)
    return signature


@functools.lru_cache(maxsize=32)
def _load_known(
    known: NamedSignature | Reference, name: str, exact_genes: bool, genome: bool, *_depends_on: object
) -> Reference:
    """The same object each time, which lets the methods keep what they derive from it."""
    signature = known if isinstance(known, Reference) else known.load(genome)
    return _named_as_tables_are(replace(signature, name=name), exact_genes)


def _named_as_tables_are(signature: Reference, exact_genes: bool) -> Reference:
    return _collapsed(signature if exact_genes else _mapped(signature))


def _mapped(signature: Reference) -> Reference:
    written = signature.genes
    if signature.background is not None:
        written = pl.concat([written, signature.background]).unique(maintain_order=True)
    species = signature.species or species_of(written)
    mapped = map_names(written, species)

    def rename(genes: pl.Series) -> pl.Series:
        return genes if renamings.is_empty() else genes.replace_strict(written, mapped.names, default=genes)

    def rename_genome(genes: pl.Series) -> pl.Series:
        return genes.replace_strict(written, mapped.names, default=map_names(genes, species).names)

    renamings = pl.DataFrame({"alias": written, "gene": mapped.names}).filter(written != mapped.names)
    signature = replace(signature.rename_genes(rename, rename_genome), species=species)
    if renamings.is_empty():
        return signature
    # A table may keep one of these names, where mapping it would have been a guess.
    known = signature.aliases
    aliases = renamings if known is None else pl.concat([known.select("alias", "gene"), renamings])
    notes = (info("signature-genes-mapped", note).about(signature.name) for note in mapped.notes[:1])
    return replace(signature, aliases=aliases, notes=(*signature.notes, *notes))


def _collapsed(signature: Reference) -> Reference:
    single = signature.map_profiles(_one_row_a_gene).map_lists(lambda listed: listed.unique(maintain_order=True))
    sums = signature.cell_sums
    if sums and (rows := best_rows(sums.genes, sums.state_sums)) is not None:
        sums = sums.take(rows)
    notes = signature.notes
    if signature.matrix and single.matrix and (lost := len(signature.matrix.genes) - len(single.matrix.genes)):
        dropped = f"dropped {lost:,} rows that repeat a gene, keeping that with the highest mean."
        notes += (info("signature-genes-repeated", dropped).about(signature.name),)
    background = None if signature.background is None else signature.background.unique(maintain_order=True)
    return replace(single, cell_sums=sums, background=background, notes=notes)


def _one_row_a_gene(profiles: Profiles) -> Profiles:
    return profiles if (rows := best_rows(profiles.genes, profiles.means)) is None else profiles.take(rows)
