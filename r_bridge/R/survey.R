# Complex surveys, from a design object of the survey package or from cov_kwds. Their columns are kept whole,
# since the rows that a fit leaves out still belong to the design.

# survey's own models call their data `design`, and its with() adds that argument.
data_or_design <- function(data, design) {
  if (!is.null(data) && !is.null(design)) refuse("Both data and design are given. Drop one.")
  data %||% design
}

design_as_data <- function(call) {
  if ("design" %in% names(call)) names(call)[names(call) == "design"] <- "data"
  call
}

# A design object's variables, which carry the rest of it. Other data pass unchanged.
design_variables <- function(data) {
  if (!inherits(data, c("survey.design", "svyrep.design"))) {
    return(data)
  }
  if (!inherits(data, c("survey.design2", "svyrep.design")) || !is.data.frame(data$variables) || isTRUE(data$pps)) {
    refuse(
      "This design has two phases, draws with unequal chances without replacement, or lies in a database. ",
      "Pass one that svydesign() made from a data frame without pps, or one with replicate weights."
    )
  }
  if (is_long(data$variables)) {
    refuse(
      "This design stacks imputed data sets, numbered by .imp. Give svydesign() them as ",
      'data = mitools::imputationList(mice::complete(imp, "all")).'
    )
  }
  structure(as.data.frame(data$variables), e2b_design = data)
}

# NULL unless the fit is of a complex survey. Otherwise its `cov_type`, its `cov_kwds` with whole columns, the
# `columns` of the data that `.` leaves out, and from a design object, `sample_weights` and any `stages`.
read_survey <- function(frame, cluster, env) {
  data <- frame$data
  cov_kwds <- frame$cov_kwds
  if (!is.null(design <- attr(data, "e2b_design"))) {
    survey <- if (inherits(design, "svyrep.design")) replicate_design(design) else staged_design(design)
    given <- c(cluster = !is.null(cluster), cov_kwds = length(cov_kwds) > 0, cov_type = !all(frame$cov_type == survey$cov_type))
    if (any(given)) refuse_beside_design(names(which(given))[1])
    return(survey)
  }
  implied <- c(survey = any(c("strata", "fpc") %in% names(cov_kwds)), replicate = "weights" %in% names(cov_kwds))
  cov_type <- if (is.null(frame$cov_type)) utils::head(names(which(implied)), 1) else frame$cov_type
  if (!isTRUE(cov_type %in% names(implied))) {
    return(NULL)
  }
  check_cov_kwds(cov_kwds, cluster)
  if (!is.null(cluster[["second"]])) refuse(says("two_way_needs_cluster", cov_type))
  readers <- list(strata = labels_reader("strata"), groups = labels_reader("groups"), fpc = read_role)
  read <- Map(function(reader, key) reader(NULL, cov_kwds[[key]], data, env), readers, names(readers))
  if (!is.null(cluster)) read$groups <- cluster
  read <- Filter(Negate(is.null), read)
  replicates <- read_several(NULL, cov_kwds[["weights"]], data, env)
  cov_kwds <- lapply(as.list(cov_kwds), without_na)
  cov_kwds[names(read)] <- lapply(read, function(role) survey_column(role$value))
  if (cov_type == "survey" && is.null(cov_kwds[["lonely"]])) cov_kwds$lonely <- lonely_option()
  cov_kwds$weights <- replicate_matrix(lapply(replicates, `[[`, "value"))
  list(cov_type = cov_type, cov_kwds = cov_kwds, columns = unlist(lapply(c(read, replicates), `[[`, "column")))
}

refuse_beside_design <- function(argument) {
  refuse(argument, " cannot be combined with a survey design as data, which already says how the rows were sampled. Drop it.")
}

survey_column <- function(value) {
  if (is.character(value)) value <- factor(value, unique(value))
  if (is.numeric(value) && length(value) == 1) value else for_python(blank_as_missing(value))
}

