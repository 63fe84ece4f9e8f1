"""The influence diagram, solved once into arithmetic on an engine's answers.

Each later decision is a maximum, and each variable that it knows is a sum, over the tables of `Weigher`:

    EU(d₁) = Σ_k₂ max_d₂ Σ_k₃ max_d₃ ... E[utility; k₂, k₃, ... | d₁, d₂, ...]
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from beliefd.decision.best import is_best
from beliefd.decision.weigher import Weigher
from beliefd.inference.forecast.silence import Silence
from beliefd.model.definition import Conditional, Model
from beliefd.model.expressions import DELAY
from beliefd.model.terms import Name, Value, Values, apply, substitute
from beliefd.network.network import Network

# What the slices after this one are worth, for each of the axes' cases. The last axis is the decision.
Outlook = Callable[[Weigher, Sequence[str]], Values]

_larger = partial(apply, "max")


@dataclass(frozen=True)
class _Solution:
    utilities: Values  # (the states of what is revealed, options)
    idle: Values  # the same, if every later decision takes its first option
    next: Values | None  # (..., options, the states of what the next decision knows, its options)


def rewards(model: Model) -> dict[Conditional, float]:
    """The utilities of deciding, each with its weight."""
    return dict.fromkeys(model.utilities, 1.0) | (model.running_costs if model.recurs else {})


def total(weigher: Weigher, utilities: Mapping[Conditional, float], axes: Sequence[str] = ()) -> Values:
    tables = (weigher.utility(utility, axes) * weight for utility, weight in utilities.items())
    return np.asarray(sum(tables, start=weigher.value(0.0, axes)), dtype=object)


def plan_utility(network: Network, options: Sequence[int], utilities: Mapping[Conditional, float]) -> Value:
    """Of taking these options, one for each decision, whatever is found out on the way."""
    fixed: dict[Name, Value] = {Name(name): float(o) for name, o in zip(network.model.choices, options, strict=True)}
    found: Value = total(Weigher(network, 0, fixed | {DELAY: 0.0}), utilities).item()
    return found


class Diagram:
    """With the decision at `stage` open."""

    def __init__(self, network: Network, stage: int, outlook: Outlook | None = None) -> None:
        self._network, self._model, self._stage, self._outlook = network, network.model, stage, outlook
        self._decision = network.model.decisions[stage]
        self._solve = cache(self._solved)
        self._names_delay = any(DELAY in utility.names for utility in self._model.conditionals)

    @property
    def utilities(self) -> list[Value]:
        return list(self._solve((), 0.0).utilities)

    @property
    def idle(self) -> Value:
        """The expected utility of doing nothing, now and in every later decision."""
        found: Value = self._solve((), 0.0).idle[0]
        return found

    def then(self) -> list[Value]:
        """The chance that each option of the next decision will be the best, if the best is taken now."""
        table = self._solve((), 0.0).next
        if table is None:
            return []
        chances = self._weigher(0.0).value(1.0, self._axes(())[1][:-1]).reshape(len(table), -1)
        choices = np.array([[is_best(row) for row in rows.reshape(-1, rows.shape[-1])] for rows in table], dtype=object)
        by_option = (choices * chances[..., None]).sum(axis=1)
        return list(np.array(is_best(self.utilities), dtype=object) @ by_option)

    def costs_of_delay(self) -> list[Value]:
        model, silence, discount = self._model, Silence(self._network), self._decision.discount or 1.0
        costs = []
        for slices in self._decision.delays.values():
            seconds = slices * model.dt * self._names_delay
            waiting: dict[Name, Value] = {Name(name): 0.0 for name in [*model.choices][self._stage :]}
            weigher = Weigher(self._network, self._stage, waiting | {DELAY: seconds})
            running = total(weigher, rewards(model) if self._decision.discount else model.running_costs).item()
            later = silence.after(reduce(_larger, self._solve((), seconds).utilities), slices) * discount**slices
            costs.append(reduce(_larger, self.utilities) - later - silence.during(running, slices, discount))
        return costs

    def values_of_information(self) -> list[Value]:
        """For each check that has a cost: the gain from deciding with its result in hand, less that cost."""
        values = []
        for check in (check for check in self._model.checks if check.cost is not None):
            informed = sum((reduce(_larger, row) for row in self._solve((check.variable,), 0.0).utilities), start=0.0)
            gain = _larger(informed - reduce(_larger, self.utilities), 0.0)
            values.append(gain - substitute(check.cost or 0.0, self._network.known))
        return values

    def _weigher(self, delay: float) -> Weigher:
        return Weigher(self._network, self._stage, {DELAY: delay})

    def _axes(self, revealed: Sequence[str]) -> list[list[str]]:
        """For each open decision: all that it knows, and then itself."""
        decisions, levels = self._model.decisions, [[*revealed, self._decision.name]]
        for position in range(self._stage + 1, len(decisions)):
            knows = [name for decision in decisions[: position + 1] for name in decision.knows]
            levels.append([*dict.fromkeys([*levels[-1], *knows]), decisions[position].name])
        return levels

    def _level(self, utility: Conditional) -> int:
        """The first open decision after which nothing more bears on it."""
        positions = self._model.outcomes | {name: position for position, name in enumerate(self._model.choices)}
        return max(self._stage, *(positions.get(name.name, 0) for name in utility.names), 0) - self._stage

    def _solved(self, revealed: tuple[str, ...], delay: float) -> _Solution:
        weigher, levels, weights = self._weigher(delay), self._axes(revealed), rewards(self._model)
        best = idle = np.array(0.0, dtype=object)
        following = None
        for level in reversed(range(len(levels))):
            own = total(weigher, {u: w for u, w in weights.items() if self._level(u) == level}, levels[level])
            best, idle = own + best, own + idle
            if level:
                following, known = best, tuple(range(len(levels[level - 1]), best.ndim - 1))
                best, idle = largest(best).sum(axis=known), idle[..., 0].sum(axis=known)
        if self._outlook:
            best = best + self._outlook(weigher, levels[0])
        return _Solution(best, idle, following)


def largest(table: Values) -> Values:
    """Along the last axis."""
    rows = table.reshape(-1, table.shape[-1])
    return np.array([reduce(_larger, dict.fromkeys(row)) for row in rows], dtype=object).reshape(table.shape[:-1])
