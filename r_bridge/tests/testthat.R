library(testthat)
library(e2bstat)

# make sets E2BSTAT_REFERENCE, and there a missing Python is a failure.
if (nzchar(Sys.getenv("E2BSTAT_REFERENCE"))) stopifnot(e2bstat_available())

if (e2bstat_available()) {
  test_check("e2bstat", stop_on_warning = TRUE)
} else {
  message("Skipped the tests, which need Python and its packages. See ?install_e2bstat.")
}
