import numpy as np
import pytest

from beliefd import Filter
from beliefd.inference.stretches import Stretches
from tests.inference.oracles import RandomSwitching
from tests.inference.runs import run, simulate
from tests.models import model_of

FORGETS = """
step: 1s
variables:
  load: {input: true}
  mode: {states: [a, b], initial: a, mean_time_to: {a: {b: 1m}, b: {a: 1m}}}
  x: {initial: {normal: {mean: 0, sd: 1}}, normal: {mean: 0.9 * prev.x + load, sd: 1}}
  y: {observed: true, normal: {mean: x, sd: 1}}
  z: {observed: true, normal: {mean: 2 * (mode == 'b'), sd: 1}}
"""
REMEMBERS = FORGETS.replace("0.9 * prev.x + load, sd: 1", "prev.x, sd: 0")


@pytest.mark.parametrize(
    ("source", "is_used"),
    [(FORGETS, True), (RandomSwitching(np.random.default_rng(0)).source, True), (REMEMBERS, False)],
)
def test_a_long_replay_gives_what_a_step_at_a_time_gives(source, is_used, monkeypatch):
    done, in_lanes = [], Stretches._in_lanes
    monkeypatch.setattr(Stretches, "_in_lanes", lambda *arguments: done.append(in_lanes(*arguments)) or done[-1])
    random, model = np.random.default_rng(0), model_of(source)
    readings = simulate(source, 20_000)[0][:, 0].copy()
    readings[:, 0] += random.normal(0, 0.1, 20_000)
    readings[random.random(readings.shape) < 0.2] = np.nan
    readings[random.integers(20_000, size=20), -1] = 1e6
    slices = np.flatnonzero(random.random(20_000) > 0.01)
    found, fleet, expected = run(source, readings[slices], slices=slices), Filter(model), []
    readings[np.setdiff1d(np.arange(slices[0], 20_000), slices)] = np.nan
    name = "x" if "x" in model.variables else "x0"
    for row in readings[slices[0] :]:
        fleet.step(row[None])
        expected.append([*fleet.mean(name), *fleet.sd(name), *fleet.marginal("mode")[0], *fleet.conflict()[0]])
    figures = np.hstack([found[name], found["mode"], found["conflict"]])
    np.testing.assert_allclose(figures, np.array(expected)[slices - slices[0]], atol=1e-11)
    assert (sum(done) > 19_000) == is_used
