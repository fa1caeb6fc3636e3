# modelsummary asks parameters and performance before broom. Their defaults would work out normal intervals, and show
# glance()'s figures to eleven decimals. It hands them its own dots too, so only their documented arguments are checked.

#' @exportS3Method parameters::model_parameters
model_parameters.e2b <- function(model, ci = 0.95, ci_method = NULL, bootstrap = FALSE, iterations = NULL,
                                 standardize = NULL, exponentiate = FALSE, p_adjust = NULL, vcov = NULL, vcov_args = NULL,
                                 include_info = FALSE, keep = NULL, drop = NULL, effects = "fixed", component = "all", ...) {
  refuse_given(
    vcov = if (!is.matrix(vcov)) vcov, vcov_args = vcov_args, bootstrap = bootstrap, iterations = iterations,
    .advice = own_covariance
  )
  refuse_given(standardize = standardize, .advice = "Write scale() around the dose or the outcome in the formula.")
  refuse_given(include_info = include_info, .advice = "Use summary().")
  one_of(ci_method %||% "wald", "wald", "ci_method")
  check_components(effects, component)
  if (identical(exponentiate, "nongaussian")) {
    exponentiate <- !inherits(model, "e2b_balance") && require_one_link(model) != "identity"
  }
  table <- tidy(model, conf.int = TRUE, conf.level = ci %||% 0.95)
  if (is.matrix(vcov)) table <- with_covariance(table, vcov, get_df.e2b(model), ci %||% 0.95)
  if (flag(exponentiate)) {
    table[c("estimate", "conf.low", "conf.high")] <- exp(table[c("estimate", "conf.low", "conf.high")])
    # Unlike broom, parameters gives the ratio's own standard error, by the delta method.
    table$std.error <- table$estimate * table$std.error
  }
  if (inherits(model, "e2b_subgroups")) {
    table$term <- paste0(table$term, " [", by_column(model), " = ", table[[1]], "]")
    table <- table[-1]
  }
  names(table) <- c("Parameter", "Coefficient", "SE", "t", "p", "CI_low", "CI_high")
  table <- table[matches(table, keep, TRUE) & !matches(table, drop, FALSE), seq_len(if (is.null(ci)) 5 else 7)]
  if (!is.null(p_adjust)) table$p <- stats::p.adjust(table$p, one_of(p_adjust, stats::p.adjust.methods))
  structure(
    table,
    class = c("parameters_model", "data.frame"), row.names = seq_len(nrow(table)), ci = ci, exponentiate = exponentiate,
    p_adjust = p_adjust
  )
}

with_covariance <- function(table, vcov, df, level) {
  if (any(dim(vcov) != nrow(table))) refuse("vcov must have a row and a column for each of the ", nrow(table), " parameters.")
  table$std.error <- unname(sqrt(diag(vcov)))
  table$statistic <- table$estimate / table$std.error
  table$p.value <- 2 * stats::pt(-abs(table$statistic), df)
  margin <- stats::qt((1 + level) / 2, df) * table$std.error
  replace(table, c("conf.low", "conf.high"), list(table$estimate - margin, table$estimate + margin))
}

matches <- function(table, patterns, otherwise) {
  if (is.null(patterns)) {
    return(rep(otherwise, nrow(table)))
  }
  if (!is.character(patterns) || !is.null(names(patterns))) refuse("keep and drop must be patterns for the parameters' names.")
  grepl(paste(patterns, collapse = "|"), table$Parameter, perl = TRUE)
}

#' @exportS3Method performance::model_performance
model_performance.e2b <- function(model, metrics = "all", ...) {
  if (!all(tolower(metrics) %in% c("all", "common", "none"))) {
    refuse("metrics cannot be ", quoted(metrics), ": a weighted curve has no likelihood or measure of fit. Use glance().")
  }
  data.frame(nobs = nobs(model))
}

#' @exportS3Method modelsummary::glance_custom
glance_custom.e2b <- function(x, ...) {
  curves <- curves_of(x)
  sizes <- vapply(curves, function(curve) mean(ask(curve, "effective_sizes")), 0)
  list2DF(Filter(Negate(is.null), list(
    `Effective sample size` = paste(sprintf("%.0f", sizes), collapse = ", "),
    Imputations = if (inherits(curves[[1]], "e2b_pooled")) as.character(curves[[1]]$imputations),
    Method = curves[[1]][["method_name"]]
  )))
}
