"""Entropy balancing as a differentiable torch layer."""

from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike

from e2bstat.balance.dense import DenseDual, finite_minimum
from e2bstat.balance.errors import BalanceError
from e2bstat.balance.kernels import independent
from e2bstat.balance.newton import JITTER, Point, minimise
from e2bstat.rows.blocks import Array

ACCURACY = 1e-11  # tight enough for finite differences of the output


def balancing_weights(
    log_base_weights: torch.Tensor, moments: torch.Tensor, *, tolerance: ArrayLike | None = None
) -> torch.Tensor:
    """The weights nearest to the base weights under which every column of `moments` has mean zero.

    Parameters
    ----------
    log_base_weights : Tensor, shape (n,)
        Minus infinity gives a row no weight.
    moments : Tensor, shape (n, m)
        One constraint in each column. Columns may be redundant.
    tolerance : float or array_like of shape (m,), optional
        How far each column's weighted mean may be from zero, in the column's own units.

    Returns
    -------
    Tensor, shape (n,)
        Weights of mean one, differentiable in both tensors to any order. Forward mode is refused.

    Raises
    ------
    BalanceError
        If no weights meet the constraints.

    References
    ----------
    Bahadori, M. T., Tchetgen Tchetgen, E. J. and Heckerman, D. E. (2022). End-to-end balancing for causal
    continuous treatment-effect estimation. International Conference on Machine Learning, PMLR 162.

    Examples
    --------
    >>> import torch, e2bstat
    >>> moments = torch.tensor([[-1.0], [1.0], [1.0]])
    >>> e2bstat.learn.balancing_weights(torch.zeros(3), moments)
    tensor([1.5000, 0.7500, 0.7500])
    """
    return _solve_once(log_base_weights, moments, tolerance)[0]


def balancing_multipliers(
    log_base_weights: torch.Tensor, moments: torch.Tensor, *, tolerance: ArrayLike | None = None
) -> torch.Tensor:
    """The Lagrange multipliers λ for which `balancing_weights` is proportional to exp(ℓ − moments @ λ).

    Parameters
    ----------
    log_base_weights, moments, tolerance
        As in `balancing_weights`.

    Returns
    -------
    Tensor, shape (m,)
        Differentiable as the weights are. Zero for a constraint that is strictly within its tolerance.

    Raises
    ------
    BalanceError
        If no weights meet the constraints.

    Examples
    --------
    >>> import torch, e2bstat
    >>> e2bstat.learn.balancing_multipliers(torch.zeros(3), torch.tensor([[-1.0], [1.0], [1.0]]))
    tensor([0.3466])
    """
    return _solve_once(log_base_weights, moments, tolerance)[1]


