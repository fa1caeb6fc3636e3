# The Python half lies beside this package in the repository, and is copied in when the package is built or
# installed. Symbolic links and configure scripts would both fail on a plain Windows machine.

#' e2bstat: dose-response curves by End-to-End Balancing
#'
#' Start with [dose_response()], or with [balance()] for weights alone. The statistics are done by the Python
#' package of the same name and version, which this package carries. [install_e2bstat()] installs what that
#' needs. \Sexpr[stage=build,results=hide]{e2bstat:::bundle_for_build()}
#'
#' @keywords internal
"_PACKAGE"

# A help page's \Sexpr is the only code that R CMD build runs on every platform. It runs in a copy of the
# package, and only the build's own frame knows where the original is.
bundle_for_build <- function() {
  if (deparse1(sys.call(1)) == "tools:::.build_packages()") {
    bundle_python(sys.frame(1)$pkgdir, file.path("inst", "python"))
  }
}

bundle_python <- function(package, target) {
  if (dir.exists(file.path(package, "inst", "python"))) {
    return(invisible())
  }
  about <- as.list(read.dcf(file.path(package, "DESCRIPTION"))[1, ])
  # remotes::install_local() works on a copy too, and notes the original's path.
  if (identical(about$RemoteType, "local")) package <- about$RemoteUrl
  sources <- file.path(package, "..", c("e2bstat", "pyproject.toml"))
  if (!all(file.exists(sources))) {
    return(invisible())
  }
  metadata <- file.path(target, "e2bstat.dist-info")
  dir.create(metadata, recursive = TRUE, showWarnings = FALSE)
  stopifnot(file.copy(sources, target, recursive = TRUE))
  unlink(list.files(target, "^__pycache__$", full.names = TRUE, recursive = TRUE, include.dirs = TRUE), recursive = TRUE)
  write.dcf(
    list(`Metadata-Version` = "2.1", Name = "e2bstat", Version = about$Version), file.path(metadata, "METADATA")
  )
}

# remotes and R CMD INSTALL build no vignettes. This one is already rendered, so a copy is all that it takes.
bundle_vignette <- function(target) {
  dir.create(target, showWarnings = FALSE)
  file.copy(file.path("vignettes", "first_analysis.Rhtml"), file.path(target, "first_analysis.html"))
}

# R CMD INSTALL runs these lines, in the package's folder.
if (Sys.getenv("R_PACKAGE_NAME") == "e2bstat") {
  bundle_python(".", file.path(Sys.getenv("R_PACKAGE_DIR"), "python"))
  bundle_vignette(file.path(Sys.getenv("R_PACKAGE_DIR"), "doc"))
}
