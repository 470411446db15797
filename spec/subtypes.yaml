# yaml-language-server: $schema=schema.json
# Do the cells found in protein follow the immune subtypes (C1 to C6) that were assigned from RNA?
# The tables are CPTAC's 2019 endometrial release; `{cptac: ucec, assay: ...}` loads the current one.
version: 1
name: endometrial immune subtypes
seed: 1

datasets:
  protein: {path: ../../shared/data/cptac_ucec/protein_log2ratio.tsv.gz, assay: protein, scale: log2-ratio, tissue: tumor}

signatures: [LM7c]
methods: [xcell, mcpcounter, {name: logmix, signature: immune-protein}]

studies:
  # For your own groups, add `annotations: FILE` and `column: NAME`.
  - kind: subtypes
    min_group: 5
