"""Choosing the number of clusters: the judge compares partitions into many counts."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from eigencut.compute.types import Floats
from eigencut.partition.constraints import Constraints
from eigencut.partition.judge import Contest
from eigencut.partition.levels import propose_counts
from eigencut.partition.nodes import Nodes
from eigencut.partition.steering import reconsidered

# The first counts tried go up to one for this many nodes, within these bounds.
NODES_PER_CLUSTER = 8
FIRST_TOPS = (24, 180)
# If the best count is within this factor of the highest tried, the search goes on to its square.
HEADROOM = 1.8
# Counts really differ from this factor on.
APART = 1.3
MOST_CANDIDATES = 6
# No reference repeats itself, so a few rows that each come this many times are never one cluster.
COPIES = 3


class Candidate(NamedTuple):
    """`stability` is how well independent partitions into about that many clusters agree."""

    n_clusters: int
    score: float
    stability: float


def first_top(nodes: Nodes, least: int) -> int:
    n_nodes = len(nodes.graph)
    usual = min(
        max(n_nodes // NODES_PER_CLUSTER, min(n_nodes // 3, 2 * FIRST_TOPS[0]), FIRST_TOPS[0]),
        FIRST_TOPS[1],
    )
    return min(max(usual, 2 * least), n_nodes)


def rank_counts(
    nodes: Nodes, allowed: range, constraints: Constraints | None = None
) -> list[Candidate]:
    """The counts worth considering, best first."""
    top, limit = first_top(nodes, allowed[0]), min(len(nodes.graph) // 2, allowed[-1])
    if top == 1:
        return [Candidate(1, 1.0, 1.0)]
    while True:
        contest = propose_counts(nodes, top)
        credit, odds = contest.credit(), contest.structure()
        structure = float(expit(np.logaddexp.reduce(odds)))
        if structure < 0.5:  # none is accurate, so the best splits are the least like chance
            credit = softmax(odds - np.log(contest.field.counts))
        if constraints is not None:
            credit = reconsidered(credit, contest.field.of_nodes(constraints.nodes), constraints)
        scores = contest.expected_agreement(credit)
        best = contest.field.counts[scores.argmax()]
        if HEADROOM * best <= top or top >= limit or structure < 0.5:
            break
        top = min(int(HEADROOM**2 * top), limit)
    # Too many clusters are not one, so structure is judged before the caller's bounds apply.
    ranked = _distinct(contest, scores, allowed)
    if allowed[0] == 1:
        if (
            structure < 0.5
            and nodes.rows.min() >= COPIES
            and len(nodes.graph) == top <= allowed[-1]
        ):
            ranked, structure = [Candidate(top, 1.0, 1.0)], 1 - structure
        ranked = [one._replace(score=structure * one.score / ranked[0].score) for one in ranked]
        ranked.append(Candidate(1, 1 - structure, 1.0))
    return sorted(ranked, key=lambda one: -one.score)[:MOST_CANDIDATES]


def _distinct(contest: Contest, scores: Floats, allowed: range) -> list[Candidate]:
    counts, agreement = contest.field.counts, contest.field.agreement
    # A bound that cuts off every level leaves the count at that bound.
    bounded = counts.clip(allowed[0], allowed[-1])
    usable = (bounded == counts) if (bounded == counts).any() else np.ones(len(counts), bool)
    ranked: list[Candidate] = []
    for place in np.argsort(-scores, kind="stable"):
        count = int(bounded[place])
        ratios = (max(count / one.n_clusters, one.n_clusters / count) for one in ranked)
        if usable[place] and count > 1 and min(ratios, default=APART) >= APART:
            near = np.abs(np.log(counts / counts[place])) < np.log(APART)
            near[place] = near.sum() == 1
            stability = float(agreement[place, near].mean().clip(0, 1))
            ranked.append(Candidate(count, max(float(scores[place]), 1e-9), stability))
    return ranked
