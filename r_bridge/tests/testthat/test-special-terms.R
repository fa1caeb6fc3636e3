# Syntax of survival, fixest, lme4 and mgcv is honoured as it is there, or refused with what to write.

set.seed(1)
pupils <- expand.grid(pupil = 1:8, class = 1:4, school = 1:12)
pupils$id <- 4 * pupils$school + pupils$class
pupils$g <- pupils$pupil %% 2
pupils[c("x", "z")] <- rnorm(2 * 384)
pupils$a <- pupils$x / 3 + rnorm(48)[factor(pupils$id)] + rnorm(384)
pupils$y <- pupils$a + pupils$x + 2 * rnorm(48)[factor(pupils$id)] + rnorm(384)

# The formula, the words that name the term, those of the advice, and the call that follows the advice.
fit <- function(formula, ...) dose_response(formula, pupils, method = "entropy", ...)
special <- function(formula, term, advice, followed) list(formula, term, advice, substitute(followed))
specials <- list(
  special(y ~ a | x + cluster(id), "cluster(id)", "cluster = ~id", fit(y ~ a | x, cluster = ~id)),
  special(y ~ a + cluster(id) | x, "cluster(id)", "cluster = ~id", fit(y ~ a | x, cluster = ~id)),
  special(y ~ a | x + survival::cluster(id), "cluster(id)", "cluster = ~id", fit(y ~ a | x, cluster = ~id)),
  special(y ~ a | x | cluster(id), "cluster(id)", "cluster = ~id", fit(y ~ a | x, cluster = ~id)),
  special(y ~ a | x + strata(class), "strata(class)", "factor(class)", fit(y ~ a | x + factor(class))),
  special(y ~ a | x:strata(g), "strata(g)", "by = ~g", fit(y ~ a | x, by = ~g)),
  special(y ~ a | x + frailty(id), "frailty(id)", "add | id", fit(y ~ a | x | id)),
  special(y ~ a | x + frailty.gaussian(id), "frailty.gaussian(id)", "add | id", fit(y ~ a | x | id)),
  special(y ~ a | tt(x), "tt(x)", "Write x alone", fit(y ~ a | x)),
  special(y ~ a | pspline(x, df = 3), "pspline(x", "ns(x, 4)", fit(y ~ a | ns(x, 4))),
  special(y ~ a | ridge(x, z, theta = 1), "ridge(x", "terms of their own", fit(y ~ a | x + z)),
  special(y ~ a | x + (1 | id), "(1 | id)", "add | id", fit(y ~ a | x | id)),
  special(y ~ a + (1 | id), "(1 | id)", "cluster = ~id", fit(y ~ a | x, cluster = ~id)),
  special(y ~ a | x + (x || id), "(x || id)", "add | id", fit(y ~ a | x | id)),
  special(y ~ a | x + us(1 | id), "us(1 | id)", "add | id", fit(y ~ a | x | id)),
  special(y ~ a | x + (1 | school / class), "school/class", "cluster = ~school.", fit(y ~ a | x, cluster = ~school)),
  special(y ~ a | s(x), "s(x)", "ns(x, 4)", fit(y ~ a | ns(x, 4))),
  special(y ~ a | x + s(id, bs = "re"), "s(id", "add | id", fit(y ~ a | x | id)),
  special(y ~ s(a, m = 5) | x, "s(a, m = 5)", "Write s(a)", fit(y ~ s(a) | x)),
  special(y ~ s(a, by = g) | x, "s(a, by = g)", "pass by", fit(y ~ s(a) | x, by = g)),
  special(y ~ a | te(x, z), "te(x, z)", "ns(x, 3) * ns(z, 3)", fit(y ~ a | ns(x, 3) * ns(z, 3))),
  special(y ~ a | mgcv::ti(x, z), "ti(x, z)", "ns(x, 3) * ns(z, 3)", fit(y ~ a | ns(x, 3) * ns(z, 3))),
  special(y ~ t2(a, z) | x, "t2(a, z)", "pass by", fit(y ~ s(a) | x, by = g)),
  special(y ~ a | i(class, x), "i(class, x)", "factor(class):x", fit(y ~ a | factor(class):x)),
  special(y ~ a | x + l(x, 1), "l(x, 1)", "as columns", fit(y ~ a | x + z)),
  special(y ~ a | lag(x), "lag(x)", "as columns", fit(y ~ a | z)),
  special(d(y) ~ a | x, "d(y)", "as columns", fit(y ~ a | x)),
  special(y ~ f(a) | x, "f(a)", "as columns", fit(y ~ a | x)),
  special(y ~ a | csw(x, z), "csw(x, z)", "sensitivity()", sensitivity(fit(y ~ a | x + z))),
  special(y ~ a | x | sw(school, id), "sw(school, id)", "each in turn", fit(y ~ a | x | school)),
  special(y ~ sunab(class, pupil) | x, "sunab(", "| class + pupil", fit(y ~ a | x | class + pupil)),
  special(y ~ a | z | class[x], "class[x]", "factor(class):x", fit(y ~ a | z + factor(class):x)),
  special(y ~ a | z | class[[x]], "class[[x]]", "factor(class):x", fit(y ~ a | z + factor(class):x)),
  special(y ~ a | z + class[x], "class[x]", "factor(class):x", fit(y ~ a | z + factor(class):x)),
  special(y ~ a | x + g^class, "g^class", "interaction(g, class)", fit(y ~ a | x + interaction(g, class))),
  special(y ~ a | .[c("x", "z")], ".[c(", "as text", fit(paste("y ~ a |", "x + z"))),
  special(y ~ a | ..("x|z"), "..(", "as text", fit(paste("y ~ a |", "x + z"))),
  special(y ~ x | id | a ~ z, "a ~ z", "must have the form", fit(y ~ s(a) | x + z)),
  special(c(y, z) ~ a | x, "c(y, z)", "each outcome in turn", fit(z ~ a | x))
)

