"""Tries a model's parameters with the inputs at their defaults, and with each asset's constants."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from beliefd.files.problems import Problem
from beliefd.model.definition import Conditional, Model, Requirement, Role
from beliefd.model.terms import Name, evaluate, names_in, substitute


def unmet(
    model: Model, conditionals: Iterable[Conditional], own: Mapping[str, Any] | None = None
) -> Iterator[tuple[int, Problem]]:
    """Each broken requirement, with the first asset that breaks it. `own` has an array per constant."""
    own = own or {}
    constants = model.constant_values(own)
    for requirement in itertools.chain.from_iterable(conditional.requirements for conditional in conditionals):
        holds, quantity = (substitute(requirement.holds, constants), substitute(requirement.quantity, constants))
        for known in _cases(model, names_in([holds, quantity]), own):
            broken = evaluate(holds, known) == 0
            if broken.any():
                asset = int(broken.argmax())
                found = np.broadcast_to(evaluate(quantity, known), broken.shape).flat[asset]
                yield asset, _problem(model, requirement, found)
                break


def _cases(model: Model, names: list[Name], own: Mapping[str, Any]) -> Iterator[dict[Name, Any]]:
    """Every combination of the discrete names. None at all if a continuous unknown is among them."""
    choices: list[Iterable[Any]] = []
    for name in names:
        variable = model.variables.get(name.name)
        if name.name in own:
            choices.append([own[name.name]])
        elif variable is None:
            choices.append(range(len(model.decision.options)) if model.decision else [])
        elif variable.role is Role.INPUT and not variable.states:
            choices.append([variable.default])
        elif variable.role is Role.INPUT and _has_continuous_input(model, names):
            choices.append([variable.default])  # another mode may come with other values
        else:
            choices.append(range(len(variable.states)))
    for values in itertools.product(*choices):
        yield dict(zip(names, values, strict=True))


def _has_continuous_input(model: Model, names: list[Name]) -> bool:
    return any(name.name in model.inputs and not model.variables[name.name].states for name in names)


def _problem(model: Model, requirement: Requirement, found: float) -> Problem:
    inputs = [name.name for name in names_in([requirement.quantity]) if name.name in model.inputs]
    note = f' with the "default" of {", ".join(inputs)}' if inputs else ""
    return Problem(requirement.place, requirement.message.replace("{}", f"{found:.6g}") + note + ".")
