"""From a `Model` to a `Network`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beliefd.model.definition import Conditional, Model, Role
from beliefd.model.terms import Name, Value, names_in, substitute, substitute_all
from beliefd.network import mean_time_to, table
from beliefd.network.network import Network, Node, Slice, choose_leaf, node_of, tabulate


def lower(model: Model, own: Sequence[str] = (), findings: Sequence[str] = ()) -> Network:
    """`own` are the constants that differ between assets; `findings`, hidden variables that may be read."""
    known = model.constant_values(own)
    for conditional in model.later:
        if _only_names_an_expression(model, conditional):
            leaf = choose_leaf(conditional.given, substitute_all(conditional.leaves, known))
            known |= {Name(child): mean for child, mean in zip(conditional.children, leaf[:, 0], strict=True)}
    first, later = (_slice(model, conditionals, known) for conditionals in (model.first, model.later))
    return Network(model, (*model.reading_names, *findings), tuple(own), known, first, later)


def _only_names_an_expression(model: Model, conditional: Conditional) -> bool:
    """Such a variable is written out where it is used, so it needs no place in the belief."""
    return (
        conditional.kind == "normal"
        and model.variables[conditional.children[0]].role is Role.HIDDEN
        and all(entry == 0.0 for entry in conditional.leaves[..., 1:].flat)
        and any(conditional is other for other in model.first)
        and not any(n.prev and n.name in conditional.children for other in model.later for n in other.names)
    )


def _slice(model: Model, conditionals: Sequence[Conditional], known: dict[Name, Value]) -> Slice:
    nodes = [_node(model, found, known) for found in conditionals if Name(found.children[0]) not in known]
    valid: Value = 1.0
    for requirement in (requirement for found in conditionals for requirement in found.requirements):
        holds = np.array(substitute(requirement.holds, known), dtype=object)
        for case in tabulate(model, Node((), (), holds, requirement.place)).leaves.flat:
            if all(name.name in model.inputs or name.name in model.constants for name in names_in([case])):
                valid *= case
    return Slice(tuple(nodes), valid)


def _node(model: Model, conditional: Conditional, known: dict[Name, Value]) -> Node:
    if conditional.kind == "normal":
        return node_of(model, conditional, known)
    if conditional.kind == "mean_time_to":
        transitions = mean_time_to.transitions(substitute_all(conditional.leaves, known))
        given = (*conditional.given, Name(conditional.children[0], prev=True))
        conditional = replace(conditional, given=given, leaves=transitions)
    node = node_of(model, conditional, known)
    return replace(node, leaves=table.normalised(node.leaves))
