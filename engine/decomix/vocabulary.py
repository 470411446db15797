"""The few types that every layer shares."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

Assay: TypeAlias = Literal["rna", "protein", "other"]
Scale: TypeAlias = Literal["linear", "log2", "log2-ratio"]
MissingPolicy: TypeAlias = Literal["omit", "zero", "minimum", "mean", "knn", "drop"]

# fraction: of the whole sample. share: among the signature's types. score: compares samples of one cohort only.
Kind: TypeAlias = Literal["fraction", "share", "score"]
