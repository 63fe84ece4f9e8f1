"""The gain for which published advice changes, where the model does not say.

It is a tenth of the smallest usual *regret*: what a wrong option loses when the state is known. So it keeps its meaning
when the utilities are scaled or shifted, and a belief that has become sure overcomes it. A number has no smallest step,
so there the regret is taken a few of the filter's sds from where the best option changes.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from beliefd.compiled.record import Floats, Floats2
from beliefd.inference.batch import NOWHERE
from beliefd.inference.choose import plan_engine
from beliefd.inference.questions import belief_questions, if_seen
from beliefd.inference.sampling import Sampler
from beliefd.model.definition import Decision
from beliefd.model.terms import Name, Value, evaluate, names_in
from beliefd.network.lower import lower
from beliefd.network.network import Network, Reading

_SHARE, _SHARE_IF_RECURRING = 0.1, 0.01  # a recurring choice loses its margin again in every slice
_SMALLEST_USUAL = 0.1  # quantile
_STATES = 256
_SLICES_TO_SETTLE, _SDS_FROM_THE_BORDER = 8, 3.0
_DOUBLINGS_TO_SEARCH = 48  # of the distance from a first belief to a border, in sds


def margin_of(network: Network, decision: Decision, utilities: Sequence[Value]) -> float:
    if decision.margin is not None:
        return decision.margin
    seen, random = if_seen(network, utilities), np.random.default_rng(0)
    known: dict[Any, Any] = dict.fromkeys(map(Name, network.registers), 0.0) | network.model.usual
    known |= dict.fromkeys(map(Reading, network.readings), math.nan)
    uncertain = [name for name in names_in(seen) if name.name in network.sizes]
    known |= {name: random.permutation(_STATES) % size for name in uncertain if (size := network.states(name.name))}
    numbers = [name for name in uncertain if name not in known]
    means, sds = _settled_belief(network, numbers) if numbers else np.zeros((2, 0, 1))
    directions = random.standard_normal((len(numbers), _STATES))
    steps = (sds + 1e-9 * np.abs(means) + 1e-12) * directions / np.linalg.norm(directions, axis=0)

    def worth(distances: Any) -> Floats2:
        states = known | dict(zip(numbers, means + steps * distances, strict=True))
        return np.array([np.broadcast_to(evaluate(utility, states), _STATES) for utility in seen])

    samples = [worth(0.0)]
    if numbers:
        borders = _borders(worth)
        samples += [worth(borders + side * _SDS_FROM_THE_BORDER)[:, np.isfinite(borders)] for side in (-1, 1)]
    smallest = min((found for found in map(_smallest_usual_regret, samples) if found), default=0.0)
    return smallest * (_SHARE_IF_RECURRING if decision.discount else _SHARE)


def _smallest_usual_regret(utilities: Floats2) -> float:
    utilities = utilities[:, np.isfinite(utilities).all(axis=0)]
    regrets = utilities.max(axis=0) - utilities
    regrets = np.where(regrets > 1e-12 * np.abs(utilities), regrets, np.inf).min(axis=0)
    regrets = regrets[np.isfinite(regrets)]
    return float(np.quantile(regrets, _SMALLEST_USUAL, method="lower")) if len(regrets) else 0.0


def _borders(worth: Callable[[Any], Floats2]) -> Floats:
    """How far each state is from one with another best option; NaN if none is found."""
    best, near, far = worth(0.0).argmax(axis=0), np.zeros(_STATES), np.full(_STATES, np.nan)
    for doubling in range(_DOUBLINGS_TO_SEARCH):
        far[np.isnan(far) & (worth(2.0**doubling).argmax(axis=0) != best)] = 2.0**doubling
    while (far - near > 0.25).any():
        middle = (near + far) / 2
        is_beyond = worth(middle).argmax(axis=0) != best
        near, far = np.where(is_beyond, near, middle), np.where(is_beyond, middle, far)
    return far


def _settled_belief(network: Network, numbers: list[Name]) -> Floats2:
    """The means and the sds, as columns, after a few slices of simulated readings."""
    model = network.model
    plain = lower(model)
    engine = plan_engine(plain, [question for name in numbers for question in belief_questions(plain, name.name)])
    values = np.full((_SLICES_TO_SETTLE, len(plain.readings)), np.nan)
    sampler = Sampler(plain, 1, seed=0)
    for name, column in zip(sampler.names, sampler.draw(_SLICES_TO_SETTLE).T, strict=True):
        if name in model.sensors:
            values[:, plain.readings.index(name)] = column
    batch = engine.batch(_SLICES_TO_SETTLE, 1)
    batch.count, batch.keys, batch.source[0] = _SLICES_TO_SETTLE, np.zeros(1), NOWHERE
    engine.advance(batch, values)
    return np.array(batch.answers[-1].reshape(-1, 2).T[..., None], float)
