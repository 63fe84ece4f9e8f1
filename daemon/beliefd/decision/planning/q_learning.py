"""Q-learning on simulated runs, as a table over cells of the belief's figures.

Every option is tried from each state that a run visits, on the same random numbers. The experience is replayed until
the table no longer changes:

    future[cell, option] = discount × mean of max (reward' + future[cell'])
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.record import Floats, Floats2, Ints, Ints2
from beliefd.decision.planning.centres import centres_of, nearest
from beliefd.decision.planning.problem import Problem
from beliefd.decision.planning.trials import Trials
from beliefd.inference.job import UnsuitedError
from beliefd.inference.questions import belief_questions
from beliefd.model.terms import Value, Values, apply, where
from beliefd.network.network import Network

_CELLS, _MOST_UNKNOWNS = 160, 2000
_ROUNDS, _SAMPLES = 4, 120_000
_FEWEST_SLICES, _FEWEST_RUNS = 400, 48
_MOST_REPLAYS = 40
_EARLY_SLICES, _ASTRAY = 8, 1000.0  # a run starts again once a figure is so many times the largest early one
MOST_SLICES, MOST_WORK = 30_000, 5e11  # in a run; and multiplications in all


@dataclass(frozen=True)
class Policy:
    """Takes the option with the most of: its reward + its future in the nearest cell + its tilt · (1, figures)."""

    offsets: Floats
    scales: Floats
    centres: Floats2  # (cells, figures)
    futures: Floats2  # (cells, options)
    tilts: Floats2  # (options, 1 + figures)

    def figures(self, answers: Floats2) -> Floats2:
        """From the rewards and then the raw figures."""
        return _squashed((answers[..., len(self.tilts) :] - self.offsets) / self.scales)

    def worth(self, answers: Floats2) -> Floats2:
        """(assets, options), without the tilts."""
        return answers[:, : len(self.tilts)] + self.futures[nearest(self.figures(answers), self.centres)]

    def as_terms(self, raw: list[Value]) -> Values:
        """What is added to each option's reward."""
        scaled = (np.array(raw, dtype=object) - self.offsets) * (1 / self.scales)
        figures = np.array([apply("divide", figure, 1.0 + apply("abs", figure)) for figure in scaled], dtype=object)
        nearness = self.centres.astype(object) @ figures - 0.5 * (self.centres**2).sum(axis=1)
        best, futures = nearness[0], self.futures[0].tolist()
        for near, own in zip(nearness[1:], self.futures[1:].tolist(), strict=True):
            is_nearer, best = apply("less", best, near), apply("max", best, near)
            futures = [where(is_nearer, new, old) for new, old in zip(own, futures, strict=True)]
        found: Values = futures + self.tilts.astype(object) @ np.array([1.0, *figures], dtype=object)
        return found


def figures_of(network: Network, state: list[str]) -> list[Value]:
    """What a policy goes by: 1, which keeps the list from being empty; means and sds; and the roots of probabilities.

    A root tells small chances apart, and those are what a costly fault turns on.
    """
    figures: list[Value] = [1.0]
    for name in state:
        found = belief_questions(network, name)
        figures += [apply("sqrt", apply("max", chance, 0.0)) for chance in found] if network.states(name) else found
    return figures


def _squashed(figures: Floats2) -> Floats2:
    """So that the cells are small among the usual beliefs, and no wild figure outweighs the others."""
    squashed: Floats2 = figures / (1 + np.abs(figures))
    return squashed


def horizon_of(problem: Problem) -> int:
    """After so many slices, a twentieth of the weight is left."""
    slices = math.ceil(-3 / math.log(problem.discount))
    if slices > MOST_SLICES:
        raise UnsuitedError(
            f"simulated runs can look at most {MOST_SLICES // 3:,} slices ahead, not {slices // 3:,}"
            " (lengthen the step, or shorten the discount)"
        )
    return slices


def trials_of(problem: Problem, twins: Ints, slices: int, seed: int) -> Trials:
    """Raises `UnsuitedError` if so many slices of them would take too long."""
    trials = Trials(problem, [*problem.rewards, *figures_of(problem.network, problem.state)], twins, seed)
    if (work := trials.cost * len(twins) * slices) > MOST_WORK:
        raise UnsuitedError(
            f"simulated runs would take {work:.1g} multiplications, past the limit of {MOST_WORK:.0g}"
            " (lengthen the step, or shorten the discount)"
        )
    return trials


def learn(problem: Problem) -> Policy:
    """Each round adds to the experience, and draws the cells again around where the last policy led."""
    policy, rounds = None, []
    for seed in range(_ROUNDS):
        rounds.append(_experience(problem, policy, seed))
        before, after, usual = zip(*rounds, strict=True)
        policy = _fitted(problem, np.concatenate(before), np.concatenate(after, axis=1), usual[-1])
    assert policy
    return policy


