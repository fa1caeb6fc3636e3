set.seed(1)
panel <- expand.grid(year = 1:6, unit = sprintf("u%02d", 1:40), stringsAsFactors = FALSE)[-c(3, 50, 51), ]
trait <- rnorm(40)[factor(panel$unit)]
panel$region <- as.integer(factor(panel$unit)) %% 4
panel$x <- trait + rnorm(nrow(panel))
panel$a <- trait + panel$x / 4 + rnorm(nrow(panel))
panel$y <- panel$a / 2 + panel$x + trait + panel$year / 5 + rnorm(nrow(panel))
panel$count <- rpois(nrow(panel), exp(1 + panel$a / 4 + trait / 2))

expect_as_fixest <- function(fit, expected) {
  expect_equal(coef(fit)[["a"]], coef(expected)[["a"]], tolerance = 1e-6)
  expect_equal(sqrt(vcov(fit)["a", "a"]), fixest::se(expected)[["a"]], tolerance = 0.02)
}

test_that("a line beside fixed effects is fixest's", {
  expect_as_fixest(
    dose_response(y ~ a | 1 | unit + region^year, panel, cluster = unit),
    fixest::feols(y ~ a | unit + region^year, panel, cluster = ~unit)
  )
  expect_as_fixest(
    dose_response(count ~ a | 1 | unit + year, panel, family = poisson, cluster = unit),
    fixest::fepois(count ~ a | unit + year, panel, cluster = ~unit)
  )
})

test_that("the formula, absorb and update() agree", {
  fit <- dose_response(y ~ a | x | unit + region:year, panel, method = "entropy")
  same <- list(
    dose_response(y ~ a | x, panel, absorb = ~ unit + region^year, method = "entropy"),
    dose_response(y ~ a | x, panel, absorb = list(panel$unit, paste(panel$region, panel$year)), method = "entropy"),
    dose_response(y ~ a | . - count | unit + region^year, panel, method = "entropy"),
    update(dose_response(y ~ a | 1 | unit + region^year, panel, method = "entropy"), . ~ . + x),
    update(dose_response(y ~ a | x | unit, panel, method = "entropy"), . ~ . | . | . + region^year),
    update(dose_response(y ~ a | x, panel, method = "entropy"), . ~ . | . | unit + region^year)
  )
  for (other in same) expect_equal(coef(other), coef(fit), tolerance = 1e-8)
})

test_that("a result with fixed effects has its methods", {
  for (formula in c(y ~ s(a) | x | unit + year, y ~ s(a) | 1 | unit + year)) {
    fit <- dose_response(formula, panel, cluster = ~unit, seed = 0)
    expect_output(print(summary(fit)), "unit (40 levels), year (6 levels)", fixed = TRUE)
    expect_gt(contrast(fit, 1, reference = 0)$conf.low, 0)
    expect_s3_class(plot(fit), "ggplot")
    expect_length(weights(fit), nrow(panel))
    expect_equal(predict(unserialize(serialize(fit, NULL)), data.frame(a = 0:1)), predict(fit, data.frame(a = 0:1)))
  }
})

test_that("refusals name the cause", {
  expect_error(dose_response(y ~ region | x | unit, panel), "never varies within the fixed effects of unit")
  expect_error(dose_response(y ~ a | x | unit[year], panel), "factor(unit):year", fixed = TRUE)
  expect_error(dose_response(y ~ a | x | unit | year, panel), "third |", fixed = TRUE)
  expect_error(dose_response(y ~ a | x | unit, panel, absorb = year), "absorb is given both")
  fit <- dose_response(y ~ a | x | unit, panel, method = "entropy")
  expect_error(e2bstat:::as_weighted_rows(fit, "cobalt"), "cobalt cannot judge.*fixed effects")
})
