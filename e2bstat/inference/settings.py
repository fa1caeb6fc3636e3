"""The tuned numbers of the tests of shape. They move no estimate or interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ShapeTestSettings:
    trend_share: float = 0.8  # of a test's level, that goes to the trend contrast
    waves: int = 4  # cosines of the dose's rank that share the rest; more would cost power
    far: float = 3.0  # standard deviations of the dose, beyond which the trend contrast levels off


SETTINGS = ShapeTestSettings()
