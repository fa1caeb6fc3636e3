"""Lines that the summaries of weights and of curves share."""

from collections.abc import Mapping

import pandas as pd

from e2bstat.inputs.messages import number

NOTABLE_CORRELATION = 0.1  # a correlation with the dose, after weighting, that is worth a note


def main_terms(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a balance table for the confounders and for any other constrained term."""
    return table[table["constrained"] | (table["kind"] == "confounder")]


def worst_correlations(table: pd.DataFrame) -> list[tuple[float, str]]:
    """The largest absolute correlation with the dose and its term, before and then after weighting."""
    counted = (table["kind"] == "confounder") | (table["constrained"] & (table["kind"] != "spike gap"))
    sizes = table.loc[counted, ["before", "after"]].abs().fillna(0.0)
    return [(column.max(), column.idxmax()) if len(column) else (0.0, "none") for _, column in sizes.items()]


def weight_facts(ess: str, largest_weight: float, table: pd.DataFrame) -> dict[str, str]:
    """Lines on the effective sample size, the largest weight and the least balanced terms."""
    (before, term_before), (after, term_after) = worst_correlations(table)
    named = f" ({term_after})" if after >= 5e-4 else ""
    facts = {
        "Effective sample size": ess,
        "Largest weight": f"{number(largest_weight)} (the mean is 1)",
        "Worst correlation": f"{before:.3f} before weighting ({term_before}), {after:.3f} after{named}",
    }
    others = table.loc[~table["constrained"] & (table["kind"] != "confounder"), "after"].abs().dropna()
    if len(others):
        facts["Worst other term"] = f"{others.max():.3f} after ({others.idxmax()}), not constrained"
    return facts


def clusters_counted(clusters: int | None, two_way: tuple[int, ...]) -> str:
    """Such as "50 clusters"."""
    return f"two-way clusters, {two_way[0]:,} by {two_way[1]:,}" if two_way else f"{clusters:,} clusters"


def dropped(rows: int, missing: Mapping[str, int]) -> list[str]:
    """A phrase on the rows dropped for missing values, in a list that is empty if none were."""
    columns = ", ".join(f"{name}: {count:,}" for name, count in missing.items())
    return [f"{rows:,} dropped for missing values ({columns})"] if rows else []
