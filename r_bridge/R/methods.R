#' Methods for results
#'
#' The parameters of a curve are on the link's scale; with a bare dose they are the intercept and the slope.
#' Those of a balance are the multipliers of its standardised constraints, and their covariance is
#' Theorem 2 of Bahadori, Tchetgen Tchetgen and Heckerman (2022), with the centring allowed for.
#'
#' @param object,x A result of [balance()], [dose_response()] or [pool()].
#' @param parm The parameters to keep, by name or position.
#' @param level The confidence level.
#' @param formula. Changes to the formula. `.` stands for the old outcome, dose or confounders, as in
#'   `. ~ s(a) | .`. Without `|`, the right side changes the confounders.
#' @param evaluate Whether to fit the new call, or return it.
#' @param complete,use.fallback,env As for [lm()]. They change nothing, since no parameter is aliased and a result keeps
#'   its size and its formula.
#' @param ... For `update()`, the arguments to change, and for `print()`, those for the coefficients. Otherwise it
#'   must be empty.
#' @return What each returns for [lm()]. See also [tidy.e2b()] and [e2b-rows].
#' @name e2b-methods
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ dose | age + region, d, method = "entropy")
#' coef(fit)
#' confint(fit)
#' sqrt(diag(vcov(fit$balance)))
NULL

#' @rdname e2b-methods
#' @importFrom stats coef
#' @export
coef.e2b <- function(object, complete = TRUE, ...) {
  refuse_dots(...)
  if (inherits(object, "e2b_balance")) {
    table <- tidy(object)
    return(stats::setNames(table$estimate, table$term))
  }
  unlist(each_curve(object, function(curve) curve$coefficients))
}

#' @rdname e2b-methods
#' @importFrom stats vcov
#' @export
vcov.e2b <- function(object, complete = TRUE, ...) {
  refuse_dots(...)
  if (!is.logical(complete)) refuse("The covariance cannot be changed after the fit. ", own_covariance)
  if (inherits(object, "e2b_curve")) {
    return(object$covariance)
  }
  names <- names(coef(object))
  covariance <- matrix(0, length(names), length(names), dimnames = list(names, names))
  if (inherits(object, "e2b_balance")) {
    covariance[] <- ask(object, "covariance")
    return(covariance)
  }
  owner <- parameter_subgroups(object)
  # Subgroups are independent unless they share clusters. Their covariance is then unknown for pools and bootstraps.
  if (object$shared_clusters) covariance[] <- object[["crossed"]] %||% NA
  for (place in unique(owner)) covariance[owner == place, owner == place] <- vcov(object$subgroups[[place]])
  covariance
}

parameter_subgroups <- function(fit) {
  rep(seq_along(fit$subgroups), lengths(lapply(fit$subgroups, coef)))
}

#' @rdname e2b-methods
#' @importFrom stats confint
#' @export
confint.e2b <- function(object, parm, level = 0.95, ...) {
  refuse_dots(...)
  limits <- as.matrix(tidy(object, conf.int = TRUE, conf.level = level)[c("conf.low", "conf.high")])
  tails <- format(50 * c(1 - level, 1 + level), trim = TRUE, scientific = FALSE, digits = 3)
  dimnames(limits) <- list(names(coef(object)), paste(tails, "%"))
  if (missing(parm)) {
    return(limits)
  }
  if (is.character(parm)) lapply(parm, one_of, rownames(limits), "parm")
  limits[parm, , drop = FALSE]
}

#' @rdname e2b-methods
#' @importFrom stats nobs
#' @export
nobs.e2b <- function(object, use.fallback = FALSE, ...) {
  refuse_dots(...)
  object$nobs
}

#' @rdname e2b-methods
#' @importFrom stats formula
#' @export
formula.e2b <- function(x, env = NULL, ...) {
  refuse_dots(...)
  first_request(x)$model$formula
}

