"""The R package as its users meet it, followed through its documents."""

import re
import shutil
import subprocess
import sys

from scripts import ROOT, run, run_r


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


def test_the_packages_vignette_is_the_rendered_one(tmp_path):
    shutil.copytree(ROOT / "vignettes", tmp_path / "vignettes")
    (tmp_path / "r_bridge").mkdir()
    run("Rscript", ROOT / "tools" / "package_vignette.R", folder=tmp_path / "vignettes")
    made, kept = (folder / "r_bridge" / "vignettes" / "first_analysis.Rhtml" for folder in (tmp_path, ROOT))
    assert made.read_text("utf-8") == kept.read_text("utf-8"), "Run `make vignettes-r`."


def test_the_manual_runs(tmp_path):
    _, usage = (ROOT / "docs" / "r.md").read_text().split("## Fitting", 1)
    blocks = {language: re.findall(rf"```{language}\n(.*?)```", usage, re.S) for language in ("r", "python")}
    assert "Dose-response curve" in run_r("options(warn = 2)\n" + "\n".join(blocks["r"]), tmp_path)
    assert "Dose-response curve" in run(sys.executable, "-c", "\n".join(blocks["python"]), folder=tmp_path)


def test_the_demo_runs(tmp_path):
    summary = run(sys.executable, ROOT / "examples" / "nhefs.py", folder=tmp_path)
    assert "Effective sample size" in summary and "47, whose rows were kept" in summary
    assert (tmp_path / "nhefs.png").read_bytes().startswith(b"\x89PNG")
