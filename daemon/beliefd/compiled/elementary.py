"""Elementary functions over lanes. The C library's take one number at a time."""

import math

from beliefd.compiled.kernel import inline
from beliefd.compiled.lanes import exponent_bits, floor, fma, low_bits_as_exponent, where

# ln 2 in two parts; the first has trailing zeros, so that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_LOG_SERIES = tuple(2 / n for n in range(19, 0, -2))
# The same without their first terms, for where those must be kept apart.
_EXP_TAIL = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_LOG_TAIL = tuple(2 / n for n in range(23, 2, -2))
_SIN_TAIL = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(17, 2, -2))
_COS_SERIES = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(16, -1, -2))
# π / 2 in three parts (Cody and Waite). Multiples of the first two are exact up to the widest angle.
_QUARTER_TURN = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
WIDEST_ANGLE = 1e6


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
def _split_exp(x: float) -> tuple[float, float]:
    """2ᵏ and r, with eˣ = 2ᵏ eʳ and |r| ≤ ½ ln 2."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    k = rounded - _ROUNDER
    return low_bits_as_exponent(rounded), fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))


@inline
def exp(x: float) -> float:
    """It is 0 below -708 and infinite above 709."""
    scale, r = _split_exp(x)
    return where(x < -708.0, 0.0, where(x > 709.0, math.inf, _polynomial(r, _EXP_SERIES) * scale))


@inline
def tanh(x: float) -> float:
    """g / (g + 2) with g = e²ˣ - 1, which is formed without the 1 so that a small x keeps its digits."""
    scale, r = _split_exp(smaller(40.0, 2.0 * abs(x)))
    growth = fma(scale, r * _polynomial(r, _EXP_TAIL), scale - 1.0)
    return where(x < 0.0, -growth, growth) / (growth + 2.0)


@inline
def _split_log(x: float) -> tuple[float, float]:
    """k and m, with x = 2ᵏ m and √½ ≤ m < √2."""
    k = exponent_bits(x * math.sqrt(2)) - 1023.0
    return k, x * low_bits_as_exponent(_ROUNDER - k)


@inline
def log(x: float) -> float:
    """ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)). It is -∞ from 0 to 1e-307."""
    k, m = _split_log(x)
    s = (m - 1.0) / (m + 1.0)
    result = fma(k, _LN2_HIGH, fma(k, _LN2_LOW, s * _polynomial(s * s, _LOG_SERIES)))
    result = where(x < 1e-307, where(x < 0.0, math.nan, -math.inf), result)
    return where(x > 1e307, math.inf, result)


@inline
def log1p(x: float) -> float:
    """ln (1 + x), with what the sum lost to rounding put back."""
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total
    return log(total) + where(lost == lost, lost, 0.0)


@inline
def _long_log(x: float) -> tuple[float, float]:
    """ln x as a sum of two numbers, to about 18 digits."""
    k, m = _split_log(x)
    above, below = m - 1.0, m + 1.0
    inverse = 1.0 / below
    s = above * inverse
    s_lost = fma(-s, m - (below - 1.0), fma(-s, below, above)) * inverse
    whole, square = k * _LN2_HIGH, s * s
    high = whole + 2.0 * s
    tail = fma(s * square, _polynomial(square, _LOG_TAIL), s_lost * fma(2.0, square, 2.0))
    low = fma(k, _LN2_LOW, tail) + (2.0 * s - (high - whole))
    total = high + low
    return total, low - (total - high)


@inline
def _is_odd(whole: float) -> bool:
    return floor(0.5 * whole) != 0.5 * whole


@inline
def power(x: float, y: float) -> tuple[float, bool]:
    """xʸ = exp(y ln x), and whether it holds: it does not at the ends of the range of numbers."""
    size = abs(x)
    high, low = _long_log(size)
    exponent = y * high
    rough = exp(exponent)
    result = where(x == 0.0, 0.0, fma(rough, fma(y, low, fma(y, high, -exponent)), rough))
    signed = where(_is_odd(y), where(x == 0.0, x, where(x < 0.0, -result, result)), result)
    ordinary = (size > 1e-300) & (size < 1e300) & (abs(exponent) < 700.0)
    return where(floor(y) == y, signed, where(x < 0.0, math.nan, result)), ordinary | ((x == 0.0) & (y > 0.0))


@inline
def sine(x: float, quarter_turns: float) -> float:
    """sin(x + quarter_turns × π / 2), for |x| up to `WIDEST_ANGLE`. One quarter turn gives the cosine."""
    k = floor(fma(x, 2 / math.pi, 0.5))
    r = fma(k, -_QUARTER_TURN[2], fma(k, -_QUARTER_TURN[1], fma(k, -_QUARTER_TURN[0], x)))
    square, quarter = r * r, k + quarter_turns
    near_zero = fma(r * square, _polynomial(square, _SIN_TAIL), r)
    result = where(_is_odd(quarter), _polynomial(square, _COS_SERIES), near_zero)
    return where(_is_odd(floor(0.5 * quarter)), -result, result)