replicate_matrix <- function(columns) {
  if (!all(vapply(columns, is.numeric, NA)) || length(unique(lengths(columns))) > 1) {
    refuse("cov_kwds$weights must be columns of numbers, all of one length.")
  }
  do.call(cbind, lapply(columns, for_python))
}

replicate_design <- function(design) {
  loadNamespace("survey")
  weights <- as.matrix(stats::weights(design, "analysis"))
  list(
    cov_type = "replicate",
    cov_kwds = list(
      weights = matrix(for_python(weights), nrow(weights)), scale = design$scale, rscales = array(design$rscales),
      mse = isTRUE(design$mse), df = if (!is.null(attr(design$degf, "set-by-user"))) as.double(design$degf)
    ),
    sample_weights = as.double(unlist(design$pweights)),
    columns = c(colnames(design$repweights), weight_columns(design$variables, unlist(design$pweights)))
  )
}

# subset() cuts a design's rows, but keeps the number of units that each stratum had.
staged_design <- function(design) {
  sizes <- design$fpc$popsize
  # Without a correction for the first stage, its variance already holds that of the later ones.
  count <- if (is.null(sizes) || isTRUE(getOption("survey.ultimate.cluster"))) 1 else ncol(design$cluster)
  stages <- lapply(seq_len(count), function(stage) {
    units <- design$cluster[[stage]]
    drawn <- design$fpc$sampsize[, stage]
    lapply(Filter(length, list(
      strata = factor(design$strata[[stage]]), groups = match(units, unique(units)), drawn = drawn,
      fpc = drawn / sizes[, stage]
    )), for_python)
  })
  list(
    cov_type = "survey", cov_kwds = list(lonely = lonely_option()), stages = stages,
    calibrations = lapply(unname(design$postStrata), calibration),
    sample_weights = as.double(1 / design$prob), inside = is.finite(design$prob),
    columns = c(
      names(design$cluster), names(design$strata), colnames(sizes), names(design$allprob),
      weight_columns(design$variables, 1 / design$prob)
    )
  )
}

# What calibrate(), rake() or postStratify() left in a design.
calibration <- function(step) {
  if (inherits(step, "greg_calibration")) {
    if (step$stage != 0 || !inherits(step$qr, "qr")) {
      refuse("This design was calibrated within units or with sparse = TRUE. Calibrate the whole sample, without sparse.")
    }
    return(list(basis = qr.Q(step$qr)[, seq_len(step$qr$rank), drop = FALSE], weights = for_python(step$w)))
  }
  cells <- function(cells, before = NULL) {
    if (is.null(before)) before <- rep(1, length(cells))
    lapply(list(cells = match(cells, unique(cells)), weights = attr(cells, "weights"), before = before), for_python)
  }
  if (inherits(step, "raking")) list(margins = lapply(unname(unclass(step)), cells)) else cells(step, attr(step, "oldweights"))
}

lonely_option <- function() {
  lonely <- sub("remove", "certainty", getOption("survey.lonely.psu", "fail"))
  in_domains <- lonely %in% c("adjust", "average") && isTRUE(getOption("survey.adjust.domain.lonely"))
  if (in_domains) paste0(lonely, "-domain") else lonely
}

# A design does not always keep the name of its weights.
weight_columns <- function(variables, weights) {
  names(Filter(function(column) is.numeric(column) && isTRUE(all.equal(as.double(column), as.double(weights))), variables))
}

# A calibrated design keeps the rows outside its subset, with no weight.
within_design <- function(subset, inside) {
  if (all(inside)) {
    return(subset)
  }
  chosen <- if (is.null(subset)) seq_along(inside) else seq_along(inside)[subset$value]
  list(value = intersect(chosen, which(inside)))
}

# The roles with the design's weights, and the options of the fit.
survey_covariance <- function(survey, roles) {
  own <- list()
  if (!is.null(survey$sample_weights)) {
    if (!is.null(roles[["sample_weights"]])) refuse_beside_design("sample_weights")
    own$sample_weights <- list(value = survey$sample_weights)
  }
  list(roles = own, options = survey[intersect(c("cov_type", "cov_kwds", "stages", "calibrations"), names(survey))])
}
