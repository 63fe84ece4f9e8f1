"""The life of advice, on a made-up clock."""

import random

import numpy as np
import pytest

from beliefd.readings.columns import Source
from tests.models import assert_agrees
from tests.monitor.watch import Watch

# `chance` is the probability of a fault, so acting gains 100 × (chance - 0.5).
DIAL = """
step: 10s
variables:
  chance: {input: true}
  fault: {states: [no, yes], table: [1 - chance, chance]}
decisions:
  action: {options: [wait, inspect, stop]}
utilities:
  cost: {given: [action, fault], table: {wait: {no: 0, yes: -100}, inspect: {else: -50}, stop: {else: -70}}}
"""
GEARBOX = """
step: 10s
variables:
  health:
    states: [ok, worn]
    initial: [0.9, 0.1]
    given: prev.health
    table: {ok: [0.99, 0.01], worn: worn}
  noise: {observed: true, given: health, normal: {ok: {mean: 0, sd: 1}, worn: {mean: 1, sd: 1}}}
  result:
    states: [none, clean, dirty]
    given: [oil_test, health]
    table: {skip: {else: none}, test: {ok: [0, 0.9, 0.1], worn: [0, 0.2, 0.8]}}
decisions:
  oil_test: {options: [skip, test]}
  work: {options: [leave, repair], knows: result, resets: {repair: health}}
utilities:
  fee: {given: oil_test, table: {skip: 0, test: -10}}
  damage: {given: [work, health], table: {leave: {ok: 0, worn: -500}, repair: {else: -200}}}
"""
HEATED = """
step: 10s
variables:
  heat: {initial: 0, given: prev.action, equals: {wait: prev.heat, boost: prev.heat + 1}}
  gauge: {observed: true, normal: {mean: 0, sd: 1}}
decisions: {action: {options: [wait, boost]}}
utilities: {gain: {equals: "heat if action == 'boost' else 0"}}
"""


def dial(keys=""):
    return DIAL.replace("stop]}", f"stop], {keys}}}")


def advised(watch, chances, start=0):
    """The advice after each, a slice apart."""
    reports = [watch.send(start + 10 * number, chance=chance) for number, chance in enumerate(chances)]
    return [report["decisions"]["action"]["advice"] for report in reports]


def worn(report):
    return report["belief"]["health"]["worn"]


def test_advice_changes_only_for_a_gain_above_the_margin_while_the_best_option_follows_the_belief():
    watch = Watch(dial("margin: 10"))
    assert advised(watch, [0.4, 0.59, 0.61, 0.41, 0.39]) == ["wait", "wait", "inspect", "inspect", "wait"]
    assert [advice["best"] for advice in watch.advice] == ["wait", "inspect", "wait"]
    assert_agrees(watch.send(50, chance=0.59)["decisions"]["action"], {"best": "inspect", "advice": "wait"})


@pytest.mark.parametrize("utility", ["{}", "{} / 1000", "{} + 1e6"])
def test_the_default_margin_stops_a_flap_whatever_the_units_of_the_utilities(utility):
    source = DIAL
    for cost in ("0", "-100", "-50", "-70"):
        source = source.replace(f": {cost}", f": {utility.format(cost)}")
    watch = Watch(source)
    advised(watch, [0.49, 0.51] * 10 + [0.6] + [0.49, 0.51] * 10)
    assert [advice["best"] for advice in watch.advice] == ["wait", "inspect"]


def test_the_default_margin_lets_a_sure_belief_act_however_little_that_gains():
    watch = Watch(DIAL.replace("-50", "-99").replace("-70", "-1e6"))
    assert advised(watch, [0, 1]) == ["wait", "inspect"]


def test_an_option_that_was_done_is_not_advised_while_it_is_pending():
    watch = Watch(dial("pending: {inspect: 1m}"))
    assert advised(watch, [0.6, 0.6]) == ["inspect", "inspect"]
    assert_agrees(watch.send(10, action="inspect")["decisions"]["action"], {"best": "inspect", "advice": "wait"})
    assert "while inspect is pending" in watch.why()["summary"]
    assert advised(watch, [0.6, 0.9, 0.6, 0.6, 0.6, 0.6], start=20) == ["wait", "stop", *["wait"] * 3, "inspect"]


def test_a_late_report_does_not_shorten_what_is_pending_and_a_correction_ends_it():
    watch = Watch(dial("pending: {inspect: 1m}"))
    watch.send(100, chance=0.6, action="inspect")
    watch.send(50, action="inspect")
    assert advised(watch, [0.6], start=110) == ["wait"]
    assert watch.send(100, action="stop")["decisions"]["action"]["advice"] == "inspect"


