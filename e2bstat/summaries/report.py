"""The report: one HTML page that needs nothing outside itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from e2bstat.records.analysis import CurveFacts
from e2bstat.summaries.summary import Summary, html_table


@dataclass(frozen=True)
class Section:
    """All that the page shows of one curve. A figure is the address of its image."""

    facts: CurveFacts
    summary: Summary
    sensitivity: Summary
    refits_skipped: bool
    methods: str
    references: list[str]
    curve: str
    love: str
    weights: str
    left_out: str | None
    withheld: str  # a note on the figures of rare levels, if there are any
    comparison: tuple[Summary, str] | None  # each with its figure
    robustness: tuple[Summary, str] | None

    @property
    def balance(self) -> str:
        return html_table(self.facts.balance, f"Correlation of each term with {self.facts.analysis.dose}")


def page(summary: Summary, sections: Sequence[tuple[str, Section]], comparison: str | None = None) -> bytes:
    """Each section has a heading. With the `comparison` of subgroups, `summary` opens the page."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("e2bstat", "summaries"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    text = pages.get_template("report.html").render(summary=summary, comparison=comparison, sections=sections)
    return text.encode()
