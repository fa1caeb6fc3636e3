# To marginaleffects and insight, a curve is a model of the outcome on the dose alone: the confounders are
# already averaged over.

#' @exportS3Method marginaleffects::get_coef
get_coef.e2b_curve <- function(model, ...) {
  model$coefficients
}

#' @exportS3Method marginaleffects::set_coef
set_coef.e2b_curve <- function(model, coefs, ...) {
  model$coefficients[] <- coefs
  model$perturbed <- TRUE
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.e2b_curve <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  if (is.matrix(vcov)) {
    return(vcov)
  }
  if (!is.null(vcov) && !isTRUE(vcov)) refuse("Choose the covariance in dose_response(), with cov_type or cluster.")
  model$covariance
}

#' @exportS3Method marginaleffects::get_predict
get_predict.e2b_curve <- function(model, newdata, type = "response", ...) {
  doses <- doses_in(model, newdata)
  # marginaleffects hides errors and warnings from here, and its default comparison adds 1 to the highest
  # dose. So a dose outside the range gets a message, except for the small step of a slope.
  ends <- model$dose_range + c(-1, 1) * diff(model$dose_range) / 1000
  outside <- sum(doses < ends[1] | doses > ends[2], na.rm = TRUE)
  if (outside > 0 && is.null(model$perturbed)) {
    message(
      outside, " of ", length(doses), " values of ", model$dose_name, " lie outside those observed, ",
      paste(signif(model$dose_range, 4), collapse = " to "), ", where the curve is extrapolated."
    )
  }
  estimate <- curve_with(model, doses, identical(type, "link"), extrapolate = TRUE)
  data.frame(rowid = if ("rowid" %in% names(newdata)) newdata$rowid else seq_along(estimate), estimate = estimate)
}

#' @exportS3Method insight::find_formula
find_formula.e2b_curve <- function(x, ...) {
  outcome <- if (is.null(x$request)) as.name(x$outcome_name) else x$request$model$parts$outcome
  conditional <- stats::as.formula(call("~", outcome, dose_expression(x)))
  structure(list(conditional = conditional), class = c("insight_formula", "list"))
}

#' @exportS3Method insight::get_data
get_data.e2b_curve <- function(x, ...) {
  if (length(x$observed)) {
    return(x$observed)
  }
  # A result without rows offers the ends of its range, from which a grid can be made.
  stats::setNames(data.frame(if (is.null(x$treat)) x$dose_range else x$treat), x$dose_name)
}
