# marginaleffects lets a model neither see a whole request nor give degrees of freedom for each estimate. Both are done
# in the frame of the user's own call, which is found by its function. A call that cannot be followed is refused.

# It calls this unexported generic first.
#' @exportS3Method marginaleffects::sanitize_model_specific
sanitize_model_specific.e2b <- function(model, ...) {
  require_curve(model)
  called <- marginaleffects_call()
  # Its plot functions come here too, and then again through the function that they call.
  if (startsWith(called$name, "plot_")) {
    return(model)
  }
  call <- called$frame
  if (!all(c("df", "vcov", "hypothesis") %in% names(call))) refuse_version()
  check_request(model, call)
  if (called$name == "comparisons" && is.null(call$variables)) call$variables <- dose_columns(model)
  if (isTRUE(call$wts) && !has_sample_weights(model)) call$wts <- FALSE
  follow_call(model, call)
  # It keeps the intervals that get_predict() gives, and ours stay within the outcome's range.
  model$own_intervals <- called$name == "predictions" && identical(
    list(call$by, call$hypothesis, call$vcov, call$df, call$type %||% "response"), list(FALSE, NULL, TRUE, Inf, "response")
  )
  replace(model, "in_marginaleffects", TRUE)
}

# The innermost of its exported functions that take a model. slopes() and the averages call these.
marginaleffects_call <- function() {
  names <- c("predictions", "comparisons", "hypotheses", "plot_predictions", "plot_comparisons", "plot_slopes")
  exported <- lapply(names, getExportedValue, ns = "marginaleffects")
  for (number in rev(seq_len(sys.nframe()))) {
    is_called <- vapply(exported, identical, NA, sys.function(number))
    if (any(is_called)) {
      return(list(name = names[is_called], frame = sys.frame(number)))
    }
  }
  refuse_version()
}

refuse_version <- function() {
  refuse(
    "e2bstat cannot give its own intervals through this call of marginaleffects ", getNamespaceVersion("marginaleffects"),
    ". Use get_prediction(), contrast() or derivative()."
  )
}

check_request <- function(fit, call) {
  if (!is.null(call$type)) one_of(call$type, c("response", "link", "invlink(link)"), "type")
  if (!identical(call$type %||% "response", "response")) require_one_link(fit)
  if (isTRUE(call$wts) && has_sample_weights(fit)) require_rows(fit, "wts = TRUE")
  if (is.character(call$vcov) && any(call$vcov %in% c("boot", "rsample", "fwb"))) refuse_resampling()
  if (identical(call$vcov, "simulation")) require_known_covariance(fit, t(rep(1, length(coef(fit)))))
  # It takes a slope by a small step in the dose, which would be zero or a whole jump. derivative() refuses that.
  is_slope <- is.character(call$comparison) && any(grepl("^(exp)?[de]y[de]x", call$comparison))
  if (is_slope && identical(curves_of(fit)[[1]][["curve"]], "cut")) derivative(fit)
  named <- function(given) if (is.character(given)) given else names(given)
  within <- if (inherits(call$hypothesis, "formula")) call$hypothesis[[length(call$hypothesis)]]
  requested <- c(named(call$by), named(call$variables), if (is_call(within, "|")) all.vars(within[[3]]))
  known <- c(dose_columns(fit), fit$dose_name, if (inherits(fit, "e2b_subgroups")) by_column(fit))
  others <- setdiff(grep("^contrast", requested, value = TRUE, invert = TRUE), c(known, "by", "term", "group", "rowid", "rowidcf"))
  if (is.character(call$wts)) others <- c(others, intersect(call$wts, setdiff(names(adjusted_for(fit)), weights_column(fit))))
  if (length(others)) refuse_confounder(others[1])
}

# Its record of the call, `mfx`, gets first the rows and then the estimates' gradients, on which our degrees of
# freedom depend. What the call returns shows whether they arrived.
follow_call <- function(fit, call) {
  record <- NULL
  rows_seen <- !"newdata" %in% names(call)
  own_df <- identical(call$df %||% Inf, Inf) && !is.character(call$vcov)
  df <- NULL
  if (exists("mfx", call, inherits = FALSE)) refuse_version()
  makeActiveBinding("mfx", env = call, function(changed) {
    if (missing(changed)) {
      return(record)
    }
    if (!rows_seen && NROW(changed@newdata) > 0) {
      check_population(fit, changed@newdata, "newdata", changed@variable_names_datagrid)
      rows_seen <<- TRUE
    }
    if (!is.null(changed@jacobian)) require_known_covariance(fit, changed@jacobian)
    if (!is.null(changed@jacobian) && own_df) {
      df <<- df %||% ask(fit, "degrees_of_freedom", gradient = changed@jacobian)
      if (any(is.finite(df))) changed@df <- df
    }
    record <<- changed
  })
  check <- function(result) {
    lost <- own_df && "std.error" %in% names(result) && (is.null(df) || any(is.finite(df)) && !"df" %in% names(result))
    if (!is.null(result) && (!rows_seen || lost)) refuse_version()
  }
  do.call(on.exit, list(as.call(list(check, quote(returnValue()))), add = TRUE), envir = call)
}

require_known_covariance <- function(fit, gradient) {
  used <- gradient != 0
  if (any(used %*% is.na(stats::vcov(fit)) & used, na.rm = TRUE)) {
    refuse(
      "These subgroups share clusters, so an estimate that spans several has no standard error here. ",
      'Pass by = "', by_column(fit), '" for the estimates of each, and compare two with difference().'
    )
  }
}

# inferences() and refit() hide any error of update(), and pass what it returns to the generic above.
#' @exportS3Method marginaleffects::sanitize_model_specific
sanitize_model_specific.e2b_not_refitted <- function(model, ...) {
  refuse_resampling()
}

refuse_resampling <- function() {
  refuse(
    "marginaleffects holds the rows without their confounders, so it cannot resample them or fit them again. ",
    'For a bootstrap, pass cov_type = "bootstrap" to dose_response(). For other data, call update() on the fit itself.'
  )
}
