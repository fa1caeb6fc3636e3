"""Rubin's rules for curves and tests fitted to several imputed data sets.

- Tests use the D1 rule, with Reiter's degrees of freedom for clusters and surveys, and for lines and
  polynomials match mitml's `testConstraints`. Reiter's formula is undefined for a line in up to five
  imputations, which gets Barnard and Rubin's. A flexible curve keeps Hotelling's factor.
- Fits that test different numbers of contrasts use D2, which has little power with few imputations.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.inference.estimate import Contrasts, CurveEstimate, VariancePart, total_covariance
from e2bstat.inference.links import relinked, widest_link
from e2bstat.inference.wald import WaldTest, equivalent_chi2, quadratic_form
from e2bstat.rows.blocks import Array

MOST_BREAKS = 300  # distinct knots in a common basis
_NEGLIGIBLE = 1e-12  # a share of between-imputation variance this small is rounding error
_NO_CONTRASTS = Contrasts(np.zeros(0), np.zeros((0, 0)))


def pool_curves(curves: Sequence[CurveEstimate]) -> tuple[CurveEstimate, Array]:
    """The pooled curve, which has no contrasts, and the between-imputation part of its covariance."""
    link = widest_link(curve.link for curve in curves)
    curves = [relinked(curve, link) for curve in curves]
    basis, maps = common_basis([curve.basis for curve in curves])
    params = np.array([matrix @ curve.params for matrix, curve in zip(maps, curves, strict=True)])
    by_name: dict[str, list[VariancePart]] = {}
    for matrix, curve in zip(maps, curves, strict=True):
        for part in curve.parts:
            by_name.setdefault(part.name, []).append(part.mapped(matrix / np.sqrt(len(curves))))
    within = [replace(parts[0], covariance=total_covariance(parts)) for parts in by_name.values()]
    loadings = _between_loadings(params)
    added = loadings @ loadings.T
    supports = [curve.support for curve in curves if curve.support is not None]
    pooled = CurveEstimate(
        basis=basis,
        params=params.mean(axis=0),
        parts=(*within, VariancePart("imputation", "the spread between the imputations", added)),
        df=min(curve.df for curve in curves),
        effective_df=float(np.mean([curve.effective_df for curve in curves])),
        flat=_NO_CONTRASTS,
        linear=_NO_CONTRASTS,
        support=reduce(np.intersect1d, supports) if len(supports) == len(curves) else None,
        link=link,
    )
    return pooled, added


def pool_errors(
    values: Sequence[Array], loadings: Sequence[Array], complete_df: Array
) -> tuple[Array, Array]:
    """The loadings of pooled estimates on independent standard normals, and their degrees of freedom."""
    count = len(values)
    if count == 1:
        return loadings[0], complete_df
    between = _between_loadings(np.array(values))
    joined = np.hstack([*(part / np.sqrt(count) for part in loadings), between])
    share = np.sum(between**2, axis=1) / np.maximum(np.sum(joined**2, axis=1), 1e-300)
    return joined, barnard_rubin(share, count, complete_df)


def barnard_rubin(share: Array, imputations: int, complete_df: float | Array) -> Array:
    """Barnard and Rubin's (1999) degrees of freedom, when `share` of the variance is between imputations."""
    observed = np.maximum(1 - share, 1e-12) * complete_df * (1 - 2 / (complete_df + 3))
    with np.errstate(divide="ignore"):
        df = 1 / (share**2 / (imputations - 1) + 1 / observed)
    return np.where(share < _NEGLIGIBLE, complete_df, df)


def relative_increase(spread: float, imputations: int, rank: int) -> float:
    """The average relative increase in variance. `spread` sums the squared distances from the mean."""
    return (1 + 1 / imputations) * spread / max(imputations - 1, 1) / rank


def joint_df(increase: float, imputations: int, rank: int, complete_df: float) -> float:
    """The denominator's degrees of freedom in the D1 rule."""
    if increase < _NEGLIGIBLE:
        return complete_df
    count = rank * (imputations - 1)
    if count > 4:
        large_sample = 4 + (count - 4) * (1 + (1 - 2 / count) / increase) ** 2
    else:
        large_sample = count * (1 + 1 / rank) * (1 + 1 / increase) ** 2 / 2
    if np.isinf(complete_df):
        return large_sample
    observed = complete_df * (complete_df + 1) / (complete_df + 3)
    if count > 4 and observed > 4 * (1 + (excess := increase * count / (count - 2))):
        return _reiter(excess, count, observed)
    # Reiter's formula matches moments that do not exist here. For one contrast, this is Barnard and Rubin's.
    return 1 / (1 / large_sample + (1 + increase) / observed)


def _reiter(excess: float, count: int, observed: float) -> float:
    """Reiter's (2007) degrees of freedom, for when the complete data have few."""
    total = 1 + excess
    two, four = observed - 2 * total, observed - 4 * total
    terms = two / four * (1 / total + 4 / four) ** 2 + 4 / four * (1 / total + 1 / two + 2 / four)
    return 4 + 1 / (1 / four + excess**2 * terms / (count - 4))


