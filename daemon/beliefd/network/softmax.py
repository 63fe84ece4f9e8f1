"""From scores to a row that is proportional to the probabilities."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from beliefd.model.parameters import Activation, Scores
from beliefd.model.terms import Value, Values, apply

_LOWEST = -300.0  # below the best score; any lower, and rounding could rule the state out

_ACTIVATIONS: dict[Activation, Callable[[Value], Value]] = {
    "tanh": partial(apply, "tanh"),
    "relu": lambda x: apply("max", x, 0.0),
    "sigmoid": lambda x: apply("divide", 1.0, 1.0 + apply("exp", -x)),
}


def rows(leaves: Values) -> Values:
    return np.array([_row(leaf) for leaf in leaves.flat], dtype=object).reshape(*leaves.shape, -1)


def _row(leaf: Scores) -> list[Value]:
    signals = leaf.inputs
    for depth, layer in enumerate(leaf.layers):
        if depth:
            signals = np.array([*map(_ACTIVATIONS[leaf.activation], signals)], dtype=object)
        signals = layer.weights @ signals + layer.biases
    best = reduce(partial(apply, "max"), signals)
    return [apply("exp", apply("max", score - best, _LOWEST)) for score in signals]
