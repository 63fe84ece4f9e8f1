"""The gamma distribution of a positive number."""

import math

from beliefd.model.terms import Value, apply, where
from beliefd.network.density import TINY, Density, positive
from beliefd.network.noise import Noise

_TRIES = 4  # each fails at most once in 20


def density(x: Value, noise: Noise, shape: Value, scale: Value) -> Density:
    log_height = -apply("lgamma", shape) - shape * apply("log", scale)

    def log_density(at: Value) -> Value:
        return log_height + (shape - 1.0) * apply("log", apply("max", at, TINY)) - at * apply("divide", 1.0, scale)

    # Below a shape of 1 the density has no bound, and the mean stands in for the mode.
    typical = scale * where(apply("less", shape, 1.0), shape, shape - 1.0)
    return Density(
        log_density=where(apply("at_most", x, 0.0), -math.inf, log_density(x)),
        log_peak=log_density(typical),
        mean=shape * scale,
        variance=shape * scale * scale,
        draw=apply("max", scale * _standard(shape, noise), TINY),
    ).provided(positive(shape, scale))


def _standard(shape: Value, noise: Noise) -> Value:
    """Marsaglia and Tsang's method. A term cannot loop, so if every try fails it gives a value in the bulk."""
    small = apply("less", shape, 1.0)  # drawn with a shape greater by 1, and shrunk
    d = shape + small - 1 / 3
    c = apply("divide", 1.0, apply("sqrt", 9.0 * d))
    accepted: Value = 1.0
    for attempt in range(_TRIES):
        z = noise.normal(attempt)
        v = apply("power", 1.0 + c * z, 3.0)
        bound = 0.5 * z * z + d * (1.0 - v + apply("log", v))  # NaN, which refuses, for a negative v
        accepted = where(apply("less", apply("log", noise.uniform(attempt)), bound), v, accepted)
    shrink = apply("exp", apply("divide", apply("log", noise.uniform(_TRIES)), shape))
    return d * accepted * where(small, shrink, 1.0)
