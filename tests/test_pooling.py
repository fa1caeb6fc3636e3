import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from textbook import draw, regress

import e2bstat
from e2bstat.curves.basis import Basis
from e2bstat.inference import rubin
from e2bstat.inference.wald import WaldTest
from e2bstat.results.pooling import pool

DOSES = np.linspace(0.5, 3.5, 5)


def imputations(count, *, of_dose, seed=0, effect=1.0, **options):
    """Fits to data with a third of one column redrawn, by a posterior draw from the outcome's model."""
    rng = np.random.default_rng(seed)
    dose = rng.uniform(0, 4, 240)
    outcome = effect * dose + rng.normal(size=240)
    fits = []
    for _ in range(count):
        filled, moved = outcome.copy(), dose.copy()
        if of_dose:
            moved[:80] = rng.uniform(0, 4, 80)
        else:
            design = np.vander(dose, 4)
            spread = np.linalg.inv(design[80:].T @ design[80:])
            params = rng.multivariate_normal(spread @ design[80:].T @ outcome[80:], spread)
            filled[:80] = design[:80] @ params + rng.normal(size=80)
        fits.append(regress(filled, moved, **options)[0])
    return fits


@pytest.mark.parametrize("df", [np.inf, 30])
def test_pooling_identical_fits_gives_the_fit_back(df):
    fit, _ = regress(*draw("poisson"), family="poisson", df=df)
    pooled = pool([fit, fit, fit])
    np.testing.assert_allclose(
        pooled.get_prediction(DOSES).summary_frame(), fit.get_prediction(DOSES).summary_frame()
    )
    np.testing.assert_allclose(pooled.conf_int(), fit.conf_int())
    assert pooled.params.index.equals(fit.params.index)
    assert pooled.test_flat() == fit.test_flat()


@pytest.mark.parametrize("of_dose", [False, True])
def test_each_prediction_follows_rubins_rules(of_dose):
    fits = imputations(5, of_dose=of_dose, df=100)
    means, errors = np.array([fit.contrast(DOSES, 2.2).summary_frame().to_numpy()[:, :2] for fit in fits]).T
    between = 1.2 * means.var(axis=1, ddof=1)
    total = np.mean(errors**2, axis=1) + between
    large_sample, observed = 4 / (between / total) ** 2, 101 / 103 * 100 * (1 - between / total)
    df = large_sample * observed / (large_sample + observed)
    frame = pool(fits).contrast(DOSES, 2.2).summary_frame()
    np.testing.assert_allclose(frame["mean"], means.mean(axis=1))
    np.testing.assert_allclose(frame["mean_se"], np.sqrt(total))
    np.testing.assert_allclose(
        frame["mean_ci_upper"] - frame["mean"], stats.t.ppf(0.975, df) * np.sqrt(total)
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 6), st.booleans()), min_size=2, max_size=4))
def test_the_common_basis_spans_every_basis(shapes):
    rng = np.random.default_rng(0)
    bases = [
        Basis.splines(
            np.r_[rng.uniform(0, 0.1), np.sort(rng.uniform(0.1, 1, pieces))],
            degree,
            0.0 if point_mass else None,
        )
        for degree, pieces, point_mass in shapes
    ]
    common, maps = rubin.common_basis(bases)
    doses = np.r_[0, np.linspace(common.knots[0], min(basis.knots[-1] for basis in bases), 50)]
    for basis, matrix in zip(bases, maps, strict=True):
        np.testing.assert_allclose(common(doses) @ matrix, basis(doses), atol=1e-6)


def test_the_pooled_test_keeps_its_size_and_has_power():
    pvalues = [
        pool(imputations(4, of_dose=False, seed=seed, effect=0, pieces=1)).test_flat().pvalue
        for seed in range(100)
    ]
    assert np.mean(np.array(pvalues) < 0.05) <= 0.1
    assert 0.4 < np.mean(pvalues) < 0.6
    assert pool(imputations(4, of_dose=True)).test_flat().pvalue < 0.01


def test_tests_are_combined_by_the_d2_rule():
    # Roots 2, 3, 4 have variance 1, so r = 4/3; D2 = (29/6 - 2 r) / (1 + r) on (2, 49/16) degrees of freedom.
    pooled = rubin.pool_tests([WaldTest.from_chi2(chi2, 2, np.inf) for chi2 in (4, 9, 16)])
    assert (pooled.statistic, pooled.df_denom) == pytest.approx((13 / 14, 49 / 16))


def test_fits_that_do_not_belong_together_are_refused():
    fit, other = regress(*draw())[0], regress(*draw("poisson"), family="poisson")[0]
    cases = [(fit, "at least two"), ([fit], "at least two"), ([fit, other], "family"), ([fit, 3], "int")]
    for results, message in cases:
        with pytest.raises(ValueError, match=message):
            pool(results)


@pytest.mark.parametrize("df", [3, 19, np.inf])
def test_the_pooled_test_of_one_slope_agrees_with_its_interval(df):
    pooled = pool(imputations(5, of_dose=False, effect=0.1, df=df, pieces=1, degree=1))
    assert pooled.test_flat().pvalue == pytest.approx(pooled.contrast(3, 1).pvalues[0])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.floats(1e-6, 100), st.integers(2, 50), st.integers(1, 8), st.floats(1, 1e4))
def test_imputation_leaves_some_degrees_of_freedom_and_adds_none(increase, count, rank, complete):
    assert 0 < rubin.joint_df(increase, count, rank, complete) <= complete


PEOPLE = e2bstat.datasets.simulate(400)


def line(data=PEOPLE, outcome="outcome", **options):
    return e2bstat.DoseResponse.from_formula(
        f"{outcome} ~ dose | age", data, method="entropy", **options
    ).fit()


@pytest.mark.parametrize(
    "options", [{"sample_weights": "survey_weight"}, {"base_weights": "survey_weight"}, {"moments": 2}]
)
def test_fits_with_other_weights_or_constraints_are_refused(options):
    with pytest.raises(ValueError, match=f"differ in their {next(iter(options))}"):
        pool([line(), line(**options)])


@pytest.mark.parametrize(
    "halves",
    [
        lambda: [line(PEOPLE[:200]), line(PEOPLE[200:])],
        lambda: [line(PEOPLE[:200], "event"), line(PEOPLE[200:], "event")],
        lambda: [line(subset=PEOPLE.female == each) for each in (0, 1)],
        lambda: [line(sample_weights=PEOPLE.female == each) for each in (0, 1)],
        lambda: [line(PEOPLE[PEOPLE.female == each].reset_index()) for each in (0, 1)],
        lambda: [line(part.assign(dose=np.arange(200) % 5)) for part in (PEOPLE[:200], PEOPLE[200:])],
        lambda: [line(part, by="female") for part in (PEOPLE[:200], PEOPLE[200:])],
    ],
)
def test_fits_to_disjoint_subsets_are_refused(halves):
    fits = halves()
    with pytest.raises(ValueError, match="different rows"):
        pool(fits)


def test_imputations_pool_when_stacked_shuffled_or_subset_by_an_imputed_column():
    other = PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index < 100, PEOPLE.age.to_numpy()[::-1]))
    stacked = other.set_axis(other.index + 400)
    for second in (stacked, stacked.sample(frac=1, random_state=0)):
        assert len(pool([line(), line(second, tolerance=0.01)]).parts) == 2
    assert len(pool(line(each[each.age > 40].reset_index()) for each in (PEOPLE, other)).parts) == 2
