# From the arguments of balance() or dose_response() to a request. Python declares which of them hold a value for
# each row, and checks them all; the others are passed on by name.

# `frame` is that of the call, whose arguments are still promises, and `env` that of its caller.
read_request <- function(frame, env, has_outcome, more_roles = NULL) {
  data <- frame$data
  check_data(data)
  check_cov_type(frame$cov_type)
  arguments <- names(formals(sys.function(match(TRUE, vapply(sys.frames(), identical, NA, frame)))))
  read <- function(name, reader = read_role) {
    reader(do.call(substitute, list(as.name(name), frame)), get(name, frame), data, env)
  }
  roles <- list()
  for (name in setdiff(intersect(arguments, names(declared_roles())), "subset")) {
    roles <- c(roles, keyed(name, read(name, reader_of(name))))
  }
  cluster <- read("cluster", clusters_reader("cluster"))
  survey <- read_survey(frame, cluster, env)
  covariance <- if (is.null(survey)) {
    read_covariance(frame$cov_type, frame$cov_kwds, cluster, data, env)
  } else {
    survey_covariance(survey, roles)
  }
  roles <- c(roles, covariance$roles, more_roles)
  if (!is.null(roles[["by"]]) && !is.character(roles$by$value)) roles$by$value <- as.factor(roles$by$value)
  own <- c("formula", "data", "design", "...", "subset", "na.action", "missing", "cluster", "cov_type", "cov_kwds", "seed")
  options <- lapply(mget(setdiff(arguments, c(own, names(declared_roles()))), frame), without_na)
  if (!is.null(names(options$tolerance))) options$tolerance <- as.list(options$tolerance)
  on_missing <- one_of(frame$missing, c("drop", "raise", "keep"), "missing")
  na.action <- if (on_missing == "raise") stats::na.fail else frame$na.action
  model <- read_model(as_formula(frame$formula, env), data, roles, within_design(read("subset"), survey$inside), na.action, has_outcome, survey$columns, on_missing == "keep")
  if (!is.null(survey)) covariance$options[c("size", "rows")] <- list(model$size, array(model$frame[["(row)"]] - 1L))
  list(options = options, fit_options = covariance$options, model = model)
}

declared_roles <- function() {
  if (is.null(session$roles)) {
    start_python()
    session$roles <- reticulate::import("e2bstat.r.models")$roles()
  }
  session$roles
}

# reticulate would turn NA into TRUE, or into a large negative number.
without_na <- function(value) {
  if ((is.logical(value) || is.integer(value)) && anyNA(value)) replace(as.double(value), is.na(value), NaN) else value
}

as_formula <- function(formula, env) {
  if (!inherits(formula, "formula") && !is.character(formula)) {
    refuse("The first argument must be a formula, not of the class ", quoted(class(formula)[1]), ".")
  }
  stats::as.formula(formula, env)
}

check_cov_type <- function(cov_type) {
  if (!is.null(cov_type) && !(is.character(cov_type) && length(cov_type) == 1)) {
    refuse("cov_type must be one name, not ", quoted(deparse(cov_type, nlines = 1)), ". For clustered errors, pass cluster = ~id.")
  }
}

check_cov_kwds <- function(cov_kwds, cluster) {
  if (!is.null(cov_kwds) && (!is.list(cov_kwds) || (length(cov_kwds) && is.null(names(cov_kwds))))) {
    refuse("cov_kwds must be a named list such as list(replicates = 500).")
  }
  if (!is.null(cluster) && !is.null(cov_kwds[["groups"]])) refuse("Both cluster and cov_kwds$groups are given. Drop one.")
}

