"""Install R and the packages that the R tests need from conda-forge, with no conda on the machine.

Usage: python tools/install_r.py FOLDER
"""

import sys

from conda_forge import install

PACKAGES = [
    "qpdf",  # R CMD check asks for it once a package has a vignette
    "r-base 4.5.*",
    "r-bit64",
    "r-broom",
    "r-collapse",  # with gridextra, mvtnorm and sandwich, for `make test-r-peers`
    "r-fixest",
    "r-generics",
    "r-ggplot2",
    "r-gridextra",
    "r-haven",
    "r-knitr",
    "r-marginaleffects",
    "r-mgcv",
    "r-mice",
    "r-mitml",
    "r-modelsummary",
    "r-mvtnorm",
    "r-remotes",
    "r-reticulate >=1.41",
    "r-roxygen2",
    "r-sandwich",
    "r-survey",
    "r-survival",
    "r-testthat",
    "r-tibble",
]

if __name__ == "__main__":
    try:
        install(sys.argv[1], PACKAGES)
    except Exception as error:
        sys.exit(
            f"Could not install R from conda-forge: {error}\n"
            "Install R and these packages in another way, and run `make test R_BIN=FOLDER_WITH_RSCRIPT`:\n  "
            + ", ".join(PACKAGES)
        )
