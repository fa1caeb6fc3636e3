"""The options of end-to-end training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from e2bstat.learn.settings import SETTINGS
from e2bstat.rows.blocks import Array

Response = Callable[[Array, Array], Array]


@dataclass(frozen=True, kw_only=True)
class Training:
    """How the network that gives the log base weights is trained.

    Parameters
    ----------
    features : "full", "log-density" or callable
        The network's input ψ. "full" is functions of the dose, its densities, the dose that the
        confounders predict and, under "pilot", the confounding left to remove. A callable takes doses (n,)
        and confounders (n, p), and returns (n, k); each row of its result must depend on that row alone.
    responses : "pilot", "blind" or callable
        The random response functions whose curves the weights learn to recover. "pilot" draws them from
        the outcome model's posterior. "blind" draws them from a prior, and takes only the outcome's variance
        and noise level. A callable takes a `numpy.random.Generator`, and returns a function from doses (n,)
        and confounders (n, p) to mean outcomes (n,), in the outcome's units.
    batch : int, optional
        How many responses, each with resampled noise, to draw in a step. By default the loss is their exact
        expectation.
    split : float, optional
        The share of the rows on which λ is solved; the error is measured on the rest. By default all rows
        serve both ends. The step that is kept is always the best for the weights on all the rows.
    network : torch.nn.Module, optional
        Maps standardised features (n, k) to (n,) or (n, 1). A copy is trained.
    steps : int, optional
        By default 5 when the built-in outcome model takes off the confounding, and otherwise 60.
    learning_rate : float
        Adam's at the first step. It falls towards zero by the last.

    References
    ----------
    Bahadori, M. T., Tchetgen Tchetgen, E. J. and Heckerman, D. E. (2022). End-to-end balancing for causal
    continuous treatment-effect estimation. International Conference on Machine Learning, PMLR 162.

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate(500)
    >>> blind = e2bstat.Training(responses="blind")
    >>> model = e2bstat.DoseResponse.from_formula(
    ...     "outcome ~ s(dose) | age + income", data, training=blind, doubly_robust=False
    ... )
    >>> model.fit().weights.shape
    (500,)
    """

    features: str | Callable[[Array, Array], Array] = "full"
    responses: str | Callable[[np.random.Generator], Response] = "pilot"
    batch: int | None = None
    split: float | None = None
    network: Any = None
    steps: int | None = None
    learning_rate: float = SETTINGS.learning_rate

    def __post_init__(self) -> None:
        for name, choices in (("features", ("full", "log-density")), ("responses", ("pilot", "blind"))):
            value = getattr(self, name)
            if not (callable(value) or (isinstance(value, str) and value in choices)):
                raise ValueError(
                    f"{name} must be {choices[0]!r}, {choices[1]!r} or a function, not {value!r}."
                )
        if self.steps is not None and (not isinstance(self.steps, Integral) or self.steps < 0):
            raise ValueError(f"steps must be a whole number of at least 0, not {self.steps!r}.")
        if self.batch is not None and (not isinstance(self.batch, Integral) or self.batch < 1):
            raise ValueError(f"batch must be a whole number of at least 1, or None, not {self.batch!r}.")
        if self.split is not None and not (isinstance(self.split, Real) and 0.1 <= self.split <= 0.9):
            raise ValueError(f"split must be a share from 0.1 to 0.9, or None, not {self.split!r}.")
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < np.inf):
            raise ValueError(f"learning_rate must be a positive number, not {self.learning_rate!r}.")
        if self.network is not None and not hasattr(self.network, "state_dict"):
            raise ValueError(f"network must be a torch.nn.Module, not a {type(self.network).__name__}.")
        if self.network is not None and not any(each.requires_grad for each in self.network.parameters()):
            raise ValueError("network has no parameters to train.")

    @classmethod
    def as_published(cls) -> "Training":
        """The algorithm of Bahadori, Tchetgen Tchetgen and Heckerman (2022).

        Pass `doubly_robust=False` as well, to estimate the curve from the weights alone as they do.

        Returns
        -------
        Training

        References
        ----------
        Bahadori, M. T., Tchetgen Tchetgen, E. J. and Heckerman, D. E. (2022). End-to-end balancing for
        causal continuous treatment-effect estimation. International Conference on Machine Learning, PMLR
        162.
        """
        return cls(
            features="log-density", responses="blind", batch=100, split=0.5, steps=100, learning_rate=0.015
        )

    def settled(self, *, refining: bool) -> "Training":
        """With the default steps filled in. `refining` if the built-in model takes off the confounding."""
        if self.steps is not None:
            return self
        return replace(self, steps=SETTINGS.refining_steps if refining else SETTINGS.removing_steps)

    def describe(self) -> str:
        """One sentence for a methods section.

        Returns
        -------
        str
        """
        sources = {
            "pilot": "the posterior of a Bayesian model of the outcome",
            "blind": "a prior that used the outcome only for its variance and noise level",
        }
        inputs = {
            "full": "the dose and summaries of the confounders",
            "log-density": "the log-density of the dose",
        }
        source = (
            "a generator supplied by the analyst" if callable(self.responses) else sources[self.responses]
        )
        seen = "features supplied by the analyst" if callable(self.features) else inputs[self.features]
        loss = (
            "the curve's expected squared error over"
            if self.batch is None
            else f"the curve's squared error on {self.batch} draws of"
        )
        part = (
            "" if self.split is None else f", solving on {self.split:.0%} of the data and scoring on the rest"
        )
        return (
            f"The network took as input {seen}, and was trained for {self.steps} steps to minimise {loss} "
            f"response functions from {source}{part}."
        )
