# From a formula and data to the complete rows of each variable, as lm() would have them.

check_data <- function(data) {
  if (is_imputed(data)) refuse("Weights belong to one data set. Pass one of the imputed ones, or use with().")
  if (is.list(data) && !is.data.frame(data) && length(data) && all(vapply(data, is.data.frame, NA))) {
    refuse("data is a list of data frames. If they are imputations, pass mitools::imputationList(data).")
  }
  if (!is.null(data) && !is.list(data)) {
    refuse("data must be a data frame, not of the class ", quoted(class(data)[1]), ". Use as.data.frame().")
  }
}

evaluate <- function(expression, data, env) {
  twice <- intersect(all.vars(expression), names(data)[duplicated(names(data))])
  if (length(twice)) refuse(says("named_twice", twice[1], sum(names(data) == twice[1])))
  used <- lapply(as.list(data)[intersect(all.vars(expression), names(data))], as_values)
  env <- with_vocabulary(expression, env)
  value <- tryCatch(eval(expression, replace(as.list(data), names(used), used), env), error = identity)
  if (!inherits(value, "error") && !is.function(value)) {
    return(without_labels(value))
  }
  for (name in setdiff(all.vars(expression), names(data))) {
    if (is.null(get0(name, env)) || is.function(get0(name, env))) refuse_column(name, data)
  }
  refuse("Cannot evaluate ", quoted(label_of(expression)), ": ", conditionMessage(value))
}

# A column as a formula sees it.
as_values <- function(value) {
  # Without its package's methods, an integer64 reads as a double with the same bits.
  if (inherits(value, "integer64")) loadNamespace("bit64")
  blank_as_missing(without_labels(value))
}

# haven keeps SPSS's missing codes as numbers, which arithmetic and complete.cases() would take for values.
without_labels <- function(value) {
  if (!inherits(value, "haven_labelled_spss")) {
    return(value)
  }
  codes <- attributes(value)
  value <- as.vector(unclass(value))
  in_range <- if (!is.null(codes$na_range)) which(value >= codes$na_range[1] & value <= codes$na_range[2])
  replace(value, c(which(value %in% codes$na_values), in_range), NA)
}

refuse_column <- function(name, data) {
  refuse(says("no_column", name, as.list(names(data))))
}

# `roles` are from read_roles(). A NULL `na.action` is R's option.
read_model <- function(formula, data, roles, subset, na.action, has_outcome, reserved = NULL, keep = FALSE) {
  env <- environment(formula)
  check_formula(formula, data, has_outcome)
  parts <- read_formula(formula, has_outcome, names(data), c(reserved, unlist(lapply(roles, `[[`, "column"))))
  surv <- if (has_outcome) read_surv(parts$outcome, data, env)
  if (!is.null(surv)) parts$outcome <- surv$time
  for (key in intersect(c(names(parts$roles), names(surv)), names(roles))) {
    refuse(says("given_twice", role_name(key)))
  }
  roles <- c(roles, lapply(parts$roles, function(role) list(value = read_variable(role, data, env), label = label_of(role))))
  roles$event <- surv$event %||% roles[["event"]]
  expressions <- unique(c(parts$outcome, parts$dose, parts$variables))
  labels <- vapply(expressions, label_of, "")
  values <- stats::setNames(lapply(expressions, read_variable, data, env), labels)
  if (is.data.frame(data) && NROW(values[[1]]) == nrow(data)) {
    row_names <- .row_names_info(data, 0L)
  } else {
    row_names <- .set_row_names(NROW(values[[1]]))
  }
  keys <- role_keys(roles, labels)
  drops <- vapply(names(roles), function(key) declared_roles()[[role_name(key)]]$drops, NA)
  frame <- as_rows(c(values, stats::setNames(lapply(roles, `[[`, "value"), keys)), row_names)
  frame[keys] <- lapply(frame[keys], as_values)
  frame[["(row)"]] <- seq_len(nrow(frame))
  if (!is.null(subset)) frame <- take_subset(frame, subset$value)
  if (any(surv$late[frame[["(row)"]]], na.rm = TRUE)) refuse(says("delayed_entry", label_of(formula[[2]])))
  required <- if (keep) required_labels(parts, names(roles)) else labels
  complete <- drop_incomplete(frame, c(required, keys[drops]), na.action, keep)
  frame <- complete$frame
  observed <- as_rows(lapply(raw_columns(c(parts$outcome, parts$dose), data, env, NROW(values[[1]])), without_surv), row_names)
  if (!identical(frame[["(row)"]], seq_len(nrow(observed)))) observed <- observed[frame[["(row)"]], , drop = FALSE]
  list(
    formula = formula, parts = parts, frame = frame, roles = keys, observed = observed, size = NROW(values[[1]]),
    chosen = chosen_arguments(parts, data, env), by = roles[["by"]]$expression, constants = constants_of(expressions, data, env, NROW(values[[1]])),
    missing = complete$missing, na.action = complete$na.action, dropped = complete$dropped, keep = keep
  )
}

