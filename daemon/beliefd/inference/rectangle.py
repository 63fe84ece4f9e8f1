"""Moments of jointly normal numbers while two of them lie within bounds, as terms."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from beliefd.model.terms import Value, Values, apply

Bounds = Mapping[int, tuple[Value, Value]]  # by position among the numbers

_NODES = 24
_LEAST_VARIANCE = 1e-14


def rectangle_moment(cov: Values, factors: Sequence[int], bounds: Bounds) -> Value:
    """E[∏ factors; both within their bounds]. All have mean 0, and those two have variance 1."""
    return _moment(np.full(len(cov), 0.0, dtype=object), cov, tuple(factors), bounds)


def _moment(mean: Values, cov: Values, factors: tuple[int, ...], bounds: Bounds) -> Value:
    """By Stein's lemma, E[x f] = E[x] E[f] + Σ cov(x, y) E[∂f/∂y]. A bound's derivative is the density at its ends."""
    if not factors:
        return _chance(mean, cov, bounds)
    head, rest = factors[0], factors[1:]
    total: Value = mean[head] * _moment(mean, cov, rest, bounds)
    for index, other in enumerate(rest):
        total += cov[head, other] * _moment(mean, cov, rest[:index] + rest[index + 1 :], bounds)
    for bounded, ends in bounds.items():
        sd, others = _sd(cov, bounded), {key: found for key, found in bounds.items() if key != bounded}
        gain = cov[bounded] * apply("divide", 1.0, sd * sd)
        for end, sign in zip(ends, (1.0, -1.0), strict=True):
            sds = apply("divide", end - mean[bounded], sd)
            density = apply("divide", apply("exp", -0.5 * sds * sds), sd * math.sqrt(2 * math.pi))
            given = _moment(mean + gain * (end - mean[bounded]), cov - np.outer(gain, cov[bounded]), rest, others)
            total += sign * cov[head, bounded] * density * given
    return total


def _sd(cov: Values, index: int) -> Value:
    return apply("sqrt", apply("max", cov[index, index], _LEAST_VARIANCE))


def _chance(mean: Values, cov: Values, bounds: Bounds) -> Value:
    chance: Value = 1.0
    for index, ends in bounds.items():
        above = [apply("erfc", apply("divide", end - mean[index], _sd(cov, index) * math.sqrt(2))) for end in ends]
        chance *= 0.5 * (above[0] - above[1])
    if len(bounds) < 2:
        return chance
    first, second = bounds
    corners = itertools.product(*(zip(bounds[index], (-1.0, 1.0), strict=True) for index in bounds))
    return sum((_dependence(h, k, cov[first, second]) * (a * b) for (h, a), (k, b) in corners), start=chance)


def _dependence(h: Value, k: Value, correlation: Value) -> Value:
    """What the correlation ρ adds to P(x < h, y < k): ∫ exp(-(h² + k² - 2hk sin θ) / 2cos²θ) dθ / 2π, up to asin ρ."""
    reach = apply("asin", apply("min", apply("max", correlation, -1.0), 1.0))
    squares, product, total = -0.5 * (h * h + k * k), h * k, list[Value]()
    for node, weight in np.column_stack(np.polynomial.legendre.leggauss(_NODES)).tolist():
        left = (1 - node) / 2  # the nodes crowd towards the far end, where the integrand is steep if ρ is near ±1
        sine = apply("sin", reach * (1 - left * left))
        steepness = apply("divide", 1.0, apply("max", 1.0 - sine * sine, _LEAST_VARIANCE))
        total.append(apply("exp", apply("min", squares + product * sine, 0.0) * steepness) * (weight * left))
    return sum(total, start=0.0) * reach * (0.5 / math.pi)
