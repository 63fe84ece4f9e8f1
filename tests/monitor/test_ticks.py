"""Order, splitting and gaps change nothing."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefd import Filter
from beliefd.readings.columns import Combine, Source
from beliefd.readings.times import SECOND
from tests.inference.oracles import RandomDiscrete, RandomLinear
from tests.models import assert_agrees, model_of
from tests.monitor.watch import Watch, stamp

networks = st.builds(
    lambda kind, seed: kind(np.random.default_rng(seed)),
    st.sampled_from([RandomDiscrete, RandomLinear]),
    st.integers(0, 2**32),
)
PATIENT = {"stale_after": 10**15}


def fields(network, row):
    names = network.reading_names
    return {name: value for name, value in zip(names, row.tolist(), strict=True) if not math.isnan(value)}


def assert_same_as(report, fleet):
    for name, belief in report["belief"].items():
        expected = [fleet.mean(name)[0], fleet.sd(name)[0]] if "sd" in belief else fleet.marginal(name)[0]
        np.testing.assert_allclose(list(belief.values()), expected, rtol=1e-8, atol=1e-8)
    assert report["log_likelihood"] == pytest.approx(fleet.log_likelihood()[0], rel=1e-8, abs=1e-8)


@settings(max_examples=30)
@given(networks, st.booleans())
def test_the_split_into_ticks_changes_no_bit_of_any_report(network, elaborate):
    random = network.random
    source = Source("in", 3 * SECOND, combine={"u": Combine.MEAN}) if elaborate else Source("in")
    rows, messages = [fields(network, row) for row in network.readings(12)], []
    for count in range(400):
        time = count // 12 + random.choice([0, 0, 0, 0, -3, -20]) + 900 * (count > 200)
        outlier = {"v": 1e5} if random.random() < 0.1 else {}
        messages.append((int(time) + 100, f"a{random.integers(40)}", rows[random.integers(12)] | outlier))
    runs = []
    for chance_of_tick in (1, 0.1, 0):
        watch, reports = Watch(network.source, source, **PATIENT), []
        for time, asset, readings in messages:
            watch.queue(time, asset, **readings)
            reports += watch.drain() if random.random() < chance_of_tick else []
        runs.append((reports + watch.drain(), watch.advice, watch.dropped))
    assert len(runs[0][0]) > 300
    assert runs[0] == runs[1] == runs[2]


@settings(max_examples=30)
@given(networks)
def test_fields_split_shuffled_and_repeated_give_the_belief_of_whole_slices_in_order(network):
    readings = network.readings(60)
    readings[0, -1] = readings[-1, -1] = 0.5
    readings[20:45] = np.nan
    messages = [
        (time, {name: value}) for time, row in enumerate(readings) for name, value in fields(network, row).items()
    ]
    watch, fleet = Watch(network.source, **PATIENT), Filter(model_of(network.source))
    for time, field in sorted(messages * 2, key=lambda message: message[0] + network.random.uniform(0, 16)):
        watch.queue(time, **field)
    for row in readings:
        fleet.step([row])
    assert_same_as(watch.drain()[-1], fleet)
    assert watch.dropped == []


@settings(max_examples=30)
@given(networks, st.sampled_from([2, 9, 10, 37, 700, 3000]))
def test_a_gap_is_the_same_as_silent_slices(network, gap):
    source = network.source
    if (
        isinstance(network, RandomLinear)
        and max(abs(np.linalg.eigvals(np.linalg.solve(np.eye(len(network.now)) - network.now, network.past)))) > 1
    ):
        gap = min(gap, 10)
    before, after = network.readings(2)
    watch, fleet = Watch(source, **PATIENT), Filter(model_of(source))
    for asset in range(8):
        watch.queue(0, f"a{asset}", **fields(network, before))
    for asset in range(8):
        watch.queue(gap, f"a{asset}", **fields(network, after))
    for row in [before, *[before * np.nan] * (gap - 1), after]:
        fleet.step([row])
    assert_same_as(watch.drain()[-1], fleet)


def chains(count):
    chain = {"states": ["a", "b", "c"], "initial": "a", "mean_time_to": {"a": {"b": "5h"}, "b": {"c": "9h"}}}
    normal = {"a": {"mean": 0, "sd": 1}, "else": {"mean": 1, "sd": 1}}
    variables = {f"c{index}": chain for index in range(count)}
    # Never read, but it keeps the chains from being filtered apart.
    tie = {"observed": True, "normal": {"mean": " + ".join(f"({name} == 'a')" for name in variables), "sd": 1}}
    return {
        "step": "1s",
        "variables": variables | {"tie": tie, "y": {"observed": True, "given": "c0", "normal": normal}},
    }


def test_a_long_gap_in_a_model_too_wide_for_powers_does_not_stall_other_assets():
    wide, narrow = Watch(chains(5), **PATIENT), Watch(chains(1), **PATIENT)
    for watch in (wide, narrow):
        watch.send(0, "away", y=0)
        watch.queue(50_000, "away", y=1)
        watch.queue(50_000, "prompt", y=1)
        watch.queue(50_001, "away", y=1)
    assert [report["asset"] for report in wide.tick()] == ["prompt"]
    caught_up = wide.drain()
    assert [report["time"] for report in caught_up] == [stamp(50_000), stamp(50_001)]
    assert_agrees(caught_up[-1]["belief"], narrow.tick()[-1]["belief"])


def test_decades_of_silence_cost_one_tick():
    watch = Watch(chains(2), **PATIENT)
    watch.send(-8e8, y=0)
    watch.queue(0, y=0)
    assert watch.tick()[0]["belief"]["c0"]["c"] == pytest.approx(1)


def test_an_unstable_model_starts_again_after_a_gap_that_overflows_it():
    source = """
    step: 1s
    variables:
      x: {initial: {normal: {mean: 1, sd: 10}}, normal: {mean: 1.01 * prev.x, sd: 1}}
      y: {observed: true, normal: {mean: x, sd: 0.1}}
    """
    watch = Watch(source, **PATIENT)
    for time in (0, 5000, 3_000_000):
        assert_agrees(watch.send(time, y=5)["belief"], {"x": {"mean": 5.0, "sd": 0.1}}, 1e-3)


def test_assets_with_long_gaps_take_turns():
    watch = Watch(chains(5), **PATIENT)
    for asset in ("month", "hour"):
        watch.send(0, asset, y=0)
    watch.queue(2_600_000, "month", y=1)
    watch.queue(3600, "hour", y=1)
    assert [report["asset"] for _ in range(20) for report in watch.tick()] == ["hour"]
