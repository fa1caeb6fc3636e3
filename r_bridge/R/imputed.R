#' Combine the fits to several imputed data sets
#'
#' Averages the curves by Rubin's rules, with Barnard and Rubin's degrees of freedom. [dose_response()] does
#' this by itself when its `data` is what `mice::mice()` or `mitools::imputationList()` returns, a survey design
#' of the latter, or `mice::complete()`'s `"all"` or `"long"`.
#'
#' @param fits A list of at least two results of [dose_response()] for one model, or what `with()` returns
#'   for imputations. Other models go to mice's `pool()`.
#' @param ... For other models, the arguments of mice's `pool()`.
#' @return A result that predicts, tests, summarises and plots as one fit does. Its `parts` are the fits.
#' @examplesIf e2bstat_available()
#' imputed <- lapply(1:3, function(seed) simulate_study(300, seed = seed)) # stand-ins for imputations
#' fits <- lapply(imputed, function(d) dose_response(outcome ~ dose | age, d, method = "entropy"))
#' tidy(pool(fits))
#' @export
pool <- function(fits, ...) {
  if (missing(fits)) {
    return(pass_on("pool", ...))
  }
  parts <- if (inherits(fits, "mira")) fits$analyses else if (inherits(fits, "e2b")) list(fits) else fits
  if (length(parts) > 0 && !(is.list(parts) && any(vapply(parts, inherits, NA, "e2b")))) {
    return(if (inherits(fits, "mira")) mice::pool(fits, ...) else pass_on("pool", fits, ...))
  }
  refuse_dots(...)
  parts <- unname(parts)
  pooled <- new_result(python("pool", handles = lapply(parts, handle)))
  with_parts(pooled, parts)
}

with_parts <- function(pooled, parts) {
  pooled$parts <- parts
  pooled$state$has_rows <- all(vapply(parts, function(part) part$state$has_rows, NA))
  for (label in names(pooled[["subgroups"]])) {
    pooled$subgroups[[label]] <- with_parts(pooled$subgroups[[label]], lapply(parts, curve_at, label))
  }
  pooled
}

is_imputed <- function(data) {
  inherits(data, c("mids", "mild", "imputationList", "svyimputationList")) || is_long(data)
}

# mice's long format, in which .imp numbers the data sets, and zero marks the incomplete one.
is_long <- function(data) {
  is.data.frame(data) && length(unique(data[[".imp"]])) > 1 && is.null(attr(data, "e2b_apart"))
}

# For each imputed data set, its expression, given that of them all.
each_imputed <- function(imputed, written) {
  if (inherits(imputed, "mids")) {
    return(lapply(as.double(seq_len(imputed$m)), function(place) bquote(mice::complete(.(written), .(place)))))
  }
  if (is.data.frame(imputed)) {
    numbers <- setdiff(as.vector(imputed$.imp), 0)
    return(lapply(numbers, function(number) bquote(subset(.(written), .imp == .(number)))))
  }
  if (inherits(imputed, "mild")) {
    return(lapply(setdiff(names(imputed), "0"), function(name) bquote(.(written)[[.(name)]])))
  }
  field <- if (inherits(imputed, "imputationList")) "imputations" else "designs"
  lapply(as.double(seq_along(imputed[[field]])), function(place) bquote(.(written)[[.(field)]][[.(place)]]))
}

fit_imputed <- function(call, imputed, env) {
  parts <- Map(function(shown, own) {
    fit_with(replace(call, "data", list(shown)), list(data = eval(own)), env)
  }, each_imputed(imputed, call$data), each_imputed(imputed, quote(imputed)))
  if (length(parts) == 1) parts[[1]] else replace(pool(parts), "call", list(call))
}

# subset = .imp == 1 and by = .imp keep the data sets apart, so the long format is then plain data.
mark_unpooled <- function(data, call) {
  apart <- is_long(data) && ".imp" %in% c(all.vars(call$subset), all.vars(call[["by"]]), if (is.character(call[["by"]])) call[["by"]])
  if (apart) structure(data, e2b_apart = TRUE) else data
}

# A call of dose_response() with `values` in place of some arguments. The result shows the call as it was.
fit_with <- function(call, values, env) {
  changed <- replace(call, 1, list(dose_response))
  changed[names(values)] <- lapply(paste0(".", names(values)), as.name)
  fit <- eval(changed, stats::setNames(values, paste0(".", names(values))), env)
  with_rows(fit, fit$request, call)
}

# match.call() shows an argument that came through a wrapper's dots as ..1, which hides the columns it names.
written_call <- function(call, data, frame) {
  if (is_imputed(data)) data <- eval(each_imputed(data, quote(data))[[1]])
  columns <- names(if (is.data.frame(data)) data else data[["variables"]] %||% data)
  for (name in intersect(names(call)[grepl("^[.][.][0-9]+$", call)], names(frame))) {
    written <- do.call(substitute, list(as.name(name), frame))
    if (any(all.vars(written) %in% columns)) call[[name]] <- written
  }
  call
}
