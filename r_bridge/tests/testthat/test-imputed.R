formula <- outcome ~ dose | age
fits <- lapply(mice::complete(imputations, "all"), entropy, formula = formula)

test_that("pool follows Rubin's rules", {
  pooled <- pool(fits)
  estimates <- t(sapply(fits, coef))
  expect_equal(coef(pooled), colMeans(estimates))
  expect_equal(vcov(pooled), Reduce(`+`, lapply(fits, vcov)) / 3 + (1 + 1 / 3) * cov(estimates))
  expect_equal(glance(pooled)$imputations, 3)
  expect_equal(weights(pooled), unname(sapply(fits, weights)))
  expect_refused(pool(fits[[1]]), "at least two")
})

test_that("mice's imputations as data give the pooled fit, which can be updated", {
  fit <- dose_response(formula, imputations, method = "entropy")
  expect_equal(vcov(fit), vcov(pool(fits)))
  expect_equal(coef(update(fit$parts[[2]])), coef(fits[[2]]))
  by_hand <- with(imputations, dose_response(
    outcome ~ dose | age,
    method = "entropy", by = female, sample_weights = survey_weight
  ))
  expect_equal(tidy(update(fit, by = female, sample_weights = survey_weight)), tidy(pool(by_hand)))
})

test_that("a transformed dose has the same slopes under with() as from the data", {
  inside <- pool(with(imputations, dose_response(outcome ~ log1p(dose) | age, method = "entropy")))
  expect_same(marginaleffects::avg_slopes(inside), marginaleffects::avg_slopes(entropy(outcome ~ log1p(dose) | age, imputations)))
})

test_that("a survey design of imputations gives the pool of each design's fit", {
  frames <- mitools::imputationList(mice::complete(imputations, "all"))
  designs <- survey::svydesign(~1, strata = ~female, weights = ~survey_weight, data = frames)
  fit <- entropy(formula, designs, by = female)
  expect_equal(tidy(fit), tidy(pool(lapply(designs$designs, entropy, formula = formula, by = ~female))))
  expect_same(marginaleffects::avg_slopes(fit, by = "female", wts = TRUE), derivative(fit, 5))
  expect_equal(vcov(entropy(formula, frames)), vcov(pool(fits)))
  expect_refused(balance(dose ~ age, designs), "one data set")
})

test_that("either package's pool takes either kind of fit", {
  models <- with(imputations, lm(outcome ~ age))
  expect_equal(summary(pool(models, dfcom = 20)), summary(mice::pool(models, dfcom = 20)))
  by_sex <- with(imputations, dose_response(outcome ~ dose | age, method = "entropy", by = female, cluster = seq_along(age)))
  expect_same(summary(mice::pool(by_sex)), tidy(pool(by_sex)), c("estimate", "std.error"))
})

test_that("a pooled result can be refitted after saveRDS", {
  pooled <- pool(fits)
  expect_equal(sensitivity(unserialize(serialize(pooled, NULL)))$table, sensitivity(pooled)$table)
})

test_that("each of mice's formats gives the pooled fit", {
  formats <- list(list("long"), list("long", include = TRUE), list("all"), list("all", include = TRUE))
  for (format in formats) {
    data <- do.call(mice::complete, c(list(imputations), format))
    expect_equal(vcov(entropy(formula, data)), vcov(pool(fits)))
  }
  long <- mice::complete(imputations, "long")
  expect_equal(coef(entropy(outcome ~ dose | . - female - survey_weight, long)), coef(pool(fits)))
  expect_equal(coef(entropy(formula, long, subset = .imp == 2)), coef(fits[[2]]))
  expect_refused(balance(dose ~ age, long), "one data set")
  frames <- lapply(1:3, mice::complete, data = imputations)
  expect_refused(entropy(formula, frames), "mitools::imputationList(data)")
  expect_equal(vcov(entropy(formula, mitools::imputationList(frames))), vcov(pool(fits)))
})

test_that("with() on imputed survey designs gives MIcombine()'s figures", {
  stacked <- survey::svydesign(~1, weights = ~survey_weight, data = mice::complete(imputations, "long"))
  expect_refused(entropy(formula, stacked), 'mitools::imputationList(mice::complete(imp, "all"))')
  designs <- survey::svydesign(~1, weights = ~survey_weight, data = mitools::imputationList(mice::complete(imputations, "all")))
  ours <- pool(with(designs, dose_response(outcome ~ age | dose, method = "none")))
  theirs <- mitools::MIcombine(with(designs, survey::svyglm(outcome ~ age)))
  expect_equal(coef(ours), coef(theirs))
  expect_equal(vcov(ours), vcov(theirs), tolerance = 1e-6)
})

test_that("mice does not average parameters that differ in their link or their knots", {
  spline <- function(...) entropy(event ~ s(dose) | age, ...)
  unlike <- list(list(spline(family = binomial), spline(family = gaussian)), list(spline(), spline(transform(d, dose = dose^1.1))))
  for (pair in unlike) expect_error(mice::pool(mice::as.mira(pair)), "e2bstat::pool()", fixed = TRUE)
  chosen <- list(entropy(), entropy(data = transform(d, outcome = outcome - min(outcome) - 0.1)))
  expect_refused(mice::pool(chosen), "e2bstat::pool()")
  expect_equal(predict(pool(chosen), 5), mean(sapply(chosen, predict, 5)))
  alike <- with(imputations, dose_response(outcome ~ s(dose) | age, method = "entropy", family = gaussian))
  expect_equal(summary(mice::pool(alike, dfcom = 100))$estimate, rowMeans(sapply(alike$analyses, coef)), ignore_attr = TRUE)
})
