"""The reference, which users call a signature: profiles or markers of a set of cell types."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import EllipsisType
from typing import Literal, cast

import numpy as np
import polars as pl

from decomix.model.cell_names import Place, is_named, unidentified, with_parents
from decomix.model.meaning import Answer
from decomix.model.notes import Note
from decomix.model.states import States
from decomix.model.sums import CellSums
from decomix.model.tree import CellTree
from decomix.model.vocabulary import Assay, DeclaredScale, Floats, Indices, Species

PROFILE_PARTS = ("matrix", "anchors", "genome")
PROFILE_ARRAYS = ("means", "deviations", "drift")

_AS_STORED: Answer[DeclaredScale] = Answer("linear", "format")

Renaming = Callable[[pl.Series], pl.Series]


def _freeze(*arrays: Floats | None) -> None:
    """References are cached, and shared between calls and threads."""
    for array in arrays:
        if array is not None:
            array.flags.writeable = False


@dataclass(frozen=True, eq=False, repr=False)
class Profiles:
    """Genes x cell types on a linear scale, with unique genes and no gaps. The arrays are read-only."""

    genes: pl.Series
    means: Floats
    # Standard deviations between replicates, on the same scale.
    deviations: Floats | None = None
    # The main direction in which a type's replicates differ (naive to memory, say):
    # the change of `means` for one standard deviation.
    drift: Floats | None = None
    # What else is known of the genes, which are the first axis of each array.
    annotations: Mapping[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _freeze(*self.arrays.values(), *self.annotations.values())

    def __repr__(self) -> str:
        return f"<Profiles: {len(self.genes):,} genes x {self.means.shape[1]} cell types>"

    @property
    def arrays(self) -> dict[str, Floats]:
        return {name: array for name in PROFILE_ARRAYS if (array := getattr(self, name)) is not None}

    def take(self, rows: Indices | slice, columns: Indices | EllipsisType = ...) -> "Profiles":
        annotations = {name: array[rows] for name, array in self.annotations.items()}
        arrays = {name: array[rows][:, columns] for name, array in self.arrays.items()}
        return Profiles(self.genes[rows], annotations=annotations, **arrays)

    def scaled(self, factors: Floats) -> "Profiles":
        arrays = {name: array * factors for name, array in self.arrays.items()}
        return Profiles(self.genes, annotations=self.annotations, **arrays)


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """What is known of a set of cell types. It has at least one of `matrix`, `markers` and `pairs`.

    Attributes:
        name: Its label in results.
        catalogue_name: The name under which decomix has it; None for one of your own, whatever its label.
        cell_types: The columns of all its profiles.
        places: Where the builder or the user placed labels in the cell-type tree. `tree` places the others.
        matrix: The profiles of the genes that tell the types apart.
        genome: Whole-genome profiles, for methods that scale by them.
        anchors: Genes outside `matrix` that all the types express alike; they tell how much of a sample these make up.
        markers: The columns `cell_type`, `gene`, and `set` where a type has several gene sets.
        pairs: The columns `up`, `down` and `gene`.
        background: Genes to rank within, where the signature fixes them.
        content: RNA or protein in a cell of each type, in any unit. The profiles do not include it.
        counted: The content was counted in the single cells that gave the profiles.
        typical: Each type's share of the RNA or protein in a typical sample. Only the built-in references know it.
        states: The states within its types, where it was pooled from several studies.
        cell_sums: The states, donors and summed counts of the cells or samples that it was built from.
        constants: Arrays for one method whose first axis is the cell types, such as xCell's calibration.
        values: What the profiles hold.
        scale: That of the profiles as they came, and how it is known. It stays open for a matrix of your own whose
            values are small enough to be logarithms, until that is compared with a table.
        counts: `reads` if the profiles grow with a gene's length, `none` if they do not, and None if that is not known.
        assay: What they were measured by.
        species: Whose genes they are, where that is known.
        aliases: The columns `alias` and `gene`: other identifiers, for matching without the HGNC table.
        confusable: The pairs of types that few genes tell apart, the worst first.
        provenance: Where the profiles came from (`donors`, `accession`, `credit`, ...).
        notes: What was understood and assumed, as sentences.
    """

    name: str
    cell_types: tuple[str, ...]
    matrix: Profiles | None = None
    genome: Profiles | None = None
    anchors: Profiles | None = None
    markers: pl.DataFrame | None = None
    pairs: pl.DataFrame | None = None
    background: pl.Series | None = None
    content: Floats | None = None
    counted: bool = False
    typical: Floats | None = None
    states: States | None = None
    cell_sums: CellSums | None = None
    constants: Mapping[str, Floats] = field(default_factory=dict)
    values: Literal["abundance", "ratio", "standardised"] = "abundance"
    counts: Literal["reads", "none"] | None = None
    scale: Answer[DeclaredScale] = _AS_STORED
    assay: Assay | None = None
    species: Species | None = None
    aliases: pl.DataFrame | None = None
    confusable: tuple[tuple[str, str], ...] = ()
    provenance: Mapping[str, object] | None = None
    notes: tuple[Note, ...] = ()
    catalogue_name: str | None = None
    places: Mapping[str, Place] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _freeze(self.content, self.typical, *self.constants.values())

    def __repr__(self) -> str:
        return f"<Reference {self.name}: {len(self.cell_types)} cell types, {len(self.genes):,} genes>"

    @cached_property
    def genes(self) -> pl.Series:
        """Every gene that a method may fit, apart from those of `genome`."""
        listed = [frame["gene"] for frame in (self.markers, self.pairs) if frame is not None]
        profiled = [profiles.genes for profiles in (self.matrix, self.anchors) if profiles is not None]
        return pl.concat([*profiled, *listed]).unique(maintain_order=True).alias("gene")

    @property
    def gene_names(self) -> pl.Series:
        """`genes`, and the other names under which a table may have them."""
        return self.genes if self.aliases is None else pl.concat([self.genes, self.aliases["alias"]])

    @cached_property
    def tree(self) -> CellTree:
        """The cell-type tree for its labels. Each of its `states` lies beneath its type, as `monocyte` may beneath
        `macrophage`.
        """
        places = {**unidentified(self.cell_types), **self.places}
        plain = CellTree(places=dict(places), disjoint=self.matrix is not None)
        if self.states is None:
            return plain
        moved = {}
        for state, cell_type in zip(self.states.names, self.states.cell_types, strict=True):
            if cell_type is None or state in self.cell_types:
                continue
            holder = plain.node(cell_type)
            if self.catalogue_name and not is_named(state):  # The default run need not wait for the ontology.
                places[state] = Place(state, holder, (), "name")
            elif holder not in plain.lineage(state) and plain.node(state) not in plain.lineage(cell_type):
                moved[state] = {"parent": cell_type}
        return CellTree(moved, places, disjoint=True)

    def shows(self, name: str, assay: Assay | None) -> bool:
        """Whether this assay can show a type or state. Only a trained reference knows of any that it cannot."""
        return self.states is None or name in self.states.of_assay(assay).shown

    def with_parents(self, parents: Mapping[str, str] | None) -> "Reference":
        """With these labels beneath these types of the tree."""
        return replace(self, places={**self.places, **with_parents(self.cell_types, parents)}) if parents else self

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each cell type, with those of these columns that are known.

        `cells` or `samples`, `donors` and `states` are what it was built from. `depth` is a cell's mean total,
        `content` is relative to the median type's, and `confusable_with` names the types that are too like it.
        `placed` says where it lies in the cell-type tree.
        """
        known = self.provenance or {}
        columns = dict[str, object](cell_type=self.cell_types)

        def add(name: str, values: object, absent: int | None = None) -> None:
            if isinstance(values, Mapping) and values:
                columns[name] = [values.get(cell_type, absent) for cell_type in self.cell_types]

        add("cells", known.get("cells"))
        add("samples", known.get("samples"))
        if (sums := self.cell_sums) is not None:
            real = sums.donors["donor"].is_in(cast(list[str], known.get("donors", [])))
            add("donors", Counter(sums.donors["cell_type"].filter(real)), 0)
            add("states", Counter(sums.states["cell_type"]) if len(sums.states) > len(self.cell_types) else None)
        add("depth", known.get("depth"))
        if self.relative_content is not None:
            columns["content"] = self.relative_content.round(2)
        add("markers", None if self.markers is None else Counter(self.markers["cell_type"]), 0)
        alike: dict[str, list[str]] = {}
        for pair in self.confusable:
            for one, other in (pair, pair[::-1]):
                alike.setdefault(one, []).append(other)
        add("confusable_with", {one: "; ".join(others) for one, others in alike.items()})
        columns["placed"] = list(map(self.tree.describe, self.cell_types))
        return pl.DataFrame(columns, strict=False)

    @cached_property
    def relative_content(self) -> Floats | None:
        """`content`, where the median type holds 1."""
        return None if self.content is None else self.content / np.median(self.content)

    @cached_property
    def per_cell(self) -> "Reference":
        """With the profiles of single cells as they were counted, so that a larger cell has larger values."""
        return self.scaled(self.relative_content) if self.counted and self.relative_content is not None else self

    def scaled(self, factors: Floats) -> "Reference":
        """With each type's profiles multiplied by its factor."""
        return self.map_profiles(lambda profiles: profiles.scaled(factors))

    def map_profiles(self, change: Callable[[Profiles], Profiles]) -> "Reference":
        """With `matrix`, `anchors` and `genome` changed alike."""
        return replace(
            self,
            matrix=self.matrix and change(self.matrix),
            anchors=self.anchors and change(self.anchors),
            genome=self.genome and change(self.genome),
        )

    def map_lists(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Reference":
        """With `markers` and `pairs` changed alike."""
        markers = None if self.markers is None else change(self.markers)
        pairs = None if self.pairs is None else change(self.pairs)
        return replace(self, markers=markers, pairs=pairs)

    def take_types(self, columns: Sequence[int] | Indices) -> "Reference":
        """Only the cell types at these positions."""
        chosen = np.asarray(columns, dtype=np.intp)
        kept = tuple(self.cell_types[column] for column in chosen)
        square = (len(self.cell_types),) * 2
        constants = {
            name: values[np.ix_(chosen, chosen)] if values.shape == square else values[chosen]
            for name, values in self.constants.items()
        }
        of_kept = pl.selectors.by_name("cell_type", "up", "down", require_all=False).is_in(kept)
        taken = self.map_profiles(lambda profiles: profiles.take(slice(None), chosen))
        return replace(
            taken.map_lists(lambda listed: listed.filter(pl.all_horizontal(of_kept))),
            cell_types=kept,
            content=None if self.content is None else self.content[chosen],
            typical=None if self.typical is None else self.typical[chosen],
            confusable=tuple(pair for pair in self.confusable if set(pair) <= set(kept)),
            cell_sums=self.cell_sums and self.cell_sums.take_types(chosen),
            constants=constants,
        )

    def rename_genes(self, rename: Renaming, rename_genome: Renaming) -> "Reference":
        """`rename_genome` is for `genome` and `cell_sums`, which have many more genes. Names may then repeat."""

        def in_frame(frame: pl.DataFrame) -> pl.DataFrame:
            return frame.with_columns(gene=rename(frame["gene"]))

        return replace(
            self.map_lists(in_frame),
            matrix=self.matrix and replace(self.matrix, genes=rename(self.matrix.genes)),
            anchors=self.anchors and replace(self.anchors, genes=rename(self.anchors.genes)),
            genome=self.genome and replace(self.genome, genes=rename_genome(self.genome.genes)),
            cell_sums=self.cell_sums and replace(self.cell_sums, genes=rename_genome(self.cell_sums.genes)),
            background=None if self.background is None else rename(self.background),
            aliases=None if self.aliases is None else in_frame(self.aliases),
        )
