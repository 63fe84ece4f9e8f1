"""The average of an expression over jointly normal variables, as arithmetic on their means and covariances."""

import itertools
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from beliefd.inference.rectangle import rectangle_moment
from beliefd.model.factorise import factorise
from beliefd.model.polynomial import ONE, NotPolynomialError, Positive, expand, just
from beliefd.model.terms import Name, Operation, Term, Value, apply, evaluate, is_number, substitute, walk, where

# So many standard deviations out, a normal distribution has no mass left in double precision.
_EDGE = 40.0
_HERMITE_NODES = {1: 20, 2: 10, 3: 5}  # along each axis, by the number of variables
_SCATTERED_PAIRS, _PAIRS_AT_LOAD = 128, 1 << 13
_MOST_FACTORS_IN_A_RECTANGLE = 4
_JUMPS = ("less", "at_most", "equal", "floor", "modulo")


class Shock(Name):
    """A standard normal number that is independent of the belief, such as the noise in an outcome."""


@dataclass(frozen=True)
class Mean(Term):
    variable: str


@dataclass(frozen=True)
class Covariance(Term):
    variables: tuple[str, str]


def normal_average(value: Value, variables: Sequence[Name]) -> Value:
    """Exact for a polynomial with thresholds on up to two linear combinations; by quadrature for anything else."""
    with suppress(NotPolynomialError):
        return _exactly(value, variables)
    if all(isinstance(name, Shock) for name in variables):
        return _piece_by_piece(value, variables)
    # A few points of noise would seem to say something of the belief, and a later decision would make use of that.
    for shock in (name for name in variables if isinstance(name, Shock)):
        with suppress(NotPolynomialError):
            value, variables = _exactly(value, [shock]), [name for name in variables if name != shock]
    return _by_quadrature(value, variables)


def _exactly(value: Value, variables: Sequence[Name]) -> Value:
    # Each variable is written as its mean plus a deviation, so that large means do not cancel.
    polynomial = expand(value, {name: {ONE: _mean(name), just(name): 1.0} for name in variables})
    return sum((part * _moment(*monomial) for monomial, part in polynomial.items()), start=0.0)


def _piece_by_piece(value: Value, shocks: Sequence[Name]) -> Value:
    """With what is certain taken outside, so that as much as can be is averaged when the model is loaded."""
    terms = walk([value])
    noisy = _built_on(shocks, terms)
    varying = _built_on((term for term in terms if not isinstance(term, Operation) and term not in noisy), terms)
    pieces, averages = {value}, dict[Term, Value]()
    for term in (term for term in reversed(terms) if term in pieces and term in noisy):
        if term in varying and isinstance(term, Operation) and _is_linear(term, noisy):
            pieces.update(term.arguments)
        else:
            averages[term] = _by_quadrature(term, shocks)
    return substitute(value, averages)


def _built_on(leaves: Iterable[Term], terms: Sequence[Term]) -> set[Value]:
    """The leaves, and those of the terms that depend on any. Each term must come after its arguments."""
    found = set[Value](leaves)
    for term in terms:
        if isinstance(term, Operation) and not found.isdisjoint(term.arguments):
            found.add(term)
    return found


def _is_linear(term: Operation, noisy: set[Value]) -> bool:
    """In those of its arguments that are noisy."""
    if term.operation == "multiply":
        return not noisy.issuperset(term.arguments)
    return term.operation in ("add", "subtract") or (term.operation == "where" and term.arguments[0] not in noisy)


def _by_quadrature(value: Value, variables: Sequence[Name]) -> Value:
    """Over the points at which the value is defined."""
    if all(isinstance(term, Operation | Shock) for term in walk([value])):  # worked out once, so it can take many
        points = _scattered(len(variables), _PAIRS_AT_LOAD)[0]
        return float(np.nanmean(evaluate(value, dict(zip(variables, points.T, strict=True)))))
    lower, variances = factorise(np.array([[_covariance(a, b) for b in variables] for a in variables], dtype=object))
    root = lower * [apply("sqrt", variance) for variance in variances]
    means = np.array([_mean(name) for name in variables], dtype=object)
    uncertain = _built_on(variables, walk([value]))
    is_smooth = not any(isinstance(term, Operation) and term.operation in _JUMPS for term in uncertain)
    rule = _hermite if is_smooth and len(variables) in _HERMITE_NODES else _scattered
    total: Value = 0.0
    mass: Value = 0.0
    for point, weight in zip(*rule(len(variables)), strict=True):
        found = substitute(value, dict(zip(variables, means + root @ point.astype(object), strict=True)))
        is_defined = is_number(found)
        total, mass = total + where(is_defined, found * float(weight), 0.0), mass + is_defined * float(weight)
    return apply("divide", total, mass)


