"""The doses that some kind of row never gets, in the summary, the figure and saved files."""

import dask.dataframe as dd
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest

import e2bstat
from e2bstat.data.holes import find_holes
from e2bstat.data.rows import Block, MemoryRows


def shops(rows=1500, seed=0):
    """The brand "plain" never costs over 2.5, and rows on offer never cost under 1.3."""
    random = np.random.default_rng(seed)
    brand, offer = (
        random.choice(["plain", "fine", "best"], rows, p=[0.45, 0.3, 0.25]),
        random.random(rows) < 0.4,
    )
    price = random.uniform(np.where(offer, 1.3, 1.0), np.where(brand == "plain", 2.5, 3.5))
    data = pd.DataFrame({"brand": brand, "offer": offer * 1.0, "price": price, "x": random.normal(size=rows)})
    return data.assign(y=data.x - price + random.normal(size=rows))


def fit_to(data, formula="y ~ s(price) | brand + offer + x", method="none", **options):
    return e2bstat.DoseResponse.from_formula(formula, data, method=method, **options).fit()


def shading(fit, **options):
    ax = fit.plot(ax=matplotlib.figure.Figure().subplots(), **options)
    spans = [patch for patch in ax.patches if patch.get_gid() == "gap"]
    return [(span.get_x(), span.get_x() + span.get_width()) for span in spans], ax


@pytest.mark.parametrize("method", ["e2b", "entropy"])
def test_the_summary_and_the_figure_name_a_levels_missing_doses(method):
    data = shops()
    fit = fit_to(data, method=method)
    assert [(gap.kind, gap.side) for gap in fit.gaps] == [("brand[plain]", "above"), ("offer = 1", "below")]
    (note,) = (note for note in fit.summary().notes if note.startswith("No overlap"))
    assert "rows with brand[plain] never have price above 2.5;" in note
    spans, ax = shading(fit)
    np.testing.assert_allclose(spans, [(1.0, 1.3), (2.5, 3.5)], atol=0.015)
    assert any("brand[plain]" in text.get_text() for text in ax.texts)
    assert shading(fit, limits=(1.5, 2.4))[0] == []


def test_no_row_of_the_kind_lies_in_its_gap_and_no_rows_dose_is_kept(tmp_path):
    data = shops()
    fit = fit_to(data)
    fit.save(tmp_path / "fit.e2b")
    loaded = e2bstat.load(tmp_path / "fit.e2b")
    assert loaded.gaps == fit.gaps and loaded.summary().notes == fit.summary().notes
    plain, offer = loaded.gaps
    assert 0 < plain.low - data.price[data.brand == "plain"].max() < 0.01
    assert 0 < data.price[data.offer == 1].min() - offer.high < 0.01


def test_gaps_are_the_same_on_dask_in_any_order_and_pooled():
    data = shops()
    gaps = fit_to(data).gaps
    assert fit_to(dd.from_pandas(data.sample(frac=1, random_state=0), 3, sort=False)).gaps == gaps
    other = data.assign(offer=data.offer.to_numpy()[::-1])
    assert e2bstat.pool([fit_to(data), fit_to(other)]).gaps == gaps[:1]


def test_dummies_in_an_array_show_their_reference_level():
    data = shops()
    x = pd.get_dummies(data.brand)[["fine", "best"]].to_numpy(float)
    (gap,) = e2bstat.DoseResponse(data.y, data.price, x, method="none").fit().gaps
    assert (gap.kind, gap.low) == ("the reference level of x1 to x2", 2.5)


def test_a_level_that_skips_a_middle_dose():
    data = shops().assign(price=lambda rows: np.arange(len(rows)) % 3 + 1.0)
    (gap,) = fit_to(data[(data.brand != "best") | (data.price != 2)]).gaps
    assert (gap.kind, gap.side, gap.low, gap.high) == ("brand[best]", "between", 1, 3)


