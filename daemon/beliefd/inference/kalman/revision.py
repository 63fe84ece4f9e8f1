"""The step back of Rauch, Tung and Striebel's smoother, in factored form.

To look back, a filter's state is [the carried variables | the others | the carried ones a slice earlier]. Later
readings bear on the rest only through the carried variables, and the rows of L D Lᵀ after theirs are just the
distribution of the rest given them.
"""

import math

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.record import Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.kalman.gaussian import NO_VARIANCE, Motion, lower_entry, predict, row_at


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
        """For one part of a mixture: it goes by the affine map that takes the whole to `future`.

        So a future that knows nothing changes nothing. Giving each part the whole future would, and can diverge.
        """
        motion = self.transport
        for i in range(motion.size):
            for k in range(motion.size):
                was, becomes = sheet[whole + row_at(k) + k + 1], sheet[future + row_at(k) + k + 1]
                stretch = math.sqrt(becomes / was) if was > NO_VARIANCE else 0.0
                sheet[motion.transition + i * motion.size + k] = lower_entry(sheet, future, i, k) * stretch
            _undo(sheet, motion, i, whole, sheet[future + row_at(i)])
        predict(sheet, motion, part, self.moved, self.work)
        self.take_in(sheet, part, self.moved)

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
