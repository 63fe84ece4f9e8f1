"""One slice of a discrete network, and the leap over many silent ones.

The belief that is carried is the joint table of the *interface*: the variables that the next slice
depends on. Given those, nothing else in the past matters.
"""

import math

from beliefd.compiled.elementary import log
from beliefd.compiled.kernel import kernel
from beliefd.compiled.lanes import fma
from beliefd.compiled.record import Ints, Record
from beliefd.compiled.sheet import Sheet, copy_cells, fill_cells
from beliefd.inference.discrete.schedule import Schedule, floored, normalise
from beliefd.inference.discrete.sensors import Sensors
from beliefd.inference.frame import Frame
from beliefd.inference.program import run

# Above this probability of the evidence, the floor under each entry changes no digit of the result.
_LEAST_LIKELY = 1e-120
# The chance given to a jump that the model forbids, when a reading insists that one happened.
_FORBIDDEN_JUMP = 1e-9


class Stage(Record):
    sensors: Sensors
    schedule: Schedule


class JunctionTree(Record):
    frame: Frame
    first: Stage
    later: Stage
    silent: Schedule
    silent_cost: int
    shape: Ints  # of the belief
    size: int
    stated: Ints  # the columns of the discrete readings
    leaps: bool  # whether there is room for the transition matrix
    # First cells:
    before: int
    after: int
    saved: int  # a belief
    withheld: int  # the discrete readings
    powers: int  # two (size, size) matrices

    @kernel
    def update(self, sheet: Sheet, first: bool) -> bool:
        stage = self.first if first else self.later
        plausible = stage.sensors.score(sheet)
        log_scale = stage.sensors.exponentiate(sheet)
        evidence = stage.schedule.run(sheet)
        sheet[self.frame.log_likelihood] = log_scale + log(evidence)
        return plausible & (evidence > _LEAST_LIKELY)

    @kernel
    def update_carefully(self, sheet: Sheet, first: bool) -> bool:
        frame, stated = self.frame, self.stated
        (self.first if first else self.later).sensors.suspect_outliers(sheet, frame)
        if self._is_possible(sheet, first):
            return True
        # Take the discrete readings back one at a time, the insistent ones first, to find the impossible.
        for index in range(len(stated)):
            sheet[self.withheld + index] = sheet[frame.readings + stated[index]]
            sheet[frame.readings + stated[index]] = math.nan
        for insistent in (1.0, 0.0):
            for index in range(len(stated)):
                reading = sheet[self.withheld + index]
                if sheet[frame.insistent + stated[index]] == insistent and not math.isnan(reading):
                    self._admit(sheet, first, stated[index], reading)
        return self._is_possible(sheet, first)

    @kernel
    def _admit(self, sheet: Sheet, first: bool, column: int, reading: float) -> None:
        cell = self.frame.readings + column
        sheet[cell] = reading
        if self._is_possible(sheet, first):
            return
        self.frame.suspect(sheet, column)
        if not math.isnan(sheet[cell]):
            copy_cells(sheet, self.before, self.saved, self.size)
            self._loosen(sheet)
            if not self._is_possible(sheet, first):
                copy_cells(sheet, self.saved, self.before, self.size)
                sheet[cell] = math.nan

    @kernel
    def _is_possible(self, sheet: Sheet, first: bool) -> bool:
        """Update on logarithms with the readings as they now stand."""
        stage = self.first if first else self.later
        run(sheet, self.frame.phase(first).prepare)
        stage.sensors.score(sheet)
        sheet[self.frame.log_likelihood] = stage.schedule.run_on_logarithms(sheet)
        return sheet[self.frame.log_likelihood] > -math.inf

    @kernel
    def _loosen(self, sheet: Sheet) -> None:
        """Let each variable have jumped to any state. The fewest jumps that explain a reading will win."""
        stride = self.size
        for states in self.shape:
            stride //= states
            for entry in range(self.size):
                if entry // stride % states == 0:
                    cells = range(self.before + entry, self.before + entry + states * stride, stride)
                    total = 0.0
                    for cell in cells:
                        total += sheet[cell]
                    for cell in cells:
                        sheet[cell] += _FORBIDDEN_JUMP * total

    @kernel
    def skip(self, sheet: Sheet, slices: int) -> None:
        size = self.size
        if self.leaps and (slices - size) * float(self.silent_cost) > size**3 * math.log2(slices):
            self._leap(sheet, slices)
        elif size > 1:
            for _ in range(slices):
                self.silent.run(sheet)
                copy_cells(sheet, self.after, self.before, size)

    @kernel
    def _leap(self, sheet: Sheet, slices: int) -> None:
        """Find the transition matrix, a row for each certain start, and raise it to a power by squaring."""
        size, before = self.size, self.before
        power, square = self.powers, self.powers + size * size
        copy_cells(sheet, before, self.saved, size)
        for state in range(size):
            fill_cells(sheet, before, size, 0.0)
            sheet[before + state] = 1.0
            self.silent.run(sheet)
            copy_cells(sheet, self.after, power + state * size, size)
        while slices:
            if slices & 1:
                _move(sheet, self.saved, power, before, size)
                copy_cells(sheet, before, self.saved, size)
            slices >>= 1
            for state in range(size if slices else 0):
                _move(sheet, power + state * size, power, square + state * size, size)
            power, square = square, power


@kernel
def _move(sheet: Sheet, belief: int, matrix: int, target: int, size: int) -> None:
    """target = belief × matrix."""
    for j in range(size):
        total = 0.0
        for i in range(size):
            total = fma(sheet[belief + i], sheet[matrix + i * size + j], total)
        sheet[target + j] = floored(total)
    normalise(sheet, target, size)
