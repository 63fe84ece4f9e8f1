"""Normal sensors that are linear in a normal belief. They are read one at a time, so any of them may be missing."""

import math

from beliefd.compiled.elementary import larger, log
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma, lanes_where, where
from beliefd.compiled.record import Ints2, Record
from beliefd.compiled.sheet import Sheet, number
from beliefd.inference.decorrelate import factorise_present, whiten
from beliefd.inference.kalman.gaussian import condition, project, row_at
from beliefd.network.density import HALF_LOG_2PI

# The columns of `Gauges.sensors`: reading = weights · x + offset + noise. The last two are what the
# update uses; they differ from the others for a sensor whose noise is correlated.
READING, OFFSET, WEIGHTS, NOISE, WHITE_WEIGHTS, WHITE_NOISE = range(6)
# The columns of `Gauges.vectors`, the runs of sensors with correlated noise.
FIRST_SENSOR, COMPONENTS, COV, FACTORS = range(4)


class Gauges(Record):
    size: int  # of x
    sensors: Ints2
    vectors: Ints2
    # First cells:
    centred: int  # each reading less its offset
    work: int

    @inline
    def reading(self, sensor: int) -> int:
        """Its cell."""
        return int(self.sensors[sensor, READING])

    @kernel
    def condition(self, sheet: Sheet, belief: int) -> tuple[float, float]:
        """On every reading. Returns their squared Mahalanobis distance, and their log-likelihood."""
        self.centre(sheet)
        distance, log_volume = 0.0, 0.0
        for sensor in range(len(self.sensors)):
            if lanes_where(sheet[self.reading(sensor)] == sheet[self.reading(sensor)]):
                score, volume = self.condition_on(sheet, belief, sensor)
                distance, log_volume = distance + score, log_volume + volume
        return distance, 0.0 - 0.5 * (distance + log_volume)

    @inline
    def centre(self, sheet: Sheet) -> None:
        sensors = self.sensors
        for s in range(len(sensors)):
            reading = sheet[sensors[s, READING]]
            sheet[self.centred + s] = where(reading == reading, reading - number(sheet, sensors[s, OFFSET]), 0.0)
        if len(self.vectors):
            self._decorrelate(sheet)

    @inline
    def condition_on(self, sheet: Sheet, belief: int, sensor: int) -> tuple[float, float]:
        """After `centre`. Returns two numbers whose sum is -2 × the log-likelihood; the first is the squared sds."""
        sensors, reading = self.sensors, sheet[self.centred + sensor]
        present = sheet[sensors[sensor, READING]] == sheet[sensors[sensor, READING]]
        noise = _at_least_rounding(number(sheet, sensors[sensor, WHITE_NOISE]), reading)
        weights = sensors[sensor, WHITE_WEIGHTS]
        score, variance = condition(sheet, belief, self.size, weights, reading, noise, present, self.work)
        return score, where(present, log(variance) + 2 * HALF_LOG_2PI, 0.0)

    @kernel
    def prediction(self, sheet: Sheet, belief: int, sensor: int) -> tuple[float, float]:
        """The mean and the sd of a reading. For one lane."""
        sensors = self.sensors
        mean = project(sheet, belief, self.size, sensors[sensor, WEIGHTS], self.work)
        variance = _at_least_rounding(number(sheet, sensors[sensor, NOISE]), mean)
        for j in range(self.size):
            variance += sheet[self.work + j] ** 2 * sheet[belief + row_at(j) + j + 1]
        return mean + number(sheet, sensors[sensor, OFFSET]), math.sqrt(variance)

    @kernel
    def _decorrelate(self, sheet: Sheet) -> None:
        size, sensors, vectors = self.size, self.sensors, self.vectors
        for v in range(len(vectors)):
            s, components, factors = vectors[v, FIRST_SENSOR], vectors[v, COMPONENTS], vectors[v, FACTORS]
            factorise_present(sheet, vectors[v, COV], sensors[s, READING], components, factors)
            for entry in range(components * size):
                sheet[sensors[s, WHITE_WEIGHTS] + entry] = number(sheet, sensors[s, WEIGHTS] + entry)
            whiten(sheet, factors, components, sensors[s, WHITE_WEIGHTS], size)
            whiten(sheet, factors, components, self.centred + s, 1)


@inline
def _at_least_rounding(noise: float, size: float) -> float:
    """An exact reading is still only as exact as a floating-point number."""
    return larger(noise, fma(size * 1e-30, size, 1e-100))
