"""The components of a mixture, and the merging of several into one with the same mean and covariance.

A component is [the probabilities of each probe's states | a normal belief]. See `probes` for what those are.
"""

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma
from beliefd.compiled.record import Ints, Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.discrete.schedule import floored
from beliefd.inference.kalman.gaussian import orthogonalise, row_at


class Components(Record):
    chances: int  # the cells before the normal belief
    widths: Ints  # 2, 3, ...: one for each variable of the normal belief
    work: int

    @inline
    def cells(self) -> int:
        return self.chances + row_at(len(self.widths))

    @kernel
    def merge(self, sheet: Sheet, first: int, stride: int, count: int, weights: int, target: int) -> None:
        """Of `count` components `stride` apart, whose weights sum to 1. `target` may be one of them.

        P = Σ weight × (d dᵀ + L D Lᵀ), where d is a component's offset from the mean.
        """
        size, work, chances = len(self.widths), self.work, self.chances
        columns = (size + 1) * count
        for cell in range(chances):
            sheet[target + cell] = floored(_weighted(sheet, first + cell, stride, count, weights))
        for k in range(count):
            sheet[work + size * columns + k] = sheet[weights + k]
        for i in range(size):
            row, start = work + i * columns, first + chances + row_at(i)
            mean = _weighted(sheet, start, stride, count, weights)
            for k in range(count):
                own = start + k * stride
                sheet[row + k] = sheet[own] - mean
                for j in range(i):
                    sheet[row + (1 + j) * count + k] = sheet[own + 1 + j]
                sheet[row + (1 + i) * count + k] = 1.0
                sheet[work + size * columns + (1 + i) * count + k] = sheet[weights + k] * sheet[own + 1 + i]
            sheet[target + chances + row_at(i)] = mean
        orthogonalise(sheet, work, columns, self.widths, count, target + chances, 0)


@inline
def _weighted(sheet: Sheet, first: int, stride: int, count: int, weights: int) -> float:
    total = 0.0
    for k in range(count):
        total = fma(sheet[weights + k], sheet[first + k * stride], total)
    return total
