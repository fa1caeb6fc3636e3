import pickle
from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import e2bstat
from e2bstat.inputs.source import Source

TERMS = "age + log(income) + female + region"


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def distributed(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def data():
    data = e2bstat.datasets.simulate(1500)
    data.loc[1400:, "region"] = "islands"
    return data


@pytest.fixture(scope="module")
def lazy(data, tmp_path_factory):
    """Unequal files, each indexed from zero. One is empty, and only the last has the islands."""
    folder = tmp_path_factory.mktemp("parquet")
    for number, (start, stop) in enumerate([(0, 0), (0, 300), (300, 1100), (1100, 1100), (1100, 1500)]):
        data[start:stop].to_parquet(folder / f"{number}.parquet", index=False)
    return dd.read_parquet(folder)


def test_results_on_dask_pickle_without_their_rows(lazy):
    fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", lazy, method="entropy").fit()
    for results in (fit, fit.balance, e2bstat.Balance.from_formula("dose ~ age", lazy).fit()):
        copy = pickle.loads(pickle.dumps(results))
        assert str(copy.summary()) == str(results.summary())
        with pytest.raises(ValueError, match="in memory"):
            _ = copy.weights


def assert_close(ours, expected):
    np.testing.assert_allclose(np.asarray(ours), np.asarray(expected), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "fitting"),
    [
        ({}, {}),
        (
            {"sample_weights": "survey_weight", "moments": 2},
            {"cov_type": "cluster", "cov_kwds": {"groups": "clinic"}},
        ),
    ],
)
def test_balance_on_two_workers_equals_that_in_memory(distributed, data, lazy, options, fitting):
    ours, expected = (
        e2bstat.Balance.from_formula(f"dose ~ {TERMS}", frame, **options).fit(**fitting)
        for frame in (lazy, data)
    )
    assert isinstance(ours.weights, dd.Series)
    assert_close(ours.weights.compute(), expected.weights)
    assert_close(ours.weights_se.compute(), expected.weights_se)
    assert_close(ours.bse, expected.bse)
    assert_close(ours.table()[["before", "after"]], expected.table()[["before", "after"]])
    assert "region[islands]" in ours.table().index


@pytest.mark.parametrize("method", ["entropy", "ipw", "permutation", "e2b"])
def test_curves_on_two_workers_equal_those_in_memory(distributed, data, lazy, method):
    ours, expected = (
        e2bstat.DoseResponse.from_formula(f"outcome ~ s(dose) | {TERMS}", frame, method=method).fit()
        for frame in (lazy, data)
    )
    assert ours.weights.mean().compute() == pytest.approx(1)
    frames = [fit.get_prediction([3, 5, 7]).summary_frame() for fit in (ours, expected)]
    # A search for terms, or a classifier, can turn rounding error into a small share of a standard error.
    gaps = (frames[0] - frames[1]).abs().div(frames[1]["mean_se"], axis=0)
    assert gaps.max(axis=None) < (1e-4 if method in ("entropy", "ipw") else 0.2)


def test_weights_line_up_with_the_input_despite_its_repeated_index(data, lazy):
    weights = e2bstat.Balance.from_formula("dose ~ age", lazy).fit().weights
    joined = lazy.assign(weight=weights)[["dose", "weight"]].compute()
    assert_close(joined.dose, data.dose)
    assert_close(joined.weight, e2bstat.Balance.from_formula("dose ~ age", data).fit().weights)


def test_arrays_and_series_work_without_a_formula(data, lazy):
    x = data[["age", "income"]].to_numpy()
    expected = e2bstat.Balance(data.dose, x).fit().weights
    weights = (
        e2bstat.Balance(da.from_array(data.dose.to_numpy(), 700), da.from_array(x, (400, 1))).fit().weights
    )
    assert isinstance(weights, da.Array) and weights.chunks == ((400, 400, 400, 300),)
    assert_close(weights, expected)
    assert_close(e2bstat.Balance(lazy.dose, lazy[["age", "income"]]).fit().weights.compute(), expected)
    assert_close(e2bstat.Balance(lazy.dose.values, lazy[["age", "income"]].values).fit().weights, expected)


