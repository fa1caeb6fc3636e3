spline <- entropy()
by_sex <- entropy(by = female)

# Rendering finds what building a ggplot does not.
drawn <- function(figure) {
  pdf(NULL)
  on.exit(dev.off())
  expect_s3_class(figure, "ggplot")
  print(figure)
  figure$data
}

test_that("a curve's figure draws the curve's own numbers", {
  pooled <- entropy(outcome ~ s(dose) | age, imputations)
  for (fit in list(spline, pooled, reloaded(spline))) {
    table <- drawn(plot(fit, level = 0.9))
    expect_equal(table, get_prediction(fit, table$dose, level = 0.9))
  }
  band <- ggplot2::layer_data(plot(spline, level = 0.9))
  expect_equal(band$ymax, get_prediction(spline, band$x, level = 0.9)$conf.high)
  expect_equal(range(drawn(plot(spline, limits = c(3, 6)))$dose), c(3, 6))
  expect_equal(drawn(plot(entropy(outcome ~ s(female) | age)))$female, c(0, 1))
  women <- subset(drawn(plot(by_sex)), female == 1)
  expect_equal(women$estimate, predict(by_sex$subgroups[["1"]], women$dose))
  expect_refused(plot(spline, limits = c(6, 3)), "a low and a high dose")
})

test_that("the figures of contrasts, slopes and differences draw those", {
  table <- drawn(plot(spline, reference = 4, scale = "ratio"))
  expect_same(table, contrast(spline, table$dose, 4, "ratio"))
  table <- drawn(plot(spline, slope = TRUE))
  expect_same(table, derivative(spline, table$dose))
  table <- drawn(plot_difference(by_sex, 1, 0))
  expect_same(table, difference(by_sex, table$dose, 1, 0))
})

test_that("the figures of the weights and of sensitivity draw what the result holds", {
  expect_setequal(as.character(drawn(plot(spline, "balance"))$term), balance_table(spline)$term)
  expect_equal(levels(drawn(plot(by_sex, "balance"))$subgroup), c("female = 0", "female = 1"))
  for (fit in list(spline$balance, by_sex, reloaded(spline), entropy(outcome ~ dose | age, imputations))) {
    expect_equal(sum(drawn(plot(fit, "weights"))$rows), 400)
  }
  moved <- sensitivity(spline)
  drawn(figure <- plot(moved))
  expect_setequal(ggplot2::layer_data(figure, length(figure$layers) - 1)$y, unlist(moved$curves[-1]))
  learned <- dose_response(outcome ~ dose | age, d, training = training(steps = 2))
  expect_equal(nrow(drawn(plot(learned, "base_weights"))), 2 * 400)
  expect_refused(plot(spline, "base_weights"), "base weights")
})

test_that("titles and axes can be passed, and other graphical parameters get the next step", {
  figure <- plot(spline, main = "A title", xlab = quote(mu), ylim = c(0, 30))
  drawn(figure)
  expect_equal(list(figure$labels$title, figure$labels$x), list("A title", quote(mu)))
  expect_equal(figure$coordinates$limits$y, c(0, 30))
  expect_refused(plot(spline, col = "red"), "returns a ggplot")
})

test_that("the doses that a level never gets are shaded and named, also after saving", {
  data <- simulate_study(900, seed = 0)
  data <- data[data$region != "north" | data$dose < 5.5, ]
  fit <- dose_response(outcome ~ s(dose) | age + region, data, method = "entropy")
  for (each in list(fit, reloaded(fit))) {
    figure <- plot(each)
    drawn(figure)
    expect_equal(ggplot2::layer_data(figure)$xmin, 5.5, tolerance = 0.02)
    expect_equal(ggplot2::layer_data(figure)$alpha, 0.1 + 0.6 * mean(data$region == "north"), tolerance = 0.02)
    expect_match(figure$labels$caption, "never seen in rows with region[north]", fixed = TRUE)
    expect_output(print(summary(each)), "No overlap")
  }
})
