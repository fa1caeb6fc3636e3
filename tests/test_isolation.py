"""A fit neither changes nor feels the state of torch, BLAS, matplotlib or the fits in other threads."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import matplotlib
import numpy as np
import pytest
import torch
from threadpoolctl import ThreadpoolController

from e2bstat import DoseResponse, Training, datasets
from e2bstat.rows.threads import threads_for_passes

DATA = datasets.simulate(300)
BLAS = ThreadpoolController().select(user_api="blas")


class Noisy(torch.nn.Module):
    """Draws in three ways while it trains, and calls `visit` at each pass."""

    def __init__(self, visit=lambda: None):
        super().__init__()
        self.weight, self.visit = torch.nn.Parameter(torch.full((2,), 0.1)), visit

    def forward(self, features):
        self.visit()
        if self.training:
            features = features + 0.1 * torch.randn_like(features) + 0.1 * torch.rand(len(features), 1)
        return torch.nn.functional.dropout(features, 0.2, self.training) @ self.weight


def own(network):
    return Training(
        features=lambda dose, x: np.c_[dose**2 * x[:, 0], dose * x[:, 0] ** 2], network=network, steps=5
    )


def fit(seed=0, fitting=None, **options):
    model = DoseResponse.from_formula("outcome ~ s(dose) | age + region", DATA, **options)
    return model.fit(seed=seed, **fitting or {})


def numbers(result):
    return np.r_[result.weights, result.get_prediction().summary_frame().to_numpy().ravel()]


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def blas_threads():
    return [library["num_threads"] for library in BLAS.info()]


def torch_state():
    return torch.get_rng_state().tolist(), in_new_thread(torch.get_num_threads)


@pytest.fixture(autouse=True)
def several_threads():
    """With one thread, a limit that stays behind would not show."""
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    # From a thread that then ends, since no other can change a limit while its author lives.
    limits = in_new_thread(lambda: BLAS.limit(limits=2))
    yield
    in_new_thread(limits.restore_original_limits)
    torch.set_num_threads(threads)


def test_fits_in_threads_are_the_serial_ones():
    bootstrap = {"cov_type": "bootstrap", "cov_kwds": {"replicates": 5}}
    jobs = [
        {"seed": 1},
        {"seed": 2},
        {"seed": 3, "training": own(Noisy())},
        {"seed": 4, "training": own(Noisy())},
        {"method": "permutation"},
        {"method": "entropy", "fitting": bootstrap},
    ]
    serial = [numbers(fit(**job)) for job in jobs]
    before = torch_state(), torch.get_num_threads(), blas_threads()
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(lambda job: numbers(fit(**job)), jobs))
    np.testing.assert_array_equal(together, serial)
    assert (torch_state(), torch.get_num_threads(), blas_threads()) == before


def test_other_threads_see_no_change_in_torch_during_a_fit():
    before, seen = torch_state(), []
    fit(training=own(Noisy(lambda: seen.append(in_new_thread(torch_state)))))
    assert len(seen) > 5 and all(state == before for state in seen)


def test_a_random_network_follows_the_fit_s_seed_alone():
    def draw():
        in_new_thread(lambda: torch.rand(3))

    with torch.random.fork_rng(devices=[]):
        disturbed = fit(training=own(Noisy(draw))).weights
    np.testing.assert_array_equal(disturbed, fit(training=own(Noisy())).weights)
    assert not np.allclose(disturbed, fit(seed=1, training=own(Noisy())).weights)


def test_blas_gets_its_threads_back_when_the_first_fit_ends_first():
    before, fits = in_new_thread(blas_threads), [ExitStack(), ExitStack()]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for thread, stack in zip((first, second), fits, strict=True):
            assert thread.submit(stack.enter_context, threads_for_passes()).result() == min(before, default=1)
        first.submit(fits[0].close).result()
        during = second.submit(blas_threads).result()
        second.submit(fits[1].close).result()
        assert during == [1] * len(before)
        assert first.submit(blas_threads).result() == second.submit(blas_threads).result() == before


def test_reports_in_threads_leave_matplotlib_as_it_was(tmp_path):
    result = fit(method="entropy")

    def page(name):
        result.report(tmp_path / name, sensitivity=False)
        return (tmp_path / name).read_text("utf-8")

    before = dict(matplotlib.rcParams.find_all("^svg"))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(page, ["first.html", "second.html"])
    assert first == second
    assert dict(matplotlib.rcParams.find_all("^svg")) == before


@pytest.mark.parametrize("training", [Training(), Training(split=0.5, batch=4, steps=3), own(Noisy())])
@pytest.mark.parametrize(
    "setting",
    [lambda: torch.autocast("cpu"), lambda: torch.device("meta"), torch.no_grad, torch.inference_mode],
    ids=["autocast", "device", "no_grad", "inference"],
)
def test_the_caller_s_torch_settings_change_nothing(setting, training):
    def settings():
        return torch.is_autocast_enabled("cpu"), torch.get_default_device(), torch.is_grad_enabled()

    with setting():
        before, result = settings(), fit(training=training)
        assert settings() == before
    np.testing.assert_array_equal(numbers(result), numbers(fit(training=training)))


def test_a_parameter_s_layout_in_memory_changes_nothing():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.Tanh(), torch.nn.Linear(5, 1)).double()
    transposed = copy.deepcopy(network)
    transposed[0].weight.data = network[0].weight.data.T.contiguous().T
    plain, other = (fit(training=own(each), doubly_robust=False) for each in (network, transposed))
    assert not torch.equal(plain.network[0].weight, network[0].weight)
    torch.testing.assert_close(other.network[0].weight, plain.network[0].weight)
    assert not transposed[0].weight.is_contiguous()
