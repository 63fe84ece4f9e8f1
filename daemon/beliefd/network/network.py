"""What engines are planned from: a model with its constants put in and its shorthand spelled out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from beliefd.files.problems import Place
from beliefd.model.conditionals import MAX_ENTRIES
from beliefd.model.definition import Conditional, Model
from beliefd.model.terms import Name, Value, Values, choose_along, names_in, substitute_all


@dataclass(frozen=True)
class Node:
    """A leaf, laid out as in `Conditional`, for each combination of the uncertain discrete parents."""

    children: tuple[str, ...]
    parents: tuple[Name, ...]
    leaves: Values
    place: Place


@dataclass(frozen=True)
class Slice:
    nodes: tuple[Node, ...]  # parents before children
    valid: Value  # whether the inputs leave every parameter meaningful


@dataclass(frozen=True)
class Network:
    model: Model
    readings: tuple[str, ...]  # the model's, then any findings
    own: tuple[str, ...]  # the constants of which each asset has its own value
    known: dict[Name, Value]  # the other constants, and the variables that merely name an expression
    first: Slice
    later: Slice

    def states(self, name: str) -> int:
        """How many states a variable has: 0 if it is continuous."""
        return len(self.model.states(Name(name)))


def node_of(model: Model, conditional: Conditional, known: Mapping[Name, Value]) -> Node:
    leaves = substitute_all(conditional.leaves, known)
    return tabulate(model, Node(conditional.children, conditional.given, leaves, conditional.place))


def tabulate(model: Model, node: Node) -> Node:
    """The same node with an axis for each uncertain discrete parent, and for nothing else.

    A discrete input is known when a tick comes, so its axis becomes a choice inside the leaves. A
    discrete variable that only an expression names gets an axis.
    """
    parents, leaves = list(node.parents), node.leaves
    for parent in [parent for parent in parents if not model.is_uncertain(parent)]:
        leaves = choose_along(leaves, parents.index(parent), parent)
        parents.remove(parent)
    discrete = [name for name in names_in(leaves.flat) if model.is_uncertain(name) and model.states(name)]
    if leaves.size * math.prod(len(model.states(name)) for name in discrete if name not in parents) > MAX_ENTRIES:
        raise node.place.error(f"it names too many discrete variables: the limit is {MAX_ENTRIES:,} cases.")
    for name in discrete:
        states = range(len(model.states(name)))
        if name not in parents:
            parents, leaves = [name, *parents], np.broadcast_to(leaves, (len(states), *leaves.shape))
        axis = parents.index(name)
        cases = [substitute_all(leaves.take([state], axis), {name: float(state)}) for state in states]
        leaves = np.concatenate(cases, axis)
    return Node(node.children, tuple(parents), leaves, node.place)
