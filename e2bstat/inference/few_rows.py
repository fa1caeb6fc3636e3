"""What tests allow for a sandwich that rests on few rows, as it does under uneven weights."""

from e2bstat.inference.estimate import CurveEstimate
from e2bstat.rows.profile import WEIGHT_EDGES, DoseProfile


def variance_rows(profile: DoseProfile) -> float:
    """The effective number of rows in a variance, which weighs each by the square of its weight."""
    squares = WEIGHT_EDGES[:-1] * WEIGHT_EDGES[1:]
    return float((profile.weight_counts @ squares) ** 2 / (profile.weight_counts @ squares**2))


def allowances(curve: CurveEstimate, profile: DoseProfile, weight_parameters: int) -> tuple[float, float]:
    """For a sandwich from few rows: the factor that undoes its bias, and the rows' degrees of freedom.

    An error that one interval can bear adds up over many groups. The variance of a slope over a normal dose
    has a third as many degrees of freedom as rows.
    """
    if curve.model_assisted:
        return 1.0, profile.ess / 3
    # The textbook sandwich has not. This is the jackknife's factor, at the mean leverage of the rows that
    # carry the variance, and of the clusters.
    rows = variance_rows(profile)
    growth = (1 + (curve.effective_df + weight_parameters) / rows) * (1 + curve.effective_df / (curve.df + 1))
    return growth**2, 1 / (3 / rows + 1 / curve.df)
