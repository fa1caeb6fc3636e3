test_that("a trial's line is lm's, and its spline answers as any fit does", {
  trial <- simulate_study(200, seed = 0)
  expect_equal(unname(coef(dose_response(outcome ~ dose | 1, trial))), unname(coef(lm(outcome ~ dose, trial))))
  fit <- dose_response(outcome ~ s(dose) | 1, trial)
  expect_output(print(summary(fit)), "Nothing was adjusted for")
  expect_equal(nrow(augment(fit)), 200)
  expect_refused(dose_response(outcome ~ s(dose) | ., trial[c("outcome", "dose")]), "write | 1")
})
