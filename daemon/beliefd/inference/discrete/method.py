"""The filter for a discrete network, and its leap over many silent slices.

The belief that is carried is about the *interface*: the variables that the next slice depends on. Given those,
nothing else in the past matters. It is a table for each *cluster* of them, which is exact if there is one cluster, or
if the clusters are independent. Otherwise it is Boyen and Koller's approximation.
"""

import math

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import fma
from beliefd.compiled.record import Ints2, Record
from beliefd.compiled.sheet import Sheet, copy_cells, fill_cells
from beliefd.inference.discrete.schedule import Schedule, floored, normalise
from beliefd.inference.discrete.update import Tables
from beliefd.inference.frame import Frame


class JunctionTree(Record):
    frame: Frame
    tables: Tables
    silent: Schedule
    silent_cost: int
    clusters: Ints2  # (offset in the belief, size); none if a gap must be walked
    # First cells:
    after: int
    powers: int  # two square matrices for the largest cluster

    @inline
    def update(self, sheet: Sheet, first: bool) -> bool:
        return self.tables.update(sheet, self.frame, first)

    @inline
    def update_carefully(self, sheet: Sheet, first: bool) -> bool:
        return self.tables.update_carefully(sheet, self.frame, first)

    def revise(self, sheet: Sheet, first: bool, last: bool) -> None:
        raise NotImplementedError  # see `hindsight`

    @kernel
    def skip(self, sheet: Sheet, slices: int) -> None:
        tables, clusters, squaring = self.tables, self.clusters, 0.0
        for cluster in range(len(clusters)):
            squaring += clusters[cluster, 1] ** 3 * math.log2(slices)
        if len(clusters) and (slices - tables.size) * float(self.silent_cost) > squaring:
            for cluster in range(len(clusters)):
                self._leap(sheet, clusters[cluster, 0], clusters[cluster, 1], slices)
        elif tables.size:
            for _ in range(slices):
                self.silent.run(sheet)
                copy_cells(sheet, self.after, tables.before, tables.size)

    @kernel
    def _leap(self, sheet: Sheet, offset: int, size: int, slices: int) -> None:
        """Find the transition matrix, a row for each certain start, and raise it to a power by squaring."""
        before, saved = self.tables.before + offset, self.tables.saved
        power, square = self.powers, self.powers + size * size
        copy_cells(sheet, before, saved, size)
        for state in range(size):
            fill_cells(sheet, before, size, 0.0)
            sheet[before + state] = 1.0
            self.silent.run(sheet)
            copy_cells(sheet, self.after + offset, power + state * size, size)
        while slices:
            if slices & 1:
                _move(sheet, saved, power, before, size)
                copy_cells(sheet, before, saved, size)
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
