#' Plot balance or weights
#'
#' @inheritParams plot.e2b_curve
#' @param x A result of [balance()], or the `balance` of a curve.
#' @param which `"balance"`, a Love plot of at most 40 terms, or `"weights"`, their histogram.
#' @return A ggplot, whose `data` is the table that it draws. Each subgroup has a panel.
#' @examplesIf e2bstat_available()
#' b <- balance(dose ~ age + income + region, simulate_study(500, seed = 0))
#' plot(b)
#' plot(b, "weights")
#' @export
plot.e2b_balance <- function(x, which = "balance", ...) {
  figure <- ask(x, paste0(one_of(which, c("balance", "weights")), "_figure"))
  table <- as_frame(figure$table)
  if (inherits(x, "e2b_subgroups")) table$subgroup <- in_order(paste(by_column(x), "=", table$subgroup))
  drawn <- if (which == "balance") draw_balance(table) else draw_weights(table)
  finish(drawn + labels_of(figure) + list(
    if (inherits(x, "e2b_subgroups")) ggplot2::facet_wrap("subgroup"),
    ggplot2::theme(legend.position = "top")
  ), ...)
}

draw_balance <- function(table) {
  table$term <- in_order(table$term)
  stages <- c("Before", "After", "After, not constrained")
  point <- function(mapping) ggplot2::geom_point(mapping, size = 2)
  after <- function(constrained) stages[3 - constrained]
  ggplot2::ggplot(table, aes(y = .data$term)) +
    ggplot2::geom_vline(xintercept = 0.1, colour = "grey50", linetype = "dotted") +
    ggplot2::geom_segment(aes(.data$before, xend = .data$after), colour = "grey85") +
    point(aes(.data$before, colour = stages[1], shape = stages[1])) +
    point(aes(.data$after, colour = after(.data$constrained), shape = after(.data$constrained))) +
    ggplot2::scale_colour_manual(NULL, breaks = stages, values = c("grey35", colours[1:2])) +
    ggplot2::scale_shape_manual(NULL, breaks = stages, values = c(1, 16, 17))
}

# Both axes are logarithmic, so that one heavy row shows.
draw_weights <- function(table) {
  plain <- function(values) format(values, scientific = FALSE, drop0trailing = TRUE, big.mark = ",", trim = TRUE)
  ggplot2::ggplot(table, aes(xmin = .data$left, xmax = .data$right, ymin = I(0), ymax = .data$rows)) +
    ggplot2::geom_rect(fill = colours[1], alpha = 0.75) +
    ggplot2::geom_vline(xintercept = 1, linetype = "dotted") +
    ggplot2::scale_x_log10(labels = plain) +
    ggplot2::scale_y_log10(labels = plain) +
    ggplot2::expand_limits(y = 0.7)
}

draw_base_weights <- function(figure) {
  table <- as_frame(figure$table)
  table$density <- in_order(table$density)
  style <- aes(.data$log_density, .data$log_base_weight, colour = .data$density, shape = .data$density)
  ggplot2::ggplot(table, style) +
    ggplot2::geom_point(size = 1, alpha = 0.5) +
    ggplot2::scale_colour_manual(NULL, values = colours) +
    ggplot2::scale_shape_manual(NULL, values = c(1, 4)) +
    labels_of(figure) +
    ggplot2::theme(legend.position = "top")
}
