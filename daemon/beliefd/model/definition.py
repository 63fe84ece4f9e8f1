"""A model that has been read and checked."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from beliefd.files.problems import Place
from beliefd.model.parameters import Compound, Family
from beliefd.model.schema import MethodName
from beliefd.model.terms import Name, Value, Values, choose_leaf, names_in, substitute, substitute_all
from beliefd.readings.columns import Combine

Kind = Literal["table", "mean_time_to", "softmax", "noisy_or", "noisy_max", "mixture", "utility"] | Family


class Role(Enum):
    HIDDEN = "hidden"
    OBSERVED = "observed"
    INPUT = "input"


@dataclass(frozen=True)
class Variable:
    """One number or state. Each component of a vector is a variable of its own."""

    name: str
    states: tuple[str, ...]  # empty if continuous
    role: Role
    place: Place
    default: float = 0.0
    range: tuple[float, float] | None = None
    combine: Combine = Combine.LATEST
    unit: str = ""

    @property
    def figures(self) -> tuple[str, ...]:
        """What the numbers in a belief about it are called."""
        return self.states or ("mean", "sd")


@dataclass(frozen=True)
class Requirement:
    """Something that must hold of a parameter whatever the inputs and constants are."""

    reached: tuple[tuple[Name, list[int]], ...]  # the parents' states in which the parameter is used
    holds: Value | None  # None if all that is asked is that the quantity is a usable number
    quantity: Value
    message: str  # with {} for the quantity
    place: Place


@dataclass(frozen=True, eq=False)
class Conditional:
    """A distribution or a utility: one leaf for each combination of the discrete parents in `given`.

    | kind         | shape of a leaf          | holds                                      |
    | table        | (states,)                | probabilities                              |
    | mean_time_to | (states, states)         | rates per slice, from and to               |
    | normal       | (children, 1 + children) | the mean, then the columns of a covariance |
    | student_t    | (3,)                     | mean, scale, df                            |
    | lognormal    | (2,)                     | mu, sigma                                  |
    | gamma        | (2,)                     | shape, scale                               |
    | poisson      | (1,)                     | rate                                       |
    | mixture      | ()                       | a `Mixture`                                |
    | softmax      | ()                       | `Scores`                                   |
    | noisy_or     | ()                       | `Causes`, which are not in `given`         |
    | noisy_max    | ()                       | the same                                   |
    | utility      | ()                       | the utility                                |
    """

    kind: Kind
    children: tuple[str, ...]
    given: tuple[Name, ...]
    leaves: Values
    requirements: tuple[Requirement, ...]
    place: Place

    @property
    def is_exact_number(self) -> bool:
        """Whether it is a continuous distribution without any noise."""
        return self.kind == "normal" and all(entry == 0.0 for entry in self.leaves[..., 1:].flat)

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """Everything that it depends on: parents, inputs and constants."""
        implied = [Name(self.children[0], prev=True)] if self.kind == "mean_time_to" else []
        values = (v for leaf in self.leaves.flat for v in (leaf.values() if isinstance(leaf, Compound) else (leaf,)))
        return tuple(dict.fromkeys([*self.given, *implied, *names_in(values)]))


@dataclass(frozen=True)
class Decision:
    name: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Forecast:
    name: str
    until: Value  # 1 once it has happened
    horizon: int  # slices
    quantiles: tuple[float, ...]
    place: Place

    @property
    def labels(self) -> list[str]:
        """What the quantiles are called in a report."""
        return list(map(str, self.quantiles))


@dataclass(frozen=True)
class Inference:
    method: MethodName
    particles: int
    seed: int
    clusters: list[list[str]]
    place: Place


@dataclass(frozen=True)
class Model:
    name: str
    step: int | Literal["message"] | None  # µs; None for a static network
    variables: dict[str, Variable]
    constants: dict[str, Value]  # each in terms of the earlier ones
    first: tuple[Conditional, ...]  # the first slice, parents before children
    later: tuple[Conditional, ...]  # every other slice
    decision: Decision | None
    utilities: tuple[Conditional, ...]
    forecasts: tuple[Forecast, ...]
    inference: Inference
    publish: tuple[str, ...]
    place: Place

    @cached_property
    def reading_names(self) -> list[str]:
        """The observed variables and the inputs, in the file's order."""
        return [name for name, variable in self.variables.items() if variable.role is not Role.HIDDEN]

    @property
    def reading_states(self) -> dict[str, tuple[str, ...]]:
        return {name: self.variables[name].states for name in self.reading_names}

    @cached_property
    def inputs(self) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.role is Role.INPUT]

    @property
    def held_inputs(self) -> dict[Name, Value]:
        """What each input was a slice earlier, while no new value comes."""
        return {Name(name, prev=True): Name(name) for name in self.inputs}

    @property
    def conditionals(self) -> tuple[Conditional, ...]:
        return (*self.first, *self.later, *self.utilities)

    @cached_property
    def ranges(self) -> list[tuple[int, float, float]]:
        """(column, lowest, highest) for the readings that have a range."""
        ranges = (self.variables[name].range for name in self.reading_names)
        return [(column, *limits) for column, limits in enumerate(ranges) if limits]

    def states(self, name: Name) -> tuple[str, ...]:
        """Of a variable or the decision; none for what is a number."""
        if self.decision and name.name == self.decision.name:
            return self.decision.options
        return self.variables[name.name].states if name.name in self.variables else ()

    def is_uncertain(self, name: Name) -> bool:
        return name.name in self.variables and self.variables[name.name].role is not Role.INPUT

    def within_ranges(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """A copy of (rows, readings) in which whatever is out of its range is missing."""
        values = values.copy()
        for column, lowest, highest in self.ranges:
            values[(values[:, column] < lowest) | (values[:, column] > highest), column] = np.nan
        return values

    def constant_values(self, own: Collection[str] = ()) -> dict[Name, Value]:
        """What each constant comes to when every asset has its own value of those in `own`."""
        values: dict[Name, Value] = {}
        for name, value in self.constants.items():
            values[Name(name)] = Name(name) if name in own else substitute(value, values)
        return values

    def known(self, own: Collection[str] = ()) -> dict[Name, Value]:
        """The constants, and the variables that merely name an expression: these need no place in a belief."""
        known = self.constant_values(own)
        for conditional in filter(self._only_names_an_expression, self.later):
            leaf = choose_leaf(conditional.given, substitute_all(conditional.leaves, known))
            known |= {Name(child): mean for child, mean in zip(conditional.children, leaf[:, 0], strict=True)}
        return known

    def _only_names_an_expression(self, conditional: Conditional) -> bool:
        return (
            conditional.is_exact_number
            and self.variables[conditional.children[0]].role is Role.HIDDEN
            and conditional in self.first
            and not any(n.prev and n.name in conditional.children for other in self.later for n in other.names)
        )
