"""Names for the kinds of array that stages pass to each other."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A SciPy CSR array. SciPy ships no types.
Sparse: TypeAlias = Any
# Rows of features, dense or sparse.
Matrix: TypeAlias = Any