# The columns behind some expressions. Under with(), as for mice's imputations, they are in the environment.
raw_columns <- function(expressions, data, env, rows) {
  used <- unique(unlist(lapply(expressions, all.vars)))
  outside <- if (!"$" %in% unlist(lapply(expressions, all.names))) setdiff(used, names(data))
  found <- mget(as.character(outside), env, ifnotfound = list(NULL), inherits = TRUE)
  c(as.list(data)[intersect(used, names(data))], Filter(function(value) is.atomic(value) && NROW(value) == rows, found))
}

# The names in a formula that stand for no column, as k and d do in log(d$income + k).
constants_of <- function(expressions, data, env, rows) {
  outside <- setdiff(unlist(lapply(expressions, all.vars)), names(data))
  Filter(function(name) exists(name, env) && (is.list(get(name, env)) || !identical(length(get(name, env)), rows)), outside)
}

read_variable <- function(expression, data, env) {
  value <- quietly(evaluate(expression, data, env))
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (is.null(value) || !is.atomic(value) || is.complex(value)) {
    refuse(quoted(label_of(expression)), " is of the type ", typeof(value), ". Make it numbers or a factor.")
  }
  if (inherits(value, c("ns", "bs"))) check_knots(attr(value, "knots"), attr(value, "Boundary.knots"), label_of(expression))
  if (is.call(expression) && anyNA(value)) value <- with_undefined(value, expression, data, env)
  blank_as_missing(value)
}

# The splines package takes these, and gives columns that are empty or that jump at the boundary.
check_knots <- function(knots, ends, label) {
  if (ends[1] == ends[2]) refuse("In ", quoted(label), ", ", says("no_boundary"))
  if (any(knots < ends[1] | knots > ends[2])) refuse("In ", quoted(label), ", ", says("knots_outside", ends[1], ends[2]))
}

# log(-1) is refused later, so R's warning about it would only be noise.
quietly <- function(code) {
  withCallingHandlers(code, warning = function(warning) {
    if (conditionMessage(warning) == gettext("NaNs produced", domain = "R")) invokeRestart("muffleWarning")
  })
}

# na.omit() would drop log(-1) as if it were missing. As Inf, it is counted and refused.
with_undefined <- function(value, expression, data, env) {
  inputs <- lapply(all.vars(expression), function(name) if (name %in% names(data)) as_values(data[[name]]) else get0(name, env))
  inputs <- Filter(function(input) is.atomic(input) && NROW(input) == NROW(value), inputs)
  suspect <- if (length(inputs)) do.call(stats::complete.cases, inputs) & !stats::complete.cases(value) else FALSE
  if (!any(suspect) || !any(wrong <- suspect & undefined_rows(expression, data, env, NROW(value)))) {
    return(value)
  }
  if (is.factor(value) || is.character(value)) refuse(says("undefined", label_of(expression), sum(wrong)))
  replace(value + 0, wrong, Inf)
}

