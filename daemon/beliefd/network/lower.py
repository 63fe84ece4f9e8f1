"""From a `Model` to a `Network`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import mul

import numpy as np

from beliefd.model.definition import Conditional, Model
from beliefd.model.requirements import condition_of
from beliefd.model.terms import Name, Value, names_in, substitute, substitute_all
from beliefd.network import mean_time_to, mixture, noisy_max, softmax, table
from beliefd.network.auxiliaries import Auxiliaries
from beliefd.network.families import densities
from beliefd.network.network import Network, Node, Slice


def lower(model: Model, own: Sequence[str] = (), findings: Sequence[str] = ()) -> Network:
    """`own` are the constants that differ between assets; `findings`, hidden variables that may be read."""
    known = model.known(own)
    sizes = {
        name: len(variable.states)
        for name, variable in model.variables.items()
        if model.is_uncertain(Name(name)) and Name(name) not in known
    }
    first, later, sizes = _Speller(model, known, sizes).slices()
    valid_first, valid_later = (_valid(model, part, known, sizes) for part in (model.first, model.later))
    # An input goes on being held, so it must also suit the slices that follow.
    held = substitute(valid_later, model.held_inputs)
    slices = [
        Slice(nodes, valid if valid == held else valid * held)
        for nodes, valid in ((first, valid_first), (later, valid_later))
    ]
    return Network(model, (*model.reading_names, *findings), tuple(own), known, sizes, *slices)


def _valid(model: Model, conditionals: Sequence[Conditional], known: dict[Name, Value], sizes: dict[str, int]) -> Value:
    """Requirements that no input enters were settled when the model and its constants were read."""
    cases: dict[Value, None] = {}
    for requirement in (requirement for found in conditionals for requirement in found.requirements):
        holds = condition_of(model, requirement, known) if model.inputs else 1.0
        if any(name.name in model.inputs for name in names_in([holds])):
            node = Node("value", (), (), np.array(holds, dtype=object), requirement.place).tabulated(sizes)
            cases |= dict.fromkeys(node.leaves.flat)
    return reduce(mul, cases, 1.0)


class _Speller:
    """Spells out each conditional as nodes."""

    def __init__(self, model: Model, known: dict[Name, Value], sizes: dict[str, int]) -> None:
        self._model, self._known, self._sizes = model, known, sizes
        self._continuous = {name for name, size in sizes.items() if not size}
        self._auxiliaries = Auxiliaries(model)
        self._conditionals = [
            found for found in dict.fromkeys((*model.first, *model.later)) if Name(found.children[0]) not in known
        ]

    def slices(self) -> tuple[tuple[Node, ...], tuple[Node, ...], dict[str, int]]:
        """The nodes of the first slice and of the later ones, and the sizes with the auxiliary variables'."""
        spelled = {found: self._nodes(found) for found in self._conditionals}
        sizes = self._sizes | self._auxiliaries.sizes
        nodes = {found: [self._settled(node).given(sizes) for node in chain] for found, chain in spelled.items()}
        first, later = (
            [node for found in part for node in nodes.get(found, ())] for part in (self._model.first, self._model.later)
        )
        idle = self._auxiliaries.idle
        return (*idle(first, later), *first), (*idle(later, first), *later), sizes

    def _nodes(self, found: Conditional) -> list[Node]:
        children, given, leaves, place = found.children, found.given, found.leaves, found.place
        child = children[0]
        match found.kind:
            case "table" | "normal":
                return [Node(found.kind, children, given, leaves, place)]
            case "mean_time_to":
                # With the constants put in first, the exponential is mostly one of plain numbers.
                chances = mean_time_to.transitions(substitute_all(leaves, self._known))
                return [Node("table", children, (*given, Name(child, prev=True)), chances, place)]
            case "softmax":
                return [Node("table", children, given, softmax.rows(leaves), place)]
            case "noisy_or" | "noisy_max":
                causes = leaves.item()
                links = [self._auxiliaries.link(child, cause, self._sizes[child]) for cause in [*causes.strengths][:-1]]
                return noisy_max.nodes(causes, [*links, child], place)
            case "mixture":
                both = [other for other in self._conditionals if other.children == children and other.kind == "mixture"]
                size = max(map(mixture.most_components, both))
                return mixture.nodes(found, self._auxiliaries.component(child, size), size)
            case family:
                assert family != "utility"
                return [Node("density", children, given, densities(family, child, leaves), place)]

    def _settled(self, node: Node) -> Node:
        leaves = substitute_all(node.leaves, self._known)
        return replace(node, leaves=table.normalised(leaves, self._continuous) if node.kind == "table" else leaves)
