"""Numbers that stand for one asset or for a tile of them, so that a kernel is written once.

A kernel does arithmetic as if on plain numbers. For one asset it is. For a tile each number is
`TILE` lanes wide, and the same source compiles to vector instructions. Both do the same operations
in the same order, so they give the same bits.

Lanes cannot take different branches: choose with `where`, and test with `lanes_where`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_cast, models, register_model

from beliefd.compiled.instructions import define, instruction

TILE = 32
FEWEST_IN_TILE = 5  # fewer rows are quicker one at a time than in a tile with idle lanes

_DOUBLE, _WORD, _INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)


class _LanesType(types.Type):
    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float) else None


class _MaskType(types.Type):
    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Boolean) else None


LANES, _MASK = _LanesType("Lanes"), _MaskType("Mask")


@register_model(_LanesType)
@register_model(_MaskType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE if kind == LANES else ir.IntType(1), TILE))


@lower_cast(types.Number, _LanesType)
@lower_cast(types.Boolean, _MaskType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if target == LANES:
        value = context.cast(builder, value, source, types.float64)
    empty = ir.VectorType(value.type, TILE)(ir.Undefined)
    first = builder.insert_element(empty, value, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, TILE)(None))


def on_numbers(*kinds: Any) -> tuple[Any, ...]:
    """The types of a function from numbers to a number."""
    return (LANES if LANES in kinds or _MASK in kinds else types.float64,) * (len(kinds) + 1)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, *values: Any) -> Any:
        kind = values[0].type
        suffix = "f64" if kind == _DOUBLE else f"v{TILE}f64"
        prototype = ir.FunctionType(kind, [kind] * len(values))
        function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.{suffix}")
        return builder.call(function, values)

    return emit


def _operator(names: str, result: Any, operands: tuple[Any, ...], method: str, *options: str) -> None:
    for name in names.split():
        define(
            getattr(operator, name),
            lambda *kinds: (result, *operands) if operands[0] in kinds else None,
            lambda context, builder, signature, *values: getattr(builder, method)(*options, *values),
            *operands,
        )


_operator("add iadd", LANES, (LANES, LANES), "fadd")
_operator("sub isub", LANES, (LANES, LANES), "fsub")
_operator("mul imul", LANES, (LANES, LANES), "fmul")
_operator("truediv", LANES, (LANES, LANES), "fdiv")
_operator("neg", LANES, (LANES,), "fneg")
_operator("lt", _MASK, (LANES, LANES), "fcmp_ordered", "<")
_operator("le", _MASK, (LANES, LANES), "fcmp_ordered", "<=")
_operator("gt", _MASK, (LANES, LANES), "fcmp_ordered", ">")
_operator("ge", _MASK, (LANES, LANES), "fcmp_ordered", ">=")
_operator("eq", _MASK, (LANES, LANES), "fcmp_ordered", "==")
_operator("ne", _MASK, (LANES, LANES), "fcmp_unordered", "!=")
_operator("and_ iand", _MASK, (_MASK, _MASK), "and_")
_operator("or_ ior", _MASK, (_MASK, _MASK), "or_")
define(abs, lambda kind: (LANES, LANES) if kind == LANES else None, _llvm("fabs"), LANES)


def _type_where(mask: Any, a: Any, b: Any) -> tuple[Any, ...]:
    number = on_numbers(mask, a, b)[0]
    return number, mask, number, number


@instruction(_type_where, lambda context, builder, signature, *values: builder.select(*values))
def where(mask: bool, a: float, b: float) -> float:
    """`a if mask else b`, lane by lane."""
    raise NotImplementedError


def _lane_bits(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    bits = builder.bitcast(mask, ir.IntType(TILE)) if signature.args[0] == _MASK else mask
    return builder.zext(bits, _WORD)


@instruction(lambda mask: (types.int64, mask), _lane_bits)
def lanes_where(mask: bool) -> int:
    """A bit for each lane in which `mask` holds."""
    raise NotImplementedError


@instruction(on_numbers, _llvm("fmuladd"))
def fma(a: float, b: float, c: float) -> float:
    """a × b + c. Fusing is spelled out so that the compiler cannot choose differently for a tile."""
    raise NotImplementedError


@instruction(on_numbers, _llvm("sqrt"))
def sqrt(x: float) -> float:
    """The square root, lane by lane."""
    raise NotImplementedError


@instruction(on_numbers, _llvm("floor"))
def floor(x: float) -> float:
    """The whole number at or below `x`, lane by lane."""
    raise NotImplementedError


def lanes_of(element: Any, like: Any) -> Any:
    """The machine type with as many of `element` as the value `like` has lanes."""
    return ir.VectorType(element, TILE) if isinstance(like.type, ir.VectorType) else element


def _shifted_bits(builder: Any, direction: str, x: Any) -> Any:
    words = lanes_of(_WORD, x)
    return getattr(builder, direction)(builder.bitcast(x, words), words(52 if words == _WORD else [52] * TILE))


def _to_exponent(context: Any, builder: Any, signature: Any, x: Any) -> Any:
    return builder.bitcast(_shifted_bits(builder, "shl", x), x.type)


@instruction(on_numbers, _to_exponent)
def low_bits_as_exponent(x: float) -> float:
    """The number whose sign and exponent bits are the lowest twelve bits of `x`."""
    raise NotImplementedError


def _from_exponent(context: Any, builder: Any, signature: Any, x: Any) -> Any:
    return builder.sitofp(builder.trunc(_shifted_bits(builder, "lshr", x), lanes_of(_INDEX, x)), x.type)


@instruction(on_numbers, _from_exponent)
def exponent_bits(x: float) -> float:
    """The sign and exponent bits of `x`, read as a whole number."""
    raise NotImplementedError
