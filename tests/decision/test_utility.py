import numpy as np
import pytest
from scipy import integrate, stats

from beliefd import Filter
from tests.models import model_of


def weigh(expression, mean=1, sd=2):
    variables = {"x": {"normal": {"mean": mean, "sd": sd}}, "y": {"normal": {"mean": "0.5 * x", "sd": 1}}}
    utilities = {"gain": {"given": "act", "table": {"wait": 0, "go": expression}}}
    return Filter(
        model_of({"variables": variables, "decisions": {"act": {"options": ["wait", "go"]}}, "utilities": utilities})
    )


@pytest.mark.parametrize(
    ("expression", "given_x"),
    [
        ("x ** 3 * y", lambda x: x**4 / 2),
        ("-100 if x > 2 else 1", lambda x: -100 if x > 2 else 1),
        ("max(0, x - 2) ** 2 * y", lambda x: max(0, x - 2) ** 2 * x / 2),
        ("abs(x) + min(y, 50)", lambda x: abs(x) + x / 2),
        ("y ** 2 if 0 < x <= 2 else 0", lambda x: x * x / 4 + 1 if 0 < x <= 2 else 0),
        ("x if x < 0 or 2 * x > 4 else 7", lambda x: x if x < 0 or x > 2 else 7),
        ("clip(x, 0, 2) * (not x > 5)", lambda x: min(max(x, 0), 2) * (x <= 5)),
        ("x > 2 and y > 1", lambda x: (x > 2) * stats.norm.sf(1 - x / 2)),
        (
            "x ** 2 if 0 < x < 5 and -1 < y < 2 else 0",
            lambda x: x * x * (0 < x < 5) * np.diff(stats.norm.cdf([-1, 2], x / 2))[0],
        ),
        ("max(0, x) * max(0, -y)", lambda x: max(0, x) * (stats.norm.pdf(x / 2) - x / 2 * stats.norm.sf(x / 2))),
        ("x + y > 3", lambda x: stats.norm.sf(3 - 1.5 * x)),
    ],
)
def test_expected_utility_agrees_with_numerical_integration(expression, given_x):
    expected = integrate.quad(lambda x: given_x(x) * stats.norm.pdf(x, 1, 2), -30, 30, points=[0, 2, 5])[0]
    assert weigh(expression).expected_utility("act")[0, 1] == pytest.approx(expected, abs=1e-8)


def test_a_large_mean_costs_no_digits():
    assert weigh("(x - 1e9) ** 2", mean=1e9).expected_utility("act")[0, 1] == 4


@pytest.mark.parametrize(("expression", "expected"), [("x > 1", 0), ("x >= 1", 1), ("x > 0.5", 1), ("x < 1", 0)])
def test_a_threshold_on_something_known_exactly(expression, expected):
    assert weigh(expression, sd=0).expected_utility("act")[0, 1] == expected


def test_a_tie_goes_to_the_earlier_option():
    assert weigh("x - 1").best("act").tolist() == [0]
    assert weigh("x - 0.999").best("act").tolist() == [1]


@pytest.mark.parametrize(
    ("expression", "given_x", "tolerance"),
    [
        ("exp(x)", np.exp, 1e-7),
        ("sin(x + y)", lambda x: np.sin(1.5 * x) * np.exp(-0.5), 0.03),
        ("x * y > 1", lambda x: stats.norm.sf(1 / abs(x) - abs(x) / 2), 0.03),
    ],
)
def test_what_has_no_closed_form_is_averaged_by_quadrature(expression, given_x, tolerance):
    expected = integrate.quad(lambda x: given_x(x) * stats.norm.pdf(x, 1, 2), -30, 30, points=[0, 1])[0]
    assert weigh(expression).expected_utility("act")[0, 1] == pytest.approx(expected, abs=tolerance)


def test_utilities_add_up_and_running_costs_stay_out():
    fleet = Filter(
        model_of("""
        step: 1s
        variables:
          price: {input: true, default: 2}
          a: {states: [no, yes], table: [0.6, 0.4]}
          b: {states: [no, yes], equals: a}
        decisions: {act: {options: [wait, go]}}
        utilities:
          both: {equals: "10 if a and b and act == 'go' else 0"}
          fee: {given: act, table: {go: -price, else: 0}}
          rent: {per: 1h, equals: -1000}
        """)
    )
    fleet.step([[3]])
    np.testing.assert_allclose(fleet.expected_utility("act")[0], [0, 1])


@pytest.mark.parametrize(("expression", "expected"), [("t > 0", 0), ("t >= 0", 1), ("abs(u * x) > 2", 0)])
def test_a_threshold_on_a_reading_that_equals_it(expression, expected):
    variables = {"u": {"input": True}, "x": {"normal": {"mean": 60.1, "sd": 30}}}
    variables["t"] = {"observed": True, "normal": {"mean": "x", "sd": 3}}
    decisions, utilities = {"act": {"options": ["wait"]}}, {"gain": {"equals": expression}}
    fleet = Filter(model_of({"variables": variables, "decisions": decisions, "utilities": utilities}))
    fleet.step([[0, 0]])
    assert fleet.expected_utility("act")[0, 0] == expected


def test_noise_says_nothing_of_a_belief_that_is_averaged_by_quadrature():
    fleet = Filter(
        model_of("""
        variables:
          x: {normal: {mean: 0, sd: 1}}
          z: {given: act, normal: {low: {mean: -1, sd: 1}, else: {mean: 2, sd: 1}}}
        decisions: {act: {options: [any, low, high]}}
        utilities: {gain: {given: act, table: {any: exp(x) > 3, else: (exp(x) > 3) * (z > 0)}}}
        """)
    )
    whole, *parts = fleet.expected_utility("act")[0]
    assert parts == pytest.approx(whole * stats.norm.cdf([-1, 2]))


@pytest.mark.parametrize("sd", [0.002, 0.05, 0.5])
def test_knowing_a_number_is_worth_what_it_says_of_a_threshold_and_noise_is_worth_nothing(sd):
    found = Filter(
        model_of(f"""
        variables:
          wear: {{normal: {{mean: 0.63, sd: 0.26}}}}
          probe: {{given: test, normal: {{skip: {{mean: 0, sd: 1}}, measure: {{mean: wear, sd: {sd}}}}}}}
        decisions: {{test: {{options: [skip, measure]}}, work: {{options: [run, change], knows: probe}}}}
        utilities: {{cost: {{given: work, table: {{run: -5000 * (wear > 1), change: -500}}}}}}
        """)
    ).expected_utility("test")[0]
    probes = stats.norm(0.63, np.hypot(0.26, sd)).ppf((np.arange(100_000) + 0.5) / 100_000)
    gain = 0.26**2 / (0.26**2 + sd**2)
    chances = stats.norm.sf(1, 0.63 + gain * (probes - 0.63), 0.26 * np.sqrt(1 - gain))
    blind, informed = -5000 * stats.norm.sf(1, 0.63, 0.26), -np.minimum(5000 * chances, 500).mean()
    assert found[0] == pytest.approx(blind, rel=1e-6)
    assert found[1] - blind == pytest.approx(informed - blind, rel=0.03)
