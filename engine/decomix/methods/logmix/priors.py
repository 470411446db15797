"""Every number that logmix assumes. docs/science/accuracy.md says what removing each part of the model costs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    """Spreads are standard deviations of natural logarithms."""

    # Degrees of freedom of the Student t distribution of the residuals.
    error_tails: float = 8.0
    # The spread of a measurement around the reference's prediction, and that of a platform's response to a gene.
    noise: float = 0.5
    platform_noise: float = 0.5
    # Each sample scales those by a factor of its own, which is shrunk toward 1 as if by this many genes.
    noise_genes: float = 2.0
    # Added before taking logarithms, as a share of the median gene's level; less if the low levels were learned.
    offset: float = 0.15
    trained_offset: float = 0.015
    # The signal that every gene has from no cell, as a share of that offset, and its spread.
    background: float = 0.15
    background_spread: float = 1.4
    # Where a proteome's gaps are mostly low values: the quantile of its values at which half go undetected,
    # and the chance that a protein is missed however high it is.
    detection_quantile: float = 0.03
    random_gaps: float = 0.1

    # The rest of a reference that does not bring these itself: the coefficient of variation of a level,
    variation: float = 0.3
    # the shape of the gamma distribution of a gene's level over types that differ in it,
    marker_shape: float = 0.5
    # how far a type's two states lie from its mean, in standard deviations of its drift,
    drift: float = 2.5
    # the spread of a type's amount alone (less if its typical share is known), with similar types, and between states,
    own_spread: float = 1.0
    spread_around_typical: float = 0.45
    kin_spread: float = 0.5
    state_spread: float = 0.9
    # and the usual share of cells that it lacks, its spread, and the coefficient of variation of their levels.
    other: float = 0.08
    other_spread: float = 2.5
    other_variation: float = 1.0
    # The spread of those cells' total RNA at a given level of the anchors.
    other_error: float = 0.65
    # The prior odds that a sample has such cells, and the error of the known types' part: at least, and for each unit
    # of the error of one gene.
    odds_of_other: float = 0.25
    least_anchor_error: float = 0.09
    anchor_error: float = 0.35
    # What its types are taken to make up of the average sample, where only ratios are known.
    assumed_known: float = 0.2

    # The spread of a gene's response on a cohort's platform, and the samples' worth of the prior on its noise.
    response_spread: float = 0.5
    noise_samples: float = 4.0

    # The error that all the genes of a state share, as a part of the error of one gene.
    shared_error: float = 0.6
    # The spread of a cell's content of RNA around the reference's figure.
    content_error: float = 0.2
    # What similar types take from each other whatever their amounts, on the scale of arcsin(sqrt(fraction)).
    cross_talk: float = 0.06

    # A sample fits if the model explains this much of the variance of its log abundances,
    least_fit: float = 0.15
    # and is this many standard deviations above what shuffled gene names would give,
    least_evidence: float = 4.0
    # or if it explains this much, since a small signature cannot give that evidence.
    close_fit: float = 0.85
    # A reference is of another tissue if it fits by less than half, and lacks more than this much of the sample.
    most_lacking: float = 0.85
    # Neither counts against a sample in which the markers of one of its organ's own types show this share of it.
    least_marked: float = 0.15
    # Where the markers of each show less than this in most samples, it is enough to lack half.
    faintest_marked: float = 0.05
    # A proteome is of a fluid if those proteins have this many times the signal of the signature's.
    most_fluid: float = 20.0
    # Beyond this difference between platforms, unknown cells that are not certain cannot be measured.
    foreign_platform: float = 0.3
    # A type is reported if the measured genes would give its log amount a standard error below this.
    largest_error: float = 1.0
    # With fewer of its genes than this, purity moves by more than 0.1 with the choice of genes.
    fewest_for_tumour: int = 30


PRIORS = Priors()
