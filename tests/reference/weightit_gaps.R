# Writes weights_gaps.csv from sample.csv. Needs WeightIt 2.0.0.
library(WeightIt)
d <- read.csv("sample.csv", stringsAsFactors = TRUE)
steps <- c(age = 7, income = 5, female = 9, region = 11)
for (name in names(steps)) d[seq(1, nrow(d), steps[[name]]), name] <- NA
ebal <- function(formula = dose ~ age + income + female + region, ...) {
  weightit(formula, d, method = "ebal", missing = "ind", solver = "optim", reltol = 1e-16, ...)
}
fits <- list(
  default = ebal(), moments_2 = ebal(moments = 2, d.moments = 2), sample_weights = ebal(s.weights = d$survey),
  terms = ebal(dose ~ age * female + log(income) * region + I(age^2))
)
final <- function(fit) fit$weights * fit$s.weights / mean(fit$weights * fit$s.weights)
write.csv(signif(sapply(fits, final), 8), "weights_gaps.csv", row.names = FALSE)
