"""R from Python (`from_r` and `to_r`, with the extra ``r``), and the Python half of the R package.

rpy2 loads on first use: importing it inside reticulate can crash R.
"""

from e2bstat.r.bridge import from_r, to_r

__all__ = ["from_r", "to_r"]
