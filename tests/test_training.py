from dataclasses import replace

import numpy as np
import pytest
import torch
from simulated import GRID, confounded, error

from e2bstat import Balance, DoseResponse, Training
from e2bstat.curves import CURVES
from e2bstat.learn.loss import CurveError
from e2bstat.learn.settings import SETTINGS

DATA = confounded()


def weights_only(data=DATA, seed=0, curve=None, **training):
    return DoseResponse(*data, doubly_robust=False, curve=curve, training=Training(**training)).fit(seed)


def assert_balanced(fit, data=DATA):
    _, a, x = data
    centred = np.c_[x - x.mean(0), a - a.mean(), (x - x.mean(0)) * (a - a.mean())[:, None]]
    np.testing.assert_allclose(np.asarray(fit.weights) @ centred / len(a), 0, atol=1e-6)


@pytest.mark.parametrize("curve", CURVES)
def test_training_removes_what_entropy_balancing_leaves(curve):
    data = confounded(1500, curve=lambda a: a)
    trained = weights_only(data, curve=curve)
    plain = DoseResponse(*data, method="entropy", curve=curve).fit()
    assert_balanced(trained, data)
    assert error(trained, lambda a: a) < 0.4 * error(plain, lambda a: a)


def test_no_steps_is_entropy_balancing():
    np.testing.assert_allclose(weights_only(steps=0).weights, Balance(*DATA[1:]).fit().weights, rtol=1e-5)


def test_one_seed_gives_one_result_and_leaves_torch_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, second, other = (DoseResponse(*DATA).fit(*seed) for seed in ((), (0,), (1,)))
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()
    np.testing.assert_array_equal(first.params, second.params)
    assert not np.array_equal(first.weights, other.weights)


def test_training_ignores_the_callers_torch_settings():
    expected = DoseResponse(*DATA).fit().params
    with torch.no_grad():
        np.testing.assert_array_equal(DoseResponse(*DATA).fit().params, expected)
    with torch.inference_mode():
        np.testing.assert_array_equal(DoseResponse(*DATA).fit().params, expected)


def test_blind_weights_see_only_the_noise_level():
    y, a, x = data = confounded(seed=1)
    one, mirrored = (weights_only((outcome, a, x), responses="blind") for outcome in (y, 5 - 3 * y))
    np.testing.assert_allclose(one.weights, mirrored.weights, rtol=1e-3)
    assert error(one) < 0.6 * error(DoseResponse(*data, method="entropy").fit())


def test_the_published_algorithm_balances():
    fit = DoseResponse(*DATA, doubly_robust=False, training=Training.as_published()).fit()
    assert_balanced(fit)
    assert fit.network.first.in_features == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_split_never_leaves_the_final_weights_worse_than_it_found_them(monkeypatch, seed):
    seen = []
    expected = CurveError.expected
    monkeypatch.setattr(CurveError, "expected", lambda *both: seen.append(both) or expected(*both))
    y, a, x = confounded(200, seed)
    hasty = replace(Training.as_published(), steps=30, learning_rate=0.2)
    fit = DoseResponse(y, a, x, doubly_robust=False, training=hasty).fit(seed)
    (loss, first), kept = seen[0], np.sort(fit.weights)
    (last,) = [w for _, w in seen if np.allclose(np.sort(w), kept, rtol=1e-4, atol=1e-6)][:1]
    assert expected(loss, last) == min(expected(*both) for both in seen) <= expected(loss, first)


@pytest.mark.parametrize("doubly_robust", [True, False])
def test_the_seed_one_row_and_the_order_hardly_move_the_curve(doubly_robust):
    def predict(rows, seed=0):
        model = DoseResponse(*(column[rows] for column in DATA), doubly_robust=doubly_robust)
        return model.fit(seed).get_prediction(GRID)

    rows = np.arange(len(DATA.y))
    first = predict(rows)
    for other in (predict(rows, seed=1), predict(rows[1:])):
        assert np.sqrt(np.mean(((other.predicted_mean - first.predicted_mean) / first.se_mean) ** 2)) < 0.1
    np.testing.assert_allclose(predict(rows[::-1]).predicted_mean, first.predicted_mean, atol=1e-6)


