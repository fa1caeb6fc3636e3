#' Plot a dose-response curve
#'
#' Draws the curve and its band, over the rows (light) and the effective rows (dark) along the dose.
#'
#' @inheritParams get_prediction
#' @param x A result of [dose_response()] or [pool()].
#' @param which `"curve"`; `"base_weights"`, the learned log base weights against the densities of the
#'   dose; or a figure of [plot.e2b_balance()].
#' @param limits The doses to span. By default a far tail with at most 1% of the rows is left out, with a note.
#' @param ... Passed to [plot.default()], such as `main`, `xlab` and `ylim`.
#' @return The table that was drawn, invisibly.
#' @examples
#' d <- simulate_study(600, seed = 0)
#' fit <- dose_response(outcome ~ s(dose) | age + region, d, method = "entropy")
#' plot(fit, simultaneous = TRUE)
#' plot(update(fit, by = female))
#' @export
plot.e2b_curve <- function(x, which = "curve", limits = NULL, level = 0.95, simultaneous = FALSE, ...) {
  one_of(which, c("curve", "balance", "weights", "base_weights"))
  if (which != "curve") {
    return(if (which == "base_weights") plot_base_weights(x, ...) else plot(balance_of(x), which, ...))
  }
  trace <- trace_of(x, limits, level, simultaneous)
  open_curves(x, list(trace), band_name(level, simultaneous), 0.25, ...)
  draw_rows(trace$bars)
  draw_trace(trace, colours[1])
  invisible(rbind(trace$points, trace$line))
}

#' @rdname plot.e2b_curve
#' @export
plot.e2b_subgroups <- function(x, limits = NULL, level = 0.95, simultaneous = FALSE, ...) {
  traces <- lapply(x$subgroups, trace_of, limits, level, simultaneous)
  open_curves(x, traces, band_name(level, simultaneous), 0, ...)
  shades <- rep_len(colours, length(traces))
  Map(draw_trace, traces, shades, seq_along(traces))
  graphics::legend("topleft", names(traces), title = x$by, col = shades, lty = seq_along(traces), lwd = 2, bty = "n")
  invisible(lapply(traces, function(trace) rbind(trace$points, trace$line)))
}

#' @rdname sensitivity
#' @export
plot.e2b_sensitivity <- function(x, ...) {
  moved <- x$curves[-1][x$table[[1]]]
  trace <- x$trace
  trace$heights <- c(trace$heights, unlist(moved))
  open_curves(x, list(trace), band_name(0.95, FALSE), 0, ...)
  draw_trace(trace, "black")
  named <- seq_len(min(ncol(moved), 5))
  on_line <- seq_len(nrow(moved)) <= nrow(trace$line)
  for (place in rev(seq_along(moved))) {
    colour <- if (place %in% named) colours[place] else "grey60"
    graphics::lines(x$curves[on_line, 1], moved[on_line, place], col = colour, lty = 2)
    graphics::points(x$curves[!on_line, 1], moved[!on_line, place], col = colour, pch = 3)
  }
  graphics::legend(
    "topleft", c("none", names(moved)[named]),
    title = "Left out", col = c("black", colours[named]), lty = c(1, rep(2, length(named))), bty = "n", cex = 0.8
  )
  invisible(x$curves)
}

#' Plot balance or weights
#'
#' @param x A result of [balance()], or the `balance` of a curve.
#' @param which `"balance"`, a Love plot of at most 40 terms, or `"weights"`, their histogram.
#' @param ... Passed to [plot.default()], or for the weights to [hist()].
#' @return What was drawn, invisibly.
#' @examples
#' b <- balance(dose ~ age + income + region, simulate_study(500, seed = 0))
#' plot(b)
#' plot(b, "weights")
#' @export
plot.e2b_balance <- function(x, which = "balance", ...) {
  if (one_of(which, c("balance", "weights")) == "weights") {
    if (is.null(x$weights)) refuse("This result holds no weights to draw.")
    defaults <- list(x$weights, breaks = 50, main = "", xlab = "Weight (the mean is 1)", ylab = "Rows")
    drawn <- do.call(graphics::hist, utils::modifyList(defaults, list(...)))
    graphics::rug(utils::tail(sort(x$weights), 50))
    return(invisible(drawn))
  }
  table <- balance_table(x)
  shown <- utils::head(table[order(table$kind != "confounder", -pmax(abs(table$before), 2 * abs(table$after))), ], 40)
  shown <- shown[order(shown$kind == "confounder", abs(shown$before)), ]
  before <- abs(shown$before)
  after <- abs(shown$after)
  rows <- seq_len(nrow(shown))
  margins <- graphics::par("mai")
  margins[2] <- min(max(graphics::strwidth(shown$term, "inches", cex = 0.7), 0) + 0.3, graphics::par("fin")[1] / 2)
  old <- graphics::par(mai = margins)
  on.exit(graphics::par(old))
  open_plot(list(
    xlim = c(0, max(before, after, 0.1, na.rm = TRUE)), ylim = c(0.5, nrow(shown) + 0.5), yaxt = "n", ylab = "",
    xlab = paste("Absolute correlation with", x$dose_name)
  ), ...)
  graphics::mtext(shown$term, 2, 0.5, at = rows, las = 1, cex = 0.7 * graphics::par("cex"))
  graphics::abline(v = 0.1, lty = 3, col = "grey50")
  graphics::segments(before, rows, after, rows, col = "grey85")
  graphics::points(before, rows, col = "grey35")
  graphics::points(after, rows, pch = ifelse(shown$constrained, 16, 17), col = colours[2 - shown$constrained])
  graphics::legend(
    "bottom", c("Before", "After", "After, not constrained"),
    pch = c(1, 16, 17), col = c("grey35", colours[1:2]), horiz = TRUE, inset = 1, xpd = TRUE, bty = "n", cex = 0.8,
    text.width = NA
  )
  if (nrow(shown) < nrow(table)) footnote(nrow(shown), " of ", nrow(table), " terms; the rest are in balance_table()")
  invisible(shown)
}

