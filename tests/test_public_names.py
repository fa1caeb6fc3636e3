"""Whatever the docs name can be imported from where they say."""

import ast
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "api.rst", *(ROOT / "docs").glob("*.md")]
FILE_ENDINGS = (".json", ".git", ".py")


def documented_names():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    dotted = re.findall(r"(?<![\w/.])e2bstat(?:\.\w+)+", text)
    imports = re.findall(r"^from (e2bstat[\w.]*) import (.+)$", text, re.MULTILINE)
    imported = [f"{module}.{name}" for module, names in imports for name in names.split(", ")]
    return sorted(name for name in {*dotted, *imported} if not name.endswith(FILE_ENDINGS))


@pytest.mark.parametrize("name", documented_names())
def test_a_documented_name_imports(name):
    assert pkgutil.resolve_name(name) is not None


def test_no_two_classes_share_a_name():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / "e2bstat").rglob("*.py")]
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert len(names) > 50
    assert [name for name, count in names.items() if count > 1] == []


def test_importing_the_package_defers_the_heavy_libraries_and_keeps_every_name():
    script = """
import sys, e2bstat
assert not {"numba", "torch", "scipy.linalg"} & set(sys.modules)
assert e2bstat.results.record.from_record and all(getattr(e2bstat, name) for name in dir(e2bstat))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
