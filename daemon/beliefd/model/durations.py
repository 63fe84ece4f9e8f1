"""Reads the lengths of time that are fixed when a model is loaded."""

import math

from beliefd.model.expressions import Scope
from beliefd.model.terms import Term, apply
from beliefd.readings.times import SECOND, parse_duration
from beliefd.readings.values import as_number

MAX_SLICES = 1 << 40


def read_span(text: str, scope: Scope, what: str) -> float:
    """In slices. A static network has none, so there it is in seconds."""
    if "dt" not in scope.numbers:
        return parse_duration(text) / SECOND
    if scope.timed and as_number(text) is not None:
        raise ValueError(f"{what} needs a unit, like {text}h or {text}d.")
    slices = apply("divide", scope.number(text), scope.numbers["dt"])
    if isinstance(slices, Term):
        raise ValueError(f"{what} must be a fixed time, the same for every asset, so it cannot name anything.")
    if not 0 < slices <= MAX_SLICES:
        raise ValueError(f"{what} must be a fixed time, above 0 and up to {MAX_SLICES:.1e} slices.")
    return slices


def read_slices(text: str, scope: Scope, what: str) -> int:
    """The same, rounded."""
    if slices := math.floor(read_span(text, scope, what) + 0.5):
        return slices
    raise ValueError(f"{what} must be a fixed time of at least one {'slice' if 'dt' in scope.numbers else 'second'}.")
