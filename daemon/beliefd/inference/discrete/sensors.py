"""Continuous sensors of discrete variables, as tables of likelihoods over their parents."""

import math

from beliefd.compiled.elementary import larger, log, smaller
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma, where
from beliefd.compiled.record import Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet, copy_cells, number
from beliefd.inference.decorrelate import factorise_present, whiten
from beliefd.inference.discrete.schedule import floored_exp
from beliefd.inference.frame import CONFLICT_SDS, Frame
from beliefd.network.density import HALF_LOG_2PI

# A reading that is believed counts as no further out than this. Its log-likelihood would otherwise leave
# no digits for the prior and the other sensors.
_FURTHEST_SDS = 1e4

# The columns of `Sensors.groups`. A group is the independent sensors that have the same parents, or
# one vector with correlated noise. MEANS, PRECISIONS (1 / sd) and LOG_HEIGHTS (of the density's peak)
# are references to (cases, COUNT); COV to (cases, COUNT, COUNT), and is used only if CORRELATED.
# A group with a COUNT of 0 has other distributions, and the slice's program leaves its log-likelihoods at MEANS.
TABLE, CASES, FIRST, COUNT, MEANS, PRECISIONS, LOG_HEIGHTS, CORRELATED, COV = range(9)


class Sensors(Record):
    groups: Ints2
    readings: Ints  # the cell of each sensor's reading, group by group
    others: Ints2  # for each sensor that is not normal, the cells of its reading and of its least squared distance
    work: int  # COUNT × (COUNT + 1) cells

    @kernel
    def score(self, sheet: Sheet) -> float:
        """Write the log-likelihoods. Returns a bound on the squared sds from any reading to its nearest case."""
        groups, others, furthest = self.groups, self.others, 0.0
        for group in range(len(groups)):
            nearest = math.inf if groups[group, COUNT] else 0.0
            if not groups[group, COUNT]:
                copy_cells(sheet, groups[group, MEANS], groups[group, TABLE], groups[group, CASES])
            for case in range(groups[group, CASES] if groups[group, COUNT] else 0):
                if groups[group, CORRELATED]:
                    distance, log_height = self._correlated(sheet, group, case)
                else:
                    distance, log_height = self._independent(sheet, group, case)
                sheet[groups[group, TABLE] + case] = fma(-0.5, smaller(distance, 1e300), log_height)
                nearest = smaller(distance, nearest)
            furthest = larger(nearest, furthest)
        for other in range(len(others)):
            furthest = larger(sheet[others[other, 1]], furthest)
        return furthest

    @kernel
    def rescale(self, sheet: Sheet) -> float:
        """Make each table relative to its best. Returns what was taken out."""
        groups, taken = self.groups, 0.0
        for group in range(len(groups)):
            table, cases, best = groups[group, TABLE], groups[group, CASES], -1e300
            for cell in range(table, table + cases):
                best = larger(sheet[cell], best)
            for cell in range(table, table + cases):
                sheet[cell] = sheet[cell] - best
            taken += best
        return taken

    @kernel
    def exponentiate(self, sheet: Sheet) -> None:
        groups = self.groups
        for group in range(len(groups)):
            for cell in range(groups[group, TABLE], groups[group, TABLE] + groups[group, CASES]):
                sheet[cell] = floored_exp(sheet[cell])

    @kernel
    def suspect_outliers(self, sheet: Sheet, frame: Frame) -> None:
        groups, others = self.groups, self.others
        for other in range(len(others)):
            if sheet[others[other, 1]] > CONFLICT_SDS**2:
                frame.suspect(sheet, others[other, 0] - frame.readings)
        for group in range(len(groups)):
            count = groups[group, COUNT]
            for sensor in range(count):
                cell, nearest, expected = self.readings[groups[group, FIRST] + sensor], math.inf, 0.0
                for at in range(sensor, groups[group, CASES] * count, count):
                    mean = number(sheet, groups[group, MEANS] + at)
                    sds = abs(sheet[cell] - mean) * number(sheet, groups[group, PRECISIONS] + at)
                    if sds < nearest:
                        nearest, expected = sds, mean
                frame.judge(sheet, cell - frame.readings, nearest, expected, _FURTHEST_SDS)

    @inline
    def _independent(self, sheet: Sheet, group: int, case: int) -> tuple[float, float]:
        groups, readings = self.groups, self.readings
        count, first = groups[group, COUNT], groups[group, FIRST]
        means, precisions = groups[group, MEANS] + case * count, groups[group, PRECISIONS] + case * count
        log_heights = groups[group, LOG_HEIGHTS] + case * count
        distance, log_height = 0.0, 0.0
        for sensor in range(count):
            reading = sheet[readings[first + sensor]]
            z = (reading - number(sheet, means + sensor)) * number(sheet, precisions + sensor)
            distance = where(reading == reading, fma(z, z, distance), distance)
            log_height = where(reading == reading, log_height + number(sheet, log_heights + sensor), log_height)
        return distance, log_height

    @kernel
    def _correlated(self, sheet: Sheet, group: int, case: int) -> tuple[float, float]:
        groups = self.groups
        count, readings = groups[group, COUNT], self.readings[groups[group, FIRST]]
        misses, factors = self.work, self.work + count
        factorise_present(sheet, groups[group, COV] + case * count * count, readings, count, factors)
        for i in range(count):
            miss = sheet[readings + i] - number(sheet, groups[group, MEANS] + case * count + i)
            sheet[misses + i] = where(miss == miss, miss, 0.0)
        whiten(sheet, factors, count, misses, 1)
        distance, log_height = 0.0, 0.0
        for i in range(count):
            variance, present = sheet[factors + i * count + i], sheet[readings + i] == sheet[readings + i]
            distance = fma(sheet[misses + i], sheet[misses + i] / variance, distance)
            log_height -= where(present, fma(0.5, log(variance), HALF_LOG_2PI), 0.0)
        return distance, log_height
