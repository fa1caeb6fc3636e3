"""What the summaries of weights and of curves both say, so that they say it alike."""

from collections.abc import Mapping

import pandas as pd

from e2bstat.inputs.messages import number

LEFT_CORRELATION = 0.1  # an imbalance that is worth a note


def worst_correlations(table: pd.DataFrame) -> list[tuple[float, str]]:
    """The confounder or constrained term most correlated with the dose, before and after weighting."""
    counted = (table["kind"] == "confounder") | (table["constrained"] & (table["kind"] != "spike gap"))
    sizes = table.loc[counted, ["before", "after"]].abs().fillna(0.0)
    return [(column.max(), column.idxmax()) if len(column) else (0.0, "none") for _, column in sizes.items()]


def weight_facts(ess: str, largest_weight: float, table: pd.DataFrame) -> dict[str, str]:
    """The spread of the weights, and the worst entries of the balance table."""
    (before, term_before), (after, term_after) = worst_correlations(table)
    left = f" ({term_after})" if after >= 5e-4 else ""
    facts = {
        "Effective sample size": ess,
        "Largest weight": f"{number(largest_weight)} (the mean is 1)",
        "Worst correlation": f"{before:.3f} before weighting ({term_before}), {after:.3f} after{left}",
    }
    others = table.loc[~table["constrained"] & (table["kind"] != "confounder"), "after"].abs().dropna()
    if len(others):
        facts["Worst other term"] = f"{others.max():.3f} after ({others.idxmax()}), not constrained"
    return facts


def clusters_counted(clusters: int | None, two_way: tuple[int, ...]) -> str:
    return f"two-way clusters, {two_way[0]:,} by {two_way[1]:,}" if two_way else f"{clusters:,} clusters"


def dropped(rows: int, missing: Mapping[str, int]) -> list[str]:
    """The rows left out for missing values, if any were."""
    columns = ", ".join(f"{name}: {count:,}" for name, count in missing.items())
    return [f"{rows:,} dropped for missing values ({columns})"] if rows else []
