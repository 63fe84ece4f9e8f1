import numpy as np
import pytest
from scipy import stats

from beliefd import Filter
from tests.inference.oracles import RandomDiscrete, RandomLinear, RandomSwitching
from tests.inference.runs import coverage, filters, run, simulate, stacked, using, worst
from tests.models import model_of
from tests.monitor.watch import Watch

WEAR = """
step: 10s
variables:
  health: {states: [ok, worn], initial: [1, 0], mean_time_to: {ok: {worn: 30d}}}
  x:
    initial: {normal: {mean: 0, sd: 1}}
    given: [health]
    normal: {ok: {mean: 0.8 * sin(prev.x), sd: 0.3}, worn: {mean: 0.8 * sin(prev.x) + 0.3, sd: 0.3}}
  y: {observed: true, student_t: {mean: x, scale: 0.3, df: 5}}
"""


def on_a_grid(readings):
    """The log-odds of `worn` in WEAR, and the mean of x, by the same filter over 300 values of x."""
    x, wears = np.linspace(-4, 4, 300), -np.expm1(-10 / (30 * 86400))
    moves = [stats.norm.pdf(x, 0.8 * np.sin(x)[:, None] + shift, 0.3) for shift in (0, 0.3)]
    belief, found = np.array([stats.norm.pdf(x), 0 * x]), []
    for reading in readings:
        belief = belief * stats.t.pdf(reading, 5, x, 0.3)
        belief /= belief.sum()
        found.append((belief[1].sum(), belief.sum(0) @ x))
        belief = np.array([belief[0] * (1 - wears) @ moves[0], (belief[0] * wears + belief[1]) @ moves[1]])
    return np.array(found).T


def test_a_fault_expected_once_a_month_is_found_when_it_happens():
    readings = [*simulate(WEAR, 100)[0].ravel(), *simulate(WEAR.replace("[1, 0]", "[0, 1]"), 60, seed=1)[0].ravel()]
    found, (worn, mean) = run(WEAR, readings), on_a_grid(readings)
    assert worn[99] < 1e-3 and worn[-1] > 0.999
    # Even one chance in a million is known to within a factor of two.
    assert np.abs(np.log(found["health"][1:, 1] / worn[1:])).max() < np.log(2)
    assert np.abs(found["x"][:, 0] - mean).max() < 0.1
    assert 100 < np.median(found["effective_sample_size"]) < 1024


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_junction_tree(seed):
    network = RandomDiscrete(np.random.default_rng(seed))
    readings, names = network.readings(6), [*network.hidden, "utilities", "log_likelihood"]
    found = run(using(network.source, method="particles", particles=20_000), readings)
    assert worst(found, run(network.source, readings), names) < 0.005


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_kalman_filter(seed):
    system = RandomLinear(np.random.default_rng(seed))
    readings = system.readings(6)
    found, exact = (
        run(using(system.source, method="particles", particles=200_000), readings),
        run(system.source, readings),
    )
    for name in system.names[: system.size]:
        assert (np.abs(found[name] - exact[name]) <= 0.15 * exact[name][:, 1:] + 1e-9).all()


@pytest.mark.parametrize("seed", range(4))
def test_with_the_linear_part_integrated_out_it_is_nearly_exact(seed):
    system = RandomSwitching(np.random.default_rng(seed))
    readings = simulate(system.source, 5, seed=seed)[0][:, 0]
    expected = stacked([system.solve(readings[: count + 1])[0] for count in range(5)])
    assert worst(run(using(system.source, method="particles", particles=20_000), readings), expected) < 0.005


def test_only_what_spoils_linearity_is_drawn():
    fleet = Filter(
        model_of("""
        step: 1s
        variables:
          gain: {initial: {normal: {mean: 0.9, sd: 0.02}}, equals: prev.gain}
          level: {initial: {normal: {mean: 0, sd: 1}}, normal: {mean: gain * prev.level, sd: 1}}
          y: {observed: true, normal: {mean: level, sd: 1}}
          strain: {states: [low, high], softmax: {high: 50 * (gain - 0.9)}}
          lamp: {observed: true, states: [off, on], given: strain, table: {low: [0.9, 0.1], high: [0.2, 0.8]}}
        """)
    )
    assert "level, strain are worked out exactly" in fleet._assessment.engine.parts[0].reason


def test_ninety_percent_intervals_cover_about_ninety_percent():
    assert coverage(WEAR.replace("30d", "200s"), "x", assets=100) == pytest.approx(0.9, abs=0.02)


