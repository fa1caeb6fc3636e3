d <- simulate_study(300, seed = 0)
adjusted <- dose_response(outcome ~ dose | age + income, d, method = "entropy")

test_that("compare() has lm's slope and the fit's own contrast", {
  routes <- compare(adjusted, 6, 4)
  expect_equal(routes$table["regression", "estimate"], 2 * coef(lm(outcome ~ dose + age + income, d))[["dose"]])
  expect_equal(routes$table["this fit", "lower"], contrast(adjusted, 6, 4)$conf.low)
  expect_output(print(routes), "moved most")
  expect_no_warning(ggplot2::ggplot_build(plot(routes)))
  expect_named(compare(update(adjusted, by = female), 6, 4), c("0", "1"))
  expect_error(compare(adjusted, 6, 4, level = 0.9), "level")
})

test_that("a route that fails is NA and says why", {
  d$top <- as.numeric(rank(-d$dose) <= 12)
  routes <- compare(dose_response(outcome ~ dose | age + top, d, method = "none"))
  expect_identical(routes$table["entropy weights", "estimate"], NA_real_)
  expect_match(routes$failures[["entropy weights"]], "top")
  expect_no_warning(ggplot2::ggplot_build(plot(routes)))
})

test_that("robustness() has the value that lm's t statistic gives", {
  found <- robustness(dose_response(outcome ~ dose | 1, d))
  f2 <- coef(summary(lm(outcome ~ dose, d)))["dose", "t value"]^2 / (nrow(d) - 2)
  expect_equal(found$estimate, (sqrt(f2^2 + 4 * f2) - f2) / 2)
  expect_error(benchmark(found, "age"), "no confounder")
  expect_no_warning(ggplot2::ggplot_build(plot(found)))
})

test_that("bounds and benchmarks outlive the session, and the methods paragraph follows", {
  saveRDS(robustness(adjusted, 6, 4), path <- tempfile())
  found <- readRDS(path)
  expect_equal(bounds(found, 0, 0)$upper, contrast(adjusted, 6, 4)$conf.high)
  expect_equal(bounds(found, found$limit, found$limit)$lower, 0)
  twice <- benchmark(found, "income", times = 2L)
  expect_equal(twice[-1], bounds(found, twice$r2_dose, twice$r2_outcome))
  expect_error(bounds(found, NA_integer_, 0.1), "r2_dose")
  expect_error(bounds(adjusted, 0.1, 0.1), "result of robustness")
  expect_no_warning(ggplot2::ggplot_build(plot(found, benchmark = "income")))
  expect_match(methods_paragraph(adjusted), "Cinelli and Hazlett")
})
