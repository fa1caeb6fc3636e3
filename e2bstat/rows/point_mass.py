"""Recognise an extreme dose that many rows share, such as zero for the unexposed."""

import numpy as np

from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import FEW_DOSES

LEAST_SHARE = 0.1
LEAST_ROWS = 10
THIN_SHARE = 0.01  # an end that holds more of the rows is no thin tail, whatever lies beside it
LEAST_RATIO = 3  # to the next most frequent dose


def find_shared_end(doses: Array) -> float | None:
    """The smallest or largest dose, if enough rows have it for the data to say whether the curve jumps there.

    Where doses are whole numbers, the thin end of a tail does not count.
    """
    values, counts = np.unique(doses, return_counts=True)
    if len(values) <= FEW_DOSES:
        return None
    needed = np.maximum(LEAST_ROWS, np.minimum(counts[[1, -2]] / 2, THIN_SHARE * len(doses)))
    ends = [end for end in (0, -1) if counts[end] >= needed[end]]
    return float(values[max(ends, key=counts.__getitem__)]) if ends else None


def find_point_mass(doses: Array) -> float | None:
    """The smallest or largest dose, if it is so frequent that it gets balance constraints of its own."""
    values, counts = np.unique(doses, return_counts=True)
    if len(values) <= FEW_DOSES:
        return None
    top = int(np.argmax(counts))
    needed = max(LEAST_ROWS, LEAST_SHARE * len(doses), LEAST_RATIO * np.delete(counts, top).max())
    return float(values[top]) if top in (0, len(values) - 1) and counts[top] >= needed else None
