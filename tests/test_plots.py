import io

import dask.array
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from e2bstat import DoseResponse, datasets, plots
from e2bstat.plots.canvas import shorten, wrapped

DATA = datasets.simulate(500)
NAMES = {"outcome": r"cost $\oops$", "dose": "$dose_$", "age": r"_age $\b$", "region": r"$\by$"}


def fit_to(data, by=None, **options):
    options = {"method": "entropy", **options}
    outcome, dose, age, region = (data[name].rename(NAMES[name]) for name in NAMES)
    by = None if by is None else "_" + region + r" $\x$"
    return DoseResponse(outcome, dose, pd.concat([age, data["income"]], axis=1), by=by, **options).fit()


def drawn(plot, **options):
    """The axes, and all the figure's text, after rendering: mathtext would fail on these names."""
    ax = Figure(layout="constrained").subplots()
    assert plot(ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return ax, " ".join(text.get_text() for text in ax.figure.findobj(Text))


def test_every_plot_carries_the_names_literally_and_leaves_the_settings_alone():
    settings = dict(matplotlib.rcParams)
    fit = fit_to(DATA, method="e2b")
    expected = [
        (fit.plot, ["outcome", "dose"]),
        (fit.balance.plot, ["age", "dose"]),
        (fit.sensitivity().plot, ["outcome", "dose", "age"]),
        (fit.plot_base_weights, ["dose"]),
        (fit_to(DATA, by=True).plot, ["outcome", "dose", "region"]),
    ]
    for plot, names in expected:
        _, text = drawn(plot)
        assert all(NAMES[name] in text for name in names)
    assert r"_west $\x$" in text
    assert dict(matplotlib.rcParams) == settings


def test_the_line_and_band_are_the_predictions():
    fit = fit_to(DATA)
    ax, _ = drawn(fit.plot, simultaneous=True, limits=(3, 7))
    doses, heights = ax.lines[0].get_xydata().T
    frame = fit.get_prediction(doses).summary_frame(simultaneous=True)
    assert (doses[0], doses[-1]) == (3, 7)
    np.testing.assert_allclose(heights, frame["mean"])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        frame["mean_ci_upper"].max()
    )


def test_a_second_fit_joins_the_first_on_its_axes():
    ax, _ = drawn(fit_to(DATA).plot)
    fit_to(DATA.assign(outcome=DATA["outcome"] + 50), method="none").plot(ax)
    first, second = ax.lines
    assert first.get_color() != second.get_color()
    assert ax.get_ylim()[0] < first.get_ydata().min() < second.get_ydata().max() < ax.get_ylim()[1]
    assert len(ax.figure.axes) == 2


def test_a_far_dose_is_named_and_does_not_squeeze_the_rest():
    ax, text = drawn(fit_to(DATA.assign(dose=DATA["dose"].mask(DATA.index == 0, 80.0))).plot)
    assert ax.get_xlim()[1] < 12
    assert "out to 80" in text


def test_few_doses_are_points_without_a_line():
    ax, _ = drawn(fit_to(DATA.assign(dose=DATA["dose"].round().clip(4, 6))).plot)
    (points,) = ax.lines
    assert (points.get_linestyle(), list(points.get_xdata())) == ("None", [4, 5, 6])


def test_a_point_mass_stands_apart_from_the_line():
    ax, _ = drawn(fit_to(DATA.assign(dose=(DATA["dose"] - 5).clip(lower=0)), method="e2b").plot)
    point, line = ax.lines
    assert list(point.get_xdata()) == [0]
    assert line.get_xdata().min() > 0


def test_a_crowded_love_plot_keeps_the_worst_terms_apart():
    table = pd.DataFrame({"before": np.linspace(0, -0.5, 300), "after": 0.0, "constrained": True})
    ax, text = drawn(lambda ax: plots.love(table.rename(index="x{}".format), ax))
    labels = ax.get_yticklabels()
    assert labels[-1].get_text() == "x299"
    assert f"{len(labels)} of 300 terms" in text
    assert ax.get_position().height * ax.figure.get_figheight() * 72 >= len(labels) * labels[0].get_fontsize()


def test_weights_are_counted_alike_in_memory_and_on_dask():
    weights = np.r_[0.0, np.random.default_rng(0).lognormal(size=999)]
    counts = [
        drawn(lambda ax, given=given: plots.weight_spread(given, ax))[0].patches[0].get_data().values
        for given in (weights, dask.array.from_array(weights, 100))
    ]
    np.testing.assert_array_equal(*counts)
    assert np.floor(counts[0]).sum() == 1000


def test_base_weights_need_the_trained_method():
    with pytest.raises(ValueError, match="learns no base weights"):
        fit_to(DATA).plot_base_weights()


def test_long_labels_lose_whole_words_and_wrap_evenly():
    assert shorten("the lowest expected dose (mostly by deal)", 36) == "the lowest … (mostly by deal)"
    assert len(shorten("x" * 100)) == 48
    first, second = wrapped("Mean of the outcome, with its 95% confidence band", 45).splitlines()
    assert abs(len(first) - len(second)) < 10
    assert wrapped("", 45) == "" and wrapped("x" * 50, 45).replace("\n", "") == "x" * 50
