"""The step back of Rauch, Tung and Striebel's smoother, in factored form.

To look back, a filter's state is [the carried variables | the others | the carried ones a slice earlier]. Later
readings bear on the rest only through the carried variables, and the rows of L D Lᵀ after theirs are just the
distribution of the rest given them.
"""

import math

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.record import Record
from beliefd.compiled.sheet import Sheet, copy_cells
from beliefd.inference.kalman.gaussian import NO_VARIANCE, Motion, lower_entry, predict, row_at

_FREE_SHIFT = 3.0  # sds
_WIDEST = 4.0  # times its variance


class Revision(Record):
    regression: Motion  # cells for the whole state as a function of the carried variables
    transport: Motion  # cells for a map of the carried variables
    earlier: Motion  # picks the last rows
    # First cells:
    moved: int  # a belief about the carried variables
    work: int

    @kernel
    def take_in(self, sheet: Sheet, belief: int, future: int) -> None:
        """Make `future` the belief about the carried variables: x = m + L₁ L₁₁⁻¹ (c - m₁) + L₂ e."""
        motion = self.regression
        carried, noises = motion.carried, motion.noises
        for i in range(motion.size):
            for k in range(carried):
                sheet[motion.transition + i * carried + k] = lower_entry(sheet, belief, i, k)
            _undo(sheet, motion, i, belief, sheet[belief + row_at(i)])
            for noise in range(noises):
                sheet[motion.mixing + i * noises + noise] = lower_entry(sheet, belief, i, carried + noise)
            if i >= carried:
                sheet[motion.variances + i - carried] = sheet[belief + row_at(i) + i + 1]
        predict(sheet, motion, future, belief, self.work)

    @kernel
    def take_in_part(self, sheet: Sheet, part: int, whole: int, future: int) -> None:
        """For one part of a mixture: it goes some way along the affine map that takes the whole to `future`.

        So a future that knows nothing changes nothing. Giving each part the whole future would not.
        """
        motion = self.transport
        for i in range(motion.size):
            for k in range(motion.size):
                was, becomes = sheet[whole + row_at(k) + k + 1], sheet[future + row_at(k) + k + 1]
                stretch = math.sqrt(becomes / was) if was > NO_VARIANCE else 0.0
                sheet[motion.transition + i * motion.size + k] = lower_entry(sheet, future, i, k) * stretch
            _undo(sheet, motion, i, whole, sheet[future + row_at(i)])
        predict(sheet, motion, part, self.moved, self.work)
        share = self._share(sheet, part, whole, future)
        for cell in range(row_at(motion.size) if share < 1 else 0):
            sheet[self.moved + cell] = share * sheet[self.moved + cell] + (1 - share) * sheet[part + cell]
        self._rein_in(sheet, part, max(self._shift(sheet, whole, future), _FREE_SHIFT))
        self.take_in(sheet, part, self.moved)

    @inline
    def _share(self, sheet: Sheet, part: int, whole: int, future: int) -> float:
        """The part's Kalman gain for the later readings, over the whole's. A narrow part is harder to move."""
        least = 1.0
        for k in range(self.transport.size):
            own, was, becomes = (
                sheet[part + row_at(k) + k + 1],
                sheet[whole + row_at(k) + k + 1],
                sheet[future + row_at(k) + k + 1],
            )
            if own < was and was > 1e-24 * sheet[whole + row_at(k)] ** 2 + 1e-90:
                left = min(becomes / was, 1.0)
                least = min(least, own / (was * left + own * (1 - left) + NO_VARIANCE))
        return least

    @inline
    def _rein_in(self, sheet: Sheet, part: int, furthest: float) -> None:
        """A part that is unlike the whole must not be thrown further than that was, or the next step throws it more."""
        moved, size, is_blown_up = self.moved, self.transport.size, False
        shift = self._shift(sheet, part, moved)
        for i in range(size):
            if shift > furthest:
                mean = sheet[part + row_at(i)]
                sheet[moved + row_at(i)] = mean + (sheet[moved + row_at(i)] - mean) * (furthest / shift)
            is_blown_up |= not _variance(sheet, moved, i) <= _WIDEST * _variance(sheet, part, i) + NO_VARIANCE
        for i in range(size if is_blown_up else 0):
            copy_cells(sheet, part + row_at(i) + 1, moved + row_at(i) + 1, i + 1)

    @kernel
    def _shift(self, sheet: Sheet, belief: int, other: int) -> float:
        """The Mahalanobis distance of another's mean, over the carried variables that are not known exactly."""
        total = 0.0
        for i in range(self.transport.size):
            mean, variance = sheet[belief + row_at(i)], sheet[belief + row_at(i) + i + 1]
            miss = sheet[other + row_at(i)] - mean
            for j in range(i):
                miss -= lower_entry(sheet, belief, i, j) * sheet[self.work + j]
            sheet[self.work + i] = miss
            total += miss**2 / variance if variance > 1e-24 * mean**2 + 1e-90 else 0.0
        return math.sqrt(total)

    @kernel
    def hand_back(self, sheet: Sheet, belief: int, future: int) -> None:
        """The belief about the slice before."""
        predict(sheet, self.earlier, belief, future, self.work)


@inline
def _undo(sheet: Sheet, motion: Motion, i: int, belief: int, mean: float) -> None:
    """Row i of a motion, from mean + row · e to a function of c = m + L e, with m and L those of a belief."""
    row = motion.transition + i * motion.carried
    for k in range(motion.carried - 1, -1, -1):
        for j in range(k + 1, motion.carried):
            sheet[row + k] -= sheet[row + j] * lower_entry(sheet, belief, j, k)
        mean -= sheet[row + k] * sheet[belief + row_at(k)]
    sheet[motion.offset + i] = mean


@inline
def _variance(sheet: Sheet, belief: int, i: int) -> float:
    total = 0.0
    for k in range(i + 1):
        total += lower_entry(sheet, belief, i, k) ** 2 * sheet[belief + row_at(k) + k + 1]
    return total
