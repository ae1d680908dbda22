"""Rows that lie apart from all clusters: their scores, and `outliers=True`."""

import pytest
from sklearn.datasets import load_digits

from eigencut import SpectralClustering, load

DIGITS = load_digits().data


@pytest.mark.parametrize("value", [1e3, 1e6, 1e30])
def test_confidence_sees_a_column_that_the_components_leave_out(value, tmp_path):
    SpectralClustering(10, random_state=0).fit(DIGITS).save(tmp_path / "model")
    model, moved = load(tmp_path / "model"), DIGITS.copy()
    moved[:, 0] = value
    assert model.confidence(DIGITS).mean() > 0.9
    assert model.confidence(moved).max() < 0.01
