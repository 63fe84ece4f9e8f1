"""A solved plan, and the terms by which a tick looks it up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from beliefd.decision.diagram import Outlook, largest
from beliefd.decision.planning.q_learning import Policy, figures_of
from beliefd.decision.weigher import Weigher
from beliefd.inference.questions import expected
from beliefd.model.terms import Name, Value, Values, choose_leaf
from beliefd.network.network import Network, Node

Method = Literal["pbvi", "lqg", "q_learning", "pegasus"]


@dataclass(frozen=True)
class Solution:
    names: list[str]  # the variables that its numbers are about
    numbers: dict[str, list[Any]]


@dataclass(frozen=True)
class Plan:
    """Plain data, so that it can be stored. It gives only the worth of the later slices; this one's is exact."""

    method: Method
    reason: str
    modes: list[str]  # discrete inputs
    solutions: list[Solution]  # one for each combination of their states
    frozen: list[str]  # the inputs and constants that bear on it, and that it takes at their usual values


def outlook_of(network: Network, plan: Plan) -> Outlook:
    def outlook(weigher: Weigher, axes: Sequence[str]) -> Values:
        if plan.method == "pbvi":
            return _by_mode(network, plan, [_from_vectors(network, found, weigher, axes) for found in plan.solutions])
        if axes[:-1]:
            raise network.model.checks[0].place.error(
                'with a "discount", checks can be valued only in a discrete model.'
            )
        return _by_mode(network, plan, [_from_policy(network, found) for found in plan.solutions])

    return outlook


def future_of_setting(network: Network, plan: Plan) -> Callable[[float], Value]:
    def future(setting: float) -> Value:
        found: Value = _by_mode(network, plan, [_from_form(network, found, setting) for found in plan.solutions]).item()
        return found

    return future


def _by_mode(network: Network, plan: Plan, tables: list[Any]) -> Values:
    stacked, modes = np.array(tables, dtype=object), list(map(Name, plan.modes))
    sizes = [len(network.model.states(mode)) for mode in modes]
    return choose_leaf(modes, stacked.reshape((*sizes, *stacked.shape[1:])))


def _from_vectors(network: Network, solution: Solution, weigher: Weigher, axes: Sequence[str]) -> Values:
    parents, shape = tuple(map(Name, solution.names)), tuple(map(network.states, solution.names))
    corners = np.eye(np.prod(shape, dtype=int)).astype(object)
    nodes = (Node("value", (), parents, corner.reshape(shape), network.model.place) for corner in corners)
    belief = np.stack([weigher.table(node, axes[:-1]) for node in nodes], axis=-1)
    return np.stack(
        [largest(belief @ np.array(found, dtype=object).T) for found in solution.numbers["vectors"]], axis=-1
    )


def _from_policy(network: Network, solution: Solution) -> Values:
    policy = Policy(**{key: np.array(numbers) for key, numbers in solution.numbers.items()})
    return policy.as_terms(figures_of(network, solution.names))


def _from_form(network: Network, solution: Solution, setting: float) -> Value:
    state = np.array(
        [*(network.known.get(name, name) for name in map(Name, solution.names)), 1.0, setting], dtype=object
    )
    return expected(network, state @ np.array(solution.numbers["future"], dtype=object) @ state)
