# yaml-language-server: $schema=schema.json
# Every method on real tumours, against purity and leukocyte fraction as estimated from DNA.
# Only the endometrial cohort has a pinned download. docs/science/papers.md says where the others come from; point their
# paths at your copies, or take them out.
version: 2
name: real tumours
seed: 1

datasets:
  endometrium: {cohort: ucec-rna, tissue: tumor}
  colorectal:
    path: ../../shared/data/tcga_colorectal/expression.tsv.gz
    truth: ../../shared/data/tcga_colorectal/truth.tsv
    assay: rna
    scale: linear
  adrenal:
    path: ../../shared/data/tcga_adrenal/expression.tsv.gz
    truth: ../../shared/data/tcga_adrenal/truth.tsv
    assay: rna
    scale: linear
  carcinosarcoma:
    path: ../../shared/data/tcga_carcinosarcoma/expression.tsv.gz
    truth: ../../shared/data/tcga_carcinosarcoma/truth.tsv
    assay: rna
    scale: linear
  ovary:
    path: ../../shared/data/jimenez2020_ovarian/expression.tsv.gz
    truth: ../../shared/data/jimenez2020_ovarian/truth.tsv
    assay: rna
    scale: log2

  endometrial protein: {cohort: ucec-protein, tissue: tumor}
  breast protein:
    path: ../../shared/data/tcga_breast/protein.tsv.gz
    truth: ../../shared/data/tcga_breast/truth.tsv
    assay: protein
    scale: log2-ratio
  kidney protein:
    path: ../../shared/data/cptac_kidney/protein.tsv.gz
    truth: ../../shared/data/cptac_kidney/truth.tsv
    assay: protein
    scale: log2

# A method without a `signature` below gets this one.
signatures: [tumour]
methods:
  - logmix
  - bayesdebulk
  - cibersort
  - dwls
  - ensemble
  - epic
  - nnls
  - ssgsea
  - {name: bayesprism, signature: instaprism-brca}
  - {name: instaprism, signature: instaprism-brca}
  - {name: music, signature: instaprism-brca}
  - {name: estimate, signature: estimate}
  - {name: mcpcounter, signature: mcpcounter}
  - {name: quantiseq, signature: TIL10, tumour: true}
  - {name: xcell, signature: xcell}

studies:
  - kind: truth
    name: RNA
    datasets: [endometrium, colorectal, adrenal, carcinosarcoma, ovary]
    # The ovarian tumours have only a purity.
    level: [tumour, leukocyte]
  - kind: truth
    name: protein
    datasets: [endometrial protein, breast protein, kidney protein]
    level: [tumour, leukocyte]
