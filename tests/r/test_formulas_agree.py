"""Formulas drawn at random give the same fit in Python and in R, or are refused by both."""

import random
import warnings

import numpy as np
import pandas as pd
from scripts import run_r

import e2bstat

NUMBERS = ["x", "z", "positive", "zeros", "capped", "count", "gappy", "`two words`"]
FACTORS = ["g", "h"]
# In each pattern, N stands for numbers, Q for a test, V for a variable, X for terms and D for a degree.
PATTERNS = {
    "N": [
        *NUMBERS * 5,
        *["log(positive)", "log(positive, 2)", "log(base=10, positive)", "log(N)", "sqrt(abs(N))", "exp(z)"],
        *["np.log1p(zeros)", "(N + N)", "(N - N)", "(N * N)", "(N / N)", "N^2", "(-N)", "(N %% 2)"],
        *["(N %/% 1L)", "pmin(N, 1)", "pmax(N, N, 0)", "round(N, 1)", "ceiling(N)", "sin(2 * pi * N)"],
        *["ifelse(Q, N, 0)", "ifelse(Q, N, N)", "ifelse(is.na(gappy), 0, gappy)", "as.numeric(Q)"],
        *["ifelse(x > -1, log(x + 1), NA)", "scale(N)", "scale(N, scale=F)", "center(N)"],
        *["(N - mean(N, na.rm=TRUE))", "(N / sd(x))", "cut(N, 3, labels=FALSE)"],
    ],
    "Q": [
        *["N > 0.3", "N <= 1", "count == 1", "count != 2L", "g == 'a'", "h != 'u'", "g %in% c('a', 'c')"],
        *["h %in% 'u'", "count %in% 1:2", "is.na(gappy)", "(!Q)", "(Q & Q)", "(Q | Q)", "N > median(z)"],
    ],
    "V": [
        *NUMBERS * 2,
        *FACTORS * 5,
        *["I(N)"] * 8,
        *["I(Q)", "(Q)", "factor(count)", "C(count)", "as.factor(Q)", "relevel(factor(g), 'b')", "is.na(h)"],
        *["poly(N, D)", "poly(N, degree=D, raw=TRUE)", "stats::poly(x, D)", "ns(N, D)", "ns(N, df=D)"],
        *["splines::ns(N, D)", "cr(N, 3)", "ns(zeros, D)", "ns(capped, D)", "ns(x, knots=c(-0.5, 0.5))"],
        *["ns(N, knots=quantile(N, c(0.6, 0.8), na.rm=T))", "ns(x, D, Boundary.knots=c(-1, 1))"],
        *["ns(N, D, intercept=TRUE)", "bs(N)", "splines::bs(N, df=5)", "bs(zeros, D)", "bs(capped, D)"],
        *["bs(N, D, degree=2)", "bs(z, knots=0, degree=1)", "bs(x, 4, Boundary.knots=c(-1.5, 1.5))"],
        *["cut(N, 2)", "cut(x, c(-Inf, 0, 1, Inf))", "cut(count, 0:3)", "cut(z, seq(-2, 2, by=2), right=F)"],
        *["cut(x, quantile(x, 0:3 / 3), include.lowest=TRUE)", "cut(z, c(-9, 0, 9), c('lo', 'hi'))"],
        *["ifelse(Q, 'yes', 'no')", "I(2)", "log(g)", "nothing"],
    ],
    "X": [
        *["V"] * 14,
        *["X + X"] * 6,
        *["V:V", "V * V", "g / V", "(g + x) / V", "V %in% g", "(x + z) %in% h", "(X) - V", "(V + V)^2"],
        *["(x + z + g)^3 - x:z", "X - 1", "0 + X", "+V", "V^2", "1 * V", "V / 2", ". - y - h - status"],
    ],
    "D": ["1", "2", "2L", "3", "4", "5"],
}
OUTCOMES = ["y"] * 6 + ["status", "scale(y)", "I(y - x)", "y > 0", "factor(y > 0)", "g"]
DOSES = ["a"] * 6 + ["s(a)", "poly(a, 2L)", "poly(a, 2, raw=TRUE)", "scale(a)", "s(log(a + 9))", "a > 0"]
LEARNED = ["y ~ s(a) | ns(x, 3) + g", "scale(y) ~ s(a) | bs(gappy, 4) + splines::ns(zeros, 3) + g / z"]
CHOSEN = [
    *[
        "ns(a, 3)",
        "ns(gappy, df=4, intercept=TRUE)",
        "ns(a, knots=0, Boundary.knots=quantile(a, c(0.1, 0.9)))",
    ],
    *["bs(a, 4, degree=2)", "bs(zeros, 5)", "cut(a, 3)", "cut(a, quantile(a))", "cut(a, 3, labels=FALSE)"],
    *["cut(a, c(-9, 0, 9), c('lo', 'hi'), right=F)", "cut(a, quantile(a), include.lowest=TRUE)", "s(a, k=4)"],
]
RARE = ["ns(x, knots=c(0, 9))", "bs(0 * x)", "ns(zeros, 2)", "(z + ifelse(x > 2, NA, x))^2"]
SPECIAL = [
    *["x + cluster(count)", "strata(g)", "frailty(g)", "pspline(x)", "s(x)", "te(x, z)", "i(g, x)", "lag(x)"],
    *["x + (1 | g)", "(x || g)", "x + count^zeros", "x + interaction(g, count)", "z + (x > 1 | z > 1)"],
    *["x | g^count", "x | g:count", "x | g[z]", "x | sw(g, count)", "x | g | a ~ z"],
]

