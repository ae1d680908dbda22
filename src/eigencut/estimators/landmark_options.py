"""The parameters that the two landmark methods share."""

from typing import Any

from sklearn.utils import check_array

from eigencut.compute.errors import DATA, DEFAULT_METHOD, InputError, Parameter
from eigencut.estimators import checks
from eigencut.methods.landmarks.choices import CHOICES
from eigencut.methods.landmarks.placing import LANDMARKS_PER_CLUSTER, LandmarkOptions
from eigencut.sources.rows import Rows

# Both methods work on a landmarks-by-landmarks matrix, at worst in time that grows as its cube.
MOST_LANDMARKS = 5000


def landmark_options(estimator: Any, rows: Rows, for_dense_rows: str) -> LandmarkOptions:
    """Check `n_clusters`, `landmarks`, `n_landmarks` and `pca` against the shape of X.

    `for_dense_rows` is the choice of landmarks that "auto" stands for on those.
    """
    shape = rows.shape
    checks.check_n_clusters("n_clusters", estimator.n_clusters, shape[0])
    choice, n_clusters = estimator.landmarks, int(estimator.n_clusters)
    checks.check_count("n_landmarks", estimator.n_landmarks, least=n_clusters, also=[None])
    count = checks.plain_count(estimator.n_landmarks)
    checks.check_choice("pca", estimator.pca, [True, False])
    if isinstance(choice, str) or choice is None:
        checks.check_choice("landmarks", choice, ["auto", *CHOICES])
        if choice == "auto":
            # In text, k-means gives each knot of near-copies landmarks that link to nothing else.
            choice = "kdtree" if rows.is_sparse else for_dense_rows
    else:
        choice = check_array(choice, accept_sparse="csr", input_name="landmarks")
        count = choice.shape[0]
        if choice.shape[1] != shape[1] or count < n_clusters:
            raise InputError(
                Parameter("landmarks"),
                f" has shape {choice.shape}, but needs the {shape[1]} columns of ",
                DATA,
                f" and at least one row for each of the {n_clusters} clusters.",
            )
    if (needed := count or LANDMARKS_PER_CLUSTER * n_clusters) > MOST_LANDMARKS:
        raise InputError(
            f"{needed:,} landmarks are over the limit of {MOST_LANDMARKS:,}. Lower ",
            Parameter("n_landmarks"),
            " or ",
            Parameter("n_clusters"),
            ", or use ",
            DEFAULT_METHOD,
            ".",
        )
    return LandmarkOptions(choice, count, estimator.pca)
