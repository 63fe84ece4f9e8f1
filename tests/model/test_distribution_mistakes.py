import pytest

from beliefd import Filter
from tests.model.test_mistakes import line_of, problems
from tests.models import model_of

MODEL = """
step: 1s
constants: {spread: 2}
variables:
  load: {input: true, default: 1}
  a: {states: [no, yes], table: [0.5, 0.5]}
  b: {states: [ok, worn, failed], table: [0.8, 0.1, 0.1]}
  t:
    student_t: {mean: 0, scale: spread, df: 4}
  size:
    initial: {lognormal: {mu: 0, sigma: 1}}
    gamma: {shape: 2, rate: 1 / prev.size}
  count:
    given: [a]
    poisson: {no: {rate: 0}, yes: {mean: load}}
  mixed:
    mixture:
      - {weight: 0.9, normal: {mean: t, sd: 1}}
      - {weight: 0.1, lognormal: {median: 3, sigma: 2}}
  switch:
    states: [shut, open]
    softmax: {open: t}
  sound:
    states: [quiet, loud]
    softmax:
      network:
        activation: relu
        inputs: [t, load]
        layers:
          - {weights: [[1, 2], [3, 4], [5, 6]], biases: [0, 0, 0]}
          - {weights: [[1, 2, 3], [4, 5, 6]]}
  trip:
    states: [off, on]
    given: [a, b]
    noisy_or:
      leak: 0.01
      causes:
        a: 0.8
        b: {worn: 0.3}
  heat:
    states: [none, mild, severe]
    noisy_max:
      leak: {mild: 0.01}
      causes:
        switch: {mild: 0.5, severe: 0.2}
        trip: {on: {severe: 0.9}}
forecasts:
  life:
    until: size > 9
    horizon: 1h
    quantiles: [0.9, 0.5]
inference:
  method: particles
  particles: 500
  seed: 7
"""


