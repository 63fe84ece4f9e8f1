"""What the distributions of one number have in common."""

import math
from collections.abc import Callable
from typing import NamedTuple

from beliefd.model.terms import Value, apply, where

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# Within these, a logarithm is finite: only an impossible reading may have a log-density of -∞.
TINY, HUGE = 1e-300, 1e300


class Density(NamedTuple):
    """In the order of the columns of a leaf."""

    log_density: Value
    log_peak: Value
    mean: Value
    variance: Value
    draw: Value

    def provided(self, valid: Value) -> "Density":
        """A parameter that names a hidden variable can go wrong at any time. Then no value is possible."""
        return self._replace(
            log_density=where(valid, self.log_density, -math.inf), draw=where(valid, self.draw, math.nan)
        )


# Takes the reading, the child's `Noise` and the parameters, in the order of the model's leaf.
MakeDensity = Callable[..., Density]


def positive(*values: Value) -> Value:
    """Whether all are."""
    result: Value = 1.0
    for value in values:
        result *= apply("less", 0.0, value)
    return result


def expm1(x: Value) -> Value:
    """eˣ - 1 for x ≥ 0. It stops growing at about 1e100."""
    return where(apply("less", x, 1e-5), x * (1.0 + 0.5 * x), bounded_exp(x) - 1.0)


def bounded_exp(x: Value) -> Value:
    return apply("exp", apply("min", x, 230.0))
