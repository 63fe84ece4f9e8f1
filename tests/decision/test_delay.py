import numpy as np
import pytest

from beliefd import Filter
from tests.decision.oracles import assert_close, random_diagram, side_by_side
from tests.inference.runs import using
from tests.models import model_of


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("step", [None, "frozen", "time", "message"])
def test_the_cost_of_delay_agrees_with_enumeration(step, seed):
    random, delays = np.random.default_rng([seed, step == "message"]), (1, 2, 11)
    diagram = random_diagram(random, decisions=2 + seed, outcomes=3, states=2, step=step, delays=delays)
    for fleet, oracle, decision in side_by_side(diagram, random):
        assert_close(fleet.cost_of_delay(decision)[0], list(map(oracle.cost_of_delay, delays)))


def machine(drift, utilities, delays=(), method="auto"):
    """Its health wears faster under load. The drift of x says which filter it needs."""
    wear = "rate * (load + prev.load)"
    variables = {
        "load": {"input": True, "default": 1},
        "worn": {
            "states": ["no", "yes"],
            "initial": [0.9, 0.1],
            "given": ["prev.worn"],
            "table": {"no": [f"1 - {wear}", wear], "yes": [0.001, 0.999]},
        },
        "x": {"initial": {"normal": {"mean": 0, "sd": 1}}, "normal": {"mean": f"0.95 * prev.x + {drift}", "sd": 0.3}},
        "y": {"observed": True, "normal": {"mean": "x", "sd": 1}},
        "tone": {"states": ["low", "high"], "softmax": {"high": "2 * (x - 2) * (act == 'go')"}},
    }
    waits = {"delays": [f"{delay}s" for delay in delays]} if delays else {}
    decisions = {
        "act": {"options": ["wait", "go"], "resets": {"go": ["worn"]}},
        "fix": {"options": ["no", "yes"], "knows": ["tone"]} | waits,
    }
    source = {"step": "1s", "constants": {"rate": 0.002}, "variables": variables, "decisions": decisions}
    return model_of(using(source | {"utilities": utilities}, method=method))


def costs_both_ways(drift, loss, running, delays, method="auto", statements=("act",), rates=(0.002,)):
    """Just after "go" was done: the costs of delay, and what comes of stepping filters through silence."""
    choice = {"choice": {"equals": f"-40 if fix == 'yes' else -({loss})"}}
    models = (
        machine(drift, choice | {"running": {"per": "1s", "equals": f"-({running})"}}, delays, method),
        machine(drift, choice, method=method),
        machine(drift, {"running": {"equals": running}}, method=method),
    )
    fleet, chooser, payer = fleets = [Filter(model, len(rates), {"rate": rates}, statements) for model in models]
    for each in fleets:
        each.step([[2, 1.5]] * len(rates))
        each.step([[3, 2.5]] * len(rates), dict.fromkeys(statements, 1))
    now, paid, costs = chooser.expected_utility("fix").max(axis=1), 0, []
    for _ in range(max(delays)):
        paid = paid + payer.expected_utility("fix")[:, 0]
        for each in (chooser, payer):
            each.step(np.full((len(rates), 2), np.nan))
        costs.append(now - chooser.expected_utility("fix").max(axis=1) + paid)
    return fleet.cost_of_delay("fix"), np.transpose(costs)[:, np.subtract(delays, 1)]


@pytest.mark.parametrize(
    ("drift", "loss", "running", "method"),
    [
        ("0", "100 * load * worn", "5 * load * worn", "auto"),
        ("0.1 * load - (prev.act == 'go')", "100 * (x > 3)", "x * x", "auto"),
        ("0.1 * load - (prev.act == 'go')", "100 * worn * (x > 1)", "worn * y * y", "auto"),
        ("0.2 * worn", "100 * (x > 3) + worn * x", "x * x", "auto"),
        ("0.2 * sin(prev.x)", "100 * (x > 3)", "x * x", "unscented"),
        ("0.2 * sin(prev.x)", "100 * (x > 3)", "x * x", "particles"),
    ],
    ids=["chain", "kalman", "two parts", "switching", "unscented", "particles"],
)
def test_a_delay_costs_what_stepping_through_silence_does(drift, loss, running, method):
    assert_close(*costs_both_ways(drift, loss, running, (1, 2, 9, 20), method))


def test_a_long_delay_is_exact_on_a_chain_and_close_otherwise():
    assert_close(*costs_both_ways("0", "100 * worn", "0.01 * worn", (65, 3000)))
    np.testing.assert_allclose(*costs_both_ways("0.1", "100 * (x > 3)", "x * x", (65, 3000)), rtol=1e-5)


@pytest.mark.parametrize("drift", ["0.1", "0.2 * worn"])
def test_assets_in_a_tile_have_the_costs_that_they_have_alone(drift):
    rates, case = np.linspace(0.001, 0.02, 40), (drift, "100 * worn + x", "worn + x * x", (1, 9))
    found, expected = costs_both_ways(*case, rates=rates)
    assert_close(found, expected)
    assert_close(found[-1:], costs_both_ways(*case, rates=rates[-1:])[0])


def test_a_running_cost_is_weighed_given_a_stated_outcome_of_a_number():
    assert_close(*costs_both_ways("0.2", "100 * (x > 3)", "x * x", (1, 2, 20), statements=("act", "tone")))
