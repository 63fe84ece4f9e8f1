"""What a threshold alert could watch: each raw sensor, from above and from below."""

from typing import NamedTuple

import numpy as np

from beliefd.compiled.record import Floats2
from beliefd.model.definition import Model
from beliefd.model.terms import Name, Value, apply


class Signal(NamedTuple):
    value: Value  # the alert goes off while this is above its level
    sensor: str
    state: str | None
    sign: float

    def condition(self, level: float) -> str:
        if self.state is not None:
            return f"{self.sensor} is {self.state}"
        return f"{self.sensor} {'>' if self.sign > 0 else '<'} {self.sign * level:.5g}"


def signals_of(model: Model) -> list[Signal]:
    signals = []
    for name in (name for name in model.sensors if name not in model.outcomes):
        states = model.variables[name].states
        signals += [Signal(apply("equal", Name(name), index), name, state, 1) for index, state in enumerate(states)]
        signals += [] if states else [Signal(Name(name) * sign, name, None, sign) for sign in (1.0, -1.0)]
    return signals


def levels_for(signals: list[Signal], seen: Floats2, count: int) -> Floats2:
    """(signals, count), rising: half follow the values that were seen, and half are evenly spaced among them."""
    dense = np.quantile(seen, np.linspace(0, 1, count - count // 2), axis=0)
    low, high = np.quantile(seen, [0.001, 0.999], axis=0)
    even = np.linspace(low, high, count // 2)
    levels: Floats2 = np.ascontiguousarray(np.sort(np.vstack([dense, even]), axis=0).T)
    levels[[signal.state is not None for signal in signals]] = 0.5
    return levels
