# The virtual environment that holds the Python packages, from an index or from a folder of wheels.

#' Install the Python packages that e2bstat needs
#'
#' e2bstat carries its own Python code, but needs NumPy, Numba, PyTorch and a few more. By default
#' reticulate fetches them when first needed. Where it cannot, or to keep a fixed environment, call
#' `install_e2bstat()` once, before any fit. Later sessions find the environment `"r-e2bstat"` by themselves.
#' If the installation fails, an environment that it made is removed.
#'
#' For a machine with no network, call `download_e2bstat()` on another that has the same operating system,
#' processor and minor version of Python. Copy the folder over, and pass it as `wheels`.
#'
#' @param envname The name or path of a virtual environment, which is made if it does not exist.
#' @param extra_packages More requirements for pip.
#' @param pip_options More arguments for pip.
#' @param wheels A folder of wheels. With one, `install_e2bstat()` does not use the network.
#' @param torch_index The address of the index that PyTorch comes from. `"cpu"` is PyTorch's own index on Linux, which
#'   saves gigabytes of CUDA that e2bstat does not use; elsewhere the usual build has none. If that index cannot be
#'   reached, a message says so and the usual build is taken. The option `e2bstat.cpu_index` names a
#'   mirror of it. `NULL` asks for the usual build.
#' @param python The Python to use. By default, `python3` on the path, or else another that reticulate finds: the first
#'   that is 3.11 or later, has a shared library and `venv`, and fits any `wheels`.
#' @return Invisibly, the path of the environment's Python, or of the folder. `e2bstat_available()` is `TRUE` if a fit
#'   can run with nothing more to install. It downloads nothing, and does not start Python in this session.
#' @examples
#' e2bstat_available()
#' \dontrun{
#' install_e2bstat()
#'
#' download_e2bstat("wheels") # on a machine with a network
#' install_e2bstat(wheels = "wheels") # on one without
#' }
#' @export
install_e2bstat <- function(envname = "r-e2bstat", extra_packages = character(), pip_options = character(),
                            wheels = NULL, torch_index = "cpu", python = NULL) {
  requirements <- c(python_requirements(), extra_packages)
  index <- torch_address(torch_index)
  if (!is.null(wheels)) {
    if (!length(wheels_in(wheels))) refuse("There are no wheels in ", quoted(wheels), ". Make them with download_e2bstat().")
    pip_options <- c("--no-index", "--find-links", normalizePath(wheels), pip_options)
  }
  target <- reticulate::virtualenv_python(envname)
  folder <- environment_folder(envname)
  if (identical(envname, "r-e2bstat") && is_empty_environment(folder)) unlink(folder, recursive = TRUE)
  made <- NULL
  on.exit(unlink(made, recursive = TRUE))
  if (reticulate::virtualenv_exists(envname)) {
    check_environment(target, envname, python)
  } else {
    if (file.exists(folder) && (!dir.exists(folder) || length(dir(folder, all.files = TRUE, no.. = TRUE)))) {
      refuse(folder, " exists, and is no virtual environment. Pass another envname.")
    }
    python <- suitable_python(python, wheels)
    made <- outermost_new(folder)
    run_python(python, c("-m", "venv", folder), paste("Python could not make", folder))
  }
  # Not virtualenv_install(), which would upgrade what the environment already has.
  if (is.null(wheels)) get_torch(target, "install", requirements, index, torch_index, pip_options)
  run_pip(target, c("install", pip_options, requirements), wheels)
  made <- NULL
  if (reticulate::py_available()) {
    message("Python has already started. Restart R to use the new environment.")
  } else {
    reticulate::use_virtualenv(envname, required = FALSE)
  }
  invisible(target)
}

#' @rdname install_e2bstat
#' @export
download_e2bstat <- function(wheels, extra_packages = character(), pip_options = character(), torch_index = "cpu",
                             python = NULL) {
  requirements <- c(python_requirements(), extra_packages)
  index <- torch_address(torch_index)
  if (length(wheels_in(wheels))) refuse(quoted(wheels), " already has wheels, which would be mixed with these. Name a new folder.")
  python <- suitable_python(python)
  work <- tempfile()
  on.exit(unlink(work, recursive = TRUE))
  # A system's own Python often has no pip outside an environment.
  run_python(python, c("-m", "venv", work), paste("Python could not make", work))
  python <- reticulate::virtualenv_python(work)
  found <- file.path(work, "wheels")
  download <- c("download", "--only-binary=:all:", "--dest", found)
  get_torch(python, download, requirements, index, torch_index, pip_options)
  # Named as a file, that torch cannot lose to a later one with CUDA.
  run_pip(python, c(download, pip_options, wheels_in(found), requirements))
  dir.create(wheels, showWarnings = FALSE, recursive = TRUE)
  if (!dir.exists(wheels) || !all(file.copy(wheels_in(found), wheels))) {
    unlink(wheels_in(wheels))
    refuse("Cannot write to ", quoted(wheels), ". Name another folder.")
  }
  invisible(wheels)
}

