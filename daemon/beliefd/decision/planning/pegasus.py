"""Policy search on simulated runs with common random numbers (PEGASUS, by Ng and Jordan).

Every candidate meets the same starts and the same random numbers, so its worth is a plain function of its parameters.
The search begins from what Q-learning makes of the belief's figures, and tilts that by the cross-entropy method.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.record import Floats2
from beliefd.decision.planning.problem import Problem
from beliefd.decision.planning.q_learning import Policy, horizon_of, learn, trials_of

_CANDIDATES, _ELITE, _GENERATIONS = 24, 6, 10
_SLICES_FOR_EACH, _FEWEST_RUNS, _MOST_RUNS = 24_000, 16, 512
_FEWEST_SLICES_TO_START = 100
_WORK, _FEWEST_GENERATIONS = 6e10, 3  # a dear filter gets fewer runs, and then fewer generations


def search(problem: Problem) -> Policy:
    policy, horizon = learn(problem), horizon_of(problem)
    affordable = _WORK / (trials_of(problem, np.arange(1), horizon, 0).cost * horizon * _CANDIDATES)
    runs = int(np.clip(min(_SLICES_FOR_EACH / horizon, affordable / _GENERATIONS), _FEWEST_RUNS, _MOST_RUNS))
    contest, random = _Contest(problem, policy, runs, _CANDIDATES, seed=100), np.random.default_rng(0)
    centre, spread = policy.tilts, np.full(policy.tilts.shape, contest.stakes)
    spread[0] = 0.0  # only the differences between the options matter
    for _ in range(int(np.clip(affordable / runs, _FEWEST_GENERATIONS, _GENERATIONS))):
        steps = random.standard_normal((_CANDIDATES, *centre.shape)) * np.geomspace(0.01, 1, _CANDIDATES)[:, None, None]
        candidates = centre + spread * steps
        elite = candidates[np.argsort(-contest.worth(candidates).sum(axis=1))[:_ELITE]]
        centre, spread = elite.mean(axis=0), 0.7 * spread + elite.std(axis=0)
    # What was found may only suit those random numbers, so it has to win clearly on others.
    finalists = np.array([policy.tilts, centre / 2, centre])
    final = _Contest(problem, policy, runs * _CANDIDATES // len(finalists), len(finalists), seed=101)
    gains = final.worth(finalists)
    gains = gains - gains[0]
    assured = gains.mean(axis=1) - 2 * gains.std(axis=1) / np.sqrt(gains.shape[1])
    return replace(policy, tilts=finalists[assured.argmax()])


class _Contest:
    """Each run starts at some point of its life under the first policy."""

    def __init__(self, problem: Problem, policy: Policy, runs: int, candidates: int, seed: int) -> None:
        self._policy, self._discount, self._horizon = policy, problem.discount, horizon_of(problem)
        twins = np.tile(np.arange(runs), candidates)
        self._trials = trials = trials_of(problem, twins, self._horizon * _FEWEST_GENERATIONS, seed)
        self._starts, leads = trials.saved(), []
        slices = max(self._horizon, _FEWEST_SLICES_TO_START)
        for age in range(slices):
            worth = policy.worth(trials.look())
            trials.act(worth.argmax(axis=1))
            leads.append(np.ptp(worth[:runs], axis=1).mean())
            starting = twins * slices // runs == age
            for start, memory in zip(self._starts, trials.memories, strict=True):
                start[starting] = memory[starting]
        self._first_slice, self.stakes = slices, float(np.mean(leads))

    def worth(self, tilts: NDArray[np.float64]) -> Floats2:
        """(candidates, runs): the discounted rewards."""
        trials, policy, total = self._trials, self._policy, np.zeros(len(self._starts[0]))
        trials.sampler.slice = self._first_slice
        trials.restore(self._starts)
        for age in range(self._horizon):
            answers = trials.look()
            figures = policy.figures(answers).reshape(len(tilts), -1, len(policy.offsets))
            tilted = tilts[:, None, :, 0] + figures @ tilts[:, :, 1:].swapaxes(1, 2)
            chosen = (policy.worth(answers) + tilted.reshape(len(answers), -1)).argmax(axis=1)
            trials.act(chosen)
            total += self._discount**age * answers[np.arange(len(answers)), chosen]
        return total.reshape(len(tilts), -1)
