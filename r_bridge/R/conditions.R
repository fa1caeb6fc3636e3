#' Errors and warnings
#'
#' Every error has the class `e2bstat_error`, and every warning the class `e2bstat_warning`. When no weights
#' can meet the constraints, the error also has the class `e2bstat_balance_error` and two fields: `terms`,
#' the terms at fault, and `tolerance`, the smallest that works (`NULL` if none does).
#'
#' @name e2bstat-conditions
#' @examplesIf e2bstat_available()
#' d <- data.frame(dose = 1:10, high = 1:10 > 5)
#' tryCatch(balance(dose ~ high, d), e2bstat_balance_error = function(error) error$tolerance)
NULL

refuse <- function(..., class = character(), fields = list()) {
  stop(structure(
    c(list(message = paste0(...), call = NULL), fields),
    class = c(class, "e2bstat_error", "error", "condition")
  ))
}

caution <- function(...) {
  warning(warningCondition(paste0(...), class = "e2bstat_warning"))
}

quoted <- function(names) {
  paste0("'", names, "'", collapse = ", ")
}

# A message that Python gives too, from e2bstat/inputs/sentences.py.
says <- function(sentence, ...) {
  python(paste0("sentence:", sentence), parts = list(...))
}

# R's dots would swallow a misspelt argument. None of them is evaluated.
refuse_dots <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  known <- setdiff(names(formals(sys.function(-1))), "...")
  name <- names(substitute(list(...)))[2]
  if (is.null(name) || !nzchar(name)) {
    refuse("There are too many arguments without a name. Name them from ", quoted(known), ".")
  }
  if (name %in% c("vcov", "vcov.", "ssc", "robust", "cluster") && !"cov_type" %in% known) {
    refuse(name, " cannot be changed after the fit. ", own_covariance)
  }
  refuse(says("no_option", name, as.list(known)))
}

# For a generic's arguments that a result cannot honour, unless they are NULL or FALSE.
refuse_given <- function(..., .advice) {
  for (name in names(Filter(function(value) !is.null(value) && !isFALSE(value), list(...)))) {
    refuse(name, " is not supported for a result of e2bstat. ", .advice)
  }
}

own_covariance <- "Choose the covariance in dose_response(), with cov_type or cluster."

one_of <- function(value, known, name = deparse(substitute(value))) {
  if (!is.character(value) || length(value) != 1 || !value %in% known) {
    refuse(says("not_one_of", name, toString(value), as.list(known)))
  }
  value
}

# reticulate would turn NA into TRUE.
flag <- function(value) {
  if (!isTRUE(value) && !isFALSE(value)) {
    refuse(says("not_a_flag", deparse(substitute(value)), deparse1(value)))
  }
  value
}

alpha_of <- function(level) {
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level > 0 && level < 1)) {
    refuse("The level must lie between 0 and 1, not ", deparse1(level), ". Use 0.95 for 95% intervals.")
  }
  1 - level
}

# reticulate would turn an integer NA into a number, and a factor into text.
as_doses <- function(doses) {
  if (is.null(doses)) {
    return(NULL)
  }
  if (!is.numeric(doses) && !is.logical(doses)) {
    refuse("Doses must be numbers, not of the class ", quoted(class(doses)[1]), ".")
  }
  array(as.double(doses))
}
