suppressPackageStartupMessages(library(survey))

set.seed(1)
people <- simulate_study(600, seed = 0)
people$stratum <- rep(letters[1:7], length.out = 600)
people$unit <- sample(2, 600, replace = TRUE)
people$third <- ifelse(people$stratum < "d", sample(3, 600, replace = TRUE), people$unit)
people$units_in_all <- 4 + match(people$stratum, letters)
people$rows_in_all <- 50 * people$units_in_all
people$person <- seq_len(600)
people$own <- runif(600, 0.5, 2)
people$count <- rpois(600, exp(people$dose / 5))
people$gappy <- replace(people$outcome, people$stratum == "b" & people$unit == 1 | people$income > 80, NA)

design <- function(ids, ..., data = people) svydesign(ids, ..., weights = ~survey_weight, data = data, nest = TRUE)
pairs <- design(~unit, strata = ~stratum)
regions <- data.frame(region = sort(unique(people$region)), Freq = 1:4 * 100)
designs <- list(
  stratified = design(~1, strata = ~stratum),
  clustered = design(~clinic),
  both = design(~third, strata = ~stratum),
  corrected = design(~third, strata = ~stratum, fpc = ~units_in_all),
  rows_corrected = design(~1, strata = ~stratum, fpc = ~rows_in_all),
  two_stages = design(~ third + person, strata = ~stratum, fpc = ~ units_in_all + rows_in_all),
  post_stratified = postStratify(pairs, ~region, regions),
  raked = rake(pairs, list(~region, ~female), list(regions, data.frame(female = 0:1, Freq = c(450, 550)))),
  calibrated = calibrate(pairs, ~age, c(1000, 50000), calfun = "raking"),
  jackknife = as.svrepdesign(design(~clinic), "JK1", mse = TRUE),
  stratified_jackknife = as.svrepdesign(design(~third, strata = ~stratum, fpc = ~units_in_all), "JKn", mse = TRUE),
  brr = as.svrepdesign(pairs, "BRR", mse = TRUE),
  fay = as.svrepdesign(pairs, "Fay", fay.rho = 0.3, mse = TRUE),
  bootstrap_about_its_mean = as.svrepdesign(pairs, "subbootstrap", replicates = 20, mse = FALSE)
)

expect_as_survey <- function(fit, formula, design, family = gaussian()) {
  expected <- suppressWarnings(svyglm(formula, design, family = family, control = glm.control(1e-13)))
  expect_equal(unname(coef(fit)), unname(coef(expected)), tolerance = 1e-7)
  expect_equal(c(vcov(fit)), c(vcov(expected)), tolerance = 1e-6)
  expect_equal(df.residual(fit), as.double(degf(design)))
}

for (name in names(designs)) {
  test_that(paste("a line matches survey under the design", name), {
    whole <- designs[[name]]
    for (each in list(whole, subset(whole, age > 45 & !(stratum == "a" & unit == 1)))) {
      line <- function(formula, ...) dose_response(formula, each, method = "none", ...)
      expect_as_survey(line(outcome ~ dose | age), outcome ~ dose, each)
      expect_as_survey(line(event ~ dose | age, family = binomial), event ~ dose, each, quasibinomial())
      expect_as_survey(line(count ~ dose | age, family = poisson), count ~ dose, each, quasipoisson())
    }
  })
}

test_that("subset, missing values and subgroups keep the whole design", {
  for (whole in designs[c("corrected", "stratified", "calibrated", "fay")]) {
    line <- function(formula, ...) dose_response(formula, whole, method = "none", ...)
    expect_as_survey(line(outcome ~ dose | age, subset = third == 1 | age > 60), outcome ~ dose, subset(whole, third == 1 | age > 60))
    expect_warning(gappy <- line(gappy ~ dose | age), "Dropped")
    expect_as_survey(gappy, gappy ~ dose, subset(whole, !is.na(gappy)))
    expect_as_survey(line(outcome ~ dose | age, by = region)$subgroups$east, outcome ~ dose, subset(whole, region == "east"))
  }
})

