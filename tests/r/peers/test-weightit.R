library(WeightIt)

test_that("WeightIt's weights give WeightIt's line, with the weights held fixed", {
  for (sampling in list(NULL, d$survey_weight)) {
    weighting <- weightit(dose ~ age + region, d, method = "glm", s.weights = sampling)
    ours <- dose_response(outcome ~ dose | age + region, d, method = weighting)
    theirs <- lm_weightit(outcome ~ dose, d, weightit = weighting, vcov = "HC0")
    expect_equal(coef(ours), coef(theirs))
    expect_equal(vcov(ours), vcov(theirs), tolerance = 1e-4)
    expect_equal(cobalt::bal.tab(ours)$Balance, cobalt::bal.tab(weighting)$Balance)
  }
})

test_that("our weights give our line in WeightIt's models", {
  ours <- dose_response(
    event ~ dose | age + region, d,
    method = "entropy", family = binomial, sample_weights = survey_weight, cov_type = "HC0"
  )
  theirs <- glm_weightit(event ~ dose, d, binomial, weightit = as.weightit(ours))
  expect_equal(coef(theirs), coef(ours), tolerance = 1e-6)
  expect_equal(vcov(theirs), vcov(ours), tolerance = 1e-4)
  rate <- glm_weightit(event ~ dose + offset(log(years)), d, poisson, weightit = as.weightit(fits$rate))
  expect_equal(coef(rate), coef(fits$rate), tolerance = 1e-6)
  expect_error(as.weightit(fits$pooled), "one of fit\\$parts")
})

# Each row of the vignette's tables is run as it is printed.
vignette <- readLines(test_path("..", "..", "..", "vignettes", "first_analysis_r.Rmd"))
rows_under <- function(heading) {
  after <- vignette[-seq_len(grep(heading, vignette, fixed = TRUE) + 1)]
  cells <- strsplit(after[seq_len(match("", after) - 1)], "`")
  lapply(cells, function(row) lapply(gsub("\\|", "|", row[c(2, 4)], fixed = TRUE), str2lang))
}
d <- with(d, data.frame(y = outcome, e = event, a = dose, x = age, z = log(income), w = survey_weight, b = 1 + female, g = clinic))

for (row in rows_under("| WeightIt's weights |")) {
  test_that(paste(deparse1(row[[1]]), "has our weights"), {
    theirs <- eval(row[[1]])
    final <- unname(theirs$weights * theirs$s.weights)
    ours <- eval(row[[2]])
    groups <- theirs$by[[1]] %||% rep(1, nrow(d))
    expect_equal(weights(ours), ave(final, groups, FUN = function(part) part / mean(part)), tolerance = 1e-3)
  })
}

W <- weightit(a ~ x + z, d, method = "ebal")
for (row in rows_under("| WeightIt's models |")) {
  test_that(paste(deparse1(row[[1]]), "has our estimates and standard errors"), {
    theirs <- eval(row[[1]])
    ours <- eval(row[[2]])
    expect_equal(coef(ours), coef(theirs), tolerance = 1e-4)
    expect_equal(sqrt(diag(vcov(ours))), sqrt(diag(vcov(theirs))), tolerance = 1e-3)
  })
}

test_that("WeightIt's models take our weights without sample weights", {
  d$w <- weights(fit <- dose_response(y ~ a | x + z, d, method = "entropy"))
  expect_equal(coef(lm_weightit(y ~ a, d, weightit = as.weightit(fit))), coef(fit))
  cox <- coxph_weightit(survival::Surv(x, e) ~ a, d, weightit = as.weightit(fit))
  expect_equal(coef(cox), coef(survival::coxph(survival::Surv(x, e) ~ a, d, weights = w, ties = "breslow")), tolerance = 1e-3)
  for (given in list(list(estimand = "ATT"), list(s.weights = d$w), list(treat = d$a), list(covs = d["x"]))) {
    expect_error(do.call(as.weightit, c(list(fit), given)), names(given), class = "e2bstat_error")
  }
})

test_that("weights for another estimand are refused", {
  d$t <- as.double(d$a > 5)
  fit <- function(estimand) dose_response(y ~ t | x, d, method = weightit(t ~ x, d, estimand = estimand))
  for (estimand in c("ATT", "ATC", "ATO")) expect_error(fit(estimand), paste0(estimand, '.*estimand = "ATE"'))
  expect_equal(coef(fit("ATE")), coef(lm_weightit(y ~ t, d, weightit = weightit(t ~ x, d))))
})

test_that("weights that were made under a design's give svyglm()'s line", {
  design <- survey::svydesign(~g, weights = ~w, data = d)
  expect_error(dose_response(y ~ a | x, design, method = weightit(a ~ x, d, s.weights = "x")), 'weights(design, "sampling")', fixed = TRUE)
  weighting <- weightit(a ~ x, d, s.weights = weights(design, "sampling"))
  ours <- dose_response(y ~ a | x, design, method = weighting)
  theirs <- survey::svyglm(y ~ a, survey::svydesign(~g, weights = weighting$weights * d$w, data = d))
  expect_equal(coef(ours), coef(theirs))
  expect_equal(vcov(ours), vcov(theirs), tolerance = 1e-6)
})
