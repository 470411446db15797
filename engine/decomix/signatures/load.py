"""From a name, file or frame to a signature whose genes are named as a table's are."""

import functools
from dataclasses import replace
from pathlib import Path

import polars as pl

from decomix.data.downloads import data_places
from decomix.data.identifiers import best_rows, map_names, mapping_available
from decomix.data.sheets.opening import Source, as_path
from decomix.errors import InputError, unknown_name
from decomix.signatures.files import read_file, with_reference
from decomix.signatures.named import SIGNATURES, NamedSignature
from decomix.signatures.signature import Profiles, Signature
from decomix.signatures.stored import is_stored, read_signature
from decomix.vocabulary import Scale

__all__ = ["SIGNATURES", "NamedSignature", "find_named", "load_signature", "reference_files", "signature_genes"]


def find_named(name: str) -> NamedSignature | None:
    """The signature of this name, in any letter case."""
    return next((SIGNATURES[known] for known in SIGNATURES if known.lower() == name.lower()), None)


def reference_files(path: Path) -> tuple[Path, ...]:
    """The whole-genome means, then deviations, that lie beside a user's signature: x_refMean.txt for x.txt."""
    stem = Path(path.name.removesuffix(".gz")).stem
    means, deviations = (path.with_name(stem + part + path.name[len(stem) :]) for part in ("_refMean", "_refStd"))
    return tuple(file for file in (means, deviations) if means.is_file() and file.is_file())


def load_signature(
    source: Source,
    *,
    name: str | None = None,
    exact_genes: bool = False,
    reference: bool = False,
    scale: Scale | None = None,
) -> Signature:
    """`reference` also loads whole-genome profiles. `scale` is that of a user's matrix, linear by default."""
    if known := source if isinstance(source, Signature) else isinstance(source, str) and find_named(source):
        available = not exact_genes and mapping_available()
        return _load_known(known, name or known.name, exact_genes, reference, data_places(), available)
    if (path := as_path(source)) is None:
        signature = read_file(source, "custom", scale)
    elif isinstance(source, str) and not path.suffix and len(path.parts) < 2 and not path.exists():
        raise InputError(f"{unknown_name('signature', source, SIGNATURES)} (nor is there such a file)")
    elif is_stored(path):
        signature = read_signature(path)
    else:
        signature = read_file(path, Path(path.name.removesuffix(".gz")).stem, scale)
        if reference and (beside := reference_files(path)):
            signature = with_reference(signature, beside[0], beside[1] if beside[1:] else None, scale)
    return _named_as_tables_are(replace(signature, name=name or signature.name), exact_genes)


@functools.lru_cache(maxsize=32)
def _load_known(
    known: NamedSignature | Signature, name: str, exact_genes: bool, reference: bool, *_depends_on: object
) -> Signature:
    """The same object each time, which lets the methods keep what they derive from it."""
    signature = known if isinstance(known, Signature) else known.loader(reference)
    return _named_as_tables_are(replace(signature, name=name), exact_genes)


def _named_as_tables_are(signature: Signature, exact_genes: bool) -> Signature:
    return _collapsed(signature if exact_genes else _mapped(signature))


@functools.lru_cache(maxsize=8)
def signature_genes(signature: Signature) -> pl.Series:
    """Every gene that a method may fit."""
    parts = [frame["gene"] for frame in (signature.markers, signature.pairs) if frame is not None]
    matrix = [profiles.genes for profiles in (signature.matrix, signature.anchors) if profiles is not None]
    return pl.concat([*matrix, *parts]).unique(maintain_order=True).alias("gene")


def _mapped(signature: Signature) -> Signature:
    written = signature_genes(signature)
    if signature.background is not None:
        written = pl.concat([written, signature.background]).unique(maintain_order=True)
    mapped = map_names(written)
    changes = pl.DataFrame({"alias": written, "gene": mapped.names})

    def rename(genes: pl.Series, others: pl.Series | None = None) -> pl.Series:
        return genes.replace_strict(changes["alias"], changes["gene"], default=genes if others is None else others)

    def renamed(frame: pl.DataFrame | None) -> pl.DataFrame | None:
        return None if frame is None else frame.with_columns(gene=rename(frame["gene"]))

    if (reference := signature.reference) is not None:
        reference = replace(reference, genes=rename(reference.genes, map_names(reference.genes).names))
    if (renamings := changes.filter(pl.col("alias") != pl.col("gene"))).is_empty():
        return replace(signature, reference=reference)
    # A table may keep one of these names, where mapping it would have been a guess.
    known = renamed(signature.aliases)
    return replace(
        signature,
        matrix=signature.matrix and replace(signature.matrix, genes=rename(signature.matrix.genes)),
        anchors=signature.anchors and replace(signature.anchors, genes=rename(signature.anchors.genes)),
        reference=reference,
        markers=renamed(signature.markers),
        pairs=renamed(signature.pairs),
        background=None if signature.background is None else rename(signature.background),
        aliases=renamings if known is None else pl.concat([known.select("alias", "gene"), renamings]),
        notes=(*signature.notes, *(f"{signature.name}: {note}" for note in mapped.notes[:1])),
    )


def _collapsed(signature: Signature) -> Signature:
    matrix = signature.matrix and _one_row_a_gene(signature.matrix)
    notes = signature.notes
    if matrix and signature.matrix and (lost := len(signature.matrix.genes) - len(matrix.genes)):
        notes += (f"{signature.name}: dropped {lost:,} rows that repeat a gene, keeping that with the highest mean.",)
    return replace(
        signature,
        matrix=matrix,
        anchors=signature.anchors and _one_row_a_gene(signature.anchors),
        reference=signature.reference and _one_row_a_gene(signature.reference),
        markers=None if signature.markers is None else signature.markers.unique(maintain_order=True),
        pairs=None if signature.pairs is None else signature.pairs.unique(maintain_order=True),
        background=None if signature.background is None else signature.background.unique(maintain_order=True),
        notes=notes,
    )


def _one_row_a_gene(profiles: Profiles) -> Profiles:
    if (rows := best_rows(profiles.genes, profiles.means)) is None:
        return profiles
    deviations = None if profiles.deviations is None else profiles.deviations[rows]
    drift = None if profiles.drift is None else profiles.drift[rows]
    return Profiles(profiles.genes.gather(rows), profiles.means[rows], deviations, drift)
