"""Opening a saved model."""

import errno
import os
import zipfile
from tokenize import TokenError
from typing import Any

import numpy as np

from eigencut.estimators import public_name
from eigencut.estimators.base import SpectralEstimator
from eigencut.model.archive import NewerFile, read_archive
from eigencut.model.integrity import RECORDS, check_model, check_network


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator that its `save` wrote. Loading runs no code from the file."""
    try:
        return _restore(read_archive(path, RECORDS))
    except NewerFile:
        raise
    except (zipfile.BadZipFile, TokenError, OSError) as error:
        # A damaged offset makes a seek invalid, and a damaged array header trips NumPy's parser.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        cause = f"it is truncated, damaged or another kind of file ({error})"
    except (LookupError, TypeError, AttributeError, EOFError, RuntimeError) as error:
        cause = f"its contents are not those of a model ({type(error).__name__}: {error})"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"{path} is not a valid Eigencut model: {cause}.")


def _restore(content: dict[str, Any]) -> Any:
    kind = public_name(content["estimator"])
    if not (isinstance(kind, type) and issubclass(kind, SpectralEstimator)):
        raise ValueError("it names no estimator")
    estimator: Any = kind(**content["parameters"])
    state = content["state"]
    if "feature_names_in_" in state:
        state["feature_names_in_"] = np.array(state["feature_names_in_"], object)
    vars(estimator).update(state)
    if estimator._fitted_state().keys() != state.keys():
        raise ValueError("it holds attributes that no model has")
    shape = estimator.diagnostics_["n_rows"], estimator.n_features_in_
    check_network(estimator._network, estimator._vectors, estimator._anchors, shape)
    if "_model" in state:
        check_model(state["_model"], state.get("labels_"))
    return estimator
