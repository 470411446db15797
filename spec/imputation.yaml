# yaml-language-server: $schema=schema.json
# Does it matter what is done with the proteome's missing values?
# The tables are CPTAC's 2019 endometrial release; `{cptac: ucec, assay: ...}` loads the current one.
version: 1
name: endometrial imputation
seed: 1

datasets:
  protein: {path: ../../shared/data/cptac_ucec/protein_log2ratio.tsv.gz, assay: protein, scale: log2-ratio, tissue: tumor}
  rna: {path: ../../shared/data/cptac_ucec/rna_log2.tsv.gz, assay: rna, scale: log2, tissue: tumor}

signatures: [LM7c, LM22]
methods: [xcell, mcpcounter, logmix]

studies:
  - kind: imputation
    pairs: [{rna: rna, protein: protein}]
    policies: [omit, zero, minimum, mean, knn, drop]
    level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte]
