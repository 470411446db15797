# yaml-language-server: $schema=schema.json
# The flow-cytometry comparison of the BayesDeBulk paper (Petralia 2021): 20 blood samples (Newman 2015, GSE65133),
# scored for each measured cell type.
version: 1
name: flow cytometry
seed: 1

datasets:
  # Downloaded by name, with its flow cytometry.
  newman: {cohort: newman}

signatures:
  - LM22
  - xcell
  # LM22's cell types, with the markers of both sources, as in the paper.
  - {name: LM22+xcell, merge: [LM22, xcell]}

methods:
  - {name: bayesdebulk, signature: LM22}
  - {name: bayesdebulk-merged, method: bayesdebulk, signature: LM22+xcell}
  - {name: cibersort, signature: LM22}
  # The published xCell, with its calibration for microarrays.
  - {name: xcell, signature: xcell, platform: array}

studies:
  - {kind: truth, metrics: [pearson, spearman, rmse]}