def test_a_track_with_little_noise_is_followed_as_well_as_by_the_unscented_filter():
    source = """
    step: 1s
    variables:
      v: {components: [vx, vy], initial: {normal: {mean: 0, sd: 5}}, normal: {mean: [prev.vx, prev.vy], sd: 0.05}}
      p: {components: [x, y], initial: {normal: {mean: 300, sd: 30}}, equals: [prev.x + prev.vx, prev.y + prev.vy]}
      range: {observed: true, normal: {mean: "hypot(x, y)", sd: 2}}
      bearing: {observed: true, normal: {mean: "atan2(y, x)", sd: 0.01}}
    """
    readings, truth = simulate(source, 30, assets=60)
    particles, unscented = (Filter(model_of(s), 60) for s in (source, using(source, method="unscented")))
    for row in readings:
        particles.step(row)
        unscented.step(row)
    for name in ("x", "vy"):
        assert np.median(np.abs(particles.mean(name) - unscented.mean(name)) / unscented.sd(name)) < 0.25
        assert np.mean(np.abs(particles.mean(name) - truth[name][-1]) < 1.645 * particles.sd(name)) > 0.8


def test_two_peaks_stay_apart():
    source = """
    step: 1s
    variables:
      x: {initial: {normal: {mean: 0, sd: 5}}, normal: {mean: prev.x, sd: 0.02}}
      size: {equals: abs(x)}
      y: {observed: true, normal: {mean: size, sd: 0.5}}
    """
    found = run(using(source, particles=4000), np.random.default_rng(0).normal(4, 0.5, 60))
    assert found["x"][-1, 1] > 3 and found["size"][-1, 1] == pytest.approx(0.1, abs=0.015)


def test_an_unknown_constant_does_not_shrink_to_one_value():
    source = """
    step: 1s
    variables:
      c: {initial: {normal: {mean: 0, sd: 3}}, equals: prev.c}
      y: {observed: true, normal: {mean: c + 1e-9 * c ** 3, sd: 1}}
    """
    readings = np.random.default_rng(0).normal(2, 1, 20_000)
    mean, sd = run(source, readings)["c"][-1]
    assert sd == pytest.approx(20_000**-0.5, rel=0.3) and mean == pytest.approx(readings.mean(), abs=sd)


def test_a_constant_that_no_reading_bears_on_keeps_its_first_belief():
    source = """
    step: 1s
    variables:
      c: {initial: {normal: {mean: 5, sd: 1}}, equals: prev.c}
      x: {initial: 0, normal: {mean: sin(prev.x + 1e-9 * c), sd: 1}}
      y: {observed: true, normal: {mean: x, sd: 0.5}}
    """
    mean, sd = run(source, simulate(source, 10_000)[0][:, 0])["c"].T
    assert np.sqrt(np.mean((mean - 5) ** 2)) < 0.6 and np.median(sd) == pytest.approx(1, abs=0.15)


JUMPY = """
step: 1s
variables:
  x: {initial: {normal: {mean: 0, sd: 1000}}, normal: {mean: prev.x, sd: 0.1}}
  v: {initial: {normal: {mean: 0, sd: 100}}, normal: {mean: prev.v, sd: 0.1}}
  y: {observed: true, student_t: {mean: x + v, scale: 0.1, df: 4}}
  z: {observed: true, normal: {mean: v + v ** 3 / 1000, sd: 0.1}}
"""


def test_it_recovers_from_a_vague_start_from_wild_readings_and_from_real_jumps():
    readings = np.tile([37.0, 2.008], (40, 1))
    readings[8, 0], readings[9, 1] = 1e9, 1e30
    readings[15:, 0] += 10  # which a long tail alone would explain away for ever
    readings[30:, 1] = 57
    found = run(JUMPY, readings)
    assert np.argwhere(found["conflict"]).tolist() == [[8, 0], [9, 1], [30, 1], [31, 1]]
    for when, x, v in [(2, 35, 2), (9, 35, 2), (19, 45, 2), (31, 45, 2), (35, 17, 30)]:
        np.testing.assert_allclose([found["x"][when, 0], found["v"][when, 0]], [x, v], atol=0.2)
        assert 0.05 < found["x"][when, 1] < 0.25


def test_a_reading_that_no_particle_allows_costs_no_belief():
    source = """
    step: 1s
    variables:
      size: {initial: {lognormal: {median: 1, sigma: 1}}, normal: {mean: prev.size, sd: 0.001}}
      y: {observed: true, gamma: {shape: 50, scale: size / 50}}
    """
    found = run(source, [3] * 10 + [-1] * 5)
    assert found["conflict"].ravel().tolist() == [False] * 10 + [True] * 5
    np.testing.assert_allclose(found["size"][-1], found["size"][9], atol=0.01)


