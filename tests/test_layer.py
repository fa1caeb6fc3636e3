"""The differentiable layer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.autograd import functional, gradcheck, gradgradcheck

import e2bstat
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.plan import plan_balance
from e2bstat.balance.solve import solve_balance
from e2bstat.inputs.source import Source
from e2bstat.learn import balancing_multipliers, balancing_weights
from e2bstat.learn.layer import BalancingLayer


def draw(rows=25, columns=3, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=rows), (random.normal(size=(rows, columns)) + 0.2) * np.arange(1, columns + 1)
    return tuple(torch.tensor(value, requires_grad=True) for value in values)


@pytest.mark.parametrize("function", [balancing_weights, balancing_multipliers])
@pytest.mark.parametrize("tolerance", [None, 0.1, [0.0, 0.05, 10.0]])
def test_gradcheck(function, tolerance):
    assert gradcheck(lambda log_base, moments: function(log_base, moments, tolerance=tolerance), draw())


@pytest.mark.parametrize("function", [balancing_weights, balancing_multipliers])
@pytest.mark.parametrize("tolerance", [None, [0.0, 0.05, 10.0]])
def test_second_derivatives_match_finite_differences(function, tolerance):
    assert gradgradcheck(lambda *tensors: function(*tensors, tolerance=tolerance), draw(), fast_mode=True)


@pytest.mark.parametrize("redundant", [False, True])
def test_torch_s_other_ways_to_differentiate_match_finite_differences(redundant):
    (log_base, moments), direction = (tensor.detach() for tensor in draw()), draw(seed=1)[0].detach()
    moments = torch.cat([moments, moments[:, :1], 0 * moments[:, :1]], 1) if redundant else moments

    def loss(log_base):
        return balancing_weights(log_base, moments).square().mean()

    def along(function):
        return (function(log_base + 1e-4 * direction) - function(log_base - 1e-4 * direction)) / 2e-4

    gradient = torch.func.grad(loss)
    for slope in (functional.jvp(loss, log_base, direction)[1], gradient(log_base) @ direction):
        torch.testing.assert_close(slope, along(loss), atol=1e-6, rtol=1e-5)
    for hessian in (functional.hessian(loss, log_base), torch.func.jacrev(gradient)(log_base)):
        torch.testing.assert_close(hessian @ direction, along(gradient), atol=1e-6, rtol=1e-5)


def test_vmap_solves_each_problem():
    problems = [draw(seed=seed) for seed in range(3)]
    together = torch.vmap(balancing_weights)(*map(torch.stack, zip(*problems, strict=True)))
    torch.testing.assert_close(together, torch.stack([balancing_weights(*problem) for problem in problems]))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # torch's own, as forward mode loads
def test_derivatives_that_are_not_there_are_refused():
    log_base, moments = (tensor.detach() for tensor in draw())
    for transform in (torch.func.jacfwd, torch.func.hessian):
        with pytest.raises(NotImplementedError, match="jacrev"):
            transform(balancing_weights)(log_base, moments)
    with pytest.raises(NotImplementedError, match="balancing_weights"):
        functional.jvp(BalancingLayer(moments.numpy()), log_base, log_base)


def test_autocast_and_a_default_device_change_nothing():
    def solve():
        weights = balancing_weights(*tensors, tolerance=0.05)
        return weights, *torch.autograd.grad(weights[0], tensors)

    tensors = [tensor.detach().float().requires_grad_() for tensor in draw()]
    with torch.autocast("cpu"), torch.device("meta"):
        inside = solve()
    torch.testing.assert_close(inside, solve())


def test_multipliers_give_the_weights():
    log_base, moments = draw()
    expected = 25 * torch.softmax(log_base - moments @ balancing_multipliers(log_base, moments), 0)
    torch.testing.assert_close(balancing_weights(log_base, moments), expected)


@pytest.mark.parametrize("columns", [3, 30])
def test_redundant_and_empty_columns_change_nothing(columns):
    log_base, moments = draw(300, columns)
    padded = torch.cat([moments, moments[:, :1], moments[:, :2].sum(1, keepdim=True), 0 * moments[:, :1]], 1)
    plain, other = (balancing_weights(log_base, matrix) for matrix in (moments, padded))
    torch.testing.assert_close(other, plain)
    torch.testing.assert_close(*(torch.autograd.grad((w**2).sum(), log_base)[0] for w in (other, plain)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_any_float_type(dtype):
    log_base, moments = (tensor.detach().to(dtype).requires_grad_() for tensor in draw())
    weights = balancing_weights(log_base, moments)
    weights[0].backward()
    assert weights.dtype == log_base.grad.dtype == moments.grad.dtype == dtype
    torch.testing.assert_close(weights, balancing_weights(log_base.double(), moments.double()).to(dtype))


def test_columns_redundant_up_to_single_precision_change_nothing():
    log_base, moments = (tensor.detach().float() for tensor in draw(200))
    padded = torch.cat([moments, moments[:, :2].sum(1, keepdim=True)], 1)
    torch.testing.assert_close(
        *(balancing_weights(log_base, m) for m in (padded, moments)), atol=1e-4, rtol=1e-4
    )


def test_extreme_log_base_weights():
    log_base, moments = (tensor.detach() for tensor in draw(100))
    torch.testing.assert_close(
        balancing_weights(log_base + 1e4, moments), balancing_weights(log_base, moments)
    )
    assert (balancing_weights(200 * log_base, moments) @ moments).abs().max() < 1e-6
    log_base[0] = -torch.inf
    assert balancing_weights(log_base, moments)[0] == 0


def test_no_constraints_give_the_base_weights():
    log_base, moments = draw()
    torch.testing.assert_close(balancing_weights(log_base, moments[:, :0]), 25 * torch.softmax(log_base, 0))


def test_impossible_balance_raises():
    log_base, moments = draw()
    with pytest.raises(e2bstat.BalanceError):
        balancing_weights(log_base, moments.abs())


def test_bad_input_is_refused():
    log_base, moments = draw()
    for arguments in [(log_base[1:], moments), (log_base * np.nan, moments), (log_base, moments / 0)]:
        with pytest.raises(ValueError, match="log_base_weights|moments"):
            balancing_weights(*arguments)
    with pytest.raises(ValueError, match="tolerance"):
        balancing_weights(log_base, moments, tolerance=[0.1, 0.1])


@pytest.mark.parametrize(("columns", "slack"), [(5, 0.0), (40, 0.0), (40, 0.5)])
def test_a_warm_layer_follows_the_exact_one(columns, slack):
    log_base, moments = draw(800, columns)
    layer = BalancingLayer(moments.detach().numpy(), np.full(columns, slack), accuracy=1e-6)
    for scale in (0.0, 0.1, 0.11, 1.0):
        warm, exact = layer(scale * log_base), balancing_weights(scale * log_base, moments, tolerance=slack)
        torch.testing.assert_close(warm, exact, atol=1e-3, rtol=1e-3)
        gradients = (torch.autograd.grad((w**2).mean(), log_base)[0] for w in (warm, exact))
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    expected = balancing_multipliers(log_base, moments, tolerance=slack).detach()
    np.testing.assert_allclose(layer.multipliers, expected, atol=1e-4)


def test_the_layer_agrees_with_a_resolved_study(sample):
    study = Source.from_formula("dose ~ age + region", sample, has_outcome=False).study()
    balanced, log_base = solve_balance(study, BalanceOptions(tolerance=0.05)), np.log(sample.base.to_numpy())
    layer = BalancingLayer(
        balanced.constraints.matrix(study.rows.sample(400)), balanced.constraints.slack, balanced.multipliers
    )
    again = plan_balance(study, balanced.options).solve(
        study.rows.assign(lambda block: replace(block, log_base_weights=log_base))
    )
    np.testing.assert_allclose(layer(torch.tensor(log_base)), again.rows.whole.weights, atol=1e-4)
