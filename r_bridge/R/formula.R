# What a formula asks for: the outcome, the dose, the curve and the confounder terms. Its `roles` are the
# expressions that it gives for options with a value for each row, named by Python's keys for them.

read_formula <- function(formula, has_outcome, columns, reserved) {
  right <- formula[[length(formula)]]
  if (length(formula) != 3 || is_call(right, "|") != has_outcome) {
    refuse(says("wrong_form", deparse1(formula), has_outcome))
  }
  absorbed <- split_absorbed(right)
  right <- absorbed$rest
  parts <- if (has_outcome) {
    offset <- split_offset(right)
    right <- offset$right
    c(list(outcome = formula[[2]], roles = offset$roles), read_dose(right[[2]], environment(formula)))
  } else {
    list(dose = formula[[2]], curve = "linear", degree = 2)
  }
  parts$roles <- c(parts$roles, absorbed$roles)
  if (".imp" %in% columns) reserved <- c(reserved, ".imp", ".id")
  others <- setdiff(columns, c(unlist(lapply(c(parts$outcome, parts$dose, parts$roles), all.vars)), reserved))
  if (has_outcome && identical(right[[3]], quote(.)) && !length(c(others, absorbed$roles))) refuse(says("empty_dot"))
  c(parts, read_terms(if (has_outcome) right[[3]] else right, others))
}

# update.formula() would take `dose | confounders` for one term.
updated_formula <- function(old, new) {
  right <- new[[length(new)]]
  if (length(new) == 3) old[[2]] <- with_dot(new[[2]], old[[2]])
  if (has_fixed_effects(old[[3]]) || has_fixed_effects(right)) {
    return(with_fixed_effects(old, right))
  }
  if (!is_call(old[[3]], "|")) {
    old[[3]] <- with_dot(right, call("(", old[[3]]))
    return(old)
  }
  if (is_call(right, "|")) {
    old[[3]][[2]] <- with_dot(right[[2]], old[[3]][[2]])
    right <- right[[3]]
  }
  old[[3]][[3]] <- with_dot(right, call("(", old[[3]][[3]]))
  old
}

with_dot <- function(expression, dot) {
  do.call(substitute, list(expression, list(. = dot)))
}

is_call <- function(expression, names) {
  is.call(expression) && is.name(expression[[1]]) && as.character(expression[[1]]) %in% names
}

label_of <- function(expression) {
  enc2utf8(if (is.name(expression)) as.character(expression) else deparse1(expression))
}

read_dose <- function(term, env) {
  if (!is.null(chosen <- read_chosen(term))) {
    return(chosen)
  }
  curves <- c(s = "spline", piecewise = "piecewise", local = "local")
  if (is_call(term, names(curves)) && length(term) == 2) {
    return(list(dose = term[[2]], curve = curves[[as.character(term[[1]])]], degree = 2))
  }
  if (is_call(term, "poly")) {
    given <- tryCatch(match.call(function(x, degree, raw) NULL, term), error = function(error) NULL)
    if (!is.null(given$degree)) {
      return(list(dose = given$x, curve = "polynomial", degree = as.double(eval(given$degree, env))))
    }
  }
  if (is_call(term, "s") && length(term) > 2) refuse(says("smooth_with_options", deparse1(term), deparse1(term[[2]])))
  if (is_call(without_brackets(term), c(names(curves), "poly", term_operators, "|")) || !is.language(term)) {
    refuse(says("not_one_dose", deparse1(term)))
  }
  list(dose = term, curve = "linear", degree = 2)
}

