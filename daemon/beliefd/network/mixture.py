"""A mixture, as a discrete variable that picks the component and a child that depends on it."""

from dataclasses import replace

import numpy as np

from beliefd.model.definition import Conditional
from beliefd.model.parameters import Component, Mixture
from beliefd.model.terms import Name
from beliefd.network.families import density_of
from beliefd.network.network import Node


def most_components(conditional: Conditional) -> int:
    return max(len(leaf.components) for leaf in conditional.leaves.flat)


def nodes(conditional: Conditional, picker: str, size: int) -> list[Node]:
    """`picker` is the auxiliary variable, which has `size` states."""
    children, given, place = conditional.children, conditional.given, conditional.place
    components = [component for leaf in conditional.leaves.flat for component in _padded(leaf, size)]
    shape = (*conditional.leaves.shape, size)
    weights = np.array([component.weight for component in components], dtype=object).reshape(shape)
    all_normal = all(component.family == "normal" for component in components)
    rows = [c.parameters if all_normal else density_of(c.family, children[0], c.parameters) for c in components]
    leaves = np.array(rows, dtype=object)
    leaves = leaves.reshape(*shape, *leaves.shape[1:])
    return [
        Node("table", (picker,), given, weights, place),
        Node("normal" if all_normal else "density", children, (*given, Name(picker)), leaves, place),
    ]


def _padded(mixture: Mixture, size: int) -> list[Component]:
    """Copies that are never picked keep every leaf a proper distribution, and explain no reading anew."""
    return [*mixture.components, *[replace(mixture.components[0], weight=0.0)] * (size - len(mixture.components))]
