"""Bounds the work that one tick spends on gaps, and shares it fairly."""

import numpy as np

from beliefd.compiled.kernel import inline
from beliefd.compiled.record import Counter, Ints, Record
from beliefd.inference.engine import Engine
from beliefd.readings.times import NEVER

_WORK_PER_TICK = 5_000_000  # multiplications


class Budget(Record):
    """Assets take turns in rounds, one stride each. An engine that leaps is never kept waiting."""

    stride: int  # slices that an asset may be moved in one turn
    left: Counter  # slices, in this tick
    round: Counter
    served_in: Ints  # by asset: the round of its last turn

    @classmethod
    def of(cls, engine: Engine) -> "Budget":
        stride = NEVER if engine.leaps else max(1, _WORK_PER_TICK // engine.cost)
        return cls(stride=stride, left=stride, round=0, served_in=np.zeros(0, np.int64))

    @inline
    def begin_tick(self) -> None:
        self.round += self.left > 0  # some was left over, so nobody is still waiting for a turn
        self.left = self.stride

    @inline
    def take_turn(self, asset: int, slices: int) -> bool:
        """Whether the asset may be moved that far now."""
        if self.stride == NEVER:
            return True
        if self.left <= 0 or self.served_in[asset] == self.round:
            return False
        self.served_in[asset] = self.round
        self.left -= slices
        return True
