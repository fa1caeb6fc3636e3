"""Training's tuned numbers. benchmarks/accuracy/settings.py halves and doubles each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingSettings:
    hidden_units: int = 16  # in each of the network's two hidden layers
    bound: float = 5.0  # on a log base weight and on a standardised feature, so that no weight vanishes
    learning_rate: float = 0.06  # at the first step
    adam_epsilon: float = 0.003  # a gradient far below it is noise, and must not be followed
    # When the built-in outcome model removes the confounding, little is left to learn.
    augmented_steps: int = 5
    augmented_rows: int = 1_000
    # Without it, or with the user's own model, the weights may have to remove most of the confounding.
    weights_only_steps: int = 60
    weights_only_rows: int = 20_000
    rows_per_constraint: int = 20  # at the least
    bends: float = 8.0  # the variance of the random curves' first cosine coefficient, in units of σ² / n
    # The power of the weights' design effect in the loss. The random responses are misspecified, and
    # variable weights would magnify that error.
    design_effect_power: float = 0.5


SETTINGS = TrainingSettings()


@dataclass(frozen=True)
class PriorSettings:
    """Responses that do not come from the outcome model. The default uses none of these."""

    # The blind prior's shares of the outcome's variance less its noise.
    slopes: float = 0.45  # linear effects are the commonest
    bends: float = 0.15  # for squares, and as much again for the ridge functions
    expected_dose: float = 0.04  # little, since all of it confounds
    curve: float = 0.25
    modified: float = 0.4  # the linear effects' interactions with the dose, as a share of their own
    smoothness: float = 2.5  # the power of the frequency by which the curve's cosines shrink
    least_signal: float = 0.2  # a floor on the signal-to-noise ratio, so that any outcome is balanced
    emphasis: float = 2.0  # on the curve's own shape, so that down-weighting some doses is penalised
    # The effort.
    ridges: int = 48  # cosines of random linear combinations of the confounders
    most: int = 256  # responses; more are reduced to this many by a random projection
    draws: int = 128  # from a user's generator


PRIOR = PriorSettings()
