"""Convert polars and Arrow columns to pandas. Their own conversions turn integers with a null into floats."""

from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs.text import alphabetical


def as_pandas(values: Any) -> Any:
    """A column in a type that pandas can read and factorise. Anything else comes back as it is."""
    library = type(values).__module__.partition(".")[0]
    if library == "polars" and hasattr(values, "null_count") and hasattr(values, "dtype"):
        return _from_polars(values)
    if library == "pyarrow" and hasattr(values, "null_count"):
        return _from_arrow(values)
    if isinstance(getattr(values, "dtype", None), pd.ArrowDtype):
        import pyarrow as pa

        if isinstance(values, pd.Series):
            return pd.Series(_from_arrow(pa.array(values.array)), values.index, name=values.name, copy=False)
        return _from_arrow(pa.array(values))
    return values


def _sorted(values: pd.Categorical) -> pd.Categorical:
    """The categorical with its levels in alphabetical order, where theirs is an accident of the rows."""
    return values.reorder_categories(sorted(values.categories, key=alphabetical))


def _from_polars(values: Any) -> Any:
    """A polars Series as an array that pandas reads. It avoids Arrow, which may not be installed."""
    kind = type(values.dtype).__name__
    if kind in ("Int128", "UInt128"):
        return np.array(values.to_list(), dtype=object)
    if kind == "Struct":
        return pd.Series(values.to_list()).to_numpy()
    if kind == "Enum":
        return pd.Categorical(values.to_numpy(), values.dtype.categories.to_list())
    if kind == "Categorical":
        return _sorted(pd.Categorical(values.to_numpy()))
    if values.dtype.is_integer() and values.has_nulls():
        return pd.arrays.IntegerArray(values.fill_null(0).to_numpy(), values.is_null().to_numpy())
    return values.to_numpy()


def _from_arrow(values: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(values.type):
        values = pc.run_end_decode(values)
    if pa.types.is_dictionary(values.type):
        whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        # A dictionary may repeat a value, or hold a null.
        codes, levels = pd.factorize(_from_arrow(whole.dictionary))
        indices = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        categorical = pd.Categorical.from_codes(np.append(codes, -1)[indices], levels)
        return categorical if values.type.ordered else _sorted(categorical)
    if pa.types.is_integer(values.type) and values.null_count:
        missing = values.is_null().to_numpy(zero_copy_only=False)
        return pd.arrays.IntegerArray(values.fill_null(0).to_numpy(), missing)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return pd.arrays.ArrowExtensionArray(values)  # which pandas reads faster than objects
    return values.to_numpy(zero_copy_only=False)
