cases <- list(
  default = list(),
  moments_2 = list(moments = 2, marginal_moments = 2),
  marginal_3 = list(marginal_moments = 3),
  interactions = list(interactions = TRUE),
  sample_weights = list(sample_weights = quote(survey)),
  base_weights = list(base_weights = ~base)
)

expect_coefficients <- function(fit, case) {
  expected <- reference("coefficients.csv")
  expected <- expected[expected$case == case, ]
  expect_named(coef(fit), as.character(expected$term))
  expect_lt(max(abs(coef(fit) / expected$estimate - 1)), 1e-4)
  expect_lt(max(abs(sqrt(diag(vcov(fit))) / expected$se - 1)), 1e-4)
}

for (case in names(cases)) {
  test_that(paste("the case", case, "matches WeightIt"), {
    sample <- reference("sample.csv")
    fit <- do.call(balance, c(list(dose ~ age + income + female + region, sample), cases[[case]]))
    expect_lt(max(abs(weights(fit) - reference("weights.csv")[[case]])), 1e-5)
    line <- y ~ dose | age + income + female + region
    expect_coefficients(do.call(dose_response, c(list(line, sample, method = "entropy"), cases[[case]])), case)
  })
}

test_that("clusters, a logit and a fitted balance match WeightIt", {
  sample <- reference("sample.csv")
  line <- y ~ dose | age + income + female + region
  expect_coefficients(entropy(line, sample, cluster = clinic), "default_cluster")
  expect_coefficients(entropy(line, sample, cov_type = "cluster", cov_kwds = list(groups = "clinic")), "default_cluster")
  logit <- event ~ dose | age + income + female + region
  expect_coefficients(entropy(logit, sample, family = binomial), "default_logit")
  expect_coefficients(entropy(logit, transform(sample, event = factor(event)), family = "binomial"), "default_logit")
  balanced <- balance(dose ~ age + income + female + region, sample)
  expect_coefficients(dose_response(line, sample, method = balanced), "default")
})

test_that("the default fit equals Python's", {
  formula <- "outcome ~ s(dose) | age + I(age^2) + sqrt(income) + female * region"
  fit <- dose_response(formula, transform(d, region = factor(region, c("west", "south", "east", "north"))), seed = 3)
  expected <- in_python(sprintf(
    "fit = e2bstat.DoseResponse.from_formula('%s', data).fit(seed=3)\nanswer = [*fit.params, *fit.bse, *fit.weights]",
    formula
  ))
  expect_equal(unname(c(coef(fit), sqrt(diag(vcov(fit))), weights(fit))), expected, tolerance = 1e-8)
})

test_that("training options reach Python", {
  fit <- dose_response(outcome ~ dose | age, d, training = training_as_published(steps = 3), seed = 1)
  expected <- in_python(paste(
    "import dataclasses",
    "training = dataclasses.replace(e2bstat.Training.as_published(), steps=3)",
    "answer = list(e2bstat.DoseResponse.from_formula('outcome ~ dose | age', data, training=training).fit(1).weights)",
    sep = "\n"
  ))
  expect_equal(weights(fit), expected, tolerance = 1e-8)
})

test_that("sensitivity leaves out whole variables, as Python's does", {
  formula <- "outcome ~ dose | age + I(age^2) + poly(income, 2) + region"
  table <- sensitivity(entropy(formula))$table
  expected <- in_python(sprintf(
    "fit = e2bstat.DoseResponse.from_formula('%s', data, method='entropy').fit()\nanswer = %s",
    formula, "dict(fit.sensitivity().table().contrast)"
  ))
  expect_equal(as.list(setNames(table$contrast, table[[1]])), expected, tolerance = 1e-5)
})

test_that("set.seed fixes a fit", {
  errors <- function(seed) {
    set.seed(seed)
    vcov(entropy(outcome ~ dose | age, cov_type = "bootstrap", cov_kwds = list(replicates = 10)))
  }
  expect_identical(errors(1), errors(1))
  expect_false(identical(errors(1), errors(2)))
})

test_that("given weights and each written curve give lm's fit", {
  d$age[1:3] <- NA
  expected <- lm(outcome ~ dose + I(dose^2), d[-(1:3), ], weights = survey_weight)
  for (method in list(d$survey_weight, d$survey_weight[-(1:3)], ~survey_weight)) {
    fit <- dose_response(outcome ~ poly(dose, 2) | age, d, method = method, na.action = na.omit)
    expect_equal(predict(fit), unname(fitted(expected)))
  }
  curve_of <- function(...) entropy(...)$curve
  expect_equal(curve_of(outcome ~ piecewise(dose) | income), "piecewise")
  expect_equal(curve_of(outcome ~ local(dose) | income), "local")
  expect_equal(curve_of(outcome ~ dose | income, curve = "spline"), "spline")
})
