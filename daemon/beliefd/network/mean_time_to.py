"""From the rates at which states change to the chances of change within one slice."""

import numpy as np

from beliefd.model.terms import Term, Values, apply

# A rate this high already mixes completely within a slice.
_FASTEST = 1e5
_HALVINGS = 28


def transitions(rates: Values) -> Values:
    """The matrix exponential of each generator, given its (..., from, to) rates off the diagonal.

    The number of steps is fixed, so that rates may be terms. Squaring works on E = exp(Q) - I, as
    2E + E², so a rate of 1e-12 keeps its digits.
    """
    states = np.arange(rates.shape[-1])
    generator = np.frompyfunc(lambda rate: apply("min", rate, _FASTEST), 1, 1)(rates)
    if not any(isinstance(rate, Term) for rate in generator.flat):
        generator = generator.astype(float)
    leaving = generator.sum(axis=-1)
    generator[..., states, states] = -leaving
    step = generator * 2.0**-_HALVINGS
    change = step + step @ (step + step @ step * (1 / 3)) * 0.5
    for _ in range(_HALVINGS):
        change = change + change + change @ change
    # Staying is at least as likely as never leaving, however 1 + E rounds.
    floor = np.zeros(rates.shape, dtype=object)
    floor[..., states, states] = np.frompyfunc(lambda rate: apply("exp", -rate), 1, 1)(leaving)
    result: Values = np.frompyfunc(lambda a, b: apply("max", a, b), 2, 1)(change + np.eye(len(states)), floor)
    return result