def pool_contrasts(parts: Sequence[Contrasts], df: float, hotelling: bool) -> WaldTest | None:
    """Li, Raghunathan and Rubin's D1, for contrasts that correspond across the data sets.

    Each covariance has `df` degrees of freedom. With `hotelling` that scales the statistic as it does in one
    data set; without, this is D1 as published. None if the data sets agree.
    """
    values = np.array([part.values for part in parts])
    within = np.mean([part.covariance for part in parts], axis=0)
    chi2, rank = quadratic_form(Contrasts(values.mean(axis=0), within))
    spread = sum(quadratic_form(Contrasts(row, within))[0] for row in values - values.mean(axis=0))
    increase = relative_increase(spread, len(parts), rank)
    if increase < _NEGLIGIBLE:
        return None
    if hotelling and np.isfinite(df):
        chi2, df = chi2 * (df - rank + 1) / df, df - rank + 1
    df = min(df, *(part.df or df for part in parts))
    return WaldTest.from_chi2(chi2 / (1 + increase), rank, joint_df(increase, len(parts), rank, df))


def pool_tests(tests: Sequence[WaldTest]) -> WaldTest:
    """Li, Meng, Raghunathan and Rubin's D2, which needs only each data set's test."""
    count, rank = len(tests), max(test.df_num for test in tests)
    chi2 = np.array([equivalent_chi2(test, rank) for test in tests])
    increase = (1 + 1 / count) * np.var(np.sqrt(chi2), ddof=1)
    if increase < _NEGLIGIBLE:
        return tests[0]
    mean = max(chi2.mean() / rank - (count + 1) / (count - 1) * increase, 0.0) / (1 + increase)
    return WaldTest.from_chi2(mean * rank, rank, rank ** (-3 / count) * (count - 1) * (1 + 1 / increase) ** 2)


def common_basis(bases: Sequence[Basis]) -> tuple[Basis, list[Array]]:
    """One basis that spans them all, and the matrix that maps each one's parameters to it.

    It is exact up to MOST_BREAKS distinct knots, beyond which it keeps an evenly spaced subset.
    """
    if same_functions(bases):
        return bases[0], [np.eye(bases[0].size)] * len(bases)
    degree = max(basis.degree for basis in bases)
    low, high = min(basis.knots[0] for basis in bases), max(basis.knots[-1] for basis in bases)
    inner = [basis.knots[basis.degree + 1 : -basis.degree - 1] for basis in bases]
    breaks = np.unique(np.concatenate(inner))
    breaks = breaks[:: len(breaks) // MOST_BREAKS + 1]
    # A curve of lower degree is less smooth at its knots, which repeating them allows for.
    repeats = degree - min(basis.degree for basis in bases) + 1
    # A curve that is extended as a constant toward a point mass has a kink where its doses end.
    ends = [basis.knots[[0, -1]] for basis in bases if basis.point_mass is not None]
    corners = np.setdiff1d(ends, [low, high])
    inside = np.r_[np.repeat(np.setdiff1d(breaks, corners), repeats), np.repeat(corners, degree)]
    knots = np.r_[[low] * (degree + 1), np.sort(inside), [high] * (degree + 1)]
    point_masses = [basis.point_mass for basis in bases if basis.point_mass is not None]
    common = Basis(knots, degree, np.eye(len(knots) - degree - 1), point_masses[0] if point_masses else None)
    doses = np.r_[_between_knots(common), point_masses[:1]]
    targets = np.hstack([basis(doses) for basis in bases])
    maps = np.linalg.lstsq(common(doses), targets, rcond=None)[0]
    return common, np.split(maps, np.cumsum([basis.size for basis in bases])[:-1], axis=1)


def same_functions(bases: Sequence[Basis]) -> bool:
    """Whether parameters mean the same in each basis, as a line's do whatever the range of the doses."""
    first = bases[0]
    if any((basis.size, basis.point_mass) != (first.size, first.point_mass) for basis in bases):
        return False
    doses = _between_knots(first)
    expected = first(doses)
    slack = 1e-9 * np.abs(expected).max(axis=0)
    return all((np.abs(basis(doses) - expected) <= slack).all() for basis in bases)


def _between_knots(basis: Basis) -> Array:
    """Enough doses inside each piece to determine its polynomial."""
    breaks = np.unique(basis.knots)
    shares = (np.arange(basis.degree + 1) + 0.5) / (basis.degree + 1)
    return (breaks[:-1, None] + np.diff(breaks)[:, None] * shares).ravel()


def _between_loadings(estimates: Array) -> Array:
    """(k, m): a factor of (1 + 1/m) B, where B is the covariance between the m rows of `estimates`."""
    m = len(estimates)
    return (estimates - estimates.mean(axis=0)).T * np.sqrt((1 + 1 / m) / (m - 1))
