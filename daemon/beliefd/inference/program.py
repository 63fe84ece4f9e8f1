"""Runs terms: a list of instructions over the cells of a sheet.

One compiled interpreter serves every model, so a new or edited model compiles nothing. A tile shares
the cost of decoding an instruction among its lanes.
"""

import math

import numpy as np

from beliefd.compiled.elementary import exp, larger, log, smaller
from beliefd.compiled.kernel import kernel
from beliefd.compiled.lanes import sqrt, where
from beliefd.compiled.record import Ints2
from beliefd.compiled.sheet import Sheet, number

# "keep" copies a parameter to its place, and notes whether it is a usable number.
INSTRUCTIONS = (
    *("keep", "add", "subtract", "multiply", "divide", "less", "at_most", "equal", "allows", "where"),
    *("min", "max", "abs", "sqrt", "exp", "log"),
    *("power", "modulo", "floor", "sin", "cos", "tan", "asin", "acos", "atan2", "tanh", "erfc"),
)
_KEEP, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _LESS, _AT_MOST, _EQUAL, _ALLOWS, _WHERE = range(10)
_MIN, _MAX, _ABS, _SQRT, _EXP, _LOG = range(10, 16)
_POWER, _MODULO, _FLOOR, _SIN, _COS, _TAN, _ASIN, _ACOS, _ATAN2, _TANH, _ERFC = range(16, 27)

SPARE_CELL = 0
_LARGEST = 1e200


@kernel
def run(sheet: Sheet, program: Ints2) -> bool:
    """Each row is (instruction, target, three operands). Says whether all that was kept is usable."""
    usable = True
    for step in range(len(program)):
        code, target = program[step, 0], program[step, 1]
        a, b = number(sheet, program[step, 2]), number(sheet, program[step, 3])
        if code == _KEEP:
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
        else:
            sheet[target], sheet[SPARE_CELL] = a, b
            for lane in range(sheet.width):
                sheet[target, lane] = _from_library(code, sheet[target, lane], sheet[SPARE_CELL, lane])
    return usable


@kernel
def _from_library(code: int, a: float, b: float) -> float:
    if code == _POWER:
        return math.pow(a, b)
    if code == _MODULO:
        return a % b
    if code == _FLOOR:
        return float(np.floor(a))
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
    if code == _TANH:
        return math.tanh(a)
    return math.erfc(a)
