"""The decorator that turns a function into cached machine code."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _digest_of_kernel_sources() -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for path in sorted(package.glob("*/*.py")) + sorted(package.glob("*/*/*.py")):
        source = path.read_bytes()
        if path.parent.name == "compiled" or b"beliefd.compiled" in source:
            digest.update(source)
    return digest.hexdigest()


_DIGEST = _digest_of_kernel_sources()


class _Cache(FunctionCache):
    """Stale when any kernel changes. numba watches only the function's own file, not its callees'."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _DIGEST


# Kernels work in memory that the caller owns, so they need no reference counting (`_nrt`).
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only other kernels call."""
    compiled = numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Callable[Arguments, Result], compiled)


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function into the kernels that call it."""
    compiled = numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast(Callable[Arguments, Result], compiled)


def entry(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls, and keep the result on disk."""
    compiled = numba.njit(function, **_OPTIONS)
    compiled._cache = _Cache(function)
    return cast(Callable[Arguments, Result], compiled)


def specialise(function: Callable[..., Result], *examples: object) -> Callable[..., Result]:
    """Compile an entry now for arguments like `examples`, and return it without its type dispatch.

    Dispatch costs more than a small filter does. Nothing checks the arguments of the result.
    """
    dispatcher: Any = function
    return cast(Callable[..., Result], dispatcher.compile(tuple(map(numba.typeof, examples))))
