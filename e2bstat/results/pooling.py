"""`pool`, and its check that the fits are to imputations of one data set."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs.study import Study
from e2bstat.results.horizons import HorizonResults
from e2bstat.results.modifier import ModifierResults
from e2bstat.results.pooled import PooledResults, check_alike
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.subgroups import SubgroupResults
from e2bstat.rows.blocks import Array, MemoryRows

# Files may hold pooled fits that differ in these, so only `pool` checks them.
_OPTIONS = ("sample_weights", "base_weights", "moments", "marginal_moments", "interactions", "outcome_model")
_DISTINCT = 0.9  # the share of distinct values above which two columns do not match by chance
_SHARED = 1 / 3  # the least share of values that imputations have in common: they keep the observed ones


def pool(results: Iterable[Any]) -> Any:
    """Combine fits of one model to several imputed data sets, by Rubin's rules.

    Curves are averaged on the link's scale. Each interval has Barnard and Rubin's degrees of freedom.

    Parameters
    ----------
    results : iterable of DoseResponseResults, or of one kind of family of curves
        At least two. Their knots may differ, as they do when the dose was imputed.

    Returns
    -------
    PooledResults, or a family of them
        It predicts, tests, summarises, plots, reports and saves as one fit does.

    References
    ----------
    Rubin, D. B. (1987). Multiple Imputation for Nonresponse in Surveys. New York: Wiley.

    Barnard, J. and Rubin, D. B. (1999). Small-sample degrees of freedom with multiple imputation.
    Biometrika, 86, 948-955.

    Examples
    --------
    >>> import e2bstat
    >>> frames = [e2bstat.datasets.simulate(seed=seed) for seed in range(3)]  # stand-ins for imputations
    >>> formula = "outcome ~ dose | age"
    >>> models = [e2bstat.DoseResponse.from_formula(formula, frame, method="entropy") for frame in frames]
    >>> e2bstat.pool(model.fit() for model in models).params.index.tolist()
    ['Intercept', 'dose']
    """
    single = isinstance(results, Mapping) or not isinstance(results, Iterable)
    fits: list[Any] = [results] if single else list(results)
    if len(fits) < 2:
        raise ValueError(
            f"pool needs a list of at least two fits, one for each imputed data set; got {len(fits)}."
        )
    if all(isinstance(fit, ModifierResults) and len(fit._surfaces) == 1 for fit in fits):
        check_alike({"modifier": [fit.by for fit in fits]})
        _of_imputations([fit._surfaces[0].overall for fit in fits])
        return ModifierResults([fit._surfaces[0] for fit in fits])
    if not any(all(isinstance(fit, kind) for fit in fits) for kind in (SubgroupResults, HorizonResults)):
        return _of_imputations(fits)
    if any(set(fit) != set(fits[0]) for fit in fits):
        option = "by" if isinstance(fits[0], SubgroupResults) else "horizon"
        raise ValueError(
            f"Cannot pool fits whose {fits[0]._noun}s differ: the first has {list(fits[0])}. "
            f"Use one `{option}`."
        )
    pooled = {label: _of_imputations([fit[label] for fit in fits]) for label in fits[0]}
    known = all(fit.cross_cov and list(fit) == list(pooled) for fit in fits)
    cross_cov = tuple(matrix for fit in fits for matrix in fit.cross_cov) if known else ()
    if isinstance(fits[0], HorizonResults):
        return HorizonResults(pooled, cross_cov)
    return SubgroupResults(pooled, fits[0].by, any(fit.dependent for fit in fits), cross_cov)


def _of_imputations(fits: list[DoseResponseResults]) -> PooledResults:
    """Pool single curves, unless their options or their rows differ."""
    pooled = PooledResults(fits)
    check_alike({name: [getattr(fit.analysis, name) for fit in fits] for name in _OPTIONS})
    studies = [study for fit in fits if (study := fit._study) is not None]
    if any(_have_other_rows(studies[0], study) for study in studies[1:]):
        raise ValueError(
            "Cannot pool fits to different rows: pool is for imputations of one data set, which should have "
            "one index. For subsets, fit all the rows together, with by for a curve in each."
        )
    return pooled


def _have_other_rows(first: Study, second: Study) -> bool:
    """False unless the rows' labels or their number differ, and the doses and the outcomes do too.

    Labels alone do not tell: imputations that were stacked in one frame have none in common.
    """
    if not (isinstance(first.rows, MemoryRows) and isinstance(second.rows, MemoryRows)):
        return False
    (labels, columns), (other_labels, other_columns) = _labels_and_columns(first), _labels_and_columns(second)
    disjoint, same_size = not labels.isin(other_labels).any(), len(labels) == len(other_labels)
    if not disjoint and (same_size or not (_renumbered(labels) and _renumbered(other_labels))):
        return False
    pairs = list(zip(columns, other_columns, strict=True))
    if same_size and _kappa(*pairs[1]) > _SHARED:  # not the doses, which a design may repeat
        return False
    distinct = _DISTINCT * len(labels)
    continuous = [sorted(pair, key=len) for pair in pairs if len(np.unique(pair[0])) > distinct]
    return all(np.isin(few, many).mean() <= _SHARED for few, many in continuous) if continuous else disjoint


def _labels_and_columns(study: Study) -> tuple[pd.Index, tuple[Array, Array]]:
    """The labels, doses and outcomes of the rows that have weight. A censored outcome's are its times."""
    assert isinstance(study.rows, MemoryRows)
    rows = study.rows.whole
    kept = rows.sample_weights > 0
    labels = pd.RangeIndex(len(rows)) if study.index is None else study.index.to_flat_index()
    outcome = rows.time if len(rows.time) else rows.as_recorded().outcome
    return labels[kept], (rows.dose[kept], outcome[kept])


def _renumbered(labels: pd.Index) -> bool:
    return bool(labels.equals(pd.RangeIndex(len(labels))))


def _kappa(first: Array, second: Array) -> float:
    """Cohen's kappa: how much more often than by chance two columns are equal row by row."""
    shares = [pd.Series(values).value_counts(normalize=True) for values in (first, second)]
    chance = float((shares[0] * shares[1]).sum())
    return (np.mean(first == second) - chance) / (1 - chance)
