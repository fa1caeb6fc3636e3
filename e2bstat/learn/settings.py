"""Training's tuned numbers. benchmarks/accuracy/settings.py halves and doubles each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingSettings:
    width: int = 16  # of the network's hidden layers
    bound: float = 5.0  # on a log base weight and on a standardised feature, so that no row is lost
    learning_rate: float = 0.06  # at the first step
    damping: float = 0.003  # Adam's epsilon: a gradient far below it is noise, and must not be followed
    # When the built-in outcome model takes off the confounding, little is left to learn.
    refining_steps: int = 5
    refining_rows: int = 1_000
    # When nothing does, or the user's own model, the weights may have most of the work.
    removing_steps: int = 60
    removing_rows: int = 20_000
    rows_per_constraint: int = 20  # at the least
    bends: float = 8.0  # in the random curves, in multiples of the variance that the rows resolve
    # The power of the weights' design effect in the loss. The responses leave out some of what real outcomes
    # do, and uneven weights would magnify that.
    evenness: float = 0.5


SETTINGS = TrainingSettings()


@dataclass(frozen=True)
class PriorSettings:
    """Responses that do not come from the outcome model. The default uses none of these."""

    # The blind prior's shares of the outcome's variance less its noise.
    slopes: float = 0.45  # straight effects are the commonest
    bends: float = 0.15  # for squares, and as much again for waves across several confounders
    expected_dose: float = 0.04  # little, since all of it confounds
    curve: float = 0.25
    modified: float = 0.4  # the straight effects' change along the dose, as a share of their own
    smoothness: float = 2.5  # the power at which the curve's cosines shrink: mostly a slope and a bend
    least_signal: float = 0.2  # over the noise, so that an outcome that looks like noise is still balanced
    emphasis: float = 2.0  # on the curve's own shape, so that thinning out doses does not pass for a gain
    # The effort.
    ridges: int = 48  # waves across several confounders
    most: int = 256  # responses; more are mixed down to this many
    draws: int = 128  # from a user's generator


PRIOR = PriorSettings()
