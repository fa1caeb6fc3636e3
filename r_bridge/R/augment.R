#' Rows with their fitted values
#'
#' Adds the values of [e2b-rows] to the rows of the fit, or the curve to new rows.
#'
#' @inheritParams get_prediction
#' @param x A result of [dose_response()] or [pool()].
#' @param data The data that were fitted, to add the columns to. By default, their outcome and dose.
#' @param newdata Other rows, with the dose's column and that of any subgroups.
#' @param se_fit Whether to add the curve's standard error.
#' @param interval `"none"` or `"confidence"`.
#' @param conf.level The confidence level.
#' @param type.predict `"response"`, or `"link"` for `.fitted` without errors.
#' @param type.residuals `"response"`.
#' @param ... Must be empty.
#' @return A data frame with `.fitted`, and as asked `.lower`, `.upper` and `.se.fit`. The rows of the fit also have
#'   `.resid` and `.weights`; if it is pooled, its data sets are stacked and numbered by `.imp`. New rows have `.resid`
#'   if they hold a plain outcome.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' head(augment(fit))
#' augment(fit, newdata = data.frame(dose = c(4, 6)), interval = "confidence")
#' @export
augment.e2b <- function(x, data = NULL, newdata = NULL, ..., se_fit = FALSE, interval = "none", conf.level = 0.95,
                        type.predict = "response", type.residuals = "response", extrapolate = FALSE) {
  refuse_dots(...)
  require_curve(x)
  refuse_shared_rows(x)
  one_of(type.residuals, "response")
  one_of(type.predict, c("response", "link"))
  flag(se_fit)
  curve <- function(doses, subgroups, extrapolate) {
    prediction <- predict_rows(x, doses, subgroups, type.predict, se_fit, interval, conf.level, FALSE, extrapolate)
    columns <- if (se_fit) cbind(prediction$fit, prediction$se.fit) else cbind(prediction)
    stats::setNames(as.data.frame(columns), c(".fitted", if (interval != "none") c(".lower", ".upper"), if (se_fit) ".se.fit"))
  }
  if (!is.null(newdata)) {
    if (!is.null(data)) refuse("Both data and newdata are given. Drop one.")
    if (!is.data.frame(newdata)) refuse("newdata must be a data frame, not of the class ", quoted(class(newdata)[1]), ".")
    doses <- doses_in(x, newdata)
    subgroups <- if (inherits(x, "e2b_subgroups")) subgroups_in(x, newdata)
    added <- curve(doses, subgroups, extrapolate)
    if (!is.null(outcomes <- plain_outcomes(x, newdata))) added$.resid <- outcomes - curves_at(x, doses, subgroups, FALSE, TRUE)
    return(replace(newdata, names(added), added))
  }
  require_rows(x, "Without newdata, augment()")
  frames <- lapply(parts_of(x), function(part) {
    added <- cbind(
      curve(part$treat, part[["membership"]], TRUE),
      .resid = outcomes_of(part) - fitted_to(x, part), .weights = part$weights
    )
    replace(if (is.null(data)) model_data(part) else fitted_rows(part, data), names(added), added)
  })
  if (length(frames) == 1) frames[[1]] else do.call(rbind, Map(cbind, .imp = seq_along(frames), frames))
}

#' @importFrom generics augment
#' @export
generics::augment

# The outcome's column, if the curve is of its mean.
plain_outcomes <- function(fit, rows) {
  model <- first_request(fit)$model
  outcomes <- if (is.name(model$parts$outcome)) as_values(rows[[label_of(model$parts$outcome)]])
  if (!any(c("event", "exposure") %in% names(model$roles)) && (is.numeric(outcomes) || is.logical(outcomes))) outcomes
}

# Those rows of the data that the fit used.
fitted_rows <- function(fit, data) {
  model <- fit[["request"]]$model
  if (is.data.frame(data) && identical(nrow(data), model$size)) {
    data <- data[model$frame[["(row)"]][in_subgroup(model, fit[["label"]])], , drop = FALSE]
  }
  same <- function(name) isTRUE(all.equal(as.vector(without_surv(data[[name]])), as.vector(fit$observed[[name]])))
  read <- intersect(all.vars(dose_expression(fit)), intersect(names(data), names(fit$observed)))
  if (!is.data.frame(data) || nrow(data) != length(fit$treat) || !all(vapply(read, same, NA))) {
    refuse("data must be the data frame that was fitted. Pass other rows as newdata.")
  }
  data
}
