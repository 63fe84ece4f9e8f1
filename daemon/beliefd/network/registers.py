"""What an engine remembers of the decisions, beside its belief.

A *register* is a number that is certain, like an input, and starts at 0. Each slice sets it from the slice's readings
and the registers before. It is stored with the belief, so a late report of an action lands where it belongs.
"""

import math
from collections.abc import Collection, Container

from beliefd.model.definition import Model
from beliefd.model.terms import Name, Value, apply, is_number, where
from beliefd.network.network import Reading

OPEN = Name("\0open")  # the position of the first decision not yet taken


def taken(decision: str) -> Name:
    """The option that was last done."""
    return Name(f"{decision}\0taken")


def is_stated(outcome: str) -> Name:
    """Whether the outcome has been reported since its decisions were."""
    return Name(f"{outcome}\0is stated")


def stated(outcome: str) -> Name:
    return Name(f"{outcome}\0stated")


def is_kept(outcome: str) -> Name:
    """Whether the outcome is what it was a slice earlier, because it or something that came of it has been reported."""
    return Name(f"{outcome}\0is kept")


def is_sequence(model: Model, readings: Container[str]) -> bool:
    """Whether any decision but the first can come to be the open one."""
    return any(decision.name in readings for decision in model.decisions[:-1])


def registers(model: Model, readings: Collection[str], named: Container[str]) -> dict[str, Value]:
    """The new value of each. `named` has the registers that the network's nodes depend on.

    The one with a decision's own name is the option done in this slice, or else the first.
    """
    reports: list[Value] = [Reading(name) if name in readings else math.nan for name in model.choices]
    is_done = [is_number(report) for report in reports]
    was_open, found = _before(OPEN), dict[Name, Value]()
    is_retaken: list[Value] = []
    found[OPEN] = was_open
    for position, (name, report) in enumerate(zip(model.choices, reports, strict=True)):
        # To take a later decision is to pass over the open ones before it.
        is_passed = apply("at_most", was_open, position) * _any(is_done[position + 1 :])
        is_retaken.append(_any([is_done[position], is_passed]))
        found[Name(name)] = where(is_done[position], report, 0.0)
        is_due = 1.0 if model.decisions[position].discount else is_retaken[-1]
        found[taken(name)] = where(is_due, found[Name(name)], _before(taken(name)))
        found[OPEN] = where(is_done[position], float((position + 1) % len(reports)), found[OPEN])
    stands, is_repeated = dict[str, Value](), dict[str, Value]()
    for name, position in model.outcomes.items():
        report = Reading(name) if name in readings else math.nan
        is_over = _any([*is_retaken[: position + 1], *is_done[1:][-1:]])
        stands[name] = where(is_over, 0.0, _before(is_stated(name))) if name in readings else 0.0
        is_repeated[name] = stands[name] * is_number(report)
        found[is_stated(name)] = where(is_number(report), 1.0, stands[name])
        found[stated(name)] = where(is_number(report), report, _before(stated(name)))
    for name, line in _descendants(model).items():
        # A repeated report is of a new trial.
        is_implied = _any([stands[other] for other in line]) * (1.0 - _any([is_repeated[other] for other in line]))
        is_past = apply("less", model.outcomes[name], found[OPEN])
        found[is_kept(name)] = where(stands[name], 1.0 - is_repeated[name], is_implied) * is_past
    wanted = []
    if is_sequence(model, readings):
        reported = [name for name in model.outcomes if name in readings]
        wanted = [OPEN, *map(taken, [*model.choices][:-1]), *map(is_stated, reported), *map(stated, reported)]
    return {name.name: value for name, value in found.items() if name.name in named or name in wanted}


def _descendants(model: Model) -> dict[str, list[str]]:
    """Of each outcome, with itself."""
    lines = {name: [name] for name in model.outcomes}
    for found in model.later:
        for line in lines.values():
            if any(name.name in line for name in found.names):
                line += found.children
    return lines


def _before(register: Name) -> Name:
    return Name(register.name, prev=True)


def _any(conditions: list[Value]) -> Value:
    return apply("min", sum(conditions, start=0.0), 1.0)
