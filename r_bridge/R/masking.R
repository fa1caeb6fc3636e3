#' Names that other packages have too
#'
#' mice has a `pool()`, emmeans a `contrast()`, caret and yardstick a `sensitivity()`, report a `report()`,
#' data.table a `shift()`, testthat a `compare()`, and mlr3 a `benchmark()`.
#' Where e2bstat's function masks one of these, it passes on every object that is not its own.
#'
#' @name e2bstat-masking
NULL

pass_on <- function(.name, .object, ..., .require = require_curve) {
  places <- setdiff(utils::find(.name, mode = "function"), c(".GlobalEnv", "package:e2bstat"))
  if (length(places) == 0) .require(.object)
  masked <- get(.name, places[1], mode = "function")
  if (missing(.object)) masked(...) else masked(.object, ...)
}

#' @export
contrast.default <- function(fit, ...) {
  pass_on("contrast", fit, ...)
}

#' @export
report.default <- function(fit, ...) {
  pass_on("report", fit, ...)
}

#' @export
sensitivity.default <- function(fit, ...) {
  pass_on("sensitivity", fit, ...)
}

#' @export
difference.default <- function(fit, ...) {
  pass_on("difference", fit, ...)
}