def test_continuous_confounders_leave_gaps_at_the_ends_of_the_expected_dose():
    data = shops().assign(price=lambda rows: rows.x + np.random.default_rng(1).uniform(-1, 1, len(rows)))
    gaps = {gap.side: gap for gap in fit_to(data).gaps}
    assert gaps["above"].kind == "the lowest expected dose (mostly by x)"
    assert gaps["above"].low == pytest.approx(data.x.quantile(1 / 3) + 1, abs=0.15)
    assert gaps["below"].high == pytest.approx(data.x.quantile(2 / 3) - 1, abs=0.15)


def test_a_small_level_does_not_hide_the_gap_of_a_large_kind():
    data = shops(6000).assign(price=lambda rows: rows.x + np.random.default_rng(1).uniform(-1, 1, len(rows)))
    data["rare"] = (data.x < data.x.quantile(1 / 3)) & (np.arange(len(data)) % 20 == 0)
    alone, fit = (fit_to(data, f"y ~ s(price) | {terms}") for terms in ("x", "x + rare"))
    above = {gap.kind: gap for gap in fit.gaps if gap.side == "above"}
    large = above["the lowest expected dose (mostly by x)"]
    assert above["rare = 1"].share < 0.02 and large.share == pytest.approx(1 / 3, abs=0.01)
    np.testing.assert_allclose(shading(fit)[0], shading(alone)[0], atol=0.05)
    with pytest.raises(ValueError, match="the lowest expected dose"):
        fit.shift(at_least=large.low + 0.2)


@pytest.mark.parametrize(("rows", "levels", "columns"), [(60, 3, 1), (1000, 60, 3), (200, 2, 100)])
def test_a_randomised_dose_has_no_gaps(rows, levels, columns):
    found = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        data = pd.DataFrame(random.normal(size=(rows, columns + 2))).add_prefix("x")
        data["g"] = pd.Categorical(random.integers(levels, size=rows))
        found += bool(fit_to(data, "x0 ~ x1 | .").gaps)
    assert found <= 1


def test_shading_is_darker_where_more_rows_are_affected_and_a_small_kind_is_only_named():
    data = shops(6000)
    data["rare"] = (data.price < 1.6) & (np.arange(len(data)) % 16 == 0)
    data["plain"] = data.brand == "plain"
    data["few"] = (data.price > 1.4) & (np.arange(len(data)) % 8 == 0)
    fit = fit_to(data, "y ~ s(price) | plain + rare + few")
    shares = {gap.kind: gap.share for gap in fit.gaps}
    assert shares["rare = 1"] == pytest.approx(data.rare.mean(), abs=1e-4) and data.rare.mean() < 0.02
    spans, ax = shading(fit)
    np.testing.assert_allclose(spans, [(1.0, 1.4), (2.5, 3.5)], atol=0.015)
    light, dark = (patch.get_alpha() for patch in ax.patches if patch.get_gid() == "gap")
    assert light < dark
    note = " ".join(" ".join(text.get_text() for text in ax.texts).split())
    assert "Not shaded: some doses are never seen in rows with rare = 1 (1." in note


