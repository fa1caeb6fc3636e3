"""The built-in outcome model's tuned numbers. benchmarks/accuracy/settings.py halves and doubles each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelSettings:
    # The terms.
    leading: int = 30  # confounders that get curves and interactions of their own; all have a slope
    waves: int = 16  # cosines in each one's curve, enough for a step
    all_waves: int = 150  # in all the curves together, at the most, to bound the time
    joint: int = 120  # eigenfunctions of the kernel on all the confounders at once
    landmarks: int = 1000  # rows that the eigenfunctions are worked out from
    reach: float = 0.7  # the kernel's squared length scale, over the confounders' total variance
    base_relevance: float = 0.15  # that the kernel shares among all confounders, whatever their slopes
    index_cost: float = 3.0  # in deviance, for each weight of a single index and each of its functions
    index_starts: int = 5  # starting directions in each search for one
    index_steps: int = 2  # of Gauss-Newton from each, before the best is kept
    indices: int = 3  # at the most
    # Prior variances, in multiples of σ²/n, so that they have the same effect at any sample size.
    wide: float = 1000.0  # for the dose's slope and the expected dose's, whose shrinkage would be bias
    curve: float = 5.0  # for curvature in the dose, which must not be left for confounders to explain
    unseen: float = 1.0  # for any other kind of term: an effect that the data could have missed
    prior_df: float = 1.0  # of the hyperprior that ties a term's variance to its kind's
    error_correlation: float = 1.0  # of its errors with the dose model's, as a standard error
    # The noise.
    noise_rows: float = 30.0  # the ridge penalty, in rows, toward a constant variance
    log_odds: float = 7.0  # for the log link, when the outcome's standard deviation is as large as its mean
    # The effort.
    steps: int = 4  # updates of the prior variances in each fit; more change little
    tuning_rows: int = 4000  # that select the link, the kernel and the variance function
    fitting_rows: int = 100_000  # that the coefficients and prior variances are fitted to
    error_rows: int = 6000  # on which its posterior is propagated through the weights


SETTINGS = ModelSettings()


@dataclass(frozen=True)
class TreeSettings:
    least_rows: int = 3000  # on fewer, trees seldom beat the smooth model out of fold
    folds: int = 4
    depth: int = 4
    rate: float = 0.2  # the learning rate
    leaf_rows: float = 30.0  # the ridge penalty on a leaf, in rows
    bin_rows: int = 100  # between two places where a confounder may be cut
    least_gain: float = 3.0  # in deviance out of fold, for more trees to be kept
    patience: int = 3  # trees without such a gain, before boosting stops; more once many have gained
    most: int = 300  # trees
    systematic: float = 0.5  # the share of the outcome's trees' error that is bias, and so can confound


TREES = TreeSettings()
