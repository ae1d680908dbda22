"""Generated versions of the six plane figures that the NHASC paper claims to separate."""

import numpy as np
from sklearn.datasets import make_moons


def _curves(pieces, noise, rng):
    X = np.concatenate([np.column_stack([z.real, z.imag]) for z in pieces])
    y = np.repeat(np.arange(len(pieces)), [len(z) for z in pieces])
    return X + rng.normal(0, noise, X.shape), y


def _circle(radius, n, rng):
    return radius * np.exp(2j * np.pi * rng.random(n))


def _arm(turn, n, rng):
    angle = np.pi * np.sqrt(rng.uniform(0.25, 9, n))  # the root spreads points evenly along it
    return angle / np.pi * np.exp(1j * (angle + turn))


def blobs(rng):
    return _curves([np.full(150, 5 * np.exp(0.4j * np.pi * i)) for i in range(5)], 0.6, rng)


def circles(rng):
    return _curves([_circle(r, 250 * r, rng) for r in (1, 2, 3)], 0.08, rng)


def spirals(rng):
    return _curves([_arm(0, 500, rng), _arm(np.pi, 500, rng)], 0.05, rng)


def unbalanced_spirals(rng):
    return _curves([_arm(0, 800, rng), _arm(np.pi, 250, rng)], 0.05, rng)


def moons(rng):
    return make_moons(600, noise=0.07, random_state=int(rng.integers(2**31)))


def rings(rng):
    return _curves([_circle(1, 300, rng), _circle(2.5, 300, rng)], 0.08, rng)


SHAPES = {f.__name__: f for f in (blobs, circles, spirals, unbalanced_spirals, moons, rings)}
