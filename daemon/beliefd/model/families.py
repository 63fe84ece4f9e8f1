"""Reads the leaves of the distributions of one number, other than the normal."""

from collections.abc import Callable

import numpy as np

from beliefd.model.definition import Variable
from beliefd.model.leaves import SMALLEST_SCALE, Leaf
from beliefd.model.parameters import Family
from beliefd.model.terms import Value, Values, apply


def _read_student_t(leaf: Leaf) -> list[Value]:
    if leaf.has("sd"):
        raise ValueError('a student_t takes "scale", not "sd": its sd is larger, and infinite for a df up to 2.')
    leaf.expect("a student_t distribution", "mean", "scale", "df")
    return [leaf["mean"].number(), _positive(leaf, "scale"), _positive(leaf, "df")]


def _read_lognormal(leaf: Leaf) -> list[Value]:
    if leaf.has("mean") or leaf.has("sd"):
        raise ValueError(
            '"mean" and "sd" could be those of the value or of its logarithm. Give "mu" and "sigma", which are'
            ' the logarithm\'s, or the value\'s "median" in place of "mu".'
        )
    leaf.expect("a lognormal distribution", "mu or median", "sigma")
    mu = leaf["mu"].number() if leaf.has("mu") else apply("log", _positive(leaf, "median"))
    return [mu, _positive(leaf, "sigma")]


def _read_gamma(leaf: Leaf) -> list[Value]:
    leaf.expect("a gamma distribution", "shape", "scale or rate")
    scale = _positive(leaf, "scale") if leaf.has("scale") else apply("divide", 1.0, _positive(leaf, "rate"))
    return [_positive(leaf, "shape"), scale]


def _read_poisson(leaf: Leaf) -> list[Value]:
    leaf.expect("a poisson distribution", "rate or mean")
    [key] = leaf.node
    rate = leaf[key].number()
    leaf[key].require(apply("at_most", 0.0, rate), rate, f"the {key} is {{}}, but it cannot be below 0")
    return [rate]


def _positive(leaf: Leaf, key: str) -> Value:
    value = leaf[key].number()
    leaf[key].require(apply("less", SMALLEST_SCALE, value), value, f"the {key} is {{}}, but it must be above 0")
    return value


FAMILIES: dict[Family, Callable[[Leaf], list[Value]]] = {
    "student_t": _read_student_t,
    "lognormal": _read_lognormal,
    "gamma": _read_gamma,
    "poisson": _read_poisson,
}


def read_family(family: Family, leaf: Leaf, variables: list[Variable]) -> Values:
    if len(variables) > 1:
        raise ValueError(f'"{family}" is for one number, not for a vector. Make each component a variable.')
    return np.array(FAMILIES[family](leaf), dtype=object)
