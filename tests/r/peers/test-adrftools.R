for (name in names(fits)) {
  test_that(paste("adrftools draws our curve for the fit:", name), {
    ours <- get_prediction(fits[[name]], c(4, 6))
    for (fit in list(fits[[name]], loaded[[name]])) {
      curve <- adrftools::adrf(fit, treat = "dose", range = c(4, 6), n = 21)
      theirs <- summary(curve(c(4, 6)), simultaneous = FALSE)
      expect_equal(theirs$estimate, ours$estimate, tolerance = 1e-5)
      expect_equal(unname(sqrt(diag(vcov(curve(c(4, 6)))))), ours$std.error, tolerance = 1e-3)
      # adrftools has one number of degrees of freedom for the whole curve, where we have one for each dose.
      expect_true(all(theirs$conf.high - theirs$conf.low > 0.97 * (ours$conf.high - ours$conf.low)))
      if (!startsWith(name, "pooled")) expect_equal(theirs$conf.high, ours$conf.high, tolerance = 5e-3)
    }
    expect_s3_class(plot(adrftools::adrf(fit), simultaneous = FALSE), "ggplot")
  })
}

test_that("adrftools gives our slopes, and our intervals for a risk", {
  slopes <- adrftools::amef(adrftools::adrf(fits$weighted))
  expect_equal(slopes(5)$estimate, derivative(fits$weighted, 5)$estimate, tolerance = 0.01)
  risk <- dose_response(event ~ dose | age, d, method = "entropy", family = binomial)
  theirs <- summary(adrftools::adrf(risk, range = c(4, 6))(c(4, 6)), simultaneous = FALSE)
  expect_equal(theirs$conf.low, get_prediction(risk, c(4, 6))$conf.low, tolerance = 1e-4)
})

test_that("adrftools cannot be led to a subgroup or a covariance that the fit lacks", {
  expect_error(adrftools::adrf(fits$default, "dose", by = ~female), "fit with by = female")
  expect_error(adrftools::adrf(fits$default, "dose", cluster = ~clinic), "Choose the covariance")
})

test_that("adrftools cannot be led to another population", {
  expect_error(adrftools::adrf(fits$default, "dose", subset = age > 50), "subset.*Pass it to dose_response")
  expect_error(adrftools::adrf(fits$default, "dose", data = subset(d, age > 50)), "by = age")
  expect_error(adrftools::adrf(fits$default, "dose", fwb.args = list(R = 10)), "fwb.args")
  expect_equal(adrftools::adrf(fits$default, "dose", data = d)(5)$estimate, predict(fits$default, 5), tolerance = 1e-4)
})
