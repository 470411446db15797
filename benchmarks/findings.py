"""Whether the findings of `analyze` can be believed: false findings, power, changes within a type, and TMT plexes.

With DECOMIX_RELEASED_PYTHON, which --write needs for the first three topics, that release analyses the same draws.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

import decomix
from decomix.model.table import Table
from designs import NULLS, POWERS, made_up, pseudobulks, with_monocytes
from harness import output, released_python, shared, topic_parser
from pages import DOCS, Measured, markdown, publish

FDR = 0.05
MANY_GENES = 10
REPEATS = 3
TUMOUR = "tumour or parenchyma"
MONOCYTES = "monocytes"


def found(values: pl.Series) -> int:
    return int((values < FDR).sum())


def drawn(design: str, draws: int, seed: int) -> list[float]:
    counts = []
    for turn in range(draws if design in NULLS else draws // 2):
        try:
            types, genes = (NULLS | POWERS)[design][1](np.random.default_rng([seed, turn])).results()
        except decomix.NotApplicable:
            continue
        plain = types["model_p" if "model_p" in types.columns else "p"].drop_nulls()
        shares = [found(types["q"]) / types["q"].count(), (false_discovery_control(plain) < FDR).mean()]
        counts.append([*shares, found(genes["q"]), found(genes["adjusted_q"])])
    types, plain, genes, adjusted = np.array(counts).T
    if design in NULLS:
        return [(types > 0).mean(), (genes > MANY_GENES).mean(), (adjusted > MANY_GENES).mean(), len(counts)]
    return [types.mean(), plain.mean(), genes.mean(), adjusted.mean(), len(counts)]


def misplaced(draws: int, seed: int) -> list[float]:
    """The mean numbers of genes that added monocytes bring, and the most that are placed in other cells."""
    counts = []
    for turn in range(max(draws // 10, 1)):
        genes = with_monocytes(np.random.default_rng([seed, turn])).results()[1]
        wrong = genes["cell_type"].str.contains("tumour|fibroblast").sum()
        counts.append([found(genes["q"]), found(genes["adjusted_q"]), genes["cell_type"].count(), wrong])
    return [*np.mean(counts, axis=0)[:3], max(each[3] for each in counts)]


def figures(design: str, asked: argparse.Namespace) -> list[float]:
    measure = misplaced if design == MONOCYTES else partial(drawn, design)
    measured = list(map(float, measure(asked.draws, asked.seed)))
    print(design, np.round(measured, 2).tolist(), file=sys.stderr, flush=True)
    return measured


def compared(design: str, asked: argparse.Namespace, *forms: str) -> list[str]:
    """A design's figures in these formats, with the release's in brackets."""
    then = None
    if asked.write or os.environ.get("DECOMIX_RELEASED_PYTHON"):
        options = f"--bare={design}", f"--draws={asked.draws}", f"--seed={asked.seed}"
        then = json.loads(output(released_python(), __file__, *options))
    now = figures(design, asked)
    return [f"{now[at]:{form}}" + (f" ({then[at]:{form}})" if then else "") for at, form in enumerate(forms)]


def nulls(asked: argparse.Namespace) -> Measured:
    rows = [(label, *compared(design, asked, *[".0%"] * 3)) for design, (label, _) in NULLS.items()]
    return Measured(
        "analysis", {"nulls": markdown("Design | Any cell type | Over 10 genes | Over 10 genes, adjusted", rows)}
    )


def power(asked: argparse.Namespace) -> Measured:
    rows = []
    for design, (label, _) in POWERS.items():
        types, plain, *genes = compared(design, asked, ".0%", ".0%", ",.0f", ",.0f")
        # The release has only the plain test, so its second figure repeats its first.
        rows.append((label, types, plain.split()[0], *genes))
    header = "Design | Types found | The same by `model_p` | Genes found | After adjusting"
    return Measured("analysis", {"power": markdown(header, rows)})


def monocytes(asked: argparse.Namespace) -> Measured:
    header = "Genes that differ | After adjusting | Placed in a type | In tumour cells or fibroblasts, at worst"
    return Measured("analysis", {MONOCYTES: markdown(header, [compared(MONOCYTES, asked, *[",.0f"] * 4)])})


def simulations() -> Measured:
    rows = []
    for samples in 24, 60, 200:
        for within in None, TUMOUR, "macrophage":
            counts = np.zeros(5)
            for seed in range(REPEATS):
                made = made_up(samples, 6000, seed, within)
                table = decomix.differential_expression(decomix.deconvolve(made.table), made.table, "group").table
                before, found = ((table[q] < 0.05).fill_null(False).to_numpy() for q in ("q", "adjusted_q"))
                named = (table["cell_type"] == (within or "")).fill_null(False).to_numpy()
                doubled = made.doubled
                counts += [
                    each.sum()
                    for each in (before & ~doubled, found & ~doubled, doubled, found & doubled, named & doubled)
                ]
            counts /= REPEATS
            rows.append([str(samples), within or "none", *(f"{count:,.0f}" for count in counts)])
    header = [
        "Samples",
        "Type that changes",
        "False, unadjusted",
        "False, adjusted",
        "Doubled",
        "Found",
        "With the right type",
    ]
    return Measured("analysis", {"simulations": markdown(" | ".join(header), rows)})


def _guesses(table: Table) -> Iterator[np.ndarray]:
    yield decomix.expression_by_type(decomix.deconvolve(table), table).in_samples(TUMOUR).drop("gene").to_numpy()
    yield table.values
    label = next(name for name in decomix.load_signature("instaprism-luad").cell_types if "alignant" in name)
    theirs = decomix.deconvolve(table, "instaprism", "instaprism-luad", expression=[label]).tables["sample_expression"]
    values = (
        table.genes.to_frame("gene")
        .join(theirs, "gene", "left", maintain_order="left")
        .select(table.samples)
        .to_numpy()
    )
    yield values / np.nansum(values, axis=0) * 1e6


def tumour_expression() -> Measured:
    sums = decomix.load_table(shared("data/kim2020_lung_cells/expression.tsv.gz")).to_frame()
    rows = []
    for each in 1, 4:
        scores = []
        for seed in range(REPEATS):
            table, truth = pseudobulks(sums, each, seed)
            guesses = list(_guesses(table))
            samples = ~np.isnan(guesses[0]).all(axis=0)
            genes = ((truth > 0).mean(axis=1) > 0.5) & ~np.isnan(np.array(guesses)[:, :, samples]).any(axis=(0, 2))
            for scale in np.log1p, np.asarray:
                true, *found = (scale(values[genes][:, samples]) for values in (truth, *guesses))
                scores.append(
                    [
                        genes.sum(),
                        *(np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(true, one, strict=True)]) for one in found),
                    ]
                )
        for scale, (count, *means) in zip(
            ("log", "linear"), np.reshape(scores, (REPEATS, 2, -1)).mean(axis=0), strict=True
        ):
            rows.append([f"{len(table.samples)}, {scale}", f"{count:,.0f}", *(f"{mean:.3f}" for mean in means)])
    return Measured(
        "analysis", {"tumour_expression": markdown("Samples, scale | Genes | decomix | The bulk | instaprism", rows)}
    )


def bridging() -> Measured:
    # The last release runs this script too, and lacks modules that `plexes` needs.
    import plexes

    rows = []
    for label, table in plexes.tumours().items():
        for way in ("nothing", "pools", "means", plexes.IDEAL):
            ranges, false, mixed, unmixed = zip(
                *(plexes.measured(table, way, seed) for seed in range(REPEATS)), strict=True
            )
            kept = "stops" if way == "means" else np.mean(unmixed)
            worst = "a replicate has no estimate" if np.isnan(ranges).any() else max(ranges)
            rows.append((label, way, worst, max(false), np.mean(mixed), kept))
    header = "Tumours | Bridged by | Range of the replicate's purity | Genes that differ by plex"
    return Measured(
        "platforms", {"bridging": markdown(f"{header} | Effect, groups mixed | Effect, a group a plex", rows)}
    )


def picture(write: bool) -> Measured:
    table, sheet = (shared(f"data/tcga_breast/{name}") for name in ("protein.tsv.gz", "samples.tsv"))
    analysis = decomix.analyze(table, sample_sheet=sheet, assay="protein", by="pam50")
    print(*analysis.findings, sep="\n")
    if write:
        analysis.charts()["differential-volcano"].save(DOCS / "images/analysis.png", scale_factor=1.2)
    return Measured("analysis", {})


def main() -> bool:
    topics = {
        "nulls": lambda: nulls(asked),
        "power": lambda: power(asked),
        MONOCYTES: lambda: monocytes(asked),
        "adjusting": simulations,
        "expression": tumour_expression,
        "plexes": bridging,
        "picture": lambda: picture(asked.write),
    }
    parser = topic_parser(topics, __doc__)
    parser.add_argument("--write", action="store_true", help="put the tables and the picture in docs/")
    parser.add_argument("--draws", type=int, default=40, help="of each design in which nothing differs")
    parser.add_argument("--seed", type=int, default=2, help="the tests were built on other seeds than the default")
    parser.add_argument("--bare", metavar="DESIGN", help="print only this design's figures, as JSON")
    asked = parser.parse_args()
    if asked.bare:
        print(json.dumps(figures(asked.bare, asked)))
        return True
    return publish((topics[name]() for name in asked.topics or topics), asked.write)


if __name__ == "__main__":
    sys.exit(not main())
