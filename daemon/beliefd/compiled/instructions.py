"""Functions that exist only inside kernels, where they become a few machine instructions."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import types
from numba.core.typing import templates
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])
Typer = Callable[..., tuple[Any, ...] | None]


def define(function: Any, typer: Typer, emit: Callable[..., Any], *accepts: Any) -> None:
    """Teach numba a function.

    `typer` maps the arguments' types to (result, *arguments), or to None to decline them.
    `emit(context, builder, signature, *values)` writes the code.
    """

    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            found = typer(*arguments)
            return found and templates.signature(*found)

    templates.infer_global(function, types.Function(Template))
    lower(function, emit, *accepts)


def lower(key: Any, emit: Callable[..., Any], *accepts: Any) -> None:
    lower_builtin(key, *accepts)(lambda context, builder, signature, values: emit(context, builder, signature, *values))


def instruction(typer: Typer, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """`define` as a decorator, for a function whose Python body only documents it."""

    def register(declared: Function) -> Function:
        define(declared, typer, emit, types.VarArg(types.Any))
        return declared

    return register
