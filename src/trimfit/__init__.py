"""Fit curves, linear models and adaptive filters to data that contains outliers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from trimfit._config import show_config as show_config

# Names load on first use, so that `trimfit.reference` imports with no compiled module present.
_SUBMODULES = ("filters", "models", "reference", "sklearn", "stats")
_HOMES = {"show_config": "_config"}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"trimfit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'trimfit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"trimfit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
