"""What keeps a run on a small file short: most of it is importing."""

import atexit
import gc
import sys
from importlib import import_module

# New objects between garbage collections. Those made by imports are never garbage.
_OBJECTS_A_COLLECTION = 500_000


def collect_garbage_rarely() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)  # the system frees memory faster than a last collection


def import_sklearn_without_pandas() -> None:
    """scikit-learn imports pandas if it can, which adds a quarter to its time, but needs none."""
    if "pandas" in sys.modules:
        return
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        import_module("sklearn")
    finally:
        del sys.modules["pandas"]
