#' Results as data frames
#'
#' For broom, mice and modelsummary. The parameters are those of [e2b-methods].
#'
#' @param x A result of [balance()], [dose_response()] or [pool()].
#' @param conf.int Whether to add intervals.
#' @param conf.level Their level.
#' @param exponentiate Whether to exponentiate the estimates and intervals, as for odds ratios and rate ratios.
#'   As in broom, the standard errors stay on the link's scale.
#' @param effects,parametric For mice, which asks for the fixed effects and the parametric terms.
#' @param ... For `tidy()`, it must be empty. `glance()` has no options.
#' @return A data frame, with a block or a row for each subgroup.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(event ~ dose | age + region, d, method = "entropy", family = binomial)
#' tidy(fit, conf.int = TRUE, exponentiate = TRUE)
#' glance(fit)
#' @export
tidy.e2b <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ..., effects = "fixed", parametric = FALSE) {
  refuse_dots(...)
  check_components(effects)
  one <- function(result) {
    names <- c("term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high")
    table <- as_frame(ask(result, "coefficients", alpha = alpha_of(conf.level)), names)
    if (inherits(result, "e2b_curve")) table$term <- parameter_names(table$term)
    if (flag(exponentiate)) table[c(2, 6, 7)] <- exp(table[c(2, 6, 7)])
    if (flag(conf.int)) table else table[1:5]
  }
  table <- if (inherits(x, "e2b_balance")) one(x) else stack_subgroups(x, one)
  if (flag(parametric) && !inherits(x, "e2b_balance")) for_mice(table, x) else table
}

#' @importFrom generics tidy
#' @export
generics::tidy

#' @rdname tidy.e2b
#' @export
glance.e2b <- function(x, ...) {
  if (inherits(x, "e2b_balance")) {
    return(glance_weights(x))
  }
  stack_subgroups(x, function(curve) {
    cbind(
      data.frame(method = curve$method, curve = curve$curve, family = curve$family_name, cov.type = curve$cov_type),
      if (inherits(curve, "e2b_pooled")) curve[c("nobs", "imputations")] else glance_weights(curve$balance),
      p.value.flat = test_flat(curve)$p.value
    )
  })
}

#' @importFrom generics glance
#' @export
generics::glance

glance_weights <- function(balance) {
  as.data.frame(ask(balance, "weight_figures"))
}
