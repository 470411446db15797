# yaml-language-server: $schema=schema.json
# Decomprolute's main experiment: does a method find the same cells in protein as in RNA?
# The tables are CPTAC's 2019 endometrial release; `{cptac: ucec, assay: ...}` loads the current one.
version: 1
name: endometrial agreement
seed: 1

datasets:
  protein:
    path: ../../shared/data/cptac_ucec/protein_log2ratio.tsv.gz
    assay: protein
    scale: log2-ratio
    tissue: tumor
    # The paper's recipe. Without it, the methods that fit abundances are skipped on ratios.
    ratios: exponentiate
    missing: zero
  rna: {path: ../../shared/data/cptac_ucec/rna_log2.tsv.gz, assay: rna, scale: log2, tissue: tumor}

signatures: [LM7c, LM22]
methods: [cibersort, epic, mcpcounter, xcell]

studies:
  - kind: agreement
    pairs: [{rna: rna, protein: protein, name: ucec}]
    level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte]
    metrics: [spearman, js]
