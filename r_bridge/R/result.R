# A result is plain R data. Its `state` holds the Python object while that lives; after readRDS() the
# pointer is null, and the object is built again from `record` or `request`.

# From Python's description, which comes through reticulate or rpy2.
new_result <- function(description) {
  result <- Filter(Negate(is.null), description)
  result[c("kind", "handle", "parameters", "labels", "family_class")] <- NULL
  result$state <- list2env(list(handle = description$handle, has_rows = TRUE), parent = emptyenv())
  kind <- description$kind
  if (kind == "balance") {
    result$notes <- as.character(description$notes)
  } else if (kind == "subgroups") {
    result$subgroups <- stats::setNames(lapply(description$subgroups, new_result), description$labels)
  } else {
    names <- parameter_names(description$parameters)
    names(result$coefficients) <- names
    result$covariance <- matrix(description$covariance, length(names), dimnames = list(names, names))
    if (kind == "curve") result$balance <- new_result(description$balance)
  }
  if (!is.null(result$covs)) result$covs <- as_covariates(result$covs)
  if (!is.null(result[["membership"]])) result$membership <- factor(result$membership, description$labels)
  result$parts <- if (length(description[["parts"]])) lapply(description$parts, new_result)
  structure(result, class = c(description$family_class, if (kind == "pooled") "e2b_pooled", paste0("e2b_", sub("pooled", "curve", kind)), "e2b"))
}

parameter_names <- function(names) {
  replace(names, names == "Intercept" & seq_along(names) == 1, "(Intercept)")
}

fit_request <- function(request, call) {
  result <- new_result(send(request))
  result <- with_rows(result, request, call)
  result$na.action <- request$model$na.action
  result
}

# The Python object. `with_rows` asks for one that can be refitted, where the rows are still to be had.
handle <- function(result, with_rows = FALSE) {
  if (!inherits(result, "e2b")) {
    refuse("Expected a result of e2bstat, not an object of the class ", quoted(class(result)[1]), ".")
  }
  state <- result$state
  alive <- !is.null(state$handle) && !reticulate::py_is_null_xptr(state$handle)
  refit <- !is.null(first_request(result)) && (with_rows || is.null(result$record))
  if (refit && !(alive && state$has_rows)) {
    again <- refitted(result)
    if (!same_estimates(again, result)) {
      differs <- "This needs the rows, and a new fit to them differs from the stored one, as it can after an upgrade."
      if (is.null(result$record)) refuse(differs, " Fit the model again.")
      caution(differs, " This answer is the new fit's, and the stored result is unchanged.")
      return(again$state$handle)
    }
    state$handle <- again$state$handle
    state$has_rows <- TRUE
  } else if (!alive) {
    state$handle <- python("restore", record = result$record)
    state$has_rows <- FALSE
  }
  state$handle
}

refitted <- function(result) {
  if (!is.null(result[["parts"]])) {
    return(new_result(python("pool", handles = lapply(result$parts, handle, with_rows = TRUE))))
  }
  again <- new_result(send(result$request))
  if (is.null(result[["label"]])) again else curve_at(again, result$label)
}

same_estimates <- function(first, second) {
  figures <- function(fit) c(fit[["weights"]], if (!inherits(fit, "e2b_balance")) stats::coef(fit))
  isTRUE(all.equal(figures(first), figures(second), tolerance = 1e-4))
}

# Call a Python function on a result, or one of its methods.
ask <- function(.result, .name, ..., .with_rows = FALSE) {
  python(.name, results = handle(.result, .with_rows), ...)
}

require_class <- function(fit, classes, what) {
  if (!inherits(fit, classes)) {
    refuse("This needs ", what, ", not an object of the class ", quoted(class(fit)[1]), ".")
  }
}

require_curve <- function(fit) {
  require_class(fit, c("e2b_curve", "e2b_subgroups"), "a result of dose_response() or pool()")
}

# The curves of a family, or a list of the one curve.
curves_of <- function(fit) {
  fit[["subgroups"]] %||% list(fit)
}

# The fit to the first imputed data set, or the fit itself if it is not pooled.
first_imputation <- function(fit) {
  fit[["parts"]][[1]] %||% fit
}

# The answer for one curve, or a list of them for subgroups.
each_curve <- function(fit, answer) {
  require_curve(fit)
  if (inherits(fit, "e2b_subgroups")) lapply(fit$subgroups, answer) else answer(fit)
}

stack_subgroups <- function(fit, answer) {
  parts <- each_curve(fit, answer)
  if (!inherits(fit, "e2b_subgroups")) {
    return(parts)
  }
  labels <- factor(rep(names(parts), vapply(parts, nrow, 0L)), names(parts))
  cbind(stats::setNames(data.frame(labels), trimws(fit$by)), do.call(rbind, unname(parts)))
}

# Base R has this only from version 4.4.
`%||%` <- function(value, otherwise) {
  if (is.null(value)) otherwise else value
}
