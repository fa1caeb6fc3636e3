import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from e2bstat import datasets


def test_one_seed_gives_one_data_set():
    pd.testing.assert_frame_equal(datasets.simulate(50, seed=1), datasets.simulate(50, seed=1))
    assert not datasets.simulate(50, seed=1).equals(datasets.simulate(50, seed=2))


def test_the_true_curve_is_the_adjusted_mean_and_not_the_raw_one():
    data = datasets.simulate(40_000)
    data["gap"] = data.outcome - datasets.true_curve(data.dose)
    assert data.gap.mean() == pytest.approx(0, abs=0.05)
    assert smf.ols("gap ~ dose", data).fit().params.dose > 0.5
    linear = smf.ols("gap ~ dose + age + income + female + region", data).fit()
    assert linear.params.dose > 0.1
    full = smf.ols("gap ~ dose + age + I(age**2) + bs(np.log(income), df=6) + female + region", data).fit()
    assert np.abs(full.params.dose) < 0.02


@pytest.mark.parametrize("rows", [0, 2.5, "10"])
def test_rows_must_be_a_count(rows):
    with pytest.raises(ValueError, match="rows"):
        datasets.simulate(rows)
