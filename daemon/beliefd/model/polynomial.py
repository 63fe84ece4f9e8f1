"""A term as a polynomial in the uncertain continuous variables, with terms for coefficients.

A comparison of those variables is one more kind of factor, 0 or 1, so that `max(0, x - 3)` and
`a if x > 3 else b` are polynomials too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from beliefd.model.terms import Name, Operation, Value, apply, walk, where

MAX_DEGREE = 8


@dataclass(frozen=True, eq=False)
class Positive:
    """1 where a polynomial is above zero, and 0 elsewhere."""

    polynomial: "Polynomial"


# The variables multiplied together, and the conditions that must all hold.
Monomial = tuple[tuple[Name, ...], tuple[Positive, ...]]
Polynomial = dict[Monomial, Value]
ONE: Monomial = ((), ())


class NotPolynomialError(ValueError):
    pass


def just(name: Name) -> Monomial:
    return (name,), ()


def expand(value: Value, variables: Mapping[Name, Polynomial]) -> Polynomial:
    """Whatever does not depend on `variables` is left as it is, in the coefficients."""
    found: dict[Value, Polynomial] = {}
    for term in walk([value]):
        if isinstance(term, Name) and term in variables:
            found[term] = variables[term]
        elif isinstance(term, Operation) and any(argument in found for argument in term.arguments):
            found[term] = _operate(term.operation, *(found.get(a, {ONE: a}) for a in term.arguments))
    return found.get(value, {ONE: value})


def as_polynomial(value: Value, names: Iterable[Name], degree: int) -> Polynomial:
    """Raises `NotPolynomialError` unless it is one of that degree at most, without thresholds."""
    polynomial = expand(value, {name: {just(name): 1.0} for name in names})
    if any(len(factors) > degree or conditions for factors, conditions in polynomial):
        raise NotPolynomialError
    return polynomial


def _add(a: Polynomial, b: Polynomial, weight: Value = 1.0) -> Polynomial:
    return a | {monomial: a.get(monomial, 0.0) + weight * part for monomial, part in b.items()}


def _multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for (names, conditions), left in a.items():
        for (more_names, more_conditions), right in b.items():
            factors = tuple(sorted(names + more_names, key=str))
            monomial = factors, tuple(dict.fromkeys(conditions + more_conditions))
            if len(factors) > MAX_DEGREE or len(monomial[1]) > MAX_DEGREE:
                raise NotPolynomialError(f"more than {MAX_DEGREE} factors")
            product[monomial] = product.get(monomial, 0.0) + left * right
    return product


def _exceeds(a: Polynomial, b: Polynomial) -> Polynomial:
    difference = {monomial: part for monomial, part in _add(a, b, -1.0).items() if part != 0.0}
    if inner := next((conditions[0] for _, conditions in difference if conditions), None):
        # A threshold on something piecewise is a threshold on each piece.
        cases = (_exceeds(_given(difference, inner, holds), {}) for holds in (True, False))
        return _choose({((), (inner,)): 1.0}, *cases)
    if difference.keys() <= {ONE}:
        return {ONE: apply("less", 0.0, difference.get(ONE, 0.0))}
    return {((), (Positive(difference),)): 1.0}


def _given(polynomial: Polynomial, condition: Positive, holds: bool) -> Polynomial:
    result: Polynomial = {}
    for (names, conditions), part in polynomial.items():
        if holds or condition not in conditions:
            result = _add(result, {(names, tuple(other for other in conditions if other is not condition)): part})
    return result


def _choose(condition: Polynomial, a: Polynomial, b: Polynomial) -> Polynomial:
    if condition.keys() == {ONE}:
        return {key: where(condition[ONE], a.get(key, 0.0), b.get(key, 0.0)) for key in a | b}
    return _add(b, _multiply(condition, _add(a, b, -1.0)))


def _operate(operation: str, *parts: Polynomial) -> Polynomial:
    known = parts[-1][ONE] if parts[-1].keys() == {ONE} else None
    match operation, parts:
        case "add" | "subtract", [a, b]:
            return _add(a, b, 1.0 if operation == "add" else -1.0)
        case "multiply", [a, b]:
            return _multiply(a, b)
        case "divide", [a, _] if known is not None:
            return {monomial: apply("divide", part, known) for monomial, part in a.items()}
        case "power", [a, _] if isinstance(known, float) and known in range(MAX_DEGREE + 1):
            return _multiply(a, _operate("power", a, {ONE: known - 1})) if known else {ONE: 1.0}
        case "less", [a, b]:
            return _exceeds(b, a)
        case "at_most", [a, b]:
            return _add({ONE: 1.0}, _exceeds(a, b), -1.0)
        case "where", [condition, a, b]:
            return _choose(condition, a, b)
        case "max", [a, b]:
            return _choose(_exceeds(a, b), a, b)
        case "min", [a, b]:
            return _choose(_exceeds(a, b), b, a)
        case "abs", [a]:
            return _choose(_exceeds(a, {}), a, _add({}, a, -1.0))
    raise NotPolynomialError(operation)
