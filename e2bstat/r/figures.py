"""The numbers and labels of each figure, which R draws with ggplot2."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.plots.curves import NAMED_CURVES
from e2bstat.plots.gaps import family_shading, shading
from e2bstat.plots.strip import HEADROOM, histogram
from e2bstat.plots.weights import base_weight_points, terms_to_draw
from e2bstat.r.description import balance_table_of, balances_of, curves_of, labels_of
from e2bstat.r.tables import columns
from e2bstat.records.figures import FamilyFigure, Trace
from e2bstat.results.curve_family import CurveFamily
from e2bstat.rows.profile import WEIGHT_EDGES, effective_size

MOST_TERMS = 40
LABEL_WIDTH = 42  # characters: ggplot2 cuts off a longer line in a small figure


def curve_figure(results: Any, **options: Any) -> dict[str, Any]:
    """One curve over a histogram of the dose, or the curves of a family."""
    if isinstance(results, CurveFamily):
        return _curves_figure(results, results._traces(**options))
    trace = results.trace(**options)
    return _curves_figure(results, [trace], _dose_histogram(trace))


def contrast_figure(results: Any, **options: Any) -> dict[str, Any]:
    return _family_figure(results._contrast_figure(**options))


def over_time_figure(results: Any, **options: Any) -> dict[str, Any]:
    return _family_figure(results._over_time_figure(**options))


def _family_figure(figure: FamilyFigure) -> dict[str, Any]:
    table = pd.concat(figure.lines, names=[figure.legend, figure.label])
    gaps, note = family_shading(figure)
    return _y_axis_and_gaps(figure, gaps) | {
        "table": columns(table if figure.legend else table.droplevel(0)),
        "style": figure.style,
        "heights": figure.y_extent,
        "xlab": figure.label,
        "note": f"{note}." if note else "",
    }


def difference_figure(results: Any, pair: list[int], **options: Any) -> dict[str, Any]:
    return _curves_figure(None, [results.trace_difference(*labels_of(results, pair), **options)])


def _y_axis_and_gaps(figure: Trace | FamilyFigure, gaps: pd.DataFrame) -> dict[str, Any]:
    return {
        "null": figure.axis.null,
        "log": figure.axis.log,
        "ylab": fill(" ".join(f"{figure.axis.label}, with {figure.band}".split()), LABEL_WIDTH),
        "gaps": columns(gaps, index=False) if len(gaps) else None,
    }


def _curves_figure(results: Any, traces: list[Trace], bars: dict[str, Any] | None = None) -> dict[str, Any]:
    """The traces in one table, in which "alone" marks the rows to draw as points."""
    first, outlying = traces[0], sum(trace.outlying for trace in traces)
    gaps, gap_note = shading(traces)
    notes = ["Bars: rows (light) and effective rows (dark)."] if bars else []
    notes += [f"Outlying rows not drawn: {outlying:,.0f}."] if outlying else []
    alone = [np.repeat([False, True], [len(trace.line), len(trace.points)]) for trace in traces]
    return _y_axis_and_gaps(first, gaps) | {
        "table": columns(_stacked(results, [pd.concat([trace.line, trace.points]) for trace in traces])),
        "alone": np.hstack(alone),
        "heights": np.hstack([trace.y_extent for trace in traces]),
        "bars": bars,
        "reference": first.reference,
        "xlab": first.dose,
        "note": " ".join(notes) + (f"\n{gap_note}." if gap_note else ""),
    }


def sensitivity_figure(sensitivity: Any) -> dict[str, Any]:
    """The curve's figure, with the leave-one-confounder-out refits in long format as "moved"."""
    figure = curve_figure(sensitivity.results)
    doses, terms = figure["table"]["values"][0], sensitivity.table().index
    estimates = sensitivity.curves(doses)[terms].to_numpy().T.ravel()
    labels = [*terms[:NAMED_CURVES], *[f"{len(terms) - NAMED_CURVES} more"] * (len(terms) - NAMED_CURVES)]
    refits = {
        "term": np.repeat(terms, len(doses)),
        "left_out": np.repeat(labels, len(doses)),
        "dose": np.tile(doses, len(terms)),
        "alone": np.tile(figure["alone"], len(terms)),
        "estimate": estimates,
    }
    return figure | {
        "moved": columns(pd.DataFrame(refits), index=False),
        "named": NAMED_CURVES,
        "heights": np.r_[figure["heights"], estimates],
    }


