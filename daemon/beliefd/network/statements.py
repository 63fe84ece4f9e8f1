"""What a network needs so that a person can state a finding on a variable, or on an outcome."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from beliefd.model.definition import Model
from beliefd.model.terms import Name, Value, Values, apply, where
from beliefd.network.network import Node, Reading
from beliefd.network.registers import is_kept, is_stated, stated, taken

# The chance given to what the model forbids, when a person or an insistent sensor says that it happened.
FORBIDDEN = 1e-9


def open_to_findings(node: Node) -> Node:
    """A node of `initial`, in which a stated state is possible even if it was left out."""
    leaves = node.leaves.copy()
    for state in range(leaves.shape[-1]):
        floor = apply("equal", Reading(node.children[0]), state) * FORBIDDEN
        leaves[..., state] = np.frompyfunc(lambda p, floor=floor: floor if p == 0.0 else p, 1, 1)(leaves[..., state])
    return replace(node, leaves=leaves)


def filtered_outcomes(
    model: Model, outcomes: Sequence[Node], readings: Collection[str], sizes: Mapping[str, int]
) -> list[Node]:
    """The outcomes that a report of is evidence, and those that they depend on, given the options last done.

    One that is not `observed` must be among tables alone, so that allowing for it never changes the kind of filter.
    """
    makers = {child: node for node in outcomes for child in node.children}

    def ancestry(node: Node) -> Iterator[Node]:
        yield node
        for name in (name for name in node.names if name.name in makers):
            yield from ancestries[makers[name.name]]

    def is_tabled(node: Node) -> bool:
        return node.kind == "table" and all(sizes.get(name.name, 1) for name in node.names)

    ancestries: dict[Node, set[Node]] = {}
    kept = set[Node]()
    for node in outcomes:
        ancestries[node], child = set(ancestry(node)), node.children[0]
        if child in model.reading_names or (child in readings and all(map(is_tabled, ancestries[node]))):
            kept |= ancestries[node]
    done: dict[Name, Value] = {Name(name): taken(name) for name in model.choices}
    return [node.given(sizes).substituted(done) for node in outcomes if node in kept]


def carried_on(model: Model, filtered: Sequence[Node]) -> list[Node]:
    """For a later slice. A discrete outcome that others depend on is not drawn again once a report has borne on it."""
    causes = {name.name for node in filtered for name in node.names} & model.outcomes.keys()
    return [_carried(node) if node.kind == "table" and node.children[0] in causes else node for node in filtered]


def _carried(node: Node) -> Node:
    name = node.children[0]
    parents = (*node.parents, Name(name, prev=True))
    either = np.frompyfunc(lambda same, drawn: where(is_kept(name), same, drawn), 2, 1)
    return replace(node, parents=parents, leaves=either(np.eye(node.leaves.shape[-1]), node.over(parents)))


def chance_of_statement(node: Node) -> Values:
    """Of what has been stated of a discrete outcome, if anything, in each of its states."""
    name, states = node.children[0], range(node.leaves.shape[-1])
    chances = [where(is_stated(name), where(apply("equal", stated(name), s), 1.0, 1e-100), 1.0) for s in states]
    return np.array(chances, dtype=object)


def standing_evidence(node: Node) -> Node:
    """In a static network a stated outcome holds until its decision comes round again, as a child with one state."""
    name = node.children[0]
    return Node("table", (f"{name}\0evidence",), (Name(name),), chance_of_statement(node)[:, None], node.place)
