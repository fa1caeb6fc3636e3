# Writes the R package's vignette from the rendered first analysis, so that installing it needs no Python or pandoc.
# Usage, in the folder vignettes: Rscript ../tools/package_vignette.R

page <- paste(readLines("first_analysis_r.md", encoding = "UTF-8"), collapse = "\n")
title <- sub("(?s)^# (.*?)\n.*", "\\1", page, perl = TRUE)
page <- gsub("\\[([^]]*)\\]\\(\\.\\./([^)]*)\\)", "\\1, `\\2` in the repository,", page)
html <- commonmark::markdown_html(page, extensions = "table")
for (figure in regmatches(html, gregexpr("figures/[^\"]+[.]png", html))[[1]]) {
  html <- sub(figure, knitr::image_uri(figure), html, fixed = TRUE)
}
dir.create("../r_bridge/vignettes", showWarnings = FALSE)
writeLines(useBytes = TRUE, con = "../r_bridge/vignettes/first_analysis.Rhtml", c(
  "<!DOCTYPE html>",
  "<!-- Made by make vignettes-r, from vignettes/first_analysis_r.Rmd.",
  "%\\VignetteEngine{knitr::knitr}",
  paste0("%\\VignetteIndexEntry{", title, "}"),
  "%\\VignetteEncoding{UTF-8}",
  "-->",
  paste0('<html lang="en"><head><meta charset="utf-8"><title>', title, "</title>"),
  "<style>body { max-width: 56em; margin: 2em auto; font-family: sans-serif; line-height: 1.4 } img { max-width: 100% }",
  "pre { overflow-x: auto; background: #f6f6f6; padding: 0.5em } td, th { padding: 0.2em 0.6em; text-align: left }</style>",
  "</head><body>",
  html,
  "</body></html>"
))
