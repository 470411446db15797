version: 1
name: stored
seed: 1
datasets:
  mixtures:
    simulate: {profiles: built, samples: 6, noise: 0.1}
    exact_genes: true
signatures: [{name: built, path: signature.json}]
methods: [nnls, {name: scores, method: mcpcounter}]
studies:
  - {kind: truth, metrics: [pearson], level: [B cell, monocyte]}
