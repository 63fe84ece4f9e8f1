"""Checks that the readings of discrete variables are indices of their states."""

from collections.abc import Callable

import numpy as np

from beliefd.compiled.kernel import entry, specialise
from beliefd.compiled.record import Floats2, Ints2
from beliefd.model.definition import Model


@entry
def _first_bad(values: Floats2, discrete: Ints2) -> int:
    for row in range(len(values)):
        for index in range(len(discrete)):
            value = values[row, discrete[index, 0]]
            if value == value and not (0 <= value < discrete[index, 1] and value == int(value)):
                return int(row * values.shape[1] + discrete[index, 0])
    return -1


def state_check(model: Model) -> Callable[[Floats2], None] | None:
    """A function that raises `ValueError` on bad (rows, readings); None if no reading is discrete."""
    variables = [model.variables[name] for name in model.reading_names]
    discrete = np.array([(column, len(v.states)) for column, v in enumerate(variables) if v.states], np.int64)
    if not len(discrete):
        return None
    first_bad = specialise(_first_bad, np.zeros((2, 2)), discrete)

    def check(values: Floats2) -> None:
        if (bad := first_bad(values, discrete)) >= 0:
            row, column = divmod(bad, len(variables))
            name, states = variables[column].name, variables[column].states
            raise ValueError(
                f"readings[{row}, {column}] is {values[row, column]}, but {name} takes NaN or the index of"
                f" one of its states ({', '.join(states)})"
            )

    return check
