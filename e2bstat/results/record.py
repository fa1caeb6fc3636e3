"""Any result from its record, the plain description that files and R share, or from a file."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from e2bstat.results import balance as balance_results
from e2bstat.results.horizons import HorizonResults
from e2bstat.results.modifier import ModifierResults
from e2bstat.results.pooled import read_curve
from e2bstat.results.storage import archive
from e2bstat.results.subgroups import SubgroupResults

_READERS: dict[str, Any] = {
    "balance": balance_results.from_record,
    "dose_response": read_curve,
    "pooled": read_curve,
    "subgroups": SubgroupResults.from_record,
    "horizons": HorizonResults.from_record,
    "modifier": ModifierResults.from_record,
}


def from_record(record: Mapping[str, Any]) -> Any:
    """The result that gave `record` from its `to_record()`.

    Parameters
    ----------
    record : dict
        Its "kind" is "balance", "dose_response", "pooled", "subgroups", "horizons" or "modifier".

    Returns
    -------
    BalanceResults, DoseResponseResults, PooledResults, or a family of curves
    """
    try:
        return _READERS[record["kind"]](record)
    except archive.DAMAGE as error:
        raise ValueError(
            f"This is no record of an e2bstat result, or a damaged one ({error!r:.200}). Save it again."
        ) from error


def load(path: str | PathLike[str]) -> Any:
    """Read a result that `save` wrote. Nothing in the file is run, and torch is not imported.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    BalanceResults, DoseResponseResults, PooledResults, or a family of curves

    Raises
    ------
    ValueError
        If the file is damaged, is no saved result, or comes from a newer version.

    Examples
    --------
    >>> import tempfile
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.e2b")
    ...     e2bstat.load(f"{folder}/fit.e2b").params.equals(fit.params)
    True
    """
    result = from_record(archive.read(path))
    result._file = archive.located(path)
    return result
