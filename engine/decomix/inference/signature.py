"""What only a table and a signature together show: the signature's scale, and whether both grow with gene length."""

from dataclasses import replace

import numpy as np

from decomix.errors import NotApplicable, Question
from decomix.genes.identifiers import kind_of_id
from decomix.genes.lengths import gene_lengths
from decomix.genes.levels import FEWEST_GENES, are_made_up, usual_levels
from decomix.inference.summary import KnownGenes, typical_samples
from decomix.model.arrays import correlation, logarithms
from decomix.model.meaning import OPEN, Answer
from decomix.model.names import positions
from decomix.model.notes import guess, info
from decomix.model.reference import Profiles, Reference
from decomix.model.table import Table, from_log2, observed_mean
from decomix.model.vocabulary import BASES, LARGEST_LOGARITHM, DeclaredScale, Floats
from decomix.resources.downloads import Unavailable

_FEWEST_SHARED = 15
# The slope against log2 length is 1 for counts over TPM, and 0 for like over like.
_GROWS = 0.5
# Against the usual levels, which mix both, it is 0.06 to 0.7 in real reads, and -0.6 to 0 in TPM, arrays and UMIs.
_NO_READS = -0.1


def unlogged(values: Floats, scale: DeclaredScale | None) -> Floats:
    """Logarithms of abundances that stop at zero are those of x + 1."""
    added = scale in BASES and np.fmin.reduce(values, axis=None) == 0
    return from_log2(values * np.log2(BASES.get(scale or "log2", 2)), float(added))


def with_scale(signature: Reference, declared: DeclaredScale | None) -> Reference:
    """A matrix as it was read. If its values could be logarithms, its scale stays open until there is a table."""
    if declared is None:
        too_large = signature.matrix is not None and signature.matrix.means.max() > LARGEST_LOGARITHM
        return replace(signature, scale=Answer("linear", "guessed") if too_large else OPEN)
    of_ratios = declared in ("log2-ratio", "ratio")
    return replace(signature, values="ratio" if of_ratios else "abundance", scale=Answer(declared, "declared"))


def on_linear_scale(signature: Reference, table: Table) -> Reference:
    """The signature with linear profiles. Genes cannot differ far more in a mixture than in its parts, nor far less."""
    if (matrix := signature.matrix) is None or signature.values != "abundance":
        return signature
    if signature.scale != OPEN:
        _refuse_logged_table(signature, matrix, table)
        return signature
    signature = replace(signature, scale=Answer("linear", "guessed"))
    means, levels = _beside_levels(matrix, table)
    own = np.log2(means.mean(axis=1))
    if _standardised(own, levels, table):
        return replace(signature, values="standardised")
    if len(levels) < _FEWEST_SHARED or means.max() < 2 or len(np.unique(means)) < 8:
        return signature
    if own.std() > 0.55 * levels.std() or correlation(own, levels) < 0.3:
        return signature
    scale = _base(signature, means, levels)
    parts = {
        part: Profiles(profiles.genes, unlogged(profiles.means, scale))
        for part in ("matrix", "genome")
        if (profiles := getattr(signature, part)) and profiles.means.max() < LARGEST_LOGARITHM
    }
    note = f"Took the values of {signature.name} as {scale}, since genes differ far too little in it to be linear."
    notes = (guess("signature-scale-guessed", note), *signature.notes)
    return replace(signature, scale=Answer(scale, "guessed"), notes=notes, **parts)  # type: ignore[arg-type]


def _standardised(own: Floats, levels: Floats, table: Table) -> bool:
    """Whether the genes' levels, which real tissue shows, were taken out: by scaling each gene, or by marking it 1."""
    if len(levels) < 4 * _FEWEST_SHARED or table.scale == "log2-ratio" or own.std() > 0.55 * levels.std():
        return False
    no_logarithms = own.max() < 1 or correlation(own, levels) < 0.3
    rows, usual = usual_levels(table.names)
    return no_logarithms and KnownGenes.of(_levels(table)[rows], usual).show_levels


def _beside_levels(matrix: Profiles, table: Table) -> tuple[Floats, Floats]:
    """Some of the profiles' rows, and those genes' log2 levels: in the table or, if it holds ratios, as is usual."""
    if table.scale == "log2-ratio":
        rows, usual = usual_levels(matrix.genes)
        levels = usual[:, int(table.assay == "protein")]
    else:
        rows = np.flatnonzero((places := positions(matrix.genes, table.names)) >= 0)
        values = typical_samples(table, 16)[places[rows]]
        values = values if table.scale == "linear" else from_log2(values, table.pseudocount)
        levels = logarithms(observed_mean(values, axis=1))
    usable = np.isfinite(levels) & matrix.means[rows].any(axis=1)
    return matrix.means[rows[usable]], levels[usable]


