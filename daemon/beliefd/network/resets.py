"""An option that draws variables from `initial` again, as nodes that choose between two distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from beliefd.model.definition import Model
from beliefd.model.terms import Name, Value, apply, where
from beliefd.network.families import densities
from beliefd.network.network import DRAW, Node
from beliefd.network.noise import Noise


def reset_conditions(model: Model) -> dict[str, Value]:
    """For each variable that can be reset, whether it is in this slice."""
    conditions: dict[str, Value] = {}
    for decision in model.decisions:
        for option, names in decision.resets.items():
            is_done = apply("equal", Name(decision.name, prev=True), option)
            conditions |= {name: where(is_done, 1.0, conditions.get(name, 0.0)) for name in names}
    return conditions


def with_resets(later: Sequence[Node], afresh: Mapping[str, tuple[Value, Node]]) -> list[Node]:
    """`afresh` has, by a node's first child, when it is reset and its node in the first slice."""
    if not afresh:
        return list(later)
    nodes = [_either(*afresh[node.children[0]], node) if node.children[0] in afresh else node for node in later]
    makers = {Name(child): node for node in nodes for child in node.children}
    graph = {node: [makers[name] for name in node.names if name in makers] for node in nodes}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1]
        names = " -> ".join(node.children[0] for node in circle)
        raise circle[0].place.error(f'with "initial" drawn again by "resets", {names} is a circle.') from None


def _either(is_reset: Value, first: Node, later: Node) -> Node:
    if first.kind != later.kind:
        first, later = _as_density(first), _as_density(later)
    parents = tuple(dict.fromkeys((*later.parents, *first.parents)))
    leaves = np.frompyfunc(lambda a, b: where(is_reset, a, b), 2, 1)(first.over(parents), later.over(parents))
    return replace(later, parents=parents, leaves=leaves)


def _as_density(node: Node) -> Node:
    if node.kind == "density":
        return node
    mean, variance = node.leaves[..., 0, 0], node.leaves[..., 0, 1]
    leaves = densities("normal", node.children[0], node.leaves[..., 0, :])
    # A start that is known exactly has no density, but it can be drawn.
    shock = Noise(node.children[0]).normal(0)
    leaves[..., DRAW] = np.frompyfunc(lambda m, v: m + apply("sqrt", v) * shock, 2, 1)(mean, variance)
    return replace(node, kind="density", leaves=leaves)
