"""One slice of the Kalman filter, and the leap over many silent ones."""

import math

from beliefd.compiled.elementary import larger, log
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma, lanes_where, where
from beliefd.compiled.record import Ints2, Record
from beliefd.compiled.sheet import Sheet, copy_cells, fill_cells, number
from beliefd.inference.decorrelate import factorise_present, whiten
from beliefd.inference.frame import CONFLICT_SDS, Frame
from beliefd.inference.kalman.gaussian import Motion, condition, covariance, predict, project, row_at

_LOG_2PI = math.log(2 * math.pi)
_LONGEST_WALK = 8  # a longer gap is quicker by doubling
# A mean that has grown this much in a gap has no digits left at the scale of the readings.
_RUNAWAY = 1e13

# The columns of `Stage.sensors`: reading = weights · x + offset + noise. The last two are what the
# update uses; they differ from the others for a sensor whose noise is correlated.
READING, OFFSET, WEIGHTS, NOISE, WHITE_WEIGHTS, WHITE_NOISE = range(6)
# The columns of `Stage.vectors`, the runs of sensors with correlated noise.
FIRST_SENSOR, COMPONENTS, COV, FACTORS = range(4)


class Stage(Record):
    motion: Motion
    sensors: Ints2
    vectors: Ints2


class Kalman(Record):
    frame: Frame
    first: Stage
    later: Stage
    silent: Motion  # of the carried variables alone
    doubled: Motion  # cells for the motion over 2ᵏ slices
    pairs: Ints2  # (i, j, cell) of each covariance that is asked for
    # First cells:
    before: int
    after: int
    drift: int  # a belief: where the doubled motion takes zero
    centred: int  # each reading less its offset
    work: int

    @kernel
    def update(self, sheet: Sheet, first: bool) -> bool:
        stage = self.first if first else self.later
        predict(sheet, stage.motion, self.before, self.after, self.work)
        # No one reading can be further from its prediction than all of them together.
        return (self._condition(sheet, stage) <= CONFLICT_SDS**2) & self._is_finite(sheet, stage)

    @kernel
    def update_carefully(self, sheet: Sheet, first: bool) -> bool:
        stage = self.first if first else self.later
        size, sensors = stage.motion.size, stage.sensors
        predict(sheet, stage.motion, self.before, self.after, self.work)
        for s in range(len(sensors)):
            reading = sheet[sensors[s, READING]]
            mean = project(sheet, self.after, size, sensors[s, WEIGHTS], self.work)
            variance = _at_least_rounding(number(sheet, sensors[s, NOISE]), mean)
            for j in range(size):
                variance += sheet[self.work + j] ** 2 * sheet[self.after + row_at(j) + j + 1]
            if abs(reading - number(sheet, sensors[s, OFFSET]) - mean) > CONFLICT_SDS * math.sqrt(variance):
                self.frame.suspect(sheet, sensors[s, READING] - self.frame.readings)
        self._condition(sheet, stage)
        return self._is_finite(sheet, stage)

    @kernel
    def _condition(self, sheet: Sheet, stage: Stage) -> float:
        """On each reading in turn. Returns the squared Mahalanobis distance of them all."""
        size, sensors, pairs = stage.motion.size, stage.sensors, self.pairs
        belief, centred, work = self.after, self.centred, self.work
        for s in range(len(sensors)):
            reading = sheet[sensors[s, READING]]
            sheet[centred + s] = where(reading == reading, reading - number(sheet, sensors[s, OFFSET]), 0.0)
        if len(stage.vectors):
            self._decorrelate(sheet, stage)
        distance, log_volume = 0.0, 0.0
        for s in range(len(sensors)):
            present = sheet[sensors[s, READING]] == sheet[sensors[s, READING]]
            if lanes_where(present):
                reading = sheet[centred + s]
                noise = _at_least_rounding(number(sheet, sensors[s, WHITE_NOISE]), reading)
                weights = sensors[s, WHITE_WEIGHTS]
                score, variance = condition(sheet, belief, size, weights, reading, noise, present, work)
                distance += score
                log_volume += where(present, log(variance) + _LOG_2PI, 0.0)
        sheet[self.frame.log_likelihood] = 0.0 - 0.5 * (distance + log_volume)
        for pair in range(len(pairs)):
            sheet[pairs[pair, 2]] = covariance(sheet, belief, pairs[pair, 0], pairs[pair, 1])
        return distance

    @kernel
    def _decorrelate(self, sheet: Sheet, stage: Stage) -> None:
        size, sensors, vectors = stage.motion.size, stage.sensors, stage.vectors
        for v in range(len(vectors)):
            s, components, factors = vectors[v, FIRST_SENSOR], vectors[v, COMPONENTS], vectors[v, FACTORS]
            factorise_present(sheet, vectors[v, COV], sensors[s, READING], components, factors)
            for entry in range(components * size):
                sheet[sensors[s, WHITE_WEIGHTS] + entry] = number(sheet, sensors[s, WEIGHTS] + entry)
            whiten(sheet, factors, components, sensors[s, WHITE_WEIGHTS], size)
            whiten(sheet, factors, components, self.centred + s, 1)

    @inline
    def _is_finite(self, sheet: Sheet, stage: Stage) -> bool:
        total = 0.0
        for i in range(stage.motion.size):
            total += abs(sheet[self.after + row_at(i)]) + sheet[self.after + row_at(i) + i + 1]
        return total < 1e200

    @kernel
    def skip(self, sheet: Sheet, slices: int) -> None:
        size, before = self.silent.size, self.before
        if slices <= _LONGEST_WALK:
            for _ in range(slices):
                self._move(sheet, self.silent, before)
            return
        scale = 1.0
        for i in range(size):
            scale += abs(sheet[before + row_at(i)]) + abs(number(sheet, self.silent.offset + i))
        self._leap(sheet, slices)
        for i in range(size):
            mean = sheet[before + row_at(i)]
            sheet[before + row_at(i)] = where(abs(mean) < _RUNAWAY * scale, mean, math.nan)

    @kernel
    def _leap(self, sheet: Sheet, slices: int) -> None:
        """Two slices of (A, drift) are one of (A², the drift moved on by itself)."""
        size, doubled, drift = self.silent.size, self.doubled, self.drift
        fill_cells(sheet, drift, row_at(size), 0.0)
        self._move(sheet, self.silent, drift)
        for entry in range(size * size):
            sheet[doubled.transition + entry] = number(sheet, self.silent.transition + entry)
        while True:
            for i in range(size):
                sheet[doubled.offset + i] = sheet[drift + row_at(i)]
                sheet[doubled.variances + i] = sheet[drift + row_at(i) + i + 1]
                copy_cells(sheet, drift + row_at(i) + 1, doubled.mixing + i * size, i)
                sheet[doubled.mixing + i * size + i] = 1.0
            if slices & 1:
                self._move(sheet, doubled, self.before)
            slices >>= 1
            if not slices:
                return
            self._move(sheet, doubled, drift)
            _square(sheet, doubled.transition, size, self.work)

    @kernel
    def _move(self, sheet: Sheet, motion: Motion, belief: int) -> None:
        predict(sheet, motion, belief, self.after, self.work)
        copy_cells(sheet, self.after, belief, row_at(motion.size))


@inline
def _at_least_rounding(noise: float, size: float) -> float:
    """An exact reading is still only as exact as a floating-point number."""
    return larger(noise, fma(size * 1e-30, size, 1e-100))


@inline
def _square(sheet: Sheet, matrix: int, size: int, work: int) -> None:
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(size):
                total = fma(sheet[matrix + i * size + k], sheet[matrix + k * size + j], total)
            sheet[work + i * size + j] = total
    copy_cells(sheet, work, matrix, size * size)