def _base(signature: Reference, means: Floats, levels: Floats) -> DeclaredScale:
    """The one that gives genes the spread that they have in the table. Platforms differ by half in that."""
    undone = {scale: np.log2(unlogged(means, scale).mean(axis=1)) for scale in BASES}
    misfit = {scale: abs(np.log(own.std() / levels.std())) for scale, own in undone.items()}
    best = min(misfit, key=misfit.__getitem__)
    if best == "log2" or (misfit[best] < 0.15 and correlation(undone[best], levels) > 0.9):
        return best
    if means.max() > 13:  # No natural logarithm of a microarray's or a sequencer's value is so large.
        return "log2"
    raise Question(
        f"the signature {signature.name} holds logarithms, of a base that its values do not show; set "
        "`signature_scale` (--signature-scale; in a spec, the signature's `scale`) to log2, ln or log10",
        "signature_scale",
        BASES,
    )


def _refuse_logged_table(signature: Reference, matrix: Profiles, table: Table) -> None:
    if table.scale != "linear" or any((column > LARGEST_LOGARITHM).any() for column in table.values.T):
        return
    means, levels = _beside_levels(matrix, table)
    if len(levels) < 4 * _FEWEST_SHARED or levels.max() < 2:
        return
    own = np.log2(means.mean(axis=1))
    if levels.std() < 0.3 * own.std() and correlation(own, levels) > 0.8:
        raise Question(
            f"{table.source}: the values contradict the linear scale. Genes differ far less than in {signature.name}, "
            "so they are logarithms; set `scale` to log2, ln or log10",
            "scale",
            BASES,
        )


def lengths_to_divide_by(
    table: Table, reference: Reference, method: str, *, fitted: bool
) -> tuple[Table, Floats | None]:
    """The lengths that turn a table of reads into TPM, or None with a note on why it stays as it is.

    Profiles that are `fitted` may be in counts too, and then match the table as it is.
    """
    if are_made_up(table.genes) and kind_of_id(table.genes) is None:
        return table, None
    profiles = (reference.genome or reference.matrix) if fitted and reference.counts != "none" else None
    note = f"The counts were not corrected for gene length, as {reference.name} is not."
    if profiles is not None and reference.counts == "reads":
        return table.noting(info("lengths-kept", note)), None
    as_it_is = table.noting(guess("lengths-kept", note))
    excess = None if profiles is None else _excess(table, profiles)
    # This test needs no lengths, so it holds offline.
    if excess is not None and _agrees(excess):
        return as_it_is, None
    try:
        lengths = gene_lengths(table.genes if table.native_genes is None else table.native_genes)
    except Unavailable as error:
        raise Unavailable(
            f"{table.source} holds read counts, and {method} needs TPM, which takes the genes' lengths; "
            f"`counts: none` (--counts none) goes without. {error}"
        ) from error
    if np.isnan(lengths).mean() > 0.9:
        raise NotApplicable(
            f"{table.source} holds read counts, and {method} needs TPM, but the lengths of these genes are not "
            "known; give TPM or gene symbols, or go without by `counts: none` (--counts none)"
        )
    if excess is not None and _slope(excess, lengths, FEWEST_GENES) < _GROWS:
        return as_it_is, None
    if excess is None and table.meaning.counts.basis == "guessed":
        rows, usual = usual_levels(table.names)
        if _slope(_levels(table)[rows] - usual[:, 0], lengths[rows], 30 * FEWEST_GENES) < _NO_READS:
            note = "The whole numbers do not grow with gene length, so it was not divided out; `counts: reads` does."
            return table.noting(guess("lengths-kept", note)), None
    return table, np.where(np.isnan(lengths), np.nanmedian(lengths), lengths)


def _levels(table: Table) -> Floats:
    """Each gene's mean logarithm."""
    values = typical_samples(table)
    return observed_mean(logarithms(values) if table.scale == "linear" else values, axis=1)


def _excess(table: Table, profiles: Profiles) -> Floats:
    """Each gene's log2 level in the table over that in the profiles; NaN where either lacks it."""
    theirs = np.append(logarithms(profiles.means.mean(axis=1)), np.nan)
    return np.asarray(_levels(table) - theirs[positions(table.names, profiles.genes)])


def _agrees(excess: Floats) -> bool:
    """Genes' log2 lengths spread by about 1, so a smaller excess cannot grow with them."""
    seen = excess[np.isfinite(excess)]
    return len(seen) >= FEWEST_GENES and bool(seen.std() < _GROWS)


def _slope(excess: Floats, lengths: Floats, fewest: int) -> float:
    """Against log2 length; NaN with too few genes."""
    usable = np.isfinite(excess + lengths)
    return float(np.polyfit(np.log2(lengths[usable]), excess[usable], 1)[0]) if usable.sum() >= fewest else np.nan