def test_draws_depend_on_the_seed_the_asset_and_the_slice_and_on_nothing_else():
    def last(order, source=WEAR, asset="a", others=()):
        watch = Watch(source, stale_after=10**15)
        for other in others:
            watch.send(0, other, y=1)
        return [watch.send(time, asset, y=np.sin(time)) for time in order][-1]["belief"]

    times = [0, 10, 20, 3000, 3010, 3020]
    assert last(times) == last([10, 0, 20, 3010, 3020, 3000], others=["b", "c"])
    assert last(times) != last(times, asset="b")
    assert last(times) != last(times, using(WEAR, seed=1))


def test_a_wide_factorial_model_falls_back_on_particles_and_finds_what_switched_on():
    powers = 100 + 37 * np.arange(24)
    load = {"states": ["off", "on"], "initial": "off", "mean_time_to": {"off": {"on": "1d"}, "on": {"off": "1h"}}}
    meter = {"observed": True, "normal": {"mean": " + ".join(f"{p} * a{i}" for i, p in enumerate(powers)), "sd": 3}}
    source = {"step": "1s", "variables": {f"a{index}": load for index in range(24)} | {"meter": meter}}
    found = run(source, [0] * 3 + [powers[7]] * 3 + [powers[7] + powers[20]] * 3)
    assert filters(source) == ["1,024 particles"]
    assert [index for index in range(24) if found[f"a{index}"][-1, 1] > 0.5] == [7, 20]


def on_a_line(prior, likelihood):
    x = np.linspace(-100, 200, 600_001)
    weights = prior.pdf(x) * likelihood(x)
    mean = np.average(x, weights=weights)
    return mean, np.average((x - mean) ** 2, weights=weights) ** 0.5, np.log(weights.sum() * (x[1] - x[0]))


@pytest.mark.parametrize(
    ("sensor", "likelihood"),
    [
        (
            "mixture: [{weight: 0.98, normal: {mean: x, sd: 2}},"
            " {weight: 0.02, student_t: {mean: 50, scale: 30, df: 2}}]",
            lambda x: 0.98 * stats.norm.pdf(60, x, 2) + 0.02 * stats.t.pdf(60, 2, 50, 30),
        ),
        ("student_t: {mean: x, scale: 0.02, df: 4}", lambda x: stats.t.pdf(60, 4, x, 0.02)),
        ("normal: {mean: x + 1e-9 * x ** 2, sd: 0.02}", lambda x: stats.norm.pdf(60, x, 0.02)),
    ],
)
def test_one_reading_agrees_with_integration(sensor, likelihood):
    fleet = Filter(model_of(f"variables: {{x: {{normal: {{mean: 50, sd: 10}}}}, y: {{observed: true, {sensor}}}}}"), 20)
    fleet.step(np.full((20, 1), 60))
    mean, sd, log_likelihood = on_a_line(stats.norm(50, 10), likelihood)
    assert np.median(np.abs(fleet.mean("x") - mean)) < 0.2 * sd
    assert np.median(fleet.sd("x")) == pytest.approx(sd, rel=0.25)
    assert np.median(fleet.log_likelihood()) == pytest.approx(log_likelihood, abs=0.3)


def test_a_vector_that_is_partly_read_keeps_its_correlation():
    source = """
    variables:
      pq: {components: [p, q], observed: true, normal: {mean: 0, cov: [[1, 0.95], [0.95, 1]]}}
      z: {observed: true, normal: {mean: sin(p), sd: 1}}
    publish: [p]
    """
    np.testing.assert_allclose(run(source, [[np.nan, 3, np.nan]])["p"][0], [2.85, 0.312], atol=0.03)


def test_a_switch_that_no_particle_has_reached_is_believed_the_third_time():
    source = """
    step: 1s
    variables:
      level: {initial: {normal: {mean: 0, sd: 1}}, normal: {mean: prev.level, sd: 0.01}}
      high: {observed: true, states: [0, 1], equals: level > 8}
    """
    found = run(source, [0, 1, 1, 1, 1])
    assert found["conflict"].ravel().tolist() == [False, True, True, False, False]
    assert 8 < found["level"][-1, 0] < 30 and np.isfinite(found["log_likelihood"]).all()


def test_a_sensor_may_have_another_family_in_the_first_slice():
    source = """
    step: 1s
    variables:
      x: {initial: {normal: {mean: 0, sd: 1}}, normal: {mean: prev.x, sd: 0}}
      y: {observed: true, initial: {student_t: {mean: 0, scale: 1, df: 3}}, normal: {mean: x, sd: 1}}
    """
    np.testing.assert_allclose(run(source, [5, 1])["x"][1], [0.5, 0.5**0.5], atol=0.08)
