import numpy as np
import pytest

from tests.inference.oracles import RandomLinear
from tests.inference.runs import coverage, run, simulate, using, worst


@pytest.mark.parametrize("seed", range(12))
def test_it_is_exact_on_linear_models(seed):
    system = RandomLinear(np.random.default_rng(seed))
    readings, slices = system.readings(6), [0, 1, 2, 30, 31, 33]
    exact, found = (run(s, readings, slices=slices) for s in (system.source, using(system.source, method="unscented")))
    for name in [*system.names[: system.size], "utilities", "log_likelihood"]:
        np.testing.assert_allclose(found[name], exact[name], rtol=1e-6, atol=1e-6)


def test_it_has_the_exact_moments_of_a_square():
    source = """
    step: 1s
    inference: {method: unscented}
    variables:
      x: {initial: {normal: {mean: 3, sd: 2}}, normal: {mean: prev.x ** 2, sd: 1}}
      gust: {normal: {mean: 1, sd: 0.5}}
      force: {normal: {mean: gust ** 2, sd: 0}}
      push: {initial: 0, equals: prev.push + force}
    """
    found = run(source, np.zeros((2, 0)))
    np.testing.assert_allclose(found["x"][1], [9 + 4, (4 * 9 * 4 + 2 * 16 + 1) ** 0.5])
    np.testing.assert_allclose(found["push"][1], [1.25, (1 + 2 / 16) ** 0.5])


PENDULUM = """
step: 100ms
inference: {method: unscented}
variables:
  turning: {initial: {normal: {mean: 0, sd: 0.2}}, normal: {mean: prev.turning - 3 * sin(prev.angle) * dt, sd: 0.1}}
  angle: {initial: {normal: {mean: 0.7, sd: 0.2}}, equals: prev.angle + turning * dt}
  offset: {observed: true, normal: {mean: sin(angle), sd: 0.1}}
  ticks: {observed: true, poisson: {rate: 50 + 10 * turning}}
"""


def test_it_is_close_to_many_particles_on_a_pendulum():
    readings = simulate(PENDULUM, 30)[0][:, 0]
    many = run(PENDULUM.replace("method: unscented", "particles: 50000"), readings)
    assert worst(run(PENDULUM, readings), many, ["angle", "turning"]) < 0.03


def test_ninety_percent_intervals_cover_about_ninety_percent():
    assert coverage(PENDULUM, "angle", assets=300) == pytest.approx(0.9, abs=0.02)


def test_a_sigma_point_outside_a_functions_domain_does_no_harm():
    source = """
    step: 1s
    inference: {method: unscented}
    variables:
      x: {initial: {normal: {mean: 1, sd: 1}}, normal: {mean: prev.x, sd: 0.1}}
      y: {observed: true, normal: {mean: log(x), sd: 0.1}}
    """
    assert run(source, [np.log(2)] * 10)["x"][-1, 0] == pytest.approx(2, abs=0.05)
