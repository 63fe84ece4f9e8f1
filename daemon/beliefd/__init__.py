"""beliefd keeps a belief about every asset from its telemetry, and says what to do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beliefd.files.problems import BadFileError
    from beliefd.fleet import Filter
    from beliefd.model.definition import Model
    from beliefd.model.load import load_model

__all__ = ["BadFileError", "Filter", "Model", "load_model"]

# Importing numba takes most of a second, which `beliefd --help` should not pay.
_HOMES = {
    "BadFileError": "beliefd.files.problems",
    "Filter": "beliefd.fleet",
    "Model": "beliefd.model.definition",
    "load_model": "beliefd.model.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'beliefd' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
