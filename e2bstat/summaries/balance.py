"""The summary of a set of weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from e2bstat.inputs.messages import number, spelt
from e2bstat.rows.blocks import Array
from e2bstat.summaries.facts import NOTABLE_CORRELATION, clusters_counted, dropped, main_terms, weight_facts
from e2bstat.summaries.summary import Summary

MOST_LINES = 20  # of a table
FEW_ROWS = 30  # an effective sample size that draws a caution
REPORTED_QUANTILES = (0.05, 0.5, 0.95)  # the quantiles of the weights that are reported


@dataclass(frozen=True)
class WeightsInfo:
    """The data and the sampling design behind a set of weights."""

    dose: str
    rows: int
    rows_dropped: int
    missing: dict[str, int]
    clusters: int | None
    notes: tuple[str, ...]
    survey: str | None = None  # what a complex survey's variance was taken over
    df: float | None = None  # the survey's degrees of freedom
    two_way: tuple[int, ...] = ()  # as in `Analysis`


@dataclass(frozen=True)
class WeightSpread:
    """The distribution of weights of mean one."""

    ess: float
    largest: float
    quantiles: Array | None  # at REPORTED_QUANTILES


def summarise(
    about: WeightsInfo,
    spread: WeightSpread,
    table: pd.DataFrame,
    multipliers: pd.DataFrame | None,
    alpha: float,
) -> Summary:
    """Facts, the balance of each confounder, and the multipliers with their standard errors."""
    facts = {"Rows": "; ".join([f"{about.rows:,}", *dropped(about.rows_dropped, about.missing)])}
    if about.survey is not None:
        facts["Survey"] = about.survey
    facts |= weight_facts(f"{spread.ess:,.1f}", spread.largest, table)
    if spread.quantiles is not None:
        low, middle, high = (number(value, 3) for value in spread.quantiles)
        facts["Middle 90% of weights"] = f"{low} to {high}, with median {middle}"
    tables: dict[str, pd.DataFrame] = {}
    table_call = spelt("table()", r="balance_table()")
    balance = main_terms(table)
    if len(balance):
        caption = f"Correlation with {about.dose}"
        if (balance["kind"] == "spike gap").any():
            caption += "; gaps are in standard deviations"
        size = np.maximum(balance["before"].abs(), balance["after"].abs())
        tables |= _shortened(caption, balance.drop(columns="kind").round(4), size, table_call)
    if multipliers is not None:
        facts["Constraints"] = f"{len(multipliers):,}"
        caption = f"Multipliers, with {100 * (1 - alpha):g}% intervals"
        if about.clusters is not None and not about.survey:
            caption += f" from {clusters_counted(about.clusters, about.two_way)}"
        tables |= _shortened(caption, multipliers, multipliers["coef"].abs(), spelt("params", r="coef()"))
    cautions = _cautions(about.rows, spread.ess, table, table_call)
    return Summary(f"Balance of {about.dose}", facts, tables, [*cautions, *about.notes])


def _shortened(caption: str, table: pd.DataFrame, size: pd.Series, call: str) -> dict[str, pd.DataFrame]:
    """The table by its caption, cut to the MOST_LINES rows of largest `size`. `call` gives all of it."""
    if len(table) <= MOST_LINES:
        return {caption: table}
    largest = np.sort(np.argsort(-size.to_numpy())[:MOST_LINES])
    return {f"{caption} (the largest {MOST_LINES} of {len(table):,}; see {call})": table.iloc[largest]}


def _cautions(rows: int, ess: float, table: pd.DataFrame, table_call: str) -> list[str]:
    """Notes on a small effective sample size, and on imbalance in the unconstrained terms."""
    cautions = []
    if ess < min(FEW_ROWS, rows / 2):
        cautions.append(f"Caution: the {rows:,} rows have an effective sample size of only {ess:.1f}.")
    unconstrained = table.loc[~table["constrained"], "after"].abs()
    # A correlation's standard error is about 1 / sqrt(ess), so a smaller one may be chance.
    if len(unconstrained) and unconstrained.max() > max(NOTABLE_CORRELATION, 2 / np.sqrt(ess)):
        cautions.append(
            f"Of the terms that were not constrained, {unconstrained.idxmax()} is the least balanced, at "
            f"{unconstrained.max():.2f}. See {table_call}."
        )
    return cautions
