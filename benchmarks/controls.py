"""Checks that an estimate comes from its own cells' signal. None needs a known composition.

Tables are linear, with genes in rows. The tests run these on simulated tumours, and held_out.py on real ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl

import decomix

# Model-labelled, and never used in training. Each has the wider groups that it must be told from.
MARKERS = {
    "leukocyte": ("PTPRC CD53 CORO1A DOCK2 LCP1", ()),
    "T cell": ("CD2 CD3D CD3E CD3G CD5 CD6", ("leukocyte",)),
    "B cell": ("MS4A1 CD19 CD22 BANK1 PAX5 FCRL1 BLK", ("leukocyte", "T cell")),
    "plasma cell": ("MZB1 JCHAIN DERL3 FCRL5 TNFRSF17 POU2AF1", ("leukocyte", "T cell")),
    "CD8 T cell": ("CD8A CD8B GZMK", ("leukocyte", "T cell")),
    "NK cell": ("KLRF1 NCR1 KLRD1 SH2D1B KLRC1", ("leukocyte", "T cell")),
    "dendritic cell": ("CD1C FCER1A CLEC10A CD1E CLEC9A", ("leukocyte", "T cell")),
    "neutrophil": ("FCGR3B CXCR2 CSF3R S100A12 CXCR1 FPR2", ("leukocyte", "T cell")),
    "mast cell": ("TPSAB1 CPA3 MS4A2 HDC TPSB2", ("leukocyte", "T cell")),
    "macrophage": ("CD163 C1QA C1QB CSF1R MS4A4A VSIG4", ("leukocyte",)),
    "endothelial cell": ("CDH5 VWF PECAM1 CLDN5 ESAM KDR", ("leukocyte",)),
    "fibroblast": ("COL1A1 COL1A2 COL3A1 DCN LUM PDGFRB", ("leukocyte",)),
    "regulatory T cell": ("FOXP3 CCR8 IL2RA CTLA4 TNFRSF4 RTKN2", ("leukocyte", "T cell")),
    "exhausted CD8 T cell": ("PDCD1 LAG3 CXCL13 TIGIT IFNG TNFRSF9", ("leukocyte", "T cell", "CD8 T cell")),
    "matrix fibroblast": ("FAP POSTN LRRC15 COL11A1 THBS2 CTHRC1", ("mural cell", "endothelial cell")),
    "mural cell": ("RGS5 MYH11 HIGD1B NOTCH3 COX4I2 MCAM", ("matrix fibroblast", "endothelial cell")),
}
MINOR_TYPES = ("B cell", "plasma cell", "CD8 T cell", "NK cell", "dendritic cell", "neutrophil", "mast cell")
STATES = ("regulatory T cell", "exhausted CD8 T cell", "matrix fibroblast", "mural cell")
IN_PROTEOMES = (
    "plasma cell",
    "T cell",
    "CD8 T cell",
    "neutrophil",
    "mast cell",
    "macrophage",
    "endothelial cell",
    "fibroblast",
)
LYMPHOCYTES = ("B cell", "CD8 T cell", "NK cell")
PURITY = "tumour or parenchyma"
# What a knock-out leaves of the markers, and the part of the RNA that a spike-in adds.
KNOCKED_TO = 0.02
SPIKE = 0.005


def genes(name: str) -> list[str]:
    return MARKERS[name][0].split()


def logs(table: pd.DataFrame) -> pd.DataFrame:
    return np.log2(table / table.sum() * 1e6 + 0.5)


def score(logged: pd.DataFrame, markers: Sequence[str]) -> pd.Series:
    """The mean of the markers' z-scores."""
    own = logged[logged.index.isin(markers)].T
    return ((own - own.mean()) / own.std()).mean(axis=1)


def beyond(estimate: pd.Series, target: pd.Series, others: Sequence[pd.Series]) -> float:
    """The rank correlation that is left when the others are allowed for. A null sample counts as one of none."""
    known = pd.concat([estimate, target, *others], axis=1).dropna()
    if len(known) < len(estimate) / 4:
        return 0.0
    precision = np.linalg.inv(known.corr("spearman"))
    return float(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])) * len(known) / len(estimate)


