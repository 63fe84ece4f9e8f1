"""The derivative of a term, as a term."""

from beliefd.model.terms import Operation, Term, Value, apply, is_number, walk, where

_FLAT = ("less", "at_most", "equal", "allows", "floor")
_STEP = 1e-6


def derivative(value: Value, by: Term) -> Value:
    slopes: dict[Value, Value] = {by: 1.0}
    for term in walk([value]):
        if isinstance(term, Operation) and any(argument in slopes for argument in term.arguments):
            slopes[term] = _chain(term, [slopes.get(argument, 0.0) for argument in term.arguments])
    return slopes.get(value, 0.0)


def _chain(term: Operation, slopes: list[Value]) -> Value:
    a, b = term.arguments[0], term.arguments[-1]
    match term.operation:
        case "add" | "subtract":
            return apply(term.operation, *slopes)
        case "multiply":
            return slopes[0] * b + a * slopes[1]
        case "divide":
            return apply("divide", slopes[0] - term * slopes[1], b)
        case "where":
            return where(a, slopes[1], slopes[2])
        case "min" | "max":
            return where(apply("equal", term, a), *slopes)
        case flat if flat in _FLAT:
            return 0.0
    return sum((_partial(term, index) * slope for index, slope in enumerate(slopes)), start=0.0)


def _partial(term: Operation, index: int) -> Value:
    """Of one function, by a central difference; 0 at the edge of its domain."""
    before, at, after = term.arguments[:index], term.arguments[index], term.arguments[index + 1 :]
    step = _STEP * (apply("abs", at) + _STEP)
    ahead, behind = (apply(term.operation, *before, at + sign * step, *after) for sign in (1.0, -1.0))
    slope = apply("divide", ahead - behind, 2.0 * step)
    return where(is_number(slope), slope, 0.0)
