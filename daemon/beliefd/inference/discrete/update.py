"""One slice of the discrete variables: quickly, or with care for readings that nothing explains."""

import math

from beliefd.compiled.elementary import log
from beliefd.compiled.kernel import kernel
from beliefd.compiled.record import Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet, copy_cells
from beliefd.inference.discrete.schedule import Schedule
from beliefd.inference.discrete.sensors import Sensors
from beliefd.inference.frame import CONFLICT_SDS, Frame
from beliefd.inference.program import run
from beliefd.network.statements import FORBIDDEN

# Above this probability of the evidence, the floor under each entry changes no digit of the result.
LEAST_LIKELY = 1e-120


class Stage(Record):
    sensors: Sensors
    schedule: Schedule

    @kernel
    def weigh(self, sheet: Sheet) -> tuple[float, float, float]:
        """Returns the sensors' score, and the probability of the readings as exp(the second) × the third."""
        distance = self.sensors.score(sheet)
        log_scale = self.sensors.rescale(sheet)
        self.sensors.exponentiate(sheet)
        return distance, log_scale, self.schedule.run(sheet)

    @kernel
    def weigh_on_logarithms(self, sheet: Sheet) -> float:
        self.sensors.score(sheet)
        return self.sensors.rescale(sheet) + self.schedule.run_on_logarithms(sheet)


class Tables(Record):
    first: Stage
    later: Stage
    strict: Ints  # the columns of the readings that can be impossible
    axes: Ints2  # for each carried variable: the cell and size of its table, its stride there, and its states
    size: int  # of the belief
    # First cells:
    before: int
    saved: int  # a belief
    withheld: int  # the strict readings

    @kernel
    def update(self, sheet: Sheet, frame: Frame, first: bool) -> bool:
        distance, log_scale, evidence = (self.first if first else self.later).weigh(sheet)
        sheet[frame.log_likelihood] = log_scale + log(evidence)
        return (distance <= CONFLICT_SDS**2) & (evidence > LEAST_LIKELY)

    @kernel
    def update_carefully(self, sheet: Sheet, frame: Frame, first: bool) -> bool:
        strict = self.strict
        (self.first if first else self.later).sensors.suspect_outliers(sheet, frame)
        if self._is_possible(sheet, frame, first):
            return True
        # Take the readings back one at a time, the insistent ones first, to find the impossible.
        for index in range(len(strict)):
            sheet[self.withheld + index] = sheet[frame.readings + strict[index]]
            sheet[frame.readings + strict[index]] = math.nan
        for insistent in (1.0, 0.0):
            for index in range(len(strict)):
                reading = sheet[self.withheld + index]
                if sheet[frame.insistent + strict[index]] == insistent and not math.isnan(reading):
                    self._admit(sheet, frame, first, strict[index], reading)
        return self._is_possible(sheet, frame, first)

    @kernel
    def _admit(self, sheet: Sheet, frame: Frame, first: bool, column: int, reading: float) -> None:
        cell = frame.readings + column
        sheet[cell] = reading
        if self._is_possible(sheet, frame, first):
            return
        frame.suspect(sheet, column)
        if not math.isnan(sheet[cell]):
            copy_cells(sheet, self.before, self.saved, self.size)
            self._loosen(sheet)
            if not self._is_possible(sheet, frame, first):
                copy_cells(sheet, self.saved, self.before, self.size)
                sheet[cell] = math.nan

    @kernel
    def _is_possible(self, sheet: Sheet, frame: Frame, first: bool) -> bool:
        """Update on logarithms with the readings as they now stand."""
        run(sheet, frame.phase(first).prepare)
        sheet[frame.log_likelihood] = (self.first if first else self.later).weigh_on_logarithms(sheet)
        return sheet[frame.log_likelihood] > -math.inf

    @kernel
    def _loosen(self, sheet: Sheet) -> None:
        """Let each variable have jumped to any state. The fewest jumps that explain a reading will win."""
        axes = self.axes
        for axis in range(len(axes)):
            table, stride, states = axes[axis, 0], axes[axis, 2], axes[axis, 3]
            for entry in range(axes[axis, 1]):
                if entry // stride % states == 0:
                    cells = range(table + entry, table + entry + states * stride, stride)
                    total = 0.0
                    for cell in cells:
                        total += sheet[cell]
                    for cell in cells:
                        sheet[cell] += FORBIDDEN * total
