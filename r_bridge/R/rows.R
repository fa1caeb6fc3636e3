# What a result knows of its rows. One that was fitted in R has its model, one from to_r() has the doses and
# confounders, and one from a file has neither.

# Add the model's rows: all of them, or those of one subgroup.
with_rows <- function(result, request, call, subgroup = NULL) {
  rows <- model_rows(request$model, subgroup)
  result[names(rows)] <- rows
  if (!is.null(result[["balance"]])) {
    shared <- intersect(c("treat", "covs", "sample_weights", "exposure"), names(rows))
    result$balance[shared] <- rows[shared]
  }
  result[c("call", "request")] <- list(call, request)
  result$label <- subgroup
  for (label in names(result[["subgroups"]])) {
    result$subgroups[[label]] <- with_rows(result$subgroups[[label]], request, call, label)
  }
  result
}

model_rows <- function(model, subgroup) {
  frame <- model$frame
  observed <- model$observed
  role <- function(name) if (name %in% names(model$roles)) frame[[model$roles[[name]]]]
  if (!is.null(subgroup)) {
    kept <- in_subgroup(model, subgroup)
    frame <- frame[kept, , drop = FALSE]
    observed <- observed[kept, , drop = FALSE]
  }
  Filter(Negate(is.null), list(
    treat = as.double(frame[[label_of(model$parts$dose)]]),
    covs = as_covariates(as.list(frame)[vapply(model$parts$variables, label_of, "")]),
    observed = observed,
    sample_weights = if (!is.null(role("sample_weights"))) as.double(role("sample_weights")),
    exposure = if (!is.null(role("exposure"))) as.double(role("exposure")),
    membership = if (is.null(subgroup)) role("by")
  ))
}

in_subgroup <- function(model, label) {
  if (is.null(label) || !"by" %in% names(model$roles)) TRUE else as.character(model$frame[[model$roles[["by"]]]]) == label
}

# One vector or factor a column, as cobalt wants them.
as_covariates <- function(variables) {
  columns <- Map(function(value, name) {
    if (NCOL(value) > 1) {
      return(lapply(columns_of(value, name), as.vector))
    }
    if (is.character(value) || is.factor(value)) value <- factor(value, exclude = NULL)
    if (is.object(value) && !is.factor(value) || is.matrix(value)) value <- as.double(value)
    stats::setNames(list(value), name)
  }, variables, names(variables))
  list2DF(as.list(do.call(c, unname(columns))))
}

# The fits behind a result: itself, or one for each imputed data set.
parts_of <- function(fit) {
  lapply(fit[["parts"]] %||% list(fit), function(part) {
    # One that an earlier version kept with saveRDS() has its model, but not every field that comes from it.
    if (is.null(part[["request"]])) part else with_rows(part, part$request, part$call, part[["label"]])
  })
}

has_rows <- function(fit) {
  !is.null(first_imputation(fit)[["treat"]])
}

has_sample_weights <- function(fit) {
  isTRUE(fit[["weighted"]]) || !is.null(parts_of(fit)[[1]][["sample_weights"]])
}

require_rows <- function(fit, purpose) {
  if (!has_rows(fit)) {
    refuse(
      purpose, " needs the rows of the data, which a result from a file does not hold. ",
      "Fit the model again, and keep it with saveRDS()."
    )
  }
}

# A value for each row, padded as na.exclude asks; for a pooled result, a column for each imputed data set.
by_row <- function(fit, values_of) {
  columns <- lapply(parts_of(fit), function(part) stats::napredict(part$na.action, values_of(part)))
  if (length(unique(lengths(columns))) > 1) {
    return(columns)
  }
  if (length(columns) == 1) columns[[1]] else do.call(cbind, columns)
}

#' Values for each row
#'
#' `weights()` are the final weights, of mean one, sample weights included. `fitted()` is the curve at each
#' row's own dose, and `residuals()` the outcome less that. The curve averages over the confounders, so the
#' residuals still hold their effects. With an `exposure`, both are per unit of time.
#' [augment()] puts all three beside the outcome and the dose.
#'
#' @param object A result of [dose_response()] or [pool()]; for `weights()`, also of [balance()].
#' @param type `"response"`, or for `fitted()` also `"link"`. For `weights()`, `"prior"`, as the curve was fitted with them.
#' @param ... Must be empty.
#' @return A vector, or for a pooled result a matrix with a column for each imputed data set.
#' @name e2b-rows
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' weighted.mean(residuals(fit), weights(fit))
#' @importFrom stats weights
#' @export
weights.e2b <- function(object, type = "prior", ...) {
  refuse_dots(...)
  one_of(type, "prior")
  if (is.null(object[["weights"]]) && is.null(object[["parts"]])) {
    return(ask(object, "weights"))
  }
  by_row(object, function(part) part[["weights"]] %||% ask(part, "weights"))
}

#' @rdname e2b-rows
#' @importFrom stats fitted
#' @export
fitted.e2b <- function(object, type = "response", ...) {
  refuse_dots(...)
  link <- one_of(type, c("response", "link")) == "link"
  require_curve(object)
  require_rows(object, "fitted()")
  by_row(object, function(part) fitted_to(object, part, link))
}

#' @rdname e2b-rows
#' @importFrom stats residuals
#' @export
residuals.e2b <- function(object, type = "response", ...) {
  refuse_dots(...)
  one_of(type, "response")
  require_curve(object)
  require_rows(object, "residuals()")
  by_row(object, function(part) outcomes_of(part) - fitted_to(object, part))
}

# A pooled curve's range is what all its parts cover, so a part's own doses may lie a little outside.
fitted_to <- function(fit, part, link = FALSE) {
  refuse_shared_rows(fit)
  curves_at(fit, part$treat, part[["membership"]], link, extrapolate = TRUE)
}

outcomes_of <- function(part) {
  ask(part, "outcomes", .with_rows = TRUE)
}
