"""Averages a utility over the outcomes and the belief, as arithmetic on an engine's answers.

The outcomes are eliminated here, children first, when the model is loaded. What is left of a utility depends only on
the filter's variables, and becomes questions about their joint belief. No outcome is drawn or summed in a tick.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce

import numpy as np

from beliefd.decision.continuous import averaged_over, bands, edges_around, edges_by_case
from beliefd.files.problems import Place
from beliefd.inference.questions import expected
from beliefd.model.definition import Conditional
from beliefd.model.terms import Name, Value, Values, apply, is_number, where
from beliefd.network.network import Network, Node, Reading
from beliefd.network.registers import is_stated, stated, taken
from beliefd.network.statements import chance_of_statement

MAX_CASES = 250_000


class Weigher:
    """For when the decisions before `stage` have been taken. `fixed` gives values to further names."""

    def __init__(self, network: Network, stage: int = 0, fixed: Mapping[Name, Value] = {}) -> None:
        self._network, model = network, network.model
        self._fixed = network.known | {Name(name): taken(name) for name in [*model.choices][:stage]} | dict(fixed)
        past = [node for node, position in network.outcomes.items() if position < stage]
        # The filter has already weighed what was stated of these.
        settled = [node for node in past if node.children[0] in network.sizes]
        for name in (name for node in settled for name in node.children if name in network.readings):
            self._fixed[Name(name)] = where(is_stated(name), stated(name), Name(name))
        nodes = [*self._unread_sensors(), *(node for node in network.outcomes if node not in settled)]
        # Of each axis that is no variable of the belief:
        self._sizes = {name: len(options) for name, options in model.choices.items() if Name(name) not in self._fixed}
        self._sizes |= {node.children[0]: node.leaves.shape[-1] for node in nodes if node.kind == "table"}
        self._nodes = [self._prepared(node) for node in nodes]
        self._evidence = [
            Node("value", (), (Name(node.children[0]),), chance_of_statement(node), node.place)
            for node in past
            if node not in settled and node.children[0] in network.statements
        ]

    def utility(self, utility: Conditional, axes: Sequence[str] = ()) -> Values:
        return self.table(Node("value", (), utility.given, utility.leaves, utility.place), axes)

    def value(self, value: Value, axes: Sequence[str] = ()) -> Values:
        return self.table(Node("value", (), (), np.array(value, dtype=object), self._network.model.place), axes)

    def table(self, node: Node, axes: Sequence[str]) -> Values:
        """E[the node's value; the variables among `axes` are in these states], for each choice of the decisions there.

        `axes` must have every open decision that the node and those variables depend on.
        """
        table = self._unscaled(self._prepared(node), [Name(self._axis(name)) for name in axes])
        return np.asarray(table * self._scale, dtype=object)

    @cached_property
    def _scale(self) -> Value:
        one = Node("value", (), (), np.array(1.0, dtype=object), self._network.model.place)
        return apply("divide", 1.0, self._unscaled(one, []).item()) if self._evidence else 1.0

    def _unscaled(self, node: Node, axes: list[Name]) -> Values:
        factors = [node, *self._evidence]
        for outcome in reversed(self._nodes):
            children = set(map(Name, outcome.children))
            touched = [factor for factor in factors if children.intersection(factor.names)]
            if touched or children.intersection(axes):
                factors = [factor for factor in factors if factor not in touched]
                factors.append(self._eliminated(outcome, touched, is_kept=bool(children.intersection(axes))))
        product = self._product(factors)
        parents = [*axes, *(parent for parent in product.parents if parent not in axes)]
        leaves = np.broadcast_to(product.over(parents), self._shape(parents, node.place))
        table = np.full(leaves.shape[: len(axes)], 0.0, dtype=object)
        believed = [(axis, parent.name) for axis, parent in enumerate(parents) if parent.name not in self._sizes]
        for states in map(tuple, np.argwhere(leaves != 0.0).tolist()):
            when = {name: states[axis] for axis, name in believed}
            table[states[: len(axes)]] += expected(self._network, leaves[states], when)
        return table

    def _eliminated(self, outcome: Node, touched: list[Node], is_kept: bool) -> Node:
        if outcome.kind == "table":
            product = self._product([outcome.as_factor(), *touched])
            if is_kept:
                return product
            axis = product.parents.index(Name(outcome.children[0]))
            parents = product.parents[:axis] + product.parents[axis + 1 :]
            return Node("value", (), parents, np.asarray(product.leaves.sum(axis), dtype=object), outcome.place)
        product = self._product(touched)
        parents = tuple(dict.fromkeys((*product.parents, *outcome.parents)))
        values = np.broadcast_to(product.over(parents), shape := self._shape(parents, outcome.place))
        leaves = np.broadcast_to(outcome.over(parents), shape + outcome.leaves.shape[len(outcome.parents) :])
        averages = [averaged_over(outcome, leaves[states], values.item(states)) for states in np.ndindex(shape)]
        return Node("value", (), parents, np.array(averages, dtype=object).reshape(shape), outcome.place)

    def _product(self, factors: list[Node]) -> Node:
        parents = tuple(dict.fromkeys(parent for factor in factors for parent in factor.parents))
        self._shape(parents, factors[0].place)
        leaves = reduce(np.multiply, (factor.over(parents) for factor in factors))
        return Node("value", (), parents, np.asarray(leaves, dtype=object), factors[0].place)

    def _shape(self, parents: Sequence[Name], place: Place) -> tuple[int, ...]:
        shape = tuple(self._sizes.get(parent.name) or self._network.states(parent.name) for parent in parents)
        if (cases := math.prod(shape)) > MAX_CASES:
            names = ", ".join(parent.name.partition("\0")[0] for parent in parents)
            raise place.error(
                f"it would be weighed in {cases:,} cases of {names}, past the limit of {MAX_CASES:,}."
                " Let the decisions know less, or split the utility."
            )
        return shape

    def _prepared(self, node: Node) -> Node:
        """With an axis for each open decision and discrete outcome that it depends on."""
        sizes = {p.name: self._network.states(p.name) for p in node.parents if p.name in self._network.sizes}
        sizes = {name: size for name, size in sizes.items() if Name(name) not in self._fixed} | self._sizes
        return node.given(sizes).substituted(self._fixed).tabulated(sizes)

    def _unread_sensors(self) -> list[Node]:
        """The continuous sensors that only a decision may come to know. As outcomes, they need no belief."""
        network, model = self._network, self._network.model
        wanted = [*(name for found in model.decisions for name in found.knows), *(c.variable for c in model.checks)]
        named = {name.name for found in model.conditionals for name in found.names}
        return [
            later
            for first, later in {tuple(network.nodes_of[name]) for name in wanted if name in network.sizes}
            if first is later and later.kind != "table" and later.children[0] in network.readings
            if not named.intersection(later.children) and not any(name.prev for name in later.names)
            if later.children[0] not in model.outcomes
        ]

    def _axis(self, name: str) -> str:
        """What stands for knowing a variable. Of a number, that is the band which it lies in."""
        states, seen = self._network.model.states(Name(name)), f"{name}\0seen"
        if states and Name(name) not in self._fixed:
            return name
        if seen not in self._sizes:
            row = np.array([apply("equal", Name(name), state) for state in range(len(states))], dtype=object)
            node = Node("table", (seen,), (), row, self._network.model.place) if states else self._bands(name, seen)
            self._nodes.append(self._prepared(node))
            self._sizes[seen] = node.leaves.shape[-1]
        return seen

    def _bands(self, name: str, seen: str) -> Node:
        network, model = self._network, self._network.model
        decisions = [found for found in [*model.choices][: model.outcomes.get(name, -1) + 1] if found in self._sizes]
        own = next((node for node in self._nodes if name in node.children), None)
        if own and (edges := edges_by_case(own, name, model.is_uncertain)) is not None:
            decisions = []
        else:
            moments = (self.value(power, decisions) for power in (Name(name), Name(name) * Name(name)))
            edges = edges_around(*moments)
        # What was read in this slice is in the belief already, and tells nothing more.
        is_read = is_number(Reading(name)) if name in network.readings and name not in model.outcomes else 0.0
        return Node("table", (seen,), tuple(map(Name, decisions)), bands(Name(name), edges, is_read), model.place)
