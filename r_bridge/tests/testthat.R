library(testthat)
library(e2bstat)

test_check("e2bstat", stop_on_warning = TRUE)
