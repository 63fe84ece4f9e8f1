"""Keeping beliefs only at checkpoints changes no result, and bounds the work."""

import numpy as np
import pytest

from beliefd.monitor import pages, window
from beliefd.monitor.settings import MAX_LATENESS
from beliefd.monitor.window import beliefs_kept
from beliefd.readings.columns import Combine, Source
from beliefd.readings.times import SECOND
from tests.models import assert_agrees
from tests.monitor.test_ticks import PATIENT, chains
from tests.monitor.watch import Watch, instant

# It forgets nothing, so that a wrong belief in any slice shows in the last.
DRIFT = """
step: 1s
variables:
  rate: {input: true, default: 1}
  total: {initial: {equals: rate}, equals: prev.total + rate}
  bias: {initial: {normal: {mean: 0, sd: 3}}, equals: prev.bias}
  level: {initial: {normal: {mean: 0, sd: 3}}, normal: {mean: 0.9 * prev.level, sd: 0.3}}
  gauge: {observed: true, normal: {mean: level + bias, sd: 1}}
  spare: {observed: true, normal: {mean: level, sd: 2}}
"""
LATENESSES = [0, 1, 5, 16, 40]
SET_BACK, PATIENCE = 1_000_000, 10**8


def era(random, lateness, start, slices):
    """Messages in order, as (slice, time, source, readings): runs of slices, short gaps and long ones."""
    gaps = random.choice([1, 2, 3, lateness + 1, 300, 2000], slices, p=[0.8, 0.08, 0.06, 0.04, 0.01, 0.01])
    messages = []
    for number in (start + gaps.cumsum()).tolist():
        for offset in sorted(random.choice(400, random.integers(1, 4), replace=False).tolist()):
            name = str(random.choice(["rate", "gauge", "spare"]))
            value = 500.0 if random.random() < 0.05 else random.normal()
            messages.append((number, number + offset / 1000, int(random.integers(2)), {name: value}))
    return messages


def disordered(random, lateness, messages):
    """Some come twice, and none behind a message that is more than `lateness` slices newer."""
    repeated = messages + [message for message in messages if random.random() < 0.2]
    delays = random.integers(0, lateness + 1, len(repeated)) * (random.random(len(repeated)) < 0.6)
    arrivals = np.array([message[0] for message in repeated]) + delays + random.random(len(repeated))
    return [repeated[index] for index in arrivals.argsort()]


def final_beliefs(lateness, hold, eras, shuffled):
    """`eras` has each asset's messages, for one setting of the clocks after another."""
    random = np.random.default_rng(0)
    sources = Source("changes", hold=hold * SECOND), Source("samples")
    watch, reports = Watch(DRIFT, *sources, lateness=lateness, stale_after=PATIENCE * SECOND), []
    watch.now = SET_BACK
    for count, assets in enumerate(eras):
        if count:
            for _ in range(2):  # one that is dropped, and one that sets the clock back
                for asset, messages in assets.items():
                    watch.queue(messages[0][0] - lateness - 1, asset, spare=0)
                reports += watch.drain()
                watch.now += PATIENCE
        for asset, messages in assets.items():
            for _, time, source, readings in disordered(random, lateness, messages) if shuffled else messages:
                watch.queue(time, asset, source, **readings)
                reports += watch.drain() if random.random() < 0.1 else []
        reports += watch.drain()
    assert len(watch.dropped) == (len(eras) - 1) * len(eras[0])
    return {report["asset"]: {"time": report["time"]} | report["belief"] for report in reports if not report["stale"]}


@pytest.mark.parametrize("hold", [0, 4, 400])
@pytest.mark.parametrize("lateness", LATENESSES)
def test_any_order_of_delivery_gives_the_same_beliefs(lateness, hold, monkeypatch):
    random = np.random.default_rng([lateness, hold])
    eras = [
        {asset: era(random, lateness, -SET_BACK * count, slices + random.integers(20)) for asset in "abc"}
        for count, slices in enumerate([400, 2, 30, 300])
    ]
    in_order, shuffled = (final_beliefs(lateness, hold, eras, shuffled) for shuffled in (False, True))
    # Where a long gap is cut depends on which message is the first across it, and rounding depends on that.
    assert_agrees(shuffled, in_order, 1e-12)
    monkeypatch.setattr(window, "_spacing", lambda _: 1)  # every belief is kept
    assert [final_beliefs(lateness, hold, eras, shuffled) for shuffled in (False, True)] == [in_order, shuffled]


@pytest.mark.parametrize("lateness", LATENESSES)
def test_lateness_is_exact_wherever_the_checkpoints_lie(lateness):
    watch = Watch(DRIFT, Source("in", combine={"rate": Combine.SUM}), lateness=lateness, **PATIENT)
    for time in range(lateness):
        watch.send(time, rate=1)
    for count, time in enumerate(range(lateness, 200), 1):
        watch.send(time, rate=1)
        assert watch.send(time - lateness - 1, rate=2) is None
        assert watch.send(time - lateness, rate=2)["belief"]["total"]["mean"] == time + 1 + 2 * count


@pytest.mark.parametrize("lateness", LATENESSES)
def test_a_message_in_order_costs_one_row(lateness):
    watch = Watch(DRIFT, lateness=lateness, **PATIENT)
    for time in range(150):
        watch.queue(time, gauge=1)
        watch.queue(time, spare=1)
    assert watch.monitor.tick(watch._inbox.take(), instant(150)).updates["row"].tolist() == list(range(300))


def test_a_late_reading_does_not_cross_earlier_gaps_again():
    watch = Watch(chains(5), **PATIENT)
    for time in (0, 30, 60, 5000, 5001, 5002, 5003):
        watch.send(time, y=0)
    watch.send(5002, y=1)
    batch = watch.monitor._batch
    assert batch.gap[: batch.count].tolist() == [1, 1, 1]


def test_few_beliefs_are_kept():
    assert [beliefs_kept(lateness) for lateness in (0, 1, 16, 10_000)] == [3, 4, 6, 54]


def test_growing_keeps_what_was_there():
    kept = Watch(DRIFT).monitor._timeline.window
    pages.grow(kept, 400_001, "values", "holds")
    kept.values[:] = expected = np.random.default_rng(0).random(kept.values.shape)
    pages.grow(kept, 500_000, "values", "holds")
    assert np.array_equal(kept.values[:400_001], expected)
    assert not kept.values[400_001:].any()


def test_every_row_of_an_asset_can_be_named_in_a_byte():
    assert max(map(beliefs_kept, range(MAX_LATENESS + 1))) <= 127
