people <- simulate_study(200, seed = 0)
people$year <- rep(1:10, 20)

test_that("ns, bs and cut of the dose are lm's, with knots from the rows that are dropped too", {
  people$outcome[1:20] <- NA
  breaks <- c(-Inf, 4, 6, Inf)
  for (curve in c("splines::ns(dose, 3)", "splines::bs(log(dose), df = 4, degree = 2)", "cut(dose, 3)", "cut(dose, breaks, right = FALSE)")) {
    fit <- dose_response(as.formula(paste("outcome ~", curve, "| 1")), people, na.action = na.omit)
    theirs <- lm(reformulate(curve, "outcome"), people)
    expect_equal(unname(coef(fit)), unname(coef(theirs)))
    expect_equal(unname(predict(fit, people[21:25, ])), unname(fitted(theirs)[1:5]))
  }
  expect_output(print(summary(fit)), "Test of trend")
  expect_refused(derivative(fit), "steps of cut()")
  expect_refused(marginaleffects::avg_slopes(fit), "steps of cut()")
})

test_that("k limits a spline", {
  size <- 4
  expect_length(coef(dose_response(outcome ~ s(dose, k = size) | 1, people)), 4)
  expect_refused(dose_response(outcome ~ s(dose, k = 1) | 1, people), "k must be a whole number")
  expect_refused(dose_response(outcome ~ ns(dose, 3, penalty = 1) | 1, people), "do not fit")
})

test_that("clusters cross in two ways, however they are written", {
  line <- function(...) dose_response(outcome ~ dose | 1, people, ...)
  theirs <- vcov(fixest::feols(outcome ~ dose, people, cluster = ~ clinic + year))
  fits <- list(
    line(cluster = ~ clinic + year), line(cluster = year + clinic), line(cluster = c("clinic", "year")),
    line(cov_kwds = list(groups = people[c("clinic", "year")]))
  )
  for (fit in fits) expect_equal(c(vcov(fit)), c(theirs) * 198 / 199)
  expect_refused(line(cluster = ~ clinic + year + region), "two ways at most")
  expect_refused(line(cluster = ~ clinic + year, cov_type = "survey"), "Two-way clusters need")
})

test_that("a panel has shifts and elasticities", {
  fit <- dose_response(log(outcome) ~ s(log(dose)) | 1 | year, people)
  expect_equal(derivative(fit, 1.5, scale = "elasticity"), derivative(fit, 1.5))
  expect_equal(average_slope(fit)$estimate, mean(derivative(fit, log(people$dose))$estimate), tolerance = 1e-4)
})
