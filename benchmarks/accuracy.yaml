# yaml-language-server: $schema=../spec/schema.json
# The accuracy table of docs/logmix.md. `python benchmarks/accuracy.py` runs this and prints the table.
version: 1
name: accuracy
seed: 1

datasets:
  newman:
    path: ../../shared/data/newman2015_pbmc/expression.tsv.gz
    truth: ../../shared/data/newman2015_pbmc/truth.tsv
    assay: rna
    scale: linear
  sdy420:
    path: ../../shared/data/sdy420_pbmc/expression.tsv.gz
    truth: ../../shared/data/sdy420_pbmc/truth.tsv
    assay: rna
    scale: log2
  finotello:
    path: ../../shared/data/finotello2019_pbmc/expression.tsv.gz
    truth: ../../shared/data/finotello2019_pbmc/truth.tsv
    assay: rna
    scale: linear
  hoek:
    path: ../../shared/data/hoek2015_pbmc/expression.tsv.gz
    truth: ../../shared/data/hoek2015_pbmc/truth.tsv
    assay: rna
    scale: linear
  racle:
    path: ../../shared/data/racle2017_melanoma/expression.tsv.gz
    truth: ../../shared/data/racle2017_melanoma/truth.tsv
    assay: rna
    scale: linear
  rieckmann:
    path: ../../shared/data/rieckmann2017/protein_log2.tsv.gz
    sample_sheet: ../../shared/data/rieckmann2017/samples.tsv
    assay: protein
    scale: log2
  proteomixture:
    path: ../../shared/data/proteomixture/protein_log2ratio.tsv.gz
    sample_sheet: ../../shared/data/proteomixture/samples.tsv
    truth: ../../shared/data/proteomixture/truth.tsv
    assay: protein
    scale: log2-ratio
  proteodeconv:
    path: ../../shared/data/proteodeconv/mixtures.tsv.gz
    truth: ../../shared/data/proteodeconv/truth.tsv
    assay: protein
    scale: linear
  proteodeconv-pure:
    path: ../../shared/data/proteodeconv/pure.tsv.gz
    sample_sheet: ../../shared/data/proteodeconv/samples.tsv
    assay: protein
    scale: linear
  ucec-protein:
    {path: ../../shared/data/cptac_ucec/protein_log2ratio.tsv.gz, assay: protein, scale: log2-ratio, tissue: tumor}
  ucec-rna: {path: ../../shared/data/cptac_ucec/rna_log2.tsv.gz, assay: rna, scale: log2, tissue: tumor}

signatures:
  - default
  - LM22
  - {name: from-rieckmann, build: rieckmann, label_column: cell_type_lm9}
  - {name: from-proteomixture, build: proteomixture}
  - {name: from-proteodeconv, build: proteodeconv-pure}
methods: [logmix, cibersort, ensemble]

cell_types:
  # Finotello's CD4 T cells leave out the regulatory ones.
  conventional CD4 T cell: {synonyms: [T.cells.CD4]}

studies:
  - kind: truth
    name: arrays
    datasets: [newman, sdy420]
    signatures: [default, LM22]
    level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte]
  - kind: truth
    name: finotello
    datasets: [finotello]
    signatures: [default, LM22]
    level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte, neutrophil]
  - {kind: truth, name: hoek, datasets: [hoek], signatures: [default, LM22], level: [B cell, T cell, NK cell, monocyte]}
  - kind: truth
    name: racle
    datasets: [racle]
    signatures: [default, LM22]
    level: [B cell, CD4 T cell, CD8 T cell, NK cell]
    absolute: true
  - kind: simulation
    name: rieckmann
    profiles: rieckmann
    label_column: cell_type_lm9
    hold_out: ["04"]
    signatures: [from-rieckmann]
    methods: [logmix, cibersort]
    samples: 100
    replicates: 3
    percentages: [20, 100]
  - {kind: truth, name: proteomixture, datasets: [proteomixture], signatures: [from-proteomixture], metrics: [rmse]}
  - {kind: truth, name: proteodeconv, datasets: [proteodeconv], signatures: [from-proteodeconv], metrics: [rmse]}
  - kind: agreement
    name: ucec
    pairs: [{rna: ucec-rna, protein: ucec-protein}]
    signatures: [default]
    methods: [logmix, ensemble]
    level: [B cell, CD4 T cell, CD8 T cell, NK cell, monocyte]
    metrics: [spearman]
