"""The list of what a tick has to report."""

import struct
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import numpy as np

from beliefd.compiled.record import Counter, Flags2, Floats2, Record, Structured, array_of

UPDATE = np.dtype(
    [
        ("asset", np.int64),
        ("time", np.int64),  # NO_TIME if the readings have none
        ("slice", np.int64),
        ("arrival", np.int64),  # of the message behind it; NO_TIME for a forecast
        ("stale", np.bool_),
        ("troubled", np.bool_),  # whether a reading is in conflict or a sensor silent
        ("new_advice", np.bool_),
        ("best", np.int32),
        ("row", np.int64),  # in the engine's batch
    ],
    align=True,
)


# The updates as tuples of their fields, in a third of the time of `tolist`.
each_update: Callable[[Any], Iterator[tuple[Any, ...]]] = struct.Struct("4q3?iq").iter_unpack


class Updates(Record):
    count: Counter
    entries: Annotated[Structured, array_of(UPDATE)]
    figures: Floats2  # (updates, the engine's answers)
    # (updates, readings); meaningful where `troubled`:
    conflict: Flags2
    silent: Flags2

    @classmethod
    def empty(cls, capacity: int, answers: int, width: int) -> "Updates":
        return cls(
            count=0,
            entries=np.zeros(capacity, UPDATE),
            figures=np.zeros((capacity, answers)),
            conflict=np.zeros((capacity, width), bool),
            silent=np.zeros((capacity, width), bool),
        )
