skip_if_not_installed("survival")

cohort <- survival::rotterdam[seq(1, 2982, by = 3), c("dtime", "death", "rtime", "recur", "nodes", "age", "size")]
cohort$status <- ifelse(cohort$recur == 1, 1, 2 * cohort$death)
cohort$first <- ifelse(cohort$recur == 1, cohort$rtime, cohort$dtime)

risk <- function(formula = survival::Surv(dtime, death) ~ s(nodes) | age + size, data = cohort, ...) {
  dose_response(formula, data, method = "entropy", horizon = 3000, ...)
}

test_that("a Surv object keeps its own coding, however it is written", {
  expected <- coef(risk())
  cohort$stored <- survival::Surv(cohort$dtime, cohort$death + 1)
  expect_equal(coef(risk(Surv(dtime, death + 1) ~ s(nodes) | age + size)), expected)
  expect_equal(coef(risk(Surv(event = death == 1, time = dtime) ~ s(nodes) | ., cohort[-c(3, 4, 8:10)])), expected)
  expect_equal(coef(risk(stored ~ s(nodes) | age + size, cohort)), expected)
  expect_equal(coef(risk(dtime ~ s(nodes) | age + size, event = death)), expected)
  expect_output(print(summary(risk())), "Risk of death by dtime = 3000")
  cohort$stored[1:3, "status"] <- NA
  expect_warning(fit <- risk(stored ~ s(nodes) | age + size, cohort), "Dropped 3")
  expect_length(weights(fit), nrow(cohort) - 3)
})

test_that("competing events agree with survfit()", {
  set.seed(1)
  times <- cbind(rexp(1000, 0.5), rexp(1000, 0.5 * exp(d$age[1:1000 %% 400 + 1] / 100)), rexp(1000, 0.4))
  arms <- data.frame(time = apply(times, 1, min), code = max.col(-times) - 1, arm = 0:1, x = rnorm(1000))
  arms$state <- factor(arms$code, 0:2, c("lost", "relapse", "death"))
  fit <- dose_response(Surv(time, state) ~ arm | x, arms, method = "none", horizon = 1, cause = "relapse")
  theirs <- summary(survival::survfit(survival::Surv(time, state) ~ arm, arms), times = 1)
  ours <- get_prediction(fit, 0:1)
  expect_lt(max(abs(ours$estimate - theirs$pstate[, 2]) / ours$std.error), 0.25)
  expect_equal(ours$std.error, theirs$std.err[, 2], tolerance = 0.05)
  expect_equal(coef(update(fit, Surv(time, code) ~ ., cause = 1)), coef(fit))
})

test_that("a rate is glm()'s, from an offset or an exposure", {
  theirs <- glm(death ~ nodes + offset(log(dtime)), poisson, cohort)
  fit <- dose_response(death ~ nodes | age + offset(log(dtime)), cohort, method = "none")
  expect_equal(unname(coef(fit)), unname(coef(theirs)), tolerance = 1e-6)
  expect_equal(coef(dose_response(death ~ nodes + offset(log(dtime)) | age, cohort, method = "none")), coef(fit))
  expect_equal(coef(update(fit, . ~ . + size)), coef(fit))
  weighted <- entropy(death ~ nodes | age, cohort, exposure = dtime)
  cohort$w <- weights(weighted)
  expect_equal(unname(coef(weighted)), unname(coef(update(theirs, weights = w))), tolerance = 1e-6)
})

test_that("risks and rates reach broom and marginaleffects", {
  skip_if_not_installed("marginaleffects")
  cohort$stored <- survival::Surv(cohort$dtime, cohort$death)
  for (fit in list(risk(), risk(stored ~ s(nodes) | age, cohort), entropy(death ~ s(nodes) | age, cohort, exposure = dtime))) {
    theirs <- marginaleffects::predictions(fit, newdata = data.frame(nodes = c(0, 3)))
    expect_same(theirs, get_prediction(fit, c(0, 3)), c("estimate", "std.error"))
    expect_gt(marginaleffects::avg_comparisons(fit, variables = list(nodes = c(0, 3)))$conf.low, 0)
    expect_equal(nrow(augment(fit)), glance(fit)$nobs)
    expect_equal(tidy(fit)$estimate, unname(coef(fit)))
  }
})

