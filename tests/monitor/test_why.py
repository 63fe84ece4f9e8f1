import numpy as np
import pytest

from beliefd import Filter
from beliefd.model.load import SHIPPED
from beliefd.readings.columns import Source
from beliefd.readings.times import SECOND
from tests.models import model_of
from tests.monitor.watch import Watch, instant

SENSORS = ["sharp", "twin", "vague", "unrelated"]
MOTOR = """
step: 10s
constants: {rise: 4}
variables:
  load: {input: true}
  health: {states: [ok, worn], initial: [0.99, 0.01], given: prev.health, table: {ok: [0.999, 0.001], worn: worn}}
  sharp:
    observed: true
    unit: mm/s
    given: health
    normal: {ok: {mean: load, sd: 1}, worn: {mean: load + rise, sd: 1}}
  twin: {observed: true, given: health, normal: {ok: {mean: 0, sd: 1}, worn: {mean: 3.5, sd: 1}}}
  vague: {observed: true, given: health, normal: {ok: {mean: 0, sd: 1}, worn: {mean: 1, sd: 1}}}
  unrelated: {observed: true, normal: {mean: 0, sd: 1}}
decisions: {action: {options: [run_on, repair]}}
utilities: {cost: {given: [action, health], table: {run_on: {ok: 0, worn: -1000}, repair: {else: -300}}}}
"""
SHOWING = {"sharp": 3.5, "twin": 2.5, "vague": -1, "unrelated": 2}


def ranked(why, side):
    return [entry["variable"] for entry in why[side]]


def test_the_value_of_revealing_a_reading_is_the_gain_in_the_choice_made_with_it():
    def utilities(*shown):
        fleet = Filter(model_of(MOTOR))
        fleet.step([[0, *(SHOWING[name] if name in shown else np.nan for name in SENSORS)]])
        return fleet.expected_utility("action")[0]

    watch, whole = Watch(MOTOR), utilities(*SENSORS)
    watch.send(0, **SHOWING)
    why = watch.why()
    assert (ranked(why, "for"), ranked(why, "against")) == (["sharp", "twin"], ["vague"])
    for entry in why["for"] + why["against"]:
        name = entry["variable"]
        pairs = [(whole, utilities(*set(SENSORS) - {name})), (utilities(name), utilities())]
        gains = [whole[shown.argmax()] - whole[hidden.argmax()] for shown, hidden in pairs]
        assert entry["value_of_revealing"] == pytest.approx(max(gains))
        assert entry["weight"] == pytest.approx(np.mean([np.diff(shown - hidden) for shown, hidden in pairs]))
    assert why["summary"] == (
        "The advice on action is repair, because sharp reads 3.5 mm/s and twin reads 2.5,"
        " which points to health = worn (93%), although vague reads -1."
    )


@pytest.mark.parametrize("settings", [{}, {"lateness": 0}, {"listed": ("a",), "constants": {"rise": np.array([5.0])}}])
def test_it_still_names_the_readings_when_the_belief_has_long_been_sure(settings):
    watch = Watch(MOTOR, **settings)
    watch.send(0, load=100)
    for number in range(1, 100):
        watch.send(10 * number, sharp=100 + 5 * (number > 30), unrelated=1)
    assert (ranked(watch.why(), "for"), watch.why()["against"]) == (["sharp"], [])


def test_a_reading_that_was_left_out_is_no_reason():
    watch = Watch(MOTOR)
    watch.send(0, sharp=4)
    assert watch.send(10, sharp=-1e6, twin=1e6)["conflict"] == ["sharp", "twin"]
    assert [(entry["variable"], entry["reading"]) for entry in watch.why()["for"]] == [("sharp", 4)]


def test_the_sentence_shows_earlier_readings_that_may_be_what_weighs():
    watch = Watch(MOTOR)
    for number, sharp in enumerate([6, 6, -0.1]):
        watch.send(10 * number, sharp=sharp)
    assert "sharp reads -0.1 mm/s (lately -0.1 to 6), which points to health = worn" in watch.why()["summary"]


def test_of_an_assets_advice_in_one_tick_only_the_last_is_explained():
    watch = Watch(MOTOR)
    for time, asset, sharp in [(0, "a", 9), (0, "b", 0), (0, "c", 9), (10, "a", -15), (20, "a", 0)]:
        watch.queue(time, asset, sharp=sharp)
    assert watch.monitor.to_explain(watch.monitor.tick(watch._inbox.take(), instant(20))) == {2, 3}


def test_asking_changes_no_belief():
    asked, plain = (Watch(MOTOR, Source("in", hold=30 * SECOND)) for _ in range(2))
    for number in (0, 1, 2, 9, 5, 40, 41, 30, 90):
        assert asked.send(10 * number, vague=number % 3) == plain.send(10 * number, vague=number % 3)
        assert asked.why()["summary"]


def test_stale_advice_says_that_it_is_a_forecast():
    watch = Watch(MOTOR)
    watch.send(0, **SHOWING)
    watch.wait_until(500)
    assert "no readings come" in watch.why()["summary"]


@pytest.mark.parametrize("method", ["auto", "particles"])
def test_a_falling_tank_pressure_is_what_speaks_for_a_leak(method):
    watch = Watch((SHIPPED / "propulsion.yaml").read_text() + f"inference: {{method: {method}}}")
    for second in range(60):
        shortfall = 20 * (1 - 0.98 ** max(0, second - 30))
        report = watch.send(second, helium_pressure=-shortfall, tank_pressure=17 - 0.03 * shortfall)
    assert report["decisions"]["action"]["advice"] == "isolate"
    assert ranked(watch.why(), "for")[0] == "tank_pressure" and "helium_line = leaking" in watch.why()["summary"]
