"""The summary of a set of weights."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from e2bstat.results.balance_evidence import Computed, Stored
from e2bstat.summaries.facts import LEFT_CORRELATION, dropped, weight_facts
from e2bstat.summaries.summary import Summary, number

if TYPE_CHECKING:
    from e2bstat.results.balance import BalanceResults

MOST_LINES = 20
FEW_ROWS = 30


def summarise(results: "BalanceResults", evidence: Computed | Stored, alpha: float) -> Summary:
    """Facts, the balance of each confounder, and the multipliers with their standard errors."""
    about, table = evidence.about, results.table()
    facts = {"Rows": "; ".join([f"{about.rows:,}", *dropped(about.rows_dropped, about.missing)])}
    facts |= weight_facts(f"{results.ess:,.1f}", evidence.profile.largest_weight, table)
    if isinstance(evidence.weights, np.ndarray):
        low, middle, high = (number(value, 3) for value in np.quantile(evidence.weights, [0.05, 0.5, 0.95]))
        facts["Middle 90% of weights"] = f"{low} to {high}, with median {middle}"
    tables: dict[str, pd.DataFrame] = {}
    shown = table[table["constrained"] | (table["kind"] == "confounder")]
    if len(shown):
        before, after = shown["before"].abs(), shown["after"].abs()
        caption = f"Correlation with {about.dose}"
        caption += "; gaps are in standard deviations" if (shown["kind"] == "spike gap").any() else ""
        tables |= _shortened(
            caption, shown.drop(columns="kind").round(4), np.maximum(before, after), "table()"
        )
    if evidence.multipliers is not None:
        facts["Constraints"] = f"{len(results.params):,}"
        lower, upper = results.conf_int(alpha).to_numpy().T
        multipliers = pd.DataFrame(
            {"coef": results.params, "std err": results.bse, "lower": lower, "upper": upper}
        )
        caption = f"Multipliers, with {100 * (1 - alpha):g}% intervals"
        caption += "" if about.clusters is None else f" from {about.clusters:,} clusters"
        tables |= _shortened(caption, multipliers, results.params.abs(), "params")
    return Summary(f"Balance of {about.dose}", facts, tables, [*_cautions(results, table), *about.notes])


def _shortened(caption: str, table: pd.DataFrame, size: pd.Series, whole: str) -> dict[str, pd.DataFrame]:
    if len(table) <= MOST_LINES:
        return {caption: table}
    largest = np.sort(np.argsort(-size.to_numpy())[:MOST_LINES])
    return {f"{caption} (the largest {MOST_LINES} of {len(table):,}; see {whole})": table.iloc[largest]}


def _cautions(results: "BalanceResults", table: pd.DataFrame) -> list[str]:
    found = []
    if results.ess < min(FEW_ROWS, results.nobs / 2):
        found.append(f"Caution: the {results.nobs:,} rows count as only {results.ess:.1f} after weighting.")
    left = table.loc[~table["constrained"], "after"].abs()
    # Chance alone leaves correlations of about one over the root of the effective sample size.
    if len(left) and left.max() > max(LEFT_CORRELATION, 2 / np.sqrt(results.ess)):
        found.append(
            f"Of the terms that were not constrained, {left.idxmax()} is the least balanced, at "
            f"{left.max():.2f}. See table()."
        )
    return found
