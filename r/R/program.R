# Running the decomix program, whose side of this is engine/decomix/cli/call.py.

fail <- function(..., class = "decomix_input_error") {
  stop(errorCondition(paste0(...), class = c(class, "decomix_error")))
}

tell <- function(text, code, level) {
  fields <- list(message = paste0(text, "\n"), call = NULL, code = code, level = level)
  message(structure(fields, class = c("decomix_note", "message", "condition")))
}

program <- function() {
  wanted <- getOption("decomix.program", "decomix")
  found <- unname(Sys.which(path.expand(wanted)))
  if (!nzchar(found)) {
    fail(
      "the program '", wanted, "' was not found. If it is installed, give its path as below.\n",
      "Otherwise, with Python 3.11 or later, run this in a terminal:\n",
      "  python3 -m venv ~/decomix-env\n",
      "  ~/decomix-env/bin/pip install 'FILE.whl[anndata]'   # or, with Rust, '.[anndata]' in a clone\n",
      "Then put ~/decomix-env/bin on the PATH, or say in R:\n",
      "  options(decomix.program = \"~/decomix-env/bin/decomix\")\n",
      "On Windows, bin is called Scripts.",
      class = "decomix_not_found"
    )
  }
  found
}

# R puts the system's libraries first, where a Python from pyenv or conda would find another libpython than its own.
program_environment <- function() {
  folders <- strsplit(Sys.getenv("LD_LIBRARY_PATH"), ":", fixed = TRUE)[[1]]
  of_system <- grepl("^(/usr)?/lib(64)?(/[^/]*-linux-[^/]*)?/?$", folders)
  if (!any(of_system)) return(NULL)
  variables <- unclass(Sys.getenv())
  variables[["LD_LIBRARY_PATH"]] <- paste(folders[!of_system], collapse = ":")
  variables
}

# A folder for the files of one call. The caller deletes it.
workspace <- function() {
  folder <- tempfile("decomix")
  dir.create(folder, mode = "0700")
  folder
}

# NULL means "not given", and a named vector is a mapping.
as_json <- function(value) {
  if (is.factor(value)) value <- as.character(value)
  if (is.atomic(value) && is.null(names(value))) return(value)
  lapply(Filter(Negate(is.null), as.list(value)), as_json)
}

call_program <- function(folder, name, arguments, verbose = FALSE) {
  file <- file.path(folder, "call.json")
  call <- list(name = name, arguments = as_json(arguments), progress = interactive(), verbose = isTRUE(verbose))
  text <- jsonlite::toJSON(call, auto_unbox = TRUE, digits = NA, na = "null")
  writeLines(enc2utf8(text), file, useBytes = TRUE)

  process <- processx::process$new(
    program(), c("call", file), stdout = "|", stderr = "2>&1", encoding = "UTF-8", env = program_environment()
  )
  on.exit(end(process))
  said <- character()
  while (process$is_incomplete_output()) {
    process$poll_io(200)
    chunk <- process$read_output()
    said <- c(said, chunk)
    if (interactive()) cat(chunk, file = stderr())
  }
  process$wait()

  answer <- file.path(folder, "answer.json")
  said <- trimws(paste(said, collapse = ""))
  if (process$get_exit_status() != 0 || !file.exists(answer)) {
    fail(breakdown(process$get_exit_status(), said), class = "decomix_program_error")
  }
  if (!interactive() && nzchar(said)) message(said)
  answer <- jsonlite::read_json(answer, simplifyVector = TRUE, simplifyDataFrame = FALSE, simplifyMatrix = FALSE)
  # The files of a call are named after the arguments that they stand for.
  plain <- function(text) gsub(paste0(folder, "/"), "", text, fixed = TRUE)
  if (!is.null(answer$error)) fail(plain(answer$error))
  for (note in answer$messages) tell(plain(note$text), note$code, note$level)
  with_frames(answer$value)
}

# Why there is no answer. With status 2 the program has said so itself, as when memory runs out.
breakdown <- function(status, said) {
  if (status == 2) return(sub("Error: ", "", said, fixed = TRUE))
  if (status == -9) return(paste0(program(), " was killed, most likely because the machine ran out of memory."))
  paste0(program(), " ended with status ", status, ". Is it of the same release as this package?\n", said)
}

# After Ctrl-C, the program gets a moment to stop its plug-ins and delete its partial files.
end <- function(process) {
  if (process$is_alive()) {
    process$interrupt()
    process$wait(2000)
    process$kill_tree()
  }
}