test_that("what cannot be fitted is named", {
  expect_refused(risk(Surv(rtime / 2, dtime, death) ~ nodes | age), "delayed entry")
  expect_refused(risk(Surv(dtime, death, type = "left") ~ nodes | age), "left censoring")
  expect_refused(risk(Surv(first, status) ~ nodes | age), "cause")
  expect_refused(risk(event = recur), "event")
  expect_refused(entropy(Surv(dtime, death) ~ nodes | age, cohort), "horizon")
  expect_refused(entropy(death ~ nodes | age + offset(dtime), cohort), "offset(log(t))")
})

test_that("Surv()'s type changes nothing, and drops no row", {
  pbc <- survival::pbc
  death <- function(formula, cause = 2) dose_response(formula, pbc, method = "entropy", horizon = 2000, cause = cause)
  expected <- death(Surv(time, status) ~ log(bili) | age)
  expect_equal(nobs(expected), 418)
  same <- c(
    Surv(time, status, type = "right") ~ log(bili) | age, Surv(time, status, type = "mstate") ~ log(bili) | age,
    Surv(time, factor(status)) ~ log(bili) | age, Surv(time + 5, status, origin = 5) ~ log(bili) | age,
    Surv(0 * time, time, status) ~ log(bili) | age
  )
  for (formula in same) expect_equal(coef(death(formula)), coef(expected))
})

test_that("the codes 1 and 2 are survfit()'s, as numbers or as a factor", {
  lung <- survival::lung
  theirs <- 1 - summary(survival::survfit(survival::Surv(time, status) ~ sex, lung), times = 365)$surv
  for (formula in c(Surv(time, status) ~ sex | age, Surv(time, factor(status)) ~ sex | age)) {
    for (cause in list(NULL, 2)) {
      fit <- dose_response(formula, lung, method = "none", horizon = 365, cause = cause)
      expect_equal(predict(fit, 1:2), theirs, tolerance = 0.03)
    }
  }
  lung$state <- factor(lung$status, 2:1, c("dead", "censored"))
  expect_refused(dose_response(Surv(time, state) ~ sex | age, lung, horizon = 365), "relevel()")
  fit <- dose_response(Surv(time, relevel(state, "censored")) ~ sex | age, lung, method = "none", horizon = 365)
  expect_equal(predict(fit, 1:2), theirs, tolerance = 0.03)
})

test_that("start and stop work when all start at zero, and otherwise the advice gives glm()'s rate", {
  cohort$zero <- 0
  cohort$stored <- survival::Surv(cohort$zero, cohort$dtime, cohort$death)
  expect_equal(coef(risk(Surv(zero, dtime, death) ~ s(nodes) | age + size, cohort)), coef(risk()))
  expect_equal(coef(risk(stored ~ s(nodes) | age + size, cohort)), coef(risk()))
  cohort$id <- seq_len(nrow(cohort))
  split <- survival::survSplit(cohort[c("id", "dtime", "death", "nodes", "age")], cut = c(1000, 2000), end = "dtime", event = "death")
  for (words in c("Surv(tstart, dtime, death)", "exposure", "cluster")) {
    expect_refused(risk(Surv(tstart, dtime, death) ~ nodes | age, split), words)
  }
  rate <- dose_response(death ~ nodes | age, split, method = "none", exposure = dtime - tstart, cluster = id)
  expect_equal(coef(rate), coef(glm(death ~ nodes + offset(log(dtime)), poisson, cohort)), tolerance = 1e-6)
})
