"""The options of end-to-end training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from e2bstat.learn.settings import SETTINGS
from e2bstat.rows.blocks import Array

Response = Callable[[Array, Array], Array]
# The named choices, with their words for a methods section.
_FEATURES = {
    "full": "the dose and summaries of the confounders",
    "log-density": "the log-density of the dose",
}
_RESPONSES = {
    "pilot": "the posterior of a Bayesian model of the outcome",
    "blind": "a prior that used the outcome only for its variance and noise level",
}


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
        serve for both. The step that is kept is always the best for the weights on all the rows.
    network : torch.nn.Module, optional
        Maps standardised features (n, k) to (n,) or (n, 1). A copy is trained.
    steps : int, optional
        By default 5 when the built-in outcome model removes the confounding, and otherwise 60.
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
        for name, (first, second) in (("features", _FEATURES), ("responses", _RESPONSES)):
            value = getattr(self, name)
            if not (callable(value) or (isinstance(value, str) and value in (first, second))):
                raise ValueError(f"{name} must be {first!r}, {second!r} or a function, not {value!r}.")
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
        if self.network is not None and not any(p.requires_grad for p in self.network.parameters()):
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

        Examples
        --------
        >>> import e2bstat
        >>> e2bstat.Training.as_published().split
        0.5
        """
        return cls(
            features="log-density", responses="blind", batch=100, split=0.5, steps=100, learning_rate=0.015
        )

    def settled(self, *, refining: bool) -> "Training":
        """These options with the default number of `steps` filled in.

        Parameters
        ----------
        refining : bool
            Whether the built-in outcome model removes the confounding, so that few steps are needed.

        Returns
        -------
        Training
        """
        if self.steps is not None:
            return self
        return replace(self, steps=SETTINGS.augmented_steps if refining else SETTINGS.weights_only_steps)

    def describe(self) -> str:
        """One sentence for a methods section.

        Returns
        -------
        str
        """
        inputs = "features supplied by the analyst" if callable(self.features) else _FEATURES[self.features]
        source = (
            "a generator supplied by the analyst" if callable(self.responses) else _RESPONSES[self.responses]
        )
        loss, split = "expected squared error over", ""
        if self.batch is not None:
            loss = f"squared error on {self.batch} draws of"
        if self.split is not None:
            split = f", solving on {self.split:.0%} of the data and scoring on the rest"
        return (
            f"The network took as input {inputs}, and was trained for {self.steps} steps to minimise the "
            f"curve's {loss} response functions from {source}{split}."
        )
