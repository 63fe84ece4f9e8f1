"""Arithmetic that is not done yet, because it waits for an input, a constant or a belief.

A `Value` is a float or a `Term`. Operators on terms build a graph in which equal parts are one
node, and whatever is known folds to a float at once. Truth is 1.0 and falsehood 0.0.
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.random import poisson_quantiles, uniforms

_MOST_FACTORS = 8  # a whole power up to this is quicker as multiplications


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):  # at a pole, or past the largest number
        return math.inf


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "less": lambda a, b: np.less(a, b) * 1.0,
    "at_most": lambda a, b: np.less_equal(a, b) * 1.0,
    "equal": lambda a, b: np.equal(a, b) * 1.0,
    "allows": lambda reading, state: (np.isnan(reading) | np.equal(reading, state)) * 1.0,
    "where": np.where,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "power": np.power,
    "modulo": np.mod,
    "floor": np.floor,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "lgamma": np.vectorize(_lgamma, otypes=[float]),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan2": np.arctan2,
    "tanh": np.tanh,
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "uniform": uniforms,
    "poisson_quantile": poisson_quantiles,
}


class Term:
    def __add__(self, other: "Value") -> "Value":
        return apply("add", self, other)

    def __sub__(self, other: "Value") -> "Value":
        return apply("subtract", self, other)

    def __mul__(self, other: "Value") -> "Value":
        return apply("multiply", self, other)

    def __truediv__(self, other: "Value") -> "Value":
        return apply("divide", self, other)

    def __rsub__(self, other: "Value") -> "Value":
        return apply("subtract", other, self)

    def __neg__(self) -> "Value":
        return apply("multiply", self, -1.0)

    __radd__, __rmul__ = __add__, __mul__


Value = float | Term
Values = NDArray[Any]  # of `Value` objects


@dataclass(frozen=True)
class Name(Term):
    """A variable, a decision or a constant. A discrete one stands for the index of its state."""

    name: str
    prev: bool = False

    def __str__(self) -> str:
        return f"prev.{self.name}" if self.prev else self.name


@dataclass(frozen=True, eq=False)
class Operation(Term):
    operation: str
    arguments: tuple[Value, ...]


_BUILT: WeakValueDictionary[tuple[str, tuple[Value, ...]], Operation] = WeakValueDictionary()


def apply(operation: str, *arguments: Value) -> Value:
    if not any(isinstance(argument, Term) for argument in arguments):
        with np.errstate(all="ignore"):
            return float(OPERATIONS[operation](*arguments))
    arguments = tuple(a if isinstance(a, Term) else float(a) for a in arguments)
    match operation, arguments:
        case ("multiply", (0.0, _) | (_, 0.0)) | ("divide", (0.0, _)):
            return 0.0
        case ("add", (0.0, same)) | ("multiply", (1.0, same)) | ("add" | "subtract", (same, 0.0)):
            return same
        case "multiply" | "divide" | "power", (same, 1.0):
            return same
        case "power", (base, 0.5):
            return apply("sqrt", base)
        case "power", (base, float(count)) if count in range(2, _MOST_FACTORS + 1):
            return apply("power", base, count // 2) * apply("power", base, count - count // 2)
        case "power", (base, float(count)) if -count in range(1, _MOST_FACTORS + 1):
            return apply("divide", 1.0, apply("power", base, -count))
        case "where", (condition, a, b) if a == b or not isinstance(condition, Term):
            return a if condition else b
    return _BUILT.setdefault((operation, arguments), Operation(operation, arguments))


def where(condition: Value, a: Value, b: Value) -> Value:
    return apply("where", condition, a, b)


def is_number(value: Value) -> Value:
    """0 for NaN, which is also a reading that is missing."""
    return apply("equal", value, value)


def select(index: Value, choices: Iterable[Value]) -> Value:
    """`choices[index]`."""
    chosen, *others = choices
    for position, other in enumerate(others, start=1):
        chosen = where(apply("equal", index, position), other, chosen)
    return chosen


def choose_along(leaves: Values, axis: int, index: Value) -> Values:
    """`leaves` without an axis, along which `index` now chooses."""
    moved = np.moveaxis(leaves, axis, -1)
    chosen = [select(index, choices) for choices in moved.reshape(-1, moved.shape[-1])]
    return np.array(chosen, dtype=object).reshape(moved.shape[:-1])


def choose_leaf(parents: Iterable[Name], leaves: Values) -> Values:
    """The one leaf that the parents' states choose."""
    for parent in parents:
        leaves = choose_along(leaves, 0, parent)
    return leaves


def walk(values: Iterable[Value], skip: Container[Term] = ()) -> list[Term]:
    """Every term under `values` once, each after its arguments, without entering those in `skip`."""
    done: dict[Term, None] = {}
    pending = [(value, False) for value in values if isinstance(value, Term)][::-1]
    while pending:
        term, ready = pending.pop()
        if term in skip:
            continue
        if ready or not isinstance(term, Operation):
            done[term] = None
        elif term not in done:
            pending.append((term, True))
            pending.extend((argument, False) for argument in term.arguments if isinstance(argument, Term))
    return list(done)


def names_in(values: Iterable[Value]) -> list[Name]:
    return [term for term in walk(values) if isinstance(term, Name)]


def _rebuild(values: list[Value], known: Mapping[Any, Any], operate: Callable[..., Any]) -> list[Any]:
    results: dict[Value, Any] = {}
    for term in walk(values):
        if isinstance(term, Operation) and term not in known:
            results[term] = operate(term.operation, *(results.get(a, a) for a in term.arguments))
        else:
            results[term] = known.get(term, term)
    return [results.get(value, value) for value in values] if results else values


def substitute(value: Value, known: Mapping[Any, Value]) -> Value:
    return substitute_each([value], known)[0]


def substitute_each(values: Iterable[Value], known: Mapping[Any, Value]) -> list[Value]:
    return _rebuild(list(values), known, apply)


def substitute_all(values: Values, known: Mapping[Any, Value]) -> Values:
    return np.array(substitute_each(values.flat, known), dtype=object).reshape(values.shape)


def evaluate(value: Value, known: Mapping[Name, Any]) -> NDArray[np.float64]:
    """The value for numbers or arrays of numbers, which must be given for every name in it."""
    with np.errstate(all="ignore"):
        result = _rebuild([value], known, lambda operation, *arguments: OPERATIONS[operation](*arguments))[0]
    return np.asarray(result, dtype=float)
