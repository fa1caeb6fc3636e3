# The Python half travels inside this package, so the two never differ in version. Only its
# dependencies are installed.

session <- new.env()

.onLoad <- function(libname, pkgname) {
  options(marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "e2b"))
  # R CMD build loads the package before the Python half is in it.
  if (reticulate::py_available() || !has_python_half()) {
    return(invisible())
  }
  reticulate::py_require(python_requirements(), python_version = ">=3.11")
  if (reticulate::virtualenv_exists("r-e2bstat") && !is_empty_environment(environment_folder("r-e2bstat"))) {
    reticulate::use_virtualenv("r-e2bstat", required = FALSE)
  }
}

has_python_half <- function() {
  nzchar(system.file("python", package = "e2bstat"))
}

python_file <- function(...) {
  if (!has_python_half()) {
    refuse(
      "e2bstat was installed without its Python half, which lies beside r_bridge in the repository. ",
      'In a whole clone, run remotes::install_local("r_bridge", force = TRUE).'
    )
  }
  file.path(system.file("python", package = "e2bstat"), ...)
}

python_requirements <- function() {
  project <- paste(sub("#.*", "", readLines(python_file("pyproject.toml"))), collapse = "\n")
  listed <- sub('(?s).*?\ndependencies = \\[((?:"[^"]*"|[^]"])*)\\].*', "\\1", project, perl = TRUE)
  gsub('"', "", regmatches(listed, gregexpr('"[^"]+"', listed))[[1]])
}

start_python <- function() {
  folder <- python_file()
  tryCatch(
    {
      sys <- reticulate::import("sys", convert = FALSE)
      # Under rpy2 the host has imported its own copy.
      if (reticulate::py_to_r(sys$modules$`__contains__`("e2bstat"))) {
        found <- reticulate::import("importlib.metadata")$version("e2bstat")
        if (found != getNamespaceVersion("e2bstat")) stop("it has already imported e2bstat ", found)
      } else {
        sys$path$insert(0L, folder)
      }
      reticulate::import("e2bstat.r.entry")
    },
    error = function(error) {
      refuse(
        "Cannot start e2bstat ", getNamespaceVersion("e2bstat"), " in Python: ",
        sub("\n.*reticulate::py_last_error.*", "", conditionMessage(error)),
        "\nRun install_e2bstat() and restart R. If you choose your own Python, as with RETICULATE_PYTHON, ",
        "pass its environment as envname."
      )
    }
  )
}

# Call a function of the Python half, or a method of `results`. Its errors and warnings become R conditions.
python <- function(.name, ...) {
  if (is.null(session$entry)) session$entry <- start_python()
  progress <- interactive() && !isTRUE(getOption("knitr.in.progress"))
  reply <- session$entry$call(.name, list(...), progress)
  for (message in reply$warnings) caution(message)
  if (!is.null(reply[["terms"]])) {
    refuse(
      reply$error, class = "e2bstat_balance_error",
      fields = list(terms = as.character(reply$terms), tolerance = reply$tolerance)
    )
  }
  if (!is.null(reply$error)) refuse(reply$error)
  without_dims(reply$value)
}

# NumPy's vectors arrive as arrays of one dimension.
without_dims <- function(value) {
  if (is.list(value) && !is.object(value)) {
    return(lapply(value, without_dims))
  }
  if (is.array(value) && length(dim(value)) == 1) dim(value) <- NULL
  value
}

as_frame <- function(columns, names = columns$names) {
  values <- lapply(columns$values, function(column) if (is.list(column)) as.character(column) else column)
  list2DF(stats::setNames(values, names))
}
