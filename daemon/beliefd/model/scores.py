"""Reads the leaf of a softmax: a score for each state, or the neural network that gives them."""

from typing import get_args

import numpy as np

from beliefd.files.problems import not_one_of
from beliefd.model.definition import Variable
from beliefd.model.leaves import Leaf
from beliefd.model.parameters import Activation, Layer, Scores
from beliefd.model.terms import Values


def read_scores(leaf: Leaf, variables: list[Variable]) -> Scores:
    name, states = variables[0].name, variables[0].states
    if leaf.has("network") and ("network" not in states or isinstance(leaf.node["network"], dict)):
        if len(leaf.node) > 1:
            raise ValueError('"network" gives every score, so nothing else can stand beside it.')
        return _read_network(leaf["network"], variables[0])
    if not isinstance(leaf.node, dict | list):
        raise ValueError(f"expected a score for each state of {name}, like {{{states[-1]}: 2 * x - 1}}.")
    scores = np.full(len(states), 0.0, dtype=object)
    for covered, entry in leaf.row(name, states):
        scores[covered] = entry.number()
    return Scores(scores)


def _read_network(leaf: Leaf, variable: Variable) -> Scores:
    with leaf.document.place(leaf.keys).blaming():
        leaf.expect("a network", "inputs", "layers", optional=("activation",), nests=False)
    inputs = np.array([item.number() for item in _listed(leaf["inputs"], "expressions")], dtype=object)
    layers: list[Layer] = []
    for item in _listed(leaf["layers"], "layers, like [{weights: [[...], ...], biases: [...]}]"):
        layers.append(_read_layer(item, len(layers[-1].biases if layers else inputs)))
    if (units := len(layers[-1].biases)) != len(variable.states):
        message = f"the last layer needs a row for each of the {len(variable.states)} states of {variable.name}"
        raise leaf["layers"][len(layers) - 1].error(f"{message}, but it has {units}.")
    activation, known = leaf.node.get("activation", "tanh"), get_args(Activation)
    if len(layers) > 1 and not leaf.has("activation"):
        raise leaf.error(f'a network of several layers needs an "activation" ({", ".join(known)}).')
    if activation not in known:
        raise leaf["activation"].error(not_one_of(str(activation), "an activation", known))
    return Scores(inputs, tuple(layers), activation)


def _read_layer(leaf: Leaf, inputs: int) -> Layer:
    with leaf.document.place(leaf.keys).blaming():
        leaf.expect("a layer", "weights", optional=("biases",), nests=False)
    rows = _listed(leaf["weights"], "rows, one for each unit")
    weights = np.array([_numbers(row, inputs, "weights, one for each input of the layer") for row in rows])
    if not leaf.has("biases"):
        return Layer(weights, np.full(len(rows), 0.0, dtype=object))
    return Layer(weights, _numbers(leaf["biases"], len(rows), "biases, one for each row of weights"))


def _listed(leaf: Leaf, what: str) -> list[Leaf]:
    if not isinstance(leaf.node, list) or not leaf.node:
        raise leaf.error(f"expected a list of {what}.")
    return leaf.items(len(leaf.node))


def _numbers(leaf: Leaf, count: int, what: str) -> Values:
    items = _listed(leaf, what)
    if len(items) != count:
        raise leaf.error(f"expected {count} {what}, but found {len(items)}.")
    return np.array([item.number() for item in items], dtype=object)
