"""From a `Model` to a `Network`."""

from collections.abc import Sequence
from functools import reduce
from operator import mul

import numpy as np

from beliefd.model.definition import Conditional, Model
from beliefd.model.requirements import condition_of
from beliefd.model.terms import Name, Value, names_in, substitute, substitute_all
from beliefd.network import mean_time_to, table
from beliefd.network.network import Network, Node, Slice


def lower(model: Model, own: Sequence[str] = (), findings: Sequence[str] = ()) -> Network:
    """`own` are the constants that differ between assets; `findings`, hidden variables that may be read."""
    known = model.known(own)
    sizes = {
        name: len(variable.states)
        for name, variable in model.variables.items()
        if model.is_uncertain(Name(name)) and Name(name) not in known
    }
    nodes = {
        found: _node(found, known).given(sizes)
        for found in dict.fromkeys((*model.first, *model.later))
        if Name(found.children[0]) not in known
    }
    valid_first, valid_later = (_valid(model, part, known, sizes) for part in (model.first, model.later))
    # An input goes on being held, so it must also suit the slices that follow.
    held = substitute(valid_later, {Name(name, prev=True): Name(name) for name in model.inputs})
    slices = [
        Slice(tuple(nodes[found] for found in conditionals if found in nodes), valid if valid == held else valid * held)
        for conditionals, valid in ((model.first, valid_first), (model.later, valid_later))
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


def _node(conditional: Conditional, known: dict[Name, Value]) -> Node:
    children, given, leaves = conditional.children, conditional.given, substitute_all(conditional.leaves, known)
    if conditional.kind == "normal":
        return Node("normal", children, given, leaves, conditional.place)
    if conditional.kind == "mean_time_to":
        given, leaves = (*given, Name(children[0], prev=True)), mean_time_to.transitions(leaves)
    return Node("table", children, given, table.normalised(leaves), conditional.place)
