#' Estimate a dose-response curve
#'
#' Estimates what the mean outcome would be if every row had the same dose, for each dose. Nothing here
#' corrects for confounders that were not measured.
#'
#' @inheritParams balance
#' @inherit balance details
#' @param formula `outcome ~ s(dose) | confounders`. The dose is written `s(a)` for a spline, `a` for a
#'   straight line, `poly(a, 2)`, `piecewise(a)` or `local(a)`; `s(a, k = 5)` for a spline of at most that many basis
#'   functions; or `ns(a, 3)`, `bs(a, df = 5)` or `cut(a, breaks)`, unpenalised. In a trial the confounders are `1`.
#' @param data A data frame; a design from the survey package, subsetted or not; or imputations, whose fits are
#'   then pooled as by [pool()]. Names that are not in it are looked up where the formula was written.
#' @param method `"e2b"` (End-to-End Balancing), `"entropy"`, `"entropy-sw"`, `"ipw"`, `"permutation"`,
#'   `"none"`, a result of [balance()] or of WeightIt's `weightit()`, or your own weights as a vector or a one-sided formula.
#' @param curve `"spline"`, `"linear"`, `"polynomial"`, `"piecewise"` or `"local"`, in place of writing it in
#'   the formula.
#' @param family Without one, a flexible curve of a 0/1 or non-negative outcome stays in range, and a line is on
#'   the outcome's scale. Otherwise `gaussian`, `binomial` or `poisson`, with its canonical link, in any form that [glm()]
#'   takes. Coefficients are on the link's scale, and predictions on the outcome's.
#' @param doubly_robust Whether to subtract the confounding that a model of the outcome finds. By default,
#'   only under `"e2b"`.
#' @param training How `"e2b"` trains its network; see [training()].
#' @param event How each row's follow-up ended, given as `cluster` is, with 0 for censored. The outcome is then
#'   its time. More usual is an outcome `Surv(time, event)`, which keeps [survival::Surv()]'s own coding.
#' @param horizon The time by which the risk of the event is taken. Several give a curve for each.
#' @param cause The event of interest, when there are several. The others compete with it.
#' @param measure `"risk"`, or `"mean_time"` for the mean time free of the event up to the horizon.
#' @param exposure Each row's time at risk, given as `cluster` is, or as `offset(log(t))` in the formula. The
#'   outcome then counts events, the curve is all events over all time at risk, and the family is `poisson`.
#' @param absorb Fixed effects, such as a panel's units and periods: `~ state + year`, their names, or a list of
#'   vectors. They may instead follow a second `|` in the formula, as in `y ~ s(a) | x | state + year`, or
#'   without confounders `y ~ a | 1 | state`. `region^year` has an effect for each pair.
#' @param tolerance As in [balance()]. By default `"e2b"` relaxes what cannot be balanced, and zero forbids that.
#' @param by Subgroups, given as `cluster` is. Each is balanced on its own and gets its own curve.
#' @param modifier A number such as age, given as `cluster` is, with which the curve may change smoothly. It is always adjusted for.
#' @param cov_type `"default"` allows for the weights having been estimated, the outcome model's uncertainty and
#'   the smoother's bias. `"cluster"`, which giving
#'   `cluster` implies, does so for dependent rows. With fixed effects, `"default"` clusters by the first that has 20
#'   levels or more, and `"robust"` does not. `"HC0"` holds the weights fixed. `"bootstrap"` refits.
#'   `"survey"` and `"replicate"` are for complex surveys, and a design as `data` implies them.
#' @param cov_kwds A list: `replicates` (200) and `n_jobs` (1) for the bootstrap, and `groups`, which is
#'   another way to give `cluster`. For a survey's, see [balance()].
#' @param seed A whole number, which gives the same fit as in Python. By default it is drawn from R's
#'   generator, so that [set.seed()] fixes the result.
#' @return An `e2b_curve`: a list with `coefficients`, `weights`, `ess`, `balance`, `dose_range`, `seed`,
#'   and the doses and confounders as `treat` and `covs`. With `by`, an `e2b_subgroups`, whose `subgroups` is a list
#'   of these; so too with a `modifier` or several horizons, for which see [curve_at()]. See [e2b-methods], [summary.e2b()], [predict.e2b_curve()], [contrast()], [test_flat()],
#'   [sensitivity()], [plot.e2b_curve()] and [report()].
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + income + female + region, d, seed = 0)
#' summary(fit)
#' plot(fit)
#'
#' dose_response(event ~ dose | age, d, method = "entropy", family = binomial, cluster = clinic)
#' @export
dose_response <- function(formula, data = NULL, ..., subset = NULL, na.action = NULL, missing = "drop",
                          method = "e2b", curve = NULL, family = NULL, doubly_robust = NULL,
                          training = NULL, event = NULL, horizon = NULL, cause = NULL, measure = "risk",
                          exposure = NULL, absorb = NULL, by = NULL, modifier = NULL,
                          moments = 1, marginal_moments = 1, interactions = FALSE, tolerance = NULL,
                          sample_weights = NULL, base_weights = NULL,
                          cluster = NULL, cov_type = NULL, cov_kwds = NULL, seed = NULL, design = NULL) {
  refuse_dots(...)
  data <- data_or_design(data, design)
  call <- written_call(design_as_data(match.call()), data, environment())
  data <- mark_unpooled(data, call)
  if (is_imputed(data)) {
    return(fit_imputed(call, data, parent.frame()))
  }
  if (inherits(method, "weightit")) {
    return(fit_weightit(call, data, method, parent.frame()))
  }
  data <- design_variables(data)
  given <- if (is.numeric(method) || inherits(method, "formula")) read_role(substitute(method), method, data, parent.frame())
  for_all_rows <- !is.null(given) && length(given$value) == NROW(data)
  request <- read_request(environment(), parent.frame(), has_outcome = TRUE, if (for_all_rows) list(weights = given))
  request$options[c("method", "family", "training")] <- list(
    if (is.null(given)) method, family_of(family), training_options(training)
  )
  if (inherits(method, "e2b_balance")) {
    request$model <- with_weights(request$model, balance_weights(method, request$model))
  } else if (!is.null(given) && !for_all_rows) {
    request$model <- with_weights(request$model, given$value)
  }
  request$fit_options$seed <- if (is.null(seed)) sample.int(.Machine$integer.max, 1) else without_na(seed)
  fit_request(request, call)
}

