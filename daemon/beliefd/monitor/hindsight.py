"""A replay whose every report has seen the whole history: smoothed beliefs, and the most likely path."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from beliefd.decision.assessment import belief_questions
from beliefd.decision.best import best_options
from beliefd.decision.utility import expected_utilities
from beliefd.inference.choose import plan_engine
from beliefd.inference.job import Purpose
from beliefd.inference.smoothing import Runs, look_back
from beliefd.monitor.monitor import Monitor, Outcome
from beliefd.monitor.replay import joined, replay
from beliefd.readings.columns import Readings

_ROWS_AT_ONCE = 1 << 16


def replay_in_hindsight(monitor: Monitor, history: Readings, smooth: bool, most_likely: bool) -> Iterator[Outcome]:
    """The log-likelihoods and forecasts stay as they were at the time. Raises `ValueError` before the first outcome."""
    outcomes = list(replay(monitor, history, with_readings=True))
    if not outcomes:
        return iter(())
    whole, width = joined(outcomes), monitor.assessment.utilities.stop
    order = np.lexsort((whole.updates["slice"], whole.updates["asset"]))
    owners, back = whole.updates["asset"][order], np.argsort(order)
    starts = (np.diff(owners, prepend=-1) != 0) | (monitor.model.step is None)
    runs = Runs(owners, whole.updates["slice"][order], whole.figures[order, width:], starts, *monitor.by_asset)
    whole = whole._replace(figures=whole.figures[:, :width])
    if smooth:
        _smooth(monitor, whole, runs, order)
    if most_likely:
        whole = whole._replace(path=_best_path(monitor, runs)[back])
    rows = np.arange(len(order))
    return (whole.rows(rows[start : start + _ROWS_AT_ONCE]) for start in rows[::_ROWS_AT_ONCE])


def _smooth(monitor: Monitor, outcome: Outcome, runs: Runs, order: NDArray[np.int64]) -> None:
    assessment, network = monitor.assessment, monitor.assessment.network
    beliefs = [question for name in assessment.beliefs for question in belief_questions(network, name)]
    answers = look_back(plan_engine(network, beliefs + expected_utilities(network), Purpose.SMOOTH), runs)
    outcome.figures[order, : len(beliefs)] = answers[:, : len(beliefs)]
    outcome.figures[order, assessment.utilities] = answers[:, len(beliefs) :]
    best = np.zeros(len(order), np.int64)
    best_options(answers, len(beliefs), best)
    outcome.updates["best"][order] = best


def _best_path(monitor: Monitor, runs: Runs) -> NDArray[np.int64]:
    network, names = monitor.assessment.network, monitor.assessment.discrete
    questions = [question for name in names for question in belief_questions(network, name)]
    answers = look_back(plan_engine(network, questions, Purpose.MOST_LIKELY), runs)
    ends = np.cumsum([network.states(name) for name in names])
    return np.column_stack([chances.argmax(axis=1) for chances in np.split(answers, ends[:-1], axis=1)])
