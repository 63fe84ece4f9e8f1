"""History through a monitor, with one update for each asset and slice that has a row."""

from collections.abc import Iterator

import numpy as np

from beliefd.monitor.monitor import MAX_UPDATES, Monitor, Outcome
from beliefd.readings.columns import Readings
from beliefd.readings.times import NO_TIME

_ROWS_AT_ONCE = 16 * MAX_UPDATES


def replay(monitor: Monitor, history: Readings, with_readings: bool = False) -> Iterator[Outcome]:
    """`history` is in the order of its time, or of its index. The outcomes own their arrays.

    `with_readings` adds each slice's readings to the figures, as further columns.
    """
    held: list[Outcome] = []
    for start in range(0, len(history), _ROWS_AT_ONCE):
        outcome = joined([*held, *_ticks(monitor, history[start : start + _ROWS_AT_ONCE], with_readings)])
        updates = outcome.updates
        order = np.argsort(updates["asset"], kind="stable")
        assets, slices = updates["asset"][order], updates["slice"][order]
        newest, superseded = np.ones(len(updates), bool), np.zeros(len(updates), bool)
        newest[order[:-1]] = assets[:-1] != assets[1:]
        superseded[order[:-1]] = (assets[:-1] == assets[1:]) & (slices[:-1] == slices[1:])
        # Only the slices that the history has reached so far can get more rows.
        reached = [updates[field] == updates[field].max(initial=NO_TIME) for field in ("slice", "time")]
        unfinished = newest & (reached[0] | reached[1]) & (start + _ROWS_AT_ONCE < len(history))
        held = [outcome.rows(np.flatnonzero(unfinished))]
        yield outcome.rows(np.flatnonzero(~(superseded | unfinished)))


def _ticks(monitor: Monitor, readings: Readings, with_readings: bool) -> Iterator[Outcome]:
    for start in range(0, len(readings), MAX_UPDATES):
        arrived = readings[start : start + MAX_UPDATES]
        while len(arrived) or monitor.is_behind:
            outcome = monitor.tick(arrived, NO_TIME)
            arrived = monitor.nothing
            if with_readings:
                outcome = outcome._replace(figures=np.hstack([outcome.figures, monitor.slice_readings(outcome)]))
            yield outcome.rows(np.arange(len(outcome.updates)))


def joined(outcomes: list[Outcome]) -> Outcome:
    updates, figures, conflict, silent = map(np.concatenate, zip(*(part[:4] for part in outcomes), strict=True))
    return Outcome(updates, figures, conflict, silent, [])
