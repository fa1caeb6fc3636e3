# The parts of a formula that give a time: offset(log(t)), and an outcome that is a Surv object.

# `right` is `dose | confounders`. Gives it without its offset, and the role that the offset stands for.
split_offset <- function(right) {
  if (!"offset" %in% all.names(right)) {
    return(list(right = right))
  }
  offsets <- list()
  without <- function(term) {
    if (is_call(term, "offset") || (is.call(term) && identical(term[[1]], quote(stats::offset)))) {
      offsets <<- c(offsets, term)
      return(NULL)
    }
    if (is_call(term, "(")) {
      return(if (!is.null(inner <- without(term[[2]]))) call("(", inner))
    }
    if (!is_call(term, c("|", "+", "-")) || length(term) != 3) {
      return(term)
    }
    first <- without(term[[2]])
    second <- if (is_call(term, "-")) term[[3]] else without(term[[3]])
    if (is_call(term, "+") && (is.null(first) || is.null(second))) {
      return(first %||% second)
    }
    as.call(list(term[[1]], first %||% 1, second %||% 1))
  }
  right <- without(right)
  if (length(offsets) == 0) {
    return(list(right = right))
  }
  inner <- if (length(offsets) == 1 && length(offsets[[1]]) == 2) offsets[[1]][[2]]
  if (!is_call(inner, c("log", "np.log")) || length(inner) != 2) {
    refuse(says("not_a_log_time", paste(vapply(offsets, deparse1, ""), collapse = " + ")))
  }
  list(right = right, roles = list(exposure = inner[[2]]))
}

# For an outcome that is a Surv object, the expression of its `time`, its `event` as read_role() gives one, and
# which rows enter `late`.
read_surv <- function(outcome, data, env) {
  given <- if (is.call(outcome) && function_name(outcome) == "Surv") surv_arguments(outcome, data, env)
  if (is.null(given)) {
    return(stored_surv(outcome, quietly(evaluate(outcome, data, env))))
  }
  status <- read_variable(given$event, data, env)
  codes <- if (is.numeric(status)) unique(status[!is.na(status)])
  if (given$type == "mstate" || is.factor(status)) {
    status <- as.factor(status)
    status <- event_factor(as.integer(status) - 1, levels(status)[-1], given$event)
  } else if (is.numeric(status) && 2 %in% codes && all(codes %in% 1:2)) {
    status <- event_factor(status - 1, "2", given$event)
  }
  # Other codes go as they are. Of 0, 1 and 2, Surv() would make the first missing and the second censored.
  late <- if (!is.null(given$start)) read_variable(given$start, data, env) != 0
  list(time = given$time, event = list(value = replace(status, which(is.na(late)), NA), label = label_of(given$event)), late = late)
}

# The expressions for the `time`, `event` and any `start` of a call of Surv(), with its `type`; NULL without an event.
surv_arguments <- function(call, data, env) {
  given <- tryCatch(
    as.list(match.call(function(time, time2, event, type, origin) NULL, call))[-1],
    error = function(error) refuse("The arguments of ", quoted(deparse1(call)), " do not fit Surv(time, event).")
  )
  columns <- unname(given[intersect(c("time", "time2", "event"), names(given))])
  types <- c("right", "counting", "mstate", "left", "interval", "interval2")
  written <- if (is.null(given$type)) types[1 + (length(columns) == 3)] else evaluate(given$type, data, env)
  type <- one_of(if (is.na(pmatch(written, types))) written else types[pmatch(written, types)], types, "The type of Surv()")
  if (!type %in% types[1:3]) refuse(says("not_right_censored", label_of(call), type))
  if (is.null(given[["time"]]) || !length(columns) %in% switch(type, right = 2, counting = 3, mstate = 2:3)) {
    return(NULL)
  }
  since <- function(time) if (is.null(given$origin)) time else call("-", time, given$origin)
  columns <- rev(columns)
  list(event = columns[[1]], time = since(columns[[2]]), start = if (length(columns) == 3) since(columns[[3]]), type = type)
}

stored_surv <- function(outcome, surv) {
  if (!inherits(surv, "Surv")) {
    return(NULL)
  }
  type <- attr(surv, "type")
  if (!type %in% c("right", "mright", "counting", "mcounting")) refuse(says("not_right_censored", label_of(outcome), type))
  columns <- unclass(surv)
  late <- if (ncol(columns) == 3) columns[, "start"] != 0
  status <- event_factor(replace(columns[, "status"], which(is.na(late)), NA), attr(surv, "states") %||% "1", outcome)
  list(time = bquote(.(outcome)[, .(time_column(surv))]), event = list(value = status, label = "event"), late = late)
}

# Surv()'s status, in which zero is censored whatever it was called, as labels that have one reading.
event_factor <- function(status, states, written) {
  for (state in states[tolower(states) %in% c("0", "false", "censor", "censored")]) {
    refuse(
      "Surv() takes the first level of ", quoted(label_of(written)), " for censored, and so ", quoted(state),
      " for an event. Put the censored level first, with relevel()."
    )
  }
  factor(status, c(0, seq_along(states)), c("censored", states))
}

time_column <- function(surv) {
  colnames(surv)[ncol(unclass(surv)) - 1]
}

# A column of Surv objects as its times, since marginaleffects cannot take a matrix among the rows.
without_surv <- function(column) {
  if (inherits(column, "Surv")) unclass(column)[, time_column(column)] else column
}