def _experience(problem: Problem, policy: Policy | None, seed: int) -> tuple[Floats2, NDArray[np.float64], Floats2]:
    """The answers in some slices; by option, those in the slice after; and those of runs that keep to the policy."""
    options, slices = len(problem.rewards), max(horizon_of(problem), _FEWEST_SLICES)
    runs, random = max(_FEWEST_RUNS, _SAMPLES // slices), np.random.default_rng(seed)
    trials = trials_of(problem, np.tile(np.arange(runs), options), slices * _ROUNDS, seed)
    # Some runs hardly ever try an option at random and some often. A quarter otherwise leave things be.
    curiosity, follows = np.geomspace(0.5 / slices, 0.5, runs), np.arange(runs) % 4 > 0
    is_usual = follows & (np.arange(runs) < runs // 2)
    now, before, after, usual, limit = trials.look()[:runs], [], [], [], 0.0
    for age in range(slices):
        trials.act(np.repeat(np.arange(options), runs))
        ahead = trials.look().reshape(options, runs, -1)
        is_kept = random.random(runs) < _SAMPLES / (runs * slices)
        before.append(now[is_kept])
        after.append(ahead[:, is_kept])
        usual.append(now[is_kept & is_usual])
        best = policy.worth(now).argmax(axis=1) * follows if policy else 0
        chosen = np.where(random.random(runs) < curiosity, random.integers(options, size=runs), best)
        trials.keep(np.tile(chosen * runs + np.arange(runs), options))
        now = ahead[chosen, np.arange(runs)]
        if not age:
            first, starts = now, trials.saved()
        sizes = np.abs(now[:, options:]).max(axis=1)
        limit = max(limit, _ASTRAY * sizes.max()) if age < _EARLY_SLICES else limit
        if (astray := sizes > limit).any():
            trials.restore(starts, np.tile(astray, options))
            now[astray] = first[astray]
    return np.concatenate(before), np.concatenate(after, axis=1), np.concatenate(usual)


def _fitted(problem: Problem, before: Floats2, after: NDArray[np.float64], usual: Floats2) -> Policy:
    options = len(after)
    if not np.isfinite(after).all():
        raise problem.decision.place.error("a utility is not a number in some simulated runs.")
    offsets, scales = _scaling(problem, usual[:, options:])
    blank = Policy(offsets, scales, np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((options, 1 + len(offsets))))
    figures = blank.figures(before)
    centres = centres_of(figures, max(2, min(_CELLS, _MOST_UNKNOWNS // options)), blank.figures(usual))
    used, cells = np.unique(nearest(figures, centres), return_inverse=True)
    next_cells = np.array([nearest(blank.figures(found), centres[used]) for found in after])
    futures = _replayed(cells, next_cells, after[..., :options], problem.discount)
    return replace(blank, centres=centres[used], futures=futures)


def _scaling(problem: Problem, raw: Floats2) -> tuple[Floats, Floats]:
    """Offsets and scales. An sd has the scale of its mean, so that a missing reading moves a belief only a little."""
    low, middle, high = np.quantile(raw, [0.05, 0.5, 0.95], axis=0)
    scales = [1.0]
    for states in map(problem.network.states, problem.state):
        mean, sd = len(scales), len(scales) + 1
        scales += [1.0] * states or [high[mean] - low[mean] + high[sd] + 1e-6 * abs(middle[mean]) + 1e-9] * 2
    return middle, np.array(scales)


def _replayed(cells: Ints, next_cells: Ints2, next_rewards: NDArray[np.float64], discount: float) -> Floats2:
    """The fixed point of the update. For one choice of next options it is a linear system, so few rounds are needed."""
    options = len(next_cells)
    size = (cells.max() + 1) * options
    entries = (cells * options + np.arange(options)[:, None]).ravel()
    weights = discount / np.bincount(entries)[entries]
    futures, chosen = np.zeros((size // options, options)), np.zeros(0, np.int64)
    for _ in range(_MOST_REPLAYS):
        earlier, chosen = chosen, (next_rewards + futures[next_cells]).argmax(axis=2)
        if np.array_equal(earlier, chosen):
            break
        moves = np.bincount(entries * size + (next_cells * options + chosen).ravel(), weights, size * size)
        rewards = np.bincount(entries, weights * np.take_along_axis(next_rewards, chosen[..., None], 2).ravel())
        futures = np.linalg.solve(np.eye(size) - moves.reshape(size, size), rewards).reshape(-1, options)
    return futures
