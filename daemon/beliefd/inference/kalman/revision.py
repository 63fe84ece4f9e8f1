"""The step back of Rauch, Tung and Striebel's smoother, in factored form.

To look back, a filter's state is [the carried variables | the others | the carried ones a slice earlier]. Later
readings bear on the rest only through the carried variables, and the rows of L D Lᵀ after theirs are just the
distribution of the rest given them.
"""

from beliefd.compiled.kernel import kernel
from beliefd.compiled.record import Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.kalman.gaussian import Motion, lower_entry, predict, row_at


class Revision(Record):
    regression: Motion  # cells for the whole state as a function of the carried variables
    earlier: Motion  # picks the last rows
    work: int

    @kernel
    def take_in(self, sheet: Sheet, belief: int, future: int) -> None:
        """Make `future` the belief about the carried variables: x = m + L₁ L₁₁⁻¹ (c - m₁) + L₂ e."""
        motion = self.regression
        carried, noises = motion.carried, motion.noises
        for i in range(motion.size):
            row, offset = motion.transition + i * carried, sheet[belief + row_at(i)]
            for k in range(carried - 1, -1, -1):
                weight = lower_entry(sheet, belief, i, k)
                for j in range(k + 1, carried):
                    weight -= sheet[row + j] * lower_entry(sheet, belief, j, k)
                sheet[row + k] = weight
                offset -= weight * sheet[belief + row_at(k)]
            sheet[motion.offset + i] = offset
            for noise in range(noises):
                sheet[motion.mixing + i * noises + noise] = lower_entry(sheet, belief, i, carried + noise)
            if i >= carried:
                sheet[motion.variances + i - carried] = sheet[belief + row_at(i) + i + 1]
        predict(sheet, motion, future, belief, self.work)

    @kernel
    def hand_back(self, sheet: Sheet, belief: int, future: int) -> None:
        """The belief about the slice before."""
        predict(sheet, self.earlier, belief, future, self.work)
