"""Each way to install the R package, from a clone such as Windows makes. The commands are the README's."""

import re
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from scripts import ROOT, run, run_r

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
IN_README = re.findall(r"`(remotes::install_\w+\(.*?\))`", (ROOT / "README.md").read_text(encoding="utf-8"))
INSTALLS = {
    **{re.findall(r"install_\w+", line)[0]: line for line in IN_README},
    "folder": 'install.packages("r_bridge", repos = NULL, type = "source")',
    "tarball": 'tools::Rcmd("build r_bridge"); install.packages(Sys.glob("e2bstat_*.tar.gz"), repos = NULL)',
}
FIRST_CURVE = """
fit <- e2bstat::dose_response(mpg ~ wt | qsec, mtcars, method = "none")
stopifnot(coef(fit)[["wt"]] < 0, !"rpy2" %in% reticulate::py_eval("list(__import__('sys').modules)"))
version <- reticulate::import("importlib.metadata")$version("e2bstat")
cat("", reticulate::import("e2bstat")$`__file__`, reticulate::py_config()$python, version, sep = "\\n")
"""


@pytest.fixture
def clone(tmp_path):
    """A clone, without symbolic links, of the working tree's two packages."""
    origin = tmp_path / "origin"
    for name in ("e2bstat", "r_bridge"):
        shutil.copytree(
            ROOT / name, origin / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(ROOT / "pyproject.toml", origin)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *command, folder=origin)
    run("git", "clone", "-c", "core.symlinks=false", origin, "a clone", folder=tmp_path)
    return tmp_path / "a clone"


@pytest.fixture
def user(tmp_path):
    """The variables of someone with an empty library, and no Python chosen."""
    (tmp_path / "library").mkdir()
    (tmp_path / "offline.R").write_text("options(repos = character())\n")  # R skips a last line with no end
    return {
        "R_LIBS": tmp_path / "library",
        "R_PROFILE_USER": tmp_path / "offline.R",
        "R_COMPILE_PKGS": 0,
        "PIP_NO_INDEX": 1,
        "WORKON_HOME": tmp_path / "environments",
        **dict.fromkeys(["RETICULATE_PYTHON", "VIRTUAL_ENV", "PYTHONPATH"]),
    }


def sources(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def install(way, clone, user):
    run_r(INSTALLS[way].replace('"URL"', f'"{(clone.parent / "origin").as_uri()}"'), clone, **user)
    carried = user["R_LIBS"] / "e2bstat" / "python"
    assert sources(carried / "e2bstat") == sources(clone / "e2bstat")
    assert f"Version: {PROJECT['version']}\n" in (carried / "e2bstat.dist-info" / "METADATA").read_text()
    vignette = 'page <- vignette("first_analysis", "e2bstat"); cat(file.path(page$Dir, "doc", page$PDF))'
    assert "<h1>A first analysis in R" in Path(run_r(vignette, clone.parent, **user)).read_text("utf-8")
    assert not run("git", "status", "--porcelain", "r_bridge", folder=clone)


@pytest.mark.parametrize("way", ["install_local", "install_git", "folder"])
def test_an_installation_carries_the_python_half(way, clone, user):
    install(way, clone, user)


def test_the_tarball_and_one_call_give_a_curve(clone, user, tmp_path):
    install("tarball", clone, user)
    for source in (clone, tmp_path / "origin"):
        shutil.rmtree(source)
    # The environment borrows this one's packages, so that pip has nothing to download.
    environment = user["WORKON_HOME"] / "r-e2bstat"
    run(sys.executable, "-m", "venv", "--without-pip", environment, folder=tmp_path)
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run_r("e2bstat::install_e2bstat()", tmp_path, **user)
    *_, module, python, version = run_r(FIRST_CURVE, tmp_path, **user).splitlines()
    assert Path(module).resolve().is_relative_to(user["R_LIBS"].resolve())
    assert Path(python).is_relative_to(environment)
    assert version == PROJECT["version"]


def test_the_r_package_copied_on_its_own_says_what_it_lacks(user, tmp_path):
    shutil.copytree(ROOT / "r_bridge", tmp_path / "r_bridge")
    fit = "tryCatch(e2bstat::balance(mpg ~ wt, mtcars), e2bstat_error = function(e) cat(conditionMessage(e)))"
    assert "without its Python half" in run_r(f"{INSTALLS['folder']}\n{fit}", tmp_path, **user)


def test_the_requirements_are_pythons(tmp_path):
    listed = run_r("writeLines(e2bstat:::python_requirements())", tmp_path)
    assert listed.splitlines() == PROJECT["dependencies"]
