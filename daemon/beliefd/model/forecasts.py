"""Reads a forecast."""

import math
from collections.abc import Container

from beliefd.files.document import Document
from beliefd.model.definition import Forecast
from beliefd.model.expressions import Scope, truth
from beliefd.model.schema import ForecastSection
from beliefd.model.terms import Operation, Term, Value, apply, names_in, walk
from beliefd.readings.values import as_number

MAX_HORIZON = 1 << 40  # slices
_TESTS = ("less", "at_most", "equal")


def read_forecast(
    name: str, section: ForecastSection, document: Document, scope: Scope, decisions: Container[str]
) -> Forecast:
    keys = ("forecasts", name)
    until: Value = 0.0
    horizon = 1
    with document.checking((*keys, "until")):
        until = scope.number(section.until)
        if not any(isinstance(term, Operation) and term.operation in _TESTS for term in walk([until])):
            raise ValueError("this is no condition on a variable. Write one, like wear > 1.")
        for found in names_in([until]):
            if found.prev or found.name in decisions:
                raise ValueError(f"the event cannot depend on {found}.")
        if not any(found.name in scope.states for found in names_in([until])):
            raise ValueError("the event names no variable. Write a condition, like wear > 1.")
    with document.checking((*keys, "horizon")):
        horizon = _slices(section.horizon, scope)
    return Forecast(name, truth(until), horizon, tuple(sorted(set(section.quantiles))), document.place(keys))


def _slices(text: str, scope: Scope) -> int:
    if scope.timed and as_number(text) is not None:
        raise ValueError(f"the horizon needs a unit, like {text}h or {text}d.")
    slices = apply("divide", scope.number(text), scope.numbers["dt"])
    if isinstance(slices, Term):
        raise ValueError("the horizon must be a fixed time, the same for every asset, so it cannot name anything.")
    if not 0.5 <= slices <= MAX_HORIZON:
        raise ValueError(f"the horizon must be a fixed time, from one slice to {MAX_HORIZON:.1e} slices.")
    return math.floor(slices + 0.5)