def _hermite(dimensions: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    axis = np.column_stack(np.polynomial.hermite_e.hermegauss(_HERMITE_NODES[dimensions]))
    grid = np.array(list(itertools.product(axis, repeat=dimensions)))
    return grid[..., 0], grid[..., 1].prod(axis=1)


@cache
def _scattered(dimensions: int, pairs: int = _SCATTERED_PAIRS) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A Latin hypercube in opposite pairs, stretched to have exactly the right covariance."""
    random, count = np.random.default_rng(0), max(pairs, 2 * dimensions)
    ladder = [NormalDist().inv_cdf((step + 0.5) / (2 * count)) for step in range(count)]
    half = np.array([random.permutation(ladder) * random.choice([-1, 1], count) for _ in range(dimensions)])
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / count), half).T
    return np.concatenate([half, -half]), np.ones(2 * count)


def _mean(name: Name) -> Value:
    return 0.0 if isinstance(name, Shock) else Mean(name.name)


def _covariance(a: Name, b: Name) -> Value:
    if isinstance(a, Shock) or isinstance(b, Shock):
        return float(a == b)
    return Covariance((min(a.name, b.name), max(a.name, b.name)))


def _moment(deviations: tuple[Name, ...], conditions: Sequence[Positive]) -> Value:
    """E[∏ deviations × ∏ conditions], for jointly normal deviations of mean zero."""
    across = [condition for condition in conditions if not _is_parallel(condition, conditions[0])]
    if not across:
        return _moment_along(deviations, conditions)
    if len(deviations) > _MOST_FACTORS_IN_A_RECTANGLE:
        raise NotPolynomialError
    sides = [_interval(side) for side in ([found for found in conditions if found not in across], across)]
    forms: list[dict[Name, Value]] = [side[0] for side in sides]
    forms += [{name: 1.0} for name in deviations]
    cov = np.array([[_covariance_of(a, b) for b in forms] for a in forms], dtype=object)
    cov[0, 0] = cov[1, 1] = 1.0
    return rectangle_moment(cov, range(2, len(forms)), {index: side[1:] for index, side in enumerate(sides)})


def _is_parallel(condition: Positive, other: Positive) -> bool:
    weights, reference = _linear(condition)[1], _linear(other)[1]
    with suppress(NotPolynomialError):
        _ratio(weights, reference)
        return True
    return False


def _covariance_of(a: dict[Name, Value], b: dict[Name, Value]) -> Value:
    return sum((_covariance(x, y) * a[x] * b[y] for x in a for y in b), start=0.0)


def _moment_along(deviations: tuple[Name, ...], conditions: Sequence[Positive]) -> Value:
    """The conditions bound one standard normal t.

    Each deviation is g t plus a part independent of t, whose moments follow Isserlis' theorem.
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
    variance = _covariance_of(weights, weights)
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
        raise NotPolynomialError
    return polynomial.get(ONE, 0.0), {names[0]: part for (names, _), part in polynomial.items() if names}


def _ratio(weights: dict[Name, Value], reference: dict[Name, Value]) -> Value:
    if len(reference) == 1 and weights.keys() == reference.keys():
        return next(iter(weights.values()))
    if weights == reference:
        return 1.0
    ratios = [apply("divide", weights.get(name, 0.0), reference.get(name, 0.0)) for name in weights | reference]
    numbers = [ratio for ratio in ratios if isinstance(ratio, float) and math.isfinite(ratio) and ratio]
    if len(numbers) < len(ratios) or not all(math.isclose(ratio, numbers[0]) for ratio in numbers):
        raise NotPolynomialError
    return numbers[0]
