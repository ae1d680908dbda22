"""Opening a saved model."""

import errno
import os
import zipfile
from tokenize import TokenError
from typing import Any

from eigencut.estimators import public_name
from eigencut.estimators.base import SpectralEstimator
from eigencut.estimators.table_clustering import TableClustering
from eigencut.model.archive import NewerFile
from eigencut.model.schema import Saved, read_model


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator that its `save` wrote. Loading runs no code from the file."""
    try:
        return _restored(read_model(path))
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


def _restored(saved: Saved) -> Any:
    kind = public_name(saved.estimator)
    if not (isinstance(kind, type) and issubclass(kind, SpectralEstimator)):
        raise ValueError("it names no estimator")
    estimator = kind(**saved.parameters)
    estimator._restore(saved)
    is_of_table = isinstance(saved.preparation, dict) and saved.preparation.get("preparation")
    return TableClustering._around(estimator) if is_of_table else estimator
