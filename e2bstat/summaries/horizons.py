"""The opening of the methods text for a fit at several horizons."""

from collections.abc import Hashable, Mapping

from e2bstat.inputs.messages import in_words
from e2bstat.records.analysis import CurveFacts
from e2bstat.summaries.narrative import data_sentences


def opening_sentences(
    curves: Mapping[Hashable, CurveFacts], quantity: str, covariance_known: bool
) -> list[str]:
    """Sentences on the data and the horizons. `quantity` names the estimand without a horizon."""
    analysis = list(curves.values())[-1].analysis
    assert analysis.follow_up is not None
    first, *rest = data_sentences(analysis)
    horizons = in_words([str(horizon) for horizon in curves])
    bound = "" if covariance_known else "a conservative bound on "
    return [
        first.replace(analysis.quantity, quantity, 1),
        *rest,
        f"The horizons were {analysis.follow_up.time_name} = {horizons}.",
        "Any models of the hazards were fitted once, up to the last horizon, and isotonic regression made "
        "the curves non-decreasing in time.",
        f"Comparisons between horizons used {bound}the curves' covariance.",
    ]
