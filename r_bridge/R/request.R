# A request is plain R data: a model from read_model(), and the options of its fit. A result keeps it, so
# that a new R process can fit it again when a method needs the rows.

send <- function(request) {
  options <- request$options
  if (inherits(options$method, "e2b_balance")) options$method <- handle(options$method, with_rows = TRUE)
  python("fit", design = design_of(request$model), options = options, fit_options = request$fit_options)
}

design_of <- function(model) {
  parts <- model$parts
  labels <- vapply(parts$variables, label_of, "")
  responses <- vapply(c(parts$outcome, parts$dose), label_of, "")
  for (name in c(responses, model$roles)) {
    if (NCOL(model$frame[[name]]) > 1) refuse(quoted(name), " has several columns, where one is needed.")
  }
  columns <- Map(columns_of, as.list(model$frame)[c(responses, labels, model$roles)], c(responses, labels, model$roles))
  made_factor <- vapply(parts$variables, is.call, NA) & vapply(model$frame[labels], is.factor, NA)
  list(
    columns = do.call(c, unname(columns)),
    outcome = if (length(responses) == 2) responses[[1]],
    dose = label_of(parts$dose),
    curve = parts$curve,
    degree = parts$degree,
    terms = lapply(parts$terms, function(members) {
      list(
        name = paste(labels[members], collapse = ":"),
        variables = unname(lapply(columns[labels[members]], function(variable) as.list(names(variable)))),
        uses = as.list(unique(unlist(lapply(parts$variables[members], all.vars))))
      )
    }),
    declared = as.list(labels[made_factor]),
    roles = as.list(model$roles),
    missing = model$missing,
    dropped = model$dropped
  )
}

# Numbers go as doubles, since reticulate misreads integer and logical NA. Factors go as factors, so that
# Python codes them as it does its own.
columns_of <- function(value, name) {
  if (NCOL(value) > 1) {
    columns <- lapply(seq_len(ncol(value)), function(column) for_python(value[, column]))
    return(stats::setNames(columns, paste0(name, "[", seq_along(columns), "]")))
  }
  stats::setNames(list(for_python(value)), name)
}

for_python <- function(value) {
  if (!is.factor(value) && !is.character(value)) {
    if (anyNA(value)) value <- replace(as.double(value), is.na(value), NaN) # NA's bits make NumPy warn
    return(array(as.double(value)))
  }
  levels <- if (is.factor(value)) levels(value) else unique(as.character(value))
  codes <- if (is.factor(value)) as.integer(value) else match(value, levels)
  levels[is.na(levels)] <- "<NA>"
  list(codes = array(codes), levels = as.list(enc2utf8(levels)), text = !is.factor(value))
}

constraint_options <- function(moments, marginal_moments, interactions, tolerance) {
  list(
    moments = moments, marginal_moments = marginal_moments, interactions = flag(interactions),
    tolerance = if (is.null(names(tolerance))) tolerance else as.list(tolerance)
  )
}

na_action_of <- function(na.action, missing) {
  if (one_of(missing, c("drop", "raise")) == "raise") stats::na.fail else na.action
}

# The clusters, from `cluster` or from Python's cov_kwds$groups.
read_clusters <- function(cluster, cov_kwds, data, env) {
  if (!is.null(cov_kwds) && (!is.list(cov_kwds) || (length(cov_kwds) && is.null(names(cov_kwds))))) {
    refuse("cov_kwds must be a named list such as list(replicates = 500).")
  }
  if (is.null(cov_kwds[["groups"]])) {
    return(cluster)
  }
  if (!is.null(cluster)) refuse("Both cluster and cov_kwds$groups are given. Drop one.")
  read_role(NULL, cov_kwds[["groups"]], data, env)
}

covariance_options <- function(cov_type, cov_kwds, clusters) {
  if (is.null(cov_type)) cov_type <- if (is.null(clusters)) "default" else "cluster"
  list(cov_type = cov_type, cov_kwds = as.list(cov_kwds[names(cov_kwds) != "groups"]))
}

as_formula <- function(formula, env) {
  if (!inherits(formula, "formula") && !is.character(formula)) {
    refuse("The first argument must be a formula, not of the class ", quoted(class(formula)[1]), ".")
  }
  stats::as.formula(formula, env)
}