def test_the_model_is_sound():
    model = model_of(MODEL)
    assert (model.forecasts[0].horizon, model.forecasts[0].quantiles) == (3600, (0.5, 0.9))
    assert (model.inference.method, model.inference.particles, model.inference.seed) == ("particles", 500, 7)


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("scale: spread", "scale: -spread", "the scale is -2, but it must be above 0"),
        ("scale: spread", "sd: spread", 'takes "scale", not "sd"'),
        ("df: 4", "df: load - 1", 'the df is 0, but it must be above 0 with the "default" of load'),
        ("df: 4", "dof: 4", 'Did you mean "df"?'),
        (", df: 4", "", 'a student_t distribution needs "df"'),
        ("{mean: 0, scale: spread, df: 4}", "4", "expected {mean: ..., scale: ..., df: ...}"),
        ("mu: 0, sigma: 1", "mean: 0, sd: 1", "of the value or of its logarithm"),
        ("mu: 0,", "mu: 0, median: 1,", 'takes "mu" or "median", not both'),
        ("{lognormal: {mu: 0, sigma: 1}}", "{mu: 0, sigma: 1}", "name the distribution"),
        ("median: 3", "median: 0", "the median is 0"),
        ("shape: 2", "shape: 0", "the shape is 0"),
        (", rate: 1 / prev.size", "", 'needs "scale" or "rate"'),
        ("rate: 0}", "rate: -1}", "the rate is -1, but it cannot be below 0"),
        ("{no: {rate: 0}, yes: {mean: load}}", "{rate: 1}", "keyed by the states of a"),
        ("weight: 0.1, ", "", 'a component needs "weight"'),
        ("weight: 0.1", "weight: heavy", '"heavy" is not a variable'),
        ("lognormal: {median", "lognormall: {median", 'Did you mean "lognormal"?'),
        ("mean: t, sd: 1", "mean: t, sd: 0", "beside other families it must be above 0"),
        ("{open: t}", "{opne: t}", 'Did you mean "open"?'),
        ("{open: t}", "t", "expected a score for each state of switch"),
        ("{open: t}", "[1, 2, 3]", "expected 2 values"),
        ("activation: relu", "activation: rellu", 'Did you mean "relu"?'),
        ("inputs: [t, load]", "inputs: t", "expected a list of expressions"),
        ("[3, 4],", "[3],", "expected 2 weights, one for each input of the layer, but found 1"),
        ("[0, 0, 0]", "[0, 0]", "expected 3 biases"),
        ("[[1, 2, 3], [4, 5, 6]]", "[[1, 2, 3]]", "a row for each of the 2 states of sound, but it has 1"),
        ("leak: 0.01", "leak: 2", "the probability 2 is not between 0 and 1"),
        ("a: 0.8", "t: 0.8", "t is continuous, but a cause needs states"),
        ("a: 0.8", "z: 0.8", '"z" is not a discrete variable'),
        ("{worn: 0.3}", "{wron: 0.3}", 'Did you mean "worn"?'),
        ("given: [a, b]", "given: [a]", "only one of them has b"),
        ("leak: {mild: 0.01}", "leak: 0.01", "expected the chance of each state of heat"),
        ("leak: {mild: 0.01}", "leak: {none: 0.99}", "gets the rest"),
        ("severe: 0.2", "severe: 0.7", "sum to 1.2, past 1"),
        ("severe: 0.9", "severe: 1.9", "not between 0 and 1"),
        ("size > 9", "sise > 9", 'Did you mean "size"?'),
        ("size > 9", "prev.size > 9", "cannot depend on prev.size"),
        ("size > 9", "spread > 9", "names no variable"),
        ("horizon: 1h", "horizon: 30", "needs a unit"),
        ("horizon: 1h", "horizon: 100ms", "must be a fixed time of at least one slice"),
        ("horizon: 1h", "horizon: load", "must be a fixed time"),
        ("[0.9, 0.5]", "[0.5, 1]", "less than 1"),
        ("  life:", "  size:", "already the name of a variable"),
        ("method: particles", "method: particle", "'particles'"),
        ("particles: 500", "particles: 5", "greater than or equal to 32"),
        ("particles: 500", "particles: many", "expected a whole number"),
        ("seed: 7", "seed: -7", "greater than or equal to 0"),
        ("seed: 7", "sede: 7", 'Did you mean "seed"?'),
    ],
)
def test_a_mistake_is_told_once_with_its_line(right, wrong, told):
    [problem] = problems(MODEL.replace(right, wrong, 1))
    assert told in problem.message
    assert problem.place.line == line_of(right, MODEL)


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("weight: 0.9", "weight: 0.8", "the weights sum to 0.9, not to 1"),
        (
            "  count:\n",
            "  count:\n    components: [u, v]\n    given: []\n    gamma: {}\n  other:\n",
            "not for a vector",
        ),
        ("    given: [a]\n", "", 'list its variable in "given"'),
        ("        activation: relu\n", "", 'needs an "activation"'),
        ("[off, on]", "[off, on, stuck]", 'Use "noisy_max"'),
        ("leak: 0.01", "leek: 0.01", 'Did you mean "leak"?'),
        ("switch: {mild", "prev.switch: {mild", 'needs "initial"'),
        ("switch: {mild", "heat: {mild", "is a circle"),
        ("softmax: {open: t}", "poisson: {rate: t}", 'does not suit a variable that has "states"'),
        ("    horizon: 1h\n", "", '"horizon" is missing'),
    ],
)
def test_a_mistake_of_structure_is_told_once(right, wrong, told):
    [problem] = problems(MODEL.replace(right, wrong, 1))
    assert told in problem.message


def test_a_forecast_needs_a_step():
    [problem] = problems("variables: {x: {normal: {mean: 0, sd: 1}}}\nforecasts: {life: {until: x > 1, horizon: 9}}")
    assert "needs time to pass" in problem.message


def test_the_constants_of_each_asset_must_suit_the_parameters():
    with pytest.raises(ValueError, match=r"asset 1: model.yaml:9: .*the scale is 0"):
        Filter(model_of(MODEL), 2, {"spread": [1, 0]})
