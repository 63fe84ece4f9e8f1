"""The distribution of a discrete variable: a row of probabilities."""

import numpy as np

from beliefd.model.terms import Value, Values, apply, where


def normalised(leaves: Values) -> Values:
    rows = leaves.reshape(-1, leaves.shape[-1])
    shares = [entry * share for row in rows for share in [apply("divide", 1.0, sum(row))] for entry in row]
    return np.array(shares, dtype=object).reshape(leaves.shape)


def draw(row: Values, uniform: Value) -> Value:
    """The state at `uniform` along the row laid end to end. Rounding never gives an impossible one."""
    state: Value = 0.0
    start: Value = 0.0
    for index, probability in enumerate(row):
        state = where(apply("less", 0.0, probability) * apply("at_most", start, uniform), float(index), state)
        start += probability
    return state
