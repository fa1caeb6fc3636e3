#' Write up a fit
#'
#' `report()` writes one self-contained HTML page with the curve, the balance, the weights, the sensitivity
#' analysis and a methods paragraph. `methods_paragraph()` gives that paragraph, which cites the methods
#' that the fit used.
#'
#' @inheritParams get_prediction
#' @param path The file to write. It is replaced whole or not at all.
#' @param sensitivity Whether to include the refits, one for each confounder, and [compare()] and [robustness()].
#' @param references Whether the full references follow the paragraph, each after a blank line.
#' @param ... For another package's object, the arguments of its `report()`; see [e2bstat-masking].
#' @return `report()` returns `path` invisibly, and `methods_paragraph()` a string for each curve.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' report(fit, tempfile(fileext = ".html"))
#' cat(methods_paragraph(fit, references = TRUE))
#' @export
report <- function(fit, ...) {
  UseMethod("report")
}

#' @rdname report
#' @export
report.e2b <- function(fit, path, sensitivity = TRUE, ...) {
  refuse_dots(...)
  require_curve(fit)
  python("report", results = handle(fit, flag(sensitivity)), path = as_path(path), sensitivity = sensitivity)
  invisible(path)
}

#' @rdname report
#' @export
methods_paragraph <- function(fit, references = FALSE) {
  flag(references)
  unlist(each_curve(fit, function(curve) ask(curve, "methods", references = references)))
}

#' Exchange results with Python
#'
#' These write and read the files of Python's `save` and `e2bstat.load`. Such a file holds no outcomes or
#' confounders. Within R, [saveRDS()] works too, and keeps the model's rows, as it does for [lm()].
#'
#' @param fit Any result.
#' @param path The file.
#' @param rows Whether to keep each row's weight. By default a curve leaves them out, and a balance keeps them.
#' @return `save_result()` returns `path` invisibly, and `load_result()` the result.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ dose | age + region, d, method = "entropy")
#' path <- save_result(fit, tempfile(fileext = ".e2b"))
#' predict(load_result(path), 5)
#' @export
save_result <- function(fit, path, rows = NULL) {
  ask(fit, "save", path = as_path(path), rows = if (!is.null(rows)) flag(rows))
  invisible(path)
}

#' @rdname save_result
#' @export
load_result <- function(path) {
  new_result(python("load", path = as_path(path)))
}

as_path <- function(path) {
  if (!is.character(path) || length(path) != 1 || is.na(path)) refuse("path must be one file name.")
  path.expand(path)
}
