"""`robustness`, against the bias that least squares shows when a confounder is left out."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy.special import expit

import e2bstat
from e2bstat import DoseResponse


def study(rows=1000, seed=0):
    random = np.random.default_rng(seed)
    x, z, hidden, noise, spare = random.normal(size=(5, rows))
    unit = np.arange(rows) // 10
    a = 0.6 * x + 0.4 * z + 0.5 * hidden + np.sin(unit) + spare
    y = 0.3 * a + 0.5 * x + 0.3 * z + 0.6 * hidden + np.sin(unit) + noise
    return pd.DataFrame({"y": y, "a": a, "x": x, "z": z, "hidden": hidden, "unit": unit, "noise": noise})


DATA = study()


def fit(formula, data=DATA, **options):
    return DoseResponse.from_formula(formula, data, **options).fit()


def partial_r2(formula, name, data=DATA):
    ols = smf.ols(formula, data).fit()
    return ols.tvalues[name] ** 2 / (ols.tvalues[name] ** 2 + ols.df_resid)


@pytest.fixture(scope="module")
def line():
    return fit("y ~ a | x + z")


@pytest.mark.parametrize("effects, dummies", [("", ""), ("| unit", "+ C(unit)")])
def test_a_lines_bound_is_the_slope_with_the_confounder_put_back(effects, dummies):
    found = fit(f"y ~ a | 1 {effects}").robustness(1, 0)
    long = f"y ~ a + hidden {dummies}"
    bounds = found.bounds(partial_r2(f"a ~ hidden {dummies}", "hidden"), partial_r2(long, "hidden"))
    assert bounds["estimate_lower"].item() == pytest.approx(smf.ols(long, DATA).fit().params["a"], rel=1e-7)
    r2 = partial_r2(f"y ~ a {dummies}", "a")
    assert found.estimate**2 / (1 - found.estimate) == pytest.approx(r2 / (1 - r2), rel=1e-7)


def test_a_benchmark_is_what_an_unrelated_confounder_of_that_strength_has(line):
    """Here the hidden one is made to explain just twice as much of the dose as z."""
    rest = smf.ols("a ~ x", DATA).fit().resid
    z = smf.ols("z ~ x", DATA).fit().resid
    share = np.corrcoef(rest, z)[0, 1] ** 2
    found = line.robustness().benchmark("z")
    assert found.loc[2, "r2_dose"] == pytest.approx(2 * share / (1 - share), rel=0.05)
    r2 = partial_r2("y ~ a + x + z", "z")
    induced = share**2 / (1 - share) ** 2
    expected = r2 / (1 - r2) * (1 + np.sqrt(induced)) ** 2 / (1 - induced)
    assert found.loc[1, "r2_outcome"] == pytest.approx(expected, rel=0.05)
    assert line.robustness().benchmark("z", 1000)[["lower", "upper"]].to_numpy().tolist() == [
        [-np.inf, np.inf]
    ]


def test_a_benchmark_that_acts_through_its_square_is_not_missed():
    data = DATA.assign(a=DATA.a + DATA.z**2, y=DATA.y + DATA.z**2)
    found = fit("y ~ a | x + z", data, method="entropy").robustness().benchmark("z", 1)
    assert found["r2_dose"].item() > 5 * partial_r2("a ~ x + z", "z", data)


@pytest.mark.parametrize("kind", ["skewed dose", "risk"])
def test_the_bound_at_the_true_strength_is_near_the_truth(kind):
    random = np.random.default_rng(3)
    x, hidden, own = random.normal(size=(3, 20_000))
    score, risk = 0.5 * x + 0.5 * hidden + own, kind == "risk"
    mean, dose = (expit, np.asarray) if risk else (np.asarray, np.exp)

    def means(scores, confounder=hidden):
        return mean(0.4 * np.tanh(scores) + 0.4 * x + 0.7 * confounder - 1)

    y = 1.0 * (random.random(20_000) < means(score)) if risk else means(score) + random.normal(size=20_000)
    again = 0.4 * (score - 0.5 * x) + np.sqrt(0.8) * random.normal(size=20_000)  # given the dose and x
    gain = np.mean((means(score) - means(score, again)) ** 2) / 2
    results = DoseResponse(y, dose(score), x, method="entropy", doubly_robust=True).fit()
    found = results.robustness(dose(0.8), dose(-0.8)).bounds(0.2, gain / (gain + np.var(y - means(score))))
    least, most, lower, upper = found.iloc[0, 2:]
    truth = np.mean(means(0.8) - means(-0.8))
    assert lower < truth < upper and abs(truth - least) < 0.15 * (most - least)


@pytest.mark.parametrize("seed", range(6))
def test_the_values_are_where_the_bounds_reach_zero_in_any_units_and_order(seed):
    random = np.random.default_rng(seed)
    data, alpha, sign = study(200, seed), random.uniform(0.01, 0.2), (-1) ** seed
    data = data.assign(
        y=data.y > 0 if seed > 3 else data.y, w=random.exponential(size=200) * (data.index > 5)
    )
    data = data.astype(float)
    options = {"method": "entropy", "sample_weights": "w"}
    results = fit("y ~ s(a) | x + z", data, **options)
    found, side = results.robustness(sign, -sign, alpha), "lower" if sign > 0 else "upper"
    strengths = [0, found.limit, found.estimate]
    bounds = found.bounds(strengths, strengths)
    np.testing.assert_allclose(bounds.iloc[0, 4:], results.contrast(sign, -sign).conf_int(alpha)[0])
    assert 0 < found.limit < found.estimate
    np.testing.assert_allclose([bounds[side][1], bounds[f"estimate_{side}"][2]], 0, atol=1e-9)
    scale = 10 ** random.uniform(-4, 4)
    other = data.assign(a=data.a * scale, x=1e4 + data.x / scale).sample(frac=1, random_state=seed)
    same = fit("y ~ s(a) | z + x", other, **options).robustness(sign * scale, -sign * scale, alpha)
    np.testing.assert_allclose(same.benchmark("x"), found.benchmark("x"), rtol=2e-3)


def test_it_is_pooled_saved_and_written_up_once_asked_for(tmp_path):
    fits = [
        fit("y ~ a | x", DATA.assign(x=DATA.x + step * DATA.noise), method="entropy") for step in (0, 0.1)
    ]
    pooled = e2bstat.pool(fits)
    assert "Cinelli" not in pooled.methods()
    found, each = pooled.robustness(1, 0), [part.robustness(1, 0).estimate for part in fits]
    assert min(each) < found.estimate < max(each)
    pooled.save(tmp_path / "fit")
    for kept in (e2bstat.load(tmp_path / "fit"), pickle.loads(pickle.dumps(pooled))):
        assert str(kept.robustness(1, 0)) == str(found)
        assert f"explain {found.estimate:.1%}" in kept.methods() and "Cinelli, C." in kept.methods(
            references=True
        )
    with pytest.raises(ValueError, match=r"robustness\(\) needs the rows"):
        e2bstat.load(tmp_path / "fit").robustness(2, 0)


def test_the_plot_marks_the_benchmarks(line):
    found = line.robustness()
    marks = found.plot(Figure().subplots(), benchmark="z", times=[1, 2, 1000]).lines[-1].get_xydata()
    np.testing.assert_allclose(marks, found.benchmark("z", [1, 2])[["r2_dose", "r2_outcome"]])


@pytest.mark.parametrize(
    "ask, cause",
    [
        (lambda found: found.bounds(5, 0.1), "r2_dose must be"),
        (lambda found: found.bounds(0.1, None), "r2_outcome must be"),
        (lambda found: found.bounds([0.1, 0.2], [0.1, 0.2, 0.3]), "2 values"),
        (lambda found: found.benchmark("X"), "Did you mean 'x'"),
        (lambda found: found.benchmark("x", -1), "times must be"),
    ],
)
def test_bad_strengths_are_refused(line, ask, cause):
    with pytest.raises(ValueError, match=cause):
        ask(line.robustness())
