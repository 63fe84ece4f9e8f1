"""What engines are planned from: a model with its constants put in and its shorthand spelled out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beliefd.files.problems import Place
from beliefd.model.conditionals import MAX_ENTRIES
from beliefd.model.definition import Conditional, Model, Role
from beliefd.model.terms import Name, Value, Values, evaluate, names_in, select, substitute_all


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

    def states(self, name: Name | str) -> int:
        """How many states a variable has: 0 if it is continuous."""
        return len(self.model.variables[name if isinstance(name, str) else name.name].states)

    def is_uncertain(self, name: Name) -> bool:
        return _is_uncertain(self.model, name)

    def at_defaults(self, value: Value) -> float:
        """With the inputs at their defaults, and the model's values of the constants."""
        return value if isinstance(value, float) else float(evaluate(value, self._defaults))

    @cached_property
    def _defaults(self) -> dict[Name, Value]:
        inputs = [self.model.variables[name] for name in self.model.inputs]
        return self.model.constant_values() | {Name(v.name, prev): v.default for v in inputs for prev in (False, True)}


def _is_uncertain(model: Model, name: Name) -> bool:
    return name.name in model.variables and model.variables[name.name].role is not Role.INPUT


def node_of(model: Model, conditional: Conditional, known: Mapping[Name, Value]) -> Node:
    leaves = substitute_all(conditional.leaves, known)
    return tabulate(model, Node(conditional.children, conditional.given, leaves, conditional.place))


def tabulate(model: Model, node: Node) -> Node:
    """The same node with an axis for each uncertain discrete parent, and for nothing else.

    A discrete input is known when a tick comes, so its axis becomes a choice inside the leaves. A
    discrete variable that only an expression names gets an axis.
    """
    parents, leaves = list(node.parents), node.leaves
    for parent in [parent for parent in parents if not _is_uncertain(model, parent)]:
        leaves = choose_along(leaves, parents.index(parent), parent)
        parents.remove(parent)
    for name in names_in(leaves.flat):
        if not _is_uncertain(model, name) or not (states := range(len(model.variables[name.name].states))):
            continue
        if name not in parents:
            if math.prod(leaves.shape) * len(states) > MAX_ENTRIES:
                raise node.place.error(f"it names too many discrete variables: the limit is {MAX_ENTRIES:,} cases.")
            parents, leaves = [name, *parents], np.broadcast_to(leaves, (len(states), *leaves.shape))
        axis = parents.index(name)
        cases = [substitute_all(leaves.take([state], axis), {name: float(state)}) for state in states]
        leaves = np.concatenate(cases, axis)
    return Node(node.children, tuple(parents), leaves, node.place)


def choose_along(leaves: Values, axis: int, index: Value) -> Values:
    """`leaves` without an axis, along which `index` now chooses."""
    moved = np.moveaxis(leaves, axis, -1)
    chosen = [select(index, choices) for choices in moved.reshape(-1, moved.shape[-1])]
    return np.array(chosen, dtype=object).reshape(moved.shape[:-1])


def choose_leaf(parents: Sequence[Name], leaves: Values) -> Values:
    """The one leaf that the parents' states choose."""
    for parent in parents:
        leaves = choose_along(leaves, 0, parent)
    return leaves
