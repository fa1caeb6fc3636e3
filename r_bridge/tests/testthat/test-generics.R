# Each argument in the help of another package's generic is honoured or refused.

ours <- dose_response(event ~ dose | age, d, method = "none", family = binomial, cov_type = "HC0")
theirs <- glm(event ~ dose, binomial, d, control = glm.control(1e-12))
by_sex <- entropy(by = female)
new <- data.frame(dose = c(4, 6, 5), female = c(1, 0, 1), outcome = 1:3)

test_that("arguments that are honoured give what they give for glm()", {
  sandwich <- vcov(ours)
  calls <- alist(
    coef(fit, complete = FALSE), nobs(fit, use.fallback = TRUE), fitted(fit), residuals(fit, type = "response"),
    weights(fit, type = "prior"), predict(fit, new, type = "link"), predict(fit, newdata = new, type = "response"),
    length(confint(fit, "dose")), dimnames(confint(fit, 2:1, level = 0.9)), dim(vcov(fit, complete = FALSE)),
    broom::tidy(fit, exponentiate = TRUE)$estimate,
    broom::augment(fit, newdata = new, type.predict = "link")$.fitted,
    broom::augment(fit, data = d, type.predict = "response")[c("age", ".fitted")],
    insight::get_df(fit, type = "normal"), insight::get_df(fit, type = "model"), insight::get_weights(fit, null_as_ones = TRUE),
    insight::get_data(fit, source = "frame")$dose, insight::link_inverse(fit)(1), insight::get_family(fit)$link,
    parameters::model_parameters(fit, keep = "dose", ci_method = "wald")$Coefficient,
    parameters::model_parameters(fit, drop = "dose", ci_method = "wald")$Parameter,
    parameters::model_parameters(fit, exponentiate = "nongaussian", ci_method = "wald")$Coefficient,
    marginaleffects::get_predict(fit, new, type = "link")$estimate, marginaleffects::get_vcov(fit, vcov = sandwich),
    marginaleffects::get_coef(marginaleffects::set_coef(fit, c(`(Intercept)` = 1, dose = 2)))
  )
  for (call in calls) {
    answer <- function(fit) unname(unlist(suppressMessages(eval(call, list(fit = fit, sandwich = sandwich)))))
    expect_equal(answer(ours), answer(theirs), tolerance = 1e-6, ignore_attr = TRUE, label = deparse1(call))
  }
})

test_that("the others are refused by name", {
  refused <- list(
    list(coef, list(agg = "att")),
    list(vcov, list(cluster = ~clinic, vcov = "hetero", type = "HC3")),
    list(confint, list(parm = "age", vcov = "HC3", method = "boot", test = "LRT")),
    list(fitted, list(type = "terms", na.rm = FALSE)),
    list(residuals, list(type = "deviance")),
    list(weights, list(type = "working")),
    list(predict, list(type = "terms", interval = "prediction", terms = "dose", scale = 2, df = 3, weights = 1, dispersion = 2)),
    list(summary, list(correlation = TRUE, dispersion = 2, cluster = ~clinic, vcov = "HC3")),
    list(plot, list(col = "red", log = "x")),
    list(ggplot2::autoplot, list(colour = "red")),
    list(tidy, list(vcov = diag(2), effects = "ran_pars", conf.method = "profile")),
    list(augment, list(type.residuals = "pearson", type.predict = "terms", interval = "prediction", data = new)),
    list(insight::get_data, list(effects = "random", component = "zero_inflated", source = "file")),
    list(insight::get_df, list(type = "satterthwaite")),
    list(performance::model_performance, list(metrics = "AIC")),
    list(marginaleffects::get_vcov, list(vcov = "HC3")),
    list(marginaleffects::set_coef, list(coefs = 1)),
    list(parameters::model_parameters, list(
      vcov = "HC3", vcov_args = list(type = "HC1"), bootstrap = TRUE, iterations = 10, standardize = "refit",
      ci_method = "profile", p_adjust = "tukey", include_info = TRUE, effects = "random", component = "dispersion"
    ))
  )
  for (case in refused) {
    for (name in names(case[[2]])) expect_refused(do.call(case[[1]], c(list(ours), case[[2]][name])), name)
  }
})

