"""Dose-response curves from observational data, by End-to-End Balancing."""

from importlib import import_module
from typing import TYPE_CHECKING

from e2bstat import learn
from e2bstat.balance.errors import BalanceError
from e2bstat.learn.options import Training

if TYPE_CHECKING:
    from e2bstat import datasets
    from e2bstat.balance_model import Balance
    from e2bstat.dose_response import DoseResponse
    from e2bstat.results.pooling import pool
    from e2bstat.results.record import load

__all__ = ["Balance", "BalanceError", "DoseResponse", "Training", "datasets", "learn", "load", "pool"]

# These load on first use, as in SciPy, since they bring Numba and much of SciPy with them.
_LAZY_MODULES = {
    "Balance": "balance_model",
    "DoseResponse": "dose_response",
    "load": "results.record",
    "pool": "results.pooling",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any attribute of the package

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return getattr(import_module(f"e2bstat.{_LAZY_MODULES[name]}"), name)
        if name == "results":  # for `results.record.from_record`
            import_module("e2bstat.results.record")
        if name in ("datasets", "results"):
            return import_module(f"e2bstat.{name}")
        raise AttributeError(f"module 'e2bstat' has no attribute {name!r}")