IN_R = """
options(warn = -1)
d <- read.csv("data.csv", check.names = FALSE)
answer <- function(formula, method) {
  fit <- tryCatch(e2bstat::dose_response(formula, d, method = method, seed = 0), e2bstat_error = identity)
  if (inherits(fit, "error")) return("")
  table <- e2bstat::balance_table(fit)
  paste(sprintf("%.17g", c(nobs(fit), coef(fit), sort(table$before[table$constrained]))), collapse = " ")
}
cases <- read.delim("cases.tsv", quote = "")
writeLines(unlist(Map(answer, cases$formula, cases$method)), "answers.txt")
"""


def draw(kind, rng, depth=0):
    pattern = rng.choice(PATTERNS[kind] if depth < 4 else PATTERNS[kind][:4])
    letters = [*" " + pattern + " "]
    for place, letter in enumerate(letters[1:-1], 1):
        neighbours = (" " + pattern + " ")[place - 1 : place + 2 : 2]
        if letter in PATTERNS and not any(map(str.isalpha, neighbours)):
            letters[place] = draw(letter, rng, depth + 1)
    return "".join(letters).strip()


def simulated(rows=500):
    rng = np.random.default_rng(0)
    x, z, other, noise, error = rng.normal(size=(5, rows))
    data = pd.DataFrame({"x": x, "z": z, "two words": other, "a": x / 5 + noise, "y": x + noise + error})
    data["positive"], data["count"] = rng.lognormal(0, 0.5, rows), rng.integers(0, 4, rows)
    data["zeros"] = rng.uniform(size=rows) * (rng.uniform(size=rows) > 0.55)
    data["capped"] = np.minimum(rng.uniform(size=rows), 0.45)
    data["gappy"] = np.where(rng.uniform(size=rows) < 0.1, np.nan, rng.normal(size=rows))
    data["g"], data["status"] = rng.choice(list("abc"), rows), np.where(data.y > 0, "Yes", "no")
    data["h"] = rng.choice(["u", "v", ""], rows, p=[0.45, 0.45, 0.1])
    data.loc[np.argsort(x)[-20:], "y"] = np.nan  # so that dropping rows would move a knot or a mean
    return data.round(4)


def in_python(formula, method, data):
    try:
        with warnings.catch_warnings(action="ignore"):
            fit = e2bstat.DoseResponse.from_formula(formula, data, method=method).fit()
    except ValueError:
        return np.empty(0)
    table = fit.balance_table()
    return np.r_[fit.nobs, fit.params, np.sort(table.before[table.constrained])]


def disagreements(cases, folder):
    """The cases that differ, and how many both languages fitted."""
    simulated().to_csv(folder / "data.csv", index=False)
    lines = ["formula\tmethod", *map("\t".join, cases)]
    (folder / "cases.tsv").write_text("\n".join(lines) + "\n")
    run_r(IN_R, folder)
    data, different, fitted = pd.read_csv(folder / "data.csv"), {}, 0
    for case, line in zip(cases, (folder / "answers.txt").read_text().splitlines(), strict=True):
        ours, theirs = in_python(*case, data), np.array(line.split(), dtype=float)
        fitted += len(ours) > 0
        tolerance = 1e-2 if case[1] == "e2b" else 1e-5  # Training amplifies differences in rounding.
        if len(ours) != len(theirs) or not np.allclose(ours, theirs, tolerance, tolerance):
            different[case] = ours, theirs
    return different, fitted


def drawn_cases(seed, count):
    rng = random.Random(seed)
    return [
        (f"{rng.choice(OUTCOMES)} ~ {rng.choice(DOSES)} | {draw('X', rng)}", "entropy") for _ in range(count)
    ]


def test_python_and_r_give_the_same_fit_or_both_refuse(tmp_path):
    cases = drawn_cases(0, 200) + [(formula, "e2b") for formula in LEARNED]
    cases += [(f"y ~ a | {terms}", "entropy") for terms in RARE + SPECIAL]
    cases += [(f"y ~ {dose} | 1", "none") for dose in CHOSEN]
    different, fitted = disagreements(cases, tmp_path)
    assert not different
    assert 100 < fitted < 190