#' @rdname e2b-methods
#' @importFrom stats update
#' @export
update.e2b <- function(object, formula., ..., evaluate = TRUE) {
  if (isTRUE(object[["in_marginaleffects"]])) {
    return(structure(list(), class = "e2b_not_refitted"))
  }
  call <- object$call
  if (is.null(call)) refuse("This result came from a file or from pool(), so it has no call to update.")
  call$formula <- formula(object)
  if (!missing(formula.)) call$formula <- updated_formula(call$formula, stats::as.formula(formula.))
  changes <- design_as_data(match.call(expand.dots = FALSE)$...)
  call <- as.call(c(as.list(call)[!names(call) %in% names(changes)], changes))
  if (evaluate) eval(call, parent.frame()) else call
}

#' @rdname e2b-methods
#' @export
print.e2b <- function(x, ...) {
  if (inherits(x, "e2b_balance")) {
    cat("Weights for ", x$dose_name, "\n", size_line(x), "\n", sep = "")
    writeLines(strwrap(x$notes, exdent = 2))
    return(invisible(x))
  }
  curve <- if (inherits(x, "e2b_subgroups")) x$subgroups[[1]] else x
  cat("Dose-response curve of ", x$outcome_name, " on ", x$dose_name, "\n", sep = "")
  cat("  ", curve$curve_name, ", by ", curve$method_name, "\n", sep = "")
  if (inherits(x, "e2b_subgroups")) {
    writeLines(paste0("  ", trimws(x$by), " = ", names(x$subgroups), ":", vapply(x$subgroups, size_line, "")))
  } else {
    cat(size_line(x), "\n", sep = "")
    if (x$curve %in% c("linear", "polynomial", "ns", "bs", "cut")) print(coef(x), ...)
  }
  invisible(x)
}

size_line <- function(x) {
  rows <- paste0("  ", format(x$nobs, big.mark = ","), " rows")
  if (inherits(x, "e2b_pooled")) {
    return(paste0(rows, ", pooled over ", x$imputations, " imputations"))
  }
  paste0(rows, ", effective sample size ", formatC(x$ess, format = "f", digits = 1, big.mark = ","))
}

#' Summarise a result
#'
#' For a curve: its values at a few doses, its tests, and the state of the weights. For a balance: the
#' weights' spread, the balance reached, and the multipliers with their standard errors (Theorem 2).
#'
#' @inheritParams e2b-methods
#' @param doses The doses at which to show a curve. By default, five round quantiles.
#' @param level The confidence level.
#' @param format `"text"`, `"html"` or `"latex"`.
#' @return An `e2b_summary`, with `facts`, the unrounded `tables`, `notes`, and `coefficients`, a matrix that
#'   [coef()] extracts.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' summary(fit, doses = 3:7)
#' summary(fit$balance)
#' cat(format(summary(fit), format = "latex"))
#' @export
summary.e2b <- function(object, doses = NULL, level = 0.95, ...) {
  refuse_dots(...)
  raw <- if (!inherits(object, "e2b_balance")) raw_dose(object)
  if (!is.null(raw)) raw$dose <- object$dose_name
  if (is.null(doses)) {
    summary <- new_summary(ask(object, "summary", raw = raw, alpha = alpha_of(level)))
  } else {
    require_curve(object)
    summary <- new_summary(ask(object, "summary", raw = raw, doses = as_doses(doses), alpha = alpha_of(level)))
  }
  if (!inherits(object, "e2b_balance") || "Constraints" %in% names(summary$facts)) {
    summary$coefficients <- as.matrix(tidy(object)[c("estimate", "std.error", "statistic", "p.value")])
    dimnames(summary$coefficients) <- list(names(coef(object)), c("Estimate", "Std. Error", "Statistic", "p-value"))
  }
  summary
}

new_summary <- function(summary) {
  summary$facts <- unlist(summary$facts)
  summary$tables <- lapply(summary$tables, as_frame)
  summary$notes <- as.character(summary$notes)
  structure(summary, class = "e2b_summary")
}

#' @rdname summary.e2b
#' @export
format.e2b_summary <- function(x, format = "text", ...) {
  refuse_dots(...)
  x[[one_of(format, c("text", "html", "latex"))]]
}

#' @rdname summary.e2b
#' @export
print.e2b_summary <- function(x, ...) {
  refuse_given(digits = list(...)[["digits"]], .advice = "The unrounded figures are in its `tables`.")
  writeLines(x$text)
  invisible(x)
}
