# Syntax that has a meaning of its own in survival, fixest, lme4 or mgcv, and that R would evaluate as numbers.

modelling_packages <- c("survival", "fixest", "lme4", "mgcv")
term_operators <- c("+", "-", "*", "/", ":", "^", "%in%", "(")

# Python has the list of these functions, and what to write for each.
special_functions <- function() {
  session$specials <- session$specials %||% unlist(python("special_functions"))
  session$specials
}

refuse_special <- function(term, name, columns = positional(term)) {
  refuse(python("special_term", text = deparse1(term), name = name, given = lapply(columns, deparse1, backtick = TRUE)))
}

positional <- function(call) {
  arguments <- as.list(call)[-1]
  unname(if (is.null(names(arguments))) arguments else arguments[!nzchar(names(arguments))])
}

# Every call within an expression.
check_specials <- function(expression, data, env) {
  queue <- list(expression)
  while (length(queue)) { # a loop, since long sums are deep
    term <- queue[[1]]
    queue <- queue[-1]
    if (!is.call(term)) next
    name <- function_name(term)
    if (name %in% c(special_functions(), ".") && is_special(term, name, env)) {
      refuse_special(term, if (name == "s" && identical(term$bs, "re")) "|" else name)
    }
    if (name %in% c("[", "[[")) check_brackets(term, data, env)
    queue <- c(Filter(is.call, as.list(term)[-1]), queue)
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
  # stats::lag() leaves a column as it is. The functions that are let through give the columns they stand for.
  !is.primitive(found) && environmentName(environment(found)) %in% c(modelling_packages, "stats") &&
    !name %in% c("i", "ref", "bin", "dummy", "nsk")
}

check_brackets <- function(term, data, env) {
  if (identical(term[[2]], quote(.))) refuse_special(term, ".")
  size <- length(column_named(term[[2]], data, env))
  is_column <- function(part) size > 1 && length(column_named(part, data, env)) == size
  slopes <- as.list(term)[-(1:2)]
  if (is_column(term[[2]]) && length(slopes) && all(vapply(slopes, function(part) any(vapply(summands(part), is_column, NA)), NA))) {
    refuse_special(term, "[", c(term[[2]], summands(slopes[[1]])))
  }
}

# Without data, as under with(), the columns are in the environment.
column_named <- function(name, data, env) {
  value <- if (is.name(name) && nzchar(name)) if (is.null(data)) get0(as.character(name), env) else data[[as.character(name)]]
  if (is.atomic(value) && is.null(dim(value))) value
}

summands <- function(term) {
  found <- list()
  while (is_call(term, "+") && length(term) == 3) {
    found <- c(list(term[[3]]), found)
    term <- term[[2]]
  }
  c(list(term), found)
}

# (1 | id) and (x || id) as terms, bare or within one of lme4's covariance structures. Between tests, or in I(),
# a bar is R's "or".
check_random_effects <- function(term) {
  queue <- list(term)
  while (length(queue)) {
    term <- queue[[1]]
    queue <- queue[-1]
    bar <- if (is_call(term, c("(", "us", "cs", "diag", "ar1")) && length(term) > 1) term[[2]] else if (is_call(term, "||")) term
    if (is_call(bar, c("|", "||")) && !is_test(bar[[3]])) refuse_special(term, "|", operands(bar[[3]], "/")[1])
    if (is_call(term, c(term_operators, "|"))) queue <- c(as.list(term)[-1], queue)
  }
}

is_test <- function(term) {
  is_call(without_brackets(term), c("<", "<=", ">", ">=", "==", "!=", "%in%", "!", "&", "|", "is.na"))
}

# The whole formula, before it is taken apart. Only the dose may be written s(a).
check_formula <- function(formula, data, has_outcome) {
  left <- if (length(formula) == 3) formula[[2]]
  right <- formula[[length(formula)]]
  if (is_call(left, "~")) refuse(says("no_instruments", deparse1(formula)))
  if (is_call(left, c("c", "cbind")) && length(left) > 2 && has_outcome) refuse(says("several_outcomes", deparse1(left)))
  check_random_effects(right)
  for (part in c(left, if (has_outcome) without_curve(right) else right)) check_specials(part, data, environment(formula))
}

# The parts of a right side, with the arguments of the dose's s() in its place.
without_curve <- function(right) {
  if (is_call(right, "|")) {
    return(c(without_curve(right[[2]]), right[[3]]))
  }
  do.call(c, lapply(summands(right), function(term) if (is_call(term, "s")) as.list(term)[-1] else list(term)))
}
