#' Errors and warnings
#'
#' Every error has the class `e2bstat_error`, and every warning the class `e2bstat_warning`. When no weights
#' can meet the constraints, the error also has the class `e2bstat_balance_error` and two fields: `terms`,
#' the terms at fault, and `tolerance`, the smallest that works (`NULL` if none does).
#'
#' @name e2bstat-conditions
#' @examples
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

choices <- function(wrong, known) {
  distance <- utils::adist(wrong, known, partial = TRUE, ignore.case = TRUE) +
    utils::adist(wrong, known, ignore.case = TRUE) / 100
  near <- length(known) > 0 && min(distance) <= 0.4 * nchar(wrong)
  paste0(
    if (near) paste0("Did you mean ", quoted(known[which.min(distance)]), "? "),
    "The choices are ", quoted(utils::head(known, 30)), if (length(known) > 30) " and more", "."
  )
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
  refuse("There is no argument ", quoted(name), ". ", choices(name, known))
}

one_of <- function(value, known, name = deparse(substitute(value))) {
  if (!is.character(value) || length(value) != 1 || !value %in% known) {
    refuse(name, " cannot be ", quoted(deparse1(value)), ". ", choices(as.character(value)[1], known))
  }
  value
}

# reticulate would turn NA into TRUE.
flag <- function(value) {
  if (!isTRUE(value) && !isFALSE(value)) {
    refuse(deparse(substitute(value)), " must be TRUE or FALSE, not ", deparse1(value), ".")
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
