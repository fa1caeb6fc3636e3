#' Plot a dose-response curve
#'
#' Draws the curve and its band, over the rows (light) and the effective rows (dark) along the dose.
#' Doses that some kind of row never gets are shaded, the darker the more of the population that is.
#'
#' @inheritParams get_prediction
#' @param x A result of [dose_response()] or [pool()].
#' @param which `"curve"`; `"base_weights"`, the learned log base weights against the densities of the
#'   dose; or a figure of [plot.e2b_balance()].
#' @param limits The doses to span. By default a far tail with at most 1% of the rows is left out, with a note.
#' @param reference A dose. If it is given, the figure shows the contrast with it, on the scale `scale`.
#' @param slope Whether to draw the curve's slope.
#' @param ... Any of `main`, `xlab`, `ylab`, `xlim` and `ylim`. For all else, add to the figure as in ggplot2.
#' @return A ggplot, whose `data` is the table that it draws.
#' @examplesIf e2bstat_available()
#' d <- simulate_study(600, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' plot(fit, simultaneous = TRUE) + ggplot2::labs(x = "Dose (mg)")
#' plot(fit, reference = 4, scale = "ratio")
#' plot(update(fit, by = female))
#' @importFrom ggplot2 .data aes
#' @export
plot.e2b_curve <- function(x, which = "curve", limits = NULL, level = 0.95, simultaneous = FALSE,
                           reference = NULL, scale = "difference", slope = FALSE, ...) {
  of_curve <- intersect(names(match.call()), c("limits", "level", "simultaneous", "reference", "scale", "slope"))
  if (one_of(which, c("curve", "balance", "weights", "base_weights")) != "curve" && length(of_curve)) {
    refuse(of_curve[1], ' has no effect on the figure "', which, '". Drop it.')
  }
  switch(which,
    curve = finish(draw_curves(ask(
      x, "curve_figure",
      limits = as_doses(limits), alpha = alpha_of(level), simultaneous = flag(simultaneous),
      reference = as_doses(reference), scale = scale, slope = flag(slope)
    )), ...),
    base_weights = finish(draw_base_weights(ask(x, "base_weights_figure")), ...),
    plot.e2b_balance(x, which, ...)
  )
}

#' @rdname plot.e2b_curve
#' @export
plot.e2b_subgroups <- function(x, ...) {
  plot.e2b_curve(x, ...)
}

#' @rdname sensitivity
#' @export
plot.e2b_sensitivity <- function(x, ...) {
  figure <- x$figure
  moved <- as_frame(figure$moved)
  moved$left_out <- in_order(moved$left_out)
  style <- aes(.data$dose, .data$estimate, colour = .data$left_out, group = .data$term)
  named <- min(nlevels(moved$left_out), figure$named)
  drawn <- draw_curves(figure, "black") +
    ggplot2::geom_line(style, moved[!moved$alone, ], linetype = "dashed", inherit.aes = FALSE) +
    ggplot2::geom_point(style, moved[moved$alone, ], shape = 3, inherit.aes = FALSE) +
    ggplot2::scale_colour_manual("Left out", values = c(colours[seq_len(named)], "grey60"))
  finish(drawn, ...)
}

#' @exportS3Method ggplot2::autoplot
autoplot.e2b <- function(object, ...) {
  plot(object, ...)
}

# Okabe and Ito's, which readers with colour blindness can tell apart.
colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

# The share of the panel's height that shows the rows along the dose.
strip <- 0.18

in_order <- function(labels) {
  factor(labels, unique(labels))
}

