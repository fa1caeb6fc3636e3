"""How the methods text of several horizons opens."""

from collections.abc import Hashable, Mapping

from e2bstat.inputs.messages import in_words
from e2bstat.records.analysis import CurveFacts
from e2bstat.summaries.narrative import data_sentences


def opening_sentences(
    curves: Mapping[Hashable, CurveFacts], quantity: str, covariance_known: bool
) -> list[str]:
    about = list(curves.values())[-1].analysis
    assert about.follow_up is not None
    first, *rest = data_sentences(about)
    horizons = in_words([str(horizon) for horizon in curves])
    bound = "" if covariance_known else "a conservative bound on "
    return [
        first.replace(about.quantity, quantity, 1),
        *rest,
        f"The horizons were {about.follow_up.time_name} = {horizons}.",
        "Any models of the hazards were fitted once, up to the last horizon, and isotonic regression kept "
        "the curves from falling with time.",
        f"Comparisons between horizons used {bound}the curves' covariance.",
    ]
