# Needs Python 3.11 or later, and make. All that it installs goes into .venv, .renv and build.

PYTHON ?= python3
# To use an R of your own, name the folder that holds its Rscript.
R_BIN ?= $(CURDIR)/.renv/bin
PYTEST_FLAGS ?=
# torch is pinned here alone, so that the package's users are free to choose theirs.
TORCH ?= torch==2.13.0
# The newest Python that Numba and torch support.
NEWEST_PYTHON ?= 3.14

VENV := $(CURDIR)/.venv/bin
R_WORK := $(CURDIR)/build/r
R_HOME_DIR = $(shell "$(R_BIN)/R" RHOME)
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
WITH_R := PATH="$(R_BIN):$$PATH" R_LIBS="$(R_WORK)/library" RETICULATE_PYTHON="$(VENV)/python" \
	LANG=C.UTF-8 $(ONE_THREAD)
ifeq ($(R_BIN),$(CURDIR)/.renv/bin)
R_READY := .renv/.ready
endif

.DELETE_ON_ERROR:
.PHONY: setup demo test test-python test-r r-package check-r lint docs-r vignettes-r \
	docs vignettes check-install test-oldest test-newest test-r-peers

setup: .venv/.ready

demo: .venv/.ready
	"$(VENV)/python" examples/nhefs.py

test: test-python test-r

test-python: .venv/.ready
	$(ONE_THREAD) "$(VENV)/python" -m pytest $(PYTEST_FLAGS)

# R inside Python must find its own C++ library before the system's, which may be older.
test-r: check-r .venv/.ready-r
	$(WITH_R) LD_LIBRARY_PATH="$(R_HOME_DIR)/lib:$(R_BIN)/../lib" "$(VENV)/python" -m pytest tests/r e2bstat/r

# R_PEERS is an R library that has cobalt, WeightIt and adrftools, which conda-forge lacks.
test-r-peers: r-package
	@test -d "$(R_PEERS)" || { echo "Name the library that has cobalt, as in: make test-r-peers R_PEERS=folder"; exit 1; }
	$(WITH_R) R_LIBS="$(R_WORK)/library:$(abspath $(R_PEERS))" \
		Rscript -e 'testthat::test_dir("tests/r/peers", stop_on_warning = TRUE)'

lint: .venv/.ready
	"$(VENV)/ruff" check .
	"$(VENV)/ruff" format --check .
	"$(VENV)/mypy"
	"$(VENV)/lint-imports" --no-cache

# The check runs the examples and r_bridge/tests, and leaves out what needs the network. It installs the package where R_LIBS points.
check-r: .venv/.ready $(R_READY)
	rm -rf "$(R_WORK)"
	mkdir -p "$(R_WORK)/library"
	echo 'options(repos = character())' > "$(R_WORK)/offline.R"
	cd "$(R_WORK)" && $(WITH_R) R CMD build "$(CURDIR)/r_bridge"
	cd "$(R_WORK)" && $(WITH_R) E2BSTAT_REFERENCE="$(CURDIR)/tests/reference" _R_CHECK_TESTS_NLINES_=0 \
		_R_CHECK_CRAN_INCOMING_=false _R_CHECK_SYSTEM_CLOCK_=false R_PROFILE_USER="$(R_WORK)/offline.R" \
		R CMD check --as-cran --no-manual --library=library e2bstat_*.tar.gz
	tail -n 8 "$(R_WORK)/e2bstat.Rcheck/tests/testthat.Rout"
	grep -q '| SKIP 0 |' "$(R_WORK)/e2bstat.Rcheck/tests/testthat.Rout"
	! grep -E '^Status:.*(ERROR|WARNING)' "$(R_WORK)/e2bstat.Rcheck/00check.log"

r-package: .venv/.ready $(R_READY)
	mkdir -p "$(R_WORK)/library"
	$(WITH_R) R CMD INSTALL r_bridge

docs-r: $(R_READY)
	$(WITH_R) Rscript -e 'roxygen2::roxygenise("r_bridge")'

vignettes-r: r-package
	cd vignettes && $(WITH_R) Rscript -e 'knitr::knit("first_analysis_r.Rmd")'
	cd vignettes && $(WITH_R) Rscript ../tools/package_vignette.R

docs: .venv/.ready-docs
	"$(VENV)/sphinx-build" --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . site

vignettes: .venv/.ready-docs
	@test -f "$(PM25_CSV)" || { echo "Name the data of vignettes/air_pollution.py, as in: make vignettes PM25_CSV=path"; exit 1; }
	mkdir -p build
	"$(VENV)/python" docs/figures/curve.py
	set -e; for name in first_analysis air_pollution survey panel rotterdam decision referee by_hand; do \
		"$(VENV)/jupytext" --quiet --to ipynb --output build/$$name.ipynb vignettes/$$name.py; \
		rm -f vignettes/figures/$${name}_[0-9]*.png; \
		PATH="$(VENV):$$PATH" PM25_CSV="$(abspath $(PM25_CSV))" TQDM_DISABLE=1 $(ONE_THREAD) \
			"$(VENV)/jupyter" nbconvert --execute --to markdown --output-dir vignettes \
			--NbConvertApp.output_files_dir=figures build/$$name.ipynb; \
	done

# Installs a wheel, and the last commit, into empty environments.
check-install: .venv/.ready
	$(ONE_THREAD) "$(VENV)/python" tools/check_install.py "$(TORCH)"

# With each dependency at its lower bound.
test-oldest:
	$(PYTHON) -m venv --clear build/oldest
	$(PYTHON) tools/lower_bounds.py > build/oldest/bounds.txt
	build/oldest/bin/pip install --quiet --constraint build/oldest/bounds.txt --editable ".[dev,dask]"
	NUMBA_CACHE_DIR="$(CURDIR)/build/oldest/kernels" $(ONE_THREAD) build/oldest/bin/python -m pytest $(PYTEST_FLAGS)

# With OpenBLAS, as in PyPI's NumPy: MKL rounds differently in a new thread, and a test asks for equal bits.
test-newest: .venv/.ready
	rm -rf build/newest
	"$(VENV)/python" tools/conda_forge.py build/newest "python $(NEWEST_PYTHON).*" pip pytorch-cpu "libblas * *openblas"
	build/newest/bin/python -m pip install --quiet --editable ".[dev]"
	NUMBA_CACHE_DIR="$(CURDIR)/build/newest/kernels" $(ONE_THREAD) build/newest/bin/python -m pytest $(PYTEST_FLAGS)

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "e2bstat needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.ready: pyproject.toml | .venv/bin/python
	"$(VENV)/python" -m pip install --quiet "$(TORCH)" --editable ".[dev]"
	touch $@

.venv/.ready-docs: .venv/.ready
	"$(VENV)/python" -m pip install --quiet --editable ".[docs]"
	touch $@

# In ABI mode rpy2 needs no compiler.
.venv/.ready-r: .venv/.ready | $(R_READY)
	$(WITH_R) RPY2_CFFI_MODE=ABI "$(VENV)/python" -m pip install --quiet --editable ".[r]"
	touch $@

.renv/.ready: tools/install_r.py | .venv/.ready
	"$(VENV)/python" tools/install_r.py .renv
	touch $@
