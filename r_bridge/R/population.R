# A curve is averaged over its own rows' confounders. Other packages would let a call choose other ones, and be ignored.

refuse_confounder <- function(name, ...) {
  refuse(
    "This fit averages over ", quoted(name), ", so it cannot say how the effect varies with that. ", ...,
    "For a curve in each subgroup, fit with by = ", name, "."
  )
}

# The columns that the curve reads.
predictor_columns <- function(fit) {
  c(dose_columns(fit), fit$dose_name, if (inherits(fit, "e2b_subgroups")) c(by_column(fit), all.vars(by_expression(fit))))
}

dose_columns <- function(fit) {
  intersect(c(all.vars(dose_expression(fit)), fit$dose_name), names(get_data.e2b(fit)))
}

# Rows that hold confounders must be those of the fit, or of some of its subgroups, perhaps several times over.
# `set` names the columns that a grid has given values of its own.
check_population <- function(fit, rows, argument, set = NULL) {
  rows <- as.data.frame(rows)
  terms <- adjusted_for(fit)
  own <- predictor_columns(fit)
  columns <- lapply(terms, function(term) setdiff(intersect(all.vars(term), names(rows)), own))
  for (label in names(Filter(length, columns))) {
    values <- tryCatch(suppressWarnings(evaluate(terms[[label]], rows, environment(formula(fit)) %||% baseenv())), error = identity)
    whole <- !any(columns[[label]] %in% set) && !inherits(values, "error") && NROW(values) == nrow(rows) &&
      any(vapply(parts_of(fit), holds_population, NA, label, as.matrix(values)[, 1], rows))
    if (!whole) {
      refuse_confounder(
        columns[[label]][1], argument, " sets it or picks rows, which would change nothing: leave the confounders out of it. "
      )
    }
  }
}

# The expressions of the confounders and the fixed effects, by their names among the fit's rows.
adjusted_for <- function(fit) {
  model <- first_request(fit)$model
  if (is.null(model)) {
    # The terms of a file are text, and are never evaluated.
    terms <- as.character(ask(fit, "adjusted_for"))
    columns <- unique(c(terms, unlist(lapply(terms, function(term) tryCatch(all.vars(str2lang(term)), error = function(error) NULL)))))
    return(sapply(columns, as.name, simplify = FALSE))
  }
  effects <- unname(model$roles[role_name(names(model$roles)) == "absorb"])
  effect <- function(label) one_factor(if (grepl("[(^]", label)) str2lang(label) else as.name(trimws(label)))
  c(
    stats::setNames(model$parts$variables, vapply(model$parts$variables, label_of, "")),
    sapply(effects, function(label) tryCatch(effect(label), error = function(error) as.name(label)), simplify = FALSE)
  )
}

holds_population <- function(fit, label, values, rows) {
  curves <- curves_of(fit)
  members <- if (inherits(fit, "e2b_subgroups")) split(values, subgroups_in(fit, rows)) else list(values)
  if (inherits(fit, "e2b_subgroups")) curves <- curves[names(members)]
  all(mapply(function(curve, values) {
    model <- curve[["request"]]$model
    if (is.null(model)) {
      return(length(values) >= curve$nobs && length(unique(values)) > 1)
    }
    ours <- as.matrix(model$frame[[label]])[in_subgroup(model, curve[["label"]]), 1]
    holds_values(values, ours, max(1, nrow(rows) %/% model$size))
  }, curves, members))
}

# Whether each of `ours` is among `theirs` as often as it should be. A missing one may have been imputed as any.
holds_values <- function(theirs, ours, copies) {
  key <- function(values) as.character(if (is.double(values)) signif(values, 8) else values)
  known <- unique(key(ours))
  count <- function(values) tabulate(match(key(values), known), length(known))
  sum(pmax(copies * count(ours) - count(theirs), 0)) <= sum(is.na(theirs))
}
