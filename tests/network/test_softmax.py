import numpy as np
import pytest
from scipy import special

from beliefd import Filter
from beliefd.model.terms import Name, evaluate
from beliefd.network.lower import lower
from tests.models import model_of


def row_at(x, **distribution):
    variables = {"x": {"normal": {"mean": 0, "sd": 1}}, "s": {"states": ["a", "b", "c"], **distribution}}
    node = lower(model_of({"variables": variables})).later.nodes[-1]
    assert node.kind == "table"
    return np.array([evaluate(entry, {Name("x"): x}) for entry in node.leaves])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [({"b": "2 * x"}, [0, 3, 0]), ({"a": 1, "else": "x"}, [1, 1.5, 1.5]), (["x", 900, "900 - x"], [1.5, 900, 898.5])],
)
def test_probabilities_go_as_the_exponential_of_the_scores(scores, expected):
    np.testing.assert_allclose(row_at(1.5, softmax=scores), special.softmax(expected), atol=1e-100)


def test_rounding_never_rules_a_state_out():
    assert (row_at(1e50, softmax={"a": "x", "b": "-x"}) > 1e-131).all()


@pytest.mark.parametrize(
    ("activation", "function"), [("tanh", np.tanh), ("relu", lambda x: np.maximum(x, 0)), ("sigmoid", special.expit)]
)
def test_a_neural_network_gives_the_scores(activation, function):
    random = np.random.default_rng(0)
    (w1, b1), (w2, b2) = layers = [(random.normal(size=s), random.normal(size=s[0])) for s in ((5, 2), (3, 5))]
    written = [{"weights": weights.tolist(), "biases": biases.tolist()} for weights, biases in layers]
    found = row_at(0.7, softmax={"network": {"inputs": ["x", "x ** 2"], "layers": written, "activation": activation}})
    np.testing.assert_allclose(found, special.softmax(w2 @ function(w1 @ [0.7, 0.49] + b1) + b2))


def test_a_softmax_nests_under_its_parents_and_follows_an_input():
    source = """
    variables:
      load: {input: true}
      mode: {states: [a, b], table: [0.25, 0.75]}
      s:
        states: [network, disk]
        given: [mode]
        softmax:
          a: {network: load}
          b: {network: {inputs: [load], layers: [{weights: [[0], [3]]}]}}
    """
    fleet = Filter(model_of(source))
    fleet.step([[0.5]])
    assert fleet.marginal("s")[0, 0] == pytest.approx(0.25 * special.expit(0.5) + 0.75 * special.expit(-1.5))


def test_a_row_that_names_a_hidden_number_is_clamped():
    assert row_at(-0.5, table=["x", 0.5, "0.5 - x"]) == pytest.approx([0, 1 / 3, 2 / 3])
