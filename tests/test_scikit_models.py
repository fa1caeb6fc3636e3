"""Any scikit-learn estimator as the outcome model: nested, weighted, routed and seeded."""

import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    RandomForestRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_random_state

from e2bstat import DoseResponse
from e2bstat.outcome.scikit_fit import fitted_mean


def scaled(last):
    return make_pipeline(StandardScaler(), last)


def shuffled():
    return KFold(3, shuffle=True)


def forest():
    return RandomForestRegressor(3, max_depth=3)


def voting():
    return VotingRegressor([("line", scaled(Ridge())), ("cv", scaled(RidgeCV(scoring="r2")))])


ALPHAS, SHARES = {"ridge__alpha": [0.1, 1.0]}, {"weights": [(1, 2), (2, 1)]}
MODELS = {
    "nested pipeline": lambda: scaled(scaled(Ridge())),
    "stack": lambda: StackingRegressor([("line", Ridge()), ("trees", forest())], cv=shuffled()),
    "stack of pipelines": lambda: StackingRegressor(
        [("line", scaled(Ridge())), ("no", "drop")], cv=shuffled()
    ),
    "stack into a pipeline": lambda: StackingRegressor([("line", Ridge())], scaled(Ridge()), cv=3),
    "vote": lambda: VotingRegressor([("line", Ridge()), ("trees", forest())]),
    "vote of pipelines": voting,
    "search": lambda: GridSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, cv=ShuffleSplit(2)),
    "search of a pipeline": lambda: GridSearchCV(scaled(Ridge()), ALPHAS, scoring="r2", cv=shuffled()),
    "search with a scorer": lambda: GridSearchCV(
        voting(), SHARES, scoring=make_scorer(mean_squared_error, greater_is_better=False), cv=2
    ),
    "search with two scores": lambda: GridSearchCV(
        voting(), SHARES, scoring=["r2", "neg_mean_squared_error"], refit="r2", cv=2
    ),
    "search among models": lambda: GridSearchCV(Pipeline([("last", Ridge())]), {"last": [forest()]}, cv=2),
    "random search": lambda: RandomizedSearchCV(
        Ridge(), {"alpha": np.geomspace(0.01, 1, 50)}, n_iter=2, cv=2
    ),
    "pipeline to a stack": lambda: scaled(StackingRegressor([("line", scaled(Ridge()))], cv=2)),
    "transformed": lambda: TransformedTargetRegressor(scaled(Ridge()), transformer=StandardScaler()),
    "lasso": lambda: scaled(LassoCV(cv=shuffled())),
    "scored ridge": lambda: RidgeCV(scoring="neg_mean_squared_error"),
    "bag": lambda: BaggingRegressor(DecisionTreeRegressor(max_depth=3), 3),
    "bag of pipelines": lambda: BaggingRegressor(scaled(Ridge()), 3),
    "boost": lambda: scaled(AdaBoostRegressor(n_estimators=3)),
    "support vectors": lambda: scaled(SVR()),
}


def global_state():
    return check_random_state(None).get_state()[1:3]


def two_populations():
    """Half of the rows lie 4 higher, and have all but no weight."""
    rng = np.random.default_rng(0)
    inputs, higher = rng.normal(size=(200, 3)), np.arange(200) % 2
    return inputs, inputs[:, 0] + 4 * higher + 0.1 * rng.normal(size=200), np.where(higher, 1e-4, 2.0)


@pytest.mark.parametrize("name", MODELS)
def test_weights_reach_the_model_and_its_shuffles_are_seeded(name):
    inputs, outcome, weights = two_populations()
    model, state = MODELS[name](), global_state()
    before = repr(model)
    first, plain = (fitted_mean(model, inputs, outcome, each, 1)(inputs) for each in (weights, None))
    assert not sklearn.get_config()["enable_metadata_routing"]
    with sklearn.config_context(enable_metadata_routing=True):
        second = fitted_mean(model, inputs, outcome, weights, 1)(inputs)
    np.testing.assert_array_equal(first, second)
    assert abs(first.mean()) < 0.6
    assert plain.mean() > 1.2
    assert repr(model) == before
    np.testing.assert_equal(global_state(), state)


def test_the_users_own_requests_stand():
    inputs, outcome, weights = two_populations()
    with sklearn.config_context(enable_metadata_routing=True):
        model = VotingRegressor(
            [
                ("weighted", LinearRegression().set_fit_request(sample_weight=True)),
                ("not", LinearRegression().set_fit_request(sample_weight=False)),
            ]
        )
        found = fitted_mean(model, inputs, outcome, weights, 0)(inputs)
        np.testing.assert_allclose(found, model.fit(inputs, outcome, sample_weight=weights).predict(inputs))


def fit(model, binary=False, **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    a = x[:, 0] + rng.normal(size=300)
    y = a / 2 + x[:, 0] + rng.normal(size=300)
    options |= {"method": "none", "curve": "linear", "sample_weights": np.exp(x[:, 1] / 4)}
    return DoseResponse(y > 0 if binary else y, a, x, outcome_model=model, **options).fit()


def test_a_weighted_stack_of_pipelines_removes_the_confounding():
    assert fit(MODELS["stack of pipelines"]()).params.iloc[1] == pytest.approx(0.5, abs=0.15)


def test_calibrated_classes_give_the_risks_of_a_logistic_model():
    found, expected = (
        fit(model, binary=True).params.iloc[1]
        for model in (CalibratedClassifierCV(SVC(kernel="linear"), cv=2), LogisticRegression())
    )
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("model", "binary", "message"),
    [
        (SVC(), True, "SVC.*CalibratedClassifierCV"),
        (make_pipeline(StandardScaler()), False, "cannot predict"),
        (SVC(), False, "SVC.*could not be fitted"),
        (scaled(KNeighborsRegressor()), False, "takes no sample_weight"),
        (GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [3]}), False, "takes no sample_weight"),
        (GridSearchCV(Ridge(), {"alpha": [1]}, cv=GroupKFold()), False, "GridSearchCV.*groups"),
    ],
)
def test_what_cannot_be_fitted_is_named(model, binary, message):
    with pytest.raises(ValueError, match=f"outcome_model .*{message}"):
        fit(model, binary)


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
@pytest.mark.parametrize("around", [lambda search: search, scaled], ids=["alone", "in a pipeline"])
def test_a_search_over_a_pipeline_scores_with_the_weights(scoring, around):
    """The rows with weight have a slope of 1, and the many without have -1."""
    rng = np.random.default_rng(0)
    inputs, counts = rng.normal(size=(300, 1)), np.arange(300) % 4 == 0
    outcome, weights = np.where(counts, 1, -1) * inputs[:, 0], np.where(counts, 4, 1e-3)
    bare = GridSearchCV(Ridge(), {"alpha": [1e-3, 1e6]}, scoring=scoring)
    piped = GridSearchCV(scaled(Ridge()), {"ridge__alpha": [1e-3, 1e6]}, scoring=scoring)
    for search in (bare, piped):
        found = fitted_mean(around(search), inputs, outcome, weights, 0)(inputs)
        np.testing.assert_allclose(found, inputs[:, 0], atol=0.02)
