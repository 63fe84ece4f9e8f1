"""The one interface to every method of filtering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from beliefd.compiled.kernel import specialise
from beliefd.compiled.record import Floats2
from beliefd.inference.advance import Method, advance
from beliefd.inference.batch import Batch


@dataclass(frozen=True)
class Engine:
    """Holds no belief, only a plan and scratch memory; so it serves any number of assets, in one thread."""

    name: str
    reason: str
    cost: int  # multiplications in one update of one asset, roughly
    leaps: bool  # whether a gap costs only the logarithm of its length
    method: Method

    @property
    def row_size(self) -> int:
        """How many numbers the pool keeps for one belief."""
        return self.method.frame.row_size

    @cached_property
    def advance(self) -> Callable[[Batch, Floats2], None]:
        """Carry out a batch, given its readings as a C-ordered (rows, readings) array of float64.

        Compiled, or loaded from the cache, when first asked for.
        """
        return partial(specialise(advance, self.method, self.batch(1), np.zeros((2, 2))), self.method)

    def batch(self, rows: int, slots: int = 0, order: Literal["C", "F"] = "C") -> Batch:
        """Memory for a batch. Order "F" suits a fleet that is always stepped as a whole."""
        frame = self.method.frame
        return Batch(
            pool=np.zeros((slots, self.row_size), order=order),
            constants=np.zeros((0, 0)),
            count=0,
            owner=np.zeros(rows, np.int64),
            source=np.zeros(rows, np.int64),
            target=np.zeros(rows, np.int64),
            gap=np.ones(rows, np.int64),
            in_place=False,
            carried=np.zeros((rows, 0), bool),
            answers=np.zeros((rows, len(frame.later.answers)), order=order),
            conflicts=np.zeros(rows, np.int64),
            left_out=np.zeros((rows, frame.reading_count), bool),
        )
