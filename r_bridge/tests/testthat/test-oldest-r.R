test_that("the code calls nothing that is newer than the R of DESCRIPTION", {
  floor <- sub(".*>= (.*)\\)", "\\1", packageDescription("e2bstat")$Depends)
  newer <- do.call(paste, reference(paste0("newer_than_r_", floor, ".csv")))
  uses <- function(code) {
    if (!is.call(code)) {
      return(NULL)
    }
    name <- e2bstat:::function_name(code)
    c(paste(name, c("", names(code))), unlist(lapply(Filter(is.call, as.list(code)), uses)))
  }
  expect_equal(intersect(uses(quote(f(simplify2array(x, except = NULL), Tailcall(f)))), newer), c("simplify2array except", "Tailcall "))
  own <- Filter(is.function, as.list(asNamespace("e2bstat")))
  used <- unlist(lapply(own, function(each) uses(body(each))), use.names = FALSE)
  expect_equal(setdiff(intersect(used, newer), paste(names(own), "")), character())
})
