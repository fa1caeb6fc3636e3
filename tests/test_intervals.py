import numpy as np
import pytest
from scipy.special import expit
from simulated import GRID, confounded, error
from test_balance import CASES as BALANCE_CASES

from e2bstat import BalanceError, DoseResponse
from e2bstat.inference.bootstrap import resample
from e2bstat.inputs.source import Source

FORMULA = "y ~ dose | age + income + female + region"
CASES = BALANCE_CASES | {"default_cluster": {}, "default_logit": {"family": "binomial"}}


@pytest.mark.parametrize("case", CASES)
def test_lines_match_weightit(case, sample, reference_coefficients):
    formula = FORMULA.replace("y ~", "event ~") if case == "default_logit" else FORMULA
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "clinic"}} if case == "default_cluster" else {}
    fit = DoseResponse.from_formula(formula, sample, method="entropy", **CASES[case]).fit(**options)
    expected = reference_coefficients.loc[case]
    np.testing.assert_allclose(fit.params, expected.estimate, rtol=1e-5)
    np.testing.assert_allclose(fit.bse, expected.se, rtol=1e-5)


def covered(fit, truth, **options):
    frame = fit.get_prediction(GRID).summary_frame(**options)
    return ((frame.mean_ci_lower <= truth) & (truth <= frame.mean_ci_upper)).to_numpy()


def test_the_defaults_intervals_cover_without_padding():
    fits = [DoseResponse(*confounded(400, seed)).fit(seed) for seed in range(80)]
    errors = np.mean([fit.get_prediction(GRID).summary_frame().mean_se for fit in fits])
    assert 0.92 <= np.mean([covered(fit, np.sin(GRID)) for fit in fits]) < 1
    assert np.mean([covered(fit, np.sin(GRID), simultaneous=True).all() for fit in fits]) >= 0.9
    assert errors < 1.5 * np.mean([error(fit) for fit in fits])
    assert np.mean([fit.test_flat().pvalue < 0.05 for fit in fits]) > 0.95


def test_shape_tests_keep_their_size_under_curved_confounding():
    fits = [DoseResponse(*confounded(300, seed, curve=np.zeros_like)).fit(seed) for seed in range(40)]
    assert sum(fit.test_flat().pvalue < 0.05 for fit in fits) <= 5
    assert sum(fit.test_linear().pvalue < 0.05 for fit in fits) <= 5
    assert DoseResponse(*confounded(curve=np.square)).fit().test_linear().pvalue < 1e-4


def test_cluster_intervals_cover_where_plain_ones_fail():
    groups = np.arange(500) % 50
    hits = {"cluster": [], "default": []}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, shocks = rng.normal(size=(500, 2)), rng.normal(size=(2, 50))[:, groups]
        a = 0.4 * x[:, 0] + 0.7 * shocks[0] + 0.7 * rng.normal(size=500)
        model = DoseResponse(np.sin(a) + x[:, 0] + shocks[1] + 0.5 * rng.normal(size=500), a, x)
        hits["cluster"].append(covered(model.fit(seed, "cluster", {"groups": groups}), np.sin(GRID)))
        hits["default"].append(covered(model.fit(seed), np.sin(GRID)))
    assert np.mean(hits["cluster"]) > 0.9 > np.mean(hits["default"])


def test_survey_weights_recover_the_populations_curve():
    y, a, x = confounded(8000)
    y = y + 0.5 * a * x[:, 2]
    chance = 0.1 + 0.6 * expit(2 * x[:, 2] + x[:, 0])
    kept = np.random.default_rng(1).random(len(a)) < chance
    weighted = DoseResponse(y[kept], a[kept], x[kept], sample_weights=1 / chance[kept]).fit()
    assert error(weighted) < 0.12 < 0.24 < error(DoseResponse(y[kept], a[kept], x[kept]).fit())


@pytest.mark.parametrize("method", ["e2b", "entropy", "entropy-sw", "ipw", "permutation", "none"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_rare_events_stay_inside_their_range(method, family):
    _, a, x = confounded()
    events = np.random.default_rng(0).random(len(a)) < expit(2 * a + 0.5 * x[:, 0] - 3)
    fit = DoseResponse(events, a, x, method=method, family=family).fit()
    frame = fit.get_prediction(np.linspace(a.min(), a.max(), 30)).summary_frame()
    assert frame.mean_ci_lower.min() >= 0
    assert family == "poisson" or frame.mean_ci_upper.max() <= 1
    assert fit.predict([1.0])[0] == pytest.approx(0.28, abs=0.12)


def test_subtracting_more_than_a_tail_has_cannot_bend_the_curve():
    """The last 1% of rows have one event each, and a confounder that predicts many more elsewhere."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 2))
    a = x[:, 0] + rng.normal(size=1000)
    counts = np.where(a > np.quantile(a, 0.99), 1, rng.poisson(np.exp(0.5 + 0.7 * x[:, 0])))
    fit = DoseResponse(counts, a, x, method="none", doubly_robust=True, family="poisson").fit()
    np.testing.assert_allclose(fit.predict(GRID), np.exp(0.5 + 0.7**2 / 2), rtol=0.25)
    assert fit.predict(a.max())[0] > 1e-3


@pytest.mark.parametrize("groups", [None, "clinic"])
def test_the_bootstrap_agrees_with_the_sandwich(sample, groups):
    model = DoseResponse.from_formula(FORMULA, sample, method="entropy")
    clusters = {"groups": groups} if groups else {}
    resampled = model.fit(cov_type="bootstrap", cov_kwds=clusters)
    plain = model.fit(cov_type="cluster" if groups else "default", cov_kwds=clusters)
    np.testing.assert_allclose(resampled.bse, plain.bse, rtol=0.2)
    assert resampled.test_flat().statistic == pytest.approx(plain.test_flat().statistic, rel=0.4)


def test_the_bootstrap_is_the_same_for_any_number_of_workers():
    model = DoseResponse(*confounded(200))
    one, two = (model.fit(cov_type="bootstrap", cov_kwds={"replicates": 4, "n_jobs": n}) for n in (1, 2))
    np.testing.assert_array_equal(one.cov_params(), two.cov_params())


def test_bootstrap_weights_are_positive_and_shared_within_clusters():
    study = Source.from_arrays(*confounded(60)).study(np.arange(60) % 6)
    draws, _ = resample(study, lambda each: each.rows.whole.sample_weights, seed=0, replicates=20)
    assert draws.min() > 0
    np.testing.assert_array_equal(draws[:, :54], draws[:, 6:])


def test_bootstrap_failures_are_counted_and_left_out():
    def fragile(limit):
        def statistic(study):
            if (first := study.rows.whole.sample_weights[:1]) > limit:
                raise BalanceError("No.")
            return first

        return statistic

    study = Source.from_arrays(*confounded(60)).study()
    with pytest.warns(UserWarning, match="of 50 bootstrap replicates"):
        draws, failures = resample(study, fragile(2), seed=0, replicates=50)
    assert failures > 0 and len(draws) + failures == 50 and draws.max() <= 2
    with pytest.raises(BalanceError, match="of 50 bootstrap replicates"):
        resample(study, fragile(0.1), seed=0, replicates=50)