def test_pending_goes_by_the_clock_in_a_static_network():
    watch = Watch(dial("pending: {inspect: 30s}").replace("step: 10s", ""))
    watch.send(0, chance=0.6, action="inspect")
    assert advised(watch, [0.6] * 3, start=10) == ["wait", "wait", "inspect"]


@pytest.mark.parametrize("method", ["kalman", "unscented", "particles"])
@pytest.mark.parametrize("gap", [1, 2, 3, 500])
def test_an_action_acts_on_the_next_slice_only(method, gap):
    watch = Watch(HEATED + f"inference: {{method: {method}, particles: 32}}")
    assert watch.send(0, gauge=0, action="boost")["belief"]["heat"]["mean"] == 0
    assert watch.send(10 * gap, gauge=0)["belief"]["heat"]["mean"] == pytest.approx(1)
    assert watch.send(10 * gap + 10, gauge=0)["belief"]["heat"]["mean"] == pytest.approx(1)


def test_to_report_doing_nothing_undoes_no_action():
    watch = Watch(HEATED)
    watch.send(0, action="boost")
    watch.send(1, action="wait", gauge=0)
    assert watch.send(10, gauge=0)["belief"]["heat"]["mean"] == 1


def test_to_report_a_repair_brings_no_advice_to_repair_again():
    watch = Watch(GEARBOX)
    for message in ({"health": "worn"}, {"oil_test": "skip"}, {"work": "repair"}):
        watch.send(0, **message)
    assert "takes effect" in watch.why()["summary"]
    watch.send(10, noise=-2)
    assert [(advice["decision"], advice["best"]) for advice in watch.advice[1:]] == [
        ("work", "repair"),
        ("oil_test", "skip"),
    ]
    assert not watch.monitor.latest(np.array([0])).updates["acts_later"]


def test_advice_is_not_assumed_to_be_followed():
    watch = Watch(HEATED.replace("initial: 0", "initial: 5"))
    reports = [watch.send(10 * number, gauge=0) for number in range(3)]
    assert [(r["decisions"]["action"]["advice"], r["belief"]["heat"]["mean"]) for r in reports] == [("boost", 5)] * 3


def test_a_sequence_moves_on_as_its_decisions_are_taken_and_then_reopens():
    watch = Watch(GEARBOX)
    before = worn(watch.send(0, noise=2))
    assert list(watch.send(0, oil_test="test")["decisions"]) == ["work"]
    report = watch.send(0, result="dirty")
    after = 0.8 * before / (0.8 * before + 0.1 * (1 - before))
    assert worn(report) == pytest.approx(after) and "result" not in report["belief"]
    expected = {"best": "repair", "expected_utility": {"leave": -10 - 500 * after, "repair": -210.0}}
    assert_agrees(report["decisions"]["work"], expected)
    assert list(watch.send(10, work="repair")["decisions"]) == ["oil_test"]
    assert worn(watch.send(20, noise=0.5)) == pytest.approx(0.1)
    steps = [(advice["decision"], advice["best"]) for advice in watch.advice]
    assert steps[:3] == [("oil_test", "test"), ("work", "leave"), ("work", "repair")]


def test_a_result_may_come_long_after_its_test_but_not_without_one():
    watch = Watch(GEARBOX)
    assert watch.send(0, result="dirty")["conflict"] == ["result"]
    watch.send(0, oil_test="test", asset="b")
    report = watch.send(100, result="dirty", asset="b")
    before = 1 - 0.9 * 0.99**10
    assert "conflict" not in report and worn(report) == pytest.approx(0.8 * before / (0.1 + 0.7 * before))


def test_to_skip_the_test_so_as_to_repair_is_new_advice():
    watch = Watch(GEARBOX)
    watch.send(0, noise=-3)
    watch.send(10, health="worn")
    assert [(advice["best"], advice["then"]["repair"]) for advice in watch.advice] == [("skip", 0), ("skip", 1)]
    assert (
        watch.why()["summary"]
        == "The advice on oil_test is skip, and then repair, because health was found to be worn."
    )


def test_a_finding_is_believed_at_once_even_against_the_model():
    watch = Watch(GEARBOX.replace("[0.9, 0.1]", "ok"))
    reports = [watch.send(0, health="worn"), watch.send(10, health="ok"), watch.send(20, noise=0.5)]
    assert [worn(report) for report in reports] == pytest.approx([1, 0, 0.01])
    assert not any("conflict" in report for report in reports)


