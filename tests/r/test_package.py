"""The R package as its users meet it: installed elsewhere, and followed through its documents."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FIRST_CURVE = """
fit <- e2bstat::dose_response(mpg ~ wt | qsec, mtcars, method = "entropy")
stopifnot(coef(fit)[["wt"]] < 0, !"rpy2" %in% reticulate::py_eval("list(__import__('sys').modules)"))
cat("", reticulate::import("e2bstat")$`__file__`, reticulate::py_config()$python, sep = "\\n")
"""


def run(*command, folder, **variables):
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_r(code, folder, **variables):
    (folder / "script.R").write_text(code, encoding="utf-8")
    return run("Rscript", "script.R", folder=folder, **variables)


@pytest.fixture
def checkout(tmp_path):
    """A git repository of the working tree's two packages."""
    copy = tmp_path / "checkout"
    for name in ("e2bstat", "r_bridge"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *command, folder=copy)
    return copy


@pytest.mark.parametrize(
    "install",
    [
        'install.packages("{checkout}/r_bridge", repos = NULL, type = "source")',
        'remotes::install_git("file://{checkout}", "r_bridge", git = "external", dependencies = FALSE)',
    ],
    ids=["checkout", "git"],
)
def test_an_installation_and_one_call_give_a_curve(install, checkout, tmp_path):
    library, environment = tmp_path / "library", tmp_path / "environments" / "r-e2bstat"
    library.mkdir()
    # The environment borrows this one's packages, so that pip has nothing to download.
    run(sys.executable, "-m", "venv", "--without-pip", environment, folder=tmp_path)
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    user = {
        "R_LIBS": library,
        "WORKON_HOME": environment.parent,
        "RETICULATE_PYTHON": None,
        "VIRTUAL_ENV": None,
    }
    run_r(install.format(checkout=checkout) + "\ne2bstat::install_e2bstat()", tmp_path, **user)
    shutil.rmtree(checkout)
    *_, module, python = run_r(FIRST_CURVE, tmp_path, **user).splitlines()
    assert Path(module).resolve().is_relative_to(library.resolve())
    assert Path(python).is_relative_to(environment)


def test_the_versions_and_requirements_are_pythons(tmp_path):
    for name in ("DESCRIPTION", "inst/python/e2bstat.dist-info/METADATA"):
        assert f"\nVersion: {PROJECT['version']}\n" in (ROOT / "r_bridge" / name).read_text()
    assert (
        run_r("writeLines(e2bstat:::python_requirements())", tmp_path).splitlines() == PROJECT["dependencies"]
    )


def test_a_python_without_the_dependencies_gets_the_next_step(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "bare", folder=tmp_path)
    code = (
        "tryCatch(e2bstat::balance(mpg ~ wt, mtcars), e2bstat_error = function(e) cat(conditionMessage(e)))"
    )
    message = run_r(code, tmp_path, RETICULATE_PYTHON=tmp_path / "bare" / "bin" / "python")
    assert "No module named" in message and "install_e2bstat()" in message and "py_last_error" not in message


def test_a_parallel_bootstrap_leaves_nothing_behind(tmp_path):
    options = 'method = "none", cov_type = "bootstrap", cov_kwds = list(replicates = 4, n_jobs = 2)'
    command = ["Rscript", "-e", f"fit <- e2bstat::dose_response(mpg ~ wt | qsec, mtcars, {options})"]
    assert "Warning" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_the_vignette_runs(tmp_path):
    shutil.copy(ROOT / "vignettes" / "first_analysis_r.Rmd", tmp_path)
    run_r('knitr::knit("first_analysis_r.Rmd")', tmp_path)
    page = (tmp_path / "first_analysis_r.md").read_text()
    figures = re.findall(r"!\[.*?\]\((.*?)\)", page)
    assert figures and all(
        (folder / name).exists() for name in figures for folder in (tmp_path, ROOT / "vignettes")
    )
    assert "#> Warning" not in page


def test_the_manual_runs(tmp_path):
    _, usage = (ROOT / "docs" / "r.md").read_text().split("## Fitting", 1)
    blocks = {language: re.findall(rf"```{language}\n(.*?)```", usage, re.S) for language in ("r", "python")}
    assert "Dose-response curve" in run_r("options(warn = 2)\n" + "\n".join(blocks["r"]), tmp_path)
    assert "Dose-response curve" in run(sys.executable, "-c", "\n".join(blocks["python"]), folder=tmp_path)


def test_the_demo_runs(tmp_path):
    assert "Effective sample size" in run(sys.executable, ROOT / "examples" / "nhefs.py", folder=tmp_path)
    assert (tmp_path / "nhefs.png").read_bytes().startswith(b"\x89PNG")
