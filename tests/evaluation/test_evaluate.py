import json

import numpy as np
import pytest
from scipy import stats

from beliefd.decision.planning import q_learning
from beliefd.evaluation.evaluate import evaluate
from tests.models import ROOT, model_of

SENSOR = "y: {observed: true, given: [health], normal: {ok: {mean: 0, sd: 1}, bad: {mean: 2, sd: 1}}}"
SURE_SENSOR = "y: {observed: true, states: [ok, bad], given: [health], table: {ok: ok, bad: bad}}"
STATIC = f"""
variables:
  health: {{states: [ok, bad], table: [0.8, 0.2]}}
  {SENSOR}
decisions:
  action: {{options: [leave, fix], margin: 0}}
utilities:
  cost: {{given: [action, health], table: {{leave: {{ok: 0, bad: -10}}, fix: {{else: -3}}}}}}
"""
WEARING = "step: message" + STATIC.replace(
    "table: [0.8, 0.2]", "initial: ok, given: [prev.health], table: {ok: [0.9, 0.1], bad: bad}"
)
RENEWING = WEARING + "  waste: {per: 1, given: [health], table: {ok: 0, bad: -5}}"
RECURRING = WEARING.replace("margin: 0", "margin: 0, discount: 0.99, resets: {fix: [health]}")


def assert_near(estimate, expected):
    """Within about four standard errors, which are small."""
    assert abs(estimate.value - expected) <= estimate.high - estimate.low <= 0.08 * abs(expected)


def test_each_slice_is_scored_as_a_decision_of_its_own():
    costs = evaluate(model_of(STATIC), assets=256, slices=200)
    level = 1 + np.log(3 / 7 * 0.8 / 0.2) / 2  # where the chance of a fault is 0.3
    best = 0.8 * 3 * stats.norm.sf(level) + 0.2 * (3 + 7 * stats.norm.cdf(level - 2))
    for policy, expected in {"nothing": 2, "threshold": best, "advice": best, "perfect": 0.6}.items():
        assert_near(costs.per_slice(policy), expected)
    assert float(costs.rule.removeprefix("fix when y > ")) == pytest.approx(level, abs=0.2)


def test_the_intervals_cover_the_truth_as_often_as_they_say():
    model, truth = model_of(WEARING), 10 * (1 - 0.9 ** np.arange(20)).mean()
    estimates = [evaluate(model, 128, 20, seed).per_slice("nothing") for seed in range(100)]
    assert 89 <= sum(low < truth < high for _, low, high in estimates) <= 99


def test_a_renewal_costs_its_action_over_the_length_of_its_run():
    """A run has a first slice, and then ten on average until the fault is seen."""
    costs = evaluate(model_of(RENEWING.replace(SENSOR, SURE_SENSOR)), assets=4096, slices=150)
    for policy in ("threshold", "advice", "perfect"):
        assert_near(costs.per_slice(policy), 3 / 11)
    assert_near(costs.per_slice("nothing"), (5 * 140 + 10) / 150)
    assert costs.rule == "fix when y is bad"
    assert costs.gap_closed() is None


def test_choices_that_are_acted_out_cost_what_a_plain_simulation_says():
    costs = evaluate(model_of(RECURRING), assets=256, slices=400)
    level, random = float(costs.rule.removeprefix("fix when y > ")), np.random.default_rng(0)
    is_bad, paid = np.zeros(4000, bool), []
    for _ in range(400):
        fixes = random.normal(2.0 * is_bad) > level
        paid.append(np.where(fixes, 3, 10 * is_bad).mean())
        is_bad = (is_bad | (random.random(4000) < 0.1)) & ~fixes
    assert_near(costs.per_slice("threshold"), np.mean(paid))
    assert_near(costs.per_slice("nothing"), 10 * 390 / 400)
    assert_near(costs.per_slice("perfect"), 3 / 11)
    assert costs.saving().low > 0


@pytest.mark.parametrize(("planner", "wins"), [("q_learning", False), ("pegasus", True)])
def test_policy_search_mends_a_start_that_is_too_coarse_to_beat_a_threshold(monkeypatch, planner, wins):
    monkeypatch.setattr(q_learning, "_CELLS", 6)
    source = """
    step: 1d
    variables:
      wear: {initial: {normal: {mean: 0, sd: 0.3}}, normal: {mean: prev.wear + 0.1, sd: 0.2}}
      gauge: {observed: true, normal: {mean: wear, sd: 1}}
    decisions:
      action: {options: [run_on, replace], discount: 0.98, planner: PLANNER, resets: {replace: [wear]}}
    utilities:
      cost: {given: [action], table: {run_on: -wear ** 2, replace: -60}}
    """
    costs = evaluate(model_of(source.replace("PLANNER", planner)), assets=128, slices=400)
    assert (costs.saving().low > 0) == wins


def test_a_threshold_may_set_a_number_to_less_than_its_limit():
    source = """
    step: message
    variables:
      x: {initial: 0, normal: {mean: 0.9 * prev.x + prev.u, sd: 0.3}}
      y: {observed: true, normal: {mean: x, sd: 0.5}}
    decisions: {u: {range: [-5, 5], default: 0, discount: 0.95}}
    utilities: {cost: {equals: -(x - 2) ** 2}}
    """
    costs = evaluate(model_of(source), assets=64, slices=400)
    assert_near(costs.per_slice("perfect"), 0.3**2 + 4 / 400)
    assert costs.per_slice("advice").value < costs.per_slice("threshold").value < costs.per_slice("nothing").value / 5


@pytest.mark.parametrize("source", [STATIC, RENEWING, RECURRING], ids=["static", "renewing", "recurring"])
@pytest.mark.parametrize("sensor", [SENSOR, SURE_SENSOR, ""], ids=["number", "states", "none"])
def test_the_smallest_fleet_gives_a_result(beliefd, tmp_path, source, sensor):
    (tmp_path / "odd.yaml").write_text(source.replace(SENSOR, sensor))
    figures = json.loads(beliefd("evaluate", "odd.yaml", "--assets", 2, "--slices", 1, "--json"))
    assert figures["cost"]["perfect"]["value"] <= figures["cost"]["advice"]["value"]


@pytest.mark.parametrize(("slices", "is_short"), [(20, True), (200, False)])
def test_runs_that_are_short_beside_the_discount_say_so(beliefd, tmp_path, slices, is_short):
    (tmp_path / "short.yaml").write_text(RECURRING)
    assert ("far shorter" in beliefd("evaluate", "short.yaml", "--assets", 8, "--slices", slices)) == is_short


@pytest.mark.parametrize("name", ["compressor", "heater", "maintenance", "wildcatter"])
def test_a_shipped_model_is_evaluated(beliefd, name):
    assert "beliefd's advice" in beliefd("evaluate", ROOT / "models" / f"{name}.yaml", "--assets", 16, "--slices", 50)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (STATIC.split("decisions")[0], "nothing to evaluate"),
        (STATIC.replace("-10", "log(y)"), "a utility is not a number"),
    ],
)
def test_what_cannot_be_scored_is_refused(beliefd, tmp_path, source, message):
    (tmp_path / "odd.yaml").write_text(source)
    assert message in beliefd("evaluate", "odd.yaml", status=2)
