# mice::pool() stacks each fit's tidy() and averages the parameters by name, which is right only if they mean the same
# in every fit. The column `link` carries its fit, so that vctrs, which does the stacking, has them compared.

for_mice <- function(table, fit) {
  table$term <- names(coef(fit)) # or two subgroups' terms would be taken for one
  links <- rep(unlist(ask(fit, "links")), lengths(lapply(curves_of(fit), coef)))
  table$link <- structure(links, class = c("e2b_link", "character"), fit = list2env(list(fit = fit), parent = emptyenv()))
  table
}

#' @exportS3Method vctrs::vec_ptype2
vec_ptype2.e2b_link.e2b_link <- function(x, y, ...) {
  if (!python("same_parameters", handles = list(handle(attr(x, "fit")$fit), handle(attr(y, "fit")$fit)))) {
    refuse(
      "These fits chose different links or knots, so mice cannot average their parameters. ",
      "Use e2bstat::pool(), which averages their curves."
    )
  }
  structure(character(), class = class(x), fit = attr(x, "fit"))
}

#' @exportS3Method vctrs::vec_cast
vec_cast.e2b_link.e2b_link <- function(x, to, ...) {
  structure(x, fit = attr(to, "fit"))
}
