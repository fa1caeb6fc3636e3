"""The summary of a set of weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from e2bstat.inputs.messages import number, spelt
from e2bstat.rows.blocks import Array
from e2bstat.summaries.facts import LEFT_CORRELATION, clusters_counted, dropped, weight_facts
from e2bstat.summaries.summary import Summary

MOST_LINES = 20
FEW_ROWS = 30
MIDDLE = (0.05, 0.5, 0.95)


@dataclass(frozen=True)
class About:
    dose: str
    rows: int
    rows_dropped: int
    missing: dict[str, int]
    clusters: int | None
    notes: tuple[str, ...]
    survey: str | None = None  # what a complex survey's variance was taken over
    df: float | None = None  # that survey's
    two_way: tuple[int, ...] = ()  # as in `Analysis`


@dataclass(frozen=True)
class WeightSpread:
    ess: float
    largest: float
    middle: Array | None  # the quantiles at MIDDLE


def summarise(
    about: About, spread: WeightSpread, table: pd.DataFrame, multipliers: pd.DataFrame | None, alpha: float
) -> Summary:
    """Facts, the balance of each confounder, and the multipliers with their standard errors."""
    facts = {"Rows": "; ".join([f"{about.rows:,}", *dropped(about.rows_dropped, about.missing)])}
    if about.survey is not None:
        facts["Survey"] = about.survey
    facts |= weight_facts(f"{spread.ess:,.1f}", spread.largest, table)
    if spread.middle is not None:
        low, middle, high = (number(value, 3) for value in spread.middle)
        facts["Middle 90% of weights"] = f"{low} to {high}, with median {middle}"
    tables: dict[str, pd.DataFrame] = {}
    shown = table[table["constrained"] | (table["kind"] == "confounder")]
    if len(shown):
        before, after = shown["before"].abs(), shown["after"].abs()
        caption = f"Correlation with {about.dose}"
        caption += "; gaps are in standard deviations" if (shown["kind"] == "spike gap").any() else ""
        tables |= _shortened(
            caption, shown.drop(columns="kind").round(4), np.maximum(before, after), _whole_table()
        )
    if multipliers is not None:
        facts["Constraints"] = f"{len(multipliers):,}"
        caption = f"Multipliers, with {100 * (1 - alpha):g}% intervals"
        caption += (
            ""
            if about.clusters is None or about.survey
            else f" from {clusters_counted(about.clusters, about.two_way)}"
        )
        tables |= _shortened(caption, multipliers, multipliers["coef"].abs(), spelt("params", r="coef()"))
    return Summary(
        f"Balance of {about.dose}", facts, tables, [*_cautions(about.rows, spread.ess, table), *about.notes]
    )


def _whole_table() -> str:
    return spelt("table()", r="balance_table()")


def _shortened(caption: str, table: pd.DataFrame, size: pd.Series, whole: str) -> dict[str, pd.DataFrame]:
    if len(table) <= MOST_LINES:
        return {caption: table}
    largest = np.sort(np.argsort(-size.to_numpy())[:MOST_LINES])
    return {f"{caption} (the largest {MOST_LINES} of {len(table):,}; see {whole})": table.iloc[largest]}


def _cautions(rows: int, ess: float, table: pd.DataFrame) -> list[str]:
    found = []
    if ess < min(FEW_ROWS, rows / 2):
        found.append(f"Caution: the {rows:,} rows count as only {ess:.1f} after weighting.")
    left = table.loc[~table["constrained"], "after"].abs()
    # Chance alone leaves correlations of about one over the root of the effective sample size.
    if len(left) and left.max() > max(LEFT_CORRELATION, 2 / np.sqrt(ess)):
        found.append(
            f"Of the terms that were not constrained, {left.idxmax()} is the least balanced, at "
            f"{left.max():.2f}. See {_whole_table()}."
        )
    return found
