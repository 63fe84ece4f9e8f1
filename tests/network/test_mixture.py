import numpy as np
import pytest
from scipy import stats

from beliefd import Filter
from beliefd.inference.sampling import Sampler
from beliefd.model.terms import Name, evaluate
from beliefd.network.lower import lower
from beliefd.network.network import LOG_DENSITY, Reading
from tests.models import model_of

SENSOR = """
variables:
  mode: {states: [a, b], table: [0.3, 0.7]}
  y:
    observed: true
    given: [mode]
    mixture:
      a: [{weight: 1, normal: {mean: 0, sd: 1}}]
      b: [{weight: 0.9, normal: {mean: 2, sd: 1}}, {weight: 0.1, normal: {mean: 0, sd: 9}}]
"""
MIXED = SENSOR.replace("normal: {mean: 0, sd: 9}", "gamma: {shape: 2, scale: 9}")


def test_a_mixture_of_normals_is_filtered_exactly():
    fleet, y = Filter(model_of(SENSOR), 3), np.array([-1.0, 2.0, 15.0])
    fleet.step(y[:, None])
    a, b = 0.3 * stats.norm.pdf(y), 0.7 * (0.9 * stats.norm.pdf(y, 2) + 0.1 * stats.norm.pdf(y, 0, 9))
    np.testing.assert_allclose(fleet.marginal("mode")[:, 0], a / (a + b), rtol=1e-10)
    np.testing.assert_allclose(fleet.log_likelihood(), np.log(a + b))


def test_other_families_make_every_component_a_density():
    network = lower(model_of(MIXED))
    _, picker, child = network.later.nodes
    assert network.sizes == {"mode": 2, "y": 0, "y (component)": 2} and list(network.model.variables) == ["mode", "y"]
    assert picker.leaves.tolist() == [[1, 0], [0.9, 0.1]]
    assert (child.kind, child.parents) == ("density", (Name("mode"), Name("y (component)")))
    found = [evaluate(term, {Reading("y"): 3.0}) for term in child.leaves[1, :, LOG_DENSITY]]
    np.testing.assert_allclose(found, [stats.norm.logpdf(3, 2), stats.gamma.logpdf(3, 2, scale=9)])


@pytest.mark.parametrize(("source", "wide"), [(SENSOR, stats.norm(0, 9)), (MIXED, stats.gamma(2, scale=9))])
def test_draws_follow_the_mixture(source, wide):
    _, y = Sampler(lower(model_of(source)), assets=50_000, seed=0).draw(1).T
    test = stats.kstest(y, lambda y: 0.3 * stats.norm.cdf(y) + 0.63 * stats.norm.cdf(y, 2) + 0.07 * wide.cdf(y))
    assert test.pvalue > 0.001


def equal_parts(*means):
    return {"mixture": [{"weight": 1 / len(means), "normal": {"mean": mean, "sd": 0}} for mean in means]}


@pytest.mark.parametrize(
    ("first", "later", "size", "values"),
    [
        (equal_parts(1, 2, 3), equal_parts(4, 5), 3, [{1, 2, 3}, {4, 5}]),
        (equal_parts(1, 2), {"equals": "prev.x + 2"}, 2, [{1, 2}, {3, 4}]),
        (0, equal_parts("prev.x", 7), 2, [{0}, {0, 7}]),
    ],
)
def test_the_component_has_one_size_and_a_node_in_both_slices(first, later, size, values):
    network = lower(model_of({"step": "message", "variables": {"x": {"initial": first, **later}}}))
    for part in (network.first, network.later):
        assert [node.children for node in part.nodes] == [("x (component)",), ("x",)]
        assert part.nodes[0].leaves.shape == (network.sizes["x (component)"],) == (size,)
    assert list(map(set, Sampler(network, assets=200, seed=0).draw(2).reshape(2, -1))) == values


def test_a_vector_takes_all_its_components_from_one_normal():
    parts = [{"weight": 0.5, "normal": {"mean": [m, -m], "cov": [[1, 0.5], [0.5, 1]]}} for m in (-50, 50)]
    network = lower(model_of({"variables": {"v": {"components": ["x", "y"], "mixture": parts}}}))
    x, y = Sampler(network, assets=20_000, seed=0).draw(1).T
    assert (x + y).var() == pytest.approx(3, rel=0.05)


def test_the_component_never_takes_a_name_of_the_model():
    network = lower(model_of({"variables": {"x": equal_parts(1, 2), "x (component)": {"input": True}}}))
    assert list(network.sizes) == ["x", "x (component)'"]


def test_a_named_expression_is_put_in_its_place():
    source = """
    variables:
      x: {normal: {mean: 0, sd: 1}}
      size: {equals: exp(x)}
      y: {mixture: [{weight: 1 / (1 + size), poisson: {rate: 0}}, {weight: size / (1 + size), poisson: {rate: size}}]}
      z: {gamma: {shape: 2, scale: size}}
      s: {states: [a, b], softmax: {b: size}}
    """
    network = lower(model_of(source))
    assert "size" not in network.sizes
    assert all(Name("x") in node.names and Name("size") not in node.names for node in network.later.nodes[1:])
