fit <- entropy(seed = 0)

test_that("shifts and the average slope are Python's", {
  fitted <- "fit = e2bstat.DoseResponse.from_formula('outcome ~ s(dose) | age + region', data, method='entropy').fit(seed=0)\n"
  found <- shift(fit, by = c(0, 2))
  expect_named(found, c("by", "estimate", "std.error", "conf.low", "conf.high", "p.value", "clipped"))
  expect_equal(found$estimate, in_python(paste0(fitted, "answer = fit.shift(by=[0, 2]).predicted_mean")), tolerance = 1e-4)
  expect_equal(found$clipped, c(0, mean(d$dose + 2 > max(d$dose))))
  expect_equal(average_slope(fit)$std.error, in_python(paste0(fitted, "answer = fit.average_slope().se_mean")), tolerance = 1e-4)
})

test_that("subgroups and imputations have their shifts, also after readRDS", {
  by_sex <- entropy(by = female)
  found <- shift(unserialize(serialize(by_sex, NULL)), times = 1.1)
  expect_equal(found[2, -1], shift(by_sex$subgroups[["1"]], times = 1.1), ignore_attr = TRUE)
  pooled <- entropy(outcome ~ dose | age, imputations)
  each <- vapply(pooled$parts, function(part) average_slope(part)$estimate, 0)
  expect_equal(average_slope(pooled)$estimate, mean(each))
})

test_that("what cannot work is refused in R's words", {
  expect_refused(shift(entropy(outcome ~ s(log(dose + 1)) | age), times = 1.1), "transformed dose")
  expect_refused(shift(entropy(outcome ~ log(income) | age), times = 1.1), "by = log(1.1)")
  expect_refused(shift(fit), "by = 1")
  expect_refused(shift(fit, at_mots = 6), "at_most")
  expect_refused(average_slope(reloaded(fit)), "average_slope() needs the rows")
})

test_that("another package's shift() still works", {
  attach(list(shift = function(x, n = 1) c(rep(NA, n), utils::head(x, -n))), name = "lags", warn.conflicts = FALSE)
  on.exit(detach("lags"))
  expect_equal(e2bstat::shift(1:3, n = 2), c(NA, NA, 1))
  expect_equal(e2bstat::shift(x = 1:3), c(NA, 1, 2))
})

test_that("a shift into doses that a kind of row never gets needs extrapolate", {
  set.seed(1)
  halves <- data.frame(low = 0:1, x = rnorm(600))
  halves$a <- runif(600, 0, 10 - 5 * halves$low)
  halves$y <- halves$x + halves$a / 4 + rnorm(600)
  fit <- dose_response(y ~ s(a) | x + low, halves, method = "none", seed = 0)
  expect_refused(shift(fit, by = 3), "extrapolate = TRUE")
  found <- shift(fit, by = 3, extrapolate = TRUE)
  expect_lt(abs(found$estimate - mean(pmin(halves$a + 3, max(halves$a)) - halves$a) / 4), 3 * found$std.error)
})
