"""Checks that the readings of discrete variables are indices of their states."""

from collections.abc import Callable

import numpy as np

from beliefd.compiled.kernel import entry, specialise
from beliefd.compiled.record import Floats2, Ints2
from beliefd.network.network import Network


@entry
def _first_bad(values: Floats2, discrete: Ints2) -> int:
    for row in range(len(values)):
        for index in range(len(discrete)):
            value = values[row, discrete[index, 0]]
            if value == value and not (0 <= value < discrete[index, 1] and value == int(value)):
                return int(row * values.shape[1] + discrete[index, 0])
    return -1


def state_check(network: Network) -> Callable[[Floats2], None] | None:
    """A function that raises `ValueError` on bad (rows, readings); None if no reading is discrete."""
    columns = list(network.model.states_of(network.readings).items())
    discrete = np.array([(column, len(states)) for column, (_, states) in enumerate(columns) if states], np.int64)
    if not len(discrete):
        return None
    first_bad = specialise(_first_bad, np.zeros((2, 2)), discrete)

    def check(values: Floats2) -> None:
        if (bad := first_bad(values, discrete)) >= 0:
            row, column = divmod(bad, len(columns))
            name, states = columns[column]
            place = f"statements[{name!r}][{row}]" if name in network.statements else f"readings[{row}, {column}]"
            raise ValueError(
                f"{place} is {values[row, column]}, but {name} takes NaN or the index of"
                f" one of its states ({', '.join(states)})"
            )

    return check
