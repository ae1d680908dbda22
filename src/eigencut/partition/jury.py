"""The proposals that the judge believed most, kept so that they can vote on each node."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Floats, Labels, Sparse
from eigencut.partition.field import Field

# Later proposals have next to no credit.
MOST_JURORS = 8


@dataclass(frozen=True)
class Jury:
    """`atoms` and `labels` are as in a `Field`, and the partitions' `credit` sums to one."""

    atoms: Labels
    labels: Labels
    credit: Floats

    @classmethod
    def of(cls, field: Field, credit: Floats) -> Self:
        best = np.argsort(-credit, kind="stable")[:MOST_JURORS]
        return cls(field.atoms, field.labels[best], credit[best] / credit[best].sum())

    def votes(self, labels: Labels, rows: Floats) -> Sparse:
        """Nodes by clusters. A proposal's cluster votes for the one that has most of its rows."""
        votes = sp.csr_array((len(labels), int(labels.max()) + 1), dtype=np.float32)
        starts = np.arange(len(labels) + 1)
        for theirs, credit in zip(self.labels, self.credit, strict=True):
            choice = sp.csr_array((rows, (theirs[self.atoms], labels))).argmax(axis=1)
            shares = np.full(len(labels), credit, np.float32)
            votes += sp.csr_array((shares, choice[theirs[self.atoms]], starts), votes.shape)
        return votes
