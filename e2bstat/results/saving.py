"""What every result needs to be saved, with its rows or without."""

import warnings
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any

from e2bstat.inputs.messages import setting, spelt
from e2bstat.inputs.sentences import not_a_flag
from e2bstat.results.storage import archive


def lacks_rows(name: str) -> ValueError:
    """The refusal of a loaded result that is asked for what needs its rows."""
    return ValueError(
        f"{name} was not saved: it has an entry for each row, which a file holds only after "
        f"{spelt('save(path, rows=True)', r='save_result(fit, path, rows = TRUE)')} on a fit in memory. "
        "Fit again, and save it so."
    )


class Saveable(ABC):
    """A result that can be written as a record, and so as a file."""

    _rows_by_default = False
    _file: Path | None = None  # where it was loaded from

    @property
    @abstractmethod
    def holds_rows(self) -> bool:
        """Whether the weights are in memory, so that `save` can keep them."""

    @abstractmethod
    def _record(self, rows: bool) -> dict[str, Any]:
        """The result as plain values. With `rows`, it includes any arrays that have a value for each row."""

    def to_record(self, *, rows: bool | None = None) -> dict[str, Any]:
        """The result as nested dicts and lists of text, numbers and arrays.

        Parameters
        ----------
        rows : bool, optional
            As in `save`.

        Returns
        -------
        dict
        """
        if rows not in (None, True, False):
            raise ValueError(not_a_flag("rows", rows))
        if rows and not self.holds_rows:
            raise ValueError(
                f"{setting('rows', True)} keeps each row's weight, but this result has none in memory: it "
                "was saved without them, or its rows are on Dask. Leave rows out, and write a Dask fit's "
                "weights with Dask."
            )
        return self._record(self._rows_by_default if rows is None else rows)

    def save(self, path: str | PathLike[str], *, rows: bool | None = None) -> None:
        """Write the result to a file that `e2bstat.load` reads. It holds no outcomes or confounders.

        Parameters
        ----------
        path : str or path
        rows : bool, optional
            Also keep each row's weight and label. By default a curve leaves them out, and a `Balance`,
            which is its weights, keeps them.
        """
        if rows is None and self._file is not None and self.holds_rows and not self._rows_by_default:
            advice = f"Pass {setting('rows', True)} to keep them, or {setting('rows', False)} to lose them."
            if archive.located(path) == self._file:
                raise ValueError(f"Saving over {path} would lose the rows' weights that it holds. {advice}")
            warnings.warn(f"{path} will lack the weights that were loaded. {advice}", stacklevel=2)
        archive.save(self.to_record(rows=rows), path)
