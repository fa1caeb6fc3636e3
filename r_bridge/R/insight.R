# To insight, and so to marginaleffects and adrftools, a curve is a model of the outcome on the dose alone,
# or on the dose and the subgroup: the confounders are already averaged over.

#' @exportS3Method insight::find_formula
find_formula.e2b <- function(x, ...) {
  require_curve(x)
  refuse_shared_rows(x)
  outcome <- first_request(x)$model$parts$outcome %||% as.name(x$outcome_name)
  right <- if (inherits(x, "e2b_subgroups")) call("+", dose_expression(x), as.name(by_column(x))) else dose_expression(x)
  structure(list(conditional = stats::as.formula(call("~", outcome, right))), class = c("insight_formula", "list"))
}

#' @exportS3Method insight::get_data
get_data.e2b <- function(x, effects = "all", component = "all", source = "environment", ...) {
  require_curve(x)
  check_components(effects, component)
  one_of(source, c("environment", "env", "auto", "frame", "mf")) # the fit has its own copy of the rows
  if (!has_rows(x)) {
    return(stack_subgroups(x, function(curve) stats::setNames(data.frame(ask(curve, "spread_doses")), x$dose_name)))
  }
  frames <- lapply(parts_of(x), model_data)
  read <- setdiff(names(frames[[1]]), all.vars(first_request(x)$model$parts$outcome))
  # Imputations that agree on all that the curve reads count once, and so line up with the user's rows.
  if (length(unique(lapply(frames, `[`, read))) == 1) frames[[1]] else do.call(rbind, frames)
}

model_data <- function(part) {
  data <- part[["observed"]]
  if (length(data)) data[] <- lapply(data, without_labels)
  if (!any(all.vars(dose_expression(part)) %in% names(data))) {
    data <- stats::setNames(data.frame(part$treat), part$dose_name)
  }
  if (!is.null(part[["membership"]])) data[[by_column(part)]] <- part$membership
  data[[weights_column(part)]] <- part[["sample_weights"]]
  data
}

# The sample weights say which population to average over. The balancing weights have no part in that.
#' @exportS3Method insight::find_weights
find_weights.e2b <- function(x, ...) {
  if (!is.null(parts_of(x)[[1]][["sample_weights"]])) weights_column(x)
}

#' @exportS3Method insight::get_weights
get_weights.e2b <- function(x, remove_na = FALSE, null_as_ones = FALSE, ...) {
  rows <- get_data.e2b(x)
  rows[[weights_column(x)]] %||% if (flag(null_as_ones)) rep(1, nrow(rows))
}

#' @exportS3Method insight::get_df
get_df.e2b <- function(x, type = "residual", ...) {
  switch(one_of(tolower(type), c("residual", "wald", "analytical", "any", "normal", "model"), "type"),
    normal = Inf,
    model = length(coef(x)),
    min(unlist(each_curve(x, function(curve) curve$df.residual)))
  )
}

#' @exportS3Method insight::link_inverse
link_inverse.e2b <- function(x, ...) {
  stats::make.link(require_one_link(x))$linkinv
}

#' @exportS3Method insight::get_family
get_family.e2b <- function(x, ...) {
  require_curve(x)
  # Subgroups that chose different links have the outcome's scale in common.
  links <- unique(unlist(ask(x, "links")))
  do.call(stats::quasi, list(link = if (length(links) == 1) links else "identity"))
}

require_one_link <- function(fit) {
  require_curve(fit)
  links <- unique(unlist(ask(fit, "links")))
  if (length(links) > 1) refuse("These subgroups chose the links ", quoted(links), ". Name a family, or take one of fit$subgroups.")
  links
}

# A curve has neither random effects nor a second equation.
check_components <- function(effects, component = "all") {
  one_of(effects, c("fixed", "all"))
  one_of(component, c("all", "conditional", "location"))
}

# The fractional bootstrap of marginaleffects would fit this call again, with other weights.
#' @exportS3Method insight::get_call
get_call.e2b <- function(x, ...) {
  if (isTRUE(x[["in_marginaleffects"]])) refuse_resampling()
  x$call
}

first_request <- function(fit) {
  first_imputation(fit)[["request"]]
}

# What the user wrote for a role, such as `d$male`, with a formula's tilde taken off.
role_expression <- function(fit, role) {
  given <- first_imputation(fit)[["call"]][[role]]
  if (is_call(given, "~")) given[[2]] else given
}

# The name under which the user's data has a role, or else the label that the fit gave it.
role_column <- function(fit, role, otherwise) {
  roles <- first_request(fit)$model$roles
  if (!role %in% names(roles)) {
    return(otherwise)
  }
  given <- role_expression(fit, role)
  (if (is.call(given)) column_of(given)) %||% trimws(roles[[role]])
}

by_expression <- function(fit) {
  first_request(fit)$model[["by"]] %||% role_expression(fit, "by")
}

by_column <- function(fit) {
  role_column(fit, "by", trimws(fit$by))
}

weights_column <- function(fit) {
  role_column(fit, "sample_weights", "(weights)")
}
