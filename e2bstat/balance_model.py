"""The model for weights alone, with no outcome."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from e2bstat.balance.solve import solve_balance
from e2bstat.inputs.checks import refuse_unknown
from e2bstat.inputs.source import Source
from e2bstat.results.balance import BalanceResults, describe_weights
from e2bstat.specification import Specification
from e2bstat.weights.interface import Weighting


class Balance:
    """Entropy balancing: the weights nearest to equal that leave the dose uncorrelated with the confounders.

    Parameters
    ----------
    treatment : array_like, shape (n,)
        The dose.
    confounders : array_like or data frame, shape (n, p)
    moments : int
        Powers of each non-binary confounder, up to this one, are made uncorrelated with the dose.
    marginal_moments : int
        Powers of the dose and of each non-binary confounder, up to this one, keep their means.
    interactions : bool
        Whether products of two confounders are balanced too.
    tolerance : float or dict of str to float
        The largest correlation with the dose to allow, for all terms or by term. Terms not named get zero.
    sample_weights : array_like of shape (n,), optional
        Survey or frequency weights. They set the target means, and the final weights include them.
    base_weights : array_like of shape (n,), optional
        The weights from which the Kullback-Leibler divergence is minimised, in place of equal ones.
    subset : array_like of bool, shape (n,), optional
        The rows to analyse. The others still count in a survey's design.
    missing : {"raise", "drop", "keep"}
        Under "keep", a missing confounder gets an indicator and a filled value, or a level of its own. That
        assumes that it does not confound where it is missing. Rows that lack the dose are dropped.

    References
    ----------
    Hainmueller, J. (2012). Entropy balancing for causal effects: a multivariate reweighting method to
    produce balanced samples in observational studies. Political Analysis, 20(1), 25-46.

    Vegetabile, B. G., Griffin, B. A., Coffman, D. L., Cefalu, M., Robbins, M. W. and McCaffrey, D. F.
    (2021). Nonparametric estimation of population average dose-response curves using entropy balancing
    weights for continuous exposures. Health Services and Outcomes Research Methodology, 21(1), 69-110.

    Tübbicke, S. (2022). Entropy balancing for continuous treatments. Journal of Econometric Methods, 11(1),
    71-89.

    Wang, Y. and Zubizarreta, J. R. (2020). Minimal dispersion approximately balancing weights: asymptotic
    properties and practical considerations. Biometrika, 107(1), 93-105.

    Examples
    --------
    >>> import numpy as np, e2bstat
    >>> x = np.random.default_rng(0).normal(size=(500, 3))
    >>> weights = e2bstat.Balance(x[:, 0] / 2 + x[:, 2], x[:, :2]).fit().weights
    >>> print(weights.shape, weights.mean().round(6))
    (500,) 1.0
    """

    def __init__(
        self,
        treatment: Any,
        confounders: Any,
        *,
        moments: int = 1,
        marginal_moments: int = 1,
        interactions: bool = False,
        tolerance: float | Mapping[str, float] = 0.0,
        sample_weights: Any = None,
        base_weights: Any = None,
        subset: Any = None,
        missing: str = "raise",
        **unknown: Any,
    ) -> None:
        refuse_unknown(unknown, Balance)
        read = partial(Source.from_arrays, None, treatment, confounders)
        self._specification = Specification.of(read, locals())

    @classmethod
    def from_formula(cls, formula: str, data: Any, *, missing: str = "drop", **options: Any) -> "Balance":
        """The model of a formula and a data frame.

        Parameters
        ----------
        formula : str
            Such as ``"dose ~ age + region"``.
        data : data frame
        missing : {"drop", "raise", "keep"}
            By default, rows with missing values are dropped with a warning.
        **options
            Those of `Balance`. One with a value for each row may be a column's name.

        Returns
        -------
        Balance

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate(500)
        >>> e2bstat.Balance.from_formula("dose ~ age + region", data).fit().weights.shape
        (500,)
        """
        refuse_unknown(options, Balance)
        model = cls.__new__(cls)
        read = partial(Source.from_formula, formula, data, has_outcome=False)
        model._specification = Specification.of(read, options | {"missing": missing})
        return model

    def fit(
        self, *, cov_type: str = "default", cov_kwds: Mapping[str, Any] | None = None, **unknown: Any
    ) -> BalanceResults:
        """Solve for the weights.

        Parameters
        ----------
        cov_type : {"default", "cluster", "survey", "replicate"}
            For the standard errors of the Lagrange multipliers and the weights.
        cov_kwds : dict, optional
            "groups" under "cluster", and any of "strata", "groups" and "fpc" under "survey": each an array of
            shape (n,), or with a formula, a column name. "lonely" says what to do with a stratum of one unit.
            Under "replicate", "weights" of shape (n, replicates) or a list of column names, with "scale",
            "rscales", "mse" (True) and "df", as in R's ``svrepdesign``.

        Returns
        -------
        BalanceResults

        Raises
        ------
        BalanceError
            If no weights meet the constraints.

        Examples
        --------
        >>> import e2bstat
        >>> model = e2bstat.Balance.from_formula("dose ~ age + income", e2bstat.datasets.simulate(500))
        >>> fit = model.fit(cov_type="cluster", cov_kwds={"groups": "clinic"})
        >>> bool(abs(fit.table().loc["age", "after"]) < 1e-6)
        True
        """
        refuse_unknown(unknown, Balance.fit)
        return fit_balance(self._specification, cov_type=cov_type, cov_kwds=cov_kwds)


def fit_balance(specification: Specification, **arguments: Any) -> BalanceResults:
    """Solve for the weights, from Python or from R. `arguments` are those of `Balance.fit`."""
    sample, options = specification.for_fit(**arguments)
    study = sample.studies[None]
    balanced = solve_balance(study, options.balance, store=False)
    return describe_weights(study, Weighting(balanced.rows, balanced=balanced))
