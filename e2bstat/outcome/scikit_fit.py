"""Fitting a copy of any scikit-learn estimator, however it is nested: seeded, and with the rows' weights."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from e2bstat.rows.blocks import Array

_WEIGHT = "sample_weight"


def fitted_mean(
    estimator: Any, inputs: Array, outcome: Array, weights: Array | None, seed: int
) -> Callable[[Array], Array]:
    """The predicted mean of a fitted copy. Parts without a seed get this one."""
    name = type(estimator).__name__
    try:
        model = copy.deepcopy(clone(estimator))  # a frozen part is its own clone
        for part in _parts(model):
            _seed(part, seed % 2**32)
        if weights is None:
            model.fit(inputs, outcome)
        else:
            _fit_weighted(model, inputs, outcome, weights)
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"outcome_model ({name}) could not be fitted: {str(error).strip()}") from error
    if not hasattr(model, "predict"):
        raise ValueError(f"outcome_model ({name}) cannot predict. End it with a regressor such as Ridge().")
    if not is_classifier(model):
        return lambda rows: model.predict(rows).reshape(len(rows))
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            f"outcome_model ({name}) gives classes without their probabilities, and so no mean outcome. "
            "Wrap it in CalibratedClassifierCV, or choose a regressor."
        )
    return lambda rows: model.predict_proba(rows) @ model.classes_


def _parts(value: Any) -> Iterator[Any]:
    """Itself and all that it holds: steps, members, splitters, and the candidates of a search."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _parts(each)
    elif not isinstance(value, type):
        yield value
        if hasattr(value, "get_params"):
            yield from _parts(value.get_params(deep=False))


def _seed(part: Any, seed: int) -> None:
    if hasattr(part, "get_params") and part.get_params(deep=False).get("random_state", 0) is None:
        part.set_params(random_state=seed)
    elif getattr(part, "random_state", 0) is None:  # a splitter, or SVR, which takes no such parameter
        part.random_state = seed


def _fit_weighted(model: Any, inputs: Array, outcome: Array, weights: Array) -> None:
    """Some estimators refuse metadata routing, and some nestings can get their weights in no other way."""
    parts = [part for part in _parts(model) if isinstance(part, BaseEstimator)]
    keyword = None if any(_requested(part, "fit") for part in parts) else _keyword(model)
    if keyword is None and not any(hasattr(part, "predict") and _takes_weights(part) for part in parts):
        raise ValueError(
            "it takes no sample_weight, which sampling weights and the bootstrap need. Choose a regressor "
            "that does."
        )
    with sklearn.config_context(enable_metadata_routing=keyword is None):  # for this thread alone
        for part in parts if keyword is None else ():
            _request_weights(part)
        model.fit(inputs, outcome, **{keyword or _WEIGHT: weights})


def _keyword(model: Any) -> str | None:
    """Under which `fit` takes weights without routing, if it does."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = _keyword(last)
        return inner and f"{name}__{inner}"
    if _takes_weights(model):
        return _WEIGHT
    held = model.get_params(deep=False)
    if "estimators" in held:
        members = [each for _, each in held["estimators"] if each != "drop"]
        members += [held["final_estimator"]] if held.get("final_estimator") is not None else []
        return _WEIGHT if all(_keyword(each) == _WEIGHT for each in members) else None
    if isinstance(model, TransformedTargetRegressor):
        return _WEIGHT if model.regressor is None else _keyword(model.regressor)
    inner = _keyword(held["estimator"]) if held.get("estimator") is not None else None
    # A search scores its candidates with the weights only if they come under their own name.
    return None if "scoring" in held and inner != _WEIGHT else inner


def _takes_weights(part: Any) -> bool:
    return bool(has_fit_parameter(part, _WEIGHT))


def _requested(part: Any, method: str) -> Any:
    """Whether this method of the part itself asks for the weights; None if it could, and no one has said."""
    return getattr(BaseEstimator.get_metadata_routing(part), method).requests.get(_WEIGHT, False)


def _request_weights(part: Any) -> None:
    """Where the user has not said, predictors and their scores are weighted, and transformers are not."""
    for method in ("fit", "score"):
        if _requested(part, method) is None:
            getattr(part, f"set_{method}_request")(sample_weight=hasattr(type(part), "predict"))
    if hasattr(part, "cv") and getattr(part, "scoring", None) is not None:
        part.set_params(scoring=_weighted_scores(part.scoring))


def _weighted_scores(scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, Mapping):
        return {name: _weighted_scores(each) for name, each in scoring.items()}
    scorer = get_scorer(scoring)
    if get_routing_for_object(scorer).score.requests.get(_WEIGHT, False) is None:
        return scorer.set_score_request(sample_weight=True)
    return scorer
