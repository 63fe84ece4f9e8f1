"""A draw from any node."""

from collections.abc import Iterable, Mapping

from beliefd.model.terms import Name, Value, choose_leaf, substitute_each
from beliefd.network import normal, table
from beliefd.network.network import DRAW, Node
from beliefd.network.noise import Noise


def draw(node: Node) -> dict[Name, Value]:
    """The children in terms of `Stream` and the names that the node depends on. A state is its index."""
    child = node.children[0]
    noise = Noise(child)
    if node.kind == "table":
        return {Name(child): table.draw(choose_leaf(node.parents, node.leaves), noise.uniform(0))}
    if node.kind == "density":
        return {Name(child): choose_leaf(node.parents, node.leaves[..., DRAW]).item()}
    standard = [noise.normal(k) for k in range(len(node.children))]
    return dict(
        zip(map(Name, node.children), normal.draw(choose_leaf(node.parents, node.leaves), standard), strict=True)
    )


def draw_slice(nodes: Iterable[Node], known: Mapping[Name, Value]) -> dict[Name, Value]:
    """`known`, and every node's children with their parents' draws put in."""
    drawn = dict(known)
    for node in nodes:
        values = draw(node)
        drawn |= zip(values, substitute_each(values.values(), drawn), strict=True)
    return drawn
