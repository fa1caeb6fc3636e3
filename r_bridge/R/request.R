# A request is plain R data: a model from read_model(), and the options of its fit. A result keeps it, so
# that a new R process can fit it again when a method needs the rows.

send <- function(request) {
  options <- request$options
  if (inherits(options$method, "e2b_balance")) options$method <- handle(options$method, with_rows = TRUE)
  python("fit", design = design_of(request$model), options = options, fit_options = request$fit_options)
}

design_of <- function(model) {
  parts <- model$parts
  expressions <- c(parts$outcome, parts$dose, parts$variables)
  names(expressions) <- vapply(expressions, label_of, "")
  labels <- vapply(parts$variables, label_of, "")
  for (name in model$roles) {
    if (NCOL(model$frame[[name]]) > 1) refuse(says("several_columns", name))
  }
  sent <- unique(c(names(expressions), model$roles))
  columns <- Map(columns_of, as.list(model$frame)[sent], sent)
  list(
    columns = do.call(c, unname(columns)),
    variables = Map(function(expression, name) {
      uses <- setdiff(all.vars(expression), model$constants)
      list(
        columns = as.list(names(columns[[name]])), uses = as.list(if (length(uses)) enc2utf8(uses) else name),
        declared = is.call(expression) && is.factor(model$frame[[name]])
      )
    }, expressions, names(expressions)),
    outcome = if (!is.null(parts$outcome)) label_of(parts$outcome),
    dose = label_of(parts$dose),
    curve = parts$curve,
    degree = parts$degree,
    chosen = model$chosen,
    terms = lapply(parts$terms, function(members) as.list(unname(labels[members]))),
    roles = split(unname(as.list(model$roles)), role_name(names(model$roles))),
    missing = model$missing,
    dropped = model$dropped,
    keep = isTRUE(model$keep)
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
  # Doubles would merge long identifiers.
  if (inherits(value, "integer64") && requireNamespace("bit64") && any(abs(value) >= 2^53, na.rm = TRUE)) {
    return(list(digits = as.list(replace(as.character(value), is.na(value), ""))))
  }
  if (!is.factor(value) && !is.character(value)) {
    if (anyNA(value)) value <- replace(as.double(value), is.na(value), NaN) # NA's bits make NumPy warn
    return(array(as.double(value)))
  }
  levels <- if (is.factor(value)) levels(value) else setdiff(as.character(value), NA)
  codes <- if (is.factor(value)) as.integer(value) else match(value, levels)
  levels[is.na(levels)] <- "<NA>"
  list(codes = array(codes), levels = as.list(enc2utf8(levels)), text = !is.factor(value))
}