def test_a_finding_may_say_that_a_repair_did_not_work():
    watch = Watch(GEARBOX.replace("[0.9, 0.1]", "ok").replace("[skip, test]}", "[skip, test], delays: 1m}"))
    report = watch.send(0, health="worn", work="repair")
    assert report["decisions"]["oil_test"]["cost_of_delay"]["1m"] == pytest.approx(-200 + 500 * (1 - 0.99**5))
    assert worn(watch.send(10, health="worn")) == 1


def test_a_finding_in_a_static_network_holds_until_it_is_replaced():
    watch = Watch(DIAL.replace("step: 10s", ""))
    sent = [{"chance": 0.1}, {"fault": "yes"}, {"chance": 0.2}, {"fault": "no"}, {"chance": 0.9}]
    reports = [watch.send(time, **message) for time, message in enumerate(sent)]
    assert [report["belief"]["fault"]["yes"] for report in reports] == pytest.approx([0.1, 1, 1, 0, 0])


def test_a_statement_is_no_sign_of_life_and_a_retained_one_is_not_taken():
    watch = Watch(GEARBOX)
    watch.send(0, noise=0)
    assert watch.send(retained=True, health="worn") is None
    assert watch.wait_until(200)[0]["stale"]
    report = watch.send(200, oil_test="test")
    assert report["stale"] and worn(report) < 0.5


def test_a_cached_action_that_is_sent_again_is_done_once():
    watch = Watch(HEATED, Source("in", ignore_repeats=True))
    reports = [watch.send(10 * number, gauge=number, action="boost") for number in range(4)]
    assert reports[-1]["belief"]["heat"]["mean"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_statements_that_come_late_or_twice_or_all_at_once_give_the_same_report(seed):
    pick = random.Random(seed)
    choices = {"oil_test": ["skip", "test"], "work": ["leave", "repair"], "result": ["clean"], "health": ["ok", "worn"]}
    messages = [(10 * number, {"noise": pick.gauss(0, 1)}) for number in range(15)]
    for name, states in choices.items():
        messages += [(10 * number, {name: pick.choice(states)}) for number in pick.sample(range(15), 3)]
    in_order, shuffled = Watch(GEARBOX), Watch(GEARBOX)
    expected = [in_order.send(time, **message) for time, message in sorted(messages, key=lambda pair: pair[0])][-1]
    shuffled.now = 150
    for time, message in pick.sample(messages * 2, 2 * len(messages)):
        shuffled.queue(time, **message)
    found = shuffled.drain()[-1]
    for report in (expected, found):
        next(iter(report["decisions"].values())).pop("advice")  # which depends on the way there
    assert found == expected


def test_the_advised_setting_moves_in_steps_and_the_one_reported_holds():
    watch = Watch("""
    step: 10s
    variables:
      wanted: {input: true}
      total: {initial: 0, equals: prev.total + prev.valve}
    decisions: {valve: {range: [0, 100]}}
    utilities: {miss: {equals: -(valve - wanted) ** 2}}
    """)
    reports = [watch.send(10 * number, wanted=wanted) for number, wanted in enumerate([50, 50.9, 51.1, 200])]
    assert [report["decisions"]["valve"]["best"] for report in reports] == pytest.approx([50, 50.9, 51.1, 100])
    assert [advice["best"] for advice in watch.advice] == pytest.approx([50, 51.1, 100])
    assert watch.send(30, valve=80)["decisions"]["valve"]["expected_utility"] == {"best": -(100**2), "held": -(120**2)}
    assert watch.send(60, wanted=0)["belief"]["total"]["mean"] == 240
    assert watch.why()["summary"].startswith("The best valve is 0")
    assert watch.send(60, valve=100.5)["decisions"]["valve"]["expected_utility"]["held"] == -(100.5**2)


def test_no_setting_is_advised_while_its_utility_is_undefined():
    watch = Watch("""
    variables: {gauge: {observed: true, normal: {mean: 0, sd: 1}}}
    decisions: {valve: {range: [0, 100]}}
    utilities: {miss: {equals: -(valve - sqrt(gauge)) ** 2}}
    """)
    for time, gauge in enumerate([-1, 4, -1]):
        watch.send(time, gauge=gauge)
    assert [advice["best"] for advice in watch.advice] == [None, pytest.approx(2)]
