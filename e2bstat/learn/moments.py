"""B'WF and B'WB as differentiable functions of the weights, using that B is banded. They dominate a step."""

from typing import Any

import numpy as np
import torch

from e2bstat.curves.banded import Banded
from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled, matrix_type


class Moments(torch.autograd.Function):
    """B'WF, (k, r), from the weights, the basis B and contiguous responses F, (n, r), in F's precision."""

    @staticmethod
    def forward(context: Any, weights: torch.Tensor, design: Banded, responses: Array) -> torch.Tensor:
        context.rows, out = (design, responses), np.zeros((design.size, responses.shape[1]), responses.dtype)
        weighted, kind = (design.values * weights.detach().numpy()).astype(out.dtype), matrix_type(out)
        compiled(_forward, f"places {kind} {kind} out_{kind}")(design.first, weighted, responses, out)
        return torch.from_numpy(out).double()

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        design, responses = context.rows
        upstream, out = np.ascontiguousarray(gradients[0].numpy(), responses.dtype), np.zeros(len(responses))
        kernel = compiled(_backward, "places matrix {0} {0} out_vector".format(matrix_type(upstream)))
        kernel(design.first, design.values, responses, upstream, out)
        return torch.from_numpy(out), None, None


class Gram(torch.autograd.Function):
    """B'WB, from the weights and the basis at the rows."""

    @staticmethod
    def forward(context: Any, weights: torch.Tensor, design: Banded) -> torch.Tensor:
        context.design = design
        return torch.from_numpy(design.gram(weights.detach().numpy()))

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(context.design.quadratic(gradients[0].numpy())), None


def _forward(first: Array, values: Array, responses: Array, out: Array) -> None:
    """Add B'WF to `out`. A row's nonzeros of WB are its `values`, from column `first` on."""
    for row in range(len(first)):
        for term in range(len(values)):
            value, totals, response = values[term, row], out[first[row] + np.uint64(term)], responses[row]
            for column in range(len(response)):
                totals[column] += value * response[column]


def _backward(first: Array, values: Array, responses: Array, upstream: Array, out: Array) -> None:
    """Add each row's bᵢ′ U fᵢ to `out`, for the `upstream` gradient U in B'WF."""
    for row in range(len(first)):
        for term in range(len(values)):
            slopes, response = upstream[first[row] + np.uint64(term)], responses[row]
            total = upstream.dtype.type(0)
            for column in range(len(response)):
                total += slopes[column] * response[column]
            out[row] += values[term, row] * total