def test_the_loss_s_gradient_allows_for_a_smoother_that_adapts(monkeypatch):
    seen = []
    expected = CurveError.expected
    monkeypatch.setattr(CurveError, "expected", lambda *both: seen.append(both) or expected(*both))
    DoseResponse(*DATA).fit()
    loss, weights = seen[-1][0], seen[-1][1].detach().requires_grad_()
    change = 1e-4 * weights.detach() * torch.from_numpy(np.random.default_rng(0).normal(size=len(weights)))
    (gradient,) = torch.autograd.grad(expected(loss, weights), weights)
    with torch.no_grad():
        difference = expected(loss, weights + change) - expected(loss, weights - change)
    assert float(2 * gradient @ change) == pytest.approx(float(difference), rel=1e-3)


def test_a_split_copes_with_a_five_row_level():
    y, a, x = DATA
    rare = np.zeros(len(a))
    rare[np.argsort(a)[[100, 150, 200, 250, 500]]] = 1
    data = (y, a, np.c_[x, rare])
    for seed in range(5):
        assert_balanced(weights_only(data, seed, split=0.5, batch=10, steps=3), data)


@pytest.mark.parametrize("seed", range(3))
def test_the_training_rows_may_lack_a_rare_level(monkeypatch, seed):
    monkeypatch.setattr("e2bstat.weights.e2b.SETTINGS", replace(SETTINGS, augmented_rows=1))
    y, a, x = confounded(3000, seed)
    rare = np.zeros((len(a), 5))
    for level in range(5):
        rare[np.argsort(a)[300 + level :: 500], level] = 1
    data = (y, a, np.c_[x, rare])
    assert_balanced(DoseResponse(*data, training=Training(steps=2)).fit(), data)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_exact_loss_is_the_mean_of_the_sampled_one(monkeypatch, clustered):
    seen = []
    expected = CurveError.expected
    monkeypatch.setattr(CurveError, "expected", lambda *both: seen.append(both) or expected(*both))
    y, a, x = confounded(300)
    groups = np.arange(300) // 10
    shocks = clustered * np.random.default_rng(0).normal(size=30)[groups]
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if clustered else {}
    DoseResponse(y + shocks, a, x).fit(**options)
    loss, weights = seen[-1][0], seen[-1][1].detach()
    sampled = loss.sampled(weights, 5000, np.random.default_rng(0))
    assert float(sampled) == pytest.approx(float(expected(loss, weights)), rel=0.12)


def test_own_features_responses_and_network():
    def responses(rng):
        size, slope = rng.normal(size=2)
        return lambda dose, x: 2 * size * x[:, 1] ** 2 + slope * dose

    def features(dose, x):
        return np.c_[x[:, 1] ** 2, dose * x[:, 1] ** 2, dose**2]

    network = torch.nn.Linear(3, 1).double()
    torch.nn.init.zeros_(network.weight)
    fit = weights_only(features=features, responses=responses, network=network, curve="linear")
    plain = DoseResponse(*DATA, method="entropy", curve="linear").fit()
    reference = weights_only(curve="linear").predict(GRID)
    assert np.abs(fit.predict(GRID) - reference).max() < 0.4 * np.abs(plain.predict(GRID) - reference).max()
    assert not network.weight.any() and fit.network.weight.all()


def test_a_tolerance_holds_after_training():
    table = DoseResponse(*DATA, tolerance=0.05).fit().balance.table()
    assert 0.04 < table.after[table.constrained].abs().max() <= 0.05 + 1e-6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "density"}, "features must be"),
        ({"responses": 3}, "responses must be"),
        ({"steps": 1.5}, "steps must be"),
        ({"batch": 0}, "batch must be"),
        ({"split": 1}, "split must be"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"network": len}, "torch.nn.Module"),
        ({"features": lambda dose, x: x[:5]}, "one row for each dose"),
        ({"responses": lambda rng: lambda dose, x: dose * np.nan}, "finite values"),
        ({"features": "log-density", "network": torch.nn.Linear(1, 2)}, "one value a row"),
        ({"features": "log-density", "network": torch.nn.Linear(4, 1)}, r"shape \(600, 1\)"),
        ({"network": torch.nn.ReLU()}, "no parameters"),
    ],
)
def test_bad_training_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        weights_only(**options)
