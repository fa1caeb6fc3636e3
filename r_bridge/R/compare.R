#' The best dose
#'
#' The dose at which the curve is highest or lowest, and the doses that cannot be ruled out as the best.
#'
#' @inheritParams get_prediction
#' @param goal `"max"` or `"min"`.
#' @param limits The lowest and the highest dose to choose among. By default, the observed range.
#' @return A data frame with `dose`, and `lower` and `upper`, the ends of the doses that cannot be ruled out.
#'   Subgroups have a row each. After `s(log(a))`, the values of `a` follow.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' best_dose(fit, limits = c(3, 7))
#' @export
best_dose <- function(fit, goal = "max", limits = NULL, level = 0.95) {
  table <- stack_subgroups(fit, function(curve) {
    as.data.frame(ask(curve, "best_dose", goal = goal, limits = as_doses(limits), alpha = alpha_of(level)))
  })
  with_raw_dose(table, fit, c("dose", "lower", "upper"), c("", ".at.lower", ".at.upper"))
}

#' One curve of a family against another
#'
#' @inheritParams get_prediction
#' @param fit A result of [dose_response()] with `by`, `modifier` or several horizons, or of [pool()] on such results.
#' @param first,second Two subgroups, horizons or values of the modifier. The result is the first less the second, or over it.
#' @param limits As in [plot.e2b_curve()].
#' @param ... For `plot_difference()`, as in [plot.e2b_curve()]. For another package's object, the arguments
#'   of its `difference()`; see [e2bstat-masking].
#' @return `difference()` gives a data frame as [contrast()] does, and `plot_difference()` a ggplot.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(600, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy", by = female)
#' difference(fit, c(4, 6), first = 1, second = 0)
#' plot_difference(fit, 1, 0)
#' @export
difference <- function(fit, ...) {
  UseMethod("difference")
}

#' @rdname difference
#' @export
difference.e2b <- function(fit, doses, first, second, scale = "difference", level = 0.95, simultaneous = FALSE,
                           extrapolate = FALSE, ...) {
  refuse_dots(...)
  table <- as_estimates(ask(
    fit, "difference",
    pair = positions_of(fit, first, second), doses = as_doses(doses), scale = scale, alpha = alpha_of(level),
    simultaneous = flag(simultaneous), extrapolate = flag(extrapolate)
  ))
  with_raw_dose(table, fit)
}

#' @rdname difference
#' @export
plot_difference <- function(fit, first, second, scale = "difference", limits = NULL, level = 0.95,
                            simultaneous = FALSE, ...) {
  finish(draw_curves(ask(
    fit, "difference_figure",
    pair = positions_of(fit, first, second), scale = scale, limits = as_doses(limits), alpha = alpha_of(level),
    simultaneous = flag(simultaneous)
  )), ...)
}

positions_of <- function(fit, first, second) {
  require_family(fit)
  c(position_of(fit, first, "first"), position_of(fit, second, "second"))
}
