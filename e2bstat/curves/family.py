"""The outcome families, each with its canonical link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class Family:
    link_name: str
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]  # the inverse link
    slope: Callable[[Array], Array]  # its derivative dμ/dη, at a linear predictor η
    lower: float
    upper: float
    variance: Callable[[Array], Array] = np.ones_like  # of an outcome with this mean, up to a factor
    longest_step: float = np.inf  # of Fisher scoring, on the link's scale

    def curvature(self, eta: Array) -> Array:
        """The derivative of `slope`."""
        step = 1e-5
        return (self.slope(eta + step) - self.slope(eta - step)) / (2 * step)

    def margins(self, eta: Array, margin: Array) -> tuple[Array, Array]:
        """How far below and above `eta` an interval reaches, given its symmetric `margin`.

        Few events cannot rule out a mean of zero, which a link never reaches. So the side toward an end of
        the range is taken on the square root of the distance to it. Both agree where events are many.
        """
        if self.lower == -np.inf:
            return margin, margin
        toward = (1.0, 0.0) if self.upper == np.inf else (self.mean(-eta), self.mean(eta))
        below, above = (
            (1 - share) * margin - 2 * np.log(np.maximum(1 - share * margin / 2, 1e-50)) for share in toward
        )
        return below, np.minimum(above, 230.0)  # a factor of 1e100, as the floor is below


def _risks(eta: Array) -> Array:
    """As SciPy's expit, which takes several times as long."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-eta))


def _risks_slope(eta: Array) -> Array:
    odds = np.exp(-np.abs(eta))
    return odds / (1 + odds) ** 2


def _of_risks(means: Array) -> Array:
    return np.maximum(means * (1 - means), 1e-12)


def of_amounts(means: Array, power: float = 1.5) -> Array:
    """Between that of counts, which goes with the mean, and that of costs, which goes with its square."""
    return np.maximum(means, 1e-150) ** power


FAMILIES = {
    "gaussian": Family("identity", np.asarray, np.asarray, np.ones_like, -np.inf, np.inf),
    "binomial": Family("logit", logit, _risks, _risks_slope, 0.0, 1.0, _of_risks, 3.0),
    "poisson": Family("log", np.log, np.exp, np.exp, 0.0, np.inf, of_amounts, 3.0),
}
