# yaml-language-server: $schema=schema.json
# Three methods against flow cytometry in 20 blood samples (Newman 2015, GSE65133), at two levels of detail.
# Without these tables, write `newman: {cohort: newman}`, which downloads the published copy.
version: 1
name: newman
seed: 1

datasets:
  newman:
    path: ../../shared/data/newman2015_pbmc/expression.tsv.gz
    truth: ../../shared/data/newman2015_pbmc/truth.tsv
    assay: rna
    scale: linear

signatures: [LM22]
methods: [cibersort, nnls, bayesdebulk]

studies:
  - {kind: truth, name: coarse, level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte]}
  - {kind: truth, name: fine}
