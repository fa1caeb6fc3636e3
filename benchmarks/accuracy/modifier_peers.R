# mgcv's curves for modifiers.py: te(a, v) with additive confounders, averaged under the columns named w.
# Arguments: the outcome's kind, then the seeds whose files are in this folder.
suppressPackageStartupMessages(library(mgcv))

arguments <- commandArgs(trailingOnly = TRUE)
family <- switch(arguments[1], continuous = gaussian(), cost = Tweedie(1.5, power(0)), count = nb(), binary = binomial())
doses <- scan("doses", quiet = TRUE)
values <- scan("values", quiet = TRUE)

for (seed in arguments[-1]) {
  rows <- read.csv(paste0(seed, ".rows"))
  distinct <- sapply(rows[startsWith(names(rows), "x")], function(column) length(unique(column)))
  terms <- ifelse(distinct >= 10, sprintf("s(%s, bs = 'cr', k = 6)", names(distinct)), names(distinct))
  fit <- bam(reformulate(c("te(a, v)", terms[distinct > 1]), "y"), family = family, data = rows, discrete = TRUE)
  link <- function(data) predict(fit, data, discrete = FALSE)
  curves <- sapply(seq_along(values), function(place) {
    moves <- link(transform(rows[rep(1, length(doses)), ], a = doses, v = values[place]))
    first <- link(transform(rows, a = doses[1], v = values[place]))
    sapply(moves - moves[1], function(move) sum(rows[[paste0("w", place)]] * fit$family$linkinv(first + move)))
  })
  write.table(t(curves), paste0(seed, ".curves"), row.names = FALSE, col.names = FALSE)
}
