#' The curve, its contrasts and its slope, with intervals
#'
#' `get_prediction()` gives the mean outcome had everyone received each dose. `contrast()` compares it with
#' that at a reference dose, and `derivative()` gives its slope. All are on the outcome's scale.
#' `derivative(scale = "elasticity")` is the slope of the curve's logarithm in that of the dose, where a logarithm
#' that the formula took is not taken again.
#'
#' @param fit A result of [dose_response()] or [pool()].
#' @param doses Doses as the formula has them: after `s(log(a))`, values of `log(a)`. By default, those that
#'   [summary()] shows.
#' @param reference One dose, or one for each of `doses`.
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`.
#' @param level The confidence level.
#' @param simultaneous Whether the intervals hold at all these doses at once.
#' @param extrapolate Whether to allow doses outside the observed range.
#' @param ... For another package's object, the arguments of its `contrast()`; see [e2bstat-masking].
#' @return A data frame with the dose, `estimate`, `std.error`, `conf.low` and `conf.high`, after a column of
#'   subgroups if there are any. Contrasts and slopes also have a `p.value`, for each dose on its own. After
#'   `s(log(a))`, a column `a` follows `log(a)`.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' get_prediction(fit, 3:7, simultaneous = TRUE)
#' contrast(fit, c(5, 6), reference = 4)
#' derivative(fit, 5)
#' @export
get_prediction <- function(fit, doses = NULL, level = 0.95, simultaneous = FALSE, extrapolate = FALSE) {
  with_raw_dose(estimates(fit, "get_prediction", doses, level, simultaneous, extrapolate), fit)
}

#' @rdname get_prediction
#' @export
contrast <- function(fit, ...) {
  UseMethod("contrast")
}

#' @rdname get_prediction
#' @export
contrast.e2b <- function(fit, doses, reference, scale = "difference", level = 0.95, simultaneous = FALSE,
                         extrapolate = FALSE, ...) {
  refuse_dots(...)
  table <- estimates(fit, "contrast", doses, level, simultaneous, extrapolate, reference = as_doses(reference), scale = scale)
  with_raw_dose(table, fit)
}

#' @rdname get_prediction
#' @export
derivative <- function(fit, doses = NULL, level = 0.95, simultaneous = FALSE, extrapolate = FALSE, scale = "slope") {
  with_raw_dose(estimates(fit, "derivative", doses, level, simultaneous, extrapolate, scale = scale), fit)
}

#' Where the uncertainty comes from
#'
#' Splits the variance of the curve at each dose into named parts.
#'
#' @inheritParams get_prediction
#' @return A data frame with the dose and a column for each part, after a column of subgroups if there are any.
#'   The parts sum to the square of `std.error` in [get_prediction()].
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, seed = 0)
#' variance_parts(fit, c(4, 6))
#' @export
variance_parts <- function(fit, doses = NULL, extrapolate = FALSE) {
  require_curve(fit)
  with_raw_dose(as_frame(ask(fit, "variance_parts", doses = as_doses(doses), extrapolate = flag(extrapolate))), fit)
}

estimates <- function(fit, kind, doses, level, simultaneous, extrapolate, ...) {
  require_curve(fit)
  as_estimates(ask(
    fit, "estimates",
    kind = kind, alpha = alpha_of(level), simultaneous = flag(simultaneous), doses = as_doses(doses),
    extrapolate = flag(extrapolate), ...
  ))
}

as_estimates <- function(columns) {
  table <- as_frame(columns, c(trimws(utils::head(columns$names, -4)), "estimate", "std.error", "conf.low", "conf.high"))
  table$p.value <- columns$pvalues
  table$clipped <- columns$clipped
  table
}

#' Predict from a dose-response curve
#'
#' The mean outcome had everyone received each dose, in the shapes of [predict.lm()]. For a data frame with
#' intervals, see [get_prediction()].
#'
#' @inheritParams get_prediction
#' @param object A result of [dose_response()] or [pool()].
#' @param newdata A data frame with the dose's raw column, or a vector of doses as the formula has them. By default, the
#'   doses observed.
#' @param doses Doses as the formula has them, in place of `newdata`.
#' @param type `"response"`, or `"link"` for estimates without errors.
#' @param se.fit Whether to add standard errors.
#' @param interval `"none"` or `"confidence"`.
#' @param ... Must be empty.
#' @return A vector; with `interval`, a matrix with the columns `fit`, `lwr` and `upr`; with `se.fit`, a list
#'   of `fit` and `se.fit`. If `newdata` has the column of the subgroups or the modifier, or `horizon`, each row is on its own curve. Otherwise
#'   subgroups give one of these each: as a matrix's columns if they are vectors, or else in a list.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' predict(fit, c(4, 6))
#' predict(fit, data.frame(dose = c(4, 6)), interval = "confidence")
#' @importFrom stats predict
#' @export
predict.e2b_curve <- function(object, newdata = NULL, ..., doses = NULL, type = "response", se.fit = FALSE,
                              interval = "none", level = 0.95, simultaneous = FALSE, extrapolate = FALSE) {
  refuse_dots(...)
  if (!is.null(newdata) && !is.null(doses)) refuse("Both newdata and doses are given. Drop one.")
  if (inherits(object, "e2b_subgroups") && is.null(newdata) && is.null(doses)) {
    refuse("Subgroups need the doses to predict at. Pass newdata.")
  }
  doses <- doses %||% doses_in(object, newdata)
  at <- function(fit, subgroups = NULL) predict_rows(fit, doses, subgroups, type, se.fit, interval, level, simultaneous, extrapolate)
  if (!inherits(object, "e2b_subgroups")) {
    return(at(object))
  }
  if (!is.null(subgroup_column(object, newdata))) {
    return(at(object, subgroups_in(object, newdata)))
  }
  each <- lapply(object$subgroups, at)
  if (is.list(each[[1]]) || is.matrix(each[[1]])) each else do.call(cbind, each)
}

#' @rdname predict.e2b_curve
#' @export
predict.e2b_subgroups <- predict.e2b_curve

# Each dose on its own subgroup's curve, in the shapes of predict.lm().
predict_rows <- function(fit, doses, subgroups, type, se.fit, interval, level, simultaneous, extrapolate) {
  doses <- as.vector(as_doses(doses))
  interval <- one_of(interval, c("none", "confidence")) == "confidence"
  if (one_of(type, c("response", "link")) == "link") {
    if (interval || flag(se.fit)) refuse('type = "link" gives estimates alone. For intervals, use "response".')
    return(curves_at(fit, doses, subgroups, TRUE, extrapolate))
  }
  table <- matrix(NA_real_, length(doses), 4, dimnames = list(NULL, c("fit", "se.fit", "lwr", "upr")))
  curves <- curves_of(fit)
  for (place in seq_along(curves)) {
    rows <- which(!is.na(doses) & if (is.null(subgroups)) TRUE else subgroups == names(curves)[place])
    if (length(rows) == 0) next
    prediction <- estimates(curves[[place]], "get_prediction", doses[rows], level, simultaneous, extrapolate)
    table[rows, ] <- as.matrix(prediction[-1])
  }
  values <- if (interval) table[, -2, drop = FALSE] else unname(table[, "fit"])
  if (flag(se.fit)) list(fit = values, se.fit = unname(table[, "se.fit"])) else values
}

# Each dose on its own subgroup's curve, under the coefficients as R holds them: marginaleffects varies those.
curves_at <- function(fit, doses, subgroups, link, extrapolate) {
  values <- rep(NA_real_, length(doses))
  if (inherits(fit, "e2b_subgroups")) {
    for (label in names(fit$subgroups)) {
      rows <- which(as.character(subgroups) == label)
      values[rows] <- curves_at(fit$subgroups[[label]], doses[rows], NULL, link, extrapolate)
    }
  } else if (any(known <- !is.na(doses))) {
    values[known] <- ask(
      fit, "curve_with",
      params = array(fit$coefficients), doses = as_doses(doses[known]), link = link, extrapolate = flag(extrapolate)
    )
  }
  values
}

# Each row's subgroup, if the rows say.
subgroup_column <- function(fit, newdata) {
  if (!is.list(newdata)) {
    return(NULL)
  }
  given <- by_expression(fit)
  labels <- newdata[[by_column(fit)]]
  if (!is.null(labels) || !is.call(given) || !any(all.vars(given) %in% names(newdata))) {
    return(labels)
  }
  env <- environment(formula(fit))
  is_constant <- function(name) is.atomic(get0(name, env)) && !length(get0(name, env)) %in% c(0, first_request(fit)$model$size)
  if (all(vapply(setdiff(all.vars(given), names(newdata)), is_constant, NA))) evaluate(given, newdata, env)
}

subgroups_in <- function(fit, newdata) {
  refuse_shared_rows(fit)
  labels <- subgroup_column(fit, newdata)
  if (is.null(labels)) refuse_column(by_column(fit), newdata)
  labels <- as.character(labels)
  for (label in setdiff(labels, c(names(fit$subgroups), NA))) one_of(label, names(fit$subgroups), by_column(fit))
  labels
}

dose_expression <- function(fit) {
  first_request(fit)$model$parts$dose %||% fit$dose_expression %||% as.name(fit$dose_name)
}

doses_in <- function(fit, newdata) {
  if (is.null(newdata)) {
    require_rows(fit, "Without newdata, predict()")
    doses <- unique(lapply(parts_of(fit), function(part) stats::napredict(part$na.action, part$treat)))
    if (length(doses) > 1) refuse("The doses differ between the imputed data sets. Pass newdata, or use fitted().")
    return(doses[[1]])
  }
  fit <- first_imputation(fit)
  if (!is.list(newdata)) {
    return(newdata)
  }
  if (fit$dose_name %in% names(newdata)) {
    return(newdata[[fit$dose_name]])
  }
  dose <- dose_expression(fit)
  needed <- if (!length(fit$observed)) all.vars(dose) else intersect(all.vars(dose), names(fit$observed))
  for (name in setdiff(if (length(needed)) needed else fit$dose_name, names(newdata))) refuse_column(name, newdata)
  env <- if (is.null(fit$request)) baseenv() else environment(formula(fit))
  doses <- evaluate(dose, newdata, env)
  # scale(a) and its like would give new rows another meaning than they had in the fit.
  if (length(fit$observed) && length(doses)) {
    joined <- Map(c, as.list(newdata)[needed], fit$observed[needed])
    if (!isTRUE(all.equal(as.double(evaluate(dose, joined, env)), c(as.double(doses), fit$treat)))) {
      refuse(quoted(fit$dose_name), " depends on the other rows. Pass its own values as doses.")
    }
  }
  doses
}
