"""How the files in this folder were made. It needs Eigencut 0.1.0 (commit 6a756dc).

Beside each model, an .npz holds new rows and that release's answers for them.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances

import eigencut
from eigencut import SpectralClustering as Default
from eigencut.cli import main

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from engine_inputs import blobs, communities, documents  # noqa: E402


def write(name, model, X, new, counts=(2, 3, 4)):
    model.set_params(random_state=0).fit(X).save(HERE / f"{name}.eigencut", metadata={"a": [1]})
    answers = {"rows": new.toarray() if sp.issparse(new) else new}
    answers |= {"transform": model.transform(new), "affinity": model.affinity_matrix_.sum(axis=1)}
    if hasattr(model, "predict"):
        answers |= {"predict": model.predict(new), "confidence": model.confidence(new)}
        answers |= {"labels": model.labels_}
        answers |= {f"recut_{count}": model.recut(count).labels_ for count in counts}
    if hasattr(model, "graph_"):
        answers["learned"] = model.graph_.toarray()
    np.savez_compressed(HERE / f"{name}.npz", **answers)


CENTRES = [[0, 0], [7, 0], [0, 12]]
X, NEW = blobs([24, 18, 12], CENTRES)[0], 1.5 * blobs([8, 8, 8], CENTRES, seed=1)[0]
write("dense", Default(), X, NEW)
write("frame", Default(3), *(pd.DataFrame(rows, columns=["a", "b"]) for rows in (X, NEW)))
wide = [blobs(n, 20 * np.eye(3, 50), seed=len(set(n)))[0] for n in ([24, 18, 12], [3, 3, 3])]
write("cosine", Default(3, metric="cosine"), *wide)
# Enough nodes remain for an index of many cells.
with patch("eigencut.stages.representatives._room", return_value=520):
    many = blobs([500, 400, 300], CENTRES)[0]
    write("condensed", Default(3, n_neighbors=6), many, 1.5 * many[::12])
write("sparse", Default(3), documents((24, 18, 12), 300)[0], documents((4, 4, 4), 300, 1)[0])
graph, other = (np.pad(communities((24, 18, 12), seed=seed)[0], (0, 1)) for seed in (0, 1))
write("graph", Default(3, affinity="precomputed"), sp.csr_array(graph), np.r_[graph, other][::4])
distances = pairwise_distances(X).astype("f4"), pairwise_distances(NEW, X)
write("distances", Default(3, affinity="precomputed_nearest_neighbors"), *distances)
write("kernel", Default(3, gamma=0.2), X, NEW)
write("embedding", eigencut.SpectralEmbedding(2), X, NEW)
write("nhasc", eigencut.NHASC(3), X, NEW)
write("graph_learning", eigencut.GraphLearningClustering(3), X, NEW)
write("svd", eigencut.AutoencoderClustering(3, solver="svd"), X, NEW)
# That release's recut fails here, as the code has more columns than eigenvalues.
write("autoencoder", eigencut.AutoencoderClustering(3), X, NEW, counts=())

for name, rows in [("table", X), ("table_new", NEW)]:
    table = pd.DataFrame(rows.round(2) * [1, 100], columns=["visits", "spend"]).round(2)
    table["plan"] = np.where(rows[:, 0] > 4, "gold", "basic")
    table.loc[5, "spend"] = None
    table.to_csv(HERE / f"{name}.csv", index=False)
model = HERE / "table.eigencut"
main(f"cluster {HERE}/table.csv -k 3 --save-model {model} --force".split())
main(f"predict {model} {HERE}/table_new.csv -o {HERE}/table_predicted.csv --force".split())
