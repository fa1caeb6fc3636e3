import inspect

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats import multivariate

import e2bstat
from e2bstat import DoseResponse, datasets
from e2bstat.inference.heterogeneity import GroupEstimates, homogeneity

DATA = datasets.simulate(900)
FORMULA = "outcome ~ s(dose) | age + income"


def fit_by(data, by="female", formula=FORMULA, method="entropy", **fit_options):
    return DoseResponse.from_formula(formula, data, method=method, by=by).fit(**fit_options)


def test_each_subgroup_is_its_own_fit():
    data = DATA.set_axis(np.arange(900) % 7)
    fits = fit_by(data)
    alone = DoseResponse.from_formula(FORMULA, data[data["female"] == 1], method="entropy").fit()
    assert list(fits) == [0, 1]
    np.testing.assert_allclose(fits.predict([4, 6])[1], alone.predict([4, 6]))
    pd.testing.assert_frame_equal(
        fits.contrast(6, 4).summary_frame().loc[1], alone.contrast(6, 4).summary_frame()
    )
    assert fits.weights.index.equals(data.index)
    np.testing.assert_allclose(fits.weights[data["female"].to_numpy() == 1], alone.weights)
    assert "Test of equal curves" in fits.summary().facts


@pytest.mark.parametrize("data", [DATA, DATA.assign(dose=(DATA["dose"] > 5).astype(float))])
def test_lines_are_compared_as_interactions_are(data):
    fits = fit_by(data, "region", "outcome ~ dose | age", "none", cov_type="HC0")
    joint = smf.ols("outcome ~ region * dose", data).fit(cov_type="HC0")
    names = joint.params.index
    for ours, part in ((fits.test_equal(), "region"), (fits.test_parallel(), ":dose")):
        theirs = joint.wald_test(np.eye(len(names))[names.str.contains(part)], scalar=True)
        assert (ours.statistic, ours.pvalue) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_the_comparison_keeps_its_size_when_doses_and_sizes_differ():
    pvalues = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        group = rng.random(600) < 0.25
        confounder = rng.normal(size=600)
        dose = 0.7 * group + 0.4 * confounder + rng.normal(size=600)
        outcome = np.sin(1.5 * dose) + confounder + rng.normal(size=600)
        pvalues.append(
            DoseResponse(outcome, dose, confounder, method="entropy", by=group).fit().test_equal().pvalue
        )
    assert np.mean(np.array(pvalues) < 0.05) <= 0.09


def test_a_shift_is_unequal_but_parallel():
    twins = pd.concat([DATA.assign(arm="a"), DATA.assign(arm="b", outcome=DATA["outcome"] + 1)])
    fits = fit_by(twins, "arm")
    assert fits.test_equal().pvalue < 1e-4
    assert fits.test_parallel().pvalue > 0.9  # not one, since a positive outcome is smoothed on the log scale


def test_subgroups_that_share_clusters_are_compared_with_their_covariance(tmp_path):
    def fits(data, cov_type="cluster", **more):
        model = DoseResponse.from_formula("outcome ~ dose | age", data, method="none", by="female")
        return model.fit(0, cov_type, {"groups": "clinic", **more})

    def error(found):
        return found.difference(5, 1, 0).se_mean[0]

    # A shock that both subgroups share drops out of their difference, in any order of the rows.
    shocked = DATA.assign(outcome=DATA["outcome"] + 20 * np.sin(DATA["clinic"])).sample(
        frac=1, random_state=0
    )
    shared = fits(shocked)
    assert error(shared) < 0.6 * shared[0].get_prediction(5).se_mean[0]
    assert "conservative" not in str(shared.summary())
    shared.save(tmp_path / "fits.e2b")
    assert e2bstat.load(tmp_path / "fits.e2b").test_equal() == shared.test_equal()
    pooled = e2bstat.pool([shared, shared])
    assert error(pooled) == pytest.approx(error(shared)) and 0 < pooled.test_parallel().pvalue < 1
    assert "conservative" in str(fits(DATA, "bootstrap", replicates=20).summary())
    assert not fits(DATA.assign(clinic=DATA["clinic"] + 100 * DATA["female"])).shared_clusters


