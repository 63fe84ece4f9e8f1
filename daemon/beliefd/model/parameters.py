"""The leaves that are no array of one shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from beliefd.model.terms import Name, Value, Values

Family = Literal["normal", "student_t", "lognormal", "gamma", "poisson"]
Activation = Literal["tanh", "relu", "sigmoid"]


@dataclass(frozen=True, eq=False)
class Component:
    weight: Value
    family: Family
    parameters: Values  # a leaf of that kind


@dataclass(frozen=True, eq=False)
class Mixture:
    components: tuple[Component, ...]

    def values(self) -> Iterator[Value]:
        for component in self.components:
            yield from (component.weight, *component.parameters.flat)


@dataclass(frozen=True, eq=False)
class Layer:
    weights: Values  # (units, inputs)
    biases: Values  # (units,)


@dataclass(frozen=True, eq=False)
class Scores:
    """A neural network with an output for each state. Without layers, its inputs are the scores."""

    inputs: Values
    layers: tuple[Layer, ...] = ()
    activation: Activation = "tanh"  # between layers

    def values(self) -> Iterator[Value]:
        yield from self.inputs
        for layer in self.layers:
            yield from (*layer.weights.flat, *layer.biases)


@dataclass(frozen=True, eq=False)
class Causes:
    """Each cause, and the leak, brings about a grade by itself. The child takes the highest."""

    grades: tuple[int, ...]  # the child's states, from the absent one up
    leak: Values  # (grades - 1,): the chance of each grade but the lowest
    strengths: dict[Name, Values]  # (the cause's states, grades - 1): the same

    def values(self) -> Iterator[Value]:
        yield from self.leak
        for cause, chances in self.strengths.items():
            yield from (cause, *chances.flat)


Compound = Mixture | Scores | Causes
