"""The dose-response model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from e2bstat.curves import CURVES
from e2bstat.families import estimate_horizons, estimate_surface
from e2bstat.inputs.checks import refuse_unknown
from e2bstat.inputs.source import Source
from e2bstat.inputs.study import Study
from e2bstat.learn.options import Training
from e2bstat.pipeline import estimate
from e2bstat.records.options import FitOptions
from e2bstat.results import DoseResponseResults, HorizonResults, ModifierResults
from e2bstat.results.balance import BalanceResults
from e2bstat.results.subgroups import SubgroupResults
from e2bstat.specification import Specification
from e2bstat.studies import KINDS, kind_of
from e2bstat.weights import given

Fitted = DoseResponseResults | SubgroupResults | ModifierResults | HorizonResults


class DoseResponse:
    """What the mean outcome would be if every row had the same dose, for each dose.

    Parameters
    ----------
    outcome, treatment : array_like, shape (n,)
    confounders : array_like or data frame, shape (n, p)
        None, or 1 in a formula, if the dose was assigned at random. No weights are then estimated.
    method : str, array_like of shape (n,), or a fitted balance
        "e2b" learns the base weights of entropy balancing. "entropy", "entropy-sw", "ipw", "permutation" and
        "none" are the classical methods. An array holds your own weights, which multiply `sample_weights`.
    curve : {"spline", "linear", "polynomial", "piecewise", "local"}
        The default is "spline". A polynomial is quadratic; a formula can set another degree.
    family : {"gaussian", "binomial", "poisson"} or a statsmodels family, optional
        `params` is on the scale of the canonical link, and predictions on the outcome's. Without a family, a
        line is on the outcome's scale, and a flexible curve takes a link if it needs one to stay in range.
    doubly_robust : bool, optional
        Whether to subtract the confounding that an outcome model finds. On by default under "e2b", or when
        `outcome_model` is given.
    outcome_model : scikit-learn regressor, optional
        Cross-fitted on the dose, in the first column, and the confounders, in place of the built-in model.
    training : Training, optional
        How "e2b" trains its network.
    event : array_like of shape (n,), optional
        How each row's follow-up ended, which makes `outcome` its time; in a formula, ``Surv(time, event)``.
        0 or false is censored. Censoring may depend on the dose and the confounders.
    horizon : float or list of float
        With `event`, the time by which the risk is taken. A list gives a curve for each.
    cause : optional
        The event of interest, when `event` has several. The others compete with it.
    measure : {"risk", "mean_time"}
        The risk by the horizon, or the mean time free of the event up to it.
    exposure : array_like of shape (n,), optional
        Each row's time at risk, in which the outcome counts events; in a formula, also ``offset(log(t))``.
        The curve is all events over all time at risk, and the family is "poisson". Each row's rate is taken
        to be constant: for the time to a first event, pass `event`.
    absorb : array_like of shape (n,) or (n, k), data frame, or list of columns, optional
        Labels that get fixed effects, such as a panel's units and periods; in a formula, also
        ``"y ~ s(a) | x | state + year"``.
    by : array_like of shape (n,), optional
        Labels of subgroups. Each is balanced on its own, and gets its own curve.
    modifier : array_like of shape (n,), or the name of a confounder, optional
        A number, such as age, with which the curve may change smoothly. It is always adjusted for.
    tolerance : float or dict of str to float, optional
        As for `Balance`, and obeyed. Without one, "e2b" relaxes the constraints whose cost in variance
        exceeds the bias that they remove.
    missing : {"raise", "drop", "keep"}
        As for `Balance`. "keep" also keeps the rows that lack the outcome, which must be missing at random
        given the dose and the confounders. With `event` or `absorb`, those are still dropped.
    moments, marginal_moments, interactions, sample_weights, base_weights, subset
        As for `Balance`.

    References
    ----------
    Bahadori, M. T., Tchetgen Tchetgen, E. J. and Heckerman, D. E. (2022). End-to-end balancing for causal
    continuous treatment-effect estimation. International Conference on Machine Learning, PMLR 162.

    Kennedy, E. H., Ma, Z., McHugh, M. D. and Small, D. S. (2017). Non-parametric methods for doubly robust
    estimation of continuous treatment effects. Journal of the Royal Statistical Society, Series B, 79(4),
    1229-1245.

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate(500)
    >>> fit = e2bstat.DoseResponse(data.outcome, data.dose, data[["age", "income", "region"]]).fit()
    >>> fit.get_prediction([4, 5, 6]).summary_frame().shape
    (3, 4)
    """

    def __init__(
        self,
        outcome: Any,
        treatment: Any,
        confounders: Any,
        *,
        method: Any = "e2b",
        curve: str | None = None,
        family: Any = None,
        doubly_robust: bool | None = None,
        outcome_model: Any = None,
        training: Training | None = None,
        event: Any = None,
        horizon: float | Sequence[float] | None = None,
        cause: Any = None,
        measure: str = "risk",
        exposure: Any = None,
        absorb: Any = None,
        by: Any = None,
        modifier: Any = None,
        moments: int = 1,
        marginal_moments: int = 1,
        interactions: bool = False,
        tolerance: float | Mapping[str, float] | None = None,
        sample_weights: Any = None,
        base_weights: Any = None,
        subset: Any = None,
        missing: str = "raise",
        **unknown: Any,
    ) -> None:
        refuse_unknown(unknown, DoseResponse, also=KINDS)
        if outcome is None:
            raise ValueError("outcome is None. For weights without an outcome, use Balance.")
        read = partial(Source.from_arrays, outcome, treatment, confounders)
        self._specification = Specification.of(read, locals() | unknown)

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, *, missing: str = "drop", **options: Any
    ) -> "DoseResponse":
        """The model of a formula and a data frame.

        Parameters
        ----------
        formula : str
            Such as ``"outcome ~ s(dose) | age + region"``. It names the curve: ``s(a)``, ``a``,
            ``poly(a, 2)``, ``piecewise(a)`` or ``local(a)``; ``s(a, k=5)``, with at most that many basis
            functions; or the unpenalised ``ns(a, 3)``, ``bs(a, df=5)`` and ``cut(a, breaks)``, as in R.
        data : data frame
        missing : {"drop", "raise", "keep"}
            By default, rows with missing values are dropped with a warning.
        **options
            Those of `DoseResponse`. One with a value for each row may be a column's name.

        Returns
        -------
        DoseResponse

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate(500)
        >>> model = e2bstat.DoseResponse.from_formula("outcome ~ dose | age + region", data, method="entropy")
        >>> model.fit().params.index.tolist()
        ['Intercept', 'dose']
        """
        refuse_unknown(options, DoseResponse, also=KINDS)
        model = cls.__new__(cls)
        read = partial(Source.from_formula, formula, data, has_outcome=True, curves=CURVES)
        model._specification = Specification.of(read, options | {"missing": missing})
        return model

    def fit(
        self,
        seed: int = 0,
        cov_type: str = "default",
        cov_kwds: Mapping[str, Any] | None = None,
        **unknown: Any,
    ) -> Fitted:
        """Estimate the curve.

        Parameters
        ----------
        seed : int
            One seed gives one result.
        cov_type : {"default", "robust", "HC0", "cluster", "bootstrap", "survey", "replicate"}
            "default" allows for the outcome model's uncertainty and for the smoother's bias. It holds the
            weights of "e2b" and "permutation" fixed, and allows for those of "entropy", "entropy-sw" and
            "ipw" having been estimated. "cluster" does the same for dependent rows, and "survey" and
            "replicate" for a complex survey. "HC0" holds all weights and the outcome model fixed.
            With fixed effects, "default" clusters by the first that has 20 levels or more. "robust" is the
            default without those clusters.
        cov_kwds : dict, optional
            "groups", for "cluster" and "bootstrap": an array of shape (n,), or with a formula, a column name
            or a combination such as "school^class". Under "cluster", a list of two, such as
            ``["state", "year"]``, clusters in two ways. "replicates" (200) and "n_jobs" (1), for "bootstrap".
            For a survey's, see `Balance.fit`.

        Returns
        -------
        DoseResponseResults
            Or SubgroupResults with `by`, ModifierResults with `modifier`, HorizonResults with a list.

        Raises
        ------
        BalanceError
            If no weights meet the constraints. The default relaxes them instead, unless the confounders
            almost determine the dose.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate(500)
        >>> model = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy")
        >>> model.fit(cov_type="cluster", cov_kwds={"groups": "clinic"}).bse.shape
        (2,)
        """
        refuse_unknown(unknown, DoseResponse.fit)
        return fit_curve(self._specification, seed=seed, cov_type=cov_type, cov_kwds=cov_kwds)


def fit_curve(specification: Specification, **arguments: Any) -> Fitted:
    """Estimate the curve or curves, from Python or from R. `arguments` are those of `DoseResponse.fit`."""
    source, supplied = specification.source, specification.supplied
    sample, options = specification.for_fit(**arguments)
    if supplied is not None and not isinstance(supplied, BalanceResults):
        sample = sample.map(given.times_sample_weights)
    if isinstance(options.horizon, tuple):
        study = sample.studies[None]
        return HorizonResults.from_fits(*estimate_horizons(study, _for_supplied(study, options, supplied)))
    sample, options = kind_of(source.given).prepare(sample, options)
    if "modifier" in source.given:
        study = sample.studies[None]
        return ModifierResults.from_fit(estimate_surface(study, _for_supplied(study, options, supplied)))
    fits = sample.each(lambda study: estimate(study, _for_supplied(study, options, supplied)))
    if sample.by is None:
        return DoseResponseResults.from_fit(fits[None])
    return SubgroupResults.from_fits(fits, by=sample.by, shared_clusters=sample.shared_clusters)


def _for_supplied(study: Study, options: FitOptions, supplied: Any) -> FitOptions:
    """The options for supplied weights, which are held fixed unless they are these rows' entropy weights.

    Those are refitted under "entropy", so that the sandwich includes their estimating equations.
    """
    balanced = supplied.balanced if isinstance(supplied, BalanceResults) else None
    if balanced is not None and given.is_entropy_balance(study, balanced):
        return replace(options, method="entropy", balance=balanced.options)
    return options
