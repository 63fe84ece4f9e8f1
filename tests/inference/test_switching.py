import numpy as np
import pytest
from scipy import special, stats

from beliefd import Filter
from beliefd.inference.switching import plan
from tests.inference.oracles import RandomDiscrete, RandomLinear, RandomSwitching
from tests.inference.runs import filters, run, simulate, stacked, using, worst
from tests.models import model_of


def enumerated(system, readings):
    return stacked([system.solve(readings[: count + 1])[0] for count in range(len(readings))])


@pytest.mark.parametrize("seed", range(6))
def test_random_systems_are_close_to_the_sum_over_all_paths(seed):
    system = RandomSwitching(np.random.default_rng(seed))
    readings = simulate(system.source, 5, seed=seed)[0][:, 0]
    readings[2] = np.nan
    found, expected = run(system.source, readings), enumerated(system, readings)
    assert filters(system.source) == ["switching Kalman"]
    assert worst(found, expected, system.discrete) < 0.03
    assert worst(found, expected) < 0.1
    assert found["log_likelihood"].sum() == pytest.approx(system.solve(readings)[1], abs=0.02)
    # Nothing is merged away until the third slice.
    assert (
        worst(
            {name: figures[:2] for name, figures in found.items() if name in expected}, enumerated(system, readings[:2])
        )
        < 1e-9
    )


@pytest.mark.parametrize("seed", range(6))
def test_factored_probes_are_close_to_the_sum_over_all_paths(seed, monkeypatch):
    monkeypatch.setattr(plan, "_MOST_WITHOUT_PROBES", 4)
    system = RandomSwitching(np.random.default_rng(seed), probes=3, size=1)
    readings = simulate(system.source, 3, seed=seed)[0][:, 0]
    found, expected = run(system.source, readings), enumerated(system, readings)
    assert 1e-6 < worst(found, expected, system.discrete) < 0.06
    assert worst(found, expected, system.names) < 0.1


@pytest.mark.parametrize("kind", [RandomDiscrete, RandomLinear])
@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_the_exact_filters_on_their_models(kind, seed):
    system = kind(np.random.default_rng(seed))
    readings = system.readings(6)
    exact = run(system.source, readings)
    assert (
        worst(run(using(system.source, method="switching"), readings), exact, exact.keys() - {"path", "conflict"})
        < 1e-8
    )


def breakable(count, sensor="x"):
    probe = {"states": ["working", "broken"], "initial": [0.99, 0.01]}
    probe["mean_time_to"] = {"working": {"broken": "90d"}, "broken": {"working": "1d"}}
    normal = {"working": {"mean": sensor, "sd": 0.5}, "broken": {"mean": 50, "sd": 40}}
    variables = {"x": {"initial": {"normal": {"mean": 60, "sd": 10}}, "normal": {"mean": "prev.x", "sd": 0.2}}}
    for index in range(count):
        variables |= {f"p{index}": probe, f"y{index}": {"observed": True, "given": f"p{index}", "normal": normal}}
    return {"step": "10s", "variables": variables}


@pytest.mark.parametrize(
    ("sensor", "method"), [("x", "switching Kalman"), ("x + (x - 60) ** 2 / 1000", "1,024 particles")]
)
def test_twenty_sensors_tell_a_broken_one_from_a_real_change(sensor, method):
    source, readings = breakable(20, sensor), np.random.default_rng(0).normal(60, 0.5, (30, 20))
    readings[:, 0] += 15  # from the start, when nothing else is known
    readings[10:, 5] += 4
    readings[20:] += 4
    found = run(source, readings)
    broken = np.column_stack([found[f"p{index}"][:, 1] for index in range(20)])
    assert filters(source) == [method]
    assert broken[:, 0].min() > 0.99 and broken[:10, 5].max() < 0.01 and broken[12:, 5].min() > 0.99
    assert np.delete(broken, [0, 5], axis=1).max() < 0.05
    np.testing.assert_allclose(found["x"][[0, 19, 22], 0], [60, 60, 64], atol=0.35)


def test_the_cost_grows_gently_with_the_sensors():
    costs = [Filter(model_of(breakable(count)))._assessment.engine.cost for count in (20, 40)]
    assert costs[0] < 10_000 and costs[1] < 4 * costs[0]


