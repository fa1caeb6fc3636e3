# balance() and dose_response() against model.matrix() alone, on the same data and in turns.
# After `make r-package`:
#   R_LIBS=build/r/library RETICULATE_PYTHON=.venv/bin/python OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
#     .renv/bin/Rscript benchmarks/r_speed.R

library(e2bstat)

timed <- function(job) {
  gc()
  start <- Sys.time()
  force(job)
  as.numeric(Sys.time() - start, units = "secs")
}

compare <- function(rows, confounders, rounds) {
  set.seed(0)
  d <- as.data.frame(matrix(rnorm(rows * confounders), rows))
  score <- rowSums(d) / sqrt(confounders)
  d$dose <- 0.5 * score + rnorm(rows)
  with_outcome <- cbind(d, y = sin(d$dose) + score + d$V1 + d$V2^2 / 2 + rnorm(rows))
  # The first round starts Python and loads the compiled kernels, so only the best counts.
  seconds <- replicate(rounds, c(
    timed(model.matrix(dose ~ ., d)),
    timed(balance(dose ~ ., d)),
    timed(dose_response(y ~ s(dose) | ., with_outcome))
  ))
  best <- apply(seconds, 1, min)
  cat(sprintf(
    "%s x %d: model.matrix %.4f s, balance %.4f s (ratio %.2f), dose_response %.3f s\n",
    format(rows, big.mark = ",", scientific = FALSE), confounders, best[1], best[2], best[2] / best[1], best[3]
  ))
}

compare(1e3, 5, rounds = 10)
compare(1e6, 20, rounds = 4)
