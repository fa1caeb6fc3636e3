"""rpy2 against real R, with the R package installed. Run by `make test-r`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rpy2.robjects import default_converter, pandas2ri, r

import e2bstat
from e2bstat.r import from_r, to_r

DATA = e2bstat.datasets.simulate(400)
FORMULA = "outcome ~ s(dose) | age + region"


def entropy(data=DATA, **options):
    return e2bstat.DoseResponse.from_formula(FORMULA, data, method="entropy", **options).fit()


def test_every_kind_of_column_keeps_its_values_and_gaps():
    frame = from_r(
        r("""tibble::tibble(
          real = c(1.5, NA, NaN), whole = c(1L, NA, 3L), truth = c(TRUE, NA, FALSE),
          full = c(TRUE, FALSE, TRUE),
          `\u00e2 b` = c("\u897f", NA, "NA"), grade = ordered(c("low", NA, "high"), c("low", "high", "none")),
          day = as.Date(c("2020-01-02", NA, "1960-03-04")), m = cbind(1:3, 4:6))""")
    )
    expected = {
        "real": [1.5, np.nan, np.nan],
        "whole": pd.array([1, None, 3], "Int64"),
        "truth": pd.array([True, None, False], "boolean"),
        "full": [True, False, True],
        "\u00e2 b": ["\u897f", None, "NA"],
        "grade": pd.Categorical(["low", None, "high"], ["low", "high", "none"], ordered=True),
        "day": pd.to_datetime(["2020-01-02", None, "1960-03-04"]).as_unit(frame["day"].dt.unit),
        "m.1": [1, 2, 3],
        "m.2": [4, 5, 6],
    }
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(-(2**31) + 1, 2**31 - 1)))
def test_integers_arrive_as_they_are(values):
    listed = ", ".join("NA" if value is None else str(value) for value in values)
    column = from_r(r(f"data.frame(x = as.integer(c({listed})))"))["x"]
    assert [None if value is pd.NA else value for value in column] == values


def test_row_names_become_the_index_whatever_converter_is_on():
    cars = r("mtcars")
    with (default_converter + pandas2ri.converter).context():
        assert from_r(cars).loc["Valiant", "mpg"] == 18.1


def test_what_cannot_be_converted_is_refused():
    with pytest.raises(ValueError, match="R data frame"):
        from_r(r("1:3"))
    with pytest.raises(ValueError, match="'x'"):
        from_r(r("tibble::tibble(x = list(1, 2:3))"))
    with pytest.raises(ValueError, match="no result"):
        to_r(DATA)
    with ThreadPoolExecutor(1) as threads, pytest.raises(RuntimeError, match="main thread"):
        threads.submit(from_r, None).result()


@pytest.mark.parametrize(
    ("fit", "call"),
    [
        (
            lambda: e2bstat.Balance.from_formula("dose ~ age + region", DATA).fit(),
            "balance(dose ~ age + region, d)",
        ),
        (entropy, f"dose_response({FORMULA}, d, method = 'entropy', seed = 0)"),
        (
            lambda: entropy(by="female"),
            f"dose_response({FORMULA}, d, method = 'entropy', by = female, seed = 0)",
        ),
    ],
    ids=["balance", "curve", "subgroups"],
)
def test_to_r_gives_the_object_that_the_r_package_does(fit, call):
    results = fit()
    compare = r(f"""function(ours) {{
      d <- e2bstat::simulate_study(400, 0)
      theirs <- e2bstat::{call}
      pdf(NULL)
      on.exit(dev.off())
      seen <- function(fit) {{
        apart <- c("call", "request", "observed", "state", "record", "balance", "subgroups")
        fields <- setdiff(names(theirs), apart)
        list(class(fit), unclass(fit)[fields], coef(fit), vcov(fit), generics::glance(fit), plot(fit))
      }}
      c(as.character(all.equal(seen(ours), seen(theirs))), format(summary(ours)))
    }}""")
    *differences, summary = compare(to_r(results))
    assert differences == ["TRUE"]
    # The notes, under the last rule, name each language's own functions.
    assert summary.rpartition("==")[0] == results.summary().as_text().rpartition("==")[0]


def test_pooled_and_loaded_results_predict_in_r(tmp_path):
    fit = entropy()
    moved = fit.sensitivity().table()["contrast"]
    fit.save(tmp_path / "fit.e2b")
    loaded = e2bstat.load(tmp_path / "fit.e2b")
    for results in (loaded, e2bstat.pool([fit, entropy(DATA[:300])])):
        np.testing.assert_allclose(list(r["predict"](to_r(results), 5)), results.predict(5))
    np.testing.assert_allclose(
        list(r("function(fit) e2bstat::sensitivity(fit)$table$contrast")(to_r(loaded))), moved
    )


def test_python_exits_cleanly_after_r_has_called_back():
    """The C library's last act is to sleep, so that any thread left running meets a finalised Python."""
    script = """
import ctypes, e2bstat, e2bstat.r
from rpy2.robjects import r
fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", e2bstat.datasets.simulate(200), method="none")
r["predict"](e2bstat.r.to_r(fit.fit()), 5)
libc = ctypes.CDLL(None)
getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(600_000), None)
"""
    assert [subprocess.run([sys.executable, "-c", script], timeout=120).returncode for _ in range(3)] == [
        0
    ] * 3