with_neighbours <- function(formula) {
  exports <- lapply(c("survival", "fixest", "mgcv"), function(name) mget(getNamespaceExports(name), asNamespace(name), inherits = TRUE))
  environment(formula) <- list2env(do.call(c, exports), parent = environment(formula))
  formula
}

test_that("each special term is refused by name, whether or not its package is attached", {
  for (case in specials) {
    # fixest's own i() gives the columns that it stands for.
    for (formula in c(case[[1]], if (!startsWith(case[[2]], "i(")) with_neighbours(case[[1]]))) {
      expect_refused(fit(formula), case[[2]])
      expect_refused(fit(formula), case[[3]])
    }
  }
  for (term in c("cluster(id)", "strata(g)", "(1 | id)", "s(z)")) expect_refused(balance(paste("a ~ x +", term), pupils), term)
  expect_refused(fit(y ~ s(a) + x), "must have the form")
  expect_refused(update(fit(y ~ a | x), . ~ . + cluster(id)), "cluster(id)")
})

test_that("the advice for each special term runs", {
  for (followed in unique(lapply(specials, `[[`, 4))) expect_no_error(suppressWarnings(eval(followed)))
})

test_that("what lm() takes is still taken, and so is a function of the user's with a special name", {
  s <- function(x) x^3
  cluster <- function(x) x > 0
  codes <- c(0.5, 3, 1, 2)
  terms <- c("s(x)", "cluster(z)", "codes[class]", "(x > 1 | z > 0)", "I(g | x > 0)", "c(0, diff(x))", "fixest::i(class, ref = 1)", "survival::nsk(x, 3)")
  for (term in terms) {
    formula <- as.formula(paste("a ~ z +", term))
    expect_balanced(balance(formula, pupils), formula, pupils)
  }
})

