"""Imports point one way, and a new curve or method needs only its line in a table."""

import ast
from pathlib import Path

import numpy as np
import pytest

import e2bstat
from e2bstat.core.curves import CURVES
from e2bstat.core.curves.interface import Curve, spline_parameters
from e2bstat.fit import Weighting
from e2bstat.methods import METHODS

PACKAGE = Path(e2bstat.__file__).parent
DATA = e2bstat.datasets.simulate(300)


def imports(folder):
    """Pairs of a file and a module that it imports, at its top or inside a function."""
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.relative_to(PACKAGE), prefix + alias.name) for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("core", {"core"}),
        ("learn", {"core", "learn"}),
        ("storage", {"core", "storage"}),
        ("inputs", {"core", "inputs", "options", "study"}),
        ("balancing", {"core", "inputs", "options", "study", "balancing"}),
    ],
)
def test_imports_point_one_way(folder, allowed):
    own = {(path, name) for path, name in imports(folder) if name.startswith("e2bstat.")}
    assert own
    assert not {(path, name) for path, name in own if name.split(".")[1] not in allowed}


def test_only_learn_imports_torch():
    assert {path.parts[0] for path, name in imports(".") if name.split(".")[0] == "torch"} == {"learn"}


def use_fully(fit, folder):
    fit.report(folder / "report.html")
    fit.save(folder / "fit.e2b")
    assert str(e2bstat.load(folder / "fit.e2b").summary()) == str(fit.summary())


def test_a_new_curve_needs_one_line(monkeypatch, tmp_path):
    def quadratic_spline(doses, name, degree):
        basis = doses.splines(3, 2)
        return Curve(basis, spline_parameters(basis, f"bends({name})"))

    monkeypatch.setitem(CURVES, "bends", quadratic_spline)
    fit = e2bstat.DoseResponse.from_formula("outcome ~ bends(dose) | age + income", DATA).fit()
    named = e2bstat.DoseResponse(DATA["outcome"], DATA["dose"], DATA[["age", "income"]], curve="bends").fit()
    np.testing.assert_allclose(fit.params, named.params, rtol=1e-4)
    assert "The curve was a bends curve" in fit.methods() and "smoother's bias" not in fit.methods()
    use_fully(fit, tmp_path)


def test_a_new_method_needs_one_line(monkeypatch, tmp_path):
    def weigh(study, options, plan):
        return Weighting(study.rows.assign(lambda block: {"weights": np.ones(len(block))}))

    monkeypatch.setitem(METHODS, "equal", weigh)
    fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age + income", DATA, method="equal").fit()
    assert fit.summary().facts["Method"] == "Equal" and "Weights came from equal" in fit.methods()
    use_fully(fit, tmp_path)