def test_subgroups_with_no_dose_in_common_are_not_compared():
    fits = fit_by(DATA.assign(dose=DATA["dose"] + 100 * DATA["female"]))
    with pytest.raises(ValueError, match="share too few doses"):
        fits.test_equal()
    with pytest.raises(ValueError, match="subgroup female = 1: dose = 5 lies outside"):
        fits.predict(5)
    assert "share too few doses" in str(fits.summary())


def test_subgroups_pool_one_by_one():
    fits = [fit_by(datasets.simulate(500, seed)) for seed in range(3)]
    pooled = e2bstat.pool(fits)
    np.testing.assert_allclose(pooled.predict([4, 6]), sum(fit.predict([4, 6]) for fit in fits) / 3)
    assert "Test of equal curves" in pooled.summary().facts


def test_a_dose_that_is_discrete_in_one_subgroup_only_is_compared_at_its_values():
    dose = DATA["dose"].round().clip(3, 7).where(DATA["female"] == 1, DATA["dose"])
    assert fit_by(DATA.assign(dose=dose)).test_equal().df_num == 5


def many_subgroups(count, rows, slopes, seed=0):
    rng = np.random.default_rng(seed)
    group, confounder = np.repeat(np.arange(count), rows), rng.normal(size=count * rows)
    dose = confounder / 2 + rng.normal(size=len(group))
    outcome = np.resize(slopes, count)[group] * dose + confounder + rng.normal(size=len(group))
    return pd.DataFrame({"outcome": outcome, "dose": dose, "age": confounder, "group": group})


@pytest.mark.parametrize("term", ["dose", "s(dose)"])
def test_more_subgroups_give_more_evidence(term):
    data = many_subgroups(50, 150, [0.5, 0.9])
    few, many = (fit_by(part, "group", f"outcome ~ {term} | age") for part in (data[:1500], data))
    assert many.test_parallel().pvalue < min(1e-6, few.test_parallel().pvalue)
    assert many.test_equal().pvalue < min(1e-4, few.test_equal().pvalue)


@pytest.mark.parametrize(("groups", "df"), [(2, 6), (50, 14)])
def test_homogeneity_keeps_its_size_when_covariances_are_wishart(groups, df):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(600):
        draws = rng.normal(size=(groups, df + 1, 3)) * rng.uniform(1, 2, (groups, 1, 3))
        covariances = np.array([np.cov(sample.T) / (df + 1) for sample in draws])
        estimates = GroupEstimates(draws.mean(axis=1)[None], covariances, np.full(groups, df))
        pvalues.append(homogeneity(estimates).pvalue)
    assert 0.025 < np.mean(np.array(pvalues) < 0.05) < 0.075


def test_two_groups_with_one_covariance_get_hotellings_test():
    first = np.random.default_rng(0).normal(size=(10, 3))
    second = first + [0.5, 1, 0]
    values, covariances = (
        np.array([[first.mean(axis=0), second.mean(axis=0)]]),
        np.array([np.cov(first.T) / 10] * 2),
    )
    found = homogeneity(GroupEstimates(values, covariances, np.array([9, 9])))
    assert found.pvalue == pytest.approx(multivariate.test_mvmean_2indep(first, second).pvalue)


def test_the_order_of_the_subgroups_does_not_matter():
    fits = fit_by(DATA, "region")
    turned = type(fits)(dict(reversed(list(fits.items()))), fits.by, False)
    assert turned.test_parallel().pvalue == pytest.approx(fits.test_parallel().pvalue)


def test_few_clusters_are_spent_on_few_contrasts():
    def fits_with(clusters):
        groups = np.arange(900) % clusters + 10 * DATA["female"]
        return fit_by(DATA, cov_type="cluster", cov_kwds={"groups": groups})

    fits = fits_with(5)
    assert (fits[0].test_flat().df_num, fits[0].test_flat().pvalue < 0.05) == (2, True)
    assert fits_with(3).test_equal().df_num == 2
    with pytest.raises(ValueError, match="only 1 degrees of freedom"):
        fits_with(2).test_equal()


def test_a_short_bootstrap_limits_a_tests_degrees_of_freedom():
    test = fit_by(DATA, method="none", cov_type="bootstrap", cov_kwds={"replicates": 12})[0].test_flat()
    assert test.df_num + test.df_denom == 12


