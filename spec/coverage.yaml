# yaml-language-server: $schema=schema.json
# What there is to work with: the samples of a cohort, and the markers that each assay lacks.
# The tables are CPTAC's 2019 endometrial release; `{cptac: ucec, assay: ...}` loads the current one.
version: 1
name: endometrial coverage

datasets:
  protein: {path: ../../shared/data/cptac_ucec/protein_log2ratio.tsv.gz, assay: protein, scale: log2-ratio}
  rna: {path: ../../shared/data/cptac_ucec/rna_log2.tsv.gz, assay: rna, scale: log2}

signatures: [LM7c, LM9, LM22, PBMC, Matrisome, immune-protein]

studies:
  - kind: cohorts
    pairs: [{rna: rna, protein: protein, name: ucec}]
  - kind: coverage
