"""The numbers and labels of each figure, which R draws with ggplot2."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.plots.across import UNSEEN, Across
from e2bstat.plots.curves import NAMED_CURVES
from e2bstat.plots.gaps import opacity, shaded
from e2bstat.plots.strip import bars
from e2bstat.plots.trace import Trace
from e2bstat.plots.weights import MOST_DOTS, _terms_to_draw
from e2bstat.r.description import balance_table_of, balances_of, curves_of, labels_of
from e2bstat.r.tables import columns
from e2bstat.results.curve_family import CurveFamily
from e2bstat.rows.profile import WEIGHT_EDGES, effective_size

MOST_TERMS = 40
LABEL_WIDTH = 42  # characters: ggplot2 cuts off a longer line in a small figure


def curve_figure(results: Any, limits: Any, **options: Any) -> dict[str, Any]:
    options["limits"] = _ends(limits)
    traces = results._traces(**options) if isinstance(results, CurveFamily) else [results.trace(**options)]
    return _figure(results, traces)


def contrast_figure(results: Any, **options: Any) -> dict[str, Any]:
    return _across_figure(results._contrast_across(**options))


def over_time_figure(results: Any, **options: Any) -> dict[str, Any]:
    return _across_figure(results._over_time(**options))


def _across_figure(figure: Across) -> dict[str, Any]:
    table = pd.concat(figure.lines, names=[figure.legend, figure.label])
    gaps = pd.DataFrame(figure.unseen, columns=["left", "right"]).assign(opacity=opacity(0.5))
    return {
        "table": columns(table if figure.legend else table.droplevel(0)),
        "style": figure.style,
        "heights": figure.heights,
        "gaps": columns(gaps, index=False) if len(gaps) else None,
        "null": figure.axis.null,
        "log": figure.axis.log,
        "xlab": figure.label,
        "ylab": fill(f"{figure.axis.label}, with {figure.band}", LABEL_WIDTH),
        "note": f"{UNSEEN}." * bool(len(gaps)),
    }


def difference_figure(results: Any, pair: list[int], limits: Any, **options: Any) -> dict[str, Any]:
    trace = results.trace_difference(*labels_of(results, pair), limits=_ends(limits), **options)
    return _figure(None, [trace], rows=False)


def _ends(limits: Any) -> tuple[float, ...] | None:
    return None if limits is None else tuple(limits.tolist())


def _figure(results: Any, traces: list[Trace], rows: bool = True) -> dict[str, Any]:
    first, outlying = traces[0], sum(trace.outlying for trace in traces)
    rows = rows and not isinstance(results, CurveFamily)
    gaps, gap_caption = shaded(traces)
    return {
        "table": columns(_stacked(results, [pd.concat([trace.line, trace.points]) for trace in traces])),
        "alone": np.hstack(
            [np.repeat([False, True], [len(trace.line), len(trace.points)]) for trace in traces]
        ),
        "heights": np.hstack([trace.heights for trace in traces]),
        "bars": _row_bars(first) if rows else None,
        "gaps": columns(gaps.assign(opacity=gaps["share"].map(opacity)), index=False) if len(gaps) else None,
        "null": first.axis.null,
        "reference": first.reference,
        "log": first.axis.log,
        "xlab": first.dose,
        "ylab": fill(" ".join(f"{first.axis.label}, with {first.band}".split()), LABEL_WIDTH),
        "note": " ".join(
            ["Bars: rows (light) and effective rows (dark)."] * rows
            + [f"Outlying rows not drawn: {outlying:,.0f}."] * bool(outlying)
        )
        + f"\n{gap_caption}." * bool(gap_caption),
    }


def sensitivity_figure(sensitivity: Any) -> dict[str, Any]:
    figure = curve_figure(sensitivity.results, None)
    doses, terms = figure["table"]["values"][0], sensitivity.table().index
    heights = sensitivity.curves(doses)[terms].to_numpy().T.ravel()
    labels = [*terms[:NAMED_CURVES], *[f"{len(terms) - NAMED_CURVES} more"] * (len(terms) - NAMED_CURVES)]
    moved = {
        "term": np.repeat(terms, len(doses)),
        "left_out": np.repeat(labels, len(doses)),
        "dose": np.tile(doses, len(terms)),
        "alone": np.tile(figure["alone"], len(terms)),
        "estimate": heights,
    }
    return figure | {
        "moved": columns(pd.DataFrame(moved), index=False),
        "named": NAMED_CURVES,
        "heights": np.r_[figure["heights"], heights],
    }


def balance_figure(results: Any) -> dict[str, Any]:
    whole = [balance_table_of(part) for part in curves_of(results)]
    shown = [_terms_to_draw(table, MOST_TERMS) for table in whole]
    cut = len(shown[0]) < len(whole[0])
    return {
        "table": columns(_stacked(results, shown, "subgroup")),
        "xlab": f"Absolute correlation with {_dose(results)}",
        "ylab": None,
        "note": f"{len(shown[0])} of {len(whole[0]):,} terms; the rest are in balance_table()." * cut,
    }


def weights_figure(results: Any) -> dict[str, Any]:
    tables = []
    for members in balances_of(results):
        rows = np.mean([balance._evidence.profile.weight_counts for balance in members], axis=0)
        bins = {"right": WEIGHT_EDGES[1:], "rows": rows}
        tables.append(pd.DataFrame(bins, pd.Index(WEIGHT_EDGES[:-1], name="left"))[rows > 0])
    gathered = any(table.index[0] == WEIGHT_EDGES[0] for table in tables)
    return {
        "table": columns(_stacked(results, tables, "subgroup")),
        "xlab": "Weight (the mean is 1)",
        "ylab": "Rows",
        "note": "The first bar includes all smaller weights." * gathered,
    }


def base_weights_figure(results: Any) -> dict[str, Any]:
    if isinstance(results, CurveFamily) or len(results.parts) > 1:
        raise ValueError("Each fit learns its own base weights. Plot one of fit$subgroups or fit$parts.")
    trained = results._evidence.trained
    if trained is None:
        raise ValueError('This fit learned no base weights. Fit with method="e2b" to plot them.')
    some = slice(None, None, len(trained.log_base_weights) // MOST_DOTS + 1)
    densities = {"Marginal": trained.log_density, "Given the confounders": trained.log_conditional_density}
    tables = [
        pd.DataFrame({"density": name, "log_density": values, "log_base_weight": trained.log_base_weights})[
            some
        ]
        for name, values in densities.items()
    ]
    return {
        "table": columns(pd.concat(tables), index=False),
        "xlab": f"Log density of {_dose(results)}",
        "ylab": "Learned log base weight",
        "note": "",
    }


def _row_bars(trace: Trace) -> dict[str, Any]:
    """Heights are shares of the tallest bin's. A much-shared dose would dwarf that, so it is cut short."""
    profile = trace.profile
    edges, binned = bars(profile)
    tallies, half = np.hstack([binned, profile.at_points]), np.ptp(trace.limits) / 100
    tallest = binned[0].max() or tallies[0].max()
    table = pd.DataFrame(
        {
            "left": np.r_[np.clip(edges[:-1], *trace.limits), profile.points - half],
            "right": np.r_[np.clip(edges[1:], *trace.limits), profile.points + half],
            "rows": np.minimum(tallies[0] / tallest, 1.15),
            "effective": np.minimum(effective_size(tallies) / tallest, 1.15),
        }
    )
    low, high = trace.limits
    drawn = (table["left"] < table["right"]) & (table["right"] > low) & (table["left"] < high)
    return columns(table[drawn], index=False)


def _stacked(results: Any, tables: list[pd.DataFrame], name: str | None = None) -> pd.DataFrame:
    if not isinstance(results, CurveFamily):
        return tables[0]
    return pd.concat(tables, keys=[str(label) for label in results], names=[name or results.by])


def _dose(results: Any) -> str:
    return str(balances_of(results)[0][0]._evidence.about.dose)