def test_subgroups_have_every_name_of_a_single_fit_that_suits_several():
    fits = fit_by(DATA, method="none")
    internal = {"analysis", "can_leave_out", "curve", "from_fit", "left_out", "parts", "profile", "trace"}
    of_one_network = {"network", "plot_base_weights"}
    assert {
        name for name in set(dir(fits[0])) - set(dir(fits)) if name[0] != "_"
    } == internal | of_one_network
    assert fits.e_value(6, reference=4) == {label: fits[label].e_value(6, 4) for label in (0, 1)}
    assert fits.ess.to_dict() == dict(DATA["female"].value_counts()) and fits.cov_type == "default"
    assert (fits.balance[1], fits.gaps[1]) == (fits[1].balance, fits[1].gaps)
    assert inspect.signature(fits.best_dose) == inspect.signature(fits[0].best_dose)
    for name in ("params", "bse", "tvalues", "pvalues"):
        pd.testing.assert_series_equal(getattr(fits, name).loc[1], getattr(fits[1], name))
    pd.testing.assert_frame_equal(fits.conf_int(0.1).loc[1], fits[1].conf_int(0.1))
    with pytest.raises(ValueError, match="In the subgroup female = 0: dose = 99 lies outside"):
        fits.e_value(99)


def test_parameters_are_tested_across_subgroups_as_an_interaction_is():
    fits = fit_by(DATA, "region", "outcome ~ dose | age", "none", cov_type="HC0")
    joint = smf.ols("outcome ~ 0 + region + region:dose", DATA).fit(cov_type="HC0")
    names = [f"region[{label}]" + ":dose" * (name == "dose") for label, name in fits.params.index]
    np.testing.assert_allclose(fits.cov_params(), joint.cov_params().loc[names, names], atol=1e-10)
    same_slope = "region[east]:dose = region[west]:dose"
    assert fits.t_test(same_slope).pvalue == pytest.approx(joint.t_test(same_slope).pvalue)
    assert fits.wald_test(same_slope).pvalue == pytest.approx(joint.t_test(same_slope).pvalue)


def test_the_joint_covariance_has_shared_clusters_or_says_that_it_is_unknown():
    def fits(cov_type, **more):
        options = {"cov_type": cov_type, "cov_kwds": {"groups": "clinic", **more}}
        return fit_by(shocked, formula="outcome ~ dose | age", method="none", **options)

    shocked = DATA.assign(outcome=DATA["outcome"] + 20 * np.sin(DATA["clinic"]))
    shared, at_five = fits("cluster"), [-1, -5, 1, 5]
    assert shared.t_test(at_five).sd.item() == pytest.approx(shared.difference(5, 1, 0).se_mean[0])
    joint = smf.ols("outcome ~ 0 + C(female) + C(female):dose", shocked)
    theirs = joint.fit(cov_type="cluster", cov_kwds={"groups": shocked["clinic"]}).cov_params().iloc[0, 1]
    assert shared.cov_params().iloc[0, 2] == pytest.approx(theirs, rel=0.15)
    assert "used the curves' covariance" in shared.methods()
    bounded = fits("bootstrap", replicates=20)
    assert "conservative bound" in bounded.methods()
    for unknown in (bounded, e2bstat.pool([shared, shared])):
        assert unknown.cov_params().loc[0, 1].isna().all(axis=None) and unknown.pvalues.notna().all()
        with pytest.raises(ValueError, match="is unknown.*Use difference"):
            unknown.t_test(at_five)


def test_the_methods_text_says_shared_steps_once_and_loses_no_subgroups_own():
    fits = fit_by(DATA)
    text, counts = fits.methods(), DATA["female"].value_counts()
    assert "from 900 observations" in text
    assert f"0 ({counts[0]} observations) and 1 ({counts[1]} observations)" in text
    shared, *own = text.split("\n\n")
    assert text.count("The analysis used e2bstat") == 1 and "as independent" in shared
    for label, rest in zip(fits, own, strict=True):
        assert rest.startswith(f"For female = {label}, the ")
        assert all(part in shared or part[1:] in rest for part in fits[label].methods().split(". ")[1:-1])
    assert fits.methods(references=True) == text + fits[0].methods(references=True)[len(fits[0].methods()) :]


def test_curves_with_no_dose_in_common_are_predicted_at_their_own():
    fits = fit_by(DATA.assign(dose=DATA["dose"] + 100 * DATA["female"]), method="none")
    for label, column in fits.predict().items():
        np.testing.assert_allclose(column.dropna(), fits[label].predict(column.dropna().index))