def test_missing_rows_are_dropped_even_a_whole_partition(data):
    gappy = data.assign(age=data.age.mask((data.index < 300) | (data.index == 777)))
    with pytest.warns(UserWarning, match="Dropped 301 of 1,500"):
        fit = e2bstat.Balance.from_formula(f"dose ~ {TERMS}", dd.from_pandas(gappy, npartitions=5)).fit()
    expected = e2bstat.Balance.from_formula(f"dose ~ {TERMS}", gappy.dropna()).fit().weights
    pd.testing.assert_series_equal(fit.weights.compute(), expected, rtol=1e-6)


def test_rows_behave_as_they_do_in_memory(data, lazy):
    def rows(frame):
        study = Source.from_formula(f"dose ~ {TERMS}", frame, has_outcome=False, base_weights="age").study(
            "clinic"
        )
        first = study.without("female").rows.assign(lambda block: replace(block, weights=2 * block.dose))
        return first.assign(lambda block: replace(block, weights=block.weights + block.confounders[:, 2]))

    ours, expected = rows(lazy), rows(data)
    assert len(ours) == len(expected)
    assert_close(ours.collect(lambda block: block.weights).compute(), expected.whole.weights)
    assert_close(np.hstack(ours.map(lambda block: block.clusters)), expected.whole.clusters)
    for size in (3, 200, 5000):
        assert_close(ours.sample(size, seed=4).confounders, expected.sample(size, seed=4).confounders)
        assert_close(ours.sample(size, seed=4).weights, expected.sample(size, seed=4).weights)


@pytest.fixture
def shuffled(data):
    """Tied doses in a new order at each reading, as after a sort, with nothing in the index to show it."""

    def shuffle(part):
        return part.sample(frac=1).sort_values("dose", kind="stable").reset_index(drop=True)

    tied = data.assign(dose=data.dose.round())
    return tied, dd.from_pandas(tied, npartitions=3).map_partitions(shuffle, meta=tied).clear_divisions()


def test_rows_in_a_new_order_at_each_reading_give_the_same_fit(shuffled):
    def fits(frame):
        formula = e2bstat.DoseResponse.from_formula("outcome ~ dose | age + region", frame, method="entropy")
        arrays = e2bstat.DoseResponse(frame.outcome, frame.dose, frame[["age"]], method="entropy")
        return formula.fit(cov_type="cluster", cov_kwds={"groups": "clinic"}), arrays.fit()

    for expected, ours in zip(*map(fits, shuffled), strict=True):
        assert_close(ours.params, expected.params)
        assert_close(ours.bse, expected.bse)
        total = (ours.weights * shuffled[1].outcome).sum().compute()
        assert_close(total, expected.weights @ shuffled[0].outcome)


def test_a_sort_on_tied_doses_gives_the_same_fit(shuffled):
    tied = shuffled[0]
    ours, expected = (
        e2bstat.DoseResponse.from_formula("outcome ~ dose | age + income", frame, method="entropy").fit()
        for frame in (dd.from_pandas(tied, npartitions=4).sort_values("dose"), tied)
    )
    assert_close(ours.params, expected.params)


def test_arguments_that_each_come_in_their_own_order_are_refused(data):
    outcome = da.from_array(data.outcome.to_numpy(), 500).map_blocks(np.random.permutation)
    dose, age = (da.from_array(data[name].to_numpy(), 500) for name in ("dose", "age"))
    with pytest.raises(ValueError, match="other rows or other values"):
        e2bstat.Balance(dose, age, sample_weights=abs(outcome))


