"""Tells new values from the cached ones that some sources send again."""

import math

import numpy as np

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.record import Flags, Flags2, Floats2, Record


class Repeats(Record):
    ignored: Flags  # by source
    # (assets, readings): the last value to arrive from such a source, if there is one.
    values: Floats2
    known: Flags2

    @classmethod
    def empty(cls, ignored: list[bool], width: int) -> "Repeats":
        return cls(ignored=np.array(ignored, bool), values=np.zeros((0, width)), known=np.zeros((0, width), bool))

    @inline
    def is_new(self, asset: int, source: int, column: int, value: float) -> bool:
        cached = self.ignored[source] and self.known[asset, column] and self.values[asset, column] == value
        return not (cached or math.isnan(value))

    @inline
    def has_nothing_new(self, asset: int, source: int, values: Floats2, row: int) -> bool:
        for column in range(values.shape[1] if self.ignored[source] else 0):
            if self.is_new(asset, source, column, values[row, column]):
                return False
        return bool(self.ignored[source])

    @kernel
    def remember(self, asset: int, values: Floats2, row: int, known: bool) -> None:
        """With `known` false, whatever comes next for these readings is new."""
        for column in range(values.shape[1]):
            if not math.isnan(values[row, column]):
                self.values[asset, column], self.known[asset, column] = values[row, column], known