test_that("the advice of those refusals runs", {
  expect_false(isTRUE(all.equal(vcov(update(ours, cov_type = NULL, cluster = clinic)), vcov(ours))))
  standard <- dose_response(scale(outcome) ~ scale(dose) | age, d, method = "none")
  expect_equal(coef(standard)[[2]], cor(d$outcome, d$dose))
})

test_that("model_parameters() follows that package's conventions", {
  for (options in list(list(exponentiate = TRUE), list(p_adjust = "bonferroni"), list(ci = 0.8))) {
    found <- do.call(parameters::model_parameters, c(list(ours), options))
    expected <- do.call(parameters::model_parameters, c(list(theirs, vcov = vcov(ours), ci_method = "wald"), options))
    for (column in c("Coefficient", "SE", "CI_low", "CI_high")) expect_equal(found[[column]], expected[[column]], tolerance = 0.01)
    expect_equal(found$p, p.adjust(tidy(ours)$p.value, c(options$p_adjust, "none")[1]))
    expect_output(print(found), "dose")
  }
  columns <- c("SE", "p", "CI_low", "CI_high")
  given <- lapply(list(ours, theirs), parameters::model_parameters, vcov = 4 * vcov(ours), ci_method = "wald")
  expect_equal(as.list(given[[1]])[columns], as.list(given[[2]])[columns], tolerance = 1e-4)
  expect_refused(parameters::model_parameters(ours, vcov = diag(3)), "vcov must have")
})

test_that("augment() and predict() give the rows that were asked for", {
  expected <- mapply(function(dose, group) predict(by_sex$subgroups[[paste(group)]], dose), new$dose, new$female)
  expect_equal(predict(by_sex, new), expected)
  expect_equal(dim(predict(by_sex, new["dose"])), c(3, 2))
  rows <- augment(by_sex, newdata = new, se_fit = TRUE, interval = "confidence", conf.level = 0.9)
  expect_equal(rows[c(names(new), ".fitted", ".resid")], cbind(new, .fitted = expected, .resid = new$outcome - expected))
  last <- get_prediction(by_sex$subgroups[["1"]], 5, level = 0.9)
  expect_equal(unlist(rows[3, c(".se.fit", ".lower", ".upper")]), unlist(last[3:5]), ignore_attr = TRUE)
  expect_refused(augment(by_sex, newdata = new["dose"]), "female")
  adults <- dose_response(outcome ~ dose | age, d, method = "none", subset = age > 40)
  expect_equal(augment(adults, data = d)$income, d$income[d$age > 40])
})

test_that("tables show the raw dose beside a transformed one", {
  fit <- entropy(outcome ~ s(log(income)) | age)
  raw <- unname(quantile(d$income, c(0.3, 0.7)))
  tables <- list(get_prediction, derivative, variance_parts, ess_near, function(fit, doses) contrast(fit, doses, doses[1]))
  for (table in tables) expect_equal(table(fit, log(raw))$income, raw)
  expect_equal(get_prediction(fit, log(raw))$estimate, predict(fit, data.frame(income = raw)))
  expect_equal(with(best_dose(fit), log(income) - dose), 0)
  expect_equal(shift(fit, at_most = log(raw))$income, raw)
  expect_match(format(summary(fit, doses = log(40))), "income.*\n.* 40")
  expect_equal(get_prediction(entropy(outcome ~ scale(income) | age), 0)$income, mean(d$income))
  expect_named(get_prediction(entropy(outcome ~ I(dose * income) | age), 200)[1:2], c("I(dose * income)", "estimate"))
})
