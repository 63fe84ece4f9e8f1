"""The real monitor, watching simulated assets."""

from dataclasses import replace

import numpy as np

from beliefd.compiled.record import Floats, Floats2
from beliefd.model.definition import Model
from beliefd.monitor.monitor import Monitor, Outcome
from beliefd.monitor.replay import joined
from beliefd.monitor.settings import Settings
from beliefd.plans import cached_plan
from beliefd.readings.columns import MESSAGE, Readings
from beliefd.readings.times import NO_TIME


class Watcher:
    def __init__(self, model: Model, hears_actions: bool) -> None:
        self._model, self._sensors = model, model.sensors
        # Without the figures on which no advice depends.
        decisions = tuple(replace(decision, delays={}) for decision in model.decisions)
        bare = replace(model, forecasts=(), checks=(), decisions=decisions)
        statements = tuple(model.choices) if hears_actions else ()
        self.monitor = Monitor(model.name, bare, Settings(publish=(), statements=statements, plan=cached_plan(model)))

    def read(self, drawn: Floats2, assets: int, first_slice: int) -> Outcome:
        """The sensors of some slices, as a `Sampler` drew them. There is an update for each row."""
        return self._tell(
            drawn, assets, first_slice, [name for name in self._sensors if name not in self._model.outcomes]
        )

    def report(self, drawn: Floats2, slice_number: int, done: Floats) -> None:
        """What was done in a slice, and what was seen to come of it."""
        outcomes = [name for name in self._sensors if name in self._model.outcomes]
        self._tell(drawn, len(drawn), slice_number, outcomes, done)

    def _tell(self, drawn: Floats2, assets: int, start: int, names: list[str], done: Floats | None = None) -> Outcome:
        monitor, columns, variables = self.monitor, self.monitor.assessment.network.readings, [*self._model.variables]
        while len(monitor.assets) < assets:
            monitor.assets[str(len(monitor.assets))]
        messages, values = np.zeros(len(drawn), MESSAGE), np.full((len(drawn), len(columns)), np.nan)
        messages["index"], messages["asset"] = np.divmod(np.arange(len(drawn)) + start * assets, assets)
        messages["time"] = messages["arrival"] = NO_TIME
        for name in names:
            values[:, columns.index(name)] = drawn[:, variables.index(name)]
        if done is not None:
            values[:, columns.index(self._model.decisions[0].name)] = done
        readings, size = Readings(messages, values), monitor.tick_size
        if len(drawn) <= size:
            return monitor.tick(readings, NO_TIME)
        pieces = (readings[row : row + size] for row in range(0, len(drawn), size))
        return joined([monitor.tick(piece, NO_TIME).rows(np.arange(len(piece))) for piece in pieces])
