# balance() against model.matrix() alone, on the same data and in turns.
# After `make r-package`:
#   R_LIBS=build/r/library RETICULATE_PYTHON=.venv/bin/python OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
#     .renv/bin/Rscript benchmarks/r_speed.R

library(e2bstat)

rows <- 1e6
confounders <- 20
set.seed(0)
d <- as.data.frame(matrix(rnorm(rows * confounders), rows))
d$dose <- 0.5 * rowSums(d) / sqrt(confounders) + rnorm(rows)

invisible(balance(dose ~ ., d)) # starts Python and loads the compiled kernels
seconds <- replicate(5, c(
  model.matrix = system.time(model.matrix(dose ~ ., d))[["elapsed"]],
  balance = system.time(balance(dose ~ ., d))[["elapsed"]]
))
best <- apply(seconds, 1, min)
cat(sprintf(
  "%s x %d: model.matrix %.2f s, balance %.2f s, ratio %.2f\n",
  format(rows, big.mark = ",", scientific = FALSE), confounders, best[[1]], best[[2]], best[[2]] / best[[1]]
))
