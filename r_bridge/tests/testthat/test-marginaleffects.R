library(marginaleffects)

# A skewed dose and a bent curve, so that it matters which doses a slope is averaged over.
bent <- transform(d, dose = exp(dose / 2), few = clinic %% 8)
bent$outcome <- bent$outcome - sqrt(bent$dose) * (1 + bent$female)
formula <- outcome ~ poly(dose, 3) | age
single <- entropy(formula, bent, sample_weights = survey_weight, cluster = few)
by_sex <- entropy(formula, bent, by = female)
pooled <- entropy(outcome ~ s(dose) | age, imputations)

mean_slope <- function(fit, doses, weights = rep(1, length(doses))) {
  weighted.mean(derivative(fit, doses, extrapolate = TRUE)$estimate, weights)
}

test_that("estimates and intervals are the package's own, for each kind of result", {
  for (fit in list(entropy(), single, pooled, reloaded(single))) {
    grid <- datagrid(model = fit, dose = c(4, 6))
    expect_same(predictions(fit, newdata = grid), get_prediction(fit, c(4, 6)))
    expect_same(slopes(fit, newdata = grid), derivative(fit, c(4, 6)))
    expect_same(avg_comparisons(fit, variables = list(dose = c(4, 6))), contrast(fit, 6, 4))
  }
  line <- entropy(outcome ~ dose | age, bent, cluster = few)
  expect_same(hypotheses(line), tidy(line, conf.int = TRUE))
  expect_equal(avg_slopes(line, df = 3)$df, 3)
  expect_message(avg_comparisons(line), "extrapolated")
})

test_that("its plots, and its own pooling of mice's fits, give our numbers", {
  drawn <- plot_predictions(by_sex, condition = list(dose = c(8, 12), "female"), draw = FALSE)
  expect_same(drawn[order(drawn$female, drawn$dose), ], get_prediction(by_sex, c(8, 12)))
  fits <- with(imputations, dose_response(outcome ~ s(dose) | age, method = "entropy", cluster = seq_along(age)))
  theirs <- avg_comparisons(fits, variables = list(dose = c(4, 6)))
  expect_same(theirs, contrast(pool(fits), 6, 4), c("estimate", "std.error"))
})

test_that("a binary outcome works on each scale, and an unknown scale is refused", {
  fit <- entropy(event ~ dose | age, family = binomial)
  grid <- data.frame(dose = c(4, 6))
  ours <- get_prediction(fit, grid$dose)
  expect_same(predictions(fit, newdata = grid, conf_level = 0.9), get_prediction(fit, grid$dose, level = 0.9))
  expect_same(predictions(fit, newdata = grid, type = "invlink(link)"), ours, c("estimate", "conf.low", "conf.high"))
  expect_equal(predictions(fit, newdata = grid, type = "link")$estimate, qlogis(ours$estimate))
  expect_refused(predictions(fit, type = "lnk"), "Did you mean 'link'")
})

test_that("slopes are averaged over the doses as they lie", {
  expect_equal(avg_slopes(single)$estimate, mean_slope(single, bent$dose), tolerance = 1e-4)
  expect_equal(avg_slopes(reloaded(single))$estimate, mean_slope(single, bent$dose), tolerance = 0.02)
  shifted <- transform(bent, dose = replace(dose, 1:100, 10))
  both <- pool(list(entropy(formula, bent), entropy(formula, shifted)))
  expected <- mean_slope(both, c(bent$dose, shifted$dose))
  expect_equal(suppressMessages(avg_slopes(both))$estimate, expected, tolerance = 1e-4)
  expect_equal(suppressMessages(avg_slopes(reloaded(both)))$estimate, expected, tolerance = 0.03)
})

test_that("wts = TRUE averages over the population that the sample weights stand for", {
  expected <- mean_slope(single, bent$dose, bent$survey_weight)
  expect_equal(avg_slopes(single, wts = TRUE)$estimate, expected, tolerance = 1e-4)
  expect_equal(avg_slopes(single, wts = TRUE, newdata = bent)$estimate, expected, tolerance = 1e-4)
  expect_equal(avg_slopes(pooled, wts = TRUE)$estimate, avg_slopes(pooled)$estimate)
  expect_refused(avg_slopes(reloaded(single), wts = TRUE), "needs the rows")
})

