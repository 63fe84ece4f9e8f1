"""The expected value of an expression under the belief, as arithmetic on an engine's answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from beliefd.inference.questions import Covariance, Mean, Probability
from beliefd.model.polynomial import ONE, NotPolynomialError, Positive, expand, just
from beliefd.model.terms import Name, Value, apply, names_in, where
from beliefd.network.network import Network, Node

# So many standard deviations out, a normal distribution has no mass left in double precision.
_EDGE = 40.0


def expectation(network: Network, node: Node) -> Value:
    """Of a node whose leaves are single values. Exact: it uses the joint belief."""
    node = node.tabulated(network.sizes)
    parents = tuple(parent.name for parent in node.parents)
    total: Value = 0.0
    try:
        for states in np.ndindex(node.leaves.shape):
            chance = Probability(parents, states) if parents else 1.0
            total += chance * _under_normal(network, node.leaves.item(states))
    except NotPolynomialError as error:
        raise node.place.error(
            f"this version of beliefd cannot average {error} over a continuous belief. It can do polynomials,"
            " and thresholds (if, min, max, abs) on one linear combination of variables."
        ) from None
    return total


def mean_and_sd(network: Network, name: str) -> tuple[Value, Value]:
    """Of a continuous variable, also one that merely names an expression."""
    if Name(name) not in network.known:
        return Mean(name), apply("sqrt", Covariance((name, name)))
    value = network.known[Name(name)]
    node = Node("value", (), (), np.array(value, dtype=object), network.model.variables[name].place)
    mean = expectation(network, node)
    variance = expectation(network, replace(node, leaves=np.array((value - mean) * (value - mean), dtype=object)))
    return mean, apply("sqrt", apply("max", variance, 0.0))


def _under_normal(network: Network, value: Value) -> Value:
    # Each variable is written as its mean plus a deviation, so that large means do not cancel.
    uncertain = [name for name in names_in([value]) if network.model.is_uncertain(name)]
    polynomial = expand(value, {name: {ONE: Mean(name.name), just(name): 1.0} for name in uncertain})
    return sum((part * _moment(*monomial) for monomial, part in polynomial.items()), start=0.0)


def _covariance(a: Name, b: Name) -> Value:
    return Covariance((min(a.name, b.name), max(a.name, b.name)))


def _moment(deviations: tuple[Name, ...], conditions: Sequence[Positive]) -> Value:
    """E[∏ deviations × ∏ conditions], for jointly normal deviations of mean zero.

    The conditions bound one standard normal t. Each deviation is g t plus a part independent of t,
    whose moments follow Isserlis' theorem.
    """
    direction, low, high = _interval(conditions)
    along = {name: sum((_covariance(name, k) * w for k, w in direction.items()), start=0.0) for name in deviations}
    densities: list[Value] = [apply("exp", -0.5 * end * end) * (2 * math.pi) ** -0.5 for end in (low, high)]

    @cache
    def truncated(power: int) -> Value:
        """E[tᵖ; low < t < high]."""
        if power == 0:
            side = where(apply("less", 0.0, low), 1.0, -1.0)  # take the difference in the nearer tail
            tails = [apply("erfc", side * end * 0.5**0.5) for end in (low, high)]
            return 0.5 * side * (tails[0] - tails[1])
        ends: list[Value] = [
            apply("power", end, power - 1) * density for end, density in zip((low, high), densities, strict=True)
        ]
        inner: Value = (power - 1) * truncated(power - 2) if power > 1 else 0.0
        return ends[0] - ends[1] + inner

    @cache
    def moment(names: tuple[Name, ...], power: int) -> Value:
        if not names:
            return truncated(power)
        head, rest = names[0], names[1:]
        total = along[head] * moment(rest, power + 1)
        for i, other in enumerate(rest):
            total += (_covariance(head, other) - along[head] * along[other]) * moment(rest[:i] + rest[i + 1 :], power)
        return total

    return moment(deviations, 0)


def _interval(conditions: Sequence[Positive]) -> tuple[dict[Name, Value], Value, Value]:
    """The conditions as low < t < high, where t = Σ weight × deviation is standard normal."""
    low: Value = -_EDGE
    high: Value = _EDGE
    if not conditions:
        return {}, low, high
    forms = [_linear(condition) for condition in conditions]
    weights = forms[0][1]
    if len(weights) == 1:
        weights = dict.fromkeys(weights, 1.0)
    variance = sum(_covariance(a, b) * weights[a] * weights[b] for a in weights for b in weights)
    sd = apply("sqrt", apply("max", variance, 1e-290))
    for offset, other in forms:
        scale = _ratio(other, weights)
        end = apply("min", apply("max", apply("divide", -offset, scale * sd), -_EDGE), _EDGE)
        # What is exactly 0 is not above 0.
        is_certain = apply("less", apply("abs", scale * sd), 1e-140)
        rises = where(is_certain, 1.0, apply("less", 0.0, scale))
        end = where(is_certain, where(apply("less", 0.0, offset), -_EDGE, _EDGE), end)
        low, high = where(rises, apply("max", low, end), low), where(rises, high, apply("min", high, end))
    return {name: apply("divide", weight, sd) for name, weight in weights.items()}, low, apply("max", low, high)


def _linear(condition: Positive) -> tuple[Value, dict[Name, Value]]:
    polynomial = condition.polynomial
    if any(len(names) > 1 for names, _ in polynomial):
        raise NotPolynomialError("a threshold on something nonlinear")
    return polynomial.get(ONE, 0.0), {names[0]: part for (names, _), part in polynomial.items() if names}


def _ratio(weights: dict[Name, Value], reference: dict[Name, Value]) -> Value:
    if len(reference) == 1 and weights.keys() == reference.keys():
        return next(iter(weights.values()))
    if weights == reference:
        return 1.0
    ratios = [apply("divide", weights.get(name, 0.0), reference.get(name, 0.0)) for name in weights | reference]
    numbers = [ratio for ratio in ratios if isinstance(ratio, float) and math.isfinite(ratio) and ratio]
    if len(numbers) < len(ratios) or not all(math.isclose(ratio, numbers[0]) for ratio in numbers):
        raise NotPolynomialError("thresholds on different variables at once")
    return numbers[0]