# The rows that an expression lacks because a step gave NaN. A call that writes NA means its gaps.
undefined_rows <- function(expression, data, env, rows) {
  value <- if (is.call(expression)) tryCatch(suppressWarnings(evaluate(expression, data, env)), error = function(error) NULL)
  if (!is.atomic(value) || !NROW(value) %in% c(1, rows) || !anyNA(value)) {
    return(FALSE)
  }
  own <- if (is.double(value)) rowSums(is.nan(as.matrix(value))) > 0 else FALSE
  parts <- as.list(expression)[-1]
  if (any(vapply(parts, function(part) is.atomic(part) && anyNA(part), NA))) {
    return(own)
  }
  inner <- Reduce(`|`, lapply(Filter(is.call, parts), undefined_rows, data, env, rows), FALSE)
  own | (inner & !stats::complete.cases(value))
}

# read.csv() leaves an empty cell of text as "".
blank_as_missing <- function(value) {
  if (!is.factor(value) && !is.character(value)) {
    return(value)
  }
  blank <- grep("^[\\s\\p{Z}]*$", if (is.factor(value)) levels(value) else unique(value), perl = TRUE, value = TRUE)
  if (length(blank) == 0) {
    return(value)
  }
  if (is.character(value)) {
    return(replace(value, value %in% blank, NA))
  }
  factor(value, setdiff(levels(value), blank), exclude = NULL)
}

# Each role's name in the frame: its label, which messages show, unless that is long or taken.
role_keys <- function(roles, taken) {
  keys <- vapply(names(roles), function(role) {
    label <- roles[[role]]$label
    if (is.null(label) || nchar(label) > 60) role else label
  }, "")
  while (any(clash <- keys %in% taken | duplicated(keys))) keys[clash] <- paste0(keys[clash], " ")
  keys
}

as_rows <- function(columns, row_names) {
  frame <- structure(columns, class = "data.frame", row.names = row_names)
  for (name in names(columns)) {
    if (!is.atomic(columns[[name]])) refuse(quoted(name), " must be a vector, with one value a row.")
    if (NROW(columns[[name]]) != nrow(frame)) {
      refuse(quoted(name), " has ", NROW(columns[[name]]), " rows, not ", nrow(frame), ". Give all the same rows.")
    }
  }
  frame
}

take_subset <- function(frame, subset) {
  if (is.logical(subset) && !length(subset) %in% c(1, nrow(frame))) {
    refuse("subset has ", length(subset), " values for ", nrow(frame), " rows. Give one for each.")
  }
  taken <- frame[subset, , drop = FALSE]
  taken[!is.na(taken[["(row)"]]), , drop = FALSE]
}

# What a row must have even under missing = "keep".
required_labels <- function(parts, roles) {
  needs_outcome <- any(vapply(declared_roles()[role_name(roles)], `[[`, NA, "needs_outcome"))
  vapply(c(if (needs_outcome) parts$outcome, parts$dose), label_of, "")
}

drop_incomplete <- function(frame, names, na.action, keep) {
  incomplete <- Filter(anyNA, as.list(frame)[names])
  if (length(incomplete) == 0) {
    return(list(frame = frame, missing = list(), dropped = 0L))
  }
  missing <- lapply(incomplete, function(value) sum(!stats::complete.cases(value)))
  listed <- stats::setNames(missing, trimws(names(missing)))
  action <- match.fun(if (is.null(na.action)) getOption("na.action", "na.omit") else na.action)
  frame[["(place)"]] <- seq_len(nrow(frame))
  kept <- if (identical(action, stats::na.fail)) frame else action(frame[c(names, "(place)")])
  if (anyNA(kept[names], recursive = TRUE)) {
    refuse(says("values_missing", sum(!stats::complete.cases(kept[names])), listed, keep))
  }
  dropped <- nrow(frame) - nrow(kept)
  if (nrow(kept) == 0) refuse(says("no_complete_rows", dropped, listed))
  if (is.null(na.action) && dropped > 0) caution(says("rows_dropped", dropped, nrow(frame), listed, keep))
  frame <- frame[kept[["(place)"]], , drop = FALSE]
  frame[names] <- kept[names]
  list(frame = frame, missing = missing, dropped = dropped, na.action = attr(kept, "na.action"))
}