family_of <- function(family) {
  if (is.null(family)) {
    return(NULL)
  }
  if (is.function(family)) family <- family()
  is_object <- inherits(family, "family")
  # The sandwich has no dispersion, so a quasi family is the same fit.
  list(name = sub("^quasi(.)", "\\1", if (is_object) family$family else family), link = if (is_object) family$link)
}

# Finished weights for the rows that were kept.
with_weights <- function(model, weights) {
  if (length(weights) != nrow(model$frame)) {
    refuse("method has ", length(weights), " weights, for ", nrow(model$frame), " rows kept. Give one for each row.")
  }
  model$roles[["weights"]] <- "(method)"
  model$frame[["(method)"]] <- weights
  model
}

# A balance may have rows that the curve drops, such as those without an outcome.
balance_weights <- function(balance, model) {
  rows <- seq_along(balance$weights)
  if (length(rows) > nrow(model$frame) && !is.null(balance$request)) {
    rows <- match(row.names(model$frame), row.names(balance$request$model$frame))
  }
  require_same_dose(model, balance$treat[rows])
  balance$weights[rows]
}

require_same_dose <- function(model, theirs) {
  name <- label_of(model$parts$dose)
  python("require_same_dose", name = name, ours = for_python(model$frame[[name]]), theirs = for_python(theirs))
}

#' Options of end-to-end training
#'
#' `training()` changes the default algorithm, and `training_as_published()` that of Bahadori, Tchetgen
#' Tchetgen and Heckerman (2022). Pass `doubly_robust = FALSE` with the latter to estimate the curve from the
#' weights alone, as they do. An option that is left `NULL` keeps that algorithm's value.
#'
#' @param ... For `training_as_published()`, the arguments of `training()`. Otherwise it must be empty.
#' @param features The network's input: `"full"` or `"log-density"`.
#' @param responses Where the random response functions come from: `"pilot"`, the outcome model, or
#'   `"blind"`, a prior that takes only the outcome's variance and noise level.
#' @param batch How many responses to draw in a step, in place of their exact expectation.
#' @param split The share of the rows on which the weights are solved; the error is measured on the rest.
#' @param steps,learning_rate Of the optimiser, Adam.
#' @return The value of `training` for [dose_response()].
#' @examplesIf e2bstat_available()
#' d <- simulate_study(300, seed = 0)
#' dose_response(outcome ~ s(dose) | age, d, training = training(responses = "blind"), seed = 0)
#' training_as_published(steps = 100)
#' @export
training <- function(..., features = NULL, responses = NULL, batch = NULL, split = NULL, steps = NULL,
                     learning_rate = NULL) {
  refuse_dots(...)
  options <- list(
    published = FALSE, features = features, responses = responses, batch = batch, split = split,
    steps = steps, learning_rate = learning_rate
  )
  if (any(vapply(options, is.function, NA))) refuse("Functions as features or responses work from Python only.")
  structure(Filter(Negate(is.null), options), class = "e2b_training")
}

#' @rdname training
#' @export
training_as_published <- function(...) {
  replace(training(...), "published", TRUE)
}

training_options <- function(training) {
  if (!is.null(training)) require_class(training, "e2b_training", "training = training(...)")
  unclass(training)
}

#' Simulate an observational study
#'
#' Age, income, sex and region drive both the dose and the outcome. The true curve of `outcome` is
#' `10 + 6 * plogis(dose - 5)`.
#'
#' @param rows The number of people.
#' @param seed A whole number, which gives the same data as Python's `e2bstat.datasets.simulate`. By default
#'   it is drawn from R's generator.
#' @return A data frame with `outcome`, the binary outcome `event`, `dose`, the confounders `age`, `income`,
#'   `female` and `region`, the cluster `clinic`, and `survey_weight`.
#' @examplesIf e2bstat_available()
#' head(simulate_study(seed = 0))
#' @export
simulate_study <- function(rows = 1000, seed = NULL) {
  if (is.null(seed)) seed <- sample.int(.Machine$integer.max, 1)
  as_frame(python("simulate", rows = rows, seed = seed))[-1]
}
