"""Figures. Importing this package imports matplotlib, so results do so only when asked to plot."""

from e2bstat.plots.weights import love, weight_spread

__all__ = ["love", "weight_spread"]
