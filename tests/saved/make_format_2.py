"""Write a file of format 2 for each kind of curve, and the tests and intervals that each then gave.

Run it with commit 7e7c499 first on PYTHONPATH. It writes only the files that are missing.
"""

import json
from pathlib import Path

import numpy as np

import e2bstat
from e2bstat import DoseResponse, datasets

DOSES = [4.0, 5.0, 6.0]
DATA = datasets.simulate(300)
FORMULA = "outcome ~ s(dose) | age + income"


def model(formula=FORMULA, data=DATA, **options):
    return DoseResponse.from_formula(formula, data, **options)


KINDS = {
    "default": lambda: model().fit(),
    "risk": lambda: model("event ~ dose | age", method="entropy", family="binomial").fit(),
    "panel": lambda: model(FORMULA + " | clinic").fit(),
    "censored": lambda: model("Surv(age, event) ~ s(dose) | income", horizon=DATA["age"].median()).fit(),
    "subgroups": lambda: model(method="entropy", by="female").fit(0, "cluster", {"groups": "clinic"}),
    "pooled": lambda: e2bstat.pool(model(data=datasets.simulate(150, seed)).fit() for seed in range(2)),
}


def what_it_infers(result):
    """Each test's statistic and p-value, and each estimate with its standard error and limits."""
    found = {
        "curve": result.get_prediction(DOSES).summary_frame(),
        "band": result.get_prediction(DOSES).summary_frame(simultaneous=True),
        "contrast": result.contrast(6, 4).summary_frame(),
        "slope": result.derivative(DOSES).summary_frame(),
        "parameters": result.conf_int(),
    }
    curves, tests = {"": result}, {}
    if isinstance(result, e2bstat.results.SubgroupResults):
        curves, tests = result, {"equal": result.test_equal(), "parallel": result.test_parallel()}
        found["difference"] = result.difference(DOSES, 1, 0).summary_frame()
    for label, curve in curves.items():
        tests[f"flat{label}"] = curve.test_flat()
        if not curve.analysis.parametric:
            tests[f"linear{label}"] = curve.test_linear()
    found |= {name: [test.statistic, test.pvalue] for name, test in tests.items()}
    return {name: np.ravel(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    from e2bstat.results.storage import archive

    assert archive.FORMAT == 2
    for kind, make in KINDS.items():
        path = Path(__file__).with_name(f"format_2_{kind}.e2b")
        if not path.exists():
            (result := make()).save(path)
            path.with_suffix(".json").write_text(json.dumps(what_it_infers(result)) + "\n")