test_that("the rows that a calibrated design keeps outside its subset are not analysed", {
  expect_no_warning(fit <- balance(dose ~ gappy, subset(designs$calibrated, !is.na(gappy))))
  expect_equal(nobs(fit), sum(!is.na(people$gappy)))
})

test_that("subgroups have the covariance that survey gives an interaction", {
  for (whole in designs[c("stratified", "two_stages", "calibrated", "fay")]) {
    fits <- dose_response(outcome ~ dose | age, whole, method = "none", by = female)
    expected <- svyglm(outcome ~ 0 + factor(female) / dose, whole)
    expect_equal(c(vcov(fits)), c(vcov(expected)[c(1, 3, 2, 4), c(1, 3, 2, 4)]), tolerance = 1e-6)
  }
})

test_that("cov_kwds describe the same designs, with weights held fixed", {
  line <- function(...) {
    dose_response(outcome ~ dose | age, people, method = ~own, sample_weights = survey_weight, subset = age > 40, ...)
  }
  weighted <- transform(people, survey_weight = survey_weight * own)
  expected <- design(~third, strata = ~stratum, fpc = ~units_in_all, data = weighted)
  fit <- line(cluster = third, cov_type = "survey", cov_kwds = list(strata = ~stratum, fpc = "units_in_all"))
  expect_as_survey(fit, outcome ~ dose, subset(expected, age > 40))
  replicates <- as.svrepdesign(expected, "JKn", mse = TRUE)
  kwds <- list(weights = weights(replicates, "analysis") / people$own, scale = replicates$scale, rscales = replicates$rscales)
  expect_as_survey(line(cov_type = "replicate", cov_kwds = kwds), outcome ~ dose, subset(replicates, age > 40))
})

test_that("a stratum of one unit follows survey's option", {
  lone <- design(~unit, strata = ~stratum, data = people[people$stratum != "c" | people$unit == 1, ])
  line <- function() dose_response(outcome ~ dose | age, lone, method = "none")
  expect_error(line(), "stratum 'c' has only one sampling unit.*survey.lonely.psu")
  on.exit(options(survey.lonely.psu = "fail"))
  for (choice in c("adjust", "average", "certainty", "remove")) {
    options(survey.lonely.psu = choice)
    expect_as_survey(line(), outcome ~ dose, lone)
  }
})

test_that("a design serves balance and the default, and outlasts saveRDS", {
  few <- design(~unit, strata = ~stratum, data = people[c("outcome", "dose", "age", "stratum", "unit", "survey_weight")])
  weights <- balance(dose ~ age, few)
  expect_equal(weights(weights), weights(balance(dose ~ age, people, sample_weights = survey_weight)))
  expect_output(print(summary(weights)), "14 sampling units in 7 strata")
  fit <- dose_response(outcome ~ s(dose) | ., subset(few, age > 30), seed = 0)
  expect_named(fit$covs, "age")
  expect_equal(df.residual(fit), 7)
  saveRDS(weights, file <- tempfile())
  expect_equal(weights_se(readRDS(file)), weights_se(weights))
})

test_that("what cannot be combined with a design is refused by name", {
  expect_error(balance(dose ~ age, pairs, sample_weights = own), "sample_weights cannot be combined")
  expect_error(balance(dose ~ age, pairs, cluster = clinic), "cluster cannot be combined")
  expect_error(dose_response(outcome ~ dose | age, pairs, cov_type = "bootstrap"), "cov_type cannot be combined")
  unplaced <- transform(people, stratum = replace(stratum, 1:2, NA))
  expect_error(balance(dose ~ age, unplaced, cov_kwds = list(strata = ~stratum)), "strata is missing in 2 rows")
})

test_that("a stratum that a domain leaves one unit is treated as survey.adjust.domain.lonely says", {
  domain <- subset(designs$both, !(stratum %in% c("a", "e") & third > 1))
  for (lonely in c("adjust", "average", "certainty")) {
    for (in_domains in c(TRUE, FALSE)) {
      old <- options(survey.lonely.psu = lonely, survey.adjust.domain.lonely = in_domains)
      expect_as_survey(dose_response(outcome ~ dose | age, domain, method = "none"), outcome ~ dose, domain)
      options(old)
    }
  }
})
