# After s(log(a)), doses are values of log(a). Tables show the value of a beside each.

# The `name` of the column behind a transformed dose, and the `inverse` that gives its values. NULL unless the rows
# show that the dose rises or falls with one column.
raw_dose <- function(fit) {
  part <- parts_of(fit)[[1]]
  dose <- dose_expression(part)
  name <- intersect(all.vars(dose), names(part[["observed"]]))
  if (!is.call(dose) || length(name) != 1 || "$" %in% all.names(dose) || !is.numeric(part$observed[[name]])) {
    return(NULL)
  }
  raw <- as.double(as_values(part$observed[[name]]))
  rows <- which(!duplicated(part$treat))
  rows <- rows[order(part$treat[rows])]
  steps <- diff(raw[rows])
  if (!isTRUE(all(steps > 0) || all(steps < 0)) || !isTRUE(all.equal(raw[rows][match(part$treat, part$treat[rows])], raw))) {
    return(NULL)
  }
  env <- with_vocabulary(dose, environment(formula(part)))
  forward <- function(value) {
    tryCatch(as.double(suppressWarnings(eval(dose, stats::setNames(list(value), name), env)))[1], error = function(error) NaN)
  }
  list(name = name, inverse = inverse_of(forward, raw[rows], part$treat[rows]))
}

# `doses` rise, and are what `forward` made of `raw`.
inverse_of <- function(forward, raw, doses) {
  ends <- c(1, length(raw))
  # scale(a) and its like depend on the other rows, so only the observed pairs are known.
  if (!isTRUE(all.equal(vapply(raw[ends], forward, 0), doses[ends]))) {
    return(stats::splinefun(doses, raw, method = "monoH.FC"))
  }
  solve <- function(dose) {
    near <- raw[findInterval(dose, doses, all.inside = TRUE) + 0:1]
    # Past the end of its domain, as for the logarithm of a negative number, the dose has overshot.
    residual <- function(value) if (is.finite(image <- forward(value))) image - dose else sign(dose - doses[1]) * diff(doses[ends])
    root <- tryCatch(stats::uniroot(residual, near, extendInt = "yes", tol = .Machine$double.xmin)$root, error = function(error) NA)
    if (isTRUE(abs(forward(root) - dose) < 1e-6 * diff(doses[ends]))) root else NA_real_
  }
  function(values) vapply(as.vector(values), solve, 0)
}

# The table with the raw values of its `columns` of doses after them, named by the raw column and `suffixes`.
with_raw_dose <- function(table, fit, columns = trimws(fit$dose_name), suffixes = "") {
  if (is.null(raw <- raw_dose(fit)) || !all(columns %in% names(table))) {
    return(table)
  }
  names <- utils::tail(make.unique(c(names(table), paste0(raw$name, suffixes))), length(columns))
  before <- seq_len(max(match(columns, names(table))))
  cbind(table[before], list2DF(stats::setNames(lapply(table[columns], raw$inverse), names)), table[-before])
}
