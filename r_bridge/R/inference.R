#' Tests of a curve's shape
#'
#' `test_flat()` tests that the dose has no effect, and `test_linear()` that the curve is straight: on the
#' scale of a named `family`'s link, and otherwise on the outcome's own.
#' Between subgroups or horizons, or along a modifier, `test_equal()` tests that all have the same curve, and `test_parallel()`
#' that their curves differ by a constant.
#'
#' @inheritParams get_prediction
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`, on which contrasts are to be the same. `"ratio"` asks whether
#'   the curves are proportional. By default, that of a named `family`'s link, and otherwise the difference.
#' @return An `htest`. For subgroups, `test_flat()` and `test_linear()` give a list of them.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(600, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' test_flat(fit)
#' test_linear(fit)
#' by_sex <- update(fit, by = female)
#' test_equal(by_sex)
#' test_parallel(by_sex)
#' @export
test_flat <- function(fit) {
  each_curve(fit, function(curve) wald_test(curve, "test_flat", "a flat curve"))
}

#' @rdname test_flat
#' @export
test_linear <- function(fit) {
  each_curve(fit, function(curve) wald_test(curve, "test_linear", "a straight curve"))
}

#' @rdname test_flat
#' @export
test_equal <- function(fit) {
  require_family(fit)
  wald_test(fit, "test_equal", "equal curves")
}

#' @rdname test_flat
#' @export
test_parallel <- function(fit, scale = NULL) {
  require_family(fit)
  hypothesis <- paste(c("parallel curves", if (!is.null(scale)) c("on the", sub("_", " ", scale), "scale")), collapse = " ")
  wald_test(fit, "test_parallel", hypothesis, scale = scale)
}

wald_test <- function(fit, name, hypothesis, ...) {
  test <- ask(fit, name, ...)
  uses_f <- is.finite(test$df_denom)
  structure(class = "htest", list(
    statistic = stats::setNames(test$statistic, if (uses_f) "F" else "X-squared"),
    parameter = if (uses_f) c("num df" = test$df_num, "denom df" = test$df_denom) else c(df = test$df_num),
    p.value = test$pvalue,
    method = paste("Wald test of", hypothesis),
    data.name = paste(fit$outcome_name, "on", fit$dose_name)
  ))
}

#' Sensitivity to measured and unmeasured confounders
#'
#' `sensitivity()` refits the curve without each confounder, and adds the E-value of one contrast.
#' `e_value()` gives that alone: the least risk ratio that an unmeasured confounder must have with both the
#' dose and the outcome to explain the contrast away.
#'
#' A result that came from a file or from Python has no outcomes to refit. It can give `sensitivity()` only
#' if that was called before it was saved or converted.
#'
#' @inheritParams get_prediction
#' @param dose,reference The contrast. By default, the upper quartile of the dose against the lower.
#' @param x A result of `sensitivity()`.
#' @param ... For `plot()`, as in [plot.e2b_curve()]. For another package's object, see [e2bstat-masking].
#' @return `sensitivity()` gives an `e2b_sensitivity` with `table`, `e_value` and `curves`, or a list of
#'   them for subgroups. `e_value()` gives a data frame, whose `estimate` is the E-value and whose `limit`
#'   is that of the interval.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' moved <- sensitivity(fit, dose = 6, reference = 4)
#' moved
#' plot(moved)
#' e_value(fit, 6, 4)
#' @export
sensitivity <- function(fit, ...) {
  UseMethod("sensitivity")
}

#' @rdname sensitivity
#' @export
sensitivity.e2b <- function(fit, dose = NULL, reference = NULL, ...) {
  refuse_dots(...)
  each_curve(fit, function(curve) {
    reply <- python(
      "sensitivity",
      results = handle(curve, with_rows = TRUE), dose = as_doses(dose), reference = as_doses(reference)
    )
    structure(class = "e2b_sensitivity", list(
      table = as_frame(reply$table), e_value = as.data.frame(reply$e_value), curves = as_frame(reply$curves),
      summary = new_summary(reply$summary), figure = reply$figure
    ))
  })
}

#' @rdname sensitivity
#' @export
e_value <- function(fit, dose = NULL, reference = NULL) {
  stack_subgroups(fit, function(curve) {
    as.data.frame(ask(curve, "e_value", dose = as_doses(dose), reference = as_doses(reference)))
  })
}

#' @rdname sensitivity
#' @export
print.e2b_sensitivity <- function(x, ...) {
  print(x$summary, ...)
  invisible(x)
}
