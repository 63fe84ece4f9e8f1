"""Runs terms: a list of instructions over the cells of a sheet.

One compiled interpreter serves every model, so a new or edited model compiles nothing. A tile shares
the cost of decoding an instruction among its lanes.
"""

import math

from beliefd.compiled.elementary import WIDEST_ANGLE, exp, larger, log, log1p, power, sine, smaller, tanh
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import floor, lanes_where, sqrt, where
from beliefd.compiled.random import poisson_quantile, uniform
from beliefd.compiled.record import Ints2
from beliefd.compiled.sheet import Sheet, number

# "keep" copies a parameter to its place, and notes whether it is a usable number.
INSTRUCTIONS = (
    *("multiply_add", "keep", "add", "subtract", "multiply", "divide", "less", "at_most", "equal", "allows", "where"),
    *("min", "max", "abs", "sqrt", "exp", "log", "floor", "uniform", "log1p", "tanh", "poisson_quantile"),
    *("power", "sin", "cos", "modulo", "tan", "asin", "acos", "atan2", "lgamma", "erfc"),
)
_MULTIPLY_ADD, _KEEP, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _LESS, _AT_MOST, _EQUAL, _ALLOWS, _WHERE = range(11)
_MIN, _MAX, _ABS, _SQRT, _EXP, _LOG, _FLOOR, _UNIFORM, _LOG1P, _TANH, _POISSON_QUANTILE = range(11, 22)
_POWER, _SIN, _COS, _MODULO, _TAN, _ASIN, _ACOS, _ATAN2, _LGAMMA, _ERFC = range(22, 32)

SPARE_CELL = 0
_LARGEST = 1e200


@kernel
def run(sheet: Sheet, program: Ints2) -> bool:
    """Each row is (instruction, target, three operands). Says whether all that was kept is usable."""
    usable = True
    for step in range(len(program)):
        code, target = program[step, 0], program[step, 1]
        a, b = number(sheet, program[step, 2]), number(sheet, program[step, 3])
        if code == _MULTIPLY_ADD:
            sheet[target] = a * b + number(sheet, program[step, 4])
        elif code == _KEEP:
            sheet[target] = a
            usable &= abs(a) < _LARGEST
        elif code == _ADD:
            sheet[target] = a + b
        elif code == _SUBTRACT:
            sheet[target] = a - b
        elif code == _MULTIPLY:
            sheet[target] = a * b
        elif code == _DIVIDE:
            sheet[target] = a / b
        elif code == _LESS:
            sheet[target] = where(a < b, 1.0, 0.0)
        elif code == _AT_MOST:
            sheet[target] = where(a <= b, 1.0, 0.0)
        elif code == _EQUAL:
            sheet[target] = where(a == b, 1.0, 0.0)
        elif code == _ALLOWS:
            sheet[target] = where((a == b) | (a != a), 1.0, 0.0)
        elif code == _WHERE:
            sheet[target] = where(a != 0.0, b, number(sheet, program[step, 4]))
        elif code == _MIN:
            sheet[target] = where(a != a, a, smaller(a, b))
        elif code == _MAX:
            sheet[target] = where(a != a, a, larger(a, b))
        elif code == _ABS:
            sheet[target] = abs(a)
        elif code == _SQRT:
            sheet[target] = sqrt(a)
        elif code == _EXP:
            sheet[target] = exp(a)
        elif code == _LOG:
            sheet[target] = log(a)
        elif code == _FLOOR:
            sheet[target] = floor(a)
        elif code == _UNIFORM:
            sheet[target] = uniform(a, b)
        else:
            _run_long(sheet, code, target, a, b)
    return usable


@inline
def _run_long(sheet: Sheet, code: int, target: int, a: float, b: float) -> None:
    """Lanes that the vector form does not serve go to the C library, each alone."""
    result, served = a, code < _POWER
    if code == _LOG1P:
        result = log1p(a)
    elif code == _TANH:
        result = tanh(a)
    elif code == _POISSON_QUANTILE:
        result = poisson_quantile(a, b)
    elif code == _POWER:
        result, served = power(a, b)
    elif code <= _COS:
        result, served = sine(a, 1.0 if code == _COS else 0.0), abs(a) <= WIDEST_ANGLE
    sheet[target] = where(served, result, a)
    left = ~lanes_where(served) & ((1 << sheet.width) - 1)
    if left:
        sheet[SPARE_CELL] = b
        for lane in range(sheet.width):
            if left >> lane & 1:
                sheet[target, lane] = _from_library(code, sheet[target, lane], sheet[SPARE_CELL, lane])


@kernel
def _from_library(code: int, a: float, b: float) -> float:
    if code == _POWER:
        return math.pow(a, b)
    if code == _MODULO:
        return a % b
    if code == _SIN:
        return math.sin(a)
    if code == _COS:
        return math.cos(a)
    if code == _TAN:
        return math.tan(a)
    if code == _ASIN:
        return math.asin(a)
    if code == _ACOS:
        return math.acos(a)
    if code == _ATAN2:
        return math.atan2(a, b)
    if code == _LGAMMA:
        return math.lgamma(a)
    return math.erfc(a)
