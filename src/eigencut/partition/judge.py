"""The judge: a small network that tells from their measures which partition is most accurate.

scripts/fit_judge.py fits the weights, which are in judge.npz.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
from scipy.special import softmax

from eigencut.compute.types import Array, Floats
from eigencut.partition.field import Field
from eigencut.partition.measures import Measures

# A measure counts up to this many of its usual deviations from its usual value.
MOST_DEVIATIONS = 4.0
# Agreement hardly sees a small cluster, so being the very partition counts for this share.
EXACTNESS = 0.2
# Partitions that agree this well differ only in a few nodes on their boundaries.
SAME = 0.99


@dataclass(frozen=True)
class Contest:
    """Rival partitions, by name, and their measures. `kind` selects the judge's weights."""

    kind: str
    names: list[str]
    field: Field
    measures: Measures

    @cached_property
    def evidence(self) -> Measures:
        """Each measure as it is and beside the rivals', and each partition's origin."""
        values = np.array(list(self.measures.values()))
        leads = values - values.mean(axis=1, keepdims=True)
        names = np.array(self.names)
        return (
            self.measures
            | {f"lead in {name}": lead for name, lead in zip(self.measures, leads, strict=True)}
            | {f"is {name}": (names == name) * 1.0 for name in self.names}
        )

    def credit(self) -> Floats:
        """The chance that each partition is the most accurate."""
        return softmax(self._ask("accuracy"))

    def expected_agreement(self, credit: Floats) -> Floats:
        """With the most accurate partition. The greatest is the safest choice."""
        agreement, counts = self.field.agreement, self.field.counts
        # Among counts, only the count is kept, so partitions that are alike pool their credit.
        is_same = (agreement > SAME) & (counts == counts[:, None])
        is_same = is_same if np.ptp(counts) else np.eye(len(counts), dtype=bool)
        return ((1 - EXACTNESS) * agreement + EXACTNESS * is_same) @ credit

    def structure(self) -> Floats:
        """For each partition, the log odds that it is more than data without clusters gives."""
        return self._ask("structure")

    def _ask(self, question: str) -> Floats:
        weights, evidence = shipped_weights(), self.evidence
        names, centre, scale, hidden, bias, out = (
            weights[f"{self.kind}/{question}/{part}"]
            for part in ("names", "centre", "scale", "hidden", "bias", "out")
        )
        absent = np.zeros(len(self.names))
        inputs = np.array([evidence.get(name, absent) for name in names.tolist()]).T
        inputs = ((inputs - centre) / scale).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        return np.tanh(inputs @ hidden + bias) @ out[:-1] + out[-1]


@cache
def shipped_weights() -> Mapping[str, Array]:
    with files("eigencut.partition").joinpath("judge.npz").open("rb") as file:
        return dict(np.load(file))
