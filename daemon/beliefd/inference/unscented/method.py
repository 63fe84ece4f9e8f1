"""The unscented transform in factored form, and the filter made of two of them.

With n dimensions, the sigma points lie c = √max(3, n) standard deviations out along each column of L √D. That is
Julier's κ = 3 - n, kept from making a weight negative.
"""

import math

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma, sqrt, where
from beliefd.compiled.record import Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet, copy_cells, fill_cells, number
from beliefd.inference.kalman.gaussian import NO_VARIANCE, lower_entry, orthogonalise, row_at
from beliefd.inference.kalman.method import NormalFilter
from beliefd.inference.program import run


class Transform(Record):
    """y = f(x, u) + G w, with x from a belief and standard normal u and w."""

    active: int  # the size of x: the first rows of the belief
    bent: int  # of u
    noises: int  # of w
    skipped: int  # 0 to make a belief about y; or the rows of the belief to which y is added
    function: Ints2  # f, from `point` to `outputs`
    mixer: Ints2  # G, at the centre
    outputs: Ints
    widths: Ints  # for each of y, the columns of `work`
    mixing: int  # the reference of G, as (noises, y)
    # First cells:
    point: int
    work: int

    @kernel
    def apply(self, sheet: Sheet, source: int, target: int) -> None:
        """The columns of W are a slope and a bend for each dimension, the centre's offset from the mean, and G."""
        outputs, work, dimensions = self.outputs, self.work, self.active + self.bent
        stride, reach = 2 * dimensions + 1 + self.noises, math.sqrt(max(3, dimensions))
        centre, weights = work + 2 * dimensions, work + len(outputs) * stride
        self._evaluate(sheet, source, 0, 0.0)
        run(sheet, self.mixer)
        for i in range(len(outputs)):
            sheet[centre + i * stride] = sheet[outputs[i]]
            for noise in range(self.noises):
                sheet[centre + i * stride + 1 + noise] = number(sheet, self.mixing + noise * len(outputs) + i)
        for j in range(dimensions):
            step = reach * sqrt(sheet[source + row_at(j) + j + 1]) if j < self.active else reach
            self._evaluate(sheet, source, j, step)
            for i in range(len(outputs)):
                sheet[work + i * stride + j] = sheet[outputs[i]]
            self._evaluate(sheet, source, j, -step)
            for i in range(len(outputs)):
                cell, middle = work + i * stride + j, sheet[centre + i * stride]
                ahead, behind = sheet[cell] - middle, sheet[outputs[i]] - middle
                # A point outside the function's domain mirrors the one opposite.
                ahead, behind = _or_else(ahead, _or_else(-behind, 0.0)), _or_else(behind, _or_else(-ahead, 0.0))
                sheet[cell], sheet[cell + dimensions] = (ahead - behind) * (0.5 / reach), 0.5 * (ahead + behind)
        for i in range(len(outputs) if self.skipped else 0):  # an undefined sensor must not spoil the others
            for cell in range(centre + i * stride, centre + i * stride + 1 + self.noises):
                sheet[cell] = _or_else(sheet[cell], 0.0)
        fill_cells(sheet, weights, stride, 1.0)
        fill_cells(sheet, weights + dimensions, dimensions, 1 / max(3, dimensions))
        sheet[weights + 2 * dimensions] = 1 - dimensions / max(3, dimensions)
        for i in range(len(outputs)):
            self._centre(sheet, target, i, work + i * stride)
        orthogonalise(sheet, work, stride, self.widths, 1, target, self.skipped)

    @kernel
    def _evaluate(self, sheet: Sheet, source: int, dimension: int, step: float) -> None:
        for i in range(self.active):
            along = lower_entry(sheet, source, i, dimension)
            sheet[self.point + i] = fma(along, step, sheet[source + row_at(i)])
        for i in range(self.active, self.active + self.bent):
            sheet[self.point + i] = step if i == dimension else 0.0
        run(sheet, self.function)

    @inline
    def _centre(self, sheet: Sheet, target: int, output: int, row: int) -> None:
        """Write an output's mean, and measure its bends from that. If it is added, its slopes are its row of L."""
        dimensions, place, shift = self.active + self.bent, target + row_at(self.skipped + output), 0.0
        for j in range(dimensions):
            shift = fma(sheet[row + dimensions + j], 1 / max(3, dimensions), shift)
        for j in range(dimensions):
            sheet[row + dimensions + j] -= shift
        sheet[place] = sheet[row + 2 * dimensions] + shift
        sheet[row + 2 * dimensions] = shift
        fill_cells(sheet, place + 1, self.skipped, 0.0)
        for j in range(min(self.skipped, self.active)):
            variance = sheet[target + row_at(j) + j + 1]
            sheet[place + 1 + j] = where(variance > NO_VARIANCE, sheet[row + j] / sqrt(variance), 0.0)
            sheet[row + j] = 0.0


@inline
def _or_else(value: float, otherwise: float) -> float:
    return where(abs(value) < math.inf, value, otherwise)


class Unscented(NormalFilter):
    """Its prediction is a joint belief about the state and the sensors, which are then read without noise."""

    first: Transform
    later: Transform
    first_sensing: Transform
    later_sensing: Transform
    kept: int  # cells of belief

    @inline
    def predict(self, sheet: Sheet, first: bool) -> None:
        (self.first if first else self.later).apply(sheet, self.before, self.after)
        (self.first_sensing if first else self.later_sensing).apply(sheet, self.after, self.after)

    @kernel
    def skip(self, sheet: Sheet, slices: int) -> None:
        for _ in range(slices if self.kept else 0):
            self.later.apply(sheet, self.before, self.after)
            copy_cells(sheet, self.after, self.before, self.kept)