class BalancingLayer:
    """`balancing_weights` for fixed constraints, where each call starts from the last one's solution.

    `matrix` is (n, m), `slack` the allowed absolute weighted mean of each column, and `start` the first
    multipliers to try. `accuracy` is the imbalance left, as a share of a column's root mean square.
    It has a first derivative only, in the log base weights, which is what training needs to be fast.
    """

    def __init__(
        self, matrix: Array, slack: Array | None = None, start: Array | None = None, accuracy: float = 1e-6
    ) -> None:
        self._columns = np.array(matrix.T, dtype=float, order="C")
        scale = np.sqrt(np.einsum("ij,ij->i", self._columns, self._columns) / len(matrix))
        if not np.isfinite(scale).all():
            raise ValueError("moments has values that are NaN, infinite or too large to square.")
        self._scale = np.where(scale > 0, scale, 1.0)
        self._columns *= 1 / self._scale[:, None]
        self._slack = np.zeros_like(scale) if slack is None else slack / self._scale
        self._start = np.zeros_like(scale) if start is None else start * self._scale
        self._hessian: Array | None = None
        self._accuracy = accuracy

    @property
    def multipliers(self) -> Array:
        """(m,): the λ of the last call."""
        return self._start / self._scale

    def __call__(self, log_base_weights: torch.Tensor) -> torch.Tensor:
        return _WarmStarted.apply(log_base_weights, self)

    def _solve(self, log_base_weights: Array) -> tuple[DenseDual, Point]:
        """The dual and its minimum, from the last solution or, if that fails, from zero."""
        if not np.isfinite(log_base_weights.max()):
            raise ValueError("log_base_weights must have no NaN or +inf, and at least one finite value.")
        dual = DenseDual(self._columns, log_base_weights, finite_minimum(log_base_weights))
        descend = partial(minimise, dual, slack=self._slack, accuracy=self._accuracy)
        solution = descend(dual.evaluate(self._start), hessian=self._hessian)
        if not solution.converged and self._start.any():
            solution = descend(dual.evaluate(np.zeros_like(self._start)))
        if not solution.converged:
            sizes = np.abs(solution.point.multipliers)
            columns = [str(column) for column in np.flatnonzero(sizes >= sizes.max() / 2)]
            raise BalanceError(
                f"No weights give all {len(sizes)} columns of moments a mean of zero; most at fault: "
                f"{', '.join(columns[:10])}. Centre the columns, remove some, or pass a tolerance, "
                "which leaves that much imbalance and its confounding.",
                columns,
            )
        self._start, self._hessian = solution.point.multipliers, solution.hessian
        return dual, solution.point

    def _backward(self, dual: DenseDual, point: Point, on_weights: Array) -> Array:
        """The gradient in the log base weights, from that in the weights of mean one."""
        self._hessian = dual.hessian(point, precise=self._accuracy < 1e-6)
        return dual.backward(point, self._hessian, self._slack, on_weights * len(on_weights))


class _WarmStarted(torch.autograd.Function):
    """A `BalancingLayer`'s call. The derivative is taken in NumPy, and its Hessian starts the next solve."""

    @staticmethod
    def forward(ctx: Any, log_base_weights: torch.Tensor, layer: BalancingLayer) -> torch.Tensor:
        dual, point = layer._solve(_to_numpy(log_base_weights))
        ctx.to_log_base = partial(layer._backward, dual, point)
        return _weights(point).to(log_base_weights)

    @staticmethod
    def backward(ctx: Any, on_weights: torch.Tensor) -> tuple[torch.Tensor, None]:
        if torch.is_grad_enabled():
            raise NotImplementedError("BalancingLayer has a first derivative only. Use balancing_weights.")
        return torch.from_numpy(ctx.to_log_base(_to_numpy(on_weights))).to(on_weights), None


