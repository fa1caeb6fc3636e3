"""The environment that R makes, from empty wheels in indexes on the disk; and what skips without one."""

import os
import re
import sys
import zipfile
from pathlib import Path

import pip
import pytest
from scripts import ROOT, run, run_r
from test_install import PROJECT

NAMES = [re.split("[<>=]", requirement)[0] for requirement in PROJECT["dependencies"]]
REFUSED = "tryCatch({}, e2bstat_error = function(e) writeLines(conditionMessage(e)))\n"
# It borrows pip, which takes seconds to install.
QUICK = f"""#!/bin/sh
if [ "$1 $2" = "-m venv" ]; then exec "{sys.executable}" -m venv --without-pip "$3"; fi
exec "{sys.executable}" "$@"
"""
STATIC = f"""#!/bin/sh
exec "{sys.executable}" -c "import sys, sysconfig
sysconfig.get_config_var, sys.base_exec_prefix = dict().get, '/none'
exec(sys.argv[1])" "$2"
"""


def publish(index, name, version):
    stem = f"{name.replace('-', '_')}-{version}"
    path = index / name / f"{stem}-py3-none-any.whl"
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    (path.parent / "index.html").write_text(f'<!DOCTYPE html><a href="{path.name}">{path.name}</a>')


@pytest.fixture
def machine(tmp_path):
    """The Python on its path has no shared library, and the usual torch is later than the CPU build."""
    for name in NAMES:
        publish(tmp_path / "usual", name, "99.1")
    publish(tmp_path / "cpu", "torch", "99.0+cpu")
    for folder, script in (("static", STATIC), ("shared", QUICK)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "python3").write_text(script)
        (tmp_path / folder / "python3").chmod(0o755)
    (tmp_path / "borrowed").mkdir()
    (tmp_path / "borrowed" / "pip").symlink_to(Path(pip.__file__).parent)
    (tmp_path / "profile.R").write_text(f'options(e2bstat.cpu_index = "{(tmp_path / "cpu").as_uri()}")\n')
    return dict.fromkeys(name for name in os.environ if name.startswith("PIP_")) | {
        "PATH": f"{tmp_path / 'static'}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": (tmp_path / "usual").as_uri(),
        "PIP_EXTRA_INDEX_URL": (tmp_path / "usual").as_uri(),
        "RETICULATE_USE_MANAGED_VENV": "no",
        "PYTHONPATH": tmp_path / "borrowed",
        "R_PROFILE_USER": tmp_path / "profile.R",
        "RETICULATE_VIRTUALENV_STARTER": tmp_path / "shared" / "python*",
        "WORKON_HOME": tmp_path / "environments",
        **dict.fromkeys(["RETICULATE_PYTHON", "VIRTUAL_ENV", "E2BSTAT_REFERENCE"]),
    }


def torches(environment):
    return [path.name for path in environment.glob("lib/*/site-packages/torch-*")]


def test_wheels_from_one_machine_install_on_another_with_no_index(machine, tmp_path):
    code = """
    stopifnot(startsWith(getOption("e2bstat.cpu_index"), "file:"))
    e2bstat::download_e2bstat("my wheels")
    unlink(c("usual", "cpu"), recursive = TRUE)
    stopifnot(!e2bstat::e2bstat_available())
    e2bstat::install_e2bstat(wheels = "my wheels")
    stopifnot(e2bstat::e2bstat_available(), !reticulate::py_available())
    """
    run_r(code, tmp_path, **machine)
    assert len(list((tmp_path / "my wheels").iterdir())) == len(NAMES)
    expected = "99.0+cpu" if sys.platform == "linux" else "99.1"
    assert torches(tmp_path / "environments" / "r-e2bstat") == [f"torch-{expected}.dist-info"]


def test_a_failure_leaves_nothing_and_an_empty_environment_is_replaced(machine, tmp_path):
    environment = tmp_path / "environments" / "r-e2bstat"
    run(sys.executable, "-m", "venv", "--without-pip", environment, folder=tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "numba-1.0-cp399-cp399-win_amd64.whl").touch()
    calls = [
        'e2bstat::install_e2bstat("./new/environment", wheels = "cpu/torch")',
        'e2bstat::install_e2bstat("./usual")',
        'e2bstat::install_e2bstat(wheels = "other")',
    ]
    code = "library(e2bstat); stopifnot(!length(reticulate:::reticulate_python_versions()))\n"
    said = run_r(code + "".join(map(REFUSED.format, calls)), tmp_path, **machine)
    for words in (
        "pip could not install",
        "is no virtual environment",
        "static/python3 has no shared library",
    ):
        assert words in said
    assert "the wheels are for 3.99" in said and 'install_python("3.99")' in said
    assert not environment.exists() and not (tmp_path / "new").exists() and (tmp_path / "usual").exists()


def test_without_python_the_examples_and_the_tests_skip(machine, tmp_path):
    code = f"""
    pages <- tools::Rd_db("e2bstat")
    library(e2bstat)
    for (page in pages) {{
      tools::Rd2ex(page, example <- tempfile(), commentDontrun = TRUE)
      if (file.exists(example)) source(example)
    }}
    source("{ROOT / "r_bridge" / "tests" / "testthat.R"}")
    stopifnot(length(pages) > 20, !reticulate::py_available())
    """
    # Were an example not guarded, this Python would fail it, and reticulate would download none.
    run_r(code, tmp_path, **machine | {"RETICULATE_PYTHON": tmp_path / "no python"})
