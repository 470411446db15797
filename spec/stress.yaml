# yaml-language-server: $schema=schema.json
# Beyond the papers: how each method holds up under unknown tumour, noise, dropout and a type that its
# signature lacks; how much one type spills into another; and the smallest fraction that it detects.
version: 1
name: stress
seed: 1

datasets:
  sorted:
    path: ../../shared/data/rieckmann2017/protein_log2.tsv.gz
    sample_sheet: ../../shared/data/rieckmann2017/samples.tsv
    assay: protein
    scale: log2

signatures:
  - {name: built, build: sorted, label_column: cell_type_lm9}
methods: [logmix, cibersort, epic, nnls, mcpcounter, xcell]

studies:
  - kind: stress
    profiles: sorted
    label_column: cell_type_lm9
    hold_out: [04]
    absent: [B cells, T8 cells, Neutrophil]
