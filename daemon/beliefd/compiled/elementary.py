"""Elementary functions over lanes. The C library's take one number at a time."""

import math

from beliefd.compiled.kernel import inline
from beliefd.compiled.lanes import exponent_bits, fma, low_bits_as_exponent, where

# ln 2 in two parts; the first has trailing zeros, so that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_LOG_SERIES = tuple(2 / n for n in range(19, 0, -2))


@inline
def larger(a: float, b: float) -> float:
    """The larger, or `b` if either is NaN."""
    return where(a > b, a, b)


@inline
def smaller(a: float, b: float) -> float:
    """The smaller, or `b` if either is NaN."""
    return where(a < b, a, b)


@inline
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    total = fma(coefficients[0], x, coefficients[1])
    for power in range(2, len(coefficients)):
        total = fma(total, x, coefficients[power])
    return total


@inline
def exp(x: float) -> float:
    """eˣ = 2ᵏ eʳ with |r| ≤ ½ ln 2. It is 0 below -708 and infinite above 709."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    k = rounded - _ROUNDER
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    result = _polynomial(r, _EXP_SERIES) * low_bits_as_exponent(rounded)
    return where(x < -708.0, 0.0, where(x > 709.0, math.inf, result))


@inline
def log(x: float) -> float:
    """ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)) with x = 2ᵏ m. It is -∞ from 0 to 1e-307."""
    k = exponent_bits(x * math.sqrt(2)) - 1023.0
    m = x * low_bits_as_exponent(_ROUNDER - k)
    s = (m - 1.0) / (m + 1.0)
    result = fma(k, _LN2_HIGH, fma(k, _LN2_LOW, s * _polynomial(s * s, _LOG_SERIES)))
    result = where(x < 1e-307, where(x < 0.0, math.nan, -math.inf), result)
    return where(x > 1e307, math.inf, result)
