# To cobalt and WeightIt, `weights` leave out the sample weights, which they multiply in from `s.weights`.
# Ours include them, so a result is restated before either package reads it. A rate's population is its
# time at risk, so the exposure is a factor of `s.weights`.

as_weighted_rows <- function(fit, purpose) {
  require_rows(fit, purpose)
  if ("absorb" %in% role_name(names(first_request(fit)$model$roles))) {
    refuse(purpose, " cannot judge weights that balance the variation within fixed effects. Use balance_table().")
  }
  parts <- parts_of(fit)
  joined <- function(name) do.call(c, lapply(parts, `[[`, name))
  sizes <- lengths(lapply(parts, `[[`, "treat"))
  Filter(Negate(is.null), list(
    treat = joined("treat"),
    covs = do.call(rbind, lapply(parts, `[[`, "covs")),
    weights = without_sample_weights(joined("weights"), joined("sample_weights")),
    s.weights = Reduce(`*`, Filter(length, list(joined("sample_weights"), joined("exposure")))),
    cluster = if (!is.null(joined("membership"))) factor(joined("membership")),
    imp = if (length(parts) > 1) rep(seq_along(parts), sizes)
  ))
}

without_sample_weights <- function(weights, sample_weights) {
  if (is.null(sample_weights)) weights else ifelse(sample_weights > 0, weights / sample_weights * mean(sample_weights), 0)
}

# Subgroups and imputations are arguments to cobalt, and the user's own come first.
call_cobalt <- function(generic, fit, ...) {
  rows <- as_weighted_rows(fit, "cobalt")
  arguments <- list(...)
  for (name in c("cluster", "imp")) arguments[[name]] <- arguments[[name]] %||% rows[[name]]
  do.call(generic, c(list(rows), arguments))
}

#' @exportS3Method cobalt::bal.tab
bal.tab.e2b <- function(x, ...) {
  call_cobalt(cobalt::bal.tab, x, ...)
}

# bal.plot() reads a result through this generic, which cobalt does not export.
#' @exportS3Method cobalt::x2base
x2base.e2b <- function(x, ...) {
  call_cobalt(utils::getFromNamespace("x2base.default", "cobalt"), x, ...)
}

#' @exportS3Method cobalt::get.w
get.w.e2b <- function(x, s.weights = FALSE, ...) {
  if (flag(s.weights) || !has_sample_weights(x)) {
    return(as.vector(unlist(weights(x))))
  }
  require_rows(x, "Taking the sample weights out")
  as.vector(unlist(by_row(x, function(part) without_sample_weights(part$weights, part[["sample_weights"]]))))
}

#' @exportS3Method WeightIt::as.weightit
as.weightit.e2b <- function(x, treat = NULL, covs = NULL, s.weights = NULL, estimand = NULL, ...) {
  refuse_given(treat = treat, covs = covs, s.weights = s.weights, .advice = "The fit has its own. Drop it.")
  one_of(estimand %||% "ATE", "ATE", "estimand")
  rows <- as_weighted_rows(x, "WeightIt")
  if (!is.null(rows$imp)) refuse("Each imputed data set has its own weights. Pass one of fit$parts.")
  # A model of a rate gets the time at risk from its own offset.
  sampling <- parts_of(x)[[1]][["sample_weights"]] %||% rep(1, length(rows$weights))
  WeightIt::as.weightit(rows$weights, treat = rows$treat, covs = rows$covs, estimand = estimand, s.weights = sampling, ...)
}

fit_weightit <- function(call, data, weighting, env) {
  if (!is.numeric(weighting$treat)) refuse("method holds weights for a treatment that is not one numeric dose.")
  if (!identical(toupper(weighting$estimand %||% "ATE"), "ATE")) {
    refuse(
      "method holds weights for the estimand ", quoted(weighting$estimand), ", but a curve is of the whole population. ",
      'Call weightit() with estimand = "ATE".'
    )
  }
  values <- list(data = data, method = as.double(weighting$weights))
  if (length(unique(weighting$s.weights)) > 1) {
    design <- attr(design_variables(data), "e2b_design")
    if (!is.null(design)) {
      require_design_weights(design, weighting$s.weights)
    } else if (is.null(call$sample_weights)) {
      values$sample_weights <- as.double(weighting$s.weights)
    }
  }
  fit <- fit_with(call, values, env)
  rows <- if (length(weighting$treat) == length(fit$treat)) TRUE else fit$request$model$frame[["(row)"]]
  require_same_dose(fit$request$model, as.double(weighting$treat)[rows])
  fit
}

# The design supplies the sample weights, so those that WeightIt balanced under must be the same.
require_design_weights <- function(design, theirs) {
  ours <- as.double(unlist(design[["pweights"]] %||% (1 / design$prob)))
  if (length(ours) != length(theirs) || !isTRUE(all.equal(proportions(ours[ours > 0]), proportions(as.double(theirs)[ours > 0])))) {
    refuse(
      "The s.weights of method are not the design's weights. Call weightit() on the design's rows, with ",
      's.weights = weights(design, "sampling").'
    )
  }
}
