#' @exportS3Method marginaleffects::get_coef
get_coef.e2b <- function(model, ...) {
  coef(model)
}

#' @exportS3Method marginaleffects::set_coef
set_coef.e2b <- function(model, coefs, ...) {
  if (length(coefs) != length(coef(model))) refuse("coefs has ", length(coefs), " values, for ", length(coef(model)), " parameters.")
  if (inherits(model, "e2b_subgroups")) {
    model$subgroups <- Map(set_coef.e2b, model$subgroups, split(coefs, parameter_subgroups(model)))
  } else {
    model$coefficients[] <- coefs
  }
  model$perturbed <- TRUE
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.e2b <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  if (is.matrix(vcov)) {
    return(vcov)
  }
  if (!is.null(vcov) && !isTRUE(vcov)) refuse_given(vcov = vcov, .advice = own_covariance)
  # An unknown covariance between two subgroups would spoil the estimates that lie within one.
  covariance <- stats::vcov(model)
  replace(covariance, is.na(covariance), 0)
}

#' @exportS3Method marginaleffects::get_predict
get_predict.e2b <- function(model, newdata, type = "response", ...) {
  if ("mfx" %in% ...names() && is.null(model[["in_marginaleffects"]])) refuse_version()
  doses <- doses_in(model, newdata)
  subgroups <- if (inherits(model, "e2b_subgroups")) subgroups_in(model, newdata)
  if (is.null(model[["perturbed"]])) note_extrapolation(model, doses, subgroups)
  link <- one_of(type %||% "response", c("response", "link"), "type") == "link"
  estimate <- curves_at(model, doses, subgroups, link, extrapolate = TRUE)
  table <- data.frame(rowid = newdata[["rowid"]] %||% seq_along(estimate), estimate = estimate)
  if (!isTRUE(model[["own_intervals"]]) || !is.null(model[["perturbed"]]) || is.null(list(...)[["mfx"]])) {
    return(table)
  }
  prediction <- predict_rows(model, doses, subgroups, "response", FALSE, "confidence", list(...)$mfx@conf_level, FALSE, TRUE)
  table[c("conf.low", "conf.high")] <- prediction[, c("lwr", "upr"), drop = FALSE]
  table
}

# marginaleffects hides errors and warnings from get_predict(), and its default comparison adds 1 to the
# highest dose. So a dose outside the range gets a message, except for the small step of a slope.
note_extrapolation <- function(fit, doses, subgroups) {
  curves <- curves_of(fit)
  ranges <- vapply(curves, `[[`, c(0, 0), "dose_range")[, subgroups %||% 1, drop = FALSE]
  step <- diff(range(ranges)) / 1000
  outside <- sum(doses < ranges[1, ] - step | doses > ranges[2, ] + step, na.rm = TRUE)
  if (outside > 0) {
    message(
      outside, " of ", length(doses), " values of ", fit$dose_name,
      " lie outside those observed, where the curve is extrapolated."
    )
  }
}
