# yaml-language-server: $schema=schema.json
# Choose a method for a proteome by its agreement with matched RNA, then deconvolve the proteome with it.
# The tables are CPTAC's 2019 endometrial release; `{cptac: ucec, assay: ...}` loads the current one.
version: 1
name: endometrial selection
seed: 1

datasets:
  protein: {path: ../../shared/data/cptac_ucec/protein_log2ratio.tsv.gz, assay: protein, scale: log2-ratio, tissue: tumor}
  rna: {path: ../../shared/data/cptac_ucec/rna_log2.tsv.gz, assay: rna, scale: log2, tissue: tumor}

# `default` is the built-in signature of each assay.
signatures: [default, LM7c, LM22]
methods: [logmix, xcell, mcpcounter, cibersort]

studies:
  - kind: agreement
    level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte]
    # On each sample's composition, so that the overall immune level cannot win alone.
    normalize: true
  - kind: selection
    datasets: [protein]