def test_values_that_change_between_passes_are_refused(data):
    noisy = dd.from_pandas(data, npartitions=2).map_partitions(
        lambda part: part.assign(outcome=part.outcome.sample(frac=1).to_numpy())
    )
    with pytest.raises(ValueError, match="other rows or other values"):
        e2bstat.DoseResponse.from_formula("outcome ~ dose | age", noisy, method="none").fit()


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("options", [{}, {"subset": "female"}])
def test_weights_line_up_when_rows_are_dropped_and_labels_repeat(data, tmp_path, options):
    gappy = data.assign(age=data.age.mask(data.index % 10 == 0))
    for number in range(5):
        gappy[300 * number : 300 * (number + 1)].to_parquet(tmp_path / f"{number}.parquet", index=False)
    lazy = dd.read_parquet(tmp_path)
    ours, expected = (e2bstat.Balance.from_formula("dose ~ age", d, **options).fit() for d in (lazy, gappy))
    assert_close((ours.weights * lazy.outcome).sum().compute(), (expected.weights * gappy.outcome).sum())
    assert_close(lazy.assign(w=ours.weights).w.compute(), expected.weights.reindex(gappy.index))
    curves = (
        e2bstat.DoseResponse.from_formula("outcome ~ dose | age", frame, method=fit.weights, **options).fit()
        for frame, fit in ((lazy, ours), (gappy, expected))
    )
    assert_close(*(curve.params for curve in curves))


@pytest.mark.filterwarnings("ignore:Dropped")
def test_weights_of_arrays_keep_a_place_for_each_row(data):
    age = data.age.mask(data.index % 10 == 0)
    dose, x = (da.from_array(column.to_numpy(), 400) for column in (data.dose, age))
    expected = e2bstat.Balance(data.dose, age, missing="drop").fit().weights
    assert_close(e2bstat.Balance(dose, x, missing="drop").fit().weights, expected.reindex(data.index))


@pytest.mark.parametrize("kind", [str, "category"])
def test_the_event_is_the_same_though_a_partition_has_one_outcome(data, kind):
    ordered = data.sort_values("event", ascending=False, ignore_index=True)
    named = dd.from_pandas(ordered.assign(event=ordered.event.map({0: "No", 1: "Yes"})), npartitions=6)
    ours, expected = (
        e2bstat.DoseResponse.from_formula("event ~ dose | cut(age, c(0, 50, Inf))", d, method="entropy").fit()
        for d in (named.astype({"event": kind}), ordered)
    )
    assert_close(ours.params, expected.params)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda d: e2bstat.Balance.from_formula("dose ~ poly(age, 2)", d),
            r"'poly\(age, 2\)' cannot run on Dask",
        ),
        (lambda d: e2bstat.Balance.from_formula("dose ~ cut(age, 3)", d), "cannot run on Dask"),
        (lambda d: e2bstat.Balance.from_formula("dose ~ I(age > median(age))", d), "cannot run on Dask"),
        (
            lambda d: e2bstat.DoseResponse.from_formula("outcome ~ dose | age", d, by="female"),
            "by cannot run",
        ),
        (lambda d: e2bstat.Balance(d.dose, d[["age"]], sample_weights=np.ones(1500)), "sample_weights is of"),
        (
            lambda d: e2bstat.Balance(d.dose.repartition(npartitions=2), d[["age"]]),
            "treatment has 2 partitions",
        ),
        (lambda d: e2bstat.Balance(d.dose, d[["age", "dose"]]), "'dose' is among the confounders"),
        (lambda d: e2bstat.Balance.from_formula("dose ~ log(female)", d), r"in 7\d\d rows"),
        (
            lambda d: e2bstat.Balance.from_formula("dose ~ age", d.astype({"age": str})),
            "'age' looks like numbers",
        ),
    ],
)
def test_what_cannot_run_is_refused_by_name(lazy, call, message):
    with pytest.raises(ValueError, match=message):
        call(lazy)
