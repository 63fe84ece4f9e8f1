"""Picks the method from the structure of the network."""

from collections.abc import Sequence

from beliefd.inference.discrete.plan import plan_junction_tree
from beliefd.inference.engine import Engine
from beliefd.inference.kalman.plan import plan_kalman
from beliefd.model.terms import Value
from beliefd.network.network import Network


def plan_engine(network: Network, questions: Sequence[Value]) -> Engine:
    """An engine whose answers are `questions`, in order. Raises `BadFileError` if no method fits."""
    discrete = any(network.states(node.children[0]) for node in network.later.nodes)
    return plan_junction_tree(network, questions) if discrete else plan_kalman(network, questions)
