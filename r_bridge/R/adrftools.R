# The defaults that suit a curve: its own covariance, its subgroups and its sample weights.
#' @exportS3Method adrftools::adrf
adrf.e2b <- function(x, treat = dose_columns(x), vcov = TRUE, cluster = NULL, data = NULL, subset = NULL,
                     by = NULL, wts = NULL, fwb.args = NULL, ...) {
  require_curve(x)
  refuse_given(fwb.args = if (length(fwb.args)) fwb.args, .advice = own_covariance)
  refuse_given(subset = substitute(subset), .advice = "Pass it to dose_response(), or fit with by for a curve in each subgroup.")
  if (!is.null(data)) check_population(x, data, "data")
  if (inherits(x, "e2b_subgroups")) by <- by %||% stats::as.formula(call("~", as.name(by_column(x))))
  check_request(x, list(by = if (is.character(by)) by else all.vars(by), variables = treat, wts = wts))
  # The curve is the same for every row, so averaging over the rows adds no variance.
  if (is.character(vcov)) vcov <- switch(vcov, conditional = , unconditional = TRUE, none = FALSE, vcov)
  covariance <- get_vcov.e2b(x, cluster %||% vcov)
  if (anyNA(stats::vcov(x))) {
    message("These subgroups share clusters, which curve_contrast() would ignore. Compare two with difference().")
  }
  x$nobs <- nrow(get_data.e2b(x))
  curve <- utils::getS3method("adrf", "default", envir = asNamespace("adrftools"))(
    x, treat,
    vcov = covariance, data = data, by = by, wts = wts %||% get_weights.e2b(x), ...
  )
  # adrftools reads degrees of freedom only from the models that insight lists, and takes whole ones.
  attr(curve, ".df") <- environment(curve)$.df <- floor(get_df.e2b(x))
  curve
}
