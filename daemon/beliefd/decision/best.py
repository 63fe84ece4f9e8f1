"""Which option is best. A tie goes to the earlier."""

import math
from collections.abc import Iterable

from beliefd.compiled.kernel import entry, inline
from beliefd.compiled.record import Ints, Matrix
from beliefd.model.terms import Value, apply, where

# Utilities this close, for their size, differ only by rounding.
_TIE = 1e-12
WORST = -1e308  # an option that is worth no more than this is never the best


@inline
def exceeds(utility: float, other: float, margin: float) -> bool:
    return utility > other + margin + _TIE * abs(other)


@inline
def best_option(answers: Matrix, row: int, first: int, count: int) -> int:
    """Given the expected utilities from column `first` on."""
    best, to_beat = 0, WORST
    for option in range(count):
        if exceeds(answers[row, first + option], to_beat, 0.0):
            best, to_beat = option, answers[row, first + option]
    return best


@entry
def best_options(utilities: Matrix, best: Ints) -> None:
    for row in range(len(best)):
        best[row] = best_option(utilities, row, 0, utilities.shape[1])


def best_of(utilities: Iterable[Value]) -> Value:
    """`best_option`, as a term."""
    best: Value = 0.0
    to_beat: Value = -math.inf
    for option, utility in enumerate(utilities):
        is_better = apply("less", to_beat, utility)
        best = where(is_better, float(option), best)
        to_beat = where(is_better, utility + _TIE * apply("abs", utility), to_beat)
    return best


def is_best(utilities: Iterable[Value]) -> list[Value]:
    best = best_of(listed := list(utilities))
    return [apply("equal", best, option) for option in range(len(listed))]
