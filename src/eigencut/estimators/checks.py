"""Checks of parameters and input, with messages that name the cause and the fix."""

import re
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, check_random_state

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.errors import DATA, InputError, Parameter, PythonOnly
from eigencut.compute.extras import needs_extra
from eigencut.compute.types import Floats
from eigencut.graph.building import Source
from eigencut.sources.opening import outside_rows
from eigencut.sources.rows import ArrayRows, Rows

# Merging supernodes takes time and memory that grow with the square of this.
MOST_CLUSTERS = 5000


def _refuse(name: str, value: Any, wanted: str, also: Collection[Any]) -> None:
    value = bool(value) if isinstance(value, np.bool_) else value
    if not any(value is other or (isinstance(value, str) and value == other) for other in also):
        choices = [wanted] * bool(wanted) + [repr(other) for other in also if other is not None]
        raise InputError(
            Parameter(name, spelt=f"The {name!r} parameter"),
            f" must be {' or '.join(choices)}",
            PythonOnly(" or None" if None in also else ""),
            f". Got {value!r} instead.",
        )


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    _refuse(name, value, "", choices)


def check_count(name: str, value: Any, *, least: int = 1, also: Collection[Any] = ()) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        _refuse(name, value, f"an integer of at least {least}", also)


def plain_count(value: int | None) -> int | None:
    """A NumPy integer as Python's, which cannot overflow."""
    return None if value is None else int(value)


def check_number(name: str, value: Any, *, least: float = 0, also: Collection[Any] = ()) -> None:
    if not isinstance(value, Real) or not least <= float(value) < np.inf:
        _refuse(name, value, f"a finite number of at least {least}", also)


def check_n_clusters(name: str, value: Any, n_rows: int, also: Collection[Any] = ()) -> None:
    check_count(name, value, also=also)
    if isinstance(value, Integral) and int(value) > n_rows:
        raise InputError(
            Parameter(name, value),
            " is more than the number of rows, ",
            PythonOnly("n_samples="),
            f"{n_rows}.",
        )
    if isinstance(value, Integral) and int(value) > MOST_CLUSTERS:
        limit = f" is over Eigencut's limit of {MOST_CLUSTERS} clusters."
        raise InputError(Parameter(name, value), limit)


def cluster_counts(n_clusters: Any, n_rows: int, least: Any = 1, most: Any = None) -> range:
    """The cluster counts that a fit may choose from."""
    check_n_clusters("n_clusters", n_clusters, n_rows, also=["auto"])
    if not isinstance(n_clusters, str):
        return range(int(n_clusters), int(n_clusters) + 1)
    check_n_clusters("min_clusters", least, n_rows)
    check_count("max_clusters", most, least=least, also=[None])
    return range(least, min(int(most or MOST_CLUSTERS), MOST_CLUSTERS) + 1)


def least_cluster_size(size: Any, n_clusters: Any, source: Source) -> int | None:
    check_count("min_cluster_size", size, also=[None])
    if size is None:
        return None
    total = source.rows.shape[0] if source.sample_weight is None else source.sample_weight.sum()
    count = int(n_clusters) if isinstance(n_clusters, Integral) else 1
    if count * int(size) > total:
        raise InputError(
            Parameter("min_cluster_size", size),
            f" needs {count * int(size):,} rows for {count} cluster{'s' * (count > 1)}, but ",
            DATA,
            f" has {round(float(total), 3):,.12g}.",
            *([] if source.sample_weight is None else [" Rows count by their weight."]),
        )
    return int(size)


def check_levels(levels: Any, n_clusters: Any) -> None:
    check_count("levels", levels, also=[None])
    if levels and n_clusters != "auto":
        raise InputError(
            Parameter("levels"),
            " needs a model that chose its own count, but this one has ",
            Parameter("n_clusters", n_clusters),
            ". Fit without it.",
        )


def cluster_numbers(name: str, given: Any, n_clusters: int, least: int = 1) -> set[int]:
    """The distinct clusters that a caller names."""
    numbers = list(given) if np.iterable(given) else [given]
    for number in numbers:
        if (
            isinstance(number, bool)
            or not isinstance(number, Integral)
            or not 0 <= int(number) < n_clusters
        ):
            shown = number.item() if isinstance(number, np.generic) else number
            raise InputError(
                Parameter(name), f" names {shown!r}, but the clusters are 0 to {n_clusters - 1}."
            )
    if len(set(numbers)) < least:
        raise InputError(Parameter(name), f" must name {least} or more different clusters.")
    return set(map(int, numbers))


def check_n_jobs(value: Any) -> None:
    if not isinstance(value, Integral) or value == 0:
        _refuse("n_jobs", value, "a number of cores, -1 for all", [None])


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if not (isinstance(random_state, np.random.RandomState) or random_state is np.random):
        _refuse("random_state", random_state, "an integer of at least 0 or a generator", [None])
    return int(check_random_state(random_state).randint(2**31))


def as_backend(device: Any) -> Backend:
    """PyTorch is imported only once a caller has asked for it."""
    if not isinstance(device, str) or not re.fullmatch(r"cpu|torch:cpu|cuda(:[0-9]+)?", device):
        _refuse("device", device, "'cpu', 'cuda', 'cuda:N' or 'torch:cpu'", [])
    if device == "cpu":
        return HOST
    with needs_extra("torch", Parameter("device", device)):
        from eigencut.pytorch.backend import TorchBackend
    return TorchBackend(device)


def as_rows(X: Any, backend: Backend = HOST) -> Rows:
    """Wrap a two-dimensional input of numbers, without copying an array. NaN is found later."""
    if (rows := outside_rows(X, backend)) is not None:
        return rows
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan) if np.ma.is_masked(X) else X.data
    plain = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf"
    if not (plain and X.ndim == 2 and X.size):
        X = _checked_array(X)
    return ArrayRows(sp.csr_array(X) if sp.issparse(X) else X, backend)


def _checked_array(X: Any) -> Any:
    try:
        checked = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        if checked.dtype.kind not in "biuf":
            checked = check_array(checked, dtype=np.float64, ensure_all_finite=False)
    except ValueError as error:
        if "string" not in str(error):
            raise
        raise InputError(
            DATA,
            f" holds text, but must hold numbers ({error}). ",
            PythonOnly("TableClustering takes a table with text and categories."),
        ) from None
    return checked


def as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    named = Parameter("sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(named, f" has shape {weights.shape}, but ", DATA, f" has {n_rows} rows.")
    if weights.min() < 0:
        raise InputError(named, f" is negative at row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise InputError("Every ", named, " is zero: at least one weight must be non-zero.")
    return weights
