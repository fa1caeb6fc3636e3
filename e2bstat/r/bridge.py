"""Data from R and results to R, through rpy2."""

import atexit
import ctypes
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.r.description import describe

_INTEGER_NA = np.iinfo(np.int32).min


def from_r(frame: Any) -> pd.DataFrame:
    """An R data frame or tibble as a pandas one.

    Parameters
    ----------
    frame : rpy2 data frame

    Returns
    -------
    DataFrame
        Factors are categorical, and every kind of NA is a missing value. Integer and logical columns that
        hold one get pandas' nullable types. A matrix column `m` becomes `m.1`, `m.2` and so on. Row names
        that are text become the index.

    Examples
    --------
    >>> from rpy2.robjects import r
    >>> import e2bstat.r
    >>> e2bstat.r.from_r(r("data.frame(visits = c(3L, NA))"))["visits"].tolist()
    [3, <NA>]
    """
    r = _r()
    if not isinstance(frame, r.SexpVector) or "data.frame" not in frame.rclass:
        raise ValueError(f"from_r takes an R data frame, not a {type(frame).__name__}. Use as.data.frame().")
    parts = list(r.ListSexpVector(frame))
    names, columns = [], []
    for name, values in zip(r.baseenv["names"](frame), parts, strict=True):
        column = _column(name, values)
        width = r.baseenv["NCOL"](values)[0]
        names += [name] if width == 1 else [f"{name}.{place + 1}" for place in range(width)]
        rows = len(column) // width
        columns += [column[place * rows : (place + 1) * rows] for place in range(width)]
    labels = r.baseenv["attr"](frame, "row.names")
    index = pd.Index(list(labels)) if labels.typeof == r.RTYPES.STRSXP else pd.RangeIndex(len(labels))
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


def to_r(results: Any) -> Any:
    """A result as the object that the R package returns. That package must be installed in R.

    Parameters
    ----------
    results : what `Balance.fit`, `DoseResponse.fit`, `pool` or `load` returned

    Returns
    -------
    rpy2 list
        For R's `summary`, `plot`, `predict`, `saveRDS` and the rest.

    Examples
    --------
    >>> from rpy2.robjects import r
    >>> import e2bstat.r
    >>> balance = e2bstat.Balance.from_formula("dose ~ age", e2bstat.datasets.simulate(500)).fit()
    >>> r["nobs"](e2bstat.r.to_r(balance))[0]
    500
    """
    r = _r()
    from rpy2.robjects import ListVector

    description = describe(results, standalone=True)
    if not r.baseenv["requireNamespace"]("e2bstat", quietly=True)[0]:
        raise ImportError(
            "to_r needs the R package e2bstat, and this R cannot load it. In a checkout, run "
            "`R CMD INSTALL r_bridge`."
        )
    _prepare_exit()
    return ListVector(r.baseenv[":::"]("e2bstat", "new_result")(_to_r(description)))


def _r() -> Any:
    """rpy2's low-level interface, which ignores any converter that the user has switched on."""
    if threading.current_thread() is not threading.main_thread():
        raise RuntimeError("R can be called from the main thread only. Convert there, and pass the result.")
    try:
        import rpy2.rinterface
    except ModuleNotFoundError as error:
        raise ImportError('This needs rpy2. In a checkout, run `pip install ".[r]"`.') from error
    rpy2.rinterface.initr()
    return rpy2.rinterface


@cache
def _prepare_exit() -> None:
    """Stop reticulate before Python ends, which could otherwise hang or crash.

    Its exit finaliser takes the GIL and keeps it, so rpy2's call, which let go of it, hangs. Running R's
    finalisers first, through a call that holds the GIL, leaves none for rpy2. And its thread that polls for
    events would call into a finalised Python. `py_finalize` ends that thread, and leaves a host Python alone.
    """
    from rpy2.rinterface_lib.openrlib import ffi, rlib

    address = int(ffi.cast("uintptr_t", ffi.addressof(rlib, "R_RunExitFinalizers")))
    atexit.register(ctypes.PYFUNCTYPE(None)(address))
    atexit.register(_r().baseenv[":::"]("reticulate", "py_finalize"))


def _column(name: str, values: Any) -> Any:
    """An R vector as a NumPy or pandas array. A matrix's columns come end to end."""
    r = _r()
    classes, kind = set(values.rclass), values.typeof.name
    if "factor" in classes:
        levels = ["NA" if level is r.NA_Character else level for level in values.do_slot("levels")]
        codes = np.maximum(np.array(values.memoryview()), 0) - 1
        return pd.Categorical.from_codes(codes, levels, ordered="ordered" in classes)
    if kind == "STRSXP":
        return np.array([None if text is r.NA_Character else text for text in values], dtype=object)
    if kind not in ("REALSXP", "INTSXP", "LGLSXP") or "integer64" in classes:
        raise ValueError(
            f"The column {name!r} is of R's class {values.rclass[0]!r}. Make it numbers, text or a factor."
        )
    numbers = np.array(values.memoryview()).ravel(order="F")
    if kind == "REALSXP":
        numbers[np.isnan(numbers)] = np.nan  # R's NA is a signalling NaN, which makes NumPy warn.
    elif (missing := numbers == _INTEGER_NA).any():
        numbers = pd.arrays.IntegerArray(numbers.astype(np.int64), missing)
        numbers = numbers.astype("boolean") if kind == "LGLSXP" else numbers
    else:
        numbers = numbers.astype(bool if kind == "LGLSXP" else np.int64)
    if "POSIXct" in classes:
        return pd.to_datetime(numbers, unit="s", utc=True)
    return pd.to_datetime(numbers, unit="D") if "Date" in classes else numbers


def _to_r(value: Any) -> Any:
    """A part of a description as an R object, converted as reticulate would convert it."""
    r = _r()
    if value is None:
        return r.NULL
    if isinstance(value, Mapping):
        named = r.ListSexpVector([_to_r(part) for part in value.values()])
        named.names = r.StrSexpVector(list(value))
        return named
    if isinstance(value, bytearray):
        return r.ByteSexpVector.from_memoryview(memoryview(value))
    if isinstance(value, np.ndarray):
        return r.FloatSexpVector.from_memoryview(np.ascontiguousarray(value, dtype=float).data)
    if isinstance(value, list):
        texts = all(isinstance(part, str) for part in value)
        return r.StrSexpVector(value) if texts else r.ListSexpVector([_to_r(part) for part in value])
    vectors = {str: r.StrSexpVector, bool: r.BoolSexpVector, int: r.IntSexpVector, float: r.FloatSexpVector}
    return vectors[type(value)]([value])
