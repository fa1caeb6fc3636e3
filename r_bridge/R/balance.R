#' Entropy balancing weights for a continuous treatment
#'
#' Finds the weights nearest to equal that leave the dose uncorrelated with the confounders. It returns
#' balanced weights or signals an `e2bstat_balance_error`; see [e2bstat-conditions].
#'
#' The formula's terms are evaluated as [lm()] evaluates them. `.` leaves out the columns that other
#' arguments use as weights, clusters or subgroups. Blank text counts as missing. A missing weight, an
#' infinite value and the logarithm of a negative number are errors. So are other packages' special terms, such as
#' `cluster(id)`, `strata(g)`, `(1 | id)` and `te(x, z)`.
#'
#' @param formula `dose ~ confounders`.
#' @param data A data frame, or a design from the survey package's `svydesign()` or `svrepdesign()`, subsetted or
#'   not. Names that are not in it are looked up where the formula was written.
#' @param ... Must be empty. The arguments after it need their full names.
#' @param subset The rows to use, as in [lm()]. The others still count in a survey's design.
#' @param na.action As in [lm()]. If it is not given, dropping rows gives a warning.
#' @param missing `"raise"` is the same as `na.action = na.fail`. `"keep"` keeps the rows that lack a confounder, which
#'   gets an indicator and a filled value, or a level of its own. That assumes that it does not confound where it is
#'   missing. It also keeps those that lack the outcome, which must be missing at random given the dose and the
#'   confounders, except with `Surv()` or fixed effects. `na.action` deals with the other gaps.
#' @param moments Powers of each non-binary confounder, up to this one, are made uncorrelated with the dose.
#' @param marginal_moments Powers of the dose and of each non-binary confounder, up to this one, keep their
#'   means.
#' @param interactions Whether products of two confounders are balanced too.
#' @param tolerance The largest correlation with the dose to allow: one number, or a vector named by term.
#' @param sample_weights Survey or frequency weights, which the final weights include. Like `base_weights`
#'   and `cluster`, it may be a bare column, a one-sided formula, a column's name or a vector.
#' @param base_weights The weights to stay near, in place of equal ones.
#' @param cluster Each row's cluster, for the standard errors. `~ school^class` has one for each pair, and
#'   `~ state + year` clusters in two ways.
#' @param cov_type `"default"`; `"cluster"`, which giving `cluster` implies; or for a complex survey, `"survey"` or
#'   `"replicate"`, which a design as `data` implies.
#' @param cov_kwds A list. Its element `groups` is another way to give `cluster`. `"survey"` also takes
#'   `strata`, `fpc` and `lonely`. `"replicate"` takes `weights`, the columns of whole replicate weights, with
#'   `scale`, `rscales`, `mse` (`TRUE`) and `df`.
#' @param design The survey package's name for `data`.
#' @return An `e2b_balance`: a list with `weights` (of mean one), `ess` (Kish's effective sample size),
#'   and the doses and confounders as `treat` and `covs`. See [e2b-methods], [summary.e2b()], [balance_table()] and
#'   [plot.e2b_balance()].
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' b <- balance(dose ~ age + log(income) + female + region, d, moments = 2)
#' summary(b)
#' head(weights(b))
#' @export
balance <- function(formula, data = NULL, ..., subset = NULL, na.action = NULL, missing = "drop",
                    moments = 1, marginal_moments = 1, interactions = FALSE, tolerance = 0,
                    sample_weights = NULL, base_weights = NULL,
                    cluster = NULL, cov_type = NULL, cov_kwds = NULL, design = NULL) {
  refuse_dots(...)
  call <- design_as_data(match.call())
  data <- design_variables(mark_unpooled(data_or_design(data, design), call))
  request <- read_request(environment(), parent.frame(), has_outcome = FALSE)
  fit_request(request, call)
}

#' Diagnostics of the weights
#'
#' `balance_table()` gives each term's correlation with the dose before and after weighting, for terms that
#' were not constrained too. `weights_se()` gives each weight's standard error, by Theorem 2 of Bahadori,
#' Tchetgen Tchetgen and Heckerman (2022). `ess_near()` gives the effective number of rows within a
#' twentieth of the range of each dose.
#'
#' @param fit A result of [balance()] or [dose_response()]. `balance_table()` also takes subgroups,
#'   with a block for each, and a pooled result, for which it shows each term's largest correlation. The other two
#'   need one of `fit$subgroups` or `fit$parts`.
#' @param doses By default, five quantiles.
#' @return A data frame, or for `weights_se()` a vector like `weights(fit)`.
#' @examplesIf e2bstat_available()
#' b <- balance(dose ~ age + region, simulate_study(500, seed = 0))
#' balance_table(b)
#' head(weights_se(b))
#' ess_near(b, c(3, 5, 7))
#' @export
balance_table <- function(fit) {
  as_frame(ask(fit, "balance_table"))
}

#' @rdname balance_table
#' @export
weights_se <- function(fit) {
  errors <- ask(balance_of(fit), "weights_se")
  stats::napredict(fit$na.action, errors)
}

#' @rdname balance_table
#' @export
ess_near <- function(fit, doses = NULL) {
  with_raw_dose(as_frame(ask(balance_of(fit), "ess_near", doses = as_doses(doses))), fit)
}

balance_of <- function(fit) {
  if (inherits(fit, "e2b_curve") && !inherits(fit, "e2b_pooled")) fit <- fit$balance
  require_class(fit, "e2b_balance", "one set of weights: a balance, a curve, or one of fit$subgroups or fit$parts")
  fit
}