line <- function(...) dose_response(y ~ a | x, pupils, method = "none", ...)

test_that("an operator between labels gives their combination, as in fixest", {
  theirs <- fixest::se(fixest::feols(y ~ a, pupils, cluster = ~ school^class))[["a"]]
  plain <- line(cluster = id)
  expect_equal(sqrt(vcov(plain)["a", "a"]), theirs, tolerance = 0.05)
  ways <- alist(~ school^class, ~ school / class, ~ school:class, ~ (school^class), school^class, school / class, school:class, "school^class")
  for (way in ways) {
    expect_equal(vcov(eval(bquote(line(cluster = .(way))))), vcov(plain), label = deparse(way))
    absorbed <- eval(bquote(dose_response(y ~ a | 1, pupils, absorb = .(way))))
    expect_equal(coef(absorbed)[["a"]], coef(fixest::feols(y ~ a | school^class, pupils))[["a"]], label = deparse(way))
  }
  expect_equal(vcov(line(cov_kwds = list(groups = ~ school / class))), vcov(plain))
  expect_equal(vcov(with(pupils, dose_response(y ~ a | x, method = "none", cluster = school^class))), vcov(plain))
  surveyed <- function(strata) vcov(line(cov_type = "survey", cov_kwds = list(strata = strata)))
  expect_equal(surveyed(~ school^class), surveyed("id"))
  expect_equal(coef(line(absorb = school + class)), coef(line(absorb = c("school", "class"))))
})

test_that("subgroups of two columns are found again in new rows", {
  for (way in alist(~ g^class, g / class, "g:class")) {
    fitted <- eval(bquote(line(by = .(way))))
    expect_length(fitted$subgroups, 8)
    expected <- predict(lm(y ~ a, pupils, subset = g == 1 & class == 3), data.frame(a = 1))
    expect_equal(predict(fitted, data.frame(a = 1, g = 1, class = 3)), unname(expected))
  }
})

test_that("other operators between labels are refused, and arithmetic needs I() or a number", {
  two_ways <- alist(~ school + class, school + class, "school + class", c("school", "class"), pupils[c("school", "class")])
  for (way in two_ways) expect_equal(df.residual(do.call(line, list(cluster = way))), min(lengths(lapply(pupils[c("school", "class")], unique))) - 1)
  for (option in c("cluster", "by")) {
    for (way in c(alist(~ school * class, school - class, ~ class %in% school), if (option == "by") two_ways)) {
      given <- stats::setNames(list(way), option)
      expect_refused(do.call(line, given), paste(option, "takes one set of labels"))
    }
  }
  expect_refused(line(cluster = ~ 1 | school), "random effect")
  expect_refused(line(cluster = ~ cluster(id)), "cluster = ~id")
  expect_refused(line(by = strata(g)), "by = ~g")
  expect_refused(line(absorb = school * class), "school * class")
  expect_refused(line(absorb = ~ school[x]), "factor(school):x")
  expect_refused(line(absorb = ~ (1 | school)), "Random effects")
  expect_refused(line(cov_type = ~id), "cluster = ~id")
  expect_equal(vcov(line(cluster = ~ I(4 * school + class))), vcov(line(cluster = id)))
  expect_equal(vcov(line(cluster = 100 * school + class)), vcov(line(cluster = id)))
})

test_that("a panel's units are its clusters, unless cov_type is robust", {
  theirs <- fixest::feols(y ~ a | id, pupils)
  error <- function(...) sqrt(vcov(dose_response(y ~ a | 1 | id, pupils, ...))["a", "a"])
  expect_equal(error(), fixest::se(theirs, cluster = ~id)[["a"]], tolerance = 0.03)
  expect_equal(error(cov_type = "robust"), fixest::se(theirs, vcov = "hetero")[["a"]], tolerance = 0.03)
  expect_refused(fit(y ~ a | id, cluster = ~id), "| 1 | id")
})
