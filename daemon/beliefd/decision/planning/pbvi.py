"""Point-based value iteration (Pineau, Gordon and Thrun).

The value of a belief is the largest of some *vectors*, each the worth in every state of one way of acting. A backup
improves them at a set of belief points. Between backups, the way of acting that they describe is valued exactly, so
the work does not grow as the discount nears 1. Every vector is a value that can really be had.
"""

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.record import Floats, Floats2, Ints, Ints2
from beliefd.decision.planning.centres import farthest
from beliefd.decision.planning.pomdp import Pomdp

_MOST_POINTS, _ROUNDS = 480, 5
_FEWEST_BACKUPS, _MOST_BACKUPS, _WORK = 4, 25, 1e10  # in a round; as many as so many multiplications allow
_MOST_WEIGHTS = 16_000  # in the plan; a tick multiplies by each
_FEWEST_VECTORS, _MOST_VECTORS = 8, 64  # for each option
_WALKS, _STEPS, _CURIOSITY = 128, 24, 0.25  # to find new points
_MOST_UNKNOWNS, _SWEEPS = 2000, 60  # beyond the first, values are found by sweeps and not by elimination
_TOLERANCE = 1e-6  # as a share of the rewards' range


def solve(pomdp: Pomdp) -> list[Floats2]:
    """For each option, vectors whose largest is the worth of the slices after this one."""
    options, size = pomdp.rewards.shape
    random, tolerance = np.random.default_rng(0), _TOLERANCE * np.ptp(pomdp.rewards)
    points = np.vstack([pomdp.start, np.eye(size), random.dirichlet(np.full(size, 0.5), 32)])
    stubborn = np.repeat(np.arange(options)[:, None], pomdp.chances.shape[1], axis=1)
    vectors = _valued(
        pomdp, np.arange(options), stubborn, np.full((options, size), pomdp.rewards.min() / (1 - pomdp.discount))
    )
    for _ in range(_ROUNDS):
        vectors = _improved(pomdp, points, vectors, tolerance)
        reached = _reached(pomdp, points, vectors, random)
        points = np.vstack([points, reached[farthest(np.sqrt(reached), np.sqrt(points), _MOST_POINTS // _ROUNDS)]])
    futures = _futures(pomdp, points, _improved(pomdp, points, vectors, tolerance))
    worth = ((futures + pomdp.rewards[:, None]) * points).sum(axis=2)
    most = int(np.clip(_MOST_WEIGHTS // (options * size), _FEWEST_VECTORS, _MOST_VECTORS))
    # An option's figure matters most where it is the best.
    cares = np.where(worth >= worth.max(axis=0) - tolerance, 1.0, 0.2)
    return [_pruned(found, points, care, tolerance, most) for found, care in zip(futures, cares, strict=True)]


def _futures(pomdp: Pomdp, points: Floats2, vectors: Floats2) -> NDArray[np.float64]:
    """By option and point: the best vector for what follows."""
    return np.array([_future(pomdp, option, points, vectors)[0] for option in range(len(pomdp.rewards))])


def _future(pomdp: Pomdp, option: int, points: Floats2, vectors: Floats2) -> tuple[Floats2, Ints2]:
    """By point: the best vector for what follows an option, and which of `vectors` it follows after each reading."""
    chances = pomdp.chances[option]
    future, successors = np.zeros(points.shape), np.zeros((len(points), len(chances)), np.int64)
    for kind in np.flatnonzero(chances.any(axis=(1, 2))):
        ends = chances[kind].any(axis=0)
        moves, ahead = chances[kind][:, ends], vectors[:, ends]
        # Where a reading is impossible at the point itself, the beliefs around it choose.
        successors[:, kind] = chosen = ((points + 1e-9) @ moves @ ahead.T).argmax(axis=1)
        future += ahead[chosen] @ moves.T
    return pomdp.discount * future, successors


def _backup(pomdp: Pomdp, points: Floats2, vectors: Floats2) -> tuple[Floats2, Ints]:
    """By point: a new vector, and its option."""
    candidates = _futures(pomdp, points, vectors) + pomdp.rewards[:, None]
    options = (candidates * points).sum(axis=2).argmax(axis=0)
    return candidates[options, np.arange(len(points))], options


def _improved(pomdp: Pomdp, points: Floats2, vectors: Floats2, tolerance: float) -> Floats2:
    work = np.count_nonzero(pomdp.chances.any(axis=2)) * len(points) ** 2
    for _ in range(int(np.clip(_WORK / work, _FEWEST_BACKUPS, _MOST_BACKUPS))):
        before = (points @ vectors.T).max(axis=1)
        backed, options = _backup(pomdp, points, vectors)
        backed, witnesses = np.unique(backed, axis=0, return_index=True)
        options = options[witnesses]
        successors = np.zeros((len(options), pomdp.chances.shape[1]), np.int64)
        for option in np.unique(options):
            successors[options == option] = _future(pomdp, option, points[witnesses[options == option]], backed)[1]
        vectors = np.vstack([_valued(pomdp, options, successors, backed), backed, vectors])
        values = points @ vectors.T
        vectors = vectors[np.unique(values.argmax(axis=1))]
        if (values.max(axis=1) - before).max() <= tolerance * (1 - pomdp.discount) + 1e-11 * np.abs(before).max():
            break
    return vectors


def _valued(pomdp: Pomdp, options: Ints, successors: Ints2, floor: Floats2) -> Floats2:
    """The vectors of a controller whose nodes each take an option and go on by the reading. Sweeps start at `floor`."""
    (nodes, kinds), size = successors.shape, len(pomdp.start)
    if nodes * size > _MOST_UNKNOWNS:
        vectors = floor.copy()
        for _ in range(_SWEEPS):
            for option in np.unique(options):
                ahead = np.tensordot(vectors[successors[options == option]], pomdp.chances[option], ([1, 2], [0, 2]))
                vectors[options == option] = pomdp.rewards[option] + pomdp.discount * ahead
        return vectors
    moves = np.zeros((nodes, size, nodes, size))
    for kind in range(kinds):
        moves[np.arange(nodes), :, successors[:, kind]] += pomdp.chances[options, kind]
    system = np.eye(nodes * size) - pomdp.discount * moves.reshape(nodes * size, -1)
    return np.linalg.solve(system, pomdp.rewards[options].ravel()).reshape(nodes, size).astype(float)


def _reached(pomdp: Pomdp, points: Floats2, vectors: Floats2, random: np.random.Generator) -> Floats2:
    """The beliefs on walks from the start and from the points, which mostly act as the vectors say."""
    beliefs, found = points[random.integers(len(points), size=_WALKS) * (np.arange(_WALKS) % 2)], []
    for _ in range(_STEPS):
        is_curious = random.random(_WALKS) < _CURIOSITY
        options = np.where(
            is_curious, random.integers(len(pomdp.rewards), size=_WALKS), _backup(pomdp, beliefs, vectors)[1]
        )
        joint = np.array([belief @ pomdp.chances[option] for belief, option in zip(beliefs, options, strict=True)])
        chances = joint.sum(axis=2)
        # Rare readings are drawn more often than they come, because they are what calls for action.
        kinds = (np.sqrt(chances) / random.exponential(size=chances.shape)).argmax(axis=1)
        beliefs = joint[np.arange(_WALKS), kinds] / chances[np.arange(_WALKS), kinds, None]
        found.append(beliefs)
    return np.vstack(found)


def _pruned(vectors: Floats2, points: Floats2, care: Floats, tolerance: float, most: int) -> Floats2:
    """Given the best for each point: as few as are within the tolerance at all of them, but no more than `most`."""
    values = vectors @ points.T * care
    best, reached, kept = values.max(axis=0), values[0], [0]
    while len(kept) < most and (best - reached).max() > tolerance + 1e-12 * np.abs(best).max():
        kept.append(int(np.maximum(values - reached, 0.0).sum(axis=1).argmax()))
        reached = np.maximum(reached, values[kept[-1]])
    return vectors[kept]