# Estimates and intervals against the dose or, if the figure has a `style`, against subgroups, horizons or a modifier.
draw_curves <- function(figure, colour = colours[1]) {
  table <- as_estimates(figure$table)
  x <- names(table)[ncol(table) - 4]
  by <- if (ncol(table) > 5) names(table)[1]
  categorical <- identical(figure$style, "subgroups")
  as_points <- figure$alone %||% categorical
  if (categorical || !is.null(by)) table[[1]] <- in_order(table[[1]])
  # A subgroup's colour comes from the mapping, and that of a single curve is fixed.
  layer <- function(geom, rows, paint, ...) {
    if (any(rows)) do.call(geom, c(list(data = table[rows, ], ...), if (is.null(by)) stats::setNames(list(colour), paint)))
  }
  dodge <- if (categorical) "identity" else ggplot2::position_dodge(diff(range(table[[x]])) / 30)
  drawn <- ggplot2::ggplot(table, aes(.data[[x]], .data$estimate, ymin = .data$conf.low, ymax = .data$conf.high)) +
    list(
      if (!is.null(figure$gaps)) draw_gaps(as_frame(figure$gaps)),
      if (!is.null(figure$null)) ggplot2::geom_hline(yintercept = figure$null, colour = "grey50", linetype = "dotted"),
      layer(ggplot2::geom_ribbon, !as_points, "fill", alpha = 0.2, colour = NA),
      layer(ggplot2::geom_line, !as_points, "colour", linewidth = 0.8),
      layer(ggplot2::geom_pointrange, as_points, "colour", position = dodge, linetype = "solid"),
      layer(ggplot2::geom_point, identical(figure$style, "horizons"), "colour"),
      if (!is.null(by)) subgroup_scales(by, nlevels(table[[1]])),
      if (!is.null(figure$bars)) draw_rows(as_frame(figure$bars)),
      if (!is.null(figure$reference)) {
        ggplot2::annotate("point", figure$reference, figure$null, shape = 21, fill = "white", size = 2)
      },
      y_scale(figure$log, if (is.null(figure$bars)) 0 else strip),
      ggplot2::coord_cartesian(ylim = range(figure$heights), default = TRUE)
    )
  drawn + labels_of(figure)
}

draw_gaps <- function(gaps) {
  place <- aes(xmin = .data$left, xmax = .data$right, ymin = I(0), ymax = I(1), alpha = I(.data$opacity))
  ggplot2::geom_rect(place, gaps, fill = "#EBCB80", inherit.aes = FALSE)
}

subgroup_scales <- function(by, count) {
  list(
    aes(colour = .data[[by]], fill = .data[[by]], linetype = .data[[by]]),
    ggplot2::scale_colour_manual(values = rep_len(colours, count), aesthetics = c("colour", "fill")),
    ggplot2::scale_linetype_manual(values = rep_len(c("solid", "longdash", "dotdash", "dotted"), count))
  )
}

# I() places the bars by the panel's height, so that they stay put under any scale of the outcome.
draw_rows <- function(bars) {
  bar <- function(height, fill) {
    place <- aes(xmin = .data$left, xmax = .data$right, ymin = I(0), ymax = I(strip * .data[[height]]))
    ggplot2::geom_rect(place, bars, fill = fill, inherit.aes = FALSE)
  }
  list(bar("rows", "grey82"), bar("effective", "grey45"))
}

# `room` is the share of the panel to leave for the bars, which the axis's ticks stay out of.
y_scale <- function(log, room) {
  ticks <- function(limits) {
    ends <- if (log) log10(limits) else limits
    ends[1] <- ends[1] + room * diff(ends)
    Filter(function(tick) tick >= if (log) 10^ends[1] else ends[1], grDevices::axisTicks(ends, log))
  }
  if (log || room > 0) {
    ggplot2::scale_y_continuous(
      transform = if (log) "log10" else "identity", breaks = ticks, expand = ggplot2::expansion(c(0.05 + 1.5 * room, 0.05))
    )
  }
}

labels_of <- function(figure) {
  list(
    ggplot2::labs(x = figure$xlab, y = figure$ylab, caption = if (nzchar(figure$note)) figure$note),
    ggplot2::theme_classic()
  )
}

finish <- function(figure, ..., main = NULL, xlab = NULL, ylab = NULL, xlim = NULL, ylim = NULL) {
  if (...length()) {
    refuse(
      "plot() has no argument ", quoted(...names()[1]), ". It returns a ggplot, so change it with +, ",
      "as in plot(fit) + ggplot2::theme_bw()."
    )
  }
  figure + do.call(ggplot2::labs, Filter(Negate(is.null), list(title = main, x = xlab, y = ylab)), quote = TRUE) +
    if (length(c(xlim, ylim))) ggplot2::coord_cartesian(xlim, ylim %||% figure$coordinates$limits$y, default = TRUE)
}
