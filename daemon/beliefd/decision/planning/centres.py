"""Sums up many points by a few."""

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.record import Floats2, Ints

_ROUNDS = 8
_MOST_POINTS, _AT_ONCE = 20_000, 1000


def nearest(points: Floats2, centres: Floats2) -> Ints:
    pieces = np.array_split(points, 1 + len(points) // _AT_ONCE)
    return np.concatenate([(piece @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1) for piece in pieces])


def farthest(candidates: Floats2, present: Floats2, count: int) -> list[int]:
    """Up to so many candidates, each as far as can be from the points present and from those chosen before."""
    distances = ((candidates - present[nearest(candidates, present)]) ** 2).sum(axis=1)
    chosen: list[int] = []
    while len(chosen) < count and distances.max() > 1e-12:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, ((candidates - candidates[chosen[-1]]) ** 2).sum(axis=1))
    return chosen


def centres_of(points: Floats2, count: int, usual: Floats2 | None = None) -> NDArray[np.float64]:
    """By k-means. Half start where the points (or the `usual` ones) are dense, and half where they are far apart."""
    random = np.random.default_rng(0)
    points = points[random.permutation(len(points))[:_MOST_POINTS]]
    centres = np.unique((points if usual is None else random.permutation(usual))[: count // 2], axis=0)
    centres = np.concatenate([centres, points[farthest(points, centres, count - len(centres))]])
    for _ in range(_ROUNDS):
        _, cells, sizes = np.unique(nearest(points, centres), return_inverse=True, return_counts=True)
        centres = np.column_stack([np.bincount(cells, column) / sizes for column in points.T])
    return centres
