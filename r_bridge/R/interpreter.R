# Which Python will do. reticulate loads Python as a shared library, which not every build has.

# It prints the version and the first fault. Python 2 can run it too.
python_check <- paste(
  "import os, sys, sysconfig",
  "version, var = '%d.%d' % sys.version_info[:2], sysconfig.get_config_var",
  "folders = [var('LIBPL'), var('LIBDIR'), os.path.join(getattr(sys, 'base_exec_prefix', ''), 'lib')]",
  "names = [os.path.join(each or '', 'libpython' + version + end) for each in folders for end in ('.so', '.so.1.0', '.dylib')]",
  "shared = os.name == 'nt' or any(map(os.path.exists, names))",
  "faults = [(sys.version_info < (3, 11), 'is version ' + version), (sys.maxsize < 2**32, 'has 32 bits')]",
  "faults += [(not shared, 'has no shared library')]",
  "print(version + ';' + ([text for found, text in faults if found] + [''])[0])",
  sep = "; "
)

# The last line that the code prints, or NULL if it fails.
python_output <- function(python, code, arguments = NULL) {
  lines <- tryCatch(
    suppressWarnings(system2(python, shQuote(c("-c", code, arguments)), stdout = TRUE, stderr = FALSE)),
    error = function(error) NULL
  )
  if (!is.null(lines) && is.null(attr(lines, "status"))) utils::tail(c("", lines), 1)
}

# Why reticulate cannot use this Python, or "". `versions` are those that some wheels were made for.
python_fault <- function(python, versions = NULL) {
  found <- python_output(python, python_check)
  if (is.null(found) || !grepl(";", found)) {
    return("does not run")
  }
  version <- sub(";.*", "", found)
  fault <- sub(".*;", "", found)
  if (nzchar(fault) || !length(versions) || version %in% versions) {
    return(fault)
  }
  paste0("is version ", version, ", and the wheels are for ", paste(versions, collapse = " or "))
}

# The one that the user runs comes first, since packages are slow to support the very newest.
candidate_pythons <- function() {
  known <- tryCatch(reticulate::virtualenv_starter(all = TRUE)$path, error = function(error) NULL)
  setdiff(c(Sys.which("python3"), known), "")
}

# The first that can make an environment for reticulate.
suitable_python <- function(python = NULL, wheels = NULL) {
  tagged <- if (!is.null(wheels)) grep("-cp3[0-9]+-cp3[0-9]+-", basename(wheels_in(wheels)), value = TRUE)
  versions <- unique(sub(".*-cp3([0-9]+)-cp3.*", "3.\\1", tagged))
  faults <- character()
  for (candidate in python %||% candidate_pythons()) {
    fault <- python_fault(candidate, versions)
    if (!nzchar(fault) && is.null(python_output(candidate, "import ensurepip, venv"))) fault <- "has no venv"
    if (!nzchar(fault)) {
      return(candidate)
    }
    faults <- c(faults, paste0("\n  ", candidate, " ", fault))
  }
  refuse(
    "e2bstat needs Python 3.11 or later, with a shared library and venv, and found none.", paste(faults, collapse = ""),
    '\nInstall one from python.org, or with reticulate::install_python("', c(versions, "3.12")[1], '"); on Debian or Ubuntu, ',
    "add the packages python3-venv and python3-dev. If it is not then found, pass its path as python."
  )
}

# The Python that this session would start, or NULL if reticulate would first download one.
chosen_python <- function() {
  if (reticulate::py_available()) {
    return(reticulate::py_exe())
  }
  managed <- Sys.getenv("RETICULATE_USE_MANAGED_VENV", NA)
  if (Sys.getenv("RETICULATE_PYTHON") == "managed" || tolower(managed) %in% c("true", "1", "yes")) {
    return(NULL)
  }
  on.exit(if (is.na(managed)) Sys.unsetenv("RETICULATE_USE_MANAGED_VENV") else Sys.setenv(RETICULATE_USE_MANAGED_VENV = managed))
  Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
  config <- tryCatch(suppressWarnings(reticulate::py_discover_config()), error = function(error) NULL)
  # Unless the user has said no to that, a download comes before the Python on the path.
  if (tolower(managed) %in% c("false", "0", "no") || !isTRUE(config$forced %in% c("PATH", "Windows Registry"))) config$python
}
