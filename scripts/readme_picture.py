"""Draw docs/images/shapes.png: three methods on generated data. Needs the `cli` extra."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn import cluster
from sklearn.datasets import make_blobs, make_circles

import eigencut

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "shapes.png"
METHODS = {
    "k-means": cluster.KMeans,
    "scikit-learn's\nSpectralClustering": cluster.SpectralClustering,
    "Eigencut": eigencut.SpectralClustering,
}


def samples():
    """Yield a name, the points and the true number of clusters."""
    rng = np.random.default_rng(0)
    yield "Rings", make_circles(1500, noise=0.05, factor=0.45, random_state=0)[0], 2

    radius = np.sqrt(rng.uniform(0.06, 1, 1800))
    angle = 6 * radius + 2 * np.pi / 3 * rng.integers(3, size=len(radius))
    arms = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    yield "Spirals", arms + rng.normal(0, 0.02, arms.shape), 3

    centres = [(0, row) for row in range(4)]
    bands = make_blobs(1600, centers=centres, cluster_std=0.11, random_state=0)[0]
    yield "Bands", bands * [8, 1] @ [[0.9, 0.4], [-0.4, 0.9]], 4

    sizes, centres, spreads = [1200, 150, 60], [(0, 0), (4.6, 2.6), (4.9, 0.6)], [1.1, 0.25, 0.2]
    yield (
        "Uneven sizes",
        make_blobs(sizes, centers=centres, cluster_std=spreads, random_state=0)[0],
        3,
    )


def main():
    figure, axes = plt.subplots(len(METHODS), 4, figsize=(9, 5.4), layout="constrained")
    for column, (title, X, k) in zip(axes.T, samples(), strict=True):
        column[0].set_title(title, fontsize=11)
        for ax, method in zip(column, METHODS.values(), strict=True):
            labels = method(k, random_state=0).fit_predict(X)
            palette = np.array(eigencut.plot.colours(labels.max() + 1))
            ax.scatter(*X.T, c=palette[labels], s=4, linewidths=0)
            ax.set(xticks=[], yticks=[], aspect="equal", frame_on=False, adjustable="datalim")
    for ax, name in zip(axes[:, 0], METHODS, strict=True):
        ax.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=11)
    figure.savefig(PICTURE, dpi=110)
    small = Image.open(PICTURE).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
    small.save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