def balance_figure(results: Any) -> dict[str, Any]:
    """The Love plot of each subgroup."""
    tables = [balance_table_of(part) for part in curves_of(results)]
    drawn = [terms_to_draw(table, MOST_TERMS) for table in tables]
    note = f"{len(drawn[0])} of {len(tables[0]):,} terms; the rest are in balance_table()."
    return {
        "table": columns(_stacked(results, drawn, "subgroup")),
        "xlab": f"Absolute correlation with {_dose_name(results)}",
        "ylab": None,
        "note": note if len(drawn[0]) < len(tables[0]) else "",
    }


def weights_figure(results: Any) -> dict[str, Any]:
    """The histogram of each subgroup's weights, averaged over any imputations."""
    tables = []
    for members in balances_of(results):
        rows = np.mean([balance._diagnostics.profile.weight_counts for balance in members], axis=0)
        bins = {"right": WEIGHT_EDGES[1:], "rows": rows}
        tables.append(pd.DataFrame(bins, pd.Index(WEIGHT_EDGES[:-1], name="left"))[rows > 0])
    has_lowest_bin = any(table.index[0] == WEIGHT_EDGES[0] for table in tables)
    return {
        "table": columns(_stacked(results, tables, "subgroup")),
        "xlab": "Weight (the mean is 1)",
        "ylab": "Rows",
        "note": "The first bar includes all smaller weights." if has_lowest_bin else "",
    }


def base_weights_figure(results: Any) -> dict[str, Any]:
    """The learned log base weights against the log densities of the dose."""
    if isinstance(results, CurveFamily) or len(results.parts) > 1:
        raise ValueError("Each fit learns its own base weights. Plot one of fit$subgroups or fit$parts.")
    trained = results._diagnostics.trained
    if trained is None:
        raise ValueError('This fit learned no base weights. Fit with method="e2b" to plot them.')
    tables = [
        pd.DataFrame({"density": name, "log_density": x, "log_base_weight": y})
        for name, (x, y) in base_weight_points(trained).items()
    ]
    return {
        "table": columns(pd.concat(tables), index=False),
        "xlab": f"Log density of {_dose_name(results)}",
        "ylab": "Learned log base weight",
        "note": "",
    }


def _dose_histogram(trace: Trace) -> dict[str, Any]:
    """Bars of the rows and the effective sample size, relative to the tallest bin and at most HEADROOM."""
    profile, (low, high) = trace.profile, trace.limits
    edges, binned = histogram(profile)
    tallies, half_width = np.hstack([binned, profile.at_points]), (high - low) / 100
    tallest = binned[0].max() or tallies[0].max()
    left = np.r_[np.clip(edges[:-1], low, high), profile.points - half_width]
    right = np.r_[np.clip(edges[1:], low, high), profile.points + half_width]
    rows, effective = np.minimum(np.array([tallies[0], effective_size(tallies)]) / tallest, HEADROOM)
    table = pd.DataFrame({"left": left, "right": right, "rows": rows, "effective": effective})
    return columns(table[(left < right) & (right > low) & (left < high)], index=False)


def _stacked(results: Any, tables: list[pd.DataFrame], name: str | None = None) -> pd.DataFrame:
    """The tables of a family as one, indexed first by each curve's label."""
    if not isinstance(results, CurveFamily):
        return tables[0]
    return pd.concat(tables, keys=[str(label) for label in results], names=[name or results.by])


def _dose_name(results: Any) -> str:
    return str(balances_of(results)[0][0]._diagnostics.about.dose)
