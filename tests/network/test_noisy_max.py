import itertools
import math

import numpy as np
import pytest

from beliefd import Filter
from beliefd.inference.sampling import Sampler
from beliefd.network.lower import lower
from tests.models import model_of

CAUSES = """
variables:
  a: {states: [yes, no], table: [0.2, 0.8]}
  b: {states: [ok, worn, failed], table: [0.7, 0.2, 0.1]}
  c: {states: [idle, slow, fast], input: true}
"""
PRIORS = [[0.2, 0.8], [0.7, 0.2, 0.1]]


def assert_agrees_with_enumeration(source, chances):
    """`chances(a, b, c)` is the row of the child, y."""
    model = model_of(CAUSES + source)
    for c, y in itertools.product(range(3), range(len(model.variables["y"].states))):
        joint = np.outer(*PRIORS) * [[chances(a, b, c)[y] for b in range(3)] for a in range(2)]
        fleet = Filter(model)
        fleet.step([[c, y]])
        np.testing.assert_allclose(fleet.marginal("a")[0], joint.sum(1) / joint.sum(), atol=1e-14)
        np.testing.assert_allclose(fleet.marginal("b")[0], joint.sum(0) / joint.sum(), atol=1e-14)
        assert fleet.log_likelihood()[0] == pytest.approx(math.log(joint.sum()))


@pytest.mark.parametrize(("states", "absent"), [("[off, on]", 0), ("[true, false]", 1), ("[fine, tripped]", 0)])
def test_a_noisy_or_agrees_with_enumeration(states, absent):
    def chances(a, b, c):
        quiet = 0.99 * [0.2, 1][a] * [1, 0.7, 0.1][b] * [1, 0.6, 0.6][c]
        return np.roll([quiet, 1 - quiet], absent)

    leaf = "{leak: 0.01, causes: {a: 0.8, c: 0.4, b: {worn: 0.3, else: 0.9}}}"
    assert_agrees_with_enumeration(f"  y: {{states: {states}, observed: true, noisy_or: {leaf}}}", chances)


def test_a_noisy_max_agrees_with_enumeration():
    def chances(a, b, c):
        none = [1, 0, 0]
        rows = [[0.99, 0.01, 0], [[0.3, 0.5, 0.2], none][a], [none, [0.5, 0.5, 0], [0.1, 0, 0.9]][b]]
        rows.append([none, none, [0.8, 0.1, 0.1]][c])
        return np.diff(np.cumsum(rows, axis=1).prod(axis=0), prepend=0)

    source = """  y:
    states: [none, mild, severe]
    observed: true
    given: [c, b, a]
    noisy_max:
      leak: {mild: 0.01}
      causes: {a: {mild: 0.5, severe: 0.2}, b: {worn: {mild: 0.5}, failed: {severe: 0.9}}, c: {fast: {else: 0.1}}}
    """
    assert_agrees_with_enumeration(source, chances)


def test_sixty_causes_need_no_large_table():
    priors, strengths = np.random.default_rng(0).uniform(0.01, [[0.05], [0.9]], (2, 60))
    variables = {f"c{i}": {"states": ["no", "yes"], "table": [1 - p, p]} for i, p in enumerate(priors)}
    leaf = {"leak": 0.001, "causes": dict(zip(variables, strengths, strict=True))}
    model = model_of({"variables": variables | {"y": {"states": ["no", "yes"], "observed": True, "noisy_or": leaf}}})
    assert max(node.leaves.size for node in lower(model).nodes) == 8
    fleet = Filter(model)
    fleet.step([[1]])
    quiet = 0.999 * np.prod(1 - priors * strengths)
    expected = priors * (1 - quiet * (1 - strengths) / (1 - priors * strengths)) / (1 - quiet)
    np.testing.assert_allclose([fleet.marginal(name)[0, 1] for name in variables], expected)


def test_the_first_slice_may_have_other_causes():
    source = """
    step: message
    variables:
      a: {states: [no, yes], table: [0.5, 0.5]}
      b: {states: [no, yes], table: [0.5, 0.5]}
      y:
        states: [no, yes]
        initial: {noisy_or: {causes: {a: 0.4, b: 0.2}}}
        noisy_or: {causes: {prev.y: 1, b: 0.6}}
    """
    model = model_of(source)
    network, fleet = lower(model), Filter(model)
    for part in (network.first, network.later):
        assert {node.children[0] for node in part.nodes} == {"a", "b", "y", "y (up to a)", "y (up to prev.y)"}
    sampler = Sampler(network, assets=50_000, seed=0)
    for quiet in (0.8 * 0.9, 0.8 * 0.9 * 0.7):
        fleet.step(np.zeros((1, 0)))
        assert fleet.marginal("y")[0, 0] == pytest.approx(quiet)
        assert sampler.draw(1)[:, 2].mean() == pytest.approx(1 - quiet, abs=0.01)
