"""Continuous variables as functions of independent standard normal shocks, which is how they are linearised."""

from collections.abc import Iterable

import numpy as np

from beliefd.inference.kalman.linear import linear_form
from beliefd.model.polynomial import NotPolynomialError
from beliefd.model.terms import Name, Value, names_in, substitute_all, substitute_each
from beliefd.network import normal
from beliefd.network.network import MEAN, VARIANCE, Node


def in_shocks(nodes: Iterable[Node]) -> tuple[dict[Name, Value], list[Name]]:
    """Each child in terms of what the nodes do not give, and the shocks. Of a density only two moments are kept."""
    values: dict[Name, Value] = {}
    shocks: list[Name] = []
    for node in nodes:
        leaf = node.leaves if node.kind == "normal" else np.array([node.leaves[[MEAN, VARIANCE]]])
        own = [Name(f"{child}\0shock") for child in node.children]
        values |= dict(zip(map(Name, node.children), normal.draw(substitute_all(leaf, values), own), strict=True))
        shocks += own
    return values, shocks


def split_shocks(values: list[Value], shocks: Iterable[Name]) -> tuple[list[Value], list[list[Value]], list[Name]]:
    """values = centre + columns × the shocks that enter linearly. Returns those two, and the other shocks."""
    columns: dict[Name, list[Value]] = {}
    bent, used = [], names_in(values)
    for shock in (shock for shock in shocks if shock in used):
        try:
            columns[shock] = [linear_form(value, [shock.name]).get(shock, 0.0) for value in values]
        except NotPolynomialError:
            bent.append(shock)
    calm = dict.fromkeys(columns, 0.0)
    return substitute_each(values, calm), [substitute_each(column, calm) for column in columns.values()], bent
