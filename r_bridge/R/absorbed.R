# The third part of a formula: fixed effects, written as in fixest.

# From `dose | confounders | state + year`, the first two parts and the roles that the third gives.
split_absorbed <- function(right) {
  if (!has_fixed_effects(right)) {
    return(list(rest = right))
  }
  if (has_fixed_effects(right[[2]])) refuse(says("too_many_parts"))
  list(rest = right[[2]], roles = keyed("absorb", factors_in(right[[3]])))
}

has_fixed_effects <- function(right) {
  is_call(right, "|") && is_call(right[[2]], "|")
}

# An expression for each factor of a sum. state^year, state:year and state/year have a level for each pair.
factors_in <- function(term) {
  if (is_call(term, "(")) {
    return(factors_in(term[[2]]))
  }
  if (is_call(term, "+")) {
    return(unique(do.call(c, lapply(as.list(term)[-1], factors_in))))
  }
  list(one_factor(term))
}

one_factor <- function(term) {
  parts <- operands(term, label_operators)
  for (part in parts) {
    if (!length(setdiff(all.vars(part), ".")) || is_call(part, c(term_operators, "|", "||", "[", "offset"))) {
      refuse(says("not_a_fixed_effect", deparse1(part)))
    }
  }
  if (length(parts) > 1) combination(parts) else parts[[1]]
}

# absorb = state + year is read as its formula is.
read_effects <- function(expression, value, data, env) {
  check_bare(expression, data, env)
  if (joins_columns(expression, data, env)) {
    return(read_several(NULL, stats::as.formula(call("~", expression), env), data, env))
  }
  value <- argument_value(expression, value, data, env)
  if (is.character(value) && !anyDuplicated(value)) {
    return(do.call(c, lapply(unname(value), function(text) read_several(NULL, text_as_labels(text, data, env), data, env))))
  }
  read_several(expression, value, data, env)
}

# For update(): the first two parts are updated as usual, and the fixed effects stay unless `right` names them.
with_fixed_effects <- function(old, right) {
  effects <- if (has_fixed_effects(old[[3]])) old[[3]][[3]]
  old[[3]] <- split_absorbed(old[[3]])$rest
  if (has_fixed_effects(right)) {
    effects <- with_dot(right[[3]], effects)
    right <- right[[2]]
  }
  updated <- updated_formula(old, call("~", right))
  updated[[3]] <- call("|", updated[[3]], effects)
  updated
}
