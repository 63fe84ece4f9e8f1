import itertools

import numpy as np
import pytest
from scipy import stats

from beliefd import Filter
from tests.decision.oracles import assert_close, random_diagram, side_by_side
from tests.models import model_of


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", [None, "time"])
def test_the_value_of_information_agrees_with_enumeration(step, seed):
    random = np.random.default_rng(seed)
    diagram = random_diagram(random, decisions=1 + seed % 2, step=step, checks=3)
    for fleet, oracle, decision in side_by_side(diagram, random):
        gains = np.array(list(map(oracle.value_of_information, diagram.source["checks"])))
        assert_close(fleet.value_of_information(decision)[0], gains - 1)


def with_checks(variables, gain, checks):
    decisions, utilities = {"act": {"options": ["wait", "go"]}}, {"gain": {"equals": f"({gain}) * (act == 'go')"}}
    return Filter(model_of({"variables": variables, "decisions": decisions, "utilities": utilities, "checks": checks}))


def test_a_check_on_a_normal_number_until_it_is_in():
    variables = {"x": {"normal": {"mean": 1, "sd": 2}}, "y": {"observed": True, "normal": {"mean": "x", "sd": 1}}}
    fleet = with_checks(variables, "x - 2", {"x": {"cost": 0}, "y": {"cost": 0.25}})
    exact = np.array([stats.norm.expect(lambda x: x - 2, loc=1, scale=sd, lb=2) for sd in (2, 4 / 5**0.5)])
    shares = (fleet.value_of_information("act")[0] + [0, 0.25]) / exact
    assert ((shares > 0.97) & (shares < 1)).all()
    fleet.step([[2]])
    assert_close(fleet.value_of_information("act")[0, 1], -0.25)


@pytest.mark.parametrize(
    ("family", "ok", "bad", "densities", "grid"),
    [
        ("normal", {"mean": 0, "sd": 1}, {"mean": 2, "sd": 1.5}, stats.norm([0, 2], [1, 1.5]).pdf, (-10, 15, 0.01)),
        ("poisson", {"rate": 0.3}, {"rate": 4}, stats.poisson([0.3, 4]).pmf, (0, 60, 1)),
        ("gamma", {"shape": 2, "scale": 1}, {"shape": 2, "scale": 4}, stats.gamma(2, 0, [1, 4]).pdf, (0, 99, 0.01)),
    ],
)
def test_a_check_on_a_sensor_of_a_discrete_variable_agrees_with_integration(family, ok, bad, densities, grid):
    variables = {"health": {"states": ["ok", "bad"], "table": [0.8, 0.2]}}
    variables["y"] = {"observed": True, "given": ["health"], family: {"ok": ok, "bad": bad}}
    fleet = with_checks(variables, "300 if health == 'bad' else -100", {"y": {"cost": 0}})
    expected = np.maximum(densities(np.arange(*grid)[:, None]) @ [-80, 60], 0).sum() * grid[-1]
    assert fleet.value_of_information("act")[0, 0] == pytest.approx(expected, rel=0.004)


def one_fault(shares, checks, clue=None):
    """Exactly one of the suspects is at fault. `clue` has the chances of a clue's states for each."""
    names = list(checks)[: len(shares)]
    variables = {"fault": {"states": names, "table": shares.tolist()}}
    variables |= {name: {"states": ["no", "yes"], "equals": f"fault == '{name}'"} for name in names}
    if clue is not None:
        table = dict(zip(names, clue.tolist(), strict=True))
        variables["clue"] = {"states": ["a", "b"], "given": ["fault"], "table": table}
    return Filter(model_of({"variables": variables, "checks": checks})).troubleshooting()


def cost_of_order(order, chances, checks, blind):
    cost = spent = 0
    for name in order:
        spent += checks[name]["repair" if name in blind else "cost"]
        cost += chances[name] * (spent + checks[name]["repair"] * (name not in blind))
    return cost


def cheapest_order(chances, checks):
    """A suspect is repaired unchecked if that would be cheaper as the first step."""
    whole = sum(chances.values())
    blind = {n for n, c in checks.items() if c["repair"] <= c.get("cost", np.inf) + c["repair"] * chances[n] / whole}
    return min((cost_of_order(order, chances, checks, blind), order, blind) for order in itertools.permutations(checks))


def random_suspects(random, count):
    checks = {f"part{i}": {"repair": random.uniform(5, 100), "cost": random.uniform(1, 40)} for i in range(count)}
    del checks["part0"]["cost"]
    return random.dirichlet(np.ones(count)), checks


@pytest.mark.parametrize("seed", range(8))
def test_the_troubleshooter_finds_the_cheapest_of_all_orders(seed):
    shares, checks = random_suspects(np.random.default_rng(seed), 2 + seed % 4)
    chances, found = dict(zip(checks, shares, strict=True)), one_fault(shares, checks)
    cost, order, blind = cheapest_order(chances, checks)
    assert_close(found["expected_cost"], cost)
    steps = [{"repair" if n in blind else "check": n, "probability": pytest.approx(chances[n])} for n in order]
    assert found["steps"] == steps


@pytest.mark.parametrize(("price", "is_first"), [(0.1, True), (0.5, False)])
def test_a_clue_comes_first_if_it_saves_more_than_it_costs(price, is_first):
    shares, checks = random_suspects(np.random.default_rng(0), 4)
    clue = np.array([[0.9, 0.1], [0.1, 0.9], [0.8, 0.2], [0.05, 0.95]])
    found = one_fault(shares, checks | {"clue": {"cost": price}}, clue)
    plain, *informed = (
        cheapest_order(dict(zip(checks, shares * chances, strict=True)), checks)[0] for chances in (1, *clue.T)
    )
    assert_close(found["expected_cost"], min(plain, sum(informed) + price))
    step = {"check": "clue", "saves": pytest.approx(plain - sum(informed) - price)}
    assert (found["steps"][0] == step) == is_first
