# Options that take labels, such as cluster and by. Between labels, an operator is a formula's and not arithmetic.

label_operators <- c("^", ":", "/")

# One label for each combination of the others.
combination <- function(parts) {
  as.call(c(quote(interaction), parts, drop = TRUE, sep = "^"))
}

without_brackets <- function(term) {
  while (is_call(term, "(")) term <- term[[2]]
  term
}

operands <- function(term, operators) {
  term <- without_brackets(term)
  if (is_call(term, operators) && length(term) == 3) do.call(c, lapply(as.list(term)[-1], operands, operators)) else list(term)
}

# Whether operators stand between columns alone. With a number among them, as in 100 * school + class, they are arithmetic.
joins_columns <- function(term, data, env) {
  parts <- operands(term, c(term_operators, "|", "||"))
  is_column <- function(part) {
    value <- if (is.language(part)) tryCatch(evaluate(part, data, env), e2bstat_error = function(error) NULL)
    length(value) > 1 && (!is.data.frame(data) || length(value) == nrow(data))
  }
  length(parts) > 1 && all(vapply(parts, is_column, NA))
}

# The expression that gives the labels which `term` stands for.
labels_in <- function(term, data, env, option) {
  term <- without_brackets(term)
  if (is_call(term, c("|", "||")) && !all(vapply(as.list(term)[-1], function(side) is.logical(evaluate(side, data, env)), NA))) {
    refuse(option, " cannot be ", quoted(deparse1(term)), ", which is a random effect. Name the groups alone, as ~ clinic does.")
  }
  if (is_call(term, "|") || !joins_columns(term, data, env)) {
    return(term)
  }
  parts <- operands(term, label_operators)
  if (any(vapply(parts, is_call, NA, c(term_operators, "|", "||")))) refuse_several(option, deparse1(term))
  combination(parts)
}

refuse_several <- function(option, given) {
  refuse(
    option, " takes one set of labels, not ", quoted(given), ". Name one column, or write a^b for each pair of a and b. ",
    "Put arithmetic inside I()."
  )
}

# As read_role(), for the option of that name.
labels_reader <- function(option) {
  function(expression, value, data, env) {
    check_bare(expression, data, env)
    labels <- if (joins_columns(expression, data, env) || is_call(expression, "||")) labels_in(expression, data, env, option)
    if (is_combination(labels)) {
      return(read_combination(labels, data, env))
    }
    value <- text_as_labels(argument_value(expression, value, data, env), data, env)
    columns <- if (is.list(value)) names(value) else if (is.character(value) && !anyDuplicated(value) && all(value %in% names(data))) value
    if (length(columns) > 1) refuse_several(option, columns)
    if (inherits(value, "formula") && length(value) == 2) {
      check_specials(value[[2]], data, environment(value))
      labels <- labels_in(value[[2]], data, environment(value), option)
      if (is_combination(labels)) {
        return(read_combination(labels, data, environment(value)))
      }
    }
    role_from(expression, value, data, env)
  }
}

# As labels_reader(). Two kinds of cluster are written as in fixest, and the `second` comes within the first.
clusters_reader <- function(option) {
  one <- labels_reader(option)
  function(expression, value, data, env) {
    check_bare(expression, data, env)
    is_sum <- function(term, env) is_call(without_brackets(term), "+") && joins_columns(term, data, env)
    if (is_sum(expression, env)) {
      value <- stats::as.formula(call("~", expression), env)
    } else if (joins_columns(expression, data, env) || is_call(expression, "||")) {
      return(one(expression, value, data, env))
    } else {
      value <- text_as_labels(argument_value(expression, value, data, env), data, env)
    }
    if (inherits(value, "formula") && length(value) == 2 && is_sum(value[[2]], environment(value))) {
      ways <- lapply(unique(operands(value[[2]], "+")), function(term) stats::as.formula(call("~", term), environment(value)))
    } else if (is.matrix(value) && ncol(value) > 1) {
      ways <- as.data.frame(value)
    } else if (is.list(value) || (is.character(value) && !anyDuplicated(value) && all(value %in% names(data)))) {
      ways <- as.list(value)
    } else {
      return(one(expression, value, data, env))
    }
    if (!length(ways) %in% 1:2) refuse(says("too_many_ways", option, length(ways)))
    read <- lapply(ways, function(way) one(NULL, way, data, env))
    c(read[[1]], if (length(read) == 2) list(second = read[[2]]))
  }
}

# Python's "school^class" as a formula. A column's own name comes first.
text_as_labels <- function(value, data, env) {
  if (!is.character(value) || length(value) != 1 || value %in% names(data)) {
    return(value)
  }
  term <- tryCatch(str2lang(sub("^ *~", "", value)), error = function(error) NULL)
  # Text is never run, so only columns may stand between its operators.
  parts <- operands(term, term_operators)
  if (all(vapply(parts, is.name, NA)) && all(all.vars(term) %in% names(data))) stats::as.formula(call("~", term), env) else value
}

# A bare argument that names no column is the caller's own R.
check_bare <- function(expression, data, env) {
  if (!is_call(expression, "~") && any(all.vars(expression) %in% names(data))) check_specials(expression, data, env)
}

is_combination <- function(expression) {
  is_call(expression, "interaction") && identical(expression$sep, "^")
}

read_combination <- function(labels, data, env) {
  parts <- as.list(labels)[-1][!nzchar(names(labels)[-1])]
  list(
    value = evaluate(labels, data, env), label = paste(vapply(parts, label_of, ""), collapse = "^"),
    column = unlist(lapply(parts, column_of)), expression = labels
  )
}
