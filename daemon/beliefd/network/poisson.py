"""The Poisson distribution of a count."""

import math

from beliefd.model.terms import Value, apply, where
from beliefd.network.density import Density
from beliefd.network.noise import Noise

_MANY = 64.0  # from this rate on, the expansion is out by less than a thousandth of a count


def density(x: Value, noise: Noise, rate: Value) -> Density:
    def log_chance(count: Value) -> Value:
        events = where(apply("equal", count, 0.0), 0.0, count * apply("log", rate))  # 0 log 0 is 0
        return events - rate - apply("lgamma", count + 1.0)

    return Density(
        log_density=where(apply("less", x, 0.0), -math.inf, log_chance(x)),
        log_peak=log_chance(apply("floor", rate)),
        mean=rate,
        variance=rate,
        draw=_draw(rate, noise),
    ).provided(apply("at_most", 0.0, rate))


def _draw(rate: Value, noise: Noise) -> Value:
    """By inversion: count by count for a low rate, and by Giles's expansion about the normal for a high one."""
    few = apply("less", rate, _MANY)
    counted = apply("poisson_quantile", where(few, rate, 0.0), noise.uniform(0))
    z, sd = noise.normal(0), apply("sqrt", rate)
    expanded = rate + sd * z + (2.0 + z * z) * (1 / 6 - z * apply("divide", 1 / 72, sd))
    return where(few, counted, apply("max", apply("floor", expanded), 0.0))