class _Implicit(torch.autograd.Function):
    """Weights, multipliers and the active set, from float64 tensors on the CPU.

    By the implicit function theorem, the derivative is one linear solve in the optimality condition. It is
    written in torch, from the inputs and the outputs alone, so that it can be differentiated in turn.
    """

    @staticmethod
    def forward(
        log_base_weights: torch.Tensor, moments: torch.Tensor, slack: torch.Tensor, rounding: float
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        matrix, bounds = _to_numpy(moments), _to_numpy(slack)
        if not (np.isfinite(bounds) & (bounds >= 0)).all():
            raise ValueError(f"tolerance must be finite and at least zero, not {bounds}.")
        kept = _independent_columns(matrix, bounds, rounding)
        layer = BalancingLayer(matrix if kept.all() else matrix * kept, bounds, None, ACCURACY)
        _, point = layer._solve(_to_numpy(log_base_weights))
        active = kept & ((bounds == 0) | (point.multipliers != 0))
        return _weights(point), torch.from_numpy(layer.multipliers), torch.from_numpy(active)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.save_for_backward(inputs[1], *output)

    @staticmethod
    def backward(ctx: Any, on_weights: torch.Tensor, on_multipliers: torch.Tensor, _: Any) -> tuple[Any, ...]:
        moments, weights, multipliers, active = ctx.saved_tensors
        shares = weights / len(weights)
        centred = (moments - shares @ moments) * active
        # The jitter allows redundant columns, and an inactive one gets an adjoint of zero.
        squares = shares @ moments.square() * active
        jitter = torch.where(squares > 0, JITTER[True] * squares, 1.0)
        hessian = (centred.T * shares) @ centred + torch.diag(jitter)
        on_logs = weights * (on_weights - shares @ on_weights)
        adjoint = torch.linalg.solve(hessian, on_multipliers * active - on_logs @ centred)
        on_base = on_logs + shares * (centred @ adjoint)
        if not ctx.needs_input_grad[1]:
            return on_base, None, None, None
        return on_base, torch.outer(shares, adjoint) - torch.outer(on_base, multipliers), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        # torch does not differentiate a custom forward rule, so a second derivative would be silently zero.
        raise NotImplementedError(
            "The balancing layer has no forward-mode derivative. Use reverse mode: torch.func.jacrev (twice "
            "for a Hessian), or jvp and hessian of torch.autograd.functional."
        )

    @staticmethod
    def vmap(info: Any, dims: tuple[int | None, ...], *inputs: Any) -> tuple[Any, int]:
        pairs = list(zip(inputs, dims, strict=True))
        solved = [
            _Implicit.apply(*(value if dim is None else value.select(dim, item) for value, dim in pairs))
            for item in range(info.batch_size)
        ]
        return tuple(torch.stack(parts) for parts in zip(*solved, strict=True)), 0


def _solve_once(
    log_base_weights: torch.Tensor, moments: torch.Tensor, tolerance: ArrayLike | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Check the arguments, solve on the CPU in float64, and convert to the caller's type and device."""
    log_base_weights, moments = _to_tensor(log_base_weights), _to_tensor(moments)
    if moments.ndim != 2 or log_base_weights.shape != moments.shape[:1] or not len(moments):
        raise ValueError(
            "log_base_weights and moments must have shapes (n,) and (n, m) with n above zero, not "
            f"{tuple(log_base_weights.shape)} and {tuple(moments.shape)}."
        )
    slack = torch.as_tensor(0.0 if tolerance is None else tolerance, dtype=torch.float64, device="cpu")
    if slack.shape not in ((), moments.shape[1:]):
        raise ValueError(
            f"tolerance must be one number or {moments.shape[1]}, not shape {tuple(slack.shape)}."
        )
    is_rounded = moments.is_floating_point() and moments.dtype != torch.float64
    rounding = torch.finfo(moments.dtype).eps if is_rounded else 0.0
    on_cpu = log_base_weights.to("cpu", torch.float64), moments.to("cpu", torch.float64)
    weights, multipliers, _ = _Implicit.apply(*on_cpu, slack.detach().expand(moments.shape[1]), rounding)
    dtype = torch.promote_types(log_base_weights.dtype, moments.dtype)
    dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
    weights = weights.to(log_base_weights.device, dtype)
    return weights, multipliers.to(weights)


def _independent_columns(matrix: Array, slack: Array, rounding: float) -> Array:
    """False for an equality constraint that earlier ones imply, up to a relative `rounding` error."""
    keep = np.ones(len(slack), bool)
    if rounding:
        exact = matrix[:, slack == 0]
        with np.errstate(invalid="ignore"):  # the layer refuses values that are not finite
            keep[slack == 0] = independent(exact.T @ exact, (2 * rounding) ** 2)
    return keep


def _weights(point: Point) -> torch.Tensor:
    """The point's weights, scaled to mean one."""
    assert point.weights is not None
    return torch.from_numpy(point.weights * len(point.weights))


def _to_tensor(values: Any) -> torch.Tensor:
    return values if torch.is_tensor(values) else torch.as_tensor(values, device="cpu")


def _to_numpy(tensor: torch.Tensor) -> Array:
    return tensor.detach().to("cpu", torch.float64).numpy()
