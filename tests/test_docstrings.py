"""Every function and method in the API reference documents its parameters and what it returns."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import e2bstat
from e2bstat.results import DoseResponseResults, SubgroupResults

DOCS = Path(__file__).parents[1] / "docs"
REFERENCE = (DOCS / "api.rst").read_text(encoding="utf-8")
HIDDEN = re.findall(r'internal = \(\s*"(.+)"', (DOCS / "conf.py").read_text(encoding="utf-8"))
HIDDEN = ", ".join(HIDDEN + re.findall(r":exclude-members: \+(.+)", REFERENCE)).split(", ")


def public_callables():
    found = {}
    for path in re.findall(r"\.\. auto(?:class|function):: (\S+)", REFERENCE):
        thing = pkgutil.resolve_name(path)
        if not inspect.isclass(thing) or thing.__name__ in e2bstat.__all__:  # users construct no result
            found[path] = thing
        for name, member in inspect.getmembers(thing, inspect.isroutine):
            if callable(member) and not name.startswith("_") and name not in HIDDEN:
                found[f"{path}.{name}"] = member
    return found


CALLABLES = public_callables()


def section(thing, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?:\n\n|\Z)", inspect.getdoc(thing) or "", re.M | re.S)
    return found[1] if found else ""


@pytest.mark.parametrize("path", CALLABLES)
def test_the_parameters_and_the_returned_value_are_documented(path):
    thing = CALLABLES[path]
    signature, lines = inspect.signature(thing), section(thing, "Parameters").splitlines()
    heads = [line.partition(" : ")[0] for line in lines if not line.startswith(" ")]
    documented = [name.lstrip("*") for head in heads for name in head.split(", ")]
    assert sorted(documented) == sorted(set(signature.parameters) - {"self", "unknown"})  # the last refuses
    assert bool(section(thing, "Returns")) == (signature.return_annotation is not None)


def test_a_familys_method_has_the_single_fits_parameters_and_its_own_returned_value():
    assert len(CALLABLES) > 80
    one, each = DoseResponseResults.e_value, SubgroupResults.e_value
    assert section(each, "Parameters") == section(one, "Parameters")
    assert section(each, "Returns").startswith("dict") and not section(each, "Examples")
