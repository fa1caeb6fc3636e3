test_that("terms mean what they do in lm", {
  d$grade <- cut(d$income, c(0, 35, 55, Inf), ordered_result = TRUE)
  d$old <- d$age > 50
  d$day <- as.Date("2020-01-01") + round(d$income)
  formulas <- list(
    dose ~ age, dose ~ grade + old, dose ~ poly(age, 3) + I(income^2), dose ~ day,
    dose ~ splines::ns(age, 3) * old, dose ~ (age + income + female)^2 - age:income,
    dose ~ region / age, log(dose + 1) ~ factor(female) + scale(income)
  )
  for (formula in formulas) expect_balanced(balance(formula, d), formula, d)
})

test_that("any name works, in any frame", {
  expected <- weights(balance(dose ~ age + log(income) + female + region, d))
  odd <- setNames(d[c("dose", "age", "income", "female", "region")], c("pm2.5", "\u00e2ge", "household income", "C", "a`b"))
  odd[[5]][odd[[5]] == "west"] <- "\u897f"
  formula <- "pm2.5 ~ \u00e2ge + log(`household income`) + C + `a\\`b`"
  for (data in list(odd, tibble::as_tibble(odd), as.list(odd))) expect_equal(weights(balance(formula, data)), expected)
  expect_contains(balance_table(balance(pm2.5 ~ ., odd))$term, c("\u00e2ge", "household income", "a`b[\u897f]"))
  expect_equal(weights(with(d, balance(dose ~ age + log(income) + female + region))), expected)
})

test_that("a dot leaves out the outcome, the dose, and the columns of other arguments", {
  dotted <- outcome ~ dose | . - event
  fit <- dose_response(dotted, d, method = "none", sample_weights = survey_weight, cluster = ~clinic, by = "female")
  expect_named(fit$covs, c("age", "income", "region"))
  fit <- entropy(dotted, sample_weights = d$survey_weight, cluster = factor(clinic), by = age > 50)
  expect_named(fit$covs, c("age", "income", "female", "region"))
  d$note <- NA
  expect_equal(nobs(balance(dose ~ . - note, d[c("dose", "age", "note")])), 400)
})

test_that("weights may be given in every usual way", {
  expected <- weights(balance(dose ~ age, d, sample_weights = survey_weight))
  name <- "survey_weight"
  through_dots <- function(...) balance(dose ~ age, d, ...)
  inside <- function(mine) through_dots(sample_weights = mine)
  fits <- list(
    balance(dose ~ age, d, sample_weights = ~survey_weight), balance(dose ~ age, d, sample_weights = name),
    balance(dose ~ age, d, sample_weights = 1000 * d$survey_weight), inside(d$survey_weight)
  )
  for (fit in fits) expect_equal(weights(fit), expected, tolerance = 1e-6)
  same <- balance(dose ~ age + income, d, sample_weights = income, cluster = age)
  expect_equal(weighted.mean(d$age, weights(same)), weighted.mean(d$age, d$income), tolerance = 1e-6)
})

test_that("every kind of NA drops its row, with one warning", {
  d <- transform(d, years = as.integer(age), rich = income > 45, zone = factor(region))
  d$years[1] <- NA
  d$rich[2] <- NA
  d$zone[3] <- NA
  d$dose[4] <- NaN
  d$clinic[5] <- NA
  formula <- dose ~ poly(years, 2) + rich + zone
  expect_warning(fit <- balance(formula, d, cluster = clinic), "Dropped 5 of 400", class = "e2bstat_warning")
  expect_balanced(fit, formula, d[-(1:5), ])
  expect_match(summary(fit)$facts[["Rows"]], "5 dropped.*rich: 1")
  expect_no_warning(padded <- balance(formula, d, na.action = na.exclude))
  expect_equal(which(is.na(weights(padded))), 1:4)
  expect_equal(which(is.na(weights_se(padded))), 1:4)
  expect_refused(balance(formula, d, na.action = na.fail), "1 in 'poly(years, 2)'")
  expect_refused(balance(formula, d, missing = "raise"), "1 in 'rich'")
  d$region[7] <- " "
  expect_warning(expect_equal(nobs(balance(income ~ region, d)), 399), "1 in 'region'")
  expect_equal(nobs(balance(income ~ addNA(zone), transform(d, zone = replace(zone, 1:50, NA)))), 400)
})

test_that("subset picks rows as lm does", {
  d$female[1] <- NA
  rows <- which(d$female == 1 & d$region != "west")
  expected <- weights(balance(dose ~ age + region, d[rows, ]))
  expect_equal(weights(balance(dose ~ age + region, d, subset = female == 1 & region != "west")), expected)
  expect_equal(weights(balance(dose ~ age + region, d, subset = rows)), expected)
  expect_equal(nobs(balance(dose ~ age, d, subset = -(1:10))), 390)
  expect_match(balance(dose ~ factor(region), d, subset = rows)$notes, "west")
})

test_that("a balance serves a curve that drops more rows, but not other data", {
  balanced <- balance(dose ~ age, d)
  gappy <- transform(d, outcome = replace(outcome, 1:5, NA))
  fit <- dose_response(outcome ~ dose | age, gappy, method = balanced, na.action = na.omit)
  expect_equal(coef(fit), coef(lm(outcome ~ dose, gappy, weights = weights(balanced))))
  renumbered <- data.frame(d[-1, ], row.names = NULL)
  expect_refused(dose_response(outcome ~ dose | age, renumbered, method = balanced), "other rows")
})