test_that("subgroups that share clusters keep their own intervals, and are not taken as independent", {
  fit <- entropy(by = female, cluster = clinic)
  expect_same(avg_comparisons(fit, variables = list(dose = c(4, 6)), by = "female"), contrast(fit, 6, 4))
  between <- predictions(fit, newdata = data.frame(dose = 5, female = 0:1), hypothesis = ~pairwise)
  expect_same(between, difference(fit, 5, 1, 0), c("estimate", "std.error"))
  fit <- pool(list(fit, entropy(by = female, cluster = clinic, subset = 1:380)))
  expect_refused(avg_slopes(fit, by = "female", hypothesis = ~pairwise), "share clusters")
})

test_that("by gives each subgroup's own slope, and is refused for a variable that the fit averages over", {
  expected <- unname(mapply(mean_slope, by_sex$subgroups, split(bent$dose, bent$female)))
  expect_equal(avg_slopes(by_sex, newdata = bent, by = "female")$estimate, expected, tolerance = 1e-4)
  expect_equal(avg_slopes(reloaded(by_sex), by = "female")$estimate, expected, tolerance = 0.03)
  for (fit in list(entropy(outcome ~ s(dose) | age, imputations, by = female), entropy(by = d$female))) {
    expect_same(avg_comparisons(fit, variables = list(dose = c(4, 6)), by = "female"), contrast(fit, 6, 4))
  }
  older <- entropy(by = age > 50)
  expect_equal(predictions(older, newdata = data.frame(dose = 5, age = c(40, 60)))$estimate, c(predict(older, 5)))
  expect_refused(avg_slopes(single, newdata = bent, by = "female"), "fit with by = female")
  expect_refused(avg_slopes(by_sex, newdata = bent, variables = "age"), "averages over 'age'")
  expect_error(predictions(by_sex, newdata = data.frame(dose = 5, female = 2)), "The choices are '0', '1'")
})

test_that("rows that set or pick a confounder are refused, and by gives what they were after", {
  fit <- entropy(outcome ~ dose | age + female, bent)
  for (rows in list(subset(bent, female == 1), transform(bent, female = 1), data.frame(dose = 5, female = 0:1))) {
    expect_refused(avg_slopes(fit, newdata = rows[c("dose", "female")]), "fit with by = female")
    expect_refused(predictions(fit, newdata = rows), "newdata")
  }
  expect_refused(avg_comparisons(fit, newdata = subset(bent, age > 50)), "by = age")
  expect_refused(predictions(fit, newdata = datagrid(model = fit, newdata = bent, female = 0:1)), "newdata")
  expect_error(suppressWarnings(avg_slopes(fit, newdata = subset(female == 1))), "female")
  expect_error(suppressWarnings(predictions(fit, newdata = datagrid(female = 0:1))), "female")
  expect_equal(avg_slopes(fit, newdata = bent)$estimate, coef(fit)[["dose"]], tolerance = 1e-4)
  expect_equal(predictions(fit, newdata = head(bent)["dose"])$estimate, predict(fit, head(bent)))
  each <- update(fit, . ~ . - female, data = bent, by = female)
  women <- avg_slopes(each, newdata = subset(bent, female == 1))
  expect_equal(women$estimate, coef(each$subgroups[["1"]])[["dose"]], tolerance = 1e-4)
})

test_that("its bootstraps are refused, since they would resample rows without their confounders", {
  fit <- dose_response(outcome ~ dose | age, d, method = "entropy")
  for (method in c("boot", "rsample", "fwb")) expect_refused(avg_slopes(fit, vcov = method), 'cov_type = "bootstrap"')
  expect_error(inferences(avg_slopes(fit), method = "boot", R = 5), 'cov_type = "bootstrap"', fixed = TRUE)
  resampled <- update(fit, cov_type = "bootstrap", cov_kwds = list(replicates = 30), seed = 0)
  expect_equal(avg_slopes(resampled)$std.error, tidy(resampled)$std.error[2], tolerance = 1e-3)
  set.seed(1)
  simulated <- inferences(avg_slopes(fit), method = "simulation", R = 200)
  expect_equal(simulated$conf.high - simulated$conf.low, diff(confint(fit)["dose", ]), tolerance = 0.25, ignore_attr = TRUE)
})

test_that("our intervals do not depend on how deep its stack is, and a call that cannot be followed stops", {
  fit <- entropy(event ~ dose | age, family = binomial, cluster = clinic %% 8)
  grid <- data.frame(dose = range(d$dose))
  expect_refused(marginaleffects:::sanitize_model_specific(fit), "Use get_prediction()")
  sanitize <- marginaleffects:::sanitize_model
  local_mocked_bindings(sanitize_model = function(...) (function(...) sanitize(...))(...), .package = "marginaleffects")
  expect_same(predictions(fit, newdata = grid), get_prediction(fit, grid$dose))
  expect_same(slopes(fit, newdata = grid), derivative(fit, grid$dose))
})
