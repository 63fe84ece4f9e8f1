"""Which option to advise."""

import math

from beliefd.compiled.kernel import entry, inline
from beliefd.compiled.record import Ints, Matrix

# Utilities this close, for their size, differ only by rounding.
_TIE = 1e-12


@inline
def best_option(answers: Matrix, row: int, first: int) -> int:
    """The option of highest expected utility, given these from column `first` on. Ties go to the earlier."""
    best, to_beat = 0, -math.inf
    for option in range(answers.shape[1] - first):
        utility = answers[row, first + option]
        if utility > to_beat:
            best, to_beat = option, utility + _TIE * abs(utility)
    return best


@entry
def best_options(answers: Matrix, first: int, best: Ints) -> None:
    for row in range(len(best)):
        best[row] = best_option(answers, row, first)
