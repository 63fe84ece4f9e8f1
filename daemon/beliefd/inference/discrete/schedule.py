"""Carries out a planned junction tree: a fixed list of contractions, with index maps made at load time.

On the quick path every entry is exactly 0, which means impossible, or at least `TINY`. So no product
underflows, and rounding never rules a state out. When a whole slice is so unlikely that this floor
could matter, the same list is run on logarithms.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.elementary import larger
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma, where
from beliefd.compiled.record import Ints2, Record, array_of
from beliefd.compiled.sheet import Sheet, number

TINY = 1e-150
LOG_TINY = math.log(TINY)

# The columns of `Schedule.steps`:
#   target[i] = Σₖ left[maps[KEPT + i, 0] + maps[SUMMED + k, 0]] × right[maps[KEPT + i, 1] + maps[SUMMED + k, 1]]
# An operand that is GIVEN (a parameter or the old belief) holds plain numbers even when the rest are logarithms.
TARGET, LEFT, RIGHT, KEPT, KEPT_COUNT, SUMMED, SUMMED_COUNT, LEFT_GIVEN, RIGHT_GIVEN = range(9)


@inline
def floored(probability: float) -> float:
    return where(probability > 0.0, larger(probability, TINY), probability)


@inline
def normalise(sheet: Sheet, table: int, size: int) -> float:
    """Returns the sum that the table had."""
    total = 0.0
    for cell in range(table, table + size):
        total += sheet[cell]
    for cell in range(table, table + size):
        sheet[cell] = sheet[cell] / total
    return total


class Schedule(Record):
    steps: Ints2
    maps: Annotated[NDArray[np.uint32], array_of(np.uint32, 2)]
    results: Ints2  # (cell, size) of each table to normalise; the new belief comes first

    @kernel
    def run(self, sheet: Sheet) -> float:
        """Returns the probability of the evidence."""
        steps, results = self.steps, self.results
        for step in range(len(steps)):
            self._contract(sheet, step)
        for result in range(1, len(results)):
            normalise(sheet, results[result, 0], results[result, 1])
        return normalise(sheet, results[0, 0], results[0, 1])

    @inline
    def _contract(self, sheet: Sheet, step: int) -> None:
        steps, maps = self.steps, self.maps
        target, kept, summed = (steps[step, TARGET], np.uint64(steps[step, KEPT]), np.uint64(steps[step, SUMMED]))
        left, right, terms = steps[step, LEFT], steps[step, RIGHT], np.uint64(steps[step, SUMMED_COUNT])
        for entry in range(np.uint64(steps[step, KEPT_COUNT])):
            a, b = left + maps[kept + entry, 0], right + maps[kept + entry, 1]
            total = number(sheet, a) * sheet[b]
            for term in range(summed + np.uint64(1), summed + terms):
                total = fma(number(sheet, a + maps[term, 0]), sheet[b + maps[term, 1]], total)
            sheet[target + np.int64(entry)] = floored(total)

    @kernel
    def run_on_logarithms(self, sheet: Sheet) -> float:
        """For one lane. Returns the logarithm of the probability of the evidence, which may be -∞."""
        steps, results = self.steps, self.results
        for step in range(len(steps)):
            for entry in range(steps[step, KEPT_COUNT]):
                total = -math.inf
                for term in range(steps[step, SUMMED_COUNT]):
                    total = _log_add(total, self._log_product(sheet, step, entry, term))
                sheet[steps[step, TARGET] + entry] = total
        log_total = 0.0
        for result in range(len(results) - 1, -1, -1):
            table, size = results[result, 0], results[result, 1]
            log_total = -math.inf
            for cell in range(table, table + size):
                log_total = _log_add(log_total, sheet[cell])
            for cell in range(table, table + size):
                possible = sheet[cell] > -math.inf
                sheet[cell] = math.exp(max(sheet[cell] - log_total, LOG_TINY)) if possible else 0.0
            normalise(sheet, table, size)
        return log_total

    @inline
    def _log_product(self, sheet: Sheet, step: int, entry: int, term: int) -> float:
        steps, maps, total = self.steps, self.maps, 0.0
        for side in range(2):
            offset = maps[steps[step, KEPT] + entry, side] + maps[steps[step, SUMMED] + term, side]
            value = number(sheet, steps[step, LEFT + side] + np.int64(offset))
            total += math.log(value) if steps[step, LEFT_GIVEN + side] else value
        return total


@kernel
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