def two_ranges(rows=1000, seed=0):
    """No doses between 2 and 8."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    a = random.uniform(0, 2, rows) + 8 * (x / 2 + random.normal(size=rows) > 0)
    return pd.DataFrame({"a": a, "x": x, "y": x + a / 4 + random.normal(size=rows)})


@pytest.mark.parametrize("step", [1e-9, 0.25])
@pytest.mark.parametrize("formula", ["y ~ s(a) | x", "y ~ a | 1 | unit"])
def test_a_hole_in_all_the_doses_is_a_gap(formula, step, tmp_path):
    data = two_ranges().assign(a=lambda rows: np.round(rows.a / step) * step, unit=np.arange(1000) % 10)
    fit = fit_to(data, formula)
    fit.save(tmp_path / "fit.e2b")
    for result in (fit, e2bstat.load(tmp_path / "fit.e2b"), e2bstat.pool([fit, fit])):
        (gap,) = result.gaps
        assert (gap.side, gap.share) == ("between", 1)
        assert (gap.low, gap.high) == pytest.approx((2, 8), abs=0.03)
        assert f"No overlap: no rows have a between {gap.low:g} and {gap.high:g}." in " ".join(
            result.summary().notes
        )
    np.testing.assert_allclose(shading(fit)[0], [(2, 8)], atol=0.03)


def test_a_row_that_the_sample_misses_still_ends_a_hole():
    data = two_ranges(60_000)
    data.loc[:2, "a"] = [2.5, 3.0, 7.5]
    for rows in (data, dd.from_pandas(data, 3)):
        assert [(gap.low, gap.high) for gap in fit_to(rows, "y ~ a | x").gaps] == [(3, 7.5)]


@pytest.mark.parametrize("rows", [30, 100, 2000])
def test_tails_steps_and_a_point_mass_leave_no_holes(rows):
    random, found = np.random.default_rng(0), 0
    for _ in range(30):
        for doses in (
            random.uniform(size=rows),
            random.lognormal(0, 2, rows),
            random.standard_cauchy(rows),
            random.integers(9, size=rows) * 1.0,
            2.0 ** random.integers(10, size=rows),
            random.uniform(5, 9, rows) * (random.random(rows) < 0.6),
        ):
            found += bool(find_holes(MemoryRows(Block(doses, np.empty((rows, 0)))), doses))
    assert found <= 2


def halves(rows=2000, share=0.5):
    """That share of the rows never get a dose above 5."""
    random = np.random.default_rng(0)
    low, x = random.random(rows) < share, random.normal(size=rows)
    a = random.uniform(0, np.where(low, 5, 10))
    return pd.DataFrame({"a": a, "x": x, "low": low * 1.0, "y": x + a / 4 + random.normal(size=rows)})


@pytest.mark.parametrize(
    ("confounders", "sign", "move"),
    [
        ("x + low", 1, {"by": [0.1, 3]}),
        ("x + C(low)", 1, {"times": 100}),
        ("x + low", 1, {"at_least": 6}),
        ("x + low", -1, {"at_most": -6}),
        ("I(low + x / 50)", 1, {"by": 3}),
    ],
)
def test_a_shift_into_a_gap_needs_extrapolate(confounders, sign, move):
    fit = fit_to(halves().eval(f"a = {sign} * a"), f"y ~ s(a) | {confounders}")
    for result in (fit, e2bstat.pool([fit, fit])):
        with pytest.raises(ValueError, match=r"% of the rows .*low.* never have a .*extrapolate=True"):
            result.shift(**move)
    assert np.isfinite(fit.shift(**move, extrapolate=True).se_mean).all()


def test_only_rows_that_enter_their_own_gap_count_and_by_their_weights():
    data = halves()
    fit = fit_to(data, "y ~ s(a) | x + low")
    (gap,) = fit.gaps
    assert gap.share == pytest.approx(data.low.mean(), abs=1e-4)
    with pytest.raises(ValueError, match=f"by = 0.7 would move {np.mean(data.low * (data.a + 0.7 > 5)):.1%}"):
        fit.shift(by=0.7)
    for move in ({"by": [-3, 0, 0.4]}, {"at_most": 7}, {"at_least": 5}):
        pd.testing.assert_frame_equal(
            *(fit.shift(**move, extrapolate=each).summary_frame() for each in (False, True))
        )
    fit_to(halves(share=0.06), "y ~ s(a) | x + low").shift(by=3)
    fit_to(data, "y ~ s(a) | x + low", sample_weights=1 - 0.95 * data.low).shift(by=3)
    with pytest.raises(ValueError, match="extrapolate"):
        fit.shift(by=0.1, extrapolate="no")


def test_a_shift_into_a_hole_is_refused_and_one_across_it_is_not():
    fits = fit_to(two_ranges().assign(half=np.arange(1000) % 2), "y ~ s(a) | x", by="half")
    with pytest.raises(ValueError, match="no rows have a between"):
        fits.shift(by=1)
    fits.shift(by=1, extrapolate=True)
    fits.shift(by=8.1)
