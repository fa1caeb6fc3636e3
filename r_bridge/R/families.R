# Subgroups, horizons and the values of a modifier are all families of curves, and have the class e2b_subgroups.
# The last two have a class of their own before it, since their curves share all the rows.

#' One curve of a family, and figures across a family
#'
#' `curve_at()` gives the curve of one subgroup, one horizon, or any value of a modifier in its range.
#' `plot_contrast()` draws one contrast across the family. `plot_over_time()` draws the adjusted cumulative
#' incidence, or the mean time, with straight lines between the horizons.
#'
#' @inheritParams get_prediction
#' @param fit A result of [dose_response()] with `by`, `modifier` or several horizons, or of [pool()] on such results.
#' @param label A subgroup, a horizon, or a value of the modifier.
#' @param dose,reference The contrast. By default, the upper quartile of the dose against the lower.
#' @param doses The doses to draw. By default, those two quartiles.
#' @param ... As in [plot.e2b_curve()].
#' @return `curve_at()` gives an `e2b_curve`, and the others a ggplot.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fits <- dose_response(outcome ~ s(dose) | income + region, d, modifier = age, seed = 0)
#' contrast(curve_at(fits, 55), 6, reference = 4)
#' plot_contrast(fits, 6, reference = 4)
#'
#' risks <- dose_response(age ~ dose | income, d, event = event, horizon = c(40, 50, 60),
#'   method = "entropy")
#' plot_over_time(risks, c(4, 6))
#' @export
curve_at <- function(fit, label) {
  require_family(fit)
  place <- position_of(fit, label, "label")
  if (!inherits(fit, "e2b_modifier")) {
    return(fit$subgroups[[place + 1]])
  }
  curve <- new_result(ask(fit, "curve_at", value = place))
  curve$state$has_rows <- fit$state$has_rows
  if (!is.null(fit[["parts"]])) {
    return(with_parts(curve, lapply(fit$parts, curve_at, place)))
  }
  if (is.null(fit[["request"]])) curve else with_rows(curve, fit$request, fit$call, sprintf("%.17g", place))
}

#' @rdname curve_at
#' @export
plot_contrast <- function(fit, dose = NULL, reference = NULL, scale = "difference", level = 0.95, ...) {
  require_family(fit)
  finish(draw_curves(ask(
    fit, "contrast_figure",
    dose = as_doses(dose), reference = as_doses(reference), scale = scale, alpha = alpha_of(level)
  )), ...)
}

#' @rdname curve_at
#' @export
plot_over_time <- function(fit, doses = NULL, level = 0.95, ...) {
  require_class(fit, "e2b_horizons", "a fit with several horizons")
  finish(draw_curves(ask(fit, "over_time_figure", doses = as_doses(doses), alpha = alpha_of(level))), ...)
}

require_family <- function(fit) {
  require_class(fit, "e2b_subgroups", "a fit with by, a modifier or several horizons")
}

shares_rows <- function(fit) {
  inherits(fit, c("e2b_modifier", "e2b_horizons"))
}

# For the methods that evaluate each row on its own subgroup's curve.
refuse_shared_rows <- function(fit) {
  if (shares_rows(fit)) {
    refuse("This needs one curve for each row, but the fit has one for each ", trimws(fit$by), ". Take one with curve_at().")
  }
}

# A curve's zero-based position, since R knows its label as text and Python may not. For a modifier, its value.
position_of <- function(fit, label, argument) {
  known <- names(fit$subgroups)
  if (shares_rows(fit)) {
    value <- if (is.numeric(label) || is.character(label)) suppressWarnings(as.double(label))
    if (length(value) != 1 || is.na(value)) refuse(argument, " must be one number, a value of ", trimws(fit$by), ".")
    if (inherits(fit, "e2b_modifier")) {
      return(value)
    }
    label <- c(known[abs(as.double(known) - value) <= 1e-12 * value], label)[1]
  }
  match(one_of(as.character(label), known, argument), known) - 1L
}

#' @rdname predict.e2b_curve
#' @export
predict.e2b_modifier <- function(object, newdata = NULL, ...) {
  values <- if (is.list(newdata)) newdata[[trimws(object$by)]]
  if (is.null(values)) {
    return(NextMethod())
  }
  if (!is.numeric(values)) refuse(quoted(trimws(object$by)), " in newdata must be numbers.")
  # A curve for each value, which needs no more than its Python object.
  distinct <- unique(values[!is.na(values)])
  labels <- as.character(match(values, distinct))
  object$subgroups <- stats::setNames(lapply(distinct, function(value) {
    curve <- ask(object, "bare_curve_at", value = value)
    state <- list2env(list(handle = curve$handle, has_rows = TRUE))
    structure(list(state = state, coefficients = curve$coefficients), class = c("e2b_curve", "e2b"))
  }), seq_along(distinct))
  class(object) <- c("e2b_subgroups", "e2b")
  newdata[[trimws(object$by)]] <- labels
  predict.e2b_curve(object, newdata, ...)
}

#' @rdname predict.e2b_curve
#' @export
predict.e2b_horizons <- function(object, newdata = NULL, ...) {
  if (is.list(newdata) && !is.null(horizons <- newdata[["horizon"]])) {
    places <- vapply(horizons, function(each) if (is.na(each)) NA_integer_ else position_of(object, each, "horizon"), 0L)
    newdata$horizon <- names(object$subgroups)[places + 1]
  }
  class(object) <- c("e2b_subgroups", "e2b")
  predict.e2b_curve(object, newdata, ...)
}