# The roles in cov_kwds, where `cluster` stands for groups, and the options that are left.
read_covariance <- function(cov_type, cov_kwds, cluster, data, env) {
  check_cov_kwds(cov_kwds, cluster)
  keys <- unlist(lapply(declared_roles(), `[[`, "cov_key"))
  roles <- keyed("groups", cluster)
  for (name in names(keys)) {
    roles <- c(roles, keyed(name, reader_of(name)(NULL, cov_kwds[[keys[[name]]]], data, env)))
  }
  if (is.null(cov_type)) cov_type <- if (is.null(roles[["groups"]])) "default" else "cluster"
  settings <- lapply(as.list(cov_kwds[!names(cov_kwds) %in% keys]), without_na)
  list(roles = roles, options = list(cov_type = cov_type, cov_kwds = settings))
}

reader_of <- function(name) {
  role <- declared_roles()[[name]]
  if (name == "groups") {
    return(clusters_reader(name))
  }
  # An event's codes may well be a sum, such as relapse + 2 * death.
  if (role$several) read_effects else if (role$labels && name != "event") labels_reader(name) else read_role
}

# A role's columns under Python's keys for them, such as "absorb[1]".
keyed <- function(name, read) {
  if (is.null(read)) {
    return(list())
  }
  if (!declared_roles()[[name]]$several) {
    return(c(stats::setNames(list(read), name), if (!is.null(read[["second"]])) stats::setNames(list(read$second), paste0(name, "[2]"))))
  }
  stats::setNames(read, sprintf("%s[%d]", name, seq_along(read)))
}

role_name <- function(key) {
  sub("\\[.*", "", key)
}

# A role that takes several columns: ~ a + b, their names, a matrix or a data frame, or one as read_role() takes it.
read_several <- function(expression, value, data, env) {
  value <- argument_value(expression, value, data, env)
  if (inherits(value, "formula") && length(value) == 2) {
    check_random_effects(value[[2]])
    check_specials(value[[2]], data, environment(value))
    parts <- factors_in(value[[2]])
    env <- environment(value)
    return(lapply(parts, function(part) {
      if (is_combination(part)) read_combination(part, data, env) else role_from(part, evaluate(part, data, env), data, env)
    }))
  }
  if (is.matrix(value)) value <- as.data.frame(value)
  if (is.list(value) || (is.character(value) && !anyDuplicated(value))) {
    return(unname(lapply(value, function(part) read_role(NULL, part, data, env))))
  }
  if (!is.null(value)) list(role_from(expression, value, data, env))
}

# `value` is the argument's promise, forced only if its expression names no column.
argument_value <- function(expression, value, data, env) {
  if (any(all.vars(expression) %in% names(data))) {
    return(evaluate(expression, data, env))
  }
  tryCatch(value, error = function(error) evaluate(expression, data, env))
}

# An argument that holds a value for each row: a bare column, an expression, a one-sided formula, a
# column's name or a vector.
read_role <- function(expression, value, data, env) {
  check_bare(expression, data, env)
  role_from(expression, argument_value(expression, value, data, env), data, env)
}

role_from <- function(expression, value, data, env) {
  if (is.character(value) && length(value) == 1) {
    if (!value %in% names(data)) refuse_column(value, data)
    expression <- as.name(value)
    value <- data[[value]]
  } else if (inherits(value, "formula")) {
    expression <- value[[length(value)]]
    if (length(value) != 2 || is_call(expression, c("+", "*", ":"))) {
      refuse(quoted(deparse1(value)), " must name one variable, as ~ clinic does. Put arithmetic inside I().")
    }
    check_specials(expression, data, environment(value))
    value <- evaluate(expression, data, environment(value))
  }
  if (is.null(value)) {
    return(NULL)
  }
  if (!is.language(expression)) expression <- NULL
  list(value = value, label = if (!is.null(expression)) label_of(expression), column = column_of(expression), expression = expression)
}

# The column that `.` must leave out. With by = age > 50 there is none: age is still a confounder.
column_of <- function(expression) {
  if (is_call(expression, c("$", "[["))) {
    return(as.character(expression[[3]]))
  }
  if (is_call(expression, c("factor", "as.factor"))) {
    return(column_of(expression[[2]]))
  }
  if (is.name(expression)) as.character(expression)
}
