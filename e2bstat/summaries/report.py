"""The report: one self-contained HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass

from e2bstat.records.analysis import CurveFacts
from e2bstat.summaries.summary import Summary, html_table


@dataclass(frozen=True)
class Section:
    """All that the page shows of one curve. Each figure is a data URI."""

    facts: CurveFacts
    summary: Summary
    sensitivity: Summary
    refits_skipped: bool
    methods: str
    references: list[str]
    curve: str
    love: str
    weights: str
    left_out: str | None  # the figure of the leave-one-confounder-out refits
    withheld: str  # a note that the balance of rare levels is suppressed, if it is
    comparison: tuple[Summary, str] | None  # each with its figure
    robustness: tuple[Summary, str] | None

    @property
    def balance(self) -> str:
        return html_table(self.facts.balance, f"Correlation of each term with {self.facts.analysis.dose}")


def page(summary: Summary, sections: Sequence[tuple[str, Section]], comparison: str | None = None) -> bytes:
    """The page in UTF-8, from (heading, section) pairs.

    For a family of curves, `comparison` is their joint figure, and `summary` follows it at the top.
    """
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("e2bstat", "summaries"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    text = pages.get_template("report.html").render(summary=summary, comparison=comparison, sections=sections)
    return text.encode()
