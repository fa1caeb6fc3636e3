gappy <- transform(
  d, outcome = replace(outcome, seq(1, 400, 4), NA), age = replace(age, seq(1, 400, 7), NA),
  region = replace(region, seq(1, 400, 11), NA)
)

test_that("rows with gaps are kept as in Python", {
  expect_silent(fit <- entropy(outcome ~ dose | poly(income, 2) + splines::ns(age, 2) + region, gappy, missing = "keep"))
  expect_equal(unname(coef(fit)), tolerance = 1e-4, in_python(paste(
    "data.loc[::4, 'outcome'], data.loc[::7, 'age'], data.loc[::11, 'region'] = None, None, None",
    "formula = 'outcome ~ dose | poly(income, 2) + ns(age, 2) + region'",
    "answer = e2bstat.DoseResponse.from_formula(formula, data, method='entropy', missing='keep').fit().params.to_numpy()",
    sep = "\n"
  )))
  expect_equal(nobs(fit), 400)
  expect_equal(is.na(residuals(fit)), is.na(gappy$outcome))
  expect_match(methods_paragraph(fit), "100 observations whose outcome was missing")
  expect_equal(coef(refitted(fit)), coef(fit))
})

test_that("the weights on data with gaps are WeightIt's", {
  sample <- reference("sample.csv")
  steps <- c(age = 7, income = 5, female = 9, region = 11)
  for (name in names(steps)) sample[seq(1, 400, steps[[name]]), name] <- NA
  fit <- balance(dose ~ age * female + log(income) * region + I(age^2), sample, missing = "keep")
  expect_lt(max(abs(weights(fit) - reference("weights_gaps.csv")$terms)), 1e-5)
})

test_that("rows without a dose, or in a panel without an outcome, are still dropped", {
  expect_warning(entropy(data = gappy), 'missing = "keep"', class = "e2bstat_warning")
  expect_warning(entropy(outcome ~ dose | age | clinic, gappy, missing = "keep"), "Dropped 100 of 400.*'outcome'\\)\\.$")
  gappy$dose[2:3] <- NA
  expect_warning(fit <- entropy(data = gappy, missing = "keep"), "Dropped 2 of 400")
  expect_match(format(summary(fit)), "2 dropped for missing values (dose: 2)", fixed = TRUE, all = FALSE)
  expect_length(weights(entropy(data = gappy, missing = "keep", na.action = na.exclude)), 400)
  expect_refused(entropy(data = transform(d, age = NA), missing = "keep"), "'age' is missing in all 400 rows")
})
