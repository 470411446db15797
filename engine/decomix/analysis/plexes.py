"""The section of the page on TMT plexes, before and after they were bridged."""

import numpy as np
import polars as pl

from decomix.figures.findings import Figure, Findings
from decomix.inference.plexes import FEWEST_PROTEINS
from decomix.model.names import positions
from decomix.model.table import Bridging
from decomix.model.vocabulary import Floats, Indices


def plexes_section(bridging: Bridging) -> Findings:
    plexes = bridging.samples["plex"]
    count = plexes.n_unique()
    headline = f"The {count} plexes were bridged by {bridging.how}."
    proteins, samples = bridging.before.shape
    if proteins < FEWEST_PROTEINS:
        return Findings("plexes", "plexes", headline)
    frames = []
    shares = []
    for stage, logs in (("before bridging", bridging.before), ("after bridging", bridging.after)):
        centred = logs - logs.mean(axis=1, keepdims=True)
        centred -= np.median(centred, axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        shares.append(_share_of_plexes(centred, positions(plexes, plexes)))
        first, second = _components(centred)
        frames.append(bridging.samples.with_columns(stage=pl.lit(stage), PC1=first, PC2=second))
    headline += (
        f" They explained {shares[0]:.0%} of the proteins' variance before and {shares[1]:.0%} after, where chance "
        f"gives {(count - 1) / (samples - 1):.0%}."
    )
    caption = (
        f"The first two principal components of {proteins:,} proteins without gaps, in log2. Each point is a sample. "
        "After bridging, the plexes should mix, unless they hold different kinds of sample."
    )
    title = "Plexes before and after bridging"
    figure = Figure("bridging", "scatter", title, caption, pl.concat(frames), "PC1", "PC2", "plex", panels="stage")
    return Findings("plexes", "plexes", headline, figures=(figure,))


def plexes_methods(bridging: Bridging) -> str:
    return (
        f"TMT plexes were bridged by {bridging.how}, protein by protein, keeping each protein's mean log intensity "
        "over the plexes. Pooled and empty channels were excluded."
    )


def _share_of_plexes(centred: Floats, codes: Indices) -> float:
    between = sum((codes == code).sum() * (centred[:, codes == code].mean(axis=1) ** 2).sum() for code in set(codes))
    return float(between / ((centred**2).sum() or 1))


def _components(centred: Floats) -> Floats:
    """The samples' first two scores, each signed so that its largest is positive."""
    _, sizes, directions = np.linalg.svd(centred, full_matrices=False)
    scores = sizes[:2, None] * directions[:2]
    return np.asarray(scores * np.sign(scores[[0, 1], abs(scores).argmax(axis=1)])[:, None]).round(4)
