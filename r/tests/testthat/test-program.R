with_program <- function(path, code) {
  before <- options(decomix.program = path)
  on.exit(options(before))
  code
}

test_that("a missing program says how to install it", {
  with_program("no-such-decomix", expect_error(deconvolve(bulk), "pip install", class = "decomix_not_found"))
})

test_that("a program that breaks down is quoted", {
  skip_on_os("windows")
  script <- tempfile()
  writeLines(c("#!/bin/sh", "echo No such command >&2; exit 2"), script)
  Sys.chmod(script, "755")
  with_program(script, expect_error(deconvolve(bulk), "No such command", class = "decomix_program_error"))
})

test_that("the program does not get the system's libraries ahead of its own", {
  skip_on_os("windows")
  script <- tempfile()
  writeLines(c("#!/bin/sh", "echo \"[$LD_LIBRARY_PATH]\"; exit 2"), script)
  Sys.chmod(script, "755")
  before <- Sys.getenv("LD_LIBRARY_PATH")
  on.exit(Sys.setenv(LD_LIBRARY_PATH = before))
  Sys.setenv(LD_LIBRARY_PATH = "/usr/lib/x86_64-linux-gnu:/opt/own/lib")
  with_program(script, expect_error(deconvolve(bulk), "[/opt/own/lib]", fixed = TRUE))
})

test_that("an interrupt stops the program and leaves no files", {
  needs()
  skip_on_os("windows")
  file <- tempfile(fileext = ".rds")
  saveRDS(list(bulk, profiles), file)
  code <- sprintf(
    'x <- readRDS("%s"); tryCatch(
       decomix::deconvolve(x[[1]], "bayesdebulk", x[[2]], scale = "linear", threads = 1, options = list(iterations = 1e6)),
       interrupt = function(condition) cat("interrupted", length(dir(tempdir())), length(ps::ps_children())))',
    file
  )
  session <- processx::process$new(file.path(R.home("bin"), "Rscript"), c("-e", code), stdout = "|", stderr = "2>&1")
  on.exit(session$kill_tree())
  at_work <- function(child) isTRUE(try(ps::ps_cpu_times(child)[["user"]] > 1.5, silent = TRUE))
  while (session$is_alive() && !any(vapply(ps::ps_children(session$as_ps_handle()), at_work, NA))) Sys.sleep(0.1)
  session$interrupt()
  expect_equal(session$read_all_output(), "interrupted 0 0")
})
