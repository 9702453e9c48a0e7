"""Causal effects of self-selected interventions: table + spec -> result."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from propensa.caches import find_writable_caches

if TYPE_CHECKING:
    from propensa.errors import InputError
    from propensa.pipeline.analysis import analyze, analyze_with_rows
    from propensa.result import Result
    from propensa.simulation import simulate
    from propensa.spec import Spec

__all__ = ["InputError", "Result", "Spec", "analyze", "analyze_with_rows", "simulate"]
__version__ = version("propensa")

find_writable_caches(__version__)

# Loaded on first use, so that the API process never imports numba.
_HOMES = {
    "InputError": "errors",
    "Result": "result",
    "Spec": "spec",
    "analyze": "pipeline.analysis",
    "analyze_with_rows": "pipeline.analysis",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'propensa' has no attribute {name!r}")
    return getattr(import_module(f"propensa.{_HOMES[name]}"), name)
