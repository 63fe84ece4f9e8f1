"""Random numbers over lanes. Each is a function of a key and a counter, so there is no state to share.

Each function has a twin for arrays, with which terms are folded and evaluated.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike, NDArray

from beliefd.compiled.elementary import exp
from beliefd.compiled.instructions import instruction
from beliefd.compiled.kernel import inline
from beliefd.compiled.lanes import lanes_of, lanes_where, on_numbers, where

_GOLDEN = 0x9E3779B97F4A7C15
# SplitMix64's finaliser: each round folds the bits by a shift, and multiplies them.
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
_LAST_COUNTER = 2.0**53
# 52 random bits under the exponent of 1.0 lie in [1, 2). Less this, they lie strictly in (0, 1).
_BITS_OF_ONE, _ALMOST_ONE = 0x3FF << 52, 1 - 2.0**-53
_NEGLIGIBLE = 1e-17


def _split_mix(context: Any, builder: Any, signature: Any, key: Any, counter: Any) -> Any:
    word = lanes_of(ir.IntType(64), key)  # a vector type repeats a constant in every lane
    bits = builder.add(builder.bitcast(key, word), builder.mul(builder.fptosi(counter, word), word(_GOLDEN)))
    bits = builder.add(bits, word(_GOLDEN))
    for shift, factor in _ROUNDS:
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, word(shift))), word(factor))
    return builder.bitcast(builder.or_(builder.lshr(bits, word(12)), word(_BITS_OF_ONE)), key.type)


@instruction(on_numbers, _split_mix)
def _from_one_to_two(key: float, counter: float) -> float:
    """What SplitMix64 gives `counter` + 1 steps after the state `key`, as a mantissa."""
    raise NotImplementedError


@inline
def uniform(key: float, counter: float) -> float:
    """Strictly between 0 and 1, and fit to be a key itself. `counter` is whole; past 2⁵³ it counts as 0."""
    return _from_one_to_two(key, where(abs(counter) <= _LAST_COUNTER, counter, 0.0)) - _ALMOST_ONE


def uniforms(key: ArrayLike, counter: ArrayLike) -> NDArray[np.float64]:
    """`uniform` for arrays, with the same bits."""
    steps = np.where(np.abs(counter) <= _LAST_COUNTER, counter, 0).astype(np.int64).view(np.uint64)
    with np.errstate(over="ignore"):
        bits = np.asarray(key, np.float64).view(np.uint64) + (steps + 1) * _GOLDEN
        for shift, factor in _ROUNDS:
            bits = (bits ^ bits >> shift) * factor
    return np.asarray(bits >> 12 | _BITS_OF_ONE).view(np.float64) - _ALMOST_ONE


@inline
def poisson_quantile(rate: float, share: float) -> float:
    """The first count at which the chances add up to `share`. It takes a step for each, so keep `rate` below 700."""
    chance = exp(-rate)
    count, step, total = 0.0, 0.0, chance
    short = total < share
    while lanes_where(short):
        step += 1.0
        count = where(short, step, count)
        chance = chance * rate * (1.0 / step)
        total = total + chance
        # Rounding may leave the total short of a share near 1 for ever.
        short = short & (total < share) & (chance > _NEGLIGIBLE * total)
    return count


def poisson_quantiles(rate: ArrayLike, share: ArrayLike) -> NDArray[np.float64]:
    """`poisson_quantile` for arrays."""
    chance = total = np.exp(np.negative(rate))
    short = np.less(total, share)
    count, step = np.zeros(short.shape), 0
    while short.any():
        step += 1
        count += short
        chance = chance * rate / step
        total = total + chance
        short = short & (total < share) & (chance > _NEGLIGIBLE * total)
    return count