@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize("wild", [3.4e38, 1e99, np.inf])
def test_a_stuck_sentinel_blames_its_probe_alone(count, wild):
    readings = np.full((12, count), 60.0)
    readings[3:9, 0] = wild
    found = run(breakable(count), readings)
    assert found["conflict"][:, 0].tolist() == [False] * 3 + [True] * 2 + [wild == np.inf] * 4 + [False] * 3
    assert (found["p0"][8, 1] > 0.99) == (wild != np.inf) and found["p1"][:, 1].max() < 0.02
    assert np.abs(found["x"][:, 0] - 60).max() < 0.1 and found["x"][:, 1].max() < 1


@pytest.mark.parametrize("count", [1, 8])
def test_a_sensor_that_stays_wild_is_not_believed_in_the_end(count):
    readings = np.full((300, count), 60.0)
    readings[5:, 0] = -127
    found = run(breakable(count), readings)
    assert found["p0"][5:, 1].min() > 0.99 and np.abs(found["x"][:, 0] - 60).max() < 1


AUTOREGRESSIVE = """
step: 1s
variables:
  regime: {states: [calm, rough], initial: [0.7, 0.3], given: prev.regime, table: {calm: [0.9, 0.1], rough: [0.2, 0.8]}}
  y:
    observed: true
    initial: {normal: {mean: 0, sd: 1}}
    given: regime
    normal: {calm: {mean: 0.9 * prev.y, sd: 0.3}, rough: {mean: 1 - 0.5 * prev.y, sd: 1}}
"""


@pytest.mark.parametrize("heavy", [False, True])
def test_an_autoregressive_hmm_is_exact_while_its_readings_arrive(heavy):
    source, noise = AUTOREGRESSIVE, stats.t(3) if heavy else stats.norm
    if heavy:
        source = source.replace("normal: {calm", "student_t: {calm").replace("y, sd:", "y, df: 3, scale:")
    y = simulate(source, 40)[0].ravel()
    found, belief = run(source, y), np.array([0.7, 0.3])
    for t in range(1, len(y)):
        scores = noise.logpdf((y[t] - [0.9 * y[t - 1], 1 - 0.5 * y[t - 1]]) / [0.3, 1]) - np.log([0.3, 1])
        joint = np.log(belief @ [[0.9, 0.1], [0.2, 0.8]]) + scores
        belief = special.softmax(joint)
        np.testing.assert_allclose(found["regime"][t], belief, atol=1e-9)
        assert found["log_likelihood"][t] == pytest.approx(special.logsumexp(joint))


def test_a_missing_reading_is_hidden_to_its_child():
    likelihoods = [
        [stats.norm.pdf(0.5, b + a * (d + c * 2), np.hypot(a * t, s)) for a, b, s in [(0.9, 0, 0.3), (-0.5, 1, 1)]]
        for c, d, t in [(0.9, 0, 0.3), (-0.5, 1, 1)]
    ]
    moves = np.array([[0.9, 0.1], [0.2, 0.8]])
    expected = ([0.7, 0.3] @ moves) @ (moves * likelihoods)
    np.testing.assert_allclose(run(AUTOREGRESSIVE, [2, np.nan, 0.5])["regime"][2], expected / expected.sum())


def test_a_fleet_in_tiles_gives_the_same_bits_as_each_asset_alone():
    source = RandomSwitching(np.random.default_rng(0)).source
    readings, fleet, alone = simulate(source, 8, assets=40)[0], Filter(model_of(source), 40), Filter(model_of(source))
    readings[3, ::3], readings[5, 6] = np.nan, 1e4
    for row in readings:
        fleet.step(row)
        alone.step(row[6:7])
        assert (fleet.sd("x1")[6], fleet.marginal("p0")[6, 1]) == (alone.sd("x1")[0], alone.marginal("p0")[0, 1])


def test_a_reading_of_a_factored_probe_is_evidence_and_a_utility_sees_the_joint_belief(monkeypatch):
    table = {"steady": [0.95, 0.05], "surge": [0.5, 0.5]}
    probe = {"states": ["working", "broken"], "observed": True, "given": "power", "table": table}
    source = breakable(4)
    source["variables"] |= {f"p{index}": probe for index in range(4)}
    source["variables"]["power"] = {"states": ["steady", "surge"], "table": [0.8, 0.2]}
    source |= {"decisions": {"act": {"options": ["a"]}}, "utilities": {"u": {"equals": "x * (p2 == 'working')"}}}
    readings = [[1, 60, 1, 60, np.nan, 63, np.nan, 57]]
    exact = run(source, readings)
    monkeypatch.setattr(plan, "_MOST_WITHOUT_PROBES", 4)
    assert "p0, p1, p3 are factored" in Filter(model_of(source))._assessment.engine.parts[0].reason
    assert worst(run(source, readings), exact, ["power", "utilities", "log_likelihood"]) < 1e-6
