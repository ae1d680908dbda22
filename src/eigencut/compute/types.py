"""Names for the kinds of array that stages pass to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Coordinates, weights and distances, in either precision.
Floats: TypeAlias = NDArray[np.floating[Any]]
# Positions in another array, where -1 is none, or counts.
Indices: TypeAlias = NDArray[np.signedinteger[Any]]
# The number of each item's cluster or group.
Labels: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]
# Values of any type: a caller's rows, or whatever a block function returns.
Array: TypeAlias = NDArray[Any]
# A SciPy CSR array. SciPy ships no types.
Sparse: TypeAlias = Any
# Rows of features, dense or sparse.
Matrix: TypeAlias = Any
