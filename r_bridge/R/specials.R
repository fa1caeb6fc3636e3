# Syntax that has a meaning of its own in survival, fixest, lme4 or mgcv, and that R would evaluate as numbers.

dependent_rows <- paste(
  "For rows that are dependent, pass the groups as cluster. For an effect of each group, name them after a",
  "second |, as in y ~ a | x | id."
)
flexible_term <- "Write a flexible confounder as ns(x, 4), and a flexible dose as s(a)."
one_model <- "Fit one model at a time, as with lapply() over the formulas."

# For each special function, what it is there and what to write here.
special_terms <- list(
  list("cluster", "survival's term for clustered errors", "Take it out of the formula, and pass its column as cluster."),
  list("strata", "survival's term for strata", "Write factor() in its place to adjust for them, or pass by for a curve in each."),
  list(c("frailty", "frailty.gamma", "frailty.gaussian", "frailty.t"), "survival's random effect", dependent_rows),
  list("tt", "survival's time-varying term", "Write the confounder as it was at the start of follow-up."),
  list("pspline", "survival's penalised spline", flexible_term),
  list("ridge", "survival's penalised term", "Join its columns with +."),
  list("s", "mgcv's smooth", paste(flexible_term, 'For bs = "re", pass the groups as cluster.')),
  list(c("te", "ti", "t2"), "mgcv's tensor smooth", "Write confounders as ns(x, 3) * ns(z, 3). For a curve in each subgroup, pass by."),
  list("i", "fixest's factor", "Write factor(g), or factor(g):x for its slopes."),
  list(c("l", "f", "d", "lag"), "a panel's lag, lead or difference", "Make it a column of the data first, within each unit."),
  list(c("sw", "sw0", "csw", "csw0", "mvsw"), "fixest's list of models", one_model),
  list(c("sunab", "sunab_att"), "fixest's event study", "Write the periods as fixed effects, as in y ~ a | x | id + year."),
  list(c(".", "..", "regex"), "fixest's macro", "Write the columns out, or build the formula with reformulate().")
)

neighbours <- c("survival", "fixest", "lme4", "mgcv")
term_operators <- c("+", "-", "*", "/", ":", "^", "%in%", "(")

refuse_special <- function(term, meaning, advice) {
  refuse(quoted(deparse1(term)), " is ", meaning, ", which is not supported here. ", advice)
}

# Every call within an expression.
check_specials <- function(expression, data, env) {
  waiting <- list(expression)
  while (length(waiting)) { # a loop, since long sums are deep
    term <- waiting[[1]]
    waiting <- waiting[-1]
    if (!is.call(term)) next
    name <- function_name(term)
    for (special in special_terms) {
      if (name %in% special[[1]] && is_special(term, name, env)) refuse_special(term, special[[2]], special[[3]])
    }
    if (name %in% c("[", "[[")) check_brackets(term, data, env)
    waiting <- c(Filter(is.call, as.list(term)[-1]), waiting)
  }
}

function_name <- function(call) {
  head <- if (is_call(call[[1]], c("::", ":::"))) call[[1]][[3]] else call[[1]]
  if (is.name(head)) as.character(head) else ""
}

# A function of the user's, or of an unrelated package, means what it does in lm().
is_special <- function(call, name, env) {
  found <- if (is.name(call[[1]])) get0(name, env, "function") else tryCatch(eval(call[[1]], env), error = function(error) NULL)
  if (is.null(found)) {
    return(TRUE)
  }
  # stats::lag() leaves a column as it is. fixest::i() gives the columns that it stands for.
  !is.primitive(found) && environmentName(environment(found)) %in% c(neighbours, "stats") && name != "i"
}

check_brackets <- function(term, data, env) {
  if (identical(term[[2]], quote(.))) {
    refuse_special(term, "fixest's macro", "Write the columns out, or build the formula with reformulate().")
  }
  size <- length(column_named(term[[2]], data, env))
  is_column <- function(part) size > 1 && length(column_named(part, data, env)) == size
  slopes <- as.list(term)[-(1:2)]
  if (is_column(term[[2]]) && all(vapply(slopes, function(part) any(vapply(summands(part), is_column, NA)), NA))) {
    refuse_special(term, "fixest's varying slope", "Write it among the confounders, as factor(id):x.")
  }
}

# Without data, as under with(), the columns are in the environment.
column_named <- function(name, data, env) {
  value <- if (is.name(name) && nzchar(name)) if (is.null(data)) get0(as.character(name), env) else data[[as.character(name)]]
  if (is.atomic(value) && is.null(dim(value))) value
}

summands <- function(term) {
  if (is_call(term, "+")) do.call(c, lapply(as.list(term)[-1], summands)) else list(term)
}

# (1 | id) and (x || id) as terms, bare or within one of lme4's covariance structures. In I(), a bar is R's "or".
check_random_effects <- function(term) {
  waiting <- list(term)
  while (length(waiting)) {
    term <- waiting[[1]]
    waiting <- waiting[-1]
    if (is_call(term, c("(", "us", "cs", "diag", "ar1")) && length(term) > 1 && is_call(term[[2]], c("|", "||")) || is_call(term, "||")) {
      refuse_special(term, "lme4's random effect", dependent_rows)
    }
    if (is_call(term, c(term_operators, "|"))) waiting <- c(as.list(term)[-1], waiting)
  }
}

# The whole formula, before it is taken apart. Only the dose may be written s(a).
check_formula <- function(formula, data) {
  env <- environment(formula)
  left <- if (length(formula) == 3) formula[[2]]
  right <- formula[[length(formula)]]
  if (is_call(left, "~")) {
    refuse_special(formula, "fixest's formula for instruments", "Write outcome ~ dose | confounders | fixed effects.")
  }
  if (is_call(left, "c") && length(left) > 2) refuse_special(left, "fixest's list of outcomes", one_model)
  check_random_effects(right)
  for (part in c(left, without_curve(right))) check_specials(part, data, env)
}

# The parts of a right side, with the arguments of the dose's s() in its place.
without_curve <- function(right) {
  if (!is_call(right, "|")) {
    return(list(right))
  }
  if (is_call(right[[2]], "|")) {
    return(c(without_curve(right[[2]]), right[[3]]))
  }
  c(do.call(c, lapply(summands(right[[2]]), function(term) if (is_call(term, "s")) as.list(term)[-1] else list(term))), right[[3]])
}