# The variables that the terms use, and for each term the positions of its own among them.
read_terms <- function(right, others) {
  dot <- Reduce(function(left, name) call("+", left, name), lapply(others, as.name), 1)
  right <- with_dot(right, call("(", dot))
  # Python counts the columns exactly. This only keeps terms() from running for hours.
  if (count_terms(right) > 20000) refuse(says("too_many_terms", deparse(right, nlines = 1)))
  if (is_call(right, c("<", "<=", ">", ">=", "==", "!=", "&")) && any(vapply(as.list(right), is_call, NA, c("+", "-")))) {
    refuse(says("sum_in_a_test", deparse1(right)))
  }
  terms <- terms_of(checked_terms(right))
  if (!is.null(attr(terms, "offset"))) {
    refuse("The formula has an offset(), which is not a confounder. Only dose_response() takes one, as + offset(log(t)).")
  }
  if (length(attr(terms, "term.labels")) == 0) {
    return(list(variables = list(), terms = list()))
  }
  members <- attr(terms, "factors") > 0
  variables <- as.list(attr(terms, "variables"))[-1]
  # terms() takes each copy of a call that holds NA for another variable.
  used <- unique(variables[rowSums(members) > 0])
  places <- match(vapply(variables, label_of, ""), vapply(used, label_of, ""))
  list(variables = used, terms = unique(lapply(seq_len(ncol(members)), function(term) sort(unique(places[members[, term]])))))
}

terms_of <- function(right) {
  force(right)
  tryCatch(
    stats::terms(stats::as.formula(call("~", right)), keep.order = TRUE),
    error = function(error) refuse(says("not_a_term", deparse1(right)))
  )
}

# Refuses what terms() would silently take for nothing, such as 1 * x, and puts powers in the order of their degrees.
checked_terms <- function(term) {
  rest <- list()
  while (is_call(term, c("+", "-")) && length(term) == 3) {
    rest <- c(list(list(term[[1]], checked_terms(term[[3]]))), rest)
    term <- term[[2]]
  }
  if (is_call(term, c("(", "+"))) term <- call("(", checked_terms(term[[2]]))
  if (is_call(term, "^")) term <- checked_power(term)
  if (is_call(term, c(":", "*", "/", "%in%"))) term[2:3] <- lapply(as.list(term)[2:3], checked_operand, term)
  for (each in rest) term <- as.call(list(each[[1]], term, each[[2]]))
  term
}

checked_operand <- function(part, term) {
  if (!is.language(part)) refuse(says("not_a_term", deparse1(term)))
  checked <- checked_terms(part)
  if (is.call(part) && !length(labels(terms_of(checked)))) refuse(says("no_term", deparse1(part), deparse1(term)))
  checked
}

checked_power <- function(term) {
  base <- checked_operand(term[[2]], term)
  if (length(all.vars(term[[3]]))) refuse(do.call(says, c(list("power_of_labels", deparse1(term)), lapply(operands(term, "^"), deparse1))))
  if (length(labels(terms_of(base))) == 1) refuse(says("crosses_itself", deparse1(term)))
  if (!is.numeric(term[[3]]) || !term[[3]] %in% 1:20) refuse(says("not_a_degree", deparse1(term[[3]]), deparse1(term)))
  call("(", Reduce(function(lower, power) call("+", lower, call("^", base, power)), seq_len(term[[3]])[-1], base))
}

count_terms <- function(term) {
  count <- 0
  while (is_call(term, c("+", "-")) && length(term) == 3) { # a loop, since long sums are deep
    count <- count + count_terms(term[[3]])
    term <- term[[2]]
  }
  if (is_call(term, "(") && is_call(term[[2]], "|") && is_test(term[[2]][[3]])) {
    return(count + 1)
  }
  if (is_call(term, "|")) refuse("There is a | among the confounders. Join them with +.")
  if (is_call(term, "^") && is.numeric(term[[3]])) {
    base <- count_terms(term[[2]])
    return(count + sum(choose(base, seq_len(min(term[[3]], base)))))
  }
  if (!is_call(term, c("(", ":", "*", "/", "%in%"))) {
    return(count + is.language(term))
  }
  sides <- vapply(as.list(term)[-1], count_terms, 0)
  count + prod(sides) + is_call(term, c("*", "/")) * sum(sides)
}
