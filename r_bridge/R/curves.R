# The curves whose size or knots a formula chooses: s(a, k = 5), and ns(), bs() and cut() of the dose.

# The parts of a formula that such a term gives, or NULL.
read_chosen <- function(term) {
  name <- if (is.call(term)) function_name(term) else ""
  if (name == "s" && length(term) == 3 && identical(names(term)[3], "k")) {
    return(list(dose = term[[2]], curve = "spline", degree = 2, chosen = term))
  }
  definition <- switch(name, ns = splines::ns, bs = splines::bs, cut = base::cut.default)
  if (is.null(definition)) {
    return(NULL)
  }
  given <- tryCatch(match.call(definition, term), error = function(error) NULL)
  if (is.null(given$x) || !all(names(given)[-1] %in% names(formals(definition)))) {
    refuse("The arguments of ", quoted(deparse1(term)), " do not fit ", name, "().")
  }
  # cut(labels = FALSE) is a number, like any other function of the dose.
  if (!is.null(given$labels) && deparse1(given$labels) %in% c("FALSE", "F", "False")) {
    return(NULL)
  }
  list(dose = given$x, curve = name, degree = 2, chosen = given)
}

# The values of the term's arguments, under Python's names. As in lm(), the knots are placed among all the rows.
chosen_arguments <- function(parts, data, env) {
  if (!is.null(parts$chosen)) list(text = label_of(parts$chosen), arguments = evaluated_arguments(parts, data, env))
}

evaluated_arguments <- function(parts, data, env) {
  term <- parts$chosen
  argument <- function(name, default = NULL) if (is.null(term[[name]])) default else evaluate(term[[name]], data, env)
  if (parts$curve == "spline") {
    return(list(k = without_na(argument("k"))))
  }
  dose <- read_variable(parts$dose, data, env)
  if (any(is.infinite(dose))) refuse(says("undefined", label_of(parts$dose), sum(is.infinite(dose))))
  value <- read_variable(term, data, env)
  arguments <- list(x = array(as.double(range(dose, na.rm = TRUE))))
  if (parts$curve == "cut") {
    return(c(arguments, list(
      breaks = array(as.double(argument("breaks"))), labels = as.list(enc2utf8(levels(value))),
      include_lowest = isTRUE(argument("include.lowest", FALSE)), right = isTRUE(argument("right", TRUE))
    )))
  }
  ends <- as.double(attr(value, "Boundary.knots"))
  c(arguments, list(knots = as.list(as.double(attr(value, "knots"))), degree = as.double(attr(value, "degree")), boundary_knots = array(ends)))
}
