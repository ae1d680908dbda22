import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

from eigencut import SpectralClustering


@pytest.mark.parametrize(
    ("sizes", "inside", "outside"),
    [([1000, 200, 60], 20, 2), ([500, 300, 100, 50], 12, 3), ([900, 100], 8, 1)],
)
def test_clear_communities_keep_their_uneven_sizes(sizes, inside, outside):
    y = np.repeat(range(len(sizes)), sizes)
    chances = np.where(y[:, None] == y, inside / np.array(sizes)[y], outside / len(y))
    edges = np.triu(np.random.default_rng(0).random(chances.shape) < chances, 1)
    model = SpectralClustering(len(sizes), affinity="precomputed", random_state=0)
    assert adjusted_rand_score(y, model.fit_predict(sp.csr_array(edges | edges.T))) > 0.97
