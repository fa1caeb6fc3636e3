"""The only part of the package that imports torch, which loads on first use."""

from importlib import import_module
from typing import Any

__all__ = ["balancing_multipliers", "balancing_weights"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("e2bstat.learn.layer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
