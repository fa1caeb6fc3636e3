along <- entropy(outcome ~ dose | age + income, modifier = age)
risks <- entropy(age ~ dose | income, event = event, horizon = c(45, 60))

test_that("a modifier has Python's curve at any value, also from a file", {
  theirs <- in_python(paste(
    "model = e2bstat.DoseResponse.from_formula('outcome ~ dose | age + income', data, method='entropy', modifier='age')",
    "answer = model.fit()[47.5].params.values",
    sep = "\n"
  ))
  for (fit in list(along, reloaded(along), unserialize(serialize(along, NULL)))) {
    expect_equal(unname(coef(curve_at(fit, 47.5))), theirs, tolerance = 1e-6)
  }
  rows <- predict(along, data.frame(dose = 5, age = c(47.5, NA, 60)))
  expect_equal(rows[1:2], c(sum(theirs * c(1, 5)), NA), tolerance = 1e-6)
  expect_equal(difference(along, 5, 60, 47.5)$estimate, rows[3] - rows[1])
  expect_match(test_parallel(along, "ratio")$method, "ratio scale")
  expect_refused(curve_at(along, 500), "Pass a number from")
  expect_refused(fitted(along), "curve_at()")
})

test_that("several horizons are a family, and one is a single fit", {
  single <- entropy(age ~ dose | income, event = event, horizon = 45)
  expect_s3_class(single, "e2b_curve")
  ours <- get_prediction(curve_at(reloaded(risks), 45), 5)
  expect_lt(abs(ours$estimate - predict(single, 5)), ours$std.error / 2)
  expect_equal(predict(risks, data.frame(dose = 5, horizon = 45)), ours$estimate)
  expect_false(anyNA(vcov(risks)))
  expect_refused(curve_at(risks, 50), "The choices are")
})

test_that("figures across a family draw its estimates", {
  drawn <- plot_over_time(risks, c(4, 6))
  expect_equal(drawn$data$estimate[4:6], c(0, unname(predict(risks, 6)[1, ])))
  ratios <- plot_contrast(risks, 6, 4, scale = "ratio")
  expect_equal(ratios$data$estimate, contrast(risks, 6, 4, scale = "ratio")$estimate)
  for (figure in list(drawn, ratios, plot_contrast(along))) expect_no_warning(ggplot2::ggplot_build(figure))
  expect_refused(plot_over_time(along), "several horizons")
})

test_that("a modifier is pooled over imputations", {
  pooled <- entropy(outcome ~ dose | female, imputations, modifier = age)
  each <- vapply(pooled$parts, function(part) coef(curve_at(part, 50.5)), c(0, 0))
  expect_equal(coef(curve_at(pooled, 50.5)), rowMeans(each))
})