test_that("bad values are refused by name", {
  expect_no_warning(expect_refused(balance(dose ~ log(age - 40), d), "log(age - 40)"))
  expect_refused(balance(dose ~ log(female), d), "log(female)")
  expect_refused(balance(dose ~ age, transform(d, age = sub(".", ",", age, fixed = TRUE))), "'age'")
  expect_refused(balance(dose ~ id, transform(d, id = factor(seq_along(age)))), "'id' has 400 levels")
  expect_refused(balance(dose ~ age, transform(d, w = replace(survey_weight, 1, NA)), sample_weights = w), "sample_weights=w")
  expect_refused(balance(dose ~ age, d, sample_weights = 1:3), "has 3 rows")
  expect_refused(balance(region ~ age, d), "'region' must hold numbers")
  expect_refused(balance(dose ~ age, d[0, ]), "no rows")
  expect_refused(balance(dose ~ age, transform(d, dose = 1)), "constant")
  expect_refused(balance(dose ~ age, as.matrix(d)), "data frame")
})

test_that("bad formulas are refused", {
  expect_refused(entropy(outcome ~ dose + age), "must have the form")
  expect_refused(entropy(outcome ~ s(dose, m = 5) | age), "one dose")
  expect_refused(entropy(outcome ~ dose | age + log(outcome)), "among the confounders")
  expect_refused(entropy(outcome ~ poly(dose, 2.5) | age), "whole number")
  expect_refused(balance(dose ~ age^2, d), "I(age^2)")
  expect_refused(balance(dose ~ 1, d), "no confounder")
  expect_refused(balance(dose ~ age + offset(income), d), "offset")
  expect_refused(balance(V1 ~ .^9, as.data.frame(diag(40))), "limit")
})

test_that("a misspelling is an error that offers the choices", {
  expect_refused(balance(dose ~ age, d, moment = 2), "Did you mean 'moments'?")
  expect_refused(balance(dose ~ age, d, weights = survey_weight), "'sample_weights'")
  expect_refused(balance(dose ~ age, d, 2), "without a name")
  expect_refused(balance(dose ~ agee, d), "Did you mean 'age'?")
  expect_refused(balance(dose ~ age, d, cluster = clinc), "Did you mean 'clinic'?")
  expect_refused(balance(dose ~ age, d, interactions = NA), "TRUE or FALSE")
  expect_refused(dose_response(outcome ~ dose | age, d, method = "entrpy"), "Did you mean 'entropy'?")
  expect_refused(entropy(family = binomial("probit")), "logit link only")
  expect_refused(entropy(cov_type = "bootstrap", cov_kwds = list(replicate = 9)), "'replicates'")
  expect_refused(entropy(seed = 0.5), "whole number")
  expect_refused(training(step = 3), "'steps'")
  expect_refused(predict(entropy(), 5, intervall = "confidence"), "'interval'")
})

test_that("impossible balance is a condition of its own, whose tolerance works", {
  d$high <- d$dose > mean(d$dose)
  error <- expect_error(balance(dose ~ age + high, d), class = "e2bstat_balance_error")
  expect_contains(error$terms, "high")
  expect_null(conditionCall(error))
  expect_no_match(conditionMessage(error), "Traceback|py_last_error")
  table <- balance_table(balance(dose ~ age + high, d, tolerance = error$tolerance))
  expect_lte(abs(table$after[table$term == "high"]), error$tolerance + 1e-6)
  table <- balance_table(balance(dose ~ age + income, d, tolerance = c(age = 0.05)))
  expect_equal(table$after[1:2], c(0.05, 0), tolerance = 1e-4)
})

test_that("other packages' names for weights and families get advice that fits", {
  expect_refused(balance(dose ~ age, d, s.weights = survey_weight), "as 'sample_weights'")
  expect_refused(entropy(weights = survey_weight), "as 'sample_weights'")
  expect_refused(entropy(family = "Negative Binomial(2)"), 'Use "poisson"')
})

test_that("an outcome of two categories is its second, by name", {
  expected <- entropy(event ~ dose | age, family = binomial)
  d$text <- c("No", "Yes")[d$event + 1]
  d$status <- factor(d$event, 0:1, c("survived", "died"))
  for (fit in list(entropy(text ~ dose | age, d, family = binomial), entropy(status ~ dose | age, d, family = binomial))) {
    expect_equal(coef(fit), coef(expected))
    expect_equal(residuals(fit), residuals(expected))
  }
  expect_match(summary(fit)$notes, "The event is status = 'died'", all = FALSE)
})

test_that("long identifiers stay apart", {
  d$id <- bit64::as.integer64(2)^60L + bit64::as.integer64(d$clinic)
  expect_equal(vcov(entropy(data = d, cluster = id)), vcov(entropy(cluster = clinic)))
  survey <- function(groups) vcov(entropy(data = d, cov_type = "survey", cov_kwds = list(groups = groups)))
  expect_equal(survey(~id), survey(~clinic))
  d$years <- bit64::as.integer64(d$age)
  expect_equal(weights(balance(dose ~ years, d)), weights(balance(dose ~ floor(age), d)))
  expect_refused(entropy(data = d, cluster = 2^60 + clinic), "may have merged")
})
