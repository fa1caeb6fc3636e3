"""A summary: facts, tables and notes, rendered as text, HTML or LaTeX."""

import math
import textwrap
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs.messages import number

WIDTH = 88
_SYMBOLS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # or the preceding \\ would read them
    | {character: rf"\text{name}{{}}" for character, name in _SYMBOLS.items()}
    | {"\n": " "}
)


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """What `summary()` returns. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    facts : dict of str to str
        The labelled lines under the title.
    tables : dict of str to DataFrame
        By caption. The numbers are unrounded; only their rendering is rounded.
    notes : list of str

    Examples
    --------
    >>> print(Summary("Fit", {"Rows": "20"}, {}, []).as_text().splitlines()[0])
    Fit
    """

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        """Plain text, for a terminal.

        Returns
        -------
        str
        """
        lines = [self.title, "=" * WIDTH]
        indent = max(map(len, self.facts), default=0) + 2
        lines += [_wrap(value, name.ljust(indent)) for name, value in self.facts.items()]
        for caption, table in self.tables.items():
            lines += ["-" * WIDTH, caption, *_aligned(_cells(table))]
        lines.append("=" * WIDTH)
        return "\n".join(lines + [_wrap(note, "* ") for note in self.notes])

    def as_html(self) -> str:
        """An HTML fragment, with all text escaped.

        Returns
        -------
        str
        """
        facts = "".join(
            f'<tr><th style="text-align:left">{escape(name)}</th>'
            f'<td style="text-align:left">{escape(value)}</td></tr>'
            for name, value in self.facts.items()
        )
        parts = [f"<h3>{escape(self.title)}</h3>", f'<table class="facts">{facts}</table>']
        parts += [html_table(table, caption) for caption, table in self.tables.items()]
        if self.notes:
            parts.append("<ul>" + "".join(f"<li>{escape(note)}</li>" for note in self.notes) + "</ul>")
        return '<div class="e2bstat-summary">\n' + "\n".join(parts) + "\n</div>"

    def as_latex(self) -> str:
        """A LaTeX fragment, with all text escaped. It needs the package booktabs, as statsmodels' does.

        Returns
        -------
        str
        """
        lines = [r"\begin{center}", rf"\textbf{{{self.title.translate(_LATEX)}}}\par\medskip"]
        if self.facts:
            facts = [_latex_row([name, value]) for name, value in self.facts.items()]
            lines += _tabular(r"lp{0.55\linewidth}", facts)
        for caption, table in self.tables.items():
            header, *body = _cells(table)
            lines.append(caption.translate(_LATEX) + r"\par\smallskip")
            rows = [_latex_row(header), r"\midrule", *map(_latex_row, body)]
            lines += _tabular("l" + "r" * (len(header) - 1), rows)
        lines.append(r"\end{center}")
        lines += [rf"\noindent{{\footnotesize {note.translate(_LATEX)}\par}}" for note in self.notes]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


class Summarised(ABC):
    """A result that prints as its summary."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def contrast_name(name: str, dose: float, reference: float) -> str:
    """Such as "dose = 6 against 4"."""
    return f"{name} = {' against '.join(dose_names(dose, reference))}"


def dose_names(*doses: float) -> list[str]:
    """Doses as text, to four significant digits or as many as tell them apart. Short ones are exact."""
    step = np.diff(np.unique(doses)).min(initial=math.inf)
    names = []
    for dose in doses:
        digits = min(max(4, 2 + math.ceil(math.log10(max(abs(dose) / step, 1)))), 17)
        is_short = float(f"{dose:.{digits + 2}g}") == dose or round(dose, 2) == dose
        names.append(number(dose, 15 if is_short else digits))
    return names


def dose_name(dose: float) -> str:
    """One dose as text."""
    return dose_names(dose)[0]


def html_table(table: pd.DataFrame, caption: str = "") -> str:
    """A data frame as an HTML table, with its numbers rounded and its text escaped."""
    header, *body = ([escape(cell) for cell in row] for row in _cells(table))
    head, rows = "".join(f"<th>{cell}</th>" for cell in header), ""
    for label, *cells in body:
        rows += f"<tr><th>{label}</th>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
    caption = f"<caption>{escape(caption)}</caption>"
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"


def _cells(table: pd.DataFrame) -> list[list[str]]:
    """The header and the rows of a table as text, with the index first."""
    header = tuple("" if name is None else str(name) for name in table.index.names)
    levels = [_labels(table.index.get_level_values(place)) for place in range(len(header))]
    labels = [header, *zip(*levels, strict=True)]
    widths = [max(map(len, level)) for level in zip(*labels, strict=True)]
    columns = [["  ".join(map(str.ljust, label, widths)).rstrip() for label in labels]]
    typical_se = table["std err"].median() if "std err" in table else np.nan
    columns += [[str(name), *_column(values, typical_se)] for name, values in table.items()]
    return [list(row) for row in zip(*columns, strict=True)]


def _column(values: pd.Series, typical_se: float) -> list[str]:
    """One column as text. Numbers of like size share decimals, enough for two digits of `typical_se`."""
    if values.dtype.kind != "f":
        return [_text(value) for value in values]
    sizes = np.abs(values.to_numpy(float))
    sizes = sizes[np.isfinite(sizes)]
    largest = sizes.max(initial=0.0)
    # Ignore values that are zero but for rounding error, or they would force scientific notation.
    smallest = sizes[sizes > 1e-7 * largest].min(initial=np.inf)
    if not 1e-3 <= largest < 1e12 or (largest > 1 and largest > 1e3 * smallest):
        return [_text(value) for value in values]
    decimals = max(3 - math.floor(math.log10(largest)), 0)
    if largest > 1:
        decimals = max(decimals, 1 - math.floor(math.log10(smallest)))
    if typical_se > 1e-10 * largest:
        decimals = max(decimals, 1 - math.floor(math.log10(typical_se)))
    return ["" if math.isnan(value) else f"{value:z.{decimals}f}" for value in values]


def _labels(index: pd.Index) -> list[str]:
    """One level of an index as text. Finite floats are taken to be doses."""
    is_dose = index.dtype.kind == "f" and np.isfinite(index).all()
    return dose_names(*index.tolist()) if is_dose else [_text(value, 7) for value in index]


def _text(value: Any, digits: int = 4) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else number(float(value), digits)
    return str(value)


def _aligned(cells: list[list[str]]) -> list[str]:
    """The lines of a text table, with the first column aligned left and the others right."""
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["   ".join([label.ljust(first), *map(str.rjust, row, widths)]) for label, *row in cells]


def _wrap(text: str, lead: str) -> str:
    """The text after `lead`, wrapped with a hanging indent."""
    return textwrap.fill(
        text or "-", WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"


def _tabular(columns: str, rows: list[str]) -> list[str]:
    """The lines of a booktabs table."""
    begin, end = rf"\begin{{tabular}}{{{columns}}}", r"\end{tabular}\par\medskip"
    return [begin, r"\toprule", *rows, r"\bottomrule", end]
