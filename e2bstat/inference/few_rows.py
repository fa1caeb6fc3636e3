"""Small-sample corrections to Wald tests, for when uneven weights leave the sandwich few effective rows."""

from e2bstat.inference.estimate import CurveEstimate
from e2bstat.rows.profile import WEIGHT_EDGES, DoseProfile


def variance_rows(profile: DoseProfile) -> float:
    """The effective sample size of a variance estimate, (Σw²)² / Σw⁴, from the histogram of the weights."""
    squares = WEIGHT_EDGES[:-1] * WEIGHT_EDGES[1:]
    return float((profile.weight_counts @ squares) ** 2 / (profile.weight_counts @ squares**2))


def allowances(curve: CurveEstimate, profile: DoseProfile, weight_parameters: int) -> tuple[float, float]:
    """The factor that corrects the sandwich's downward bias, and the sandwich's degrees of freedom.

    A bias that is harmless in one interval adds up over many groups. The variance of a slope over a normal
    dose has a third as many degrees of freedom as there are rows.
    """
    if curve.model_assisted:  # already corrected for leverage
        return 1.0, profile.ess / 3
    # The jackknife's factor, at the mean leverage of the effective rows and at that of the clusters.
    rows = variance_rows(profile)
    factor = (1 + (curve.effective_df + weight_parameters) / rows) * (1 + curve.effective_df / (curve.df + 1))
    return factor**2, 1 / (3 / rows + 1 / curve.df)