@dataclass(frozen=True)
class Controls:
    signature: decomix.Reference

    def estimates(
        self, table: pd.DataFrame, assay: str = "rna", scale: str = "linear", cells: bool = True
    ) -> pd.DataFrame:
        """Types, totals and states x samples."""
        result = decomix.deconvolve(table, signature=self.signature, assay=assay, scale=scale, cells=cells)
        parts = pl.concat(part for part in (result.estimates, result.totals, result.states) if part is not None)
        return (
            pd.DataFrame(parts.to_dict(as_series=False))
            .drop_duplicates("cell_type")
            .set_index("cell_type")
            .astype(float)
        )

    def own_markers(self, table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
        """How each follows the half of its markers that the fit was not given, beyond its wider groups."""
        logged = logs(table)
        halves = []
        for half in (0, 1):
            hidden = {name: genes(name)[half::2] for name in names}
            found = self.estimates(table[~table.index.isin(np.concatenate(list(hidden.values())))])
            wider = {name: [score(logged, genes(group)) for group in MARKERS[name][1]] for name in names}
            halves.append({name: beyond(found.loc[name], score(logged, hidden[name]), wider[name]) for name in names})
        return pd.DataFrame(halves).mean()

    def togetherness(self, table: pd.DataFrame) -> tuple[float, float]:
        """The mean rank correlation among the lymphocytes' estimates, and that among their markers."""
        found = self.estimates(table).T
        marked = pd.DataFrame({name: score(logs(table), genes(name)) for name in LYMPHOCYTES})
        pairs = list(combinations(LYMPHOCYTES, 2))
        first, second = (np.mean([each[a].corr(each[b], "spearman") for a, b in pairs]) for each in (found, marked))
        return float(first), float(second)

    def knock_out(self, table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
        """The part of each that is left when its markers, ours and the signature's, are all but removed."""
        before = self.estimates(table)
        left = {}
        for name in names:
            cut = table.index.isin([*genes(name), *self._listed(name)])
            after = self.estimates(table.mul(np.where(cut, KNOCKED_TO, 1), axis=0)).loc[name]
            left[name] = after.fillna(before.loc[name]).mean() / before.loc[name].mean()
        return pd.Series(left)

    def spike_in(self, table: pd.DataFrame, pure: pd.DataFrame, rivals: Mapping[str, Sequence[str]]) -> pd.Series:
        """When a column of `pure` is added: its part of the changes in itself and in its rivals."""
        table, pure = (each / each.sum() for each in table.align(pure.dropna(), "inner", axis=0))
        before = (1 - SPIKE) * self.estimates(table * 1e6, cells=False)
        parts = {}
        for name, others in rivals.items():
            mixed = ((1 - SPIKE) * table).add(SPIKE * pure[name], axis=0)
            rise = (self.estimates(mixed * 1e6, cells=False) - before).median(axis=1).fillna(0)
            parts[name] = rise[name] / rise[list({name, *others})].abs().sum()
        return pd.Series(parts)

    def gene_filters(self, table: pd.DataFrame, variable: int = 5000, highest: int = 8000) -> float:
        """The mean change of purity with only the most variable genes, or only the highest. A null counts as 0.1."""
        whole = self.estimates(table).loc[PURITY]
        kept = (logs(table).var(axis=1).nlargest(variable), logs(table).mean(axis=1).nlargest(highest))
        changes = [(self.estimates(table.loc[each.index]).loc[PURITY] - whole).abs().fillna(0.1) for each in kept]
        return float(np.mean(changes))

    def across_assays(self, protein: pd.DataFrame, rna: pd.DataFrame) -> pd.Series:
        """How each type from protein follows its markers in the RNA, beyond the leukocytes in both. Both are log2."""
        protein, rna = protein.align(rna, "inner", axis=1)
        found = self.estimates(protein, "protein", "log2-ratio")
        wider = [score(each, genes("leukocyte")) for each in (protein, rna)]
        return pd.Series({name: beyond(found.loc[name], score(rna, genes(name)), wider) for name in IN_PROTEOMES})

    def _listed(self, name: str) -> list[str]:
        """A state has those of its type's markers that are highest in it."""
        markers, states, matrix = self.signature.markers, self.signature.states, self.signature.matrix
        if name in self.signature.cell_types:
            return markers.filter(cell_type=name)["gene"].to_list()
        column = states.names.index(name)
        highest = matrix.genes.filter(matrix.annotations["rna means"].argmax(axis=1) == column)
        return list(set(highest).intersection(self._listed(states.cell_types[column])))
