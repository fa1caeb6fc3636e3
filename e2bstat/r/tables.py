"""Tables and summaries as dicts of columns, which every version of reticulate converts."""

from typing import Any

import pandas as pd

from e2bstat.summaries.summary import Summary


def columns(frame: pd.DataFrame, *, index: bool = True) -> dict[str, Any]:
    """A table's index and columns, by position since their names may repeat."""
    if index:
        frame = frame.reset_index(allow_duplicates=True)
    values = [
        part.to_numpy(copy=True) if part.dtype.kind in "fiub" else _text(part) for _, part in frame.items()
    ]
    return {"names": _text(frame.columns), "values": values}


def summary_of(summary: Summary) -> dict[str, Any]:
    """A summary's parts and its three renderings."""
    tables = {caption: columns(table) for caption, table in summary.tables.items()}
    rendered = {"text": summary.as_text(), "html": summary.as_html(), "latex": summary.as_latex()}
    return vars(summary) | {"tables": tables} | rendered


def _text(values: Any) -> list[str]:
    return [str(value) for value in values]
