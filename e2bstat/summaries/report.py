"""The report: one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

from e2bstat.summaries.summary import Summary


def page(summary: Summary, sections: Sequence[tuple[str, Any]], comparison: str | None = None) -> bytes:
    """The page in UTF-8, from (heading, section) pairs.

    For a family of curves, `comparison` is their joint figure, and `summary` follows it at the top.
    """
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("e2bstat", "summaries"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    text = pages.get_template("report.html").render(summary=summary, comparison=comparison, sections=sections)
    return text.encode()
