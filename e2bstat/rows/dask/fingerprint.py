"""A few sums that tell whether a partition, read again, has the same rows and in the same order."""

from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array, Block


@dataclass(frozen=True)
class Fingerprint:
    order: Array  # checksums that depend on the order of the rows
    sums: Array  # cross-products of columns, which do not
    sizes: Array  # their Cauchy-Schwarz bounds, which set the tolerance

    @classmethod
    def of(cls, block: Block) -> "Fingerprint":
        """The block's checksums. Cross-products reveal two arguments that were reordered differently."""
        fields = _fields(block)
        leaders = np.vstack([np.ones(len(block)), *(values[:, 0] for values in fields)])
        lengths = np.sqrt(np.hstack([np.einsum("nk,nk->k", values, values) for values in fields]))
        sums = np.hstack([leaders @ values for values in fields])
        return cls(order_of(block), sums, np.outer(np.linalg.norm(leaders, axis=1), lengths))

    def require_same_rows(self, again: "Fingerprint") -> None:
        if not (np.abs(again.sums - self.sums) <= 1e-10 * self.sizes).all():
            raise ValueError(
                "A partition of the Dask data had other rows or other values when it was read again. "
                "Write the data to Parquet first, or pass data.persist()."
            )


def order_of(block: Block) -> Array:
    """Each column's sum under fixed random weights. einsum, unlike BLAS, always adds in one order."""
    weights = np.random.default_rng(0).random(len(block)) - 0.5
    return np.hstack([np.einsum("n,nk->k", weights, values) for values in _fields(block)])


def _fields(block: Block) -> list[Array]:
    """The block's columns as matrices of floats."""
    matrices = (values[:, None] if values.ndim == 1 else values for values in block.present().values())
    return [values.astype(float, copy=False) for values in matrices if values.shape[1]]
