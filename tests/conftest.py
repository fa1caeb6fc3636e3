import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

REFERENCE = Path(__file__).parent / "reference"
REAL_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture
def sample():
    """The synthetic data set that the reference values were computed on."""
    return pd.read_csv(REFERENCE / "sample.csv")


@pytest.fixture(scope="session")
def reference_weights():
    """WeightIt's weights, one column for each case."""
    return pd.read_csv(REFERENCE / "weights.csv")


@pytest.fixture(scope="session")
def reference_coefficients():
    """WeightIt's estimates and standard errors, by case and term."""
    return pd.read_csv(REFERENCE / "coefficients.csv").set_index(["case", "term"]).sort_index()


@pytest.fixture(scope="session")
def real_data():
    """A reader of the real data sets by file name, such as `real_data("lalonde.csv")`."""

    def read(name):
        path = (REAL_DATA / name).with_suffix(".csv")
        if not path.exists():
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"The data set {path} is absent.")
        return pd.read_csv(path)

    return read
