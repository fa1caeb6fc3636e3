"""The one function that the R package calls. Errors and warnings go back as values, for R to signal."""

import io
import warnings
from contextlib import nullcontext, redirect_stderr
from functools import partial
from typing import Any

import numpy as np

from e2bstat.balance.errors import BalanceError
from e2bstat.inputs import sentences
from e2bstat.inputs.formula import foreign
from e2bstat.inputs.messages import FROM_R
from e2bstat.r import answers, checks, curves, description, models
from e2bstat.weights.given import require_same_dose


def call(name: str, arguments: dict[str, Any], progress: bool = True) -> dict[str, Any]:
    """Run the function `name` of this folder, or else that method of `results`, which R holds by a handle.

    The reply has the "value" or an "error", and the "warnings".
    """
    function, arguments = _function(name), dict(arguments)  # with no arguments, R sends an empty list
    if "results" in arguments:
        arguments["results"] = arguments["results"].results
    if isinstance(limits := arguments.get("limits"), np.ndarray):
        arguments["limits"] = tuple(limits.tolist())
    reply: dict[str, Any] = {}
    bars = nullcontext() if progress else redirect_stderr(io.StringIO())
    language = FROM_R.set(True)
    with bars, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = function(**arguments)
        except BalanceError as error:
            reply |= {"error": str(error), "terms": list(error.terms), "tolerance": error.tolerance}
        except (AttributeError, OSError, ValueError) as error:
            reply["error"] = str(error)
        except Exception as error:
            reply["error"] = f"{type(error).__name__}: {error}"
        finally:
            FROM_R.reset(language)
    return reply | {"warnings": list(dict.fromkeys(str(warning.message) for warning in caught))}


def _function(name: str) -> Any:
    """The function that R calls `name`. Only those for figures import matplotlib."""
    if name.endswith("_figure"):
        from e2bstat.r import figures

        return getattr(figures, name)
    if name.startswith("sentence:"):
        return lambda parts: getattr(sentences, name.removeprefix("sentence:"))(*parts)
    others = {"fit": models.fit, "restore": description.restore, "require_same_dose": require_same_dose}
    functions = vars(curves) | vars(checks) | vars(answers) | others | {"special_term": foreign.special_term}
    return functions.get(name, partial(answers.call_method, name))
