#' What moving each row's own dose would do
#'
#' `shift()` gives the change in the mean outcome, had each row's own dose been moved. `average_slope()` is the
#' limit of a small move: the mean over the rows of each row's slope at its own dose. Both come from the default spline
#' and its outcome model, which are fitted first if the fit has another `method` or curve.
#'
#' Both need the rows, so a result that came from [load_result()] or from Python is refused.
#'
#' @inheritParams get_prediction
#' @param by,times,at_most,at_least Pass one, with one value or several: what to add to each dose, what to
#'   multiply it by, a cap, or a floor. Doses are as the formula has them, so after `s(log(price))` a rise of 10%
#'   is `by = log(1.1)`.
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`: how the mean after the move is compared with the mean
#'   as it is.
#' @param simultaneous Whether the intervals hold for all these values at once.
#' @param extrapolate Whether to allow a move that takes over 5% of the rows to doses that rows of their kind never get.
#' @param ... For another package's object, the arguments of its `shift()`; see [e2bstat-masking].
#' @return A data frame as [contrast()] gives. That of `shift()` has a row for each value, and also `clipped`: the
#'   share of rows whose dose stopped at an edge of the observed range.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' shift(fit, by = c(-0.5, 0.5))
#' shift(fit, at_most = 6, scale = "ratio")
#' average_slope(fit)
#' @export
shift <- function(fit, ...) {
  UseMethod("shift")
}

#' @rdname shift
#' @export
shift.e2b <- function(fit, ..., by = NULL, times = NULL, at_most = NULL, at_least = NULL, scale = "difference",
                      level = 0.95, simultaneous = FALSE, extrapolate = FALSE) {
  refuse_dots(...)
  require_curve(fit)
  options <- c(
    lapply(list(by = by, times = times, at_most = at_most, at_least = at_least), as_doses),
    list(scale = scale, alpha = alpha_of(level), simultaneous = flag(simultaneous)),
    if (flag(extrapolate)) list(extrapolate = TRUE)
  )
  table <- as_estimates(do.call(ask, c(list(fit, "estimates", kind = "shift", .with_rows = TRUE), options)))
  with_raw_dose(table, fit, if (is.null(at_most)) "at_least" else "at_most")
}

#' @export
shift.default <- function(fit, ...) {
  pass_on("shift", fit, ...)
}

#' @rdname shift
#' @export
average_slope <- function(fit, level = 0.95) {
  require_curve(fit)
  as_estimates(ask(
    fit, "estimates",
    kind = "average_slope", alpha = alpha_of(level), simultaneous = FALSE, .with_rows = TRUE
  ))
}
