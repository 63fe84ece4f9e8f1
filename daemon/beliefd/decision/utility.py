"""The expected utility of each option, planned once as arithmetic on an engine's answers."""

import numpy as np

from beliefd.inference.questions import expected
from beliefd.model.terms import Name, Value, substitute_all
from beliefd.network.network import Network, Node


def expected_utilities(network: Network) -> list[Value]:
    """One for each option of the model's decision; none if it has no decision."""
    decision = network.model.decision
    if decision is None:
        return []
    return [_expected_utility(network, Name(decision.name), option) for option in range(len(decision.options))]


def _expected_utility(network: Network, decision: Name, option: int) -> Value:
    total: Value = 0.0
    for utility in network.model.utilities:
        taken = tuple(option if parent == decision else slice(None) for parent in utility.given)
        leaves = substitute_all(np.asarray(utility.leaves[*taken, ...]), network.known | {decision: float(option)})
        parents = tuple(parent for parent in utility.given if parent != decision)
        node = Node("value", (), parents, leaves, utility.place).given(network.sizes)
        for states in np.ndindex(node.leaves.shape):
            when = {parent.name: state for parent, state in zip(node.parents, states, strict=True)}
            total += expected(network, node.leaves.item(states), when)
    return total
