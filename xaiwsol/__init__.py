"""Measure how well a classifier's heatmaps find the object."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0.dev0"
__all__ = ["attribute", "score"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without torch or numba.
    if name in __all__:
        return getattr(import_module(f"xaiwsol.api.{name}"), name)
    if name == "nbdt":
        return import_module("xaiwsol.nbdt")
    raise AttributeError(f"module 'xaiwsol' has no attribute {name!r}")
