"""Outcomes that are numbers: averaging over one, and knowing one."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from beliefd.inference.normal_average import Shock
from beliefd.model.polynomial import NotPolynomialError, as_polynomial
from beliefd.model.terms import Name, Operation, Value, Values, apply, names_in, substitute, walk, where
from beliefd.network import normal
from beliefd.network.network import DRAW, MEAN, VARIANCE, Node
from beliefd.network.noise import Stream

# A decision that knows a number is taken to know which band it lies in. These are the bands' edges:
_EDGES_IN_ALL_CASES, _FEWEST_IN_EACH_CASE, _SDS_IN_EACH_CASE = 48, 4, 2.5
_AROUND_THE_MEAN = np.linspace(-3.2, 3.2, 33)  # sds


def averaged_over(node: Node, leaf: Values, value: Value) -> Value:
    """A value without the node's children. It may be left with shocks, which are averaged with the belief."""
    children = [Name(child) for child in node.children]
    if node.kind == "normal":
        shocks = [Shock(f"{child}\0shock") for child in node.children]
        # Factorising tests the variance, and a test on a hidden number would cost the average its smooth rule.
        alone = leaf[0, 0] + apply("sqrt", apply("max", leaf[0, 1], 0.0)) * shocks[0]
        drawn = normal.draw(leaf, shocks) if len(shocks) > 1 else [alone]
        return substitute(value, dict(zip(children, drawn, strict=True)))
    with suppress(NotPolynomialError):
        polynomial = as_polynomial(value, children, 2)
        moments = [1.0, leaf[MEAN], leaf[VARIANCE] + leaf[MEAN] * leaf[MEAN]]
        return sum((part * moments[len(factors)] for (factors, _), part in polynomial.items()), start=0.0)
    draws = [term for term in walk([leaf[DRAW]]) if isinstance(term, Operation) and term.arguments[0] == Stream()]
    uniforms = {term: 0.5 * apply("erfc", Shock(f"{children[0]}\0{term.arguments[1]}") * 0.5**0.5) for term in draws}
    return substitute(value, {children[0]: substitute(leaf[DRAW], uniforms)})


def edges_by_case(node: Node, name: str, is_uncertain: Callable[[Name], bool]) -> Values | None:
    """Some around the mean in each case of its parents; None unless the cases are few, and say all about it."""
    if node.kind == "normal":
        index = node.children.index(name)
        means, variances = node.leaves[..., index, 0], node.leaves[..., index, 1 + index]
    else:
        means, variances = node.leaves[..., MEAN], node.leaves[..., VARIANCE]
    cases = dict.fromkeys(zip(means.flat, variances.flat, strict=True))
    count = _EDGES_IN_ALL_CASES // len(cases)
    if count < _FEWEST_IN_EACH_CASE or any(map(is_uncertain, names_in([*means.flat, *variances.flat]))):
        return None
    offsets = np.linspace(-_SDS_IN_EACH_CASE, _SDS_IN_EACH_CASE, count).tolist()
    edges: list[Value] = []
    for edge in dict.fromkeys(mean + apply("sqrt", variance) * sds for mean, variance in cases for sds in offsets):
        for index, other in enumerate(edges):  # an insertion sort that works on terms
            edges[index], edge = apply("min", other, edge), apply("max", other, edge)
        edges.append(edge)
    return np.array(edges, dtype=object)


def edges_around(means: Values, squares: Values) -> Values:
    """Edges that follow the belief, given the means of a number and of its square."""
    sds = np.frompyfunc(lambda mean, square: apply("sqrt", apply("max", square - mean * mean, 0.0)), 2, 1)(
        means, squares
    )
    edges: Values = means[..., None] + np.asarray(sds, dtype=object)[..., None] * _AROUND_THE_MEAN.astype(object)
    return edges


def bands(value: Value, edges: Values, is_void: Value) -> Values:
    """For each band between rising edges, whether the value is in it. One that is void is always in the first."""
    below = np.frompyfunc(lambda edge: where(is_void, 1.0, apply("at_most", value, edge)), 1, 1)(edges)
    found: Values = np.diff(below, prepend=0.0, append=1.0)
    return found
