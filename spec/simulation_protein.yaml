# yaml-language-server: $schema=schema.json
# Decomprolute's protein simulation: mixtures of nine sorted immune cell types (Rieckmann 2017, PXD004352),
# deconvolved with less and less of each signature.
# The sorted cells have no pinned download (docs/science/papers.md), so point the two paths at your copy. Without one,
# write `profiles: LM7c` and drop `built` and `hold_out`: replicates are then drawn from its means and deviations.
version: 2
name: protein simulation
seed: 1

datasets:
  sorted:
    path: ../../shared/data/rieckmann2017/protein_log2.tsv.gz
    sample_sheet: ../../shared/data/rieckmann2017/samples.tsv
    assay: protein
    scale: log2

signatures:
  # Both were made from all four donors, so their scores are in-sample.
  - LM7c
  - LM9
  - {name: built, build: sorted, label_column: cell_type_lm9}
methods: [cibersort, epic, mcpcounter, xcell, logmix]

studies:
  - kind: simulation
    profiles: sorted
    label_column: cell_type_lm9
    # Only this donor is mixed, and `built` is made without it.
    hold_out: [04]
    samples: 50
    replicates: 5
    percentages: [10, 20, 40, 60, 80, 100]
    repeats: 5
