"""The estimator that --method names."""

from dataclasses import dataclass
from typing import Any

import eigencut
from eigencut.cli.options import Method
from eigencut.cli.wording import OPTIONS
from eigencut.tables.dataset import ColumnOptions

_PUBLISHED = {
    Method.nhasc: "NHASC",
    Method.graph_learning: "GraphLearningClustering",
    Method.autoencoder: "AutoencoderClustering",
}


@dataclass(frozen=True)
class MethodChoice:
    method: Method
    parameters: dict[str, Any]

    def for_table(self, options: ColumnOptions) -> Any:
        clusterer = self.estimator(is_graph=False)
        columns = {
            name: value for name, value in vars(options).items() if name not in ("use_rep", "known")
        }
        return eigencut.TableClustering(clusterer.n_clusters, **columns, clusterer=clusterer)

    def estimator(self, is_graph: bool) -> Any:
        method, parameters = self.method, self.parameters
        if method is Method.default:
            affinity = "precomputed" if is_graph else "auto"
            return eigencut.SpectralClustering(affinity=affinity, **parameters)
        if is_graph:
            raise ValueError(
                f"--method {method} builds its own graph, so it needs rows of features."
            )
        estimator = getattr(eigencut, _PUBLISHED[method])()
        if parameters["n_clusters"] == "auto" and estimator.n_clusters != "auto":
            raise ValueError(f"--method {method} cannot choose the number of clusters: add -k.")
        if unknown := sorted(parameters.keys() - estimator.get_params().keys()):
            raise ValueError(f"--method {method} does not take {OPTIONS[unknown[0]]}.")
        return estimator.set_params(**parameters)
