"""A decision that sets a number, whose expected utility is a parabola."""

import math
from collections.abc import Callable
from typing import NamedTuple

from beliefd.decision.diagram import rewards, total
from beliefd.decision.weigher import Weigher
from beliefd.inference.questions import if_seen
from beliefd.model.expressions import DELAY
from beliefd.model.polynomial import NotPolynomialError, as_polynomial
from beliefd.model.terms import Name, Value, apply, is_number, where
from beliefd.network.network import Network


class Setting(NamedTuple):
    """In the order of its columns. The utility of x is `utility` + `slope` (x - `best`) + `bend` (x - `best`)²."""

    best: Value
    advice: Value  # the adviser puts its own here
    utility: Value
    held_utility: Value  # of leaving it as it was last set
    slope: Value
    bend: Value


def reward_of(network: Network, setting: Value) -> Value:
    """The expected utility in this slice alone."""
    fixed = {Name(network.model.decisions[0].name): setting, DELAY: 0.0}
    found: Value = total(Weigher(network, 0, fixed), rewards(network.model)).item()
    return found


def best_setting(network: Network, future: Callable[[float], Value] = lambda _: 0.0) -> Setting:
    """`future` gives what the later slices are worth after a setting."""
    decision = network.model.decisions[0]
    held, limits = Name(decision.name), network.model.variables[decision.name].range
    assert limits
    try:
        as_polynomial(if_seen(network, [reward_of(network, held)])[0], [held], 2)
    except NotPolynomialError:
        raise decision.place.error(
            f'the utilities must be at most quadratic in a decision with a "range". Give it "options" instead,'
            f" like [{limits[0]:g}, {sum(limits) / 2:g}, {limits[1]:g}]: options that are numbers count as numbers."
        ) from None
    middle, reach = sum(limits) / 2, (limits[1] - limits[0]) / 2
    low, centre, high = (reward_of(network, at) + future(at) for at in (limits[0], middle, limits[1]))
    rise, bend = (high - low) * (0.5 / reach), (high + low - 2.0 * centre) * (0.5 / reach**2)

    def utility(offset: Value) -> Value:
        return centre + (rise + bend * offset) * offset

    peak = apply("min", apply("max", apply("divide", rise, -2.0 * bend), -reach), reach)
    offset = where(apply("less", bend, 0.0), peak, where(apply("less", low, high), reach, -reach))
    offset = where(is_number(bend), offset, math.nan)
    best = apply("min", apply("max", middle + offset, limits[0]), limits[1])
    return Setting(best, best, utility(offset), utility(held - middle), rise + 2.0 * bend * offset, bend)
