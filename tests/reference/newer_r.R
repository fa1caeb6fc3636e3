# The functions and arguments that this R has and an older one lacks.
# Usage: Rscript newer_r.R PATH_OF_OLDER_RSCRIPT > newer_than_r_4.1.csv

listing <- quote(for (package in c("base", "stats", "utils", "grDevices")) {
  for (name in sort(getNamespaceExports(package))) {
    found <- getExportedValue(package, name)
    if (is.function(found)) writeLines(paste0(name, ",", c("", if (!is.primitive(found)) names(formals(found)))))
  }
})
script <- tempfile()
writeLines(deparse(listing), script)
older <- system2(commandArgs(TRUE), script, stdout = TRUE)
newer <- setdiff(capture.output(eval(listing)), older)
of_older <- sub(",.*", ",", newer) %in% older
# An argument that a function's dots used to take may have worked all along.
through_dots <- sub(",.*", ",...", newer) %in% older
writeLines(c("name,argument", newer[!of_older & endsWith(newer, ",") | of_older & !through_dots]))
