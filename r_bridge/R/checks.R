#' One contrast by five routes
#'
#' Shows which step of the analysis moves the answer. The routes are the fit's curve unadjusted, the textbook
#' regression, its curve by the outcome model alone and by entropy weights alone, and the fit itself. The
#' regression is a GLM with a straight dose, the formula's terms and any fixed effects, averaged over the rows.
#'
#' A result that came from a file or from Python has only the comparisons that were made before it was saved.
#'
#' @inheritParams sensitivity
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`.
#' @param x A result of `compare()`.
#' @return An `e2b_comparison`, or a list of them for subgroups. Its `table` has a row for each route, with
#'   `estimate`, `se`, and the 95% limits `lower` and `upper`. A route that failed has `NA`, and its reason in
#'   `failures`.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ dose | age + region, d, method = "entropy")
#' routes <- compare(fit, dose = 6, reference = 4)
#' routes
#' plot(routes)
#' @export
compare <- function(fit, ...) {
  UseMethod("compare")
}

#' @rdname compare
#' @export
compare.e2b <- function(fit, dose = NULL, reference = NULL, scale = "difference", ...) {
  refuse_dots(...)
  each_curve(fit, function(curve) {
    reply <- ask(curve, "compare", dose = as_doses(dose), reference = as_doses(reference), scale = scale, .with_rows = TRUE)
    table <- as_frame(reply$table)
    table[is.na(table)] <- NA
    structure(class = "e2b_comparison", list(
      table = data.frame(table[-1], row.names = table$route), failures = vapply(reply$failures, identity, ""),
      summary = new_summary(reply$summary), figure = reply$figure
    ))
  })
}

#' @export
compare.default <- function(fit, ...) {
  pass_on("compare", fit, ...)
}

#' @rdname compare
#' @export
print.e2b_comparison <- function(x, ...) {
  print.e2b_sensitivity(x, ...)
}

#' @rdname compare
#' @export
plot.e2b_comparison <- function(x, ...) {
  table <- cbind(x$table, route = factor(rownames(x$table), rev(rownames(x$table))), own = seq_len(5) == 5)
  failed <- is.na(table$estimate)
  drawn <- ggplot2::ggplot(table[!failed, ], aes(.data$estimate, .data$route)) +
    list(
      ggplot2::geom_vline(xintercept = as.numeric(x$figure$log), colour = "grey50", linetype = "dotted"),
      ggplot2::geom_vline(xintercept = table$estimate[table$own], colour = colours[1], alpha = 0.4),
      ggplot2::geom_pointrange(aes(xmin = .data$lower, xmax = .data$upper, colour = .data$own)),
      if (any(failed)) {
        ggplot2::geom_text(aes(I(0.02), label = "no estimate"), table[failed, ], hjust = 0, colour = "grey40", size = 3)
      },
      ggplot2::scale_colour_manual(values = c("FALSE" = "grey25", "TRUE" = colours[1]), guide = "none"),
      ggplot2::scale_y_discrete(limits = levels(table$route)),
      if (x$figure$log) ggplot2::scale_x_log10()
    )
  finish(drawn + labels_of(x$figure), ...)
}

#' Robustness to an unmeasured confounder
#'
#' `robustness()` gives the robustness values of Cinelli and Hazlett: the partial R-squared, with both the dose
#' and the outcome, at which an unmeasured confounder could explain away a difference between two doses, or its
#' interval. `bounds()` bounds the difference under a confounder of a given strength, and `benchmark()` under one
#' some times as strong as a measured one. The printed result states the model of the confounder. Once
#' `robustness()` has been called, [methods_paragraph()] describes it.
#'
#' @inheritParams sensitivity
#' @param alpha 0.05 gives 95% intervals.
#' @param x A result of `robustness()`.
#' @param r2_dose,r2_outcome The confounder's partial R-squared with the dose, given the measured confounders; and
#'   with the outcome, given the dose too.
#' @param name,benchmark A measured confounder. By default, `plot()` takes the one that implies the largest bias.
#' @param times How many times as strong as that the unmeasured one is.
#' @return `robustness()` gives an `e2b_robustness` with `estimate` and `limit`, or a list of them for subgroups.
#'   `bounds()` and `benchmark()` give data frames, in which `estimate_lower` and `estimate_upper` bound the
#'   difference, and `lower` and `upper` add sampling error.
#' @references Cinelli, C. and Hazlett, C. (2020). Making sense of sensitivity: extending omitted variable bias.
#'   Journal of the Royal Statistical Society, Series B, 82(1), 39-67.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(500, seed = 0)
#' fit <- dose_response(outcome ~ dose | age + income, d, method = "entropy")
#' found <- robustness(fit, dose = 6, reference = 4)
#' found
#' bounds(found, r2_dose = 0.05, r2_outcome = 0.1)
#' benchmark(found, "income")
#' plot(found)
#' @export
robustness <- function(fit, dose = NULL, reference = NULL, alpha = 0.05) {
  each_curve(fit, function(curve) {
    reply <- ask(curve, "robustness", dose = as_doses(dose), reference = as_doses(reference), alpha = alpha, .with_rows = TRUE)
    reply$summary <- new_summary(reply$summary)
    structure(reply, class = "e2b_robustness")
  })
}

#' @rdname robustness
#' @export
bounds <- function(x, ...) {
  UseMethod("bounds")
}

#' @rdname robustness
#' @export
bounds.e2b_robustness <- function(x, r2_dose, r2_outcome, ...) {
  refuse_dots(...)
  as_frame(python("bounds", record = x$record, r2_dose = as_strengths(r2_dose), r2_outcome = as_strengths(r2_outcome)))
}

#' @rdname robustness
#' @export
benchmark <- function(x, ...) {
  UseMethod("benchmark")
}

#' @rdname robustness
#' @export
benchmark.e2b_robustness <- function(x, name, times = c(1, 2, 3), ...) {
  refuse_dots(...)
  as_frame(python("benchmark", record = x$record, name = name, times = as_strengths(times)))
}

#' @export
bounds.default <- function(x, ...) {
  pass_on("bounds", x, ..., .require = require_robustness)
}

#' @export
benchmark.default <- function(x, ...) {
  pass_on("benchmark", x, ..., .require = require_robustness)
}

require_robustness <- function(x) {
  require_class(x, "e2b_robustness", "one result of robustness()")
}

# An integer NA would reach Python as a number.
as_strengths <- function(values) {
  if (is.numeric(values) || is.logical(values)) as.double(values) else values
}

#' @rdname robustness
#' @export
print.e2b_robustness <- function(x, ...) {
  print.e2b_sensitivity(x, ...)
}

#' @rdname robustness
#' @export
plot.e2b_robustness <- function(x, benchmark = NULL, times = c(1, 2, 3), ...) {
  figure <- python("contours", record = x$record, benchmark = benchmark, times = as_strengths(times))
  grid <- as.data.frame(figure$grid)
  levels <- as_frame(figure$levels)
  marks <- as_frame(figure$marks)
  legend <- unlist(figure$legend)
  zero <- function(height, name) {
    if (prod(range(grid[[height]])) < 0) {
      ggplot2::geom_contour(aes(z = .data[[height]], linetype = name), breaks = 0, colour = colours[2], linewidth = 0.7)
    }
  }
  percent <- function(shares) paste0(100 * shares, "%")
  drawn <- ggplot2::ggplot(grid, aes(.data$r2_dose, .data$r2_outcome)) +
    list(
      ggplot2::geom_contour(aes(z = .data$bound), breaks = levels$level, colour = "grey60", linewidth = 0.3),
      ggplot2::geom_text(aes(label = .data$label), levels, size = 2.5, colour = "grey30"),
      zero("bound", legend[1]),
      zero("limit", legend[2]),
      if (nrow(marks)) ggplot2::geom_point(aes(shape = legend[3]), marks, colour = colours[1], size = 2.5),
      if (nrow(marks)) ggplot2::geom_text(aes(label = .data$label), marks, hjust = -0.4, vjust = 1.2, size = 3, colour = colours[1]),
      ggplot2::scale_linetype_manual(
        figure$title, values = c("solid", "dashed"), breaks = legend[1:2], guide = ggplot2::guide_legend(order = 1)
      ),
      ggplot2::scale_shape_manual(NULL, values = 18),
      ggplot2::scale_x_continuous(labels = percent),
      ggplot2::scale_y_continuous(labels = percent)
    )
  above <- ggplot2::theme(
    legend.position = "top", legend.direction = "vertical", legend.box = "vertical", legend.box.just = "left",
    legend.justification = "left", legend.margin = ggplot2::margin(), legend.spacing = ggplot2::unit(0, "pt"),
    legend.key.height = ggplot2::unit(10, "pt"), legend.title = ggplot2::element_text(size = 9)
  )
  finish(drawn + labels_of(figure) + above, ...)
}