# Okabe and Ito's, which readers with colour blindness can tell apart.
colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

trace_of <- function(curve, limits, level, simultaneous) {
  if (!is.null(limits) && !(is.numeric(limits) && length(limits) == 2 && isTRUE(limits[1] < limits[2]))) {
    refuse("limits must be a low and a high dose, not ", deparse1(limits), ".")
  }
  as_trace(ask(curve, "trace", limits = as_doses(limits), alpha = alpha_of(level), simultaneous = flag(simultaneous)))
}

as_trace <- function(trace) {
  trace[c("line", "points")] <- lapply(trace[c("line", "points")], as_estimates)
  trace
}

band_name <- function(level, simultaneous) {
  paste0(100 * level, "% ", if (simultaneous) "simultaneous band" else "interval")
}

open_plot <- function(defaults, ...) {
  arguments <- utils::modifyList(c(list(x = NA, type = "n", bty = "l"), defaults), list(...))
  do.call(graphics::plot.default, arguments, quote = TRUE)
}

footnote <- function(...) {
  graphics::mtext(paste0(...), 1, 4, adj = 1, cex = 0.7 * graphics::par("cex"), col = "grey35")
}

# `room` is the share of the curves' height to leave free beneath them.
open_curves <- function(fit, traces, band, room, ...) {
  doses <- unlist(lapply(traces, function(trace) c(trace$line[[1]], trace$points[[1]])))
  heights <- range(unlist(lapply(traces, `[[`, "heights")), finite = TRUE)
  open_plot(list(
    xlim = range(doses), ylim = heights - c(room * diff(heights), 0),
    xlab = fit$dose_name, ylab = paste0("Mean of ", fit$outcome_name, ", with ", band)
  ), ...)
  outlying <- sum(vapply(traces, `[[`, 0, "outlying"))
  if (outlying > 0) footnote(outlying, " outlying ", ngettext(outlying, "row", "rows"), " not drawn")
}

draw_trace <- function(trace, colour, dashes = 1) {
  line <- trace$line
  graphics::polygon(
    c(line[[1]], rev(line[[1]])), c(line$conf.low, rev(line$conf.high)),
    col = grDevices::adjustcolor(colour, 0.2), border = NA
  )
  graphics::lines(line[[1]], line$estimate, col = colour, lty = dashes, lwd = 2)
  points <- trace$points
  graphics::segments(points[[1]], points$conf.low, points[[1]], points$conf.high, col = colour)
  graphics::points(points[[1]], points$estimate, col = colour, pch = 16)
}

draw_rows <- function(bars) {
  at_point <- bars$left == bars$right
  half <- at_point * diff(range(bars$left, bars$right)) / 100
  tallest <- if (any(bars$rows[!at_point] > 0)) max(bars$rows[!at_point]) else max(bars$rows)
  height <- function(rows) graphics::grconvertY(0.17 * pmin(rows / tallest, 1.15), "npc")
  graphics::rect(bars$left - half, height(0), bars$right + half, height(bars$rows), col = "grey82", border = NA)
  graphics::rect(bars$left - half, height(0), bars$right + half, height(bars$effective), col = "grey45", border = NA)
  graphics::legend(
    "bottom", c("Rows", "Effective rows"),
    fill = c("grey82", "grey45"), border = NA, horiz = TRUE, inset = 1, xpd = TRUE, bty = "n", cex = 0.8
  )
}

plot_base_weights <- function(fit, ...) {
  drawn <- as.data.frame(ask(fit, "base_weights")[c("log_base_weights", "log_density", "log_conditional_density")])
  open_plot(list(
    xlim = range(drawn[-1]), ylim = range(drawn[[1]]),
    xlab = paste("Log density of", fit$dose_name), ylab = "Learned log base weight"
  ), ...)
  graphics::matpoints(drawn[-1], drawn[[1]], pch = c(1, 4), cex = 0.5, col = grDevices::adjustcolor(colours, 0.5))
  graphics::legend("topleft", c("Marginal", "Given the confounders"), pch = c(1, 4), col = colours, bty = "n")
  invisible(drawn)
}