#' @rdname install_e2bstat
#' @export
e2bstat_available <- function() {
  if (!is.null(session$entry) || !has_python_half()) {
    return(has_python_half())
  }
  python <- chosen_python()
  needed <- sub("[^[:alnum:]_.-].*", "", python_requirements())
  !is.null(python) && !nzchar(python_fault(python)) && has_packages(python, needed)
}

wheels_in <- function(folder) {
  if (!is.character(folder) || length(folder) != 1 || is.na(folder)) refuse("wheels must be the path of one folder.")
  dir(folder, "\\.whl$", full.names = TRUE)
}

# NULL where pip's own index serves.
torch_address <- function(torch_index) {
  if (identical(torch_index, "cpu")) {
    return(if (Sys.info()[["sysname"]] == "Linux") getOption("e2bstat.cpu_index", "https://download.pytorch.org/whl/cpu"))
  }
  if (!is.null(torch_index) && !(is.character(torch_index) && identical(grepl("://", torch_index), TRUE))) {
    refuse('torch_index must be "cpu", NULL or the address of an index.')
  }
  torch_index
}

# First and alone, since among all its sources pip would take the latest version, with or without CUDA.
get_torch <- function(python, command, requirements, index, asked, pip_options) {
  if (is.null(index)) {
    return(invisible())
  }
  torch <- grep("^torch($|[^[:alnum:]_.-])", requirements, value = TRUE)
  fetch <- function(...) run_pip(python, c(command, "--no-deps", "--retries=1", ..., pip_options, torch))
  if (asked != "cpu") {
    return(fetch("--index-url", index))
  }
  # pip's own settings may add sources, so a version is pinned unless the user or the environment has one.
  free <- length(torch) == 1 && !has_packages(python, "torch")
  offered <- if (free) torch_versions(python, c("--extra-index-url", index, pip_options))
  cpu <- grep("\\+cpu$", offered, value = TRUE)
  usual <- function(...) message("No CPU build of PyTorch could be had from ", index, ". Taking the usual one, which is gigabytes larger.")
  tryCatch(
    if (length(cpu)) fetch("--extra-index-url", index, paste0("torch==", cpu[1])) else if (length(offered)) usual() else fetch("--index-url", index),
    e2bstat_error = usual
  )
}

# The latest first. There are none if pip cannot say.
torch_versions <- function(python, options) {
  query <- c("-m", "pip", "--disable-pip-version-check", "index", "versions", "torch", "--retries=1", options)
  lines <- suppressWarnings(system2(python, shQuote(query), stdout = TRUE, stderr = FALSE))
  unlist(strsplit(sub("^Available versions: ", "", grep("^Available versions: ", lines, value = TRUE)), ", "))
}

has_packages <- function(python, names) {
  !is.null(python_output(python, "import importlib.metadata, sys; list(map(importlib.metadata.version, sys.argv[1:]))", names))
}

run_pip <- function(python, arguments, wheels = NULL) {
  advice <- if (is.null(wheels)) {
    "With no network, see download_e2bstat(). If a package has no build for this Python, pass an older one as python."
  } else {
    "The wheels must be made for this operating system, processor and version of Python."
  }
  failure <- paste("pip could not", arguments[1], "the packages")
  run_python(python, c("-m", "pip", "--disable-pip-version-check", arguments), failure, advice)
}

run_python <- function(python, arguments, failure, advice = NULL) {
  if (system2(python, shQuote(arguments)) != 0) refuse(paste(c(paste0(failure, ". The messages above say why."), advice), collapse = " "))
}

check_environment <- function(target, envname, python) {
  remove <- paste0("Remove it with reticulate::virtualenv_remove(", deparse(envname), "), or pass another envname.")
  if (!is.null(python)) refuse("python has no effect, since the environment exists. ", remove)
  fault <- python_fault(target)
  if (nzchar(fault)) refuse("The environment's Python, ", target, ", ", fault, ". ", remove)
}

# The folder of a virtual environment, whether or not it exists.
environment_folder <- function(envname) {
  dirname(dirname(reticulate::virtualenv_python(envname)))
}

# Whether an environment has nothing but pip, as when an installation was cut off.
is_empty_environment <- function(folder) {
  packages <- c(file.path(folder, "Lib", "site-packages"), file.path(dir(file.path(folder, "lib"), full.names = TRUE), "site-packages"))
  own <- "^(pip|setuptools|wheel|pkg_resources|_distutils_hack|distutils-precedence|__pycache__)($|[-.])"
  file.exists(file.path(folder, "pyvenv.cfg")) && all(grepl(own, dir(packages)))
}

# What to remove to undo the making of a folder and its parents.
outermost_new <- function(folder) {
  if (file.exists(dirname(folder)) || dirname(folder) == folder) folder else outermost_new(dirname(folder))
}
